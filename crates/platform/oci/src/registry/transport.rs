//! HTTP with patience for busy and faltering registries.

use std::time::Duration;

use crossplane_net::tls::CaBundle;
use crossplane_net::{Client, Proxy, Request, Settings, retry};
use http::{HeaderValue, StatusCode};
use tokio::sync::OnceCell;
use tokio::time::sleep;

use crate::registry::Error;
use crate::registry::answer::Answer;

/// For the head of an answer, for a whole small body, and for silence within a large one.
pub(crate) const TIMEOUT: Duration = Duration::from_secs(30);
/// The statuses of a fault that may pass. 499 is nginx's and 522 is Cloudflare's, both for a timeout.
const TRANSIENT: [u16; 8] = [408, 429, 499, 500, 502, 503, 504, 522];
const ATTEMPTS: usize = 4;
const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(20);

/// Connections to registries, their token services and the clouds.
pub(crate) struct Transport {
    user_agent: HeaderValue,
    bundle: CaBundle,
    proxy: Proxy,
    timeout: Duration,
    /// Made on first use, since the system's roots take time and memory to load.
    client: OnceCell<Client>,
}

impl Transport {
    pub(crate) fn new(
        user_agent: &str,
        extra_roots_pem: &[u8],
        proxy: Proxy,
        timeout: Duration,
    ) -> Result<Self, Error> {
        Ok(Self {
            user_agent: user_agent
                .parse()
                .map_err(|_| Error::name("user agent", user_agent))?,
            bundle: CaBundle::parse(extra_roots_pem)?,
            proxy,
            timeout,
            client: OnceCell::new(),
        })
    }

    /// Sends the request, again after a transient fault. No request here changes anything.
    pub(crate) async fn send(&self, request: &Request) -> Result<Answer, Error> {
        let client = self
            .client
            .get_or_init(|| Box::pin(self.new_client()))
            .await;
        let request = request.clone().idempotent();
        let mut schedule = retry::doubling(ATTEMPTS, FIRST_PAUSE);
        let response = loop {
            let response = client.send(&request).await?;
            let pause = schedule
                .next()
                .filter(|_| TRANSIENT.contains(&response.status().as_u16()))
                .map(|scheduled| response.retry_after().unwrap_or(scheduled));
            match pause {
                Some(pause) if pause <= LONGEST_RETRY_AFTER => sleep(pause).await,
                _ => break response,
            }
        };
        match response.status() {
            status @ (StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE) => {
                Err(Error::Throttled {
                    host: response.host(),
                    status,
                    retry_after: response.retry_after(),
                })
            }
            _ => Ok(Answer::new(response)),
        }
    }

    async fn new_client(&self) -> Client {
        Client::new(Settings {
            tls: self.bundle.with_system_roots().await,
            proxy: self.proxy.clone(),
            user_agent: Some(self.user_agent.clone()),
            timeout: Some(self.timeout),
            ..Settings::default()
        })
    }
}

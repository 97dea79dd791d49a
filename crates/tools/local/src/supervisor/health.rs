//! Asking a replica whether it is ready.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use crossplane_net::{Client, Redirects, Request, Settings};
use tokio::time::{sleep, timeout};

use crate::ports::loopback;

const INTERVAL: Duration = Duration::from_millis(250);
const TIMEOUT: Duration = Duration::from_secs(1);

/// One unanswered probe may be the machine's load. This many in a row are the replica's silence.
const SILENT_AFTER: u32 = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Health {
    Ready,
    /// Starting, draining, slow or dead.
    Unready,
    /// The port accepts connections and nothing answers: the replica is frozen or hung.
    Silent,
}

#[derive(Clone)]
pub(super) struct Probe {
    client: Arc<Client>,
    port: u16,
}

impl Probe {
    pub(super) fn new(port: u16) -> Self {
        let client = Arc::new(Client::new(Settings::default()));
        Self { client, port }
    }

    /// Whether the replica is ready, or `None` if it takes too long to say.
    pub(super) async fn ask(&self) -> Option<bool> {
        let answer = async {
            let uri = format!("http://{}/readyz", loopback(self.port));
            let request = Request::get(uri.parse().ok()?).redirects(Redirects::Never);
            self.client.send(&request).await.ok()
        };
        let answer = timeout(TIMEOUT, answer).await.ok()?;
        Some(answer.is_some_and(|answer| answer.status().is_success()))
    }

    /// Asks again and again, and passes on each change from [`Health::Unready`] onwards.
    pub(super) async fn follow(&self, mut changed: impl FnMut(Health)) -> Infallible {
        let (mut last, mut unanswered) = (Health::Unready, 0_u32);
        loop {
            let answer = self.ask().await;
            unanswered = answer.map_or(unanswered.saturating_add(1), |_| 0);
            let health = match answer {
                Some(true) => Health::Ready,
                _ if unanswered >= SILENT_AFTER => Health::Silent,
                _ => Health::Unready,
            };
            if health != last {
                last = health;
                changed(health);
            }
            sleep(INTERVAL).await;
        }
    }
}

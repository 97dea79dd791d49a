//! The addresses of one function, and which of them gets a call.

mod peer;

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use parking_lot::Mutex;
use tokio::time::{Instant, timeout};

pub use self::peer::Engaged;
use self::peer::Peer;
use crate::{Endpoint, Identify};

/// How long the addresses of a name are taken to hold, if any of them answers.
const FRESH_FOR: Duration = Duration::from_secs(5);
/// Enough for a resolver to try again after a lost packet.
const LOOKUP_LIMIT: Duration = Duration::from_secs(7);

/// Finds the addresses of `HOST:PORT`.
pub type Resolve =
    Arc<dyn Fn(String) -> BoxFuture<'static, io::Result<Vec<SocketAddr>>> + Send + Sync>;

/// The means of finding and reaching servers.
#[derive(Clone)]
pub struct Network {
    pub resolve: Resolve,
    pub identify: Identify,
}

impl Network {
    pub fn new(identify: Identify) -> Self {
        let lookup = async |name: String| Ok(tokio::net::lookup_host(name).await?.collect());
        Self {
            resolve: Arc::new(move |name| Box::pin(lookup(name))),
            identify,
        }
    }
}

pub struct Pool {
    endpoint: Endpoint,
    network: Network,
    /// The one that was used last is at the end.
    peers: Mutex<Vec<Arc<Peer>>>,
    /// When the last lookup ended, and how. It is locked during the next.
    lookup: tokio::sync::Mutex<Option<(Instant, Result<(), String>)>>,
}

impl Pool {
    pub fn new(endpoint: Endpoint, network: Network) -> Self {
        Self {
            endpoint,
            network,
            peers: Mutex::default(),
            lookup: tokio::sync::Mutex::default(),
        }
    }

    /// A connection to the least busy address that answers, or the reason why none does.
    pub async fn engage(&self) -> Result<Engaged, String> {
        let began = Instant::now();
        let mut failure = None;
        loop {
            let looked_up = self.refresh(began).await;
            if let Some((peer, has_others)) = self.choose() {
                match peer.engage(has_others).await {
                    Ok(engaged) => return Ok(engaged),
                    Err(cause) => failure = Some(cause),
                }
                continue;
            }
            // All are shunned. Each gets one more chance, and the first to answer is taken.
            let peers = self.peers.lock().clone();
            if peers.is_empty() {
                return Err(looked_up.err().or(failure).unwrap_or_default());
            }
            let tries = peers.iter().map(|peer| Box::pin(peer.retry(began)));
            return Ok(futures::future::select_ok(tries).await?.0);
        }
    }

    /// Also says whether there is another to fall back on.
    fn choose(&self) -> Option<(Arc<Peer>, bool)> {
        let mut peers = self.peers.lock();
        let (position, _) = (peers.iter().enumerate())
            .filter(|(_, peer)| !peer.is_shunned())
            .min_by_key(|(_, peer)| peer.load())?;
        let chosen = peers.remove(position);
        let has_others = peers.iter().any(|peer| !peer.is_shunned());
        peers.iter().for_each(Peer::revive_if_due);
        peers.push(Arc::clone(&chosen));
        Some((chosen, has_others))
    }

    /// Looks the name up again if that is due, which it is once for a call that `began` and finds no
    /// address up. A failure leaves the known addresses in use.
    async fn refresh(&self, began: Instant) -> Result<(), String> {
        let is_up = self.peers.lock().iter().any(|peer| !peer.is_shunned());
        let mut last = match self.lookup.try_lock() {
            Ok(last) => last,
            Err(_) if is_up => return Ok(()),
            Err(_) => self.lookup.lock().await,
        };
        let holds = |at: Instant| {
            if is_up {
                at.elapsed() < FRESH_FOR
            } else {
                at >= began
            }
        };
        if let Some((_, outcome)) = last.as_ref().filter(|(at, _)| holds(*at)) {
            return outcome.clone();
        }
        let lookup = (self.network.resolve)(self.endpoint.authority.to_string());
        let outcome = match timeout(LOOKUP_LIMIT, lookup).await {
            Ok(Ok(addresses)) if !addresses.is_empty() => {
                self.adopt(&addresses);
                Ok(())
            }
            Ok(Ok(_)) => Err("the name has no address".to_owned()),
            Ok(Err(error)) => Err(format!(
                "the name has no address, as when no pod is ready ({error})"
            )),
            Err(_) => Err(format!("DNS did not answer within {LOOKUP_LIMIT:?}")),
        };
        *last = Some((Instant::now(), outcome.clone()));
        outcome
    }

    fn adopt(&self, addresses: &[SocketAddr]) {
        let mut peers = self.peers.lock();
        peers.retain(|peer| addresses.contains(&peer.address));
        for &address in addresses {
            if peers.iter().all(|peer| peer.address != address) {
                let (endpoint, identify) = (self.endpoint.clone(), self.network.identify.clone());
                peers.push(Arc::new(Peer::new(address, endpoint, identify)));
            }
        }
    }
}

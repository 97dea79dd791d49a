//! The addresses of one server, and which of them gets a call.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use futures::future::select_ok;
use parking_lot::Mutex;
use tokio::time::{Instant, timeout};

use super::subchannel::{Pick, Subchannel};
use super::{ConnectError, Endpoint, Network};

/// How long the result of a lookup is used, as long as one of its addresses answers.
const FRESH_FOR: Duration = Duration::from_secs(5);
/// Enough for a resolver to try again after a lost packet.
const LOOKUP_TIMEOUT: Duration = Duration::from_secs(7);

pub(super) struct Balancer {
    pub(super) endpoint: Endpoint,
    network: Network,
    /// The subchannel that was picked last is at the end.
    subchannels: Mutex<Vec<Arc<Subchannel>>>,
    /// Locked during a lookup, so that concurrent calls share one.
    last_lookup: tokio::sync::Mutex<Option<Lookup>>,
}

struct Lookup {
    ended: Instant,
    outcome: Result<(), ConnectError>,
}

impl Balancer {
    pub(super) fn new(endpoint: Endpoint, network: Network) -> Self {
        Self {
            endpoint,
            network,
            subchannels: Mutex::default(),
            last_lookup: tokio::sync::Mutex::default(),
        }
    }

    /// A connection to the least busy address that answers.
    pub(super) async fn pick(&self) -> Result<Pick, ConnectError> {
        let began = Instant::now();
        let mut failure = ConnectError::NoAddress;
        loop {
            let looked_up = self.refresh(began).await;
            if let Some((subchannel, has_fallback)) = self.least_busy() {
                match subchannel.pick(has_fallback).await {
                    Ok(pick) => return Ok(pick),
                    Err(cause) => failure = cause,
                }
                continue;
            }
            // Every address has failed. Each gets one more chance, and the first to answer is taken.
            let subchannels = self.subchannels.lock().clone();
            if subchannels.is_empty() {
                return Err(looked_up.err().unwrap_or(failure));
            }
            let tries = subchannels.iter().map(|it| Box::pin(it.pick_failed(began)));
            return Ok(select_ok(tries).await?.0);
        }
    }

    /// Also says whether there is another subchannel to fall back on.
    fn least_busy(&self) -> Option<(Arc<Subchannel>, bool)> {
        let mut subchannels = self.subchannels.lock();
        let (position, _) = subchannels
            .iter()
            .enumerate()
            .filter(|(_, it)| !it.has_failed())
            .min_by_key(|(_, it)| it.calls())?;
        let chosen = subchannels.remove(position);
        let has_fallback = subchannels.iter().any(|it| !it.has_failed());
        subchannels.iter().for_each(Subchannel::reconnect_if_due);
        subchannels.push(Arc::clone(&chosen));
        Some((chosen, has_fallback))
    }

    /// Looks the name up again if the last lookup is stale. While no address is up, any lookup from
    /// before the call `began` is stale. A failed lookup leaves the known addresses in use.
    async fn refresh(&self, began: Instant) -> Result<(), ConnectError> {
        let is_up = self.subchannels.lock().iter().any(|it| !it.has_failed());
        let mut last = match self.last_lookup.try_lock() {
            Ok(last) => last,
            Err(_) if is_up => return Ok(()),
            Err(_) => self.last_lookup.lock().await,
        };
        let is_fresh = |lookup: &&Lookup| {
            if is_up {
                lookup.ended.elapsed() < FRESH_FOR
            } else {
                lookup.ended >= began
            }
        };
        if let Some(lookup) = last.as_ref().filter(is_fresh) {
            return lookup.outcome.clone();
        }
        let addresses = self.look_up().await;
        let outcome = addresses.map(|addresses| self.set_addresses(&addresses));
        *last = Some(Lookup {
            ended: Instant::now(),
            outcome: outcome.clone(),
        });
        outcome
    }

    async fn look_up(&self) -> Result<Vec<SocketAddr>, ConnectError> {
        let lookup = (self.network.resolve)(self.endpoint.authority.to_string());
        let addresses = timeout(LOOKUP_TIMEOUT, lookup)
            .await
            .map_err(|_| ConnectError::LookupTimeout(LOOKUP_TIMEOUT))?
            .map_err(|error| ConnectError::Lookup(error.to_string()))?;
        if addresses.is_empty() {
            return Err(ConnectError::NoAddress);
        }
        Ok(addresses)
    }

    fn set_addresses(&self, addresses: &[SocketAddr]) {
        let mut subchannels = self.subchannels.lock();
        subchannels.retain(|it| addresses.contains(&it.address));
        for &address in addresses {
            if subchannels.iter().all(|it| it.address != address) {
                let (endpoint, identify) = (self.endpoint.clone(), self.network.identify.clone());
                subchannels.push(Arc::new(Subchannel::new(address, endpoint, identify)));
            }
        }
    }
}

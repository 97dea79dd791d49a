//! One address of a function, and whether anything is alive there.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::{Instant, sleep, timeout};

use crate::connection::Connection;
use crate::error::root_cause;
use crate::{Endpoint, Identify};

/// How long a handshake may take when another address could have the call.
const DIAL_LIMIT: Duration = Duration::from_secs(2);
/// The same when none could. A pod that is short of processor time is better than no pod.
const LAST_DIAL_LIMIT: Duration = Duration::from_secs(8);
/// How long an address may be silent during a call before it is asked for a sign of life.
const QUIET: Duration = Duration::from_secs(2);
/// How long a failed address is left alone while others answer.
const SHUNNED_FOR: Duration = Duration::from_secs(3);
/// The same while none does.
const SHUNNED_WHEN_DOWN: Duration = Duration::from_millis(250);

pub struct Peer {
    pub address: SocketAddr,
    endpoint: Endpoint,
    identify: Identify,
    calls: AtomicUsize,
    state: Mutex<State>,
    /// Held during a handshake, so that a hundred calls make one.
    dialling: tokio::sync::Mutex<()>,
}

enum State {
    Unconnected,
    Connected { link: Connection, heard: Instant },
    Shunned { cause: String, since: Instant },
}

/// One call's hold on a peer.
pub struct Engaged {
    pub connection: Connection,
    load: Load,
    dial_limit: Duration,
}

struct Load(Arc<Peer>);

impl Drop for Load {
    fn drop(&mut self) {
        self.0.calls.fetch_sub(1, Ordering::Relaxed);
    }
}

impl Peer {
    pub fn new(address: SocketAddr, endpoint: Endpoint, identify: Identify) -> Self {
        Self {
            address,
            endpoint,
            identify,
            calls: AtomicUsize::new(0),
            state: Mutex::new(State::Unconnected),
            dialling: tokio::sync::Mutex::default(),
        }
    }

    pub fn load(&self) -> usize {
        self.calls.load(Ordering::Relaxed)
    }

    pub fn is_shunned(&self) -> bool {
        matches!(*self.state.lock(), State::Shunned { .. })
    }

    /// Takes its connection, or makes one. If that fails, the peer is shunned.
    pub async fn engage(self: &Arc<Self>, has_others: bool) -> Result<Engaged, String> {
        let limit = if has_others {
            DIAL_LIMIT
        } else {
            LAST_DIAL_LIMIT
        };
        self.hold(limit, |state| !state.is_settled()).await
    }

    /// As [`Self::engage`] for a shunned peer, unless it has failed since the call `began`, or just before.
    pub async fn retry(self: &Arc<Self>, began: Instant) -> Result<Engaged, String> {
        self.hold(LAST_DIAL_LIMIT, |state| match state {
            State::Shunned { since, .. } => *since + SHUNNED_WHEN_DOWN < began,
            other => !other.is_settled(),
        })
        .await
    }

    /// Tries a shunned peer again in the background, so that no call waits for it.
    pub fn revive_if_due(self: &Arc<Self>) {
        if let State::Shunned { since, .. } = &mut *self.state.lock()
            && since.elapsed() > SHUNNED_FOR
        {
            *since = Instant::now();
            let this = Arc::clone(self);
            tokio::spawn(async move {
                let is_shunned = |state: &State| matches!(state, State::Shunned { .. });
                this.connection(DIAL_LIMIT, is_shunned).await.ok();
            });
        }
    }

    async fn hold(
        self: &Arc<Self>,
        dial_limit: Duration,
        needs_dial: impl Fn(&State) -> bool,
    ) -> Result<Engaged, String> {
        self.calls.fetch_add(1, Ordering::Relaxed);
        let load = Load(Arc::clone(self));
        Ok(Engaged {
            connection: self.connection(dial_limit, needs_dial).await?,
            load,
            dial_limit,
        })
    }

    /// The state's connection, after a new handshake if the state `needs_dial`.
    async fn connection(
        &self,
        limit: Duration,
        needs_dial: impl Fn(&State) -> bool,
    ) -> Result<Connection, String> {
        let settled = || match &*self.state.lock() {
            state if needs_dial(state) => None,
            State::Connected { link, .. } => Some(Ok(link.clone())),
            State::Shunned { cause, .. } => Some(Err(cause.clone())),
            State::Unconnected => None,
        };
        if let Some(outcome) = settled() {
            return outcome;
        }
        let _turn = self.dialling.lock().await;
        if let Some(outcome) = settled() {
            return outcome;
        }
        let began = Instant::now();
        let dial = Connection::dial(self.address, &self.endpoint, &self.identify);
        let outcome = match timeout(limit, dial).await {
            Ok(outcome) => outcome.map_err(|error| root_cause(&*error)),
            Err(_) => Err(format!("no handshake within {limit:?}")),
        };

        let (mut state, now) = (self.state.lock(), Instant::now());
        match (outcome, &*state) {
            (Ok(link), _) => {
                *state = State::Connected {
                    link: link.clone(),
                    heard: now,
                };
                Ok(link)
            }
            // It is slow to shake hands, but has answered a call meanwhile.
            (Err(_), State::Connected { link, heard }) if *heard > began => Ok(link.clone()),
            (Err(cause), _) => {
                tracing::debug!(address = %self.address, cause, "Cannot reach a function");
                *state = State::Shunned {
                    cause: cause.clone(),
                    since: now,
                };
                Err(cause)
            }
        }
    }
}

impl State {
    fn is_settled(&self) -> bool {
        match self {
            Self::Unconnected => false,
            Self::Connected { link, .. } => link.is_open(),
            Self::Shunned { .. } => true,
        }
    }
}

impl Engaged {
    /// Records that the peer has answered.
    pub fn heard(&self) {
        if let State::Connected { heard, .. } = &mut *self.load.0.state.lock() {
            *heard = Instant::now();
        }
    }

    /// Keeps later calls off this connection.
    pub fn distrust(&self) {
        let mut state = self.load.0.state.lock();
        if matches!(&*state, State::Connected { link, .. } if link.is(&self.connection)) {
            *state = State::Unconnected;
        }
    }

    /// Returns when the peer has gone silent and cannot shake hands either. That tells a pod that
    /// has vanished from one that is merely slow. Later calls use the connection that this makes.
    pub async fn death(&self) -> String {
        loop {
            sleep(QUIET).await;
            let is_quiet = |state: &State| match state {
                State::Connected { heard, .. } => heard.elapsed() >= QUIET,
                other => !other.is_settled(),
            };
            if let Err(cause) = self.load.0.connection(self.dial_limit, is_quiet).await {
                return cause;
            }
        }
    }
}

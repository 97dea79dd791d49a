//! One address of a server, and whether anything is alive there.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::{Instant, sleep, timeout};

use super::{ConnectError, Connection, Endpoint, Identify};

/// How long a handshake may take when another address could have the call.
const DIAL_TIMEOUT: Duration = Duration::from_secs(2);
/// How long a handshake may take when no other address could. A pod that is short of processor
/// time is better than no pod.
const LAST_DIAL_TIMEOUT: Duration = Duration::from_secs(8);
/// How long an address may be silent during a call before a new handshake probes it.
const PROBE_AFTER: Duration = Duration::from_secs(2);
/// How long a failed address is left alone while others answer.
const RECONNECT_AFTER: Duration = Duration::from_secs(3);
/// How long a failed address is left alone while none answers.
const RECONNECT_AFTER_WHEN_DOWN: Duration = Duration::from_millis(250);

pub(super) struct Subchannel {
    pub(super) address: SocketAddr,
    endpoint: Endpoint,
    identify: Identify,
    calls: AtomicUsize,
    state: Mutex<State>,
    /// Held during a handshake, so that a hundred calls make one.
    dialling: tokio::sync::Mutex<()>,
}

enum State {
    Unconnected,
    Connected {
        connection: Connection,
        last_heard: Instant,
    },
    Failed {
        cause: ConnectError,
        since: Instant,
    },
}

/// The connection that has been picked for one call.
pub(super) struct Pick {
    pub(super) connection: Connection,
    call: CallGuard,
    dial_timeout: Duration,
}

/// Counts a call towards its subchannel until it is dropped.
struct CallGuard(Arc<Subchannel>);

impl Drop for CallGuard {
    fn drop(&mut self) {
        self.0.calls.fetch_sub(1, Ordering::Relaxed);
    }
}

impl Subchannel {
    pub(super) fn new(address: SocketAddr, endpoint: Endpoint, identify: Identify) -> Self {
        Self {
            address,
            endpoint,
            identify,
            calls: AtomicUsize::new(0),
            state: Mutex::new(State::Unconnected),
            dialling: tokio::sync::Mutex::default(),
        }
    }

    pub(super) fn calls(&self) -> usize {
        self.calls.load(Ordering::Relaxed)
    }

    pub(super) fn has_failed(&self) -> bool {
        matches!(*self.state.lock(), State::Failed { .. })
    }

    /// Takes the open connection, or dials. If dialling fails, the subchannel is marked as failed.
    pub(super) async fn pick(self: &Arc<Self>, has_fallback: bool) -> Result<Pick, ConnectError> {
        let limit = if has_fallback {
            DIAL_TIMEOUT
        } else {
            LAST_DIAL_TIMEOUT
        };
        self.count_call(limit, |state| !state.is_settled()).await
    }

    /// As [`Self::pick`] for a failed subchannel. A failure since the call `began`, or just before,
    /// is returned without dialling again.
    pub(super) async fn pick_failed(
        self: &Arc<Self>,
        began: Instant,
    ) -> Result<Pick, ConnectError> {
        self.count_call(LAST_DIAL_TIMEOUT, |state| match state {
            State::Failed { since, .. } => *since + RECONNECT_AFTER_WHEN_DOWN < began,
            other => !other.is_settled(),
        })
        .await
    }

    /// Dials a failed address in the background, so that no call waits for the handshake.
    pub(super) fn reconnect_if_due(self: &Arc<Self>) {
        if let State::Failed { since, .. } = &mut *self.state.lock()
            && since.elapsed() > RECONNECT_AFTER
        {
            *since = Instant::now();
            let this = Arc::clone(self);
            tokio::spawn(async move {
                let has_failed = |state: &State| matches!(state, State::Failed { .. });
                this.connection(DIAL_TIMEOUT, has_failed).await.ok();
            });
        }
    }

    async fn count_call(
        self: &Arc<Self>,
        dial_timeout: Duration,
        needs_dial: impl Fn(&State) -> bool,
    ) -> Result<Pick, ConnectError> {
        self.calls.fetch_add(1, Ordering::Relaxed);
        let call = CallGuard(Arc::clone(self));
        Ok(Pick {
            connection: self.connection(dial_timeout, needs_dial).await?,
            call,
            dial_timeout,
        })
    }

    /// The state's connection, after a new handshake if the state `needs_dial`.
    async fn connection(
        &self,
        limit: Duration,
        needs_dial: impl Fn(&State) -> bool,
    ) -> Result<Connection, ConnectError> {
        let settled = || match &*self.state.lock() {
            state if needs_dial(state) => None,
            State::Connected { connection, .. } => Some(Ok(connection.clone())),
            State::Failed { cause, .. } => Some(Err(cause.clone())),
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
            Ok(outcome) => outcome.map_err(|error| ConnectError::transport(&*error)),
            Err(_) => Err(ConnectError::HandshakeTimeout(limit)),
        };

        let (mut state, now) = (self.state.lock(), Instant::now());
        match (outcome, &*state) {
            (Ok(connection), _) => {
                *state = State::Connected {
                    connection: connection.clone(),
                    last_heard: now,
                };
                Ok(connection)
            }
            // The server is slow to shake hands, but has answered a call meanwhile.
            (
                Err(_),
                State::Connected {
                    connection,
                    last_heard,
                },
            ) if *last_heard > began => Ok(connection.clone()),
            (Err(cause), _) => {
                tracing::debug!(address = %self.address, %cause, "Cannot reach a gRPC server");
                *state = State::Failed {
                    cause: cause.clone(),
                    since: now,
                };
                Err(cause)
            }
        }
    }
}

impl State {
    /// Whether a call can learn its outcome from this state without dialling.
    fn is_settled(&self) -> bool {
        match self {
            Self::Unconnected => false,
            Self::Connected { connection, .. } => connection.is_open(),
            Self::Failed { .. } => true,
        }
    }
}

impl Pick {
    /// Records that the server has answered.
    pub(super) fn record_response(&self) {
        if let State::Connected { last_heard, .. } = &mut *self.call.0.state.lock() {
            *last_heard = Instant::now();
        }
    }

    /// Keeps later calls off this connection.
    pub(super) fn discard_connection(&self) {
        let mut state = self.call.0.state.lock();
        if matches!(&*state, State::Connected { connection, .. } if connection.is(&self.connection))
        {
            *state = State::Unconnected;
        }
    }

    /// Returns when the server has gone silent and cannot shake hands either. That tells a pod that
    /// has vanished from one that is merely slow. Later calls use the probe's connection.
    pub(super) async fn until_dead(&self) -> ConnectError {
        loop {
            sleep(PROBE_AFTER).await;
            let is_quiet = |state: &State| match state {
                State::Connected { last_heard, .. } => last_heard.elapsed() >= PROBE_AFTER,
                other => !other.is_settled(),
            };
            if let Err(cause) = self.call.0.connection(self.dial_timeout, is_quiet).await {
                return cause;
            }
        }
    }
}

//! Getting one call to a server: its deadline, and what happens when a connection breaks.

use std::error::Error as _;
use std::time::Duration;

use prost::Message;
use tokio::time::{Instant, sleep_until, timeout_at};
use tonic::Status;

use super::balancer::Balancer;
use super::subchannel::Pick;
use super::{ConnectError, Connection, Endpoint, Error, Network};
use crate::retry::{self, Retryable};

/// How often a request is sent if connections break under it. The request may be what kills the pods.
const MOST_SENDS: usize = 3;
/// How often a call that waits looks whether the server has come up.
const READINESS_POLL: Duration = Duration::from_millis(250);

/// What a call does about a server that is down, or that dies during the call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Delivery {
    /// The request is sent at most once, and fails at once if no address answers.
    Once,
    /// The request is sent at most once, as soon as an address answers. gRPC calls this wait-for-ready.
    OnceWhenReady,
    /// The request has no side effects, so it is sent again if its server dies.
    Idempotent,
}

#[derive(Clone, Copy, Debug)]
pub struct CallOptions {
    pub delivery: Delivery,
    /// For the whole call, with lookups, handshakes and resends.
    pub timeout: Duration,
    /// In bytes.
    pub largest_response: usize,
}

/// The connections to one server. None is opened before the first call.
pub struct Channel {
    balancer: Balancer,
}

impl Channel {
    pub fn new(endpoint: Endpoint, network: Network) -> Self {
        Self {
            balancer: Balancer::new(endpoint, network),
        }
    }

    /// Makes a unary call. `method` is a path such as `/package.Service/Method`.
    pub async fn call<Q: Message + Clone + 'static, A: Message + Default + 'static>(
        &self,
        method: &'static str,
        request: &Q,
        options: CallOptions,
    ) -> Result<A, Error> {
        let send = |connection: Connection, deadline| async move {
            let limit = options.largest_response;
            connection
                .call(method, request.clone(), deadline, limit)
                .await
        };
        self.call_with(options, send).await
    }

    /// As [`Self::call`], for a caller that needs several requests to reach the same pod. `send` is
    /// given a connection and the deadline.
    pub async fn call_with<A, F: Future<Output = Result<A, Status>>>(
        &self,
        options: CallOptions,
        send: impl Fn(Connection, Instant) -> F,
    ) -> Result<A, Error> {
        let deadline = Instant::now() + options.timeout;
        let may_resend = options.delivery == Delivery::Idempotent;
        let mut sends_left = if may_resend { MOST_SENDS } else { 1 };
        loop {
            let pick = self.pick(options, deadline).await?;
            sends_left -= 1;
            let outcome = tokio::select! {
                biased;
                () = sleep_until(deadline) => Err(Error::Timeout(options.timeout)),
                outcome = send(pick.connection.clone(), deadline) => {
                    outcome.map_err(|status| self.classify(&status, options, deadline))
                }
                cause = pick.until_dead(), if may_resend => Err(self.unreachable(cause)),
            };
            match outcome {
                Err(Error::Timeout(_) | Error::Unreachable { .. }) => pick.discard_connection(),
                _ => pick.record_response(),
            }
            if sends_left == 0 || !matches!(outcome, Err(Error::Unreachable { .. })) {
                return outcome;
            }
        }
    }

    async fn pick(&self, options: CallOptions, deadline: Instant) -> Result<Pick, Error> {
        let waits = options.delivery == Delivery::OnceWhenReady;
        // The wait ends early enough to report the cause, which says more than a timeout.
        let schedule = retry::until(deadline - READINESS_POLL * 2, READINESS_POLL);
        let attempt = || self.balancer.pick();
        timeout_at(deadline, attempt.retry(schedule).when(|_| waits))
            .await
            .map_err(|_| Error::Timeout(options.timeout))?
            .map_err(|cause| self.unreachable(cause))
    }

    fn classify(&self, status: &Status, options: CallOptions, deadline: Instant) -> Error {
        // The server has the same deadline, and may report it as any kind of error.
        if Instant::now() >= deadline {
            return Error::Timeout(options.timeout);
        }
        // A status that the server has sent has no source.
        if let Some(source) = status.source() {
            return self.unreachable(ConnectError::transport(source));
        }
        // tonic refuses a message by its announced length, and gives that length only in words.
        let limit = options.largest_response;
        let suffix = format!(" bytes, the limit is: {limit} bytes");
        let rest = status.message().strip_suffix(&suffix);
        match rest.and_then(|rest| rest.rsplit(' ').next()?.parse().ok()) {
            Some(size) => Error::TooLarge { size, limit },
            None => Error::Status(status.code(), status.message().to_owned()),
        }
    }

    fn unreachable(&self, cause: ConnectError) -> Error {
        let endpoint = self.balancer.endpoint.authority.to_string();
        Error::Unreachable { endpoint, cause }
    }
}

//! Calls of a gRPC server that is no function, but has the same kind of certificate.

use std::error::Error as _;
use std::time::Duration;

use prost::Message;
use tokio::time::{Instant, timeout_at};

use crate::error::root_cause;
use crate::pool::{Network, Pool};
use crate::{Endpoint, Error, Identify};

/// gRPC's usual limit.
const LARGEST_ANSWER: usize = 4 << 20;

/// The connections to one server.
pub struct Channel {
    endpoint: String,
    pool: Pool,
}

impl Channel {
    /// Nothing is connected to until it is called.
    pub fn new(endpoint: Endpoint, identify: Identify) -> Self {
        Self {
            endpoint: endpoint.authority.to_string(),
            pool: Pool::new(endpoint, Network::new(identify)),
        }
    }

    /// Sends a request once, and waits for its answer no longer than `limit`.
    pub async fn call<Q: Message + 'static, A: Message + Default + 'static>(
        &self,
        method: &'static str,
        request: Q,
        limit: Duration,
    ) -> Result<A, Error> {
        let deadline = Instant::now() + limit;
        let unreachable = |cause| Error::Unreachable {
            endpoint: self.endpoint.clone(),
            cause,
        };
        let engaged = timeout_at(deadline, self.pool.engage()).await;
        let engaged = (engaged.map_err(|_| Error::Timeout(limit))?).map_err(unreachable)?;
        let call = (engaged.connection).call(method, request, limit, LARGEST_ANSWER);
        let error = match timeout_at(deadline, call).await {
            Ok(Ok(answer)) => return Ok(answer),
            Ok(Err(status)) if Instant::now() < deadline => match status.source() {
                Some(source) => unreachable(root_cause(source)),
                None => return Err(Error::Refused(status.code(), status.message().to_owned())),
            },
            _ => Error::Timeout(limit),
        };
        engaged.distrust();
        Err(error)
    }
}

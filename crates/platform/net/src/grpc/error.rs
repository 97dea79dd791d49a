//! Why a call got no response.

use std::time::Duration;

use tonic::Code;

/// Why a call got no response.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("{endpoint} is unreachable: {cause}")]
    Unreachable {
        /// The server's host and port.
        endpoint: String,
        cause: ConnectError,
    },
    #[error("the server did not answer within {0:?}")]
    Timeout(Duration),
    /// The server answered with an error of its own.
    #[error("the server answered {0:?}: {1}")]
    Status(Code, String),
    #[error("the response has {size} bytes, and the limit is {limit}")]
    TooLarge { size: usize, limit: usize },
}

/// Why there is no working connection to a server.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ConnectError {
    #[error("the name has no address")]
    NoAddress,
    #[error("the name has no address, as when no pod is ready ({0})")]
    Lookup(String),
    #[error("DNS did not answer within {0:?}")]
    LookupTimeout(Duration),
    #[error("no handshake within {0:?}")]
    HandshakeTimeout(Duration),
    /// TCP, TLS or HTTP/2 failed, in these words.
    #[error("{0}")]
    Transport(String),
}

impl ConnectError {
    /// Keeps only the root cause. The errors above it just name layers of the network stack.
    pub(super) fn transport(error: &(dyn std::error::Error + 'static)) -> Self {
        let causes = std::iter::successors(Some(error), |error| (*error).source());
        Self::Transport(causes.last().unwrap_or(error).to_string())
    }
}

//! Why a view cannot be opened, or cannot answer.

/// Why a view cannot be opened, or cannot answer.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Connect(#[from] crossplane_runtime::ConnectError),
    /// The URL may hold a password, so it is not repeated.
    #[error("cannot use the proxy: its URL must begin with http://, https:// or socks5://")]
    Proxy,
    #[error("cannot ask {server} for its kinds")]
    Discovery {
        server: String,
        source: Box<dyn std::error::Error + Send + Sync>,
    },
    /// A read failed for another reason than rights.
    #[error(transparent)]
    Read(#[from] crossplane_runtime::Error),
    #[error("the cluster has no kind called {0:?}")]
    UnknownKind(String),
    #[error("{word:?} can mean several kinds; write one of {}", choices.join(", "))]
    AmbiguousKind {
        word: String,
        /// `PLURAL.GROUP` of each kind.
        choices: Vec<String>,
    },
}

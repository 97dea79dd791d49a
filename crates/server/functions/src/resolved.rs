//! What a function's name resolves to.

use crossplane_net::grpc::Endpoint;

/// A function, and where to call it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ResolvedFunction {
    /// The name of the Function, or of the revision that a step has pinned.
    pub function: String,
    /// The image that the function runs. Empty if that is not known.
    pub package: String,
    pub endpoint: Endpoint,
}

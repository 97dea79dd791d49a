//! The settings that all stores share.

use crossplane_leader::Term;
use crossplane_net::grpc::Identify;
use crossplane_runtime::Metrics;

/// The settings that all stores share.
#[derive(Clone)]
pub struct Settings {
    /// The term during which stores may be written to.
    pub term: Term,
    /// Reads the client certificate for plugins.
    pub identify: Identify,
    /// Counts the requests to other clusters.
    pub metrics: Metrics,
    /// How many requests one store may have at a time.
    pub calls_at_once: usize,
}

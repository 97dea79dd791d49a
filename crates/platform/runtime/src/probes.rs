//! What the kubelet and Prometheus ask a replica: `/healthz`, `/readyz` and `/metrics`.
//!
//! This crate knows how to answer, not what the answers depend on. The process names its own
//! [`Checks`] and fills its own registry.

mod checks;
mod heartbeat;
mod labels;
mod metrics;
mod process;
mod server;

pub use checks::{Checks, Health};
pub use heartbeat::Heartbeat;
pub use labels::{Escaped, Labels, labels};
pub use metrics::{register_build, serve_metrics};
pub use process::register_process;

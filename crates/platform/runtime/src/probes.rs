//! What the kubelet and Prometheus ask a replica: `/healthz`, `/readyz` and `/metrics`.
//!
//! This module serves the endpoints. The process decides what they report, by naming its own [`Checks`]
//! and filling its own registry.

mod checks;
mod heartbeat;
mod labels;
mod metrics;
mod process;
mod server;

pub use checks::{Checks, Health};
pub use heartbeat::{Heartbeat, Stalled};
pub use labels::{Escaped, Labels, labels};
pub use metrics::{register_build, serve_metrics};
pub use process::register_process;

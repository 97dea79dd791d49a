//! What the tests and benchmarks of the whole program stand on.
//!
//! Most tests join one [`shared`] local mode. Those that harm processes start a [`Local`] of their
//! own, and those that harm requests start replicas on a [`Rig`]. Those of the chart install a
//! [`Release`] on a cluster that runs pods.

mod answer;
mod attack;
pub mod audit;
mod binary;
mod cluster;
mod endpoints;
mod local;
mod logs;
pub mod node;
mod object;
mod package;
mod patch_and_transform;
mod platform;
mod process;
mod real_packages;
mod release;
mod roles;
mod service;
mod standalone;
mod timing;

pub use answer::Answer;
pub use attack::{Attack, Tally, protect, usage_of};
pub use binary::{binary, crossplane};
pub use cluster::{Cluster, FIELD_MANAGER, parse_yaml, status_code};
pub use endpoints::{Endpoints, Metrics, http_get};
pub use local::{Local, Shared, shared};
pub use logs::hide_logs;
pub use object::{ObjectExt, Ref};
pub use package::{Package, crd, large_provider, pkg};
pub use platform::{Platform, Scope, merged, stand_in_crd};
pub use process::{Process, run};
pub use real_packages::real_package;
pub use release::{CHART, NAMESPACE, Release};
pub use roles::Role;
pub use service::{Backend, Service, webhook_client};
pub use standalone::{Rig, Standalone};
pub use timing::median_run;
use tokio::sync::{Semaphore, SemaphorePermit};

/// The right to run a control plane beside the shared one.
type Slot = Option<SemaphorePermit<'static>>;

/// Waits until few enough control planes run. Too many would starve each other of processor time.
async fn slot() -> Slot {
    static SLOTS: Semaphore = Semaphore::const_new(2);
    SLOTS.acquire().await.ok()
}

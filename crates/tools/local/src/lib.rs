//! Crossplane without a cluster: a private Kubernetes control plane, and a supervisor that does for
//! replicas what a Deployment and a Service do for pods. Packages run from their images, in a sandbox.

pub mod control_plane;
mod files;
pub mod images;
mod ports;
mod process;
pub mod programs;
pub mod sandbox;
pub mod supervisor;
#[cfg(test)]
mod testing;
pub mod version_deployment;
pub mod webhook_address;

pub use control_plane::{ControlPlane, Options, Peer, PeerOptions};
pub use files::FileError;
pub use process::{Exit, SpawnError};
pub use supervisor::default_state_dir;

//! What the user asks the supervisor for.

use std::net::SocketAddr;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use crossplane_oci::registry::Registries;

/// What to supervise.
#[derive(Clone)]
pub struct Settings {
    /// Where data, keys and logs are kept.
    pub state_dir: PathBuf,
    pub replicas: NonZeroUsize,
    pub cluster: Cluster,
    pub webhooks: Webhooks,
    /// The first replica's port for metrics; the others count up from it. `None` picks free ports.
    pub metrics_port: Option<u16>,
    /// As `metrics_port`, for probes.
    pub probe_port: Option<u16>,
    /// The Lease that says who leads, or `None` if the replicas elect nobody. Its holder's identity
    /// ends in `_<process id>`.
    pub lease: Option<ObjectName>,
    /// The TLS Secret whose pair is kept in [`tls_dir`](super::Context::tls_dir), as a kubelet
    /// would mount it.
    pub certificate: Option<ObjectName>,
    /// How long a replica may take to stop before it is killed.
    pub stop_grace: Duration,
    /// How providers and functions are run on a private control plane, if they are.
    pub packages: Option<Packages>,
}

/// What it takes to run packages.
#[derive(Clone)]
pub struct Packages {
    /// Where their Deployments are.
    pub namespace: String,
    pub registries: Registries,
    /// The registry of a reference that names none.
    pub default_registry: String,
    /// This program, which the [sandbox](crate::sandbox) runs again.
    pub program: PathBuf,
}

/// What the replicas run against.
#[derive(Clone, Debug)]
pub enum Cluster {
    /// A control plane of their own, in the state folder.
    Private,
    /// The current context of a kubeconfig.
    Existing { kubeconfig: PathBuf },
}

/// Where the balancer listens.
#[derive(Clone, Copy, Debug)]
pub enum Webhooks {
    /// There is no balancer.
    Off,
    /// On a free loopback port.
    AnyPort,
    At(SocketAddr),
}

/// Names an object in the cluster.
#[derive(Clone, Debug)]
pub struct ObjectName {
    pub namespace: String,
    pub name: String,
}

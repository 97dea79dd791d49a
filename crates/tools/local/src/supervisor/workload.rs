//! The program that is supervised, and what each of its replicas is given.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::Command;

/// The program that is supervised.
pub trait Workload {
    /// Prepares the cluster, once, before any replica starts.
    fn init(
        &self,
        context: &Context,
    ) -> impl Future<Output = Result<(), Box<dyn std::error::Error + Send + Sync>>>;

    /// The command that runs a replica, which must answer `GET /readyz` on its probe port.
    fn command(&self, context: &Context, replica: &Replica) -> Command;

    /// The command that runs the RBAC manager, if packages are run.
    fn rbac_manager(&self, context: &Context) -> Command;
}

/// What all replicas share.
#[derive(Clone, Debug)]
pub struct Context {
    /// The cluster's kubeconfig, as an absolute path.
    pub kubeconfig: PathBuf,
    /// `kubeconfig`, loaded.
    pub config: kube::Config,
    /// The private folder that holds the replicas' `tls.crt` and `tls.key`.
    pub tls_dir: PathBuf,
    /// Where the balancer listens.
    pub webhook_address: Option<SocketAddr>,
}

/// One replica's folder and loopback ports, which stay the same when the replica is restarted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Replica {
    /// Counted from 1.
    pub number: usize,
    /// A private folder: what an `emptyDir` is to a pod.
    pub dir: PathBuf,
    pub webhook_port: u16,
    pub metrics_port: u16,
    pub probe_port: u16,
}

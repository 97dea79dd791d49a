//! The flags of `rbac init` and `rbac start`.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use crossplane_package_manager::ProviderRights;
use crossplane_runtime::{CircuitBreaker, DriverSettings};

use super::ports::Ports;
use super::replica::{Candidacy, Election};
use super::values::{DEFAULT_REGISTRY, dns_label, period, registry};

#[derive(Args)]
pub struct RbacInitFlags {
    /// The cluster to use outside a pod. Neither KUBECONFIG nor ~/.kube/config is ever read
    #[arg(long, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,
}

#[derive(Args)]
pub struct RbacFlags {
    #[command(flatten)]
    pub cluster: RbacInitFlags,

    /// The namespace of the Lease and of providers' pods [default: the pod's, or else crossplane-system]
    #[arg(long, short, env = "POD_NAMESPACE", value_name = "NAME", value_parser = dns_label)]
    namespace: Option<String>,

    /// The ClusterRole whose rules providers may ask for with permissionRequests
    #[arg(long, value_name = "NAME")]
    provider_clusterrole: Option<String>,

    /// The registry of a provider whose reference names none
    #[arg(long, short, env = "REGISTRY", default_value = DEFAULT_REGISTRY, value_name = "HOST", value_parser = registry)]
    registry: String,

    /// How many objects each controller reconciles at once
    #[arg(
        long,
        alias = "max-reconcile-rate",
        default_value = "10",
        value_name = "N"
    )]
    max_concurrent_reconciles: NonZeroUsize,

    /// How often every object is reconciled although nothing changed
    #[arg(long, short, default_value = "1h", value_name = "DURATION", value_parser = period)]
    sync_interval: Duration,

    #[command(flatten)]
    pub candidacy: Candidacy,
    #[command(flatten)]
    pub election: Election,
    #[command(flatten)]
    pub ports: Ports,
}

impl RbacFlags {
    /// Upstream's chart does not tell these pods their namespace, so in a pod it is the one `of_client`.
    pub fn namespace<'a>(&'a self, of_client: &'a str) -> &'a str {
        match (&self.namespace, &self.cluster.kubeconfig) {
            (Some(namespace), _) => namespace,
            (None, None) => of_client,
            (None, Some(_)) => "crossplane-system",
        }
    }

    pub fn rights(&self, namespace: &str) -> ProviderRights {
        ProviderRights {
            allowed_role: self
                .provider_clusterrole
                .clone()
                .filter(|it| !it.is_empty()),
            default_registry: self.registry.clone(),
            namespace: namespace.to_owned(),
        }
    }

    pub fn settings(&self) -> DriverSettings {
        DriverSettings {
            workers: self.max_concurrent_reconciles.get(),
            sync_interval: self.sync_interval,
            circuit_breaker: CircuitBreaker::default(),
            namespaced_events_only: false,
        }
    }
}

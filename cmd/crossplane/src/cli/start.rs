//! The flags of `core start` that say where it runs and listens.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;
use crossplane_runtime::kubeconfig::Environment;

use super::cluster::check_named;
use super::installation::{Installation, Registration};
use super::ports::{Addresses, Ports, WebhookPort, check_distinct};
use super::replica::{Candidacy, ReplicaFlags};
use super::values::{dns_name, replica_count};

const DEFAULT_REPLICAS: NonZeroUsize = NonZeroUsize::new(3).unwrap();

#[derive(Args)]
#[expect(clippy::struct_excessive_bools, reason = "each is a flag of its own")]
pub struct StartFlags {
    /// How many replicas to supervise or, in a pod, to expect in --deployment [default: 3]
    #[arg(long, value_name = "N", value_parser = replica_count)]
    replicas: Option<NonZeroUsize>,

    /// Supervise the replicas on a private control plane. The default outside a pod
    #[arg(long, conflicts_with_all = ["kubeconfig", "webhook_url", "standalone", "webhooks_only"])]
    local: bool,

    /// Where a supervisor keeps its data and logs [default: ~/.local/state/crossplane]
    #[arg(long, value_name = "DIR")]
    pub state_dir: Option<PathBuf>,

    /// On a private control plane, run installed providers and functions from their images, in a sandbox
    #[arg(long, default_value = "true")]
    run_packages: bool,

    /// Be one replica, as in a pod, on a cluster that `core init` has prepared
    #[arg(long, requires = "kubeconfig")]
    standalone: bool,

    /// This replica's Deployment. It is reported when fewer than --replicas are ready
    #[arg(long, env = "POD_DEPLOYMENT", value_name = "NAME", value_parser = dns_name)]
    pub deployment: Option<String>,

    /// The folder in which the webhooks' tls.crt and tls.key are kept up to date
    #[arg(long, env = "TLS_SERVER_CERTS_DIR", value_name = "DIR")]
    pub tls_server_certs_dir: Option<PathBuf>,

    /// Serve webhooks and nothing else: do not stand for election
    #[arg(long, env = "WEBHOOKS_ONLY")]
    pub webhooks_only: bool,

    #[command(flatten)]
    pub installation: Installation,
    #[command(flatten)]
    pub registration: Registration,
    #[command(flatten)]
    pub webhooks: WebhookPort,
    #[command(flatten)]
    pub ports: Ports,
    #[command(flatten)]
    pub candidacy: Candidacy,
    #[command(flatten)]
    pub replica: ReplicaFlags,
}

impl StartFlags {
    pub fn replicas(&self) -> NonZeroUsize {
        self.replicas.unwrap_or(DEFAULT_REPLICAS)
    }

    pub fn runs_packages(&self) -> bool {
        self.run_packages && self.installation.kubeconfig.is_none()
    }

    pub(super) fn supervises(&self, environment: Environment) -> bool {
        self.local || !(self.standalone || environment.in_pod)
    }

    /// Refuses flags that contradict each other or the environment.
    pub(super) fn check(&self, environment: Environment) -> Result<()> {
        let Self {
            installation,
            replica,
            ..
        } = self;
        self.registration.check(installation)?;
        replica.election.timings()?;
        let supervises = self.supervises(environment);

        ensure!(
            !self.webhooks_only || (installation.enable_webhooks && !supervises),
            "--webhooks-only is for one replica, in a pod or with --standalone, whose webhooks are on"
        );
        let is_one_of_several =
            (supervises || self.replicas.is_some()) && self.replicas().get() > 1;
        ensure!(
            replica.election.enabled || self.webhooks_only || !is_one_of_several,
            "{} replicas without leader election would all write at once: pass --replicas=1, or --leader-election",
            self.replicas()
        );
        if supervises {
            ensure!(
                installation.webhook_url.is_none() || installation.kubeconfig.is_some(),
                "--webhook-url is for a cluster that --kubeconfig names: a private one finds the webhooks itself"
            );
        } else {
            check_named(environment, installation.kubeconfig.as_deref())?;
            ensure!(
                self.tls_server_certs_dir.is_some() || !installation.enable_webhooks,
                "webhooks need a certificate: pass --tls-server-certs-dir, or --enable-webhooks=false"
            );
        }
        if !supervises {
            return self.addresses().map(drop);
        }
        let (count, ports) = (self.replicas().get(), &self.ports);
        let webhooks = self
            .webhooks
            .webhook_port
            .filter(|_| installation.enable_webhooks);
        check_distinct([
            ("--webhook-port", webhooks, 1),
            ("--metrics-port", ports.metrics_port, count),
            ("--health-probe-port", ports.health_probe_port, count),
        ])
    }

    /// Where a single replica listens.
    pub fn addresses(&self) -> Result<Addresses> {
        let webhooks = Some(&self.webhooks).filter(|_| self.installation.enable_webhooks);
        self.ports.addresses(webhooks)
    }
}

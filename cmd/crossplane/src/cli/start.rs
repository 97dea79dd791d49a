//! The flags of `core start` that say where it runs and listens.

use std::net::IpAddr;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::{Result, anyhow, ensure};
use clap::Args;

use super::init::Installation;
use super::values::{dns_name, replica_count};
use super::{ReplicaFlags, Surroundings};

const DEFAULT_REPLICAS: NonZeroUsize = NonZeroUsize::new(3).unwrap();

#[derive(Args)]
pub struct StartFlags {
    /// How many replicas to supervise or, in a pod, to expect in --deployment [default: 3]
    #[arg(long, value_name = "N", value_parser = replica_count)]
    replicas: Option<NonZeroUsize>,

    /// Supervise the replicas on a private control plane. The default outside a pod
    #[arg(long, conflicts_with_all = ["kubeconfig", "webhook_url", "standalone"])]
    local: bool,

    /// Where a supervisor keeps its data and logs [default: ~/.local/state/crossplane]
    #[arg(long, value_name = "DIR")]
    pub state_dir: Option<PathBuf>,

    /// Be one replica, as in a pod, on a cluster that `core init` has prepared
    #[arg(long, requires = "kubeconfig")]
    standalone: bool,

    /// This replica's Deployment. It is reported when fewer than --replicas are ready
    #[arg(long, env = "POD_DEPLOYMENT", value_name = "NAME", value_parser = dns_name)]
    pub deployment: Option<String>,

    /// The folder in which the webhooks' tls.crt and tls.key are kept up to date
    #[arg(long, env = "TLS_SERVER_CERTS_DIR", value_name = "DIR")]
    pub tls_server_certs_dir: Option<PathBuf>,

    /// A file in this pod's own emptyDir. It lets a restarted container free its Lease at once
    #[arg(long, env = "LOCK_FILE", value_name = "FILE")]
    pub lock_file: Option<PathBuf>,

    #[command(flatten)]
    pub installation: Installation,
    #[command(flatten)]
    pub ports: Ports,
    #[command(flatten)]
    pub replica: ReplicaFlags,
}

/// Port 0 is any free one.
#[derive(Args)]
#[command(next_help_heading = "Ports (a supervisor picks free ones unless told)")]
pub struct Ports {
    /// The port for webhooks; under a supervisor, its balancer's [default: 9443]
    #[arg(
        id = "webhook_port",
        long = "webhook-port",
        env = "WEBHOOK_PORT",
        value_name = "PORT"
    )]
    pub webhooks: Option<u16>,

    /// The port for /metrics; supervised replicas count up from it [default: 8080]
    #[arg(
        id = "metrics_port",
        long = "metrics-port",
        env = "METRICS_PORT",
        value_name = "PORT"
    )]
    pub metrics: Option<u16>,

    /// The port for /healthz and /readyz; supervised replicas count up from it [default: 8081]
    #[arg(
        id = "health_probe_port",
        long = "health-probe-port",
        env = "HEALTH_PROBE_PORT",
        value_name = "PORT"
    )]
    pub probes: Option<u16>,

    /// The address to listen on [default: all; for a supervisor without --webhook-url, loopback]
    #[arg(long, value_name = "IP")]
    pub bind_address: Option<IpAddr>,
}

impl Ports {
    /// A single replica's port for webhooks.
    pub fn of_webhooks(&self) -> u16 {
        self.webhooks.unwrap_or(9443)
    }

    /// A single replica's port for metrics.
    pub fn of_metrics(&self) -> u16 {
        self.metrics.unwrap_or(8080)
    }

    /// A single replica's port for probes.
    pub fn of_probes(&self) -> u16 {
        self.probes.unwrap_or(8081)
    }
}

impl StartFlags {
    pub fn replicas(&self) -> NonZeroUsize {
        self.replicas.unwrap_or(DEFAULT_REPLICAS)
    }

    pub(super) fn supervises(&self, surroundings: Surroundings) -> bool {
        self.local || !(self.standalone || surroundings.in_pod)
    }

    /// Refuses flags that contradict each other or the surroundings.
    pub(super) fn check(&self, surroundings: Surroundings) -> Result<()> {
        let Self {
            installation,
            replica,
            ..
        } = self;
        installation.check().map_err(|message| anyhow!(message))?;
        replica.election.timings()?;
        let supervises = self.supervises(surroundings);

        let is_one_of_several =
            (supervises || self.replicas.is_some()) && self.replicas().get() > 1;
        ensure!(
            replica.election.enabled || !is_one_of_several,
            "{} replicas without leader election would all write at once: pass --replicas=1, or --leader-election",
            self.replicas()
        );
        if supervises {
            ensure!(
                installation.webhook_url.is_none() || installation.kubeconfig.is_some(),
                "--webhook-url is for a cluster that --kubeconfig names: a private one finds the webhooks itself"
            );
        } else {
            if installation.kubeconfig.is_none() {
                surroundings
                    .require_own_cluster()
                    .map_err(|message| anyhow!(message))?;
            }
            ensure!(
                self.tls_server_certs_dir.is_some() || !installation.enable_webhooks,
                "webhooks need a certificate: pass --tls-server-certs-dir, or --enable-webhooks=false"
            );
        }
        self.check_ports(supervises)
    }

    fn check_ports(&self, supervises: bool) -> Result<()> {
        let ports = &self.ports;
        let (webhooks, metrics, probes, count) = if supervises {
            (
                ports.webhooks,
                ports.metrics,
                ports.probes,
                self.replicas().get(),
            )
        } else {
            (
                Some(ports.of_webhooks()),
                Some(ports.of_metrics()),
                Some(ports.of_probes()),
                1,
            )
        };
        let mut taken = Vec::new();
        for (flag, first, count) in [
            (
                "--webhook-port",
                webhooks.filter(|_| self.installation.enable_webhooks),
                1,
            ),
            ("--metrics-port", metrics, count),
            ("--health-probe-port", probes, count),
        ] {
            let Some(first) = first.filter(|port| *port != 0) else {
                continue;
            };
            for port in (usize::from(first)..).take(count) {
                if let Some((other, _)) = taken.iter().find(|(_, used)| *used == port) {
                    return Err(anyhow!(
                        "{other} and {flag} would both use port {port}: move one of them"
                    ));
                }
                taken.push((flag, port));
            }
        }
        Ok(())
    }
}

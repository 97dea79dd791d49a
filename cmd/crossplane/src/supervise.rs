//! `core start` outside a pod: what the supervisor runs, and how.

use std::ffi::OsString;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context as _, Result};
use crossplane_api::names::field_managers;
use crossplane_local::supervisor;
use crossplane_local::supervisor::{
    Cluster, Context, ObjectName, Replica, Settings, Webhooks, Workload,
};
use crossplane_runtime::kubeconfig;
use k8s_openapi::api::apps::v1::Deployment;
use kube::api::{Api, Patch, PatchParams};
use serde_json::json;

use crate::cli::{StartFlags, withheld_variables};
use crate::terminal::say;
use crate::{LEASE, VERSION};

/// What a replica gets for giving up the Lease, beside the time for which it drains.
const STOP_GRACE: Duration = Duration::from_secs(20);

/// The balancer notices an unready replica far sooner than a Service does.
const DRAIN: &str = "--webhook-drain=1s";

/// Supervises replicas until the user stops it.
pub async fn run(flags: &StartFlags, passed_on: &[OsString]) -> Result<()> {
    // A file that is wrong would otherwise end each replica in turn.
    flags.replica.packaging.settings(&flags.installation)?;
    let program = std::env::current_exe().context("cannot find this program's own file")?;
    let workload = Core {
        program,
        flags,
        passed_on,
    };
    Ok(supervisor::run(settings(flags)?, &workload, say).await?)
}

fn settings(flags: &StartFlags) -> Result<Settings> {
    let StartFlags {
        installation,
        ports,
        replica,
        ..
    } = flags;
    let state_dir = flags
        .state_dir
        .clone()
        .or_else(crossplane_local::default_state_dir);
    let object = |name: &str| ObjectName {
        namespace: installation.namespace.clone(),
        name: name.to_owned(),
    };
    Ok(Settings {
        state_dir: state_dir
            .context("there is no home folder to keep state in; pass --state-dir")?,
        replicas: flags.replicas(),
        cluster: match installation.kubeconfig.clone() {
            Some(kubeconfig) => Cluster::Existing { kubeconfig },
            None => Cluster::Private,
        },
        webhooks: balancer(flags),
        metrics_port: ports.metrics_port,
        probe_port: ports.health_probe_port,
        lease: replica.election.enabled.then(|| object(LEASE)),
        certificate: installation
            .enable_webhooks
            .then(|| object(&installation.tls_server_secret_name)),
        stop_grace: STOP_GRACE.saturating_add(replica.admission.webhook_drain.saturating_mul(2)),
    })
}

fn balancer(
    StartFlags {
        installation,
        ports,
        webhooks,
        ..
    }: &StartFlags,
) -> Webhooks {
    let at = |ip: Ipv4Addr, port| {
        Webhooks::At(SocketAddr::new(
            ports.bind_address.unwrap_or(ip.into()),
            port,
        ))
    };
    match (&installation.webhook_url, webhooks.webhook_port) {
        _ if !installation.enable_webhooks => Webhooks::Off,
        (Some(url), port) => at(
            Ipv4Addr::UNSPECIFIED,
            port.or(url.port_u16()).unwrap_or(443),
        ),
        (None, None) if ports.bind_address.is_none() => Webhooks::AnyPort,
        (None, port) => at(Ipv4Addr::LOCALHOST, port.unwrap_or(0)),
    }
}

struct Core<'a> {
    program: PathBuf,
    flags: &'a StartFlags,
    passed_on: &'a [OsString],
}

impl Core<'_> {
    /// Where the API server reaches the balancer. Only a private one is known to be on this machine.
    fn webhook_url(&self, context: &Context) -> Option<String> {
        let installation = &self.flags.installation;
        if installation.kubeconfig.is_some() {
            return installation.webhook_url.as_ref().map(ToString::to_string);
        }
        let mut address = context.webhook_address?;
        if address.ip().is_unspecified() {
            address.set_ip(Ipv4Addr::LOCALHOST.into());
        }
        Some(format!("https://{address}"))
    }
}

impl Workload for Core<'_> {
    async fn init(
        &self,
        context: &Context,
    ) -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
        let url = self
            .webhook_url(context)
            .map(|url| url.parse())
            .transpose()?;
        let settings = self
            .flags
            .installation
            .settings(url.map(crossplane_install::init::Webhooks::Url));
        if settings.webhooks == crossplane_install::init::Webhooks::Unregistered {
            say(
                "The webhooks are not registered: --webhook-url must say how the API server reaches this machine",
            );
        }
        let client = kubeconfig::unmetered_client(&context.config)?;
        crossplane_install::init::run(client.clone(), &settings).await?;
        if self.flags.installation.kubeconfig.is_none() {
            announce_version(client, &self.flags.installation.namespace).await?;
        }
        Ok(())
    }

    fn command(&self, context: &Context, replica: &Replica) -> Command {
        let installation = &self.flags.installation;
        let mut command = Command::new(&self.program);
        command
            .args([
                "core",
                "start",
                "--standalone",
                "--bind-address=127.0.0.1",
                DRAIN,
            ])
            .arg(format!("--namespace={}", installation.namespace))
            .arg(format!(
                "--enable-webhooks={}",
                installation.enable_webhooks
            ))
            .arg(format!(
                "--service-account={}",
                installation.service_account
            ))
            .arg(format!(
                "--tls-ca-secret-name={}",
                installation.tls_ca_secret_name
            ))
            .arg(format!(
                "--tls-server-secret-name={}",
                installation.tls_server_secret_name
            ))
            .arg(format!(
                "--tls-client-secret-name={}",
                installation.tls_client_secret_name
            ))
            .args(
                (installation.ess_tls_server_secret_name.iter())
                    .map(|name| format!("--ess-tls-server-secret-name={name}")),
            )
            .args(
                self.webhook_url(context)
                    .map(|url| format!("--webhook-url={url}")),
            )
            .arg(format!("--webhook-port={}", replica.webhook_port))
            .arg(format!("--metrics-port={}", replica.metrics_port))
            .arg(format!("--health-probe-port={}", replica.probe_port))
            .arg("--kubeconfig")
            .arg(&context.kubeconfig)
            .arg("--tls-server-certs-dir")
            .arg(&context.tls_dir)
            .arg("--lock-file")
            .arg(replica.dir.join("lock"))
            .arg(format!(
                "--cluster-runs-pods={}",
                installation.kubeconfig.is_some()
            ));
        if self.flags.replica.packaging.xpkg_cache_dir.is_none() {
            command
                .arg("--xpkg-cache-dir")
                .arg(replica.dir.join("packages"));
        }
        if self.flags.replica.calling.xfn_cache_dir.is_none() {
            command
                .arg("--xfn-cache-dir")
                .arg(replica.dir.join("responses"));
        }
        // Of two values for one flag the later counts, so the user's come last.
        command.args(self.passed_on);
        for name in withheld_variables() {
            command.env_remove(name);
        }
        command
    }
}

/// Upstream's CLI reads the version off core's Deployment, so a private control plane gets one with no pods.
async fn announce_version(client: kube::Client, namespace: &str) -> kube::Result<Deployment> {
    let selector = json!({"app": "crossplane"});
    let pod = json!({"containers": [{"name": "crossplane", "image": "crossplane"}]});
    let deployment = json!({
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": "crossplane", "labels": {"app": "crossplane", "app.kubernetes.io/version": VERSION}},
        "spec": {
            "replicas": 0,
            "selector": {"matchLabels": selector},
            "template": {"metadata": {"labels": selector}, "spec": pod},
        },
    });
    let as_core = PatchParams::apply(field_managers::CROSSPLANE).force();
    let deployments = Api::namespaced(client, namespace);
    deployments
        .patch("crossplane", &as_core, &Patch::Apply(deployment))
        .await
}

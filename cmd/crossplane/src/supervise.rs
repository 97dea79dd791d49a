//! `core start` outside a pod: what the supervisor runs, and how.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context as _, Result};
use crossplane_api::names::field_managers;
use crossplane_local::supervisor::{
    Cluster, Context, ObjectName, Packages, Replica, Settings, Webhooks, Workload,
};
use crossplane_local::{supervisor, version_deployment, webhook_address};
use crossplane_runtime::kubeconfig;

use crate::cli::{StartFlags, withheld_variables};
use crate::lease;
use crate::terminal::say;
use crate::version::VERSION;

/// What a replica gets for giving up the Lease, beside the time for which it drains.
const STOP_GRACE: Duration = Duration::from_secs(20);

/// The balancer notices an unready replica far sooner than a Service does.
const DRAIN: &str = "--webhook-drain=1s";

/// Supervises replicas until the user stops it.
pub async fn run(flags: &StartFlags, passed_on: &[OsString]) -> Result<()> {
    let program = std::env::current_exe().context("cannot find this program's own file")?;
    let settings = settings(flags, &program)?;
    let workload = Core {
        program,
        flags,
        passed_on,
    };
    Ok(supervisor::run(settings, &workload, say).await?)
}

fn settings(flags: &StartFlags, program: &Path) -> Result<Settings> {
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
    let packaging = replica.packaging.settings(installation)?;
    Ok(Settings {
        packages: flags.runs_packages().then(|| Packages {
            namespace: packaging.namespace,
            registries: packaging.registries,
            default_registry: packaging.default_registry,
            program: program.to_owned(),
        }),
        state_dir: state_dir
            .context("there is no home folder to keep state in; pass --state-dir")?,
        replicas: flags.replicas(),
        cluster: match installation.kubeconfig.clone() {
            Some(kubeconfig) => Cluster::Existing { kubeconfig },
            None => Cluster::Private,
        },
        webhooks: if installation.enable_webhooks {
            let url = installation.webhook_url.as_ref();
            webhook_address::listen_on(url, ports.bind_address, flags.webhooks.webhook_port)
        } else {
            Webhooks::Off
        },
        metrics_port: ports.metrics_port,
        probe_port: ports.health_probe_port,
        lease: replica.election.enabled.then(|| object(lease::CORE)),
        certificate: installation
            .enable_webhooks
            .then(|| object(&installation.tls_server_secret_name)),
        stop_grace: STOP_GRACE.saturating_add(replica.admission.webhook_drain.saturating_mul(2)),
    })
}

struct Core<'a> {
    program: PathBuf,
    flags: &'a StartFlags,
    passed_on: &'a [OsString],
}

impl Core<'_> {
    /// Where the API server reaches the balancer. Only a private API server is known to be on this machine.
    fn webhook_url(&self, context: &Context) -> Option<String> {
        let installation = &self.flags.installation;
        if installation.kubeconfig.is_some() {
            return installation.webhook_url.as_ref().map(ToString::to_string);
        }
        context.webhook_address.map(webhook_address::local_url)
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
            let namespace = &self.flags.installation.namespace;
            version_deployment::apply(client, namespace, VERSION, field_managers::CROSSPLANE)
                .await?;
        }
        Ok(())
    }

    fn command(&self, context: &Context, replica: &Replica) -> Command {
        let installation = &self.flags.installation;
        let mut command = Command::new(&self.program);
        command.args([
            "core",
            "start",
            "--standalone",
            "--bind-address=127.0.0.1",
            DRAIN,
        ]);
        command.args(installation.arguments());
        let url = self.webhook_url(context);
        command
            .args(url.map(|url| format!("--webhook-url={url}")))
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
                installation.kubeconfig.is_some() || self.flags.runs_packages()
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

    fn rbac_manager(&self, context: &Context) -> Command {
        let mut command = Command::new(&self.program);
        command.env_clear().args([
            "rbac",
            "start",
            "--leader-election=false",
            "--bind-address=127.0.0.1",
            "--metrics-port=0",
            "--health-probe-port=0",
        ]);
        command.arg(format!("--namespace={}", self.flags.installation.namespace));
        command.arg("--kubeconfig").arg(&context.kubeconfig);
        command
    }
}

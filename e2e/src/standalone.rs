//! Replicas that a test starts one by one, each behind a proxy of its own.

use std::ops::Deref;

use anyhow::{Context, Result, ensure};
use crossplane_testkit::{ApiServer, Proxy, Request, eventually};

use crate::{Cluster, Endpoints, Process, Slot, crossplane, slot};

/// An API server that `core init` has prepared, with no replica yet.
///
/// No webhook is registered, and there is no controller manager, so deletions do not cascade.
pub struct Rig {
    cluster: Cluster,
    server: ApiServer,
    _slot: Slot,
}

/// A replica, run as it is in a pod.
pub struct Standalone {
    pub process: Process,
    /// All that it sends to the API server passes here.
    pub proxy: Proxy,
    pub endpoints: Endpoints,
}

impl Rig {
    /// Starts an API server and runs `core init`.
    pub async fn start() -> Result<Self> {
        let slot = slot().await;
        let server = ApiServer::start().await?;
        let rig = Self {
            cluster: Cluster::connect(server.kubeconfig()).await?,
            server,
            _slot: slot,
        };
        rig.init(&[]).await?;
        Ok(rig)
    }

    /// Runs `core init` with more flags.
    pub async fn init(&self, flags: &[&str]) -> Result<()> {
        let mut command = crossplane()?;
        command
            .args(["core", "init", "--kubeconfig"])
            .arg(self.server.kubeconfig())
            .args(flags);
        ensure!(
            Process::spawn("init", command)?.exited().await?.success(),
            "init failed"
        );
        Ok(())
    }

    pub fn server(&self) -> &ApiServer {
        &self.server
    }

    /// Starts a replica with more flags, and waits until it listens. Webhooks are off by default.
    pub async fn replica(&self, flags: &[&str]) -> Result<Standalone> {
        self.replica_behind(Proxy::start(self.server.config()).await?, flags)
            .await
    }

    /// Like [`Self::replica`], behind a proxy whose faults apply from the first request.
    pub async fn replica_behind(&self, proxy: Proxy, flags: &[&str]) -> Result<Standalone> {
        let command = [
            "core",
            "start",
            "--standalone",
            "--enable-webhooks=false",
            "--webhook-port=0",
        ];
        Standalone::start(proxy, &[&command, flags].concat()).await
    }

    /// Starts a replica of the RBAC manager with more flags.
    pub async fn rbac_manager(&self, flags: &[&str]) -> Result<Standalone> {
        Standalone::start(
            Proxy::start(self.server.config()).await?,
            &[&["rbac", "start"], flags].concat(),
        )
        .await
    }

    /// Starts a replica, and waits until it leads.
    pub async fn leader(&self, flags: &[&str]) -> Result<Standalone> {
        let replica = self.replica(flags).await?;
        replica.until_leading(true).await?;
        Ok(replica)
    }
}

impl Deref for Rig {
    type Target = Cluster;

    fn deref(&self) -> &Cluster {
        &self.cluster
    }
}

impl Standalone {
    /// Runs a command that is a replica behind `proxy`, and waits until it listens.
    pub async fn start(proxy: Proxy, args: &[&str]) -> Result<Self> {
        Self::start_with(proxy, args, &[]).await
    }

    /// The same, with these environment variables.
    pub async fn start_with(
        proxy: Proxy,
        args: &[&str],
        variables: &[(&str, &str)],
    ) -> Result<Self> {
        let mut command = crossplane()?;
        command.envs(variables.iter().copied());
        command
            .args(args)
            .args([
                "--bind-address=127.0.0.1",
                "--metrics-port=0",
                "--health-probe-port=0",
            ])
            .arg("--kubeconfig")
            .arg(proxy.kubeconfig());
        let process = Process::spawn_with_dir("replica", |dir| {
            command.env("XPKG_CACHE_DIR", dir.join("packages"));
            command
        })?;
        let endpoints = eventually("the replica to listen", || async {
            let log = process.stderr();
            let (_, rest) = log
                .split_once("Listening: ")
                .with_context(|| format!("its log is {log:?}"))?;
            let (addresses, _) = rest
                .split_once(" version=")
                .context("the line is unfinished")?;
            Endpoints::parse(process.pid(), addresses)
        })
        .await?;
        Ok(Self {
            process,
            proxy,
            endpoints,
        })
    }

    /// Waits until it says that it leads, or that it does not.
    pub async fn until_leading(&self, leading: bool) -> Result<()> {
        self.endpoints.until_leading(leading).await
    }

    /// The writes that the proxy has recorded, but for those to the Lease.
    pub fn writes(&self) -> Vec<Request> {
        let mut writes = self.proxy.writes();
        writes.retain(|write| write.resource() != "leases");
        writes
    }
}

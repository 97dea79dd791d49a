//! Local mode, as a user runs it: for one test, or shared by all.

use std::ops::Deref;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};
use crossplane_testkit::{Peer, PeerOptions, eventually};
use tokio::sync::OnceCell;

use crate::{Cluster, Endpoints, Process, Role, Slot, crossplane, logs, slot};

const REPLICAS: usize = 3;

/// A supervisor with its control plane and three replicas.
#[derive(Debug)]
pub struct Local {
    supervisor: Process,
    _slot: Slot,
}

impl Local {
    /// Starts local mode with more flags, and waits until it is ready.
    pub async fn start(flags: &[&str]) -> Result<Self> {
        let command = crossplane()?;
        Self::launch(command, flags, slot().await).await
    }

    async fn launch(
        mut command: std::process::Command,
        flags: &[&str],
        slot: Slot,
    ) -> Result<Self> {
        let supervisor = Process::spawn_with_dir("supervisor", |dir| {
            command.args([
                "core",
                "start",
                "--local",
                // Most tests' packages have no program, and the tests stand in for their pods.
                "--run-packages=false",
                &format!("--replicas={REPLICAS}"),
            ]);
            command
                .arg("--state-dir")
                .arg(dir.join("state"))
                .args(flags);
            command
        })?;
        let local = Self {
            supervisor,
            _slot: slot,
        };
        local.supervisor.line("Ready.").await?;
        Ok(local)
    }

    pub fn supervisor(&self) -> &Process {
        &self.supervisor
    }

    pub fn state_dir(&self) -> PathBuf {
        self.supervisor.dir().join("state")
    }

    /// The administrator's kubeconfig.
    pub fn kubeconfig(&self) -> PathBuf {
        self.state_dir().join("kubeconfig")
    }

    pub async fn cluster(&self) -> Result<Cluster> {
        Cluster::connect(&self.kubeconfig()).await
    }

    /// Starts a further API server on its etcd, which costs seconds. It ends when dropped.
    pub async fn peer(&self, options: PeerOptions) -> Result<Peer> {
        let dir = self.state_dir().join("control-plane");
        Ok(Box::pin(Peer::start(&dir, options)).await?)
    }

    /// The replicas, as the supervisor last reported them.
    pub fn replicas(&self) -> Result<Vec<Endpoints>> {
        let output = self.supervisor.stdout();
        let latest = |number| {
            let prefix = format!("Replica {number}: pid ");
            let report = output
                .lines()
                .rev()
                .find_map(|line| line.strip_prefix(&prefix)?.split_once(", "));
            let (pid, addresses) =
                report.with_context(|| format!("replica {number} was not reported"))?;
            Endpoints::parse(pid.parse()?, addresses)
        };
        (1..=REPLICAS).map(latest).collect()
    }

    /// Waits until one of [`Self::replicas`] holds the Lease.
    pub async fn leader(&self) -> Result<Endpoints> {
        let cluster = self.cluster().await?;
        eventually("a leader", || async {
            let pid = cluster.leader_pid().await?;
            let leader = self
                .replicas()?
                .into_iter()
                .find(|replica| replica.pid == pid);
            leader.with_context(|| format!("process {pid} holds the Lease"))
        })
        .await
    }

    fn logs(&self) -> [String; REPLICAS] {
        std::array::from_fn(|index| {
            logs::read(
                &self
                    .state_dir()
                    .join(format!("logs/replica-{}.log", index + 1)),
            )
        })
    }

    fn show_logs(&self, from: [usize; REPLICAS]) {
        for (index, (log, start)) in self.logs().iter().zip(from).enumerate() {
            logs::show(
                &format!("replica {}", index + 1),
                log.get(start..).unwrap_or(log),
            );
        }
    }
}

impl Drop for Local {
    fn drop(&mut self) {
        self.show_logs([0; REPLICAS]);
    }
}

/// One test's access to the local mode that all tests share.
///
/// It runs Operations, follows `deletionPolicy`, installs pinned functions, and can call every [`Role`]. Keep to an API group and a
/// namespace of your own, and leave the processes alone.
pub struct Shared {
    cluster: Cluster,
    local: &'static Local,
    log_lengths: [usize; REPLICAS],
}

/// Joins the shared local mode. The first caller starts it, and it ends with the test process.
pub async fn shared() -> Result<Shared> {
    static LOCAL: OnceCell<Result<Local>> = OnceCell::const_new();
    let start = || async {
        let [roles, stand_in] = Role::flags()?;
        Local::launch(
            crossplane()?,
            &[
                &roles,
                &stand_in,
                "--enable-operations",
                "--enable-function-controlled-deletion",
                "--enable-pipeline-oci-references",
            ],
            None,
        )
        .await
    };
    let local = LOCAL.get_or_init(start).await.as_ref();
    let local = local.map_err(|error| anyhow!("the shared local mode did not start: {error:#}"))?;
    Ok(Shared {
        cluster: local.cluster().await?,
        local,
        log_lengths: local.logs().map(|log| log.len()),
    })
}

impl Shared {
    pub fn local(&self) -> &Local {
        self.local
    }
}

impl Deref for Shared {
    type Target = Cluster;

    fn deref(&self) -> &Cluster {
        &self.cluster
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        self.local.show_logs(self.log_lengths);
    }
}

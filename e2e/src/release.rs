//! Our chart, installed on the cluster that `TEST_KUBECONFIG` names.

use std::env;
use std::ops::Deref;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use crossplane_testkit::eventually;
use serde_json::Value;
use tokio::sync::{Mutex, MutexGuard};

use crate::{Cluster, ObjectExt, Ref, run};

/// The chart's folder.
pub const CHART: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/../manifests/charts/crossplane"
);
/// Where the chart is installed.
pub const NAMESPACE: &str = "crossplane-system";

/// Marks a release as the tests' own. No other is ever upgraded or uninstalled.
const MARK: &str = "crossplane.io/made-by=tests";

/// A debug build would be throttled by the default limits.
const UNTHROTTLED: &str = "resourcesCrossplane.limits.cpu=2,resourcesRBACManager.limits.cpu=2,webhooks.resources.limits.cpu=2";

/// The right to the cluster's one Crossplane. Its holder uninstalls what it installs.
pub struct Release {
    cluster: Cluster,
    kubeconfig: String,
    _turn: MutexGuard<'static, ()>,
}

impl Release {
    /// Waits for the cluster to be free, and removes what a failed test has left.
    pub async fn acquire() -> Result<Self> {
        static TURN: Mutex<()> = Mutex::const_new(());
        let kubeconfig = env::var("TEST_KUBECONFIG")
            .context("run this through make; see docs/reference/testing.md")?;
        let release = Self {
            _turn: TURN.lock().await,
            cluster: Cluster::connect(Path::new(&kubeconfig)).await?,
            kubeconfig,
        };
        if !release
            .tool("helm", &["list", "--short", "--selector", MARK])
            .await?
            .is_empty()
        {
            release.uninstall().await?;
        }
        let deployments = release.list("apps/v1", "Deployment").await?;
        let is_core = |deployment: &Value| deployment["metadata"]["labels"]["app"] == "crossplane";
        ensure!(
            !deployments.iter().any(is_core),
            "this cluster has a Crossplane of its own"
        );
        Ok(release)
    }

    /// Runs `helm` or `kubectl` in the release's namespace.
    pub async fn tool(&self, program: &str, args: &[&str]) -> Result<String> {
        run(
            program,
            &[
                &["--kubeconfig", &self.kubeconfig, "--namespace", NAMESPACE],
                args,
            ]
            .concat(),
        )
        .await
    }

    /// Access with the identity of one of its pods.
    pub async fn as_pod(&self, account: &str, pod: &Ref) -> Result<Cluster> {
        let user = format!("system:serviceaccount:{NAMESPACE}:{account}");
        let headers = [
            ("impersonate-user", &*user),
            (
                "impersonate-extra-authentication.kubernetes.io%2fpod-name",
                &pod.name,
            ),
        ];
        Cluster::connect_with(Path::new(&self.kubeconfig), &headers).await
    }

    /// Installs the chart, or upgrades to these values alone, and waits until all has settled.
    pub async fn install(&self, values: &[&str]) -> Result<()> {
        let image = env::var("TEST_IMAGE").context("TEST_IMAGE must name the image under test")?;
        let image = format!("image.ignoreTag=true,image.repository={image}");
        let mut args = vec![
            "upgrade",
            "--install",
            "crossplane",
            CHART,
            "--create-namespace",
            "--reset-values",
        ];
        // Kubernetes may have brought back an aggregated role; see "Uninstall" in docs/operating/installing.md.
        args.extend(["--labels", MARK, "--take-ownership"]);
        for value in [UNTHROTTLED, &image].iter().chain(values) {
            args.extend(["--set", value]);
        }
        self.tool("helm", &args).await?;
        self.settle().await
    }

    /// Uninstalls it, and waits until its pods and its webhooks have gone.
    pub async fn uninstall(&self) -> Result<()> {
        self.tool("helm", &["uninstall", "crossplane"]).await?;
        eventually("the pods to go", || async {
            ensure!(self.own("v1", "Pod").await?.is_empty());
            Ok(())
        })
        .await?;
        for name in [
            "crossplane",
            "crossplane-no-usages",
            "crossplane-packages",
            "crossplane-guards",
        ] {
            self.until_gone(&Ref::webhooks(name)).await?;
        }
        self.until_gone(&Ref::owners_webhooks()).await?;
        // It outlives an uninstall, and would stop whichever release the next test installs.
        let guard = "validatingwebhookconfiguration/crossplane-rollback-guard";
        self.tool("kubectl", &["delete", "--ignore-not-found", guard])
            .await?;
        Ok(())
    }

    /// Waits until every Deployment has its ready pods and no others, and core has a leader.
    pub async fn settle(&self) -> Result<()> {
        eventually("the release to settle", || async {
            let mut wanted = 0;
            for deployment in self.own("apps/v1", "Deployment").await? {
                let (status, replicas) = (&deployment["status"], &deployment["spec"]["replicas"]);
                ensure!(status["observedGeneration"] == deployment["metadata"]["generation"]);
                ensure!(
                    status["updatedReplicas"] == *replicas,
                    "{}: {status}",
                    Ref::of(&deployment)?
                );
                wanted += usize::try_from(replicas.as_u64().unwrap_or_default())?;
            }
            let pods = self.own("v1", "Pod").await?;
            for pod in &pods {
                let is_ready = pod.condition("Ready")["status"] == "True" && !pod.is_deleting();
                ensure!(is_ready, "{}: {:#}", Ref::of(pod)?, pod["status"]);
            }
            ensure!(pods.len() == wanted, "there are {} pods", pods.len());
            self.leader().await.map(drop)
        })
        .await
    }

    /// The pods of one Deployment.
    pub async fn pods(&self, app: &str) -> Result<Vec<Ref>> {
        let mut pods = self.own("v1", "Pod").await?;
        pods.retain(|pod| pod["metadata"]["labels"]["app"] == app && !pod.is_deleting());
        pods.iter().map(Ref::of).collect()
    }

    /// The pod that holds core's Lease.
    pub async fn leader(&self) -> Result<Ref> {
        let holder = self.lease_holder().await?.unwrap_or_default();
        let mut pods = self.pods("crossplane").await?.into_iter();
        pods.find(|pod| holder.starts_with(&format!("{}_", pod.name)))
            .with_context(|| format!("{holder:?} holds the Lease"))
    }

    /// How often the containers of its pods have been restarted, init containers included.
    pub async fn restarts(&self) -> Result<u64> {
        let pods = self.own("v1", "Pod").await?;
        let containers = pods.iter().flat_map(|pod| {
            ["/status/initContainerStatuses", "/status/containerStatuses"].map(|it| pod.items(it))
        });
        Ok(containers
            .flatten()
            .filter_map(|it| it["restartCount"].as_u64())
            .sum())
    }

    /// Restarts core's pods, as an upgrade would.
    pub async fn roll(&self) -> Result<()> {
        self.tool("kubectl", &["rollout", "restart", "deployment/crossplane"])
            .await?;
        self.settle().await
    }

    /// Evicts each of core's pods in turn, as a drain would: as soon as the budget allows.
    pub async fn evict_each(&self) -> Result<()> {
        for pod in self.pods("crossplane").await? {
            let pods = kube::Api::<k8s_openapi::api::core::v1::Pod>::namespaced(
                self.client().clone(),
                NAMESPACE,
            );
            let evict = || async {
                Ok(pods
                    .evict(&pod.name, &kube::api::EvictParams::default())
                    .await?)
            };
            eventually("the budget to allow an eviction", evict).await?;
        }
        self.settle().await
    }

    async fn own(&self, api_version: &str, kind: &str) -> Result<Vec<Value>> {
        let mut objects = self.list(api_version, kind).await?;
        objects.retain(|it| {
            it["metadata"]["namespace"] == NAMESPACE
                && it["metadata"]["labels"]["release"] == "crossplane"
        });
        Ok(objects)
    }
}

impl Deref for Release {
    type Target = Cluster;

    fn deref(&self) -> &Cluster {
        &self.cluster
    }
}

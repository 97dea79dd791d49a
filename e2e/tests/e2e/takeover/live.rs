//! Changing between upstream's pods and ours. `make test-takeover` gives each test a new cluster.

use std::env;
use std::path::{Path, PathBuf};
use std::pin::pin;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use crossplane_e2e::audit::Succession;
use crossplane_e2e::{CHART, ObjectExt, Ref, Release, audit, binary, merged, node, run};
use crossplane_testkit::eventually;
use serde_json::{Value, json};

use super::estate::{Estate, Identities, V1_20, V2_3, V2_4, packages, precious};
use super::recording;
use crate::pods::packages::push_real;
use crate::support::needed;

/// A chart with an image.
#[derive(Clone)]
pub struct Core {
    chart: PathBuf,
    image: String,
}

impl Core {
    pub fn ours() -> Result<Self> {
        Ok(Self {
            chart: CHART.into(),
            image: needed("TEST_IMAGE")?,
        })
    }

    pub async fn upstream(version: &str) -> Result<Self> {
        let folder = Path::new(&needed("UPSTREAM_RELEASES")?).join(version);
        Ok(Self {
            chart: folder.join("chart"),
            image: node::import(&folder.join("image.tar")).await?,
        })
    }

    /// Starts an upgrade, with no more than the flags that users give.
    async fn roll_out(&self, release: &Release) -> Result<()> {
        let (repository, tag) = self.image.rsplit_once(':').context("it has no tag")?;
        let values = format!(
            "--set=image.repository={repository},image.tag={tag},replicas=2,\
             resourcesCrossplane.limits.cpu=2,resourcesRBACManager.limits.cpu=2"
        );
        let chart = self.chart.to_string_lossy();
        let upgrade = ["upgrade", "--install", "--create-namespace", "crossplane"];
        let args = [&upgrade[..], &[&chart, &values]].concat();
        release.tool("helm", &args).await.map(drop)
    }

    pub async fn install(&self, release: &Release) -> Result<()> {
        self.roll_out(release).await?;
        release.settle().await
    }
}

/// A cluster on which upstream runs the estate.
struct Stage {
    release: Release,
    upstream: Core,
    estate: Estate,
    identities: Identities,
}

impl Stage {
    async fn set(version: &'static str) -> Result<Self> {
        let (release, upstream) = (Release::acquire().await?, Core::upstream(version).await?);
        upstream.install(&release).await?;
        let registry = needed("CLUSTER_REGISTRY")?;
        for package in packages() {
            let source = format!("{registry}/real/{}", package.name);
            let [reference, _] = push_real(&package.name, &source).await?;
            release
                .install_package(&package, &reference, json!({}))
                .await?;
            let is_healthy = |it: &Value| it.condition("Healthy")["status"] == "True";
            release.until(&package, "to be healthy", is_healthy).await?;
        }
        let estate = Estate::on(version)?;
        for manifest in &estate.manifests {
            eventually("its webhooks", || release.apply_now(manifest)).await?;
        }
        estate.until_working(&release, "first").await?;
        eventually("the Usage", || async {
            release.is_refused(&precious()).await
        })
        .await?;
        if env::var_os("RECORD_TAKEOVER").is_some() {
            recording::write(&release, version, &registry).await?;
        }
        Ok(Self {
            identities: Identities::of(&release).await?,
            release,
            upstream,
            estate,
        })
    }

    async fn ensure_undisturbed(&self, by: &str) -> Result<()> {
        self.estate.until_working(&self.release, by).await?;
        eventually("the Usage", || async {
            self.release.is_refused(&precious()).await
        })
        .await?;
        self.identities.ensure_kept(&self.release, by).await
    }

    async fn preflight(&self, target: &str) -> Result<String> {
        let kubeconfig = needed("TEST_KUBECONFIG")?;
        let args = [
            "core",
            "preflight",
            "--to",
            target,
            "--kubeconfig",
            &kubeconfig,
        ];
        run(&binary()?.to_string_lossy(), &args).await
    }

    /// Changes to our image, while edits of an XRD and a Composition are tried and must all be accepted.
    async fn take_over(&self, core: &Core) -> Result<()> {
        let report = self.preflight("ours").await?;
        let title = format!("From upstream {} to", self.estate.release);
        ensure!(report.starts_with(&title), report);
        let [xrd, composition] = [0, 1].map(|index| Ref::of(&self.estate.manifests[index]));
        let edits = [
            (xrd?, json!({"defaultCompositionRef": {"name": "piped"}})),
            (
                composition?,
                json!({"writeConnectionSecretsToNamespace": "default"}),
            ),
        ];
        let mut upgrade = pin!(core.install(&self.release));
        let edit = async {
            let mut ticks = tokio::time::interval(Duration::from_millis(250));
            loop {
                ticks.tick().await;
                for (target, spec) in &edits {
                    self.release.dry_run(target, json!({"spec": spec})).await?;
                }
            }
        };
        tokio::select! {
            outcome = &mut upgrade => outcome,
            failure = edit => failure,
        }
    }

    async fn roll_back(&self) -> Result<()> {
        self.release
            .tool("helm", &["rollback", "crossplane"])
            .await?;
        self.release.settle().await
    }

    /// Goes there and back in each way that the docs give.
    async fn there_and_back(&mut self) -> Result<()> {
        let (minor, _) = self.estate.release.rsplit_once('.').unwrap_or_default();
        let ours = Core::ours()?;
        let image_alone = Core {
            image: ours.image.clone(),
            ..self.upstream.clone()
        };
        for (way, core) in [("our chart", &ours), ("our image", &image_alone)] {
            self.take_over(core).await?;
            self.ensure_undisturbed(way).await?;
            let report = self.preflight(minor).await?;
            ensure!(!report.contains(" is replaced"), report);
            self.roll_back().await?;
            self.ensure_undisturbed(&format!("a rollback from {way}"))
                .await?;
        }

        self.take_over(&ours).await?;
        self.estate.drop_a_field(&self.release).await?;
        self.estate.until_working(&self.release, "edited").await?;
        self.identities = Identities::of(&self.release).await?;
        self.upstream.install(&self.release).await?;
        self.ensure_undisturbed("upstream's chart").await?;

        let writes = audit::writes()?;
        let succession = Succession::of(&writes);
        ensure!(succession.handovers >= 6, "{}", succession.handovers);
        ensure!(
            succession.trespasses.is_empty(),
            "{:#?}",
            succession.trespasses
        );
        self.take_over(&image_alone).await
    }

    /// Rolls a release out until the rollback guard has stopped it for a field, and undoes that.
    async fn try_in_vain(&self, version: &str, field: &str) -> Result<()> {
        Core::upstream(version)
            .await?
            .roll_out(&self.release)
            .await?;
        eventually("upstream's init to be refused", || async {
            let logs = [
                "logs",
                "--selector=app=crossplane",
                "--container=crossplane-init",
            ];
            let log = self.release.tool("kubectl", &logs).await?;
            ensure!(
                log.contains("Stopped by the rollback guard") && log.contains(field),
                "{log}"
            );
            Ok(())
        })
        .await?;
        self.roll_back().await
    }

    async fn uninstall(&self) -> Result<()> {
        self.release
            .tool("helm", &["uninstall", "crossplane"])
            .await?;
        eventually("the pods to go", || async {
            ensure!(self.release.pods("crossplane").await?.is_empty());
            Ok(())
        })
        .await
    }
}

#[tokio::test]
#[ignore = "needs upstream's images"]
async fn v2_4_is_taken_over_and_handed_back_undisturbed_and_stopped_by_a_policy() -> Result<()> {
    let mut stage = Stage::set(V2_4).await?;
    stage.there_and_back().await?;

    let mut manifests = stage.estate.manifests.iter();
    let site = manifests.find(|it| it["metadata"]["name"] == "site");
    let site = site.context("there is no such Composition")?.clone();
    let policy = json!({"metadata": {"name": "unused"}, "spec": {"deletionPolicy": "Pipeline"}});
    let unused = stage.release.apply(&merged(site, &policy)).await?;
    let guard = Ref::webhooks("crossplane-rollback-guard");
    let is_armed = |it: &Value| it.to_string().contains("spec.deletionPolicy");
    stage.release.until(&guard, "to be armed", is_armed).await?;
    ensure!(stage.preflight("v2.4").await.is_err());
    stage.try_in_vain(V2_4, "spec.deletionPolicy").await?;

    stage.release.delete(&unused).await?;
    eventually("its revision to be collected", || {
        stage.identities.ensure_kept(&stage.release, "a deletion")
    })
    .await?;
    stage.ensure_undisturbed("a stopped hand-back").await?;
    stage.uninstall().await
}

#[tokio::test]
#[ignore = "needs upstream's images"]
async fn v2_3_is_taken_over_and_handed_back_undisturbed() -> Result<()> {
    let mut stage = Stage::set(V2_3).await?;
    stage.there_and_back().await?;
    stage.uninstall().await
}

#[tokio::test]
#[ignore = "needs upstream's images"]
async fn v1_20_is_taken_over_and_handed_back_undisturbed_and_v2_is_stopped() -> Result<()> {
    let mut stage = Stage::set(V1_20).await?;
    stage.there_and_back().await?;

    ensure!(stage.preflight("v2.3").await.is_err());
    stage.try_in_vain(V2_3, "spec.resources").await?;
    stage.ensure_undisturbed("an upgrade to v2").await?;
    stage.uninstall().await
}

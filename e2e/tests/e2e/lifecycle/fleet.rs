//! One mistake that would take a resource from each of 200 XRs.

use anyhow::{Result, ensure};
use crossplane_e2e::{Local, ObjectExt, Ref, Scope};
use crossplane_testkit::eventually;
use crossplane_testkit::function::Function;
use futures::{StreamExt, TryStreamExt, stream};
use rustix::process::Signal;
use serde_json::Value;

use super::{Mode, Site, annotate, consent, is_held, pending};
use crate::pipelines::{calling, config_maps};
use crate::support::{READY, SYNCED, set_value};

const SIZE: usize = 200;
const AT_ONCE: usize = 8;

struct Fleet<'a> {
    site: Site<'a>,
    composition: Ref,
    xrs: Vec<Ref>,
}

impl<'a> Fleet<'a> {
    async fn create(site: Site<'a>, composition: Ref) -> Result<Self> {
        let create = async |number| site.create(&format!("app-{number}"), "main").await;
        let xrs = stream::iter(0..SIZE)
            .map(create)
            .buffered(AT_ONCE)
            .try_collect()
            .await?;
        let fleet = Self {
            site,
            composition,
            xrs,
        };
        fleet
            .until_xrs(SIZE, "ready", |it| it.state("Ready") == READY)
            .await?;
        Ok(fleet)
    }

    async fn until_xrs(
        &self,
        count: usize,
        what: &str,
        holds: impl Fn(&Value) -> bool,
    ) -> Result<()> {
        let Site {
            cluster, platform, ..
        } = &self.site;
        eventually(
            &format!("{count} XRs of {} to be {what}", self.composition),
            || async {
                let xrs = cluster.list(&platform.api_version(), "XApp").await?;
                let (found, others): (Vec<_>, Vec<_>) = xrs.iter().partition(|it| holds(it));
                ensure!(
                    found.len() == count,
                    "{} are, and not {:#?}",
                    found.len(),
                    others.first().map(|it| &it["status"])
                );
                Ok(())
            },
        )
        .await
    }

    /// Waits until the brake holds `db` of so many XRs, as they are now, and the gauge agrees.
    async fn until_held(&self, count: usize, local: &Local) -> Result<()> {
        let is_current = |it: &Value| {
            it.condition("Synced")["observedGeneration"] == it["metadata"]["generation"]
        };
        self.until_xrs(count, "held", |it| {
            is_held(it, "db", "Brake") && is_current(it)
        })
        .await?;
        let series = format!(
            "crossplane_composite_resource_deletions_held{{gvk=\"{}",
            self.site.platform.group()
        );
        eventually("the gauge to agree", || async {
            let metrics = local.leader().await?.metrics().await?.0;
            let line = metrics.lines().find(|it| it.starts_with(&series));
            ensure!(
                line.is_some_and(|it| it.ends_with(&format!(" {count}"))),
                "{line:?}"
            );
            Ok(())
        })
        .await
    }

    /// How many ConfigMaps of this template have this value.
    async fn count(&self, template: &str, value: &str) -> Result<usize> {
        let all = self.site.platform.config_maps(self.site.cluster).await?;
        let matches =
            |it: &&Value| it["data"]["template"] == template && it["data"]["value"] == value;
        Ok(all.iter().filter(matches).count())
    }

    async fn edit_all(&self, value: &str) -> Result<()> {
        let edit = async |xr| set_value(self.site.cluster, xr, value).await.map(drop);
        stream::iter(&self.xrs)
            .map(edit)
            .buffer_unordered(AT_ONCE)
            .try_collect()
            .await
    }
}

#[tokio::test]
async fn a_bad_function_and_a_careless_edit_delete_nothing_until_consent_whoever_leads()
-> Result<()> {
    let function = Function::start().await?;
    function.answer(|request| Ok(config_maps(request, &["app", "db"])));
    let local = Local::start(&[&function.flag("released")]).await?;
    let cluster = local.cluster().await?;

    let site = Site::install(&cluster, "fleet", Mode::Pipeline, Scope::Namespaced).await?;
    let composition = cluster
        .apply(&site.platform.pipeline("main", [calling("released")]))
        .await?;
    let upgraded = Fleet::create(site, composition).await?;
    let site = Site::install(&cluster, "fleet", Mode::Resources, Scope::LegacyCluster).await?;
    let composition = site.compose_plain("main", &["app", "db"]).await?;
    let edited = Fleet::create(site, composition).await?;
    edited.site.compose_plain("lone", &["app", "db"]).await?;
    let fleets = [&upgraded, &edited];

    // No watch tells of a function's new answer, so one XR finds out, and the brake asks the others.
    function.answer(|request| Ok(config_maps(request, &["app"])));
    annotate(&cluster, &upgraded.xrs[0], "example.org/touched", "true").await?;
    upgraded.until_held(SIZE, &local).await?;

    // This leader dies in the middle of the burst.
    edited.site.compose_plain("main", &["app"]).await?;
    let has_noticed = |it: &Value| !pending(it, "db").is_null();
    cluster
        .until(&edited.xrs[0], "to notice", has_noticed)
        .await?;
    local.leader().await?.signal(Signal::KILL)?;
    for fleet in fleets {
        fleet.until_held(SIZE, &local).await?;
    }

    // The next finds all held, and with edits that are no reason to let go.
    local.leader().await?.signal(Signal::KILL)?;
    for fleet in fleets {
        fleet.edit_all("2").await?;
    }
    for fleet in fleets {
        fleet.until_held(SIZE, &local).await?;
    }
    // Once a lone deletion has gone, the brake's wait is over for the earlier ones too.
    let lone = edited.site.ready("lone").await?;
    let lone_db = cluster.composed(&lone, "db").await?;
    edited.site.compose_plain("lone", &["app"]).await?;
    cluster.until_gone(&lone_db).await?;
    cluster.delete(&lone).await?;
    cluster.until_gone(&lone).await?;

    for fleet in fleets {
        assert_eq!(fleet.count("db", "1").await?, SIZE);
        assert_eq!(fleet.count("app", "2").await?, SIZE);

        let db = cluster.composed(&fleet.xrs[7], "db").await?;
        consent(&cluster, &fleet.xrs[7], "db").await?;
        cluster.until_gone(&db).await?;
        fleet.until_held(SIZE - 1, &local).await?;
        assert_eq!(fleet.count("db", "1").await?, SIZE - 1);

        consent(&cluster, &fleet.composition, "cache,d*").await?;
        let is_done = |it: &Value| it.state("Synced") == SYNCED && it.resource_refs().len() == 1;
        fleet.until_xrs(SIZE, "done", is_done).await?;
        fleet.until_held(0, &local).await?;
        assert_eq!(fleet.count("db", "1").await?, 0);
    }
    Ok(())
}

//! `depends-on`: an instance in a subnet in a network.

use anyhow::{Context, Result, bail, ensure};
use crossplane_api::names::annotations::DEPENDS_ON;
use crossplane_e2e::{Cluster, Local, ObjectExt, Ref, Role, Scope, shared};
use crossplane_testkit::PATIENCE;
use futures::TryStreamExt;
use futures::future::try_join_all;
use kube::api::{
    Api, ApiResource, DynamicObject, GroupVersionKind, ListParams, WatchEvent, WatchParams,
};
use kube::core::GroupVersion;
use serde_json::{Value, json};

use super::{CASCADES, Mode, Site, consent, controller, ensure_intact, pending, set_finalizer};
use crate::pipelines::calling;
use crate::support::{CREATING, READY, SYNCED, until_failed};

/// Each depends on the next, so this is the order in which they go.
pub const LEVELS: [&str; 3] = ["instance", "subnet", "network"];

/// Makes each template depend on the next.
pub fn chained(templates: impl IntoIterator<Item = Value>) -> Vec<Value> {
    let mut templates = Vec::from_iter(templates);
    for next in 1..templates.len() {
        templates[next - 1]["base"]["metadata"]["annotations"][DEPENDS_ON] =
            templates[next]["name"].clone();
    }
    templates
}

/// The XR's resources, in the order of [`LEVELS`].
pub async fn levels_of(cluster: &Cluster, xr: &Ref) -> Result<Vec<Ref>> {
    try_join_all(LEVELS.map(|name| cluster.composed(xr, name))).await
}

/// Runs `deletion`, and watches these resources of one kind go. Fails if the deletion of one begins
/// before the one in front of it has gone.
pub async fn ensure_gone_in_order<T>(
    cluster: &Cluster,
    resources: &[Ref],
    deletion: impl Future<Output = Result<T>>,
) -> Result<()> {
    let Ref {
        api_version, kind, ..
    } = resources.first().context("there is nothing to watch")?;
    let gvk: GroupVersionKind = api_version.parse::<GroupVersion>()?.with_kind(kind);
    let api =
        Api::<DynamicObject>::all_with(cluster.client().clone(), &ApiResource::from_gvk(&gvk));
    let now = api.list(&ListParams::default().limit(1)).await?.metadata;
    let events = api
        .watch(
            &WatchParams::default(),
            &now.resource_version.context("the list has no version")?,
        )
        .await?;
    let mut events = std::pin::pin!(events);
    deletion.await?;

    let mut left = resources;
    while let [next, later @ ..] = left {
        let event = tokio::time::timeout(PATIENCE, events.try_next()).await;
        let event = event.with_context(|| format!("{next} does not go"))??;
        let (object, is_gone) = match event.context("the watch has ended")? {
            WatchEvent::Added(it) | WatchEvent::Modified(it) => (it.metadata, false),
            WatchEvent::Deleted(it) => (it.metadata, true),
            WatchEvent::Bookmark(_) => continue,
            WatchEvent::Error(error) => bail!(error),
        };
        let is_it =
            |it: &Ref| object.name.as_ref() == Some(&it.name) && object.namespace == it.namespace;
        if let Some(early) = later.iter().find(|it| is_it(it)) {
            ensure!(
                !is_gone && object.deletion_timestamp.is_none(),
                "{early} was deleted before {next} had gone"
            );
        } else if is_gone && is_it(next) {
            left = later;
        }
    }
    Ok(())
}

fn levels(site: &Site<'_>) -> Vec<Value> {
    chained(LEVELS.map(|name| site.template(name, &[])))
}

/// A ready XR whose three levels have a provider's finalizer.
async fn provided(site: &Site<'_>, name: &str) -> Result<(Ref, Vec<Ref>)> {
    let templates = [levels(site), vec![site.template("app", &[])]].concat();
    site.compose(name, &templates).await?;
    let xr = site.ready(name).await?;
    let resources = levels_of(site.cluster, &xr).await?;
    for resource in &resources {
        set_finalizer(site.cluster, resource, true).await?;
    }
    Ok((xr, resources))
}

/// Lets the levels go one by one. Until then each holds up those below it, and the XR says so.
async fn let_go_in_turn(cluster: &Cluster, xr: &Ref, resources: &[Ref]) -> Result<()> {
    for (level, resource) in resources.iter().enumerate() {
        cluster
            .until(resource, "to be deleted", Value::is_deleting)
            .await?;
        let says_so = |it: &Value| {
            let mut below = LEVELS
                .get(level + 1)
                .into_iter()
                .map(|name| pending(it, name));
            pending(it, LEVELS[level])["operation"] == "Delete"
                && below.all(|it| it["dependsOn"] == json!([LEVELS[level]]))
        };
        let waiting = cluster
            .until(xr, &format!("to wait for {resource}"), says_so)
            .await?;
        ensure!(
            waiting.state("Synced") == SYNCED && waiting.resource_refs().contains(resource),
            "{waiting}"
        );
        ensure_intact(cluster, &resources[level + 1..]).await?;
        set_finalizer(cluster, resource, false).await?;
    }
    Ok(())
}

#[tokio::test]
async fn resources_come_in_order_and_go_in_reverse() -> Result<()> {
    let cluster = shared().await?;
    Site::in_both_modes(&cluster, "ordered", Scope::Namespaced, async |site| {
        tokio::try_join!(
            creation_waits_for_readiness(site),
            dropped_resources_go_in_order(site),
            a_teardown_needs_no_composition(site, CASCADES[0]),
            a_teardown_needs_no_composition(site, CASCADES[1]),
            a_cycle_and_a_mistyped_name_are_refused(site),
        )?;
        the_end_of_a_namespace_keeps_the_order(site).await
    })
    .await
}

async fn creation_waits_for_readiness(site: &Site<'_>) -> Result<()> {
    let (cluster, mut templates) = (site.cluster, levels(site));
    for template in &mut templates {
        template["readinessChecks"] = json!([{"type": "NonEmpty", "fieldPath": "data.ready"}]);
    }
    site.compose("created", &templates).await?;
    let xr = site.create("created", "created").await?;
    for (count, name) in LEVELS.into_iter().rev().enumerate() {
        let resource = cluster.composed(&xr, name).await?;
        if let Some(above) = LEVELS.into_iter().rev().nth(count + 1) {
            let waits = |it: &Value| {
                pending(it, above)["dependsOn"] == json!([name]) && pending(it, name).is_null()
            };
            let waiting = cluster
                .until(&xr, &format!("to wait for {name}"), waits)
                .await?;
            assert_eq!(pending(&waiting, above)["operation"], "Create");
            assert_eq!(
                [waiting.state("Synced"), waiting.state("Ready")],
                [SYNCED, CREATING]
            );
            let all = site.platform.config_maps(cluster).await?;
            assert_eq!(
                all.iter()
                    .filter(|it| controller(it) == waiting.uid())
                    .count(),
                count + 1
            );
        }
        cluster
            .patch(&resource, json!({"data": {"ready": "yes"}}))
            .await?;
    }
    cluster.until_condition(&xr, "Ready", READY).await.map(drop)
}

async fn dropped_resources_go_in_order(site: &Site<'_>) -> Result<()> {
    let (xr, resources) = provided(site, "dropped").await?;
    consent(site.cluster, &xr, "*").await?;
    site.compose_plain("dropped", &["app"]).await?;
    let_go_in_turn(site.cluster, &xr, &resources)
        .await
        .context("after a drop")?;
    site.cluster
        .until(&xr, "to forget them", |it| it.resource_refs().len() == 1)
        .await
        .map(drop)
}

async fn a_teardown_needs_no_composition(site: &Site<'_>, cascade: &str) -> Result<()> {
    let (cluster, name) = (site.cluster, cascade.to_lowercase());
    let (xr, resources) = provided(site, &name).await?;
    // The XR first moves on to a function that does not exist, and then loses that Composition too.
    let missing = site.platform.pipeline(&name, [calling("uninstalled")]);
    let composition = cluster.apply(&missing).await?;
    until_failed(cluster, &xr, &["uninstalled"]).await?;
    cluster.delete_in_use(&composition).await?;
    cluster.until_gone(&composition).await?;

    site.delete(&xr, cascade).await?;
    let_go_in_turn(cluster, &xr, &resources)
        .await
        .context(cascade.to_owned())?;
    cluster.until_gone(&xr).await
}

/// The webhook refuses both in a template's `base`, so here they come from the XR.
async fn a_cycle_and_a_mistyped_name_are_refused(site: &Site<'_>) -> Result<()> {
    let (cluster, mut templates) = (site.cluster, levels(site));
    templates.push(site.template("logs", &[]));
    let patch = json!({"fromFieldPath": "spec.note", "toFieldPath": format!("metadata.annotations[{DEPENDS_ON}]")});
    templates[2]["patches"] = [templates[2].items("/patches"), &[patch]].concat().into();
    site.compose("wrong", &templates).await?;
    let xr = site.ready("wrong").await?;
    let resources = levels_of(cluster, &xr).await?;
    for (dependency, words) in [
        ("instance", ["forms a cycle", "instance -> subnet"]),
        ("lgos", ["\"lgos\", which is not composed", "logs"]),
    ] {
        cluster
            .patch(&xr, json!({"spec": {"note": dependency}}))
            .await?;
        until_failed(cluster, &xr, &words).await?;
        ensure_intact(cluster, &resources).await?;
    }
    cluster
        .patch(&xr, json!({"spec": {"note": "logs"}}))
        .await?;
    cluster
        .until_condition(&xr, "Synced", SYNCED)
        .await
        .map(drop)
}

async fn the_end_of_a_namespace_keeps_the_order(site: &Site<'_>) -> Result<()> {
    // A cluster-scoped XR does not go with a namespace.
    if site.scope != Scope::Namespaced {
        return Ok(());
    }
    let (xr, resources) = provided(site, "last").await?;
    let namespace = Ref::new("v1", "Namespace", site.platform.namespace());
    site.cluster.delete_in_use(&namespace).await?;
    let is_refused = |it: &Value| {
        it.message("NamespaceDeletionContentFailure")
            .contains("depend on")
    };
    site.cluster
        .until(&namespace, "to be refused", is_refused)
        .await?;
    let_go_in_turn(site.cluster, &xr, &resources)
        .await
        .context("in a terminating namespace")?;
    site.cluster.until_gone(&xr).await
}

#[tokio::test]
async fn a_chain_of_100_is_not_taken_for_a_fight() -> Result<()> {
    let [_, stand_in] = Role::flags()?;
    let flags = [
        &stand_in,
        "--circuit-breaker-burst=20",
        "--circuit-breaker-refill-rate=0.1",
    ];
    let local = Local::start(&flags).await?;
    let cluster = local.cluster().await?;
    for mode in [Mode::Resources, Mode::Pipeline] {
        let site = Site::install(&cluster, "chain", mode, Scope::Namespaced).await?;
        let links = (0..100).map(|it| site.template(&format!("link-{it:02}"), &[]));
        site.compose("long", &chained(links)).await?;
        let xr = site.ready("long").await?;
        assert_eq!(
            cluster.get(&xr).await?.state("Responsive"),
            "True/WatchCircuitClosed"
        );

        let mut links = site.platform.config_maps(&cluster).await?;
        links.sort_by(|one, other| one.text("/data/template").cmp(other.text("/data/template")));
        let links = links.iter().map(Ref::of).collect::<Result<Vec<_>>>()?;
        assert_eq!(links.len(), 100);
        ensure_gone_in_order(&cluster, &links, cluster.delete(&xr)).await?;
        cluster.until_gone(&xr).await?;
    }
    let metrics = local.leader().await?.metrics().await?;
    assert!(metrics.sum("circuit_breaker_opens_total", &[]) < 1.0);
    Ok(())
}

//! Composition while watches are late or refused, leaders die, and others interfere.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Result, ensure};
use crossplane_e2e::{ObjectExt, Platform, Ref, Rig, Role, Scope, merged};
use crossplane_testkit::function::{RequestExt, ResponseExt};
use crossplane_testkit::{Fault, Request, eventually};
use futures::future::try_join_all;
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::pipelines::config_maps;
use crate::support::{
    READY, SYNCED, compose_config_maps, ready_composite, set_value, until_reconciled,
};

fn watches(resource: &'static str) -> impl Fn(&Request) -> bool {
    move |request| request.is_watch() && request.resource() == resource
}

const EIGHT: [&str; 8] = ["a", "b", "c", "d", "e", "f", "g", "h"];

#[tokio::test]
async fn late_watches_and_a_killed_leader_leave_exactly_the_referenced_resources() -> Result<()> {
    let platform = Platform::new("crowd");
    let templates = EIGHT.map(|name| platform.config_map(name));
    kill_the_leader_of_a_crowd(&platform, &platform.composition("main", templates)).await
}

#[tokio::test]
async fn late_watches_and_a_killed_leader_leave_a_pipeline_no_duplicate() -> Result<()> {
    let platform = Platform::scoped("crowd", Scope::Namespaced);
    let role = Role::new("crowd", |request| Ok(config_maps(request, &EIGHT)));
    kill_the_leader_of_a_crowd(&platform, &platform.pipeline("main", [role.step()])).await
}

async fn kill_the_leader_of_a_crowd(platform: &Platform, composition: &Value) -> Result<()> {
    let (rig, [roles, _]) = (Rig::start().await?, Role::flags()?);
    let (leader, standby) = (rig.leader(&[&roles]).await?, rig.replica(&[&roles]).await?);
    platform.install(&rig).await?;
    rig.apply(composition).await?;
    let is_late = |request: &Request| request.is_watch() && request.resource() != "leases";
    let _late = [&leader, &standby].map(|replica| {
        replica
            .proxy
            .inject(Fault::DelayAnswer(Duration::from_secs(5)), is_late)
    });

    // The leader dies with its hundredth creation done but unanswered.
    let creations = std::sync::atomic::AtomicUsize::new(0);
    let midway = leader.proxy.inject(Fault::HoldAnswer, move |request| {
        request.is_write()
            && request.resource() == "configmaps"
            && creations.fetch_add(1, std::sync::atomic::Ordering::Relaxed) >= 100
    });
    let apply = async |number| {
        rig.apply(&platform.composite(&format!("app-{number}"), json!({})))
            .await
    };
    let composites = try_join_all((0..50).map(apply)).await?;
    midway.struck().await?;
    leader.process.signal(Signal::KILL)?;
    assert!(platform.config_maps(&rig).await?.len() < 400);

    let mut referenced = BTreeSet::new();
    for composite in &composites {
        referenced.extend(
            rig.until_condition(composite, "Ready", READY)
                .await?
                .resource_refs(),
        );
    }
    let existing = platform
        .config_maps(&rig)
        .await?
        .iter()
        .map(Ref::of)
        .collect::<Result<BTreeSet<_>>>()?;
    assert_eq!((existing.len(), &existing), (400, &referenced));
    Ok(())
}

#[tokio::test]
async fn a_resource_deleted_while_its_watch_is_late_comes_back_once() -> Result<()> {
    let rig = Rig::start().await?;
    let leader = rig.leader(&[]).await?;
    let platform = Platform::new("late");
    let composite = ready_composite(&rig, &platform, &["settings"]).await?;
    let settings = rig.composed(&composite, "settings").await?;

    let late = leader
        .proxy
        .inject(Fault::HoldAnswer, watches("configmaps"));
    leader.proxy.clear();
    rig.delete(&settings).await?;
    set_value(&rig, &composite, "2").await?;
    let remade = rig.until_field(&settings, "/data/value", "2").await?;

    // Now the news of the deletion arrives, and after it that of this drift.
    late.lift();
    rig.patch(&settings, json!({"data": {"value": "drifted"}}))
        .await?;
    assert_eq!(
        rig.until_field(&settings, "/data/value", "2").await?.uid(),
        remade.uid()
    );
    let creations = leader
        .writes()
        .into_iter()
        .filter(|write| write.method == "POST" && write.resource() == "configmaps");
    assert_eq!(
        (creations.count(), platform.config_maps(&rig).await?.len()),
        (1, 1)
    );
    Ok(())
}

#[tokio::test]
async fn an_outdated_copy_of_its_claim_or_its_parent_does_not_change_a_composite() -> Result<()> {
    let rig = Rig::start().await?;
    let leader = rig.leader(&[&Role::flags()?[0]]).await?;
    let inner = Platform::new("steered");
    inner.install(&rig).await?;
    compose_config_maps(&rig, &inner, &["a"]).await?;

    let nested = json!({"apiVersion": inner.api_version(), "kind": "XApp"});
    let template =
        json!({"name": "nested", "base": nested, "patches": [{"fromFieldPath": "spec.value"}]});
    let role = Role::new("steering", move |request| {
        let spec = json!({"spec": {"value": request.composite()["spec"]["value"]}});
        Ok((request.reply()).wanting("nested", &merged(nested.clone(), &spec)))
    });
    let (templates, pipeline) = (Platform::new("by-template"), Platform::new("by-function"));
    let mut pairs = Vec::new();
    for (outer, composition) in [
        (&templates, templates.composition("main", [template])),
        (&pipeline, pipeline.pipeline("main", [role.step()])),
    ] {
        outer.install(&rig).await?;
        rig.apply(&composition).await?;
        let parent = outer.composite(outer.namespace(), json!({"value": "1"}));
        let parent = rig.apply(&parent).await?;
        let composite = rig.composed(&parent, "nested").await?;
        pairs.push((parent, composite, format!("/{}/xapps", outer.api_version())));
    }
    let claim = (rig.apply(&inner.claim("shop", json!({"value": "1"})))).await?;
    let composite = rig.composite_of(&claim).await?;
    pairs.push((claim, composite, "/apps".to_owned()));

    for (owner, composite, owners) in pairs {
        rig.until_condition(&composite, "Ready", READY).await?;
        until_reconciled(&rig, &owner, SYNCED).await?;
        let is_watch = move |it: &Request| it.is_watch() && it.path().ends_with(&owners);
        let _late = leader.proxy.inject(Fault::HoldAnswer, is_watch);
        set_value(&rig, &owner, "2").await?;
        leader.proxy.clear();
        set_value(&rig, &composite, "drifted").await?;
        rig.until_field(&composite, "/spec/value", "2").await?;
        let writes = leader.writes();
        let is_outdated = |it: &Request| {
            it.path().ends_with(&composite.name) && it.json()["spec"]["value"] == "1"
        };
        assert!(!writes.iter().any(is_outdated), "{writes:#?}");
    }
    Ok(())
}

#[tokio::test]
async fn a_successor_that_has_not_heard_of_the_new_revision_deletes_nothing() -> Result<()> {
    let rig = Rig::start().await?;
    let (leader, standby) = (rig.leader(&[]).await?, rig.replica(&[]).await?);
    let platform = Platform::new("moved");
    let composite = ready_composite(&rig, &platform, &["old"]).await?;
    eventually("the standby to watch what was composed", || async {
        ensure!(standby.proxy.requests().iter().any(watches("configmaps")));
        Ok(())
    })
    .await?;

    let _late = ["compositions", "compositionrevisions"]
        .map(|resource| standby.proxy.inject(Fault::HoldAnswer, watches(resource)));
    compose_config_maps(&rig, &platform, &["old", "new"]).await?;
    let new = rig.composed(&composite, "new").await?;
    let (before, moved) = (
        rig.get(&new).await?,
        until_reconciled(&rig, &composite, SYNCED).await?,
    );
    leader.process.signal(Signal::KILL)?;
    standby.until_leading(true).await?;

    set_value(&rig, &composite, "2").await?;
    assert_eq!(
        rig.until_field(&new, "/data/value", "2").await?.uid(),
        before.uid()
    );
    assert_eq!(
        rig.get(&composite).await?["spec"]["compositionRevisionRef"],
        moved["spec"]["compositionRevisionRef"]
    );
    let is_harmful =
        |write: &Request| write.method == "DELETE" || write.resource() == "compositionrevisions";
    assert!(!standby.writes().iter().any(is_harmful));
    Ok(())
}

#[tokio::test]
async fn an_xrd_says_that_it_is_watching_only_when_it_is() -> Result<()> {
    let rig = Rig::start().await?;
    let leader = rig.leader(&["--watch-timeout=1s"]).await?;
    let platform = Platform::new("forbidden");
    let forbidden = leader.proxy.inject(Fault::Refuse(403), watches("apps"));
    let xrd = rig.apply(&platform.xrd()).await?;
    let refused = rig
        .until_condition(&xrd, "Offered", "False/ReconcileError")
        .await?;
    assert!(
        refused.message("Offered").contains("cannot watch"),
        "{refused:#}"
    );

    forbidden.lift();
    platform.install(&rig).await?;
    // It stands empty while its watch runs out several times.
    leader.proxy.clear();
    eventually("the watch to be renewed", || async {
        ensure!(
            leader
                .proxy
                .requests()
                .iter()
                .filter(|request| watches("apps")(request))
                .count()
                >= 3
        );
        Ok(())
    })
    .await?;
    compose_config_maps(&rig, &platform, &["settings"]).await?;
    let claim = rig.apply(&platform.claim("shop", json!({}))).await?;
    rig.until_condition(&claim, "Ready", READY).await?;
    Ok(())
}

#[tokio::test]
async fn a_fight_over_a_field_is_slowed_down_names_the_rival_and_spares_the_rest() -> Result<()> {
    let rig = Rig::start().await?;
    let flags = [
        "--circuit-breaker-burst=10",
        "--circuit-breaker-refill-rate=0.2",
        "--circuit-breaker-cooldown=6s",
    ];
    let _leader = rig.leader(&flags).await?;
    let platform = Platform::scoped("fight", Scope::Namespaced);
    let composite = ready_composite(&rig, &platform, &["settings"]).await?;
    let settings = rig.composed(&composite, "settings").await?;

    let slowed = eventually("the circuit to open", || async {
        rig.patch_as("rival", &settings, json!({"data": {"value": "theirs"}}))
            .await?;
        let composite = rig.get(&composite).await?;
        ensure!(composite.state("Responsive") == "False/WatchCircuitOpen");
        Ok(composite)
    })
    .await?;
    assert!(
        ["rival", &settings.name]
            .iter()
            .all(|word| slowed.message("Responsive").contains(word)),
        "{slowed:#}"
    );
    let bystander = rig
        .apply(&platform.composite("bystander", json!({})))
        .await?;
    assert_eq!(
        rig.until_condition(&bystander, "Ready", READY)
            .await?
            .state("Responsive"),
        "True/WatchCircuitClosed"
    );

    // The rival's last word is answered, however late.
    rig.patch_as("rival", &settings, json!({"data": {"value": "theirs"}}))
        .await?;
    rig.until_field(&settings, "/data/value", "1").await?;
    rig.until_condition(&composite, "Responsive", "True/WatchCircuitClosed")
        .await?;
    Ok(())
}

#[tokio::test]
async fn without_realtime_compositions_drift_is_repaired_at_the_next_poll() -> Result<()> {
    let rig = Rig::start().await?;
    let _leader = rig
        .leader(&["--enable-realtime-compositions=false", "--poll-interval=1s"])
        .await?;
    let composite = ready_composite(&rig, &Platform::new("polled"), &["settings"]).await?;
    let settings = rig.composed(&composite, "settings").await?;
    rig.patch(&settings, json!({"data": {"value": "drifted"}}))
        .await?;
    rig.until_field(&settings, "/data/value", "1").await?;
    Ok(())
}

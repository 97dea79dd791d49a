//! Status as Flux, Helm and Argo CD read it, and the cause of a failure at the top of a tree.

mod verdicts;

use anyhow::{Result, ensure};
use crossplane_e2e::{
    Cluster, ObjectExt, Package, Platform, Ref, Rig, Role, Standalone, merged, pkg, shared,
};
use crossplane_testkit::function::{RequestExt, ResponseExt};
use crossplane_testkit::{Registry, eventually};
use rustix::process::Signal;
use serde_json::{Value, json};

use self::verdicts::provider_health;
pub use self::verdicts::{health, is_current};
use crate::packages::{crd_named, object};
use crate::support::{
    CREATING, FAILED, READY, SYNCED, compose_config_maps, set_value, until_reconciled, widget,
};

/// A template for an XR of another platform, which gets its parent's value.
pub fn nested(inner: &Platform) -> Value {
    json!({
        "name": "inner",
        "base": {"apiVersion": inner.api_version(), "kind": "XApp", "spec": {}},
        "patches": [{"fromFieldPath": "spec.value"}],
    })
}

/// The step that does what these templates would.
pub fn patching(templates: &[Value]) -> Value {
    json!({
        "step": "patch",
        "functionRef": {"name": "function-patch-and-transform"},
        "input": {"apiVersion": "pt.fn.crossplane.io/v1beta1", "kind": "Resources", "resources": templates},
    })
}

/// A claim, its XR, an XR in that, and a Widget in that. One XR has templates, and one a pipeline.
async fn tree(cluster: &Cluster, name: &str) -> Result<[Ref; 4]> {
    let (outer, inner) = (Platform::new(name), Platform::new(&format!("{name}-inner")));
    outer.install(cluster).await?;
    inner.install(cluster).await?;
    let step = patching(&[widget(cluster, "disk").await?]);
    cluster.apply(&inner.pipeline("main", [step])).await?;
    let composition = outer.composition("main", [nested(&inner)]);
    cluster.apply(&composition).await?;

    let claim = outer.claim("shop", json!({"value": "1"}));
    let created = eventually("the claim", || cluster.apply_now(&claim)).await?;
    assert!(!is_current(&created), "{created:#}");
    let claim = Ref::of(&claim)?;
    let top = cluster.composite_of(&claim).await?;
    let middle = cluster.composed(&top, "inner").await?;
    let leaf = cluster.composed(&middle, "disk").await?;
    Ok([claim, top, middle, leaf])
}

/// Reports on a Widget's present spec, as its provider would.
pub async fn provide(cluster: &Cluster, leaf: &Ref, is_ready: bool, error: &str) -> Result<Value> {
    let generation = cluster.get(leaf).await?["metadata"]["generation"].clone();
    let condition = |r#type, state: &str, message| {
        let (status, reason) = state.split_once('/').unwrap_or_default();
        json!({"type": r#type, "status": status, "reason": reason, "message": message, "observedGeneration": generation})
    };
    let conditions = [
        condition(
            "Synced",
            if error.is_empty() { SYNCED } else { FAILED },
            error,
        ),
        condition("Ready", if is_ready { READY } else { CREATING }, ""),
    ];
    let status = json!({ "conditions": conditions });
    cluster.patch_status(leaf, status).await
}

async fn until_told(cluster: &Cluster, target: &Ref, ending: &str) -> Result<Value> {
    let is_told = |it: &Value| it.message("Ready").ends_with(ending);
    cluster.until(target, ending, is_told).await
}

#[tokio::test]
async fn a_claim_is_current_only_once_its_edit_has_reached_the_last_resource() -> Result<()> {
    let cluster = shared().await?;
    let [claim, top, middle, leaf] = tree(&cluster, "kstatus").await?;
    let waiting = until_reconciled(&cluster, &claim, SYNCED).await?;
    assert!(!is_current(&waiting));
    assert_eq!(health(&waiting), ["Progressing"; 2]);
    provide(&cluster, &leaf, true, "").await?;
    cluster.until(&claim, "to be current", is_current).await?;

    assert!(!is_current(&set_value(&cluster, &claim, "2").await?));
    cluster.until_field(&leaf, "/spec/value", "2").await?;
    for error in [None, Some("too large")] {
        if let Some(error) = error {
            provide(&cluster, &leaf, true, error).await?;
            until_told(&cluster, &claim, error).await?;
        }
        for level in [&middle, &top, &claim] {
            let edited = until_reconciled(&cluster, level, SYNCED).await?;
            assert!(!is_current(&edited), "{edited:#}");
            assert_eq!(edited.state("Ready"), READY);
            assert_eq!(health(&edited), ["Healthy"; 2]);
        }
    }
    provide(&cluster, &leaf, true, "").await?;
    let done = cluster.until(&claim, "to be current", is_current).await?;
    assert_eq!(done.message("Ready"), "");

    let lost = json!({"spec": {"compositionRef": {"name": "lost"}}});
    cluster.patch(&claim, lost).await?;
    let unsynced = until_reconciled(&cluster, &top, FAILED).await?;
    assert_eq!(unsynced.state("Ready"), READY);
    assert_eq!(health(&unsynced), ["Degraded"; 2]);
    let told = until_told(&cluster, &claim, "Composition lost does not exist").await?;
    assert!(!is_current(&unsynced) && !is_current(&told));
    Ok(())
}

#[tokio::test]
async fn a_status_that_its_schema_defines_or_requires_stays_its_users() -> Result<()> {
    let cluster = shared().await?;
    let number = json!({"type": "integer"});
    for (name, status, field, expected) in [
        (
            "own-generation",
            json!({"properties": {"observedGeneration": number}}),
            "observedGeneration",
            Some(77),
        ),
        (
            "required-status",
            json!({"required": ["size"], "properties": {"size": number}}),
            "size",
            None,
        ),
    ] {
        let platform = Platform::new(name);
        let schema = json!({"schema": {"openAPIV3Schema": {"properties": {"status": status}}}});
        let version = merged(platform.xrd()["spec"]["versions"][0].clone(), &schema);
        let spec = json!({"versions": [version]});
        platform.install_with(&cluster, &spec).await?;
        let role = Role::new(name, move |request| {
            let mut response = request.reply();
            let desired = json!({"status": {field: 77}});
            response.composite().resource = Some((&desired).into());
            Ok(response)
        });
        let composition = platform.pipeline("main", [role.step()]);
        cluster.apply(&composition).await?;
        let claim = cluster.apply(&platform.claim("shop", json!({}))).await?;
        let holds = |it: &Value| {
            let generation = expected.or(it["metadata"]["generation"].as_i64());
            it["status"][field] == 77 && it["status"]["observedGeneration"].as_i64() == generation
        };
        cluster.until(&claim, "to have its status", holds).await?;
    }
    Ok(())
}

#[tokio::test]
async fn a_package_is_current_only_while_its_present_revision_is_healthy() -> Result<()> {
    let (cluster, registry) = (shared().await?, Registry::start().await?);
    let target = pkg("Configuration", "kstatus");
    for (tag, range, works) in [
        ("v1", ">=1", true),
        ("v2", "<1", false),
        ("v3", ">=1", true),
    ] {
        let asking = json!({"spec": {"crossplane": {"version": range}}});
        let (package, name) = (Package::new("Configuration"), format!("acme/kstatus:{tag}"));
        let package = package.describing(&asking);
        let reference = package.push(&registry.address(), &name).await?;
        let wanted = object(&target, json!({"spec": {"package": reference}}));
        let applied = cluster.apply_now(&wanted).await?;
        assert!(!is_current(&applied), "{applied:#}");
        if tag == "v1" {
            assert_eq!(provider_health(&applied), "Progressing");
        }
        if works {
            let done = cluster.until(&target, "to be current", is_current).await?;
            assert_eq!(done["status"]["currentIdentifier"], reference);
            assert_eq!(provider_health(&done), "Healthy");
        } else {
            let failed = cluster.until_false(&target, "Healthy", &[range]).await?;
            assert!(!is_current(&failed));
            assert_eq!(provider_health(&failed), "Degraded");
        }
    }
    Ok(())
}

/// Waits until the controllers of the tree `name` have been through their objects a few more times.
async fn until_resynced(replica: &Standalone, name: &str) -> Result<()> {
    let before = replica.endpoints.metrics().await?;
    eventually("a resync", || async {
        let now = replica.endpoints.metrics().await?;
        for (job, level) in [("composite", "-inner"), ("composite", ""), ("claim", "")] {
            let controller = format!("{job}/xapps.{name}{level}.example.org");
            ensure!(now.reconciles(&controller) >= before.reconciles(&controller) + 3.0);
        }
        Ok(())
    })
    .await
}

#[tokio::test]
async fn a_cause_reaches_the_claim_and_costs_no_write_while_it_lasts() -> Result<()> {
    let (rig, [first, second]) = (Rig::start().await?, Role::flags()?);
    let flags = [
        &first,
        &second,
        "--sync-interval=200ms",
        "--min-poll-interval=200ms",
    ];
    let replica = rig.leader(&flags).await?;
    let [claim, top, middle, leaf] = tree(&rig, "cause").await?;
    // Its function's TTL would take the place of the sync interval.
    let polling = json!({"metadata": {"annotations": {"crossplane.io/poll-interval": "200ms"}}});
    rig.patch(&middle, polling).await?;
    let error = |id| format!("create failed: no quota, RequestID: {id}");
    provide(&rig, &leaf, false, &error("1f")).await?;
    let cause = format!("Failing: Widget {}: {}", leaf.name, error("1f"));
    for (level, state) in [
        (&middle, CREATING),
        (&top, CREATING),
        (&claim, "False/Waiting"),
    ] {
        let told = until_told(&rig, level, &cause).await?;
        assert_eq!([told.state("Ready"), told.state("Synced")], [state, SYNCED]);
    }

    until_resynced(&replica, "cause").await?;
    replica.proxy.clear();
    provide(&rig, &leaf, false, &error("2e0")).await?;
    let noise = json!({"atProvider": {"checked": 2}});
    rig.patch_status(&leaf, noise).await?;
    until_resynced(&replica, "cause").await?;
    let writes = replica.writes();
    let written: Vec<_> = writes.iter().map(|it| it.uri.to_string()).collect();
    assert_eq!(written, [""; 0]);

    provide(&rig, &leaf, false, "create failed: denied").await?;
    until_told(&rig, &claim, "denied").await?;
    provide(&rig, &leaf, false, "").await?;
    until_told(&rig, &claim, "Unready resources: inner").await?;
    Ok(())
}

#[tokio::test]
async fn upstreams_schema_leaves_no_generation_and_tracking_keys_leave_the_composite() -> Result<()>
{
    const LABEL: &str = "kustomize.toolkit.fluxcd.io/name";
    const ANNOTATION: &str = "argocd.argoproj.io/tracking-id";
    let (rig, platform) = (Rig::start().await?, Platform::new("tracked"));
    let first = rig.leader(&[]).await?;
    platform.install(&rig).await?;
    compose_config_maps(&rig, &platform, &["a"]).await?;
    let keys = json!({"metadata": {"labels": {LABEL: "x", "team": "x"}, "annotations": {ANNOTATION: "x"}}});
    let copied = |xr: &Value| {
        [
            ("labels", LABEL),
            ("annotations", ANNOTATION),
            ("labels", "team"),
        ]
        .map(|(part, key)| xr["metadata"][part][key] == "x")
    };
    let mut pairs = Vec::new();
    for name in ["managed", "unmanaged"] {
        let claim = merged(platform.claim(name, json!({"value": "1"})), &keys);
        let claim = rig.apply(&claim).await?;
        rig.until(&claim, "to be current", is_current).await?;
        let xr = rig.composite_of(&claim).await?;
        assert_eq!(copied(&rig.get(&xr).await?), [true; 3]);
        pairs.push([claim, xr]);
    }
    first.process.signal(Signal::TERM)?;
    first.process.exited().await?;

    let forgotten = json!({"metadata": {"managedFields": [{}]}});
    rig.patch(&pairs[1][1], forgotten).await?;
    for plural in ["apps", "xapps"] {
        let crd = crd_named(&format!("{plural}.{}", platform.group()));
        let version = rig.get(&crd).await?["spec"]["versions"][0].clone();
        let status = json!({"default": null, "properties": {"observedGeneration": null}});
        let schema = json!({"schema": {"openAPIV3Schema": {"properties": {"status": status}}}});
        let upstreams = json!({"spec": {"versions": [merged(version, &schema)]}});
        rig.patch(&crd, upstreams).await?;
    }
    for target in pairs.iter().flatten() {
        let is_pruned = |it: &Value| it["status"]["observedGeneration"].is_null();
        rig.until(target, "to be pruned", is_pruned).await?;
    }
    assert!(is_current(&set_value(&rig, &pairs[0][0], "2").await?));

    let _second = rig.leader(&["--claim-only-metadata=gitops"]).await?;
    for [claim, xr] in &pairs {
        let is_clean = |it: &Value| copied(it) == [false, false, true];
        rig.until(xr, "to lose the copies", is_clean).await?;
        let is_observed =
            |it: &Value| it["status"]["observedGeneration"].is_i64() && is_current(it);
        let claim = rig.until(claim, "to be observed", is_observed).await?;
        assert_eq!(copied(&claim), [true; 3]);
    }
    Ok(())
}

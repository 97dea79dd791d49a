//! An XRD's rules hold, and its edits take nothing from the objects that exist.

use anyhow::{Context, Result, ensure};
use crossplane_e2e::{Cluster, ObjectExt, Platform, Ref, Rig, Scope, merged, shared};
use crossplane_testkit::eventually;
use serde_json::{Value, json};

use crate::support::{READY, compose_config_maps, ready_composite, set_value};

const WATCHING: &str = "True/WatchingCompositeResource";
const OFFERED: &str = "True/WatchingCompositeResourceClaim";

/// The platform's XRD, with `patch` merged into its schema.
fn with_schema(platform: &Platform, patch: &Value) -> Value {
    let mut xrd = platform.xrd();
    let schema = &mut xrd["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
    *schema = merged(schema.take(), patch);
    xrd
}

fn without_field(platform: &Platform, field: &str) -> Value {
    let spec = json!({"properties": {field: null}});
    with_schema(platform, &json!({"properties": {"spec": spec}}))
}

fn allowing(xrd: Value, names: &str) -> Value {
    let annotations = json!({"crossplane.io/allow-removal": names});
    merged(xrd, &json!({"metadata": {"annotations": annotations}}))
}

fn crd(platform: &Platform, plural: &str) -> Ref {
    let name = format!("{plural}.{}", platform.group());
    Ref::new("apiextensions.k8s.io/v1", "CustomResourceDefinition", &name)
}

fn ensure_refused(outcome: Result<Value>, words: &[&str]) -> Result<()> {
    let message = format!("{:#}", outcome.err().context("it was accepted")?);
    ensure!(words.iter().all(|it| message.contains(it)), "{message}");
    Ok(())
}

async fn until_declared(cluster: &Cluster, crd: &Ref, field: &str, is_so: bool) -> Result<()> {
    let at = format!("/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/{field}");
    let is_done = |crd: &Value| crd.pointer(&at).is_some() == is_so;
    cluster.until(crd, "to follow", is_done).await.map(drop)
}

#[tokio::test]
async fn an_edit_that_drops_what_is_in_use_is_refused_until_it_is_named() -> Result<()> {
    let cluster = shared().await?;
    for (name, scope) in [
        ("drop-v1", Scope::LegacyCluster),
        ("drop-v2", Scope::Namespaced),
    ] {
        let platform = Platform::scoped(name, scope);
        ready_composite(&cluster, &platform, &["settings"]).await?;
        let composites = crd(&platform, "xapps");
        cluster.apply_now(&without_field(&platform, "note")).await?;
        until_declared(&cluster, &composites, "note", false).await?;

        let mut unserved = platform.xrd();
        unserved["spec"]["versions"][0]["served"] = false.into();
        ensure_refused(
            cluster.apply_now(&unserved).await,
            &["v1 is no longer served", "shop"],
        )?;
        let edit = without_field(&platform, "value");
        let words = ["spec.value is dropped", "shop", "allow-removal=spec.value"];
        ensure_refused(cluster.apply_now(&edit).await, &words)?;
        ensure_refused(
            cluster
                .apply_now(&allowing(edit.clone(), "spec.note"))
                .await,
            &words,
        )?;

        if scope == Scope::LegacyCluster {
            cluster.apply(&platform.claim("mine", json!({}))).await?;
            let withdrawal = json!({"spec": {"claimNames": null}});
            let outcome = cluster.patch(&Ref::of(&edit)?, withdrawal).await;
            ensure_refused(outcome, &["claimNames is removed", "App drop-v1/mine"])?;
        }
        cluster.apply_now(&allowing(edit, "spec.value")).await?;
        until_declared(&cluster, &composites, "value", false).await?;
    }
    Ok(())
}

#[tokio::test]
async fn with_no_webhook_the_leader_holds_such_an_edit_up_and_goes_on_serving() -> Result<()> {
    let (rig, platform) = (Rig::start().await?, Platform::new("held"));
    let leader = rig.leader(&[]).await?;
    let extra = json!({"metadata": {"labels": {"a": "b"}, "annotations": {"a": "b"}}});
    let xrd = platform.install_with(&rig, &extra).await?;
    compose_config_maps(&rig, &platform, &["settings"]).await?;
    let claim = platform.claim("shop", json!({"value": "1", "note": "kept"}));
    let claim = rig.apply(&claim).await?;
    let xr = rig.composite_of(&claim).await?;
    let settings = rig.composed(&xr, "settings").await?;

    rig.apply(&without_field(&platform, "note")).await?;
    let says_why = |xrd: &Value| {
        xrd.message("Established")
            .contains(&format!("erased from XApp {}", xr.name))
            && xrd.message("Offered").contains("erased from App held/shop")
    };
    rig.until(&xrd, "to be held up", says_why).await?;
    let edited = set_value(&rig, &claim, "2").await?;
    rig.until_field(&settings, "/data/value", "2").await?;
    assert_eq!(edited["spec"]["note"], "kept");
    assert_eq!(rig.get(&xr).await?["spec"]["note"], "kept");

    rig.patch(&claim, json!({"spec": {"note": null}})).await?;
    for plural in ["xapps", "apps"] {
        until_declared(&rig, &crd(&platform, plural), "note", false).await?;
        let metadata = rig.get(&crd(&platform, plural)).await?["metadata"].take();
        assert!(metadata["labels"].is_null() && metadata["annotations"].is_null());
    }
    rig.until_condition(&xrd, "Offered", OFFERED).await?;

    let unworkable = json!({"maxProperties": 9});
    rig.apply(&with_schema(&platform, &unworkable)).await?;
    let advises = |xrd: &Value| {
        xrd.state("Established") == WATCHING && xrd.message("Established").contains("maxProperties")
    };
    rig.until(&xrd, "to say what to change", advises).await?;

    // The finalizer goes too, as the previous release took it off.
    let finalizers = json!({"finalizers": ["defined.apiextensions.crossplane.io"]});
    let withdrawal = json!({"metadata": finalizers, "spec": {"claimNames": null}});
    rig.patch(&xrd, withdrawal).await?;
    let withdrawn = "False/TerminatingCompositeResourceClaim";
    let noted = rig.until_condition(&xrd, "Offered", withdrawn).await?;
    assert_eq!(
        noted["metadata"]["annotations"]["crossplane.io/withdrawn-claims"],
        "apps"
    );
    set_value(&rig, &claim, "3").await?;
    rig.until_field(&settings, "/data/value", "3").await?;
    rig.delete(&claim).await?;
    rig.until_gone(&xr).await?;
    rig.until_gone(&crd(&platform, "apps")).await?;
    let is_clean = |xrd: &Value| {
        xrd.condition("Offered").is_null()
            && xrd["metadata"]["annotations"].is_null()
            && xrd["metadata"]["finalizers"] == finalizers["finalizers"]
    };
    rig.until(&xrd, "to forget its claims", is_clean).await?;

    ensure!(leader.endpoints.metrics().await?.0.contains(&xrd.name));
    rig.delete(&xrd).await?;
    // The XRD waits for the garbage collector, which this API server lacks.
    rig.delete(&settings).await?;
    eventually("the XRD's series to go", || async {
        let metrics = leader.endpoints.metrics().await?;
        let left = metrics.0.lines().find(|it| it.contains(&platform.group()));
        ensure!(left.is_none(), "{left:?}");
        Ok(())
    })
    .await
}

#[tokio::test]
async fn rules_judge_what_users_write_and_not_what_crossplane_adds() -> Result<()> {
    let (cluster, platform) = (shared().await?, Platform::new("rules"));
    let older = ready_composite(&cluster, &platform, &["settings"]).await?;
    let (text, needs) = (
        json!({"type": "string"}),
        |field| json!({"required": [field]}),
    );
    let name = json!({"type": "string", "pattern": "^app-[a-z]+$", "minLength": 6, "maxLength": 8, "x-kubernetes-validations": [{"rule": "!self.endsWith('x')"}]});
    let spec = json!({
        "properties": {"oak": text, "pine": text, "glass": text},
        "anyOf": [needs("oak"), needs("pine")],
        "allOf": [needs("value")],
        "not": needs("glass"),
        "maxProperties": 3,
    });
    let parts = json!({"metadata": {"properties": {"name": name}}, "spec": spec, "status": {"allOf": [needs("value")]}});
    let ruled = with_schema(&platform, &json!({"properties": parts}));
    cluster.apply_now(&ruled).await?;

    let sound = json!({"value": "1", "oak": "1"});
    let claim = platform.claim("app-shop", sound.clone());
    let claim = eventually("the schema to be served", || cluster.apply(&claim)).await?;
    cluster.until_condition(&claim, "Ready", READY).await?;
    for (name, edit, word) in [
        ("app-one", json!({"oak": null}), "anyOf"),
        ("app-one", json!({"value": null}), "allOf"),
        ("app-one", json!({"glass": "1"}), "(not)"),
        (
            "app-one",
            json!({"pine": "1", "note": "1"}),
            "at most 3 fields",
        ),
        ("another", json!({}), "metadata.name"),
        ("app-a", json!({}), "metadata.name"),
        ("app-longer", json!({}), "metadata.name"),
        ("app-box", json!({}), "endsWith"),
    ] {
        let spec = merged(sound.clone(), &edit);
        for object in [
            platform.claim(name, spec.clone()),
            platform.composite(name, spec),
        ] {
            ensure_refused(cluster.create(&object, "").await, &[word])?;
        }
    }
    let xr = cluster.composite_of(&claim).await?;
    ensure_refused(
        cluster
            .patch_status(&xr, json!({"note": "1", "value": null}))
            .await,
        &["status"],
    )?;

    // It was there before the rules, and breaks several.
    cluster.delete(&older).await?;
    cluster.until_gone(&older).await?;

    let other = Platform::scoped("rules-refused", Scope::Namespaced);
    for (schema, word) in [
        (json!({"anyOf": [needs("spec")]}), "at the root"),
        (
            json!({"properties": {"spec": {"not": needs("crossplane")}}}),
            "own field",
        ),
        (
            json!({"properties": {"spec": {"anyOf": [{"description": "x"}]}}}),
            "anyOf: has description",
        ),
    ] {
        ensure_refused(
            cluster.create(&with_schema(&other, &schema), "").await,
            &[word],
        )?;
    }
    let xrd = cluster.apply(&other.xrd()).await?;
    cluster
        .until_condition(&xrd, "Established", WATCHING)
        .await
        .map(drop)
}

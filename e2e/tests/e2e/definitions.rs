//! XRDs become CRDs, with controllers that start, follow edits and stop.

use anyhow::{Result, ensure};
use crossplane_e2e::{Cluster, ObjectExt, Platform, Ref, Rig, Scope, merged, shared, status_code};
use crossplane_testkit::eventually;
use serde_json::{Value, json};

use crate::support::{READY, ready_composite};

const WATCHING: &str = "True/WatchingCompositeResource";

fn crd(platform: &Platform, plural: &str) -> Ref {
    let name = format!("{plural}.{}", platform.group());
    Ref::new("apiextensions.k8s.io/v1", "CustomResourceDefinition", &name)
}

/// The API server takes up an edited CRD a moment after storing it, and refuses unknown fields until then.
async fn apply_when_known(cluster: &Cluster, object: &Value) -> Result<Ref> {
    eventually("the edited schema to be served", || cluster.apply(object)).await
}

#[tokio::test]
async fn an_xrd_controls_a_crd_of_its_scope() -> Result<()> {
    let cluster = shared().await?;
    for (name, scope, crd_scope, offers_claims) in [
        ("crd-legacy", Scope::LegacyCluster, "Cluster", true),
        ("crd-cluster", Scope::Cluster, "Cluster", false),
        ("crd-namespaced", Scope::Namespaced, "Namespaced", false),
    ] {
        let platform = Platform::scoped(name, scope);
        let xrd = cluster.get(&platform.install(&cluster).await?).await?;
        let watched = &xrd["status"]["controllers"]["compositeResourceType"];
        assert_eq!(
            *watched,
            json!({"apiVersion": platform.api_version(), "kind": "XApp"})
        );

        let composites = cluster.get(&crd(&platform, "xapps")).await?;
        assert_eq!(composites["spec"]["scope"], crd_scope);
        assert_eq!(
            composites["metadata"]["ownerReferences"][0]["uid"],
            xrd.uid()
        );
        assert_eq!(
            composites["metadata"]["ownerReferences"][0]["controller"],
            true
        );
        let claims = cluster.find(&crd(&platform, "apps")).await?;
        assert_eq!(claims.is_some(), offers_claims, "{name}");
    }
    Ok(())
}

#[tokio::test]
async fn a_field_added_to_an_xrd_reaches_the_resources() -> Result<()> {
    let (cluster, platform) = (shared().await?, Platform::new("xrd-edit"));
    platform.install(&cluster).await?;
    let mut xrd = platform.xrd();
    xrd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"]["added"] =
        json!({"type": "string"});
    cluster.apply(&xrd).await?;

    let mut template = platform.config_map("settings");
    template["patches"][0]["fromFieldPath"] = "spec.added".into();
    cluster
        .apply(&platform.composition("main", [template]))
        .await?;
    let claim =
        apply_when_known(&cluster, &platform.claim("shop", json!({"added": "new"}))).await?;
    let settings = cluster
        .composed(&cluster.composite_of(&claim).await?, "settings")
        .await?;
    cluster.until_field(&settings, "/data/value", "new").await?;
    Ok(())
}

#[tokio::test]
async fn controllers_move_to_a_new_referenceable_version() -> Result<()> {
    let (cluster, platform) = (
        shared().await?,
        Platform::scoped("xrd-version", Scope::Namespaced),
    );
    let composite = ready_composite(&cluster, &platform, &["settings"]).await?;
    let settings = cluster.composed(&composite, "settings").await?;
    let before = cluster.get(&settings).await?;

    let old = platform.xrd()["spec"]["versions"][0].take();
    let versions = [
        merged(old.clone(), &json!({"referenceable": false})),
        merged(old, &json!({"name": "v2"})),
    ];
    let xrd = cluster
        .apply(&merged(
            platform.xrd(),
            &json!({"spec": {"versions": versions}}),
        ))
        .await?;
    let v2 = format!("{}/v2", platform.group());
    cluster
        .until_field(
            &xrd,
            "/status/controllers/compositeResourceType/apiVersion",
            v2.as_str(),
        )
        .await?;

    let composition = platform.composition("v2", [platform.config_map("settings")]);
    cluster
        .apply(&merged(
            composition,
            &json!({"spec": {"compositeTypeRef": {"apiVersion": v2}}}),
        ))
        .await?;
    let edit = json!({"spec": {"value": "2", "crossplane": {"compositionRef": {"name": "xrd-version-v2"}}}});
    cluster.patch(&composite, edit).await?;
    let after = cluster.until_field(&settings, "/data/value", "2").await?;
    assert_eq!(after.uid(), before.uid());
    Ok(())
}

#[tokio::test]
async fn claims_can_be_offered_later() -> Result<()> {
    let (cluster, platform) = (shared().await?, Platform::new("xrd-offer"));
    let xrd = cluster
        .apply(&merged(
            platform.xrd(),
            &json!({"spec": {"claimNames": null}}),
        ))
        .await?;
    let unoffered = cluster
        .until_condition(&xrd, "Established", WATCHING)
        .await?;
    assert!(unoffered.condition("Offered").is_null());
    assert_eq!(cluster.find(&crd(&platform, "apps")).await?, None);

    platform.install(&cluster).await?;
    cluster
        .apply(&platform.composition("main", [platform.config_map("settings")]))
        .await?;
    let claim = cluster.apply(&platform.claim("shop", json!({}))).await?;
    cluster.until_condition(&claim, "Ready", READY).await?;
    Ok(())
}

#[tokio::test]
async fn an_edited_or_deleted_crd_is_restored() -> Result<()> {
    let (cluster, platform) = (shared().await?, Platform::new("crd-drift"));
    platform.install(&cluster).await?;
    cluster
        .apply(&platform.composition("main", [platform.config_map("settings")]))
        .await?;
    let composites = crd(&platform, "xapps");
    cluster
        .patch(
            &composites,
            json!({"spec": {"names": {"categories": ["other"]}}}),
        )
        .await?;
    cluster
        .until_field(&composites, "/spec/names/categories", json!(["composite"]))
        .await?;

    let claims = crd(&platform, "apps");
    let deleted = cluster.get(&claims).await?;
    cluster.delete(&claims).await?;
    cluster
        .until(&claims, "to come back", |crd| crd.uid() != deleted.uid())
        .await?;
    let claim = apply_when_known(&cluster, &platform.claim("shop", json!({}))).await?;
    cluster.until_condition(&claim, "Ready", READY).await?;
    Ok(())
}

#[tokio::test]
async fn a_deleted_xrd_waits_for_its_instances_and_then_removes_the_api() -> Result<()> {
    let (cluster, platform) = (shared().await?, Platform::new("xrd-deletion"));
    let held = ready_composite(&cluster, &platform, &["settings"]).await?;
    let finalizers = ["composite.apiextensions.crossplane.io", "example.org/hold"];
    cluster
        .patch(&held, json!({"metadata": {"finalizers": finalizers}}))
        .await?;
    let claim = cluster.apply(&platform.claim("claimed", json!({}))).await?;
    let claimed = cluster.composite_of(&claim).await?;

    let xrd = Ref::of(&platform.xrd())?;
    cluster.delete_in_use(&xrd).await?;
    cluster.until_gone(&claim).await?;
    cluster.until_gone(&claimed).await?;
    cluster
        .until_field(&held, "/metadata/finalizers", json!(["example.org/hold"]))
        .await?;
    cluster
        .until_condition(&xrd, "Established", "False/TerminatingCompositeResource")
        .await?;
    assert!(!cluster.get(&crd(&platform, "xapps")).await?.is_deleting());

    cluster
        .patch(&held, json!({"metadata": {"finalizers": null}}))
        .await?;
    for target in [xrd, crd(&platform, "xapps"), crd(&platform, "apps")] {
        cluster.until_gone(&target).await?;
    }
    eventually("the API to go", || async {
        let answer = cluster
            .apply_now(&platform.composite("late", json!({})))
            .await;
        ensure!(
            answer.as_ref().err().and_then(status_code) == Some(404),
            "{answer:?}"
        );
        Ok(())
    })
    .await
}

#[tokio::test]
async fn an_xrd_can_be_defined_again_in_another_scope() -> Result<()> {
    let cluster = shared().await?;
    for scope in [Scope::Cluster, Scope::Namespaced] {
        let platform = Platform::scoped("xrd-again", scope);
        // A new connection, since the kind's path has changed.
        let composite =
            ready_composite(&cluster.local().cluster().await?, &platform, &["settings"]).await?;
        assert_eq!(composite.namespace.is_some(), scope == Scope::Namespaced);
        let xrd = Ref::of(&platform.xrd())?;
        cluster.delete_in_use(&xrd).await?;
        cluster.until_gone(&xrd).await?;
    }
    Ok(())
}

#[tokio::test]
async fn an_xrd_whose_plural_clashes_is_not_established_and_harms_nothing() -> Result<()> {
    let (cluster, platform) = (Rig::start().await?, Platform::new("xrd-clash"));
    let _leader = cluster.leader(&[]).await?;
    let composite = ready_composite(&cluster, &platform, &["settings"]).await?;
    let claims = cluster.get(&crd(&platform, "apps")).await?;

    // Its XRs would need the CRD that holds the first XRD's claims. No webhook is there to refuse it.
    let name = format!("apps.{}", platform.group());
    let names =
        json!({"metadata": {"name": name}, "spec": {"names": {"kind": "App", "plural": "apps"}}});
    let clashing = Platform::scoped("xrd-clash", Scope::Cluster).xrd();
    let clashing = cluster.apply(&merged(clashing, &names)).await?;
    let refused = cluster
        .until_field(&clashing, "/status/conditions/0/status", "False")
        .await?;
    assert!(
        refused
            .message("Established")
            .contains("xapps.xrd-clash.example.org"),
        "{refused:#}"
    );

    let claim = cluster
        .apply(&platform.claim("survivor", json!({})))
        .await?;
    cluster.until_condition(&claim, "Ready", READY).await?;
    cluster.delete(&clashing).await?;
    cluster.until_gone(&clashing).await?;
    let after = cluster.get(&crd(&platform, "apps")).await?;
    assert_eq!(
        (after.uid(), &after["spec"], after.is_deleting()),
        (claims.uid(), &claims["spec"], false)
    );
    for target in [claim, composite] {
        assert!(!cluster.get(&target).await?.is_deleting());
    }
    Ok(())
}

#[tokio::test]
async fn an_xrd_whose_kind_is_taken_is_not_established() -> Result<()> {
    let (cluster, platform) = (
        shared().await?,
        Platform::scoped("xrd-kind", Scope::Cluster),
    );
    platform.install(&cluster).await?;
    let name = format!("others.{}", platform.group());
    let names = json!({"metadata": {"name": name}, "spec": {"names": {"plural": "others"}}});
    let xrd = cluster.apply(&merged(platform.xrd(), &names)).await?;
    cluster
        .until(&xrd, "to say that its kind is taken", |xrd| {
            xrd.state("Established").starts_with("False/")
                && xrd.message("Established").contains("already in use")
        })
        .await?;
    Ok(())
}

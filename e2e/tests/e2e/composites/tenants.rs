//! What an XR's author names is checked before core acts on it.

use anyhow::Result;
use crossplane_e2e::{Cluster, ObjectExt, Platform, Ref, Role, Scope, merged, shared};
use crossplane_testkit::eventually;
use crossplane_testkit::function::RequestExt;
use serde_json::{Value, json};

use crate::gitops::nested;
use crate::packages::object;
use crate::pipelines::config_maps;
use crate::support::{
    READY, SYNCED, compose_config_maps, ready_composite, until_failed, until_reconciled,
};

async fn revision_of(cluster: &Cluster, composition: &Ref) -> Result<String> {
    eventually("a revision", || async {
        let all = cluster
            .list(&composition.api_version, "CompositionRevision")
            .await?;
        let own = all
            .iter()
            .find(|it| it["metadata"]["ownerReferences"][0]["name"] == composition.name);
        let own = own.ok_or_else(|| anyhow::anyhow!("there is none"))?;
        Ok(own.text("/metadata/name").to_owned())
    })
    .await
}

fn consent(composite: &Ref) -> Value {
    let to = format!("{}/{}", composite.kind, composite.name);
    json!({"metadata": {"annotations": {"crossplane.io/allow-adoption": to}}})
}

#[tokio::test]
async fn a_foreign_composition_or_revision_changes_nothing() -> Result<()> {
    let (cluster, platform) = (
        shared().await?,
        Platform::scoped("choosy", Scope::Namespaced),
    );
    let composite = ready_composite(&cluster, &platform, &["data"]).await?;
    let before = platform.config_maps(&cluster).await?;
    let templates = || [platform.config_map("foreign")];
    let other_kind = Platform::new("choosy-other").composition("main", templates());
    let other_kind = cluster.apply(&other_kind).await?;
    let admin = cluster
        .apply(&platform.composition("admin", templates()))
        .await?;
    let choose = async |composition: &Ref, pinned: Option<&Ref>, words: &[&str]| {
        let mut choice = json!({"compositionRef": {"name": composition.name}});
        if let Some(pinned) = pinned {
            choice["compositionUpdatePolicy"] = "Manual".into();
            choice["compositionRevisionRef"] =
                json!({"name": revision_of(&cluster, pinned).await?});
        }
        cluster
            .patch(&composite, json!({"spec": {"crossplane": choice}}))
            .await?;
        until_failed(&cluster, &composite, words).await
    };

    let main = Ref {
        name: "choosy-main".into(),
        ..admin.clone()
    };
    choose(&other_kind, None, &["is for XApp in choosy-other"]).await?;
    choose(
        &main,
        Some(&admin),
        &["not a revision of Composition choosy-main"],
    )
    .await?;
    choose(&main, Some(&other_kind), &["is for XApp in choosy-other"]).await?;
    let enforced = json!({"enforcedCompositionRef": {"name": main.name}});
    platform.install_with(&cluster, &enforced).await?;
    choose(
        &main,
        Some(&admin),
        &["not a revision of Composition choosy-main"],
    )
    .await?;
    assert_eq!(platform.config_maps(&cluster).await?, before);
    Ok(())
}

#[tokio::test]
async fn a_composition_for_another_version_deletes_nothing() -> Result<()> {
    let (cluster, platform) = (
        shared().await?,
        Platform::scoped("versed", Scope::Namespaced),
    );
    let composite = ready_composite(&cluster, &platform, &["data"]).await?;
    let data = cluster.composed(&composite, "data").await?;
    let version = json!({"spec": {"compositeTypeRef": {"apiVersion": "versed.example.org/v2"}}});
    let later = merged(
        platform.composition("later", [platform.config_map("new")]),
        &version,
    );
    let later = cluster.apply(&later).await?;
    let choice = json!({"spec": {"crossplane": {"compositionRef": {"name": later.name}}}});
    cluster.patch(&composite, choice).await?;
    let held = until_failed(&cluster, &composite, &[&data.name, "is not deleted", "/v2"]).await?;
    assert!(held.resource_refs().contains(&data));
    assert!(!cluster.get(&data).await?.is_deleting());
    Ok(())
}

#[tokio::test]
async fn a_reference_shows_a_function_no_object_without_its_consent() -> Result<()> {
    let (cluster, platform) = (
        shared().await?,
        Platform::scoped("prying", Scope::Namespaced),
    );
    platform.install(&cluster).await?;
    let role = Role::new("prying", |request| Ok(config_maps(request, &["db"])));
    cluster
        .apply(&platform.pipeline("main", [role.step()]))
        .await?;
    let marks = json!({"metadata": {
        "labels": {"crossplane.io/composite": "victim"},
        "annotations": {"crossplane.io/composition-resource-name": "db"},
    }});
    let neighbour = Ref::new("v1", "ConfigMap", "neighbour").within("prying");
    let outsider = Ref::new("v1", "Namespace", "prying-outsider");
    for target in [&neighbour, &outsider] {
        cluster.apply(&object(target, marks.clone())).await?;
    }
    let referring = async |name: &str, target: &Ref| {
        let references = json!([{"apiVersion": "v1", "kind": target.kind, "name": target.name}]);
        let xr = platform.composite(name, json!({"crossplane": {"resourceRefs": references}}));
        let forged = json!({"metadata": {"labels": {"crossplane.io/composite": "victim"}}});
        cluster.apply(&merged(xr, &forged)).await
    };

    let near = referring("near", &neighbour).await?;
    until_failed(&cluster, &near, &["allow-adoption=XApp/near"]).await?;
    let far = referring("far", &outsider).await?;
    cluster.until_condition(&far, "Ready", READY).await?;
    for request in role.requests() {
        let seen = request.resource("db");
        assert!(
            seen.is_null() || seen["metadata"]["ownerReferences"].is_array(),
            "{seen}"
        );
    }

    cluster.patch(&neighbour, consent(&near)).await?;
    cluster
        .until_field(&neighbour, "/metadata/ownerReferences/0/name", "near")
        .await
        .map(drop)
}

#[tokio::test]
async fn a_name_takes_an_object_only_with_consent_and_never_from_a_claim() -> Result<()> {
    let (cluster, platform, inner) = (
        shared().await?,
        Platform::new("naming"),
        Platform::new("naming-inner"),
    );
    platform.install(&cluster).await?;
    inner.install(&cluster).await?;
    compose_config_maps(&cluster, &inner, &["disk"]).await?;
    let claim = cluster
        .apply(&inner.claim("theirs", json!({"value": "1"})))
        .await?;
    cluster.until_condition(&claim, "Ready", READY).await?;
    let claimed = cluster.composite_of(&claim).await?;
    let loose = Ref::new("v1", "ConfigMap", "loose").within("naming");
    cluster.apply(&object(&loose, json!({}))).await?;

    let naming = async |name: &str, mut template: Value, target: &Ref| {
        let patch = json!({"fromFieldPath": "spec.note", "toFieldPath": "metadata.name"});
        template["patches"] = [template.items("/patches"), &[patch]].concat().into();
        let composition = cluster
            .apply(&platform.composition(name, [template]))
            .await?;
        let spec = json!({"value": "2", "note": target.name, "compositionRef": {"name": composition.name}});
        cluster.apply(&platform.composite(name, spec)).await
    };
    let importer = naming("importer", platform.config_map("settings"), &loose).await?;
    until_failed(&cluster, &importer, &["allow-adoption=XApp/importer"]).await?;
    assert_eq!(cluster.get(&loose).await?["data"], Value::Null);
    cluster.patch(&loose, consent(&importer)).await?;
    until_reconciled(&cluster, &importer, SYNCED).await?;
    assert_eq!(cluster.get(&loose).await?["data"]["value"], "2");

    cluster
        .patch(
            &claimed,
            consent(&Ref {
                name: "taker".into(),
                ..importer
            }),
        )
        .await?;
    let taker = naming("taker", nested(&inner), &claimed).await?;
    until_failed(&cluster, &taker, &["belongs to a claim"]).await?;
    assert_eq!(cluster.get(&claimed).await?["spec"]["value"], "1");
    Ok(())
}

#[tokio::test]
async fn a_composition_of_its_own_kind_stops_at_the_limit() -> Result<()> {
    let (cluster, platform) = (
        shared().await?,
        Platform::scoped("recursing", Scope::Namespaced),
    );
    platform.install(&cluster).await?;
    cluster
        .apply(&platform.composition("main", [nested(&platform)]))
        .await?;
    let mut level = cluster
        .apply(&platform.composite("root", json!({})))
        .await?;
    for _ in 0..8 {
        level = cluster.composed(&level, "inner").await?;
    }
    let last = until_failed(&cluster, &level, &["level 9", "--max-composite-depth"]).await?;
    assert_eq!(last.resource_refs(), []);
    Ok(())
}

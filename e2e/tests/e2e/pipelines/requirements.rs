//! What functions ask to see.

use anyhow::{Result, ensure};
use crossplane_api::protocol::function::resource_selector::Match;
use crossplane_api::protocol::function::{MatchLabels, ResourceSelector, SchemaSelector};
use crossplane_e2e::{ObjectExt, Platform, Ref, Rig, Role, Scope, merged, shared};
use crossplane_testkit::function::{RequestExt, ResponseExt};
use crossplane_testkit::{Fault, Request, eventually};
use serde_json::{Value, json};

use super::{compose, config_maps};
use crate::support::{READY, SYNCED, set_value, until_reconciled};

const API: &str = "apiextensions.crossplane.io/v1beta1";

fn environment(name: &str, team: &str, region: &str) -> Value {
    let metadata = json!({"name": name, "labels": {"team": team}});
    json!({"apiVersion": API, "kind": "EnvironmentConfig", "metadata": metadata, "data": {"region": region}})
}

fn requiring(role: &Role, name: &str) -> Value {
    let selector = json!({"requirementName": "named", "apiVersion": API, "kind": "EnvironmentConfig", "name": name});
    merged(
        role.step(),
        &json!({"requirements": {"requiredResources": [selector]}}),
    )
}

#[tokio::test]
async fn a_change_to_what_was_required_reaches_the_composite_without_a_poll() -> Result<()> {
    let (cluster, platform) = (
        shared().await?,
        Platform::scoped("requiring", Scope::Namespaced),
    );
    let role = Role::new("requiring", |request| {
        let regions = |name| {
            request
                .required(name)
                .iter()
                .map(|it| it.text("/data/region").to_owned())
                .collect::<String>()
        };
        let value = format!("{}/{}", regions("named"), regions("labelled"));
        let schema = request
            .required_schemas
            .get("map")
            .and_then(|it| it.openapi_v3.as_ref()?.to_json().ok());
        let note =
            &schema.unwrap_or_default()["properties"]["metadata"]["properties"]["name"]["type"];

        let mut response = request.reply();
        response.composite().resource =
            Some((&json!({"status": {"value": value, "note": note}})).into());
        let labels = [("team".to_owned(), "requiring".to_owned())].into();
        let wanted = response.requirements.get_or_insert_default();
        let selector = ResourceSelector {
            api_version: API.into(),
            kind: "EnvironmentConfig".into(),
            r#match: Some(Match::MatchLabels(MatchLabels { labels })),
            namespace: None,
        };
        wanted.resources.insert("labelled".into(), selector);
        wanted.schemas.insert(
            "map".into(),
            SchemaSelector {
                api_version: "v1".into(),
                kind: "ConfigMap".into(),
            },
        );
        Ok(response)
    });
    let composite = compose(&cluster, &platform, [requiring(&role, "requiring-named")]).await?;
    let empty = cluster
        .until_field(&composite, "/status/value", "/")
        .await?;
    assert_eq!(empty.text("/status/note"), "string");

    for (name, team, region, expected) in [
        ("requiring-named", "other", "N", "N/"),
        ("requiring-2", "requiring", "B", "N/B"),
        ("requiring-1", "requiring", "A", "N/AB"),
        ("requiring-named", "other", "M", "M/AB"),
        ("requiring-2", "other", "B", "M/A"),
    ] {
        cluster.apply(&environment(name, team, region)).await?;
        cluster
            .until_field(&composite, "/status/value", expected)
            .await?;
    }
    cluster
        .delete(&Ref::new(API, "EnvironmentConfig", "requiring-1"))
        .await?;
    cluster
        .until_field(&composite, "/status/value", "M/")
        .await
        .map(drop)
}

#[tokio::test]
async fn a_late_cache_does_not_make_a_function_drop_a_resource() -> Result<()> {
    let rig = Rig::start().await?;
    let leader = rig.leader(&[&Role::flags()?[0]]).await?;
    // The resource is wanted for as long as the XR's value is the environment's region.
    let role = Role::new("late-cache", |request| {
        let value = &request.composite()["spec"]["value"];
        let agree = request
            .required("named")
            .iter()
            .any(|it| it["data"]["region"] == *value);
        Ok(config_maps(
            request,
            if agree { &["precious"] } else { &[] },
        ))
    });
    rig.apply(&environment("place", "any", "1")).await?;
    let platform = Platform::scoped("late-cache", Scope::Namespaced);
    let composite = compose(&rig, &platform, [requiring(&role, "place")]).await?;
    rig.until_condition(&composite, "Ready", READY).await?;
    let precious = rig.composed(&composite, "precious").await?;
    // Once drift is repaired without reading the environment, the cache is what answers for it.
    eventually("the environment to be cached", || async {
        leader.proxy.clear();
        rig.patch(&precious, json!({"data": {"value": "drifted"}}))
            .await?;
        rig.until_field(&precious, "/data/value", "1").await?;
        ensure!(
            leader
                .proxy
                .requests()
                .iter()
                .all(|it| it.resource() != "environmentconfigs")
        );
        Ok(())
    })
    .await?;

    let before = rig.get(&precious).await?;
    let is_watch = |it: &Request| it.is_watch() && it.resource() == "environmentconfigs";
    let _late = leader.proxy.inject(Fault::HoldAnswer, is_watch);
    rig.apply(&environment("place", "any", "2")).await?;
    set_value(&rig, &composite, "2").await?;
    until_reconciled(&rig, &composite, SYNCED).await?;
    let after = rig.get(&precious).await?;
    assert_eq!(
        (after.uid(), after.text("/data/value"), after.is_deleting()),
        (before.uid(), "2", false)
    );
    Ok(())
}

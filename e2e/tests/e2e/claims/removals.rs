//! What the user removes is removed.

use anyhow::Result;
use crossplane_api::protocol::function::Ready;
use crossplane_e2e::{Cluster, ObjectExt, Platform, Ref, Role, merged, shared};
use crossplane_testkit::function::{RequestExt, ResponseExt};
use serde_json::{Map, Value, json};

use super::{bind, declare};
use crate::support::{SYNCED, set_value, until_reconciled, widget};

async fn until_keys(cluster: &Cluster, secret: &Ref, keys: &[&str]) -> Result<Value> {
    let has_them = |secret: &Value| {
        let found = secret["data"].as_object().into_iter().flat_map(Map::keys);
        found.eq(keys.iter().copied())
    };
    cluster
        .until(secret, &format!("to have the keys {keys:?}"), has_them)
        .await
}

/// Installs an API with the map `tags` in its spec and its status.
async fn install_with_tags(cluster: &Cluster, platform: &Platform) -> Result<Ref> {
    let tags = json!({"properties": {"tags": {"type": "object", "additionalProperties": {"type": "string"}}}});
    let schema =
        json!({"schema": {"openAPIV3Schema": {"properties": {"spec": tags, "status": tags}}}});
    let version = merged(platform.xrd()["spec"]["versions"][0].take(), &schema);
    platform
        .install_with(cluster, &json!({"versions": [version]}))
        .await
}

#[tokio::test]
async fn an_emptied_map_is_emptied_all_the_way_down_and_up() -> Result<()> {
    let cluster = shared().await?;
    let [outer, inner] = ["emptied-outer", "emptied-inner"].map(Platform::new);
    install_with_tags(&cluster, &outer).await?;
    install_with_tags(&cluster, &inner).await?;
    let patches =
        json!({"patches": [{"fromFieldPath": "spec.tags"}], "readinessChecks": [{"type": "None"}]});
    let server = merged(widget(&cluster, "server").await?, &patches);
    cluster.apply(&inner.composition("main", [server])).await?;
    let role = Role::new("emptied", |request| {
        let tags = json!({"tags": request.composite()["spec"]["tags"]});
        let child =
            json!({"apiVersion": "emptied-inner.example.org/v1", "kind": "XApp", "spec": tags});
        let mut response = request
            .reply()
            .wanting("child", &child)
            .wanting("own", &json!({ "status": tags }));
        let own = response
            .desired
            .as_mut()
            .and_then(|it| it.resources.remove("own"));
        *response.composite() = own.unwrap_or_default();
        Ok(response)
    });
    cluster
        .apply(&outer.pipeline("main", [role.step()]))
        .await?;

    let spec = json!({"tags": {"a": "1", "b": "2"}});
    let claim = cluster.apply(&outer.claim("shop", spec)).await?;
    let child = cluster
        .composed(&cluster.composite_of(&claim).await?, "child")
        .await?;
    let server = cluster.composed(&child, "server").await?;
    let theirs = json!({"spec": {"tags": {"provider": "own"}}});
    cluster
        .patch_as("provider", &server, theirs.clone())
        .await?;
    for (removed, left) in [("a", json!({"b": "2"})), ("b", json!({}))] {
        cluster
            .patch(&claim, json!({"spec": {"tags": {removed: null}}}))
            .await?;
        cluster
            .until_field(&claim, "/status/tags", left.clone())
            .await?;
        let left = merged(left, &theirs["spec"]["tags"]);
        cluster.until_field(&server, "/spec/tags", left).await?;
    }
    until_reconciled(&cluster, &claim, SYNCED).await.map(drop)
}

#[tokio::test]
async fn a_claim_takes_back_its_choice_of_a_revision_and_of_a_composition() -> Result<()> {
    let (cluster, platform) = (shared().await?, Platform::new("choices"));
    platform.install(&cluster).await?;
    let publish = async |name: &str, edition: &str| {
        let template = merged(
            platform.config_map("settings"),
            &json!({"base": {"data": {"edition": edition}}}),
        );
        let labels = json!({"metadata": {"labels": {"edition": edition}}});
        cluster
            .apply(&merged(platform.composition(name, [template]), &labels))
            .await
    };
    let edition = |name| json!({"matchLabels": {"edition": name}});
    publish("main", "stable").await?;
    let spec = json!({"compositionRevisionSelector": edition("stable")});
    let (claim, composite) = bind(&cluster, &platform.claim("shop", spec)).await?;
    let settings = cluster.composed(&composite, "settings").await?;
    publish("main", "next").await?;
    publish("other", "other").await?;

    for (edit, expected) in [
        (json!({"compositionRevisionSelector": null}), "next"),
        (
            json!({"compositionUpdatePolicy": "Manual", "compositionRef": {"name": "choices-other"}}),
            "other",
        ),
        (
            json!({"compositionRef": null, "compositionSelector": edition("next")}),
            "next",
        ),
    ] {
        cluster.patch(&claim, json!({ "spec": edit })).await?;
        cluster
            .until_field(&settings, "/data/edition", expected)
            .await?;
        let revision = cluster.get(&composite).await?["spec"]["compositionRevisionRef"].take();
        let is_settled = |claim: &Value| {
            let spec = &claim["spec"];
            spec["compositionUpdatePolicy"] == "Manual"
                || spec["compositionRevisionRef"] == revision
        };
        let claim = cluster
            .until(&claim, "to show its revision", is_settled)
            .await?;
        assert!(claim["spec"]["compositionRevisionSelector"].is_null());
    }
    Ok(())
}

#[tokio::test]
async fn keys_and_secrets_go_when_they_are_no_longer_asked_for() -> Result<()> {
    let (cluster, platform) = (shared().await?, Platform::new("stale-keys"));
    let xrd = platform.install(&cluster).await?;
    declare(&cluster, &platform, &["a", "b", "c"]).await?;
    let secret = |name: &str| Ref::new("v1", "Secret", name).within(platform.namespace());
    let naming = |name| json!({"spec": {"writeConnectionSecretToRef": {"name": name}}});
    let claim = merged(
        platform.claim("shop", json!({"value": "1"})),
        &naming("first"),
    );
    let (claim, composite) = bind(&cluster, &claim).await?;
    until_keys(&cluster, &secret("first"), &["a", "b", "c"]).await?;

    // From here on the source of every key is missing.
    let settings = cluster.composed(&composite, "settings").await?;
    cluster
        .patch(&claim, json!({"spec": {"value": null}}))
        .await?;
    cluster
        .until(&composite, "to have no value", |it| {
            it["spec"]["value"].is_null()
        })
        .await?;
    until_reconciled(&cluster, &composite, SYNCED).await?;
    cluster
        .patch(&settings, json!({"data": {"value": null}}))
        .await?;
    declare(&cluster, &platform, &["a", "b"]).await?;
    until_keys(&cluster, &secret("first"), &["a", "b"]).await?;
    cluster
        .patch(&xrd, json!({"spec": {"connectionSecretKeys": ["a"]}}))
        .await?;
    until_keys(&cluster, &secret("first"), &["a"]).await?;

    let own = secret(cluster.get(&composite).await?.uid());
    for (owner, old, new) in [
        (&composite, own, "moved"),
        (&claim, secret("first"), "second"),
    ] {
        cluster.patch(owner, naming(new)).await?;
        cluster.until_gone(&old).await?;
        until_keys(&cluster, &secret(new), &["a"]).await?;
    }
    let unnamed = json!({"spec": {"writeConnectionSecretToRef": null}});
    cluster.patch(&claim, unnamed).await?;
    cluster.until_gone(&secret("second")).await
}

#[tokio::test]
async fn a_functions_key_goes_with_a_revision_and_not_with_its_source() -> Result<()> {
    let (cluster, platform) = (shared().await?, Platform::new("function-keys"));
    platform.install(&cluster).await?;
    let role = Role::new("function-keys", |request| {
        let (xr, input, mut response) = (request.composite(), request.settings(), request.reply());
        let keys = [input.text("/key"), xr.text("/spec/value")];
        response.composite().connection_details =
            keys.map(|it| (it.to_owned(), b"x".into())).into();
        response.composite().set_ready(Ready::True);
        Ok(response)
    });
    let secrets = json!({"spec": {"writeConnectionSecretsToNamespace": platform.namespace()}});
    let declaring = |key| {
        let step = merged(role.step(), &json!({"input": {"key": key}}));
        merged(platform.pipeline("main", [step]), &secrets)
    };
    cluster.apply(&declaring("a")).await?;
    let spec = json!({"value": "x", "writeConnectionSecretToRef": {"name": "access"}});
    let (claim, composite) = bind(&cluster, &platform.claim("shop", spec)).await?;
    let access = Ref::new("v1", "Secret", "access").within(platform.namespace());
    until_keys(&cluster, &access, &["a", "x"]).await?;

    set_value(&cluster, &claim, "y").await?;
    let returned = "/status/connectionDetails/returned/keys";
    cluster
        .until_field(&composite, returned, json!(["a", "y"]))
        .await?;
    until_keys(&cluster, &access, &["a", "x", "y"]).await?;
    cluster.apply(&declaring("b")).await?;
    until_keys(&cluster, &access, &["b", "x", "y"])
        .await
        .map(drop)
}

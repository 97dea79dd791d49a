//! Previews that look inside packages, and `core convert`.

use anyhow::Result;
use crossplane_e2e::{Package, Platform, Rig, Role, Scope, crd, merged, parse_yaml, shared};
use crossplane_testkit::Registry;
use serde_json::{Value, json};

use super::{Ended, core, diff, run};
use crate::packages::install;
use crate::support::{READY, SYNCED, set_value, until_reconciled};

fn package(kind: &str, name: &str, reference: &str) -> Value {
    json!({"apiVersion": "pkg.crossplane.io/v1", "kind": kind, "metadata": {"name": name}, "spec": {"package": reference}})
}

#[track_caller]
fn assert_said(ended: &Ended, code: i32, words: &str) {
    assert!(
        ended.code == code && (ended.output.contains(words) || ended.errors.contains(words)),
        "{ended:#?}"
    );
}

#[tokio::test]
async fn the_upgrade_of_a_configuration_shows_what_it_deletes_and_what_cannot_be_told() -> Result<()>
{
    let (rig, registry, cache) = (
        Rig::start().await?,
        Registry::start().await?,
        tempfile::tempdir()?,
    );
    let (_leader, platform) = (
        rig.leader(&[]).await?,
        Platform::scoped("shipped", Scope::Namespaced),
    );
    let composition = |names: &[&str]| {
        platform.composition("main", names.iter().map(|it| platform.config_map(it)))
    };
    let holding = |objects: Vec<Value>| Package::new("Configuration").with(objects);
    let both = composition(&["app", "db"]);
    rig.until_healthy(
        &install(
            &rig,
            &registry,
            "Configuration",
            "platform:v1",
            &holding(vec![platform.xrd(), both.clone()]),
        )
        .await?,
    )
    .await?;
    rig.apply(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "shipped"}}))
        .await?;
    let xr = rig
        .apply(&platform.composite("shop", json!({"value": "long"})))
        .await?;
    rig.until_condition(&xr, "Ready", READY).await?;

    let mut tight = platform.xrd();
    tight["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"]
        ["value"]["maxLength"] = 2.into();
    for (tag, objects, code, words) in [
        (
            "v2",
            vec![platform.xrd(), composition(&["app"])],
            1,
            "DELETE db",
        ),
        (
            "v3",
            vec![platform.xrd(), composition(&["app", "db", "new"])],
            0,
            "none to delete, 1 to create",
        ),
        (
            "v4",
            vec![platform.xrd()],
            2,
            "the new version lacks Composition shipped-main",
        ),
        (
            "v5",
            vec![tight, both],
            0,
            "XApp shipped/shop would be invalid: spec.value",
        ),
        ("unpushed", vec![], 2, "This preview is incomplete"),
    ] {
        let name = format!("acme/platform:{tag}");
        if !objects.is_empty() {
            holding(objects).push(&registry.address(), &name).await?;
        }
        let mut command = diff(rig.server().kubeconfig(), &["--fail-on=delete"])?;
        command.env("XDG_CACHE_HOME", cache.path());
        let upgraded = package(
            "Configuration",
            "platform",
            &format!("{}/{name}", registry.address()),
        );
        assert_said(&run(command, upgraded).await?, code, words);
    }
    Ok(())
}

#[tokio::test]
async fn render_takes_schemas_from_the_provider_that_a_configuration_depends_on() -> Result<()> {
    let (registry, cache, platform) = (
        Registry::start().await?,
        tempfile::tempdir()?,
        Platform::new("typed"),
    );
    let mut disk = crd("cloud.example.org", "Disk");
    let spec = json!({"type": "object", "properties": {"size": {"type": "integer"}}});
    disk["spec"]["versions"][0]["schema"]["openAPIV3Schema"] =
        json!({"type": "object", "properties": {"spec": spec}});
    Package::new("Provider")
        .with([disk])
        .push(&registry.address(), "acme/cloud:v1.2.0")
        .await?;
    Package::new("Provider")
        .push(&registry.address(), "acme/cloud:v2.0.0")
        .await?;
    let needs =
        json!([{"provider": format!("{}/acme/cloud", registry.address()), "version": "<v2"}]);
    let meta = json!({"apiVersion": "meta.pkg.crossplane.io/v1", "kind": "Configuration", "metadata": {"name": "a"}, "spec": {"dependsOn": needs}});
    for (kind, size, code, words) in [
        ("Disk", json!(1), 0, "kind: Disk"),
        ("Disk", json!("big"), 1, "spec.size"),
        ("Dsik", json!(1), 1, "nothing defines Dsik"),
    ] {
        let base =
            json!({"apiVersion": "cloud.example.org/v1", "kind": kind, "spec": {"size": size}});
        let files = json!([
            meta,
            platform.xrd(),
            platform.composition("main", [json!({"name": "disk", "base": base})]),
            platform.composite("shop", json!({}))
        ]);
        let mut command = core(&["render", "-"])?;
        command.env("XDG_CACHE_HOME", cache.path());
        assert_said(&run(command, files).await?, code, words);
    }
    Ok(())
}

#[tokio::test]
async fn anonymous_templates_become_a_pipeline_in_two_stages_that_touch_no_resource() -> Result<()>
{
    let (cluster, platform) = (shared().await?, Platform::new("converted"));
    platform.install(&cluster).await?;
    let templates = ["a", "b"].map(|it| merged(platform.config_map(it), &json!({"name": null})));
    let mut composition = platform.composition("main", templates);
    cluster.apply(&composition).await?;
    let xr = cluster
        .apply(&platform.composite("shop", json!({"value": "1"})))
        .await?;
    cluster.until_condition(&xr, "Ready", READY).await?;
    let objects = async || {
        anyhow::Ok(
            platform
                .config_maps(&cluster)
                .await?
                .iter()
                .map(|it| it["metadata"]["uid"].clone())
                .collect::<Vec<_>>(),
        )
    };
    let before = objects().await?;

    for (value, code, words) in [
        ("2", 1, "none to delete, 0 to create, 2 to change"),
        ("3", 0, "No resource changes in 1 composite resource"),
    ] {
        let mut command = core(&["convert", "--verify", "-"])?;
        command
            .env("KUBECONFIG", cluster.local().kubeconfig())
            .args(Role::flags()?);
        let ended = run(command, &composition).await?;
        assert_said(&ended, code, words);
        composition = parse_yaml(&ended.output)?.remove(0);
        let revision = cluster.get(&xr).await?["spec"]["compositionRevisionRef"].take();
        cluster.apply(&composition).await?;
        cluster
            .until(&xr, "to move", |it| {
                it["spec"]["compositionRevisionRef"] != revision
            })
            .await?;
        set_value(&cluster, &xr, value).await?;
        until_reconciled(&cluster, &xr, SYNCED).await?;
    }
    assert_eq!(
        (&composition["spec"]["mode"], objects().await?),
        (&json!("Pipeline"), before)
    );
    Ok(())
}

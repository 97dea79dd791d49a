//! What `diff` says of holds, consent, renames and releases is what the controller then does.

use anyhow::{Result, ensure};
use crossplane_e2e::{ObjectExt, Platform, Scope, Shared, merged, shared};
use crossplane_testkit::eventually;
use serde_json::{Value, json};

use super::{diff, run};

const ROLE: &str = "/metadata/annotations/crossplane.io~1composition-resource-name";

async fn preview(cluster: &Shared, file: &Value, flags: &[&str]) -> Result<Value> {
    let command = diff(
        &cluster.local().kubeconfig(),
        &[&["--output=json"], flags].concat(),
    )?;
    let ended = run(command, file).await?;
    ensure!(ended.code == 1 && ended.errors.is_empty(), "{ended:?}");
    Ok(serde_json::from_str(&ended.output)?)
}

fn changes(answer: &Value) -> impl Iterator<Item = &Value> {
    let trees = answer.items("/composites").iter();
    trees.flat_map(|it| it.items("/changes"))
}

/// Previews a Composition, applies it, and waits until each ConfigMap has met the fate that was predicted.
async fn apply_as_predicted(
    cluster: &Shared,
    platform: &Platform,
    composition: &Value,
) -> Result<Value> {
    let answer = preview(cluster, composition, &[]).await?;
    let before = platform.config_maps(cluster).await?;
    cluster.apply(composition).await?;
    eventually(&format!("the cluster to be as in {answer}"), || async {
        let after = platform.config_maps(cluster).await?;
        let xrs = cluster.list(&platform.api_version(), "XApp").await?;
        let pending = xrs
            .iter()
            .flat_map(|it| it.items("/status/crossplane/pendingResources"));
        ensure!(
            after
                .iter()
                .all(|new| before.iter().any(|it| it.uid() == new.uid()))
        );
        for old in &before {
            let name = &old["metadata"]["name"];
            let change = changes(&answer).find(|it| it["resource"]["name"] == *name);
            let holder = pending
                .clone()
                .find(|it| it["name"] == *name)
                .map(|it| &it["heldBy"]);
            let done = match after.iter().find(|it| it.uid() == old.uid()) {
                None => Some("delete"),
                Some(_) if holder.is_some_and(Value::is_string) => Some("deleteHeld"),
                Some(new)
                    if new.items("/metadata/ownerReferences")
                        != old.items("/metadata/ownerReferences") =>
                {
                    Some("release")
                }
                Some(new) => (new.text(ROLE) != old.text(ROLE)).then_some("change"),
            };
            ensure!(
                done == change.map(|it| it.text("/action")),
                "{name}: {done:?}"
            );
            ensure!(
                holder == change.and_then(|it| it.get("heldBy")),
                "{name}: {holder:?}"
            );
        }
        Ok(())
    })
    .await?;
    Ok(answer)
}

#[tokio::test]
async fn a_burst_is_held_until_the_printed_line_is_added() -> Result<()> {
    let (cluster, platform) = (
        shared().await?,
        Platform::scoped("foreheld", Scope::Namespaced),
    );
    platform.populate(&cluster, 4, &["stays", "db"]).await?;
    let edited = platform.composition("main", [platform.config_map("stays")]);
    let lenient = preview(&cluster, &edited, &["--deletion-brake-threshold=4"]).await?;
    assert_eq!(lenient["summary"]["deleted"], 4, "{lenient}");

    let answer = apply_as_predicted(&cluster, &platform, &edited).await?;
    assert_eq!(answer["summary"]["held"], 4, "{answer}");

    let line = crossplane_e2e::parse_yaml(answer.text("/consentNeeded/0/annotation"))?.remove(0);
    let consented = merged(edited, &json!({"metadata": {"annotations": line}}));
    let answer = apply_as_predicted(&cluster, &platform, &consented).await?;
    assert_eq!(answer["summary"]["deleted"], 4, "{answer}");
    Ok(())
}

#[tokio::test]
async fn resources_are_renamed_kept_and_protected_as_predicted() -> Result<()> {
    let (cluster, platform) = (
        shared().await?,
        Platform::scoped("forekept", Scope::Namespaced),
    );
    let marked = |name, annotations: Value| {
        merged(
            platform.config_map(name),
            &json!({"base": {"metadata": {"annotations": annotations}}}),
        )
    };
    platform.install(&cluster).await?;
    let templates = [
        platform.config_map("db"),
        marked("data", json!({"crossplane.io/on-removal": "Keep"})),
        marked("vault", json!({"crossplane.io/prevent-destroy": "true"})),
    ];
    cluster
        .apply(&platform.composition("main", templates))
        .await?;
    let xr = cluster
        .apply(&platform.composite("one", json!({"value": "1"})))
        .await?;
    cluster
        .until_condition(&xr, "Ready", crate::support::READY)
        .await?;

    let careless = platform.composition("main", [platform.config_map("sql")]);
    let answer = preview(&cluster, &careless, &[]).await?;
    let offer = answer
        .items("/possibleRenames")
        .iter()
        .find(|it| it["from"] == "db");
    let line =
        crossplane_e2e::parse_yaml(offer.unwrap_or(&Value::Null).text("/annotation"))?.remove(0);

    let careful = platform.composition("main", [marked("sql", line)]);
    let answer = apply_as_predicted(&cluster, &platform, &careful).await?;
    let actions: Vec<_> = changes(&answer).map(|it| it.text("/action")).collect();
    assert_eq!(actions, ["deleteHeld", "release", "change"], "{answer}");
    Ok(())
}

#[tokio::test]
async fn what_an_edit_of_a_claim_drops_is_not_held() -> Result<()> {
    let (cluster, platform) = (shared().await?, Platform::new("foreasked"));
    platform.install(&cluster).await?;
    for name in ["large", "small"] {
        cluster
            .apply(&platform.composition(name, [platform.config_map(name)]))
            .await?;
    }
    let claim = |size: &str| {
        platform.claim(
            "one",
            json!({"value": "1", "compositionRef": {"name": format!("foreasked-{size}")}}),
        )
    };
    let applied = cluster.apply(&claim("large")).await?;
    cluster
        .until_condition(&applied, "Ready", crate::support::READY)
        .await?;

    let answer = preview(&cluster, &claim("small"), &["--deletion-brake-threshold=0"]).await?;
    assert_eq!(
        [&answer["summary"]["deleted"], &answer["summary"]["held"]],
        [1, 0],
        "{answer}"
    );
    cluster.apply(&claim("small")).await?;
    eventually("only the small ConfigMap to be left", || async {
        let all = platform.config_maps(&cluster).await?;
        ensure!(all.iter().map(|it| it.text(ROLE)).eq(["small"]));
        Ok(())
    })
    .await
}

//! Meeting a release that has fields which we lack. Its CRDs are ours with those fields added.

use anyhow::{Result, ensure};
use crossplane_e2e::{ObjectExt, Platform, Ref, Rig, Scope, crossplane, merged, run};
use crossplane_testkit::eventually;
use serde_json::{Value, json};

use crate::preflight::report;
use crate::rollback::{COMPOSITIONS, XRDS, crd, has, until_repaired, without};
use crate::support::ready_composite;

const SECRET: &str = "hunter2";

/// Merges a patch into the schemas of a CRD's `spec` and `status`.
async fn widen(rig: &Rig, crd: &Ref, parts: Value) -> Result<()> {
    let schema = json!({"schema": {"openAPIV3Schema": {"properties": parts}}});
    let stored = rig.get(crd).await?;
    let versions = stored.items("/spec/versions").iter();
    let versions: Value = versions.map(|it| merged(it.clone(), &schema)).collect();
    let patch = json!({"spec": {"versions": versions}});
    rig.patch(crd, patch).await.map(drop)
}

/// Writes a field as soon as the API server has taken up the schema that has it.
async fn set(rig: &Rig, target: &Ref, spec: Value) -> Result<()> {
    eventually("the new field", || async {
        let stored = rig.patch(target, json!({"spec": spec})).await?;
        ensure!(stored["spec"].to_string().contains(SECRET));
        Ok(())
    })
    .await
}

async fn generations(rig: &Rig) -> Result<Vec<Value>> {
    let crds = rig.list("apiextensions.k8s.io/v1", "CustomResourceDefinition");
    let generation = |it: &Value| it["metadata"]["generation"].clone();
    Ok(crds.await?.iter().map(generation).collect())
}

#[tokio::test]
async fn init_replaces_no_crd_while_a_field_would_be_lost_and_preflight_says_how_to_go_on()
-> Result<()> {
    let rig = Rig::start().await?;
    let leader = rig.leader(&[]).await?;
    let platform = Platform::scoped("newer", Scope::Namespaced);
    let composite = ready_composite(&rig, &platform, &["settings"]).await?;
    drop(leader);

    let text = json!({"type": "string"});
    rig.patch(&crd(XRDS), without(XRDS, &["versionMappings"])?)
        .await?;
    let fields =
        json!({"colour": text, "unused": text, "retries": {"type": "integer", "default": 3}});
    widen(
        &rig,
        &crd(COMPOSITIONS),
        json!({"spec": {"properties": fields}}),
    )
    .await?;
    let generated = Ref {
        name: "xapps.newer.example.org".into(),
        ..crd(XRDS)
    };
    let machinery = json!({
        "spec": {"properties": {"crossplane": {"properties": {"tier": text}}}},
        "status": {"properties": {"crossplane": {"description": "Another core's."}}},
    });
    widen(&rig, &generated, machinery).await?;
    let composition = Ref::new(
        "apiextensions.crossplane.io/v1",
        "Composition",
        "newer-main",
    );
    set(&rig, &composition, json!({"colour": SECRET})).await?;
    set(&rig, &composite, json!({"crossplane": {"tier": SECRET}})).await?;

    let (user, before) = (rig.server().kubeconfig(), generations(&rig).await?);
    let mut init = tokio::process::Command::from(crossplane()?);
    let output = init.args(["core", "init", "--kubeconfig"]).arg(user);
    let output = output.output().await?;
    let said = String::from_utf8([output.stdout, output.stderr].concat())?;
    ensure!(!output.status.success() && !said.contains(SECRET), said);
    assert_eq!(generations(&rig).await?, before);

    let found = report(user, "ours", &["dropped-fields"]).await?;
    let finding = &found["findings"][0];
    let objects = finding.items("/objects").iter();
    let lost: Vec<_> = objects
        .map(|it| [it.text("/name"), it.text("/detail")])
        .collect();
    let expected = [
        ["newer-main", "the field spec.colour"],
        ["shop", "the field spec.crossplane.tier"],
    ];
    assert_eq!(lost, expected);
    let (_, command) = finding.text("/remedy").split_once(": ").unwrap_or_default();
    let names = |[name, what]: [&str; 2]| said.contains(&format!("{name} uses {what}. "));
    ensure!(
        expected.into_iter().all(names) && said.contains(command),
        said
    );

    let script = format!("export KUBECONFIG=\"$0\" KUBECACHEDIR=\"$0.cache\"; {command}");
    run("sh", &["-c", &script, &user.to_string_lossy()]).await?;
    rig.init(&[]).await?;
    ensure!(!has(&rig, COMPOSITIONS, "colour").await?);
    let replaced = rig.get(&crd(COMPOSITIONS)).await?;
    ensure!(!replaced["metadata"].to_string().contains("allow-removal"));
    Ok(())
}

#[tokio::test]
async fn the_leader_repairs_no_crd_while_a_field_would_be_lost() -> Result<()> {
    let rig = Rig::start().await?;
    let leader = rig.leader(&[]).await?;
    let platform = Platform::new("newer");
    ready_composite(&rig, &platform, &["settings"]).await?;
    let xrd = Ref::of(&platform.xrd())?;

    // This is how far the guard lets a newer init come, since the Composition is in Resources mode.
    let spec = |fields| json!({"spec": {"properties": fields}});
    widen(
        &rig,
        &crd(XRDS),
        spec(json!({"colour": {"type": "string"}})),
    )
    .await?;
    set(&rig, &xrd, json!({"colour": SECRET})).await?;
    let mut stopped = spec(json!({"versionMappings": null}));
    stopped["spec"]["x-kubernetes-validations"] = Value::Null;
    widen(&rig, &crd(XRDS), stopped).await?;
    eventually("a warning", || async {
        let log = leader.process.stderr();
        ensure!(log.contains("uses the field spec.colour"), log);
        Ok(())
    })
    .await?;
    assert_eq!(rig.get(&xrd).await?["spec"]["colour"], SECRET);

    rig.patch(&xrd, json!({"spec": {"colour": null}})).await?;
    until_repaired(&rig).await
}

//! Each deletion is logged, recorded and counted with its cause.

use anyhow::{Result, ensure};
use crossplane_e2e::{ObjectExt, Platform, Ref, Rig, Role, merged};
use crossplane_testkit::eventually;
use crossplane_testkit::function::RequestExt;
use serde_json::json;

use crate::packages::object;
use crate::pipelines::{compose, config_maps};
use crate::support::set_value;

#[tokio::test]
async fn each_deletion_names_its_object_its_composite_and_what_has_changed() -> Result<()> {
    let (rig, [flag, _]) = (Rig::start().await?, Role::flags()?);
    let (leader, platform) = (rig.leader(&[&flag]).await?, Platform::new("trail"));
    let flags = Ref::new("v1", "ConfigMap", "flags").within("default");
    rig.apply(&object(&flags, json!({"data": {"keep": "yes"}})))
        .await?;
    let role = Role::new("trail", |request| {
        let wanted = [
            ("spec", request.composite()["spec"]["value"] == "1"),
            ("revision", request.settings()["keep"] == "yes"),
            (
                "input",
                request.required("flags")[0]["data"]["keep"] == "yes",
            ),
            ("composite", true),
        ];
        let names = wanted
            .iter()
            .filter(|(_, is_wanted)| *is_wanted)
            .map(|(name, _)| *name);
        Ok(config_maps(request, &names.collect::<Vec<_>>()))
    });
    let step = |keep: &str| {
        let required = json!({"requirementName": "flags", "apiVersion": "v1", "kind": "ConfigMap", "namespace": "default", "name": "flags"});
        let more =
            json!({"input": {"keep": keep}, "requirements": {"requiredResources": [required]}});
        merged(role.step(), &more)
    };
    let composite = compose(&rig, &platform, [step("yes")]).await?;

    for (cause, words) in [
        (
            "spec",
            "step \"trail\" no longer wants it, after an edit of the spec",
        ),
        (
            "revision",
            "after the move to CompositionRevision trail-main-",
        ),
        ("input", "after a change to ConfigMap flags in default"),
        ("composite", "the composite resource is deleted"),
    ] {
        let resource = rig.composed(&composite, cause).await?;
        match cause {
            "spec" => drop(set_value(&rig, &composite, "2").await?),
            "revision" => drop(rig.apply(&platform.pipeline("main", [step("no")])).await?),
            "input" => drop(rig.patch(&flags, json!({"data": {"keep": "no"}})).await?),
            _ => drop(rig.delete(&composite).await?),
        }
        let names_all = |text: &str| {
            [&resource.name, "XApp shop", words]
                .iter()
                .all(|it| text.contains(it))
        };
        eventually(&format!("the trail of the cause {cause}"), || async {
            let events = rig.list("v1", "Event").await?;
            let messages = events
                .iter()
                .map(|it| it.text("/message"))
                .collect::<Vec<_>>();
            ensure!(messages.iter().any(|it| names_all(it)), "{messages:#?}");
            let log = leader.process.stderr().replace("\\\"", "\"");
            ensure!(log.lines().filter(|it| names_all(it)).count() == 1, "{log}");
            let metrics = leader.endpoints.metrics().await?;
            let count = metrics.sum("crossplane_composed_deletions_total", &[("cause", cause)]);
            ensure!((count - 1.0).abs() < f64::EPSILON, "it has counted {count}");
            Ok(())
        })
        .await?;
    }
    Ok(())
}

//! Operations, and the two kinds that start them.

mod parents;

use anyhow::{Result, ensure};
use crossplane_api::protocol::function::Severity;
use crossplane_e2e::{ObjectExt, Ref, Rig, Role, merged, shared};
use crossplane_testkit::function::{Function, RequestExt, ResponseExt};
use crossplane_testkit::{Fault, eventually};
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::pipelines::calling;

const API: &str = "ops.crossplane.io/v1alpha1";
const SUCCEEDED: &str = "True/PipelineSuccess";

fn operation(name: &str, step: &Value) -> Value {
    json!({"apiVersion": API, "kind": "Operation", "metadata": {"name": name}, "spec": {"pipeline": [step]}})
}

fn config_map(name: &str, data: &Value) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, "namespace": "default"}, "data": data})
}

async fn until_calls(function: &Function, count: usize) -> Result<()> {
    eventually(&format!("{count} calls"), || async {
        ensure!(function.requests().len() >= count);
        Ok(())
    })
    .await
}

#[tokio::test]
async fn an_operation_applies_its_fields_once_and_reports_them() -> Result<()> {
    let cluster = shared().await?;
    let target = cluster
        .apply(&config_map("operated", &json!({"theirs": "1"})))
        .await?;
    let role = Role::new("operating", |request| {
        let mut response = request.reply().saying(Severity::Warning, "careful");
        response.output = Some((&json!({"count": 2})).into());
        Ok(response.wanting("edit", &config_map("operated", &json!({"ours": "2"}))))
    });
    let run = cluster.apply(&operation("operating", &role.step())).await?;
    let done = cluster
        .until_condition(&run, "Succeeded", SUCCEEDED)
        .await?;
    assert_eq!(
        done["status"]["pipeline"],
        json!([{"step": "operating", "output": {"count": 2}}])
    );
    assert_eq!(done.text("/status/appliedResourceRefs/0/name"), "operated");
    assert_eq!(done.state("ValidPipeline"), "True/ValidPipeline");
    cluster
        .until_warning(&run, &["operating", "careful"])
        .await?;

    let edited = cluster.get(&target).await?;
    assert_eq!(edited["data"], json!({"theirs": "1", "ours": "2"}));
    let manager = format!("ops.crossplane.io/operation/{}", done.uid());
    assert!(
        edited
            .items("/metadata/managedFields")
            .iter()
            .any(|it| it["manager"] == manager)
    );
    assert!(edited.items("/metadata/ownerReferences").is_empty());
    assert!(matches!(&role.requests()[..], [only] if only.observed.is_none()));
    Ok(())
}

#[tokio::test]
async fn an_operation_is_tried_as_often_as_its_limit_says() -> Result<()> {
    let cluster = shared().await?;
    let role = Role::new("hopeless", |request| {
        Ok((request
            .reply()
            .wanting("bad", &config_map("hopeless", &json!({"bad key": ""}))))
        .wanting("good", &config_map("hopeful", &json!({}))))
    });
    let limited = merged(
        operation("hopeless", &role.step()),
        &json!({"spec": {"retryLimit": 2}}),
    );
    let run = cluster.apply(&limited).await?;
    let failed = cluster
        .until_condition(&run, "Succeeded", "False/PipelineError")
        .await?;
    assert_eq!(
        (&failed["status"]["failures"], role.requests().len()),
        (&json!(2), 2)
    );
    let message = failed.message("Succeeded");
    assert!(
        message.contains("bad key") && message.contains("step \"hopeless\""),
        "{message}"
    );
    assert_eq!(failed.text("/status/appliedResourceRefs/0/name"), "hopeful");
    Ok(())
}

#[tokio::test]
async fn a_successor_finishes_an_interrupted_operation_and_repeats_no_finished_one() -> Result<()> {
    let (rig, quick, slow) = (
        Rig::start().await?,
        Function::start().await?,
        Function::start().await?,
    );
    let flags = [
        &quick.flag("quick"),
        &slow.flag("slow"),
        "--enable-operations",
    ];
    let (leader, standby) = (rig.leader(&flags).await?, rig.replica(&flags).await?);
    slow.answer_later(|_| std::future::pending());
    let interrupted = rig
        .apply(&operation("interrupted", &calling("slow")))
        .await?;
    until_calls(&slow, 1).await?;

    // The standby hears that the other has begun, and never that it has finished.
    let held = leader.proxy.inject(Fault::Hold, |it| {
        it.is_write() && it.json()["status"].to_string().contains("PipelineSuccess")
    });
    let finished = rig.apply(&operation("finished", &calling("quick"))).await?;
    held.struck().await?;
    let _deaf = (standby.proxy).inject(Fault::HoldAnswer, |it| {
        it.is_watch() && it.resource() == "operations"
    });
    // This also makes the held write a conflict.
    rig.patch(
        &finished,
        json!({"metadata": {"labels": {"edited": "yes"}}}),
    )
    .await?;
    held.lift();
    rig.until_condition(&finished, "Succeeded", SUCCEEDED)
        .await?;

    slow.answer(|request| {
        Ok(request
            .reply()
            .wanting("proof", &config_map("proof", &json!({}))))
    });
    leader.process.signal(Signal::KILL)?;
    let resumed = rig
        .until_condition(&interrupted, "Succeeded", SUCCEEDED)
        .await?;
    rig.get(&Ref::new("v1", "ConfigMap", "proof").within("default"))
        .await?;
    assert!(resumed["status"]["failures"].is_null());
    assert_eq!((quick.requests().len(), slow.requests().len()), (1, 2));
    Ok(())
}

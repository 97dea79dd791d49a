//! Functions that a pipeline's step pins by digest.

use anyhow::{Context, Result, ensure};
use crossplane_e2e::{Cluster, ObjectExt, Package, Platform, Ref, Rig, Scope, pkg, shared};
use crossplane_testkit::function::{Function, RequestExt};
use crossplane_testkit::{Registry, eventually};
use serde_json::{Value, json};

use super::{install, own};
use crate::pipelines::{calling, config_maps};
use crate::support::{SYNCED, authority, set_value, until_failed, until_reconciled};

/// Pushes a function as `acme/NAME:TAG`, and returns the step that pins it.
async fn pinning(registry: &Registry, tagged: &str, capability: &str) -> Result<Value> {
    let package =
        Package::new("Function").describing(&json!({"spec": {"capabilities": [capability]}}));
    let name = format!("acme/{tagged}");
    let reference = package.push(&registry.address(), &name).await?;
    let digest = package.image(&name).digest();
    Ok(json!({"step": "only", "function": format!("{reference}@{digest}")}))
}

/// Waits until the revision that a step pins has been read.
async fn revision_of(cluster: &Cluster, step: &Value) -> Result<Ref> {
    let (_, digest) = step
        .text("/function")
        .split_once('@')
        .context("no digest")?;
    eventually("the pinned revision", || async {
        let all = cluster
            .list("pkg.crossplane.io/v1", "FunctionRevision")
            .await?;
        let found = all
            .iter()
            .find(|it| it.text("/spec/image").ends_with(digest));
        let found = found.context("there is none")?;
        ensure!(
            found.condition("RevisionHealthy")["status"] == "True",
            "{found}"
        );
        Ref::of(found)
    })
    .await
}

/// Local mode runs no pods. So a healthy revision is paused, and given the address of a function of the test's.
async fn serve(cluster: &Cluster, revision: &Ref) -> Result<Function> {
    cluster.stand_in_for_pods(revision).await?;
    cluster
        .until_condition(revision, "RuntimeHealthy", "True/HealthyPackageRevision")
        .await?;
    let paused = json!({"metadata": {"annotations": {"crossplane.io/paused": "true"}}});
    cluster.patch(revision, paused).await?;
    cluster
        .until_condition(revision, "Synced", "False/ReconcilePaused")
        .await?;
    let function = Function::with_tls(&authority(cluster).await?, "localhost").await?;
    function.answer(|request| Ok(config_maps(request, &["settings"])));
    let endpoint = format!("dns:///localhost:{}", function.address().port());
    cluster
        .patch_status(revision, json!({"endpoint": endpoint}))
        .await?;
    Ok(function)
}

async fn resume(cluster: &Cluster, revision: &Ref) -> Result<Value> {
    let resumed = json!({"metadata": {"annotations": {"crossplane.io/paused": null}}});
    cluster.patch(revision, resumed).await
}

fn has_composed(function: &Function, name: &str, value: &str) -> bool {
    let composites = function.requests().into_iter().map(|it| it.composite());
    composites
        .into_iter()
        .any(|it| it.text("/metadata/name") == name && it.text("/spec/value") == value)
}

#[tokio::test]
async fn each_revision_of_a_composition_runs_its_own_digest_and_takes_it_along() -> Result<()> {
    let (cluster, registry) = (shared().await?, Registry::start().await?);
    let platform = Platform::scoped("pinning", Scope::Namespaced);
    let old = pinning(&registry, "pinning:v1", "composition").await?;
    let new = pinning(&registry, "pinning:v2", "composition").await?;
    platform.install(&cluster).await?;
    let composition = cluster
        .apply(&platform.pipeline("main", [old.clone()]))
        .await?;
    let first = revision_of(&cluster, &old).await?;
    let endpoint = format!("dns:///{}.crossplane-system:9443", first.name);
    assert_eq!(cluster.get(&first).await?["status"]["endpoint"], endpoint);
    cluster.get(&own("v1", "Service", &first.name)).await?;
    cluster
        .get(&own("v1", "Secret", &format!("{}-tls-server", first.name)))
        .await?;
    let before = serve(&cluster, &first).await?;

    let manual = json!({"value": "1", "crossplane": {"compositionUpdatePolicy": "Manual"}});
    let stays = cluster.apply(&platform.composite("stays", manual)).await?;
    let moves = cluster
        .apply(&platform.composite("moves", json!({"value": "1"})))
        .await?;
    for composite in [&stays, &moves] {
        until_reconciled(&cluster, composite, SYNCED).await?;
    }
    cluster
        .apply(&platform.pipeline("main", [new.clone()]))
        .await?;
    let second = revision_of(&cluster, &new).await?;
    let after = serve(&cluster, &second).await?;
    for composite in [&stays, &moves] {
        set_value(&cluster, composite, "2").await?;
        until_reconciled(&cluster, composite, SYNCED).await?;
    }
    assert!(has_composed(&before, "stays", "2") && !has_composed(&after, "stays", "2"));
    assert!(has_composed(&after, "moves", "2") && !has_composed(&before, "moves", "2"));

    let function = pkg("Function", "acme-pinning");
    let lists_both = |it: &Value| it.items("/status/externalRevisionRefs").len() == 2;
    cluster.until(&function, "to list both", lists_both).await?;
    cluster
        .until_condition(&function, "Healthy", "True/HealthyPackageRevision")
        .await?;

    // A name reaches neither of them.
    let other = Platform::scoped("pinned-by-name", Scope::Namespaced);
    let by_name = crate::pipelines::compose(&cluster, &other, [calling(&function.name)]).await?;
    until_failed(&cluster, &by_name, &["not installed"]).await?;

    for revision in [&first, &second] {
        resume(&cluster, revision).await?;
    }
    for composite in [&stays, &moves, &by_name] {
        cluster.delete(composite).await?;
        cluster.until_gone(composite).await?;
    }
    eventually("its deletion", || cluster.delete(&composition)).await?;
    for gone in [&first, &second, &function] {
        cluster.until_gone(gone).await?;
    }
    Ok(())
}

#[tokio::test]
async fn a_function_that_a_package_depends_on_outlives_the_pipeline_that_pinned_it() -> Result<()> {
    let (cluster, registry) = (shared().await?, Registry::start().await?);
    let platform = Platform::scoped("sharing", Scope::Namespaced);
    let step = pinning(&registry, "sharing:v1.0.0", "composition").await?;
    platform.install(&cluster).await?;
    let composition = cluster
        .apply(&platform.pipeline("main", [step.clone()]))
        .await?;
    let pinned = revision_of(&cluster, &step).await?;
    let function = pkg("Function", "acme-sharing");
    cluster.until_present(&function).await?;

    let source = format!("{}/acme/sharing", registry.address());
    let dependent = Package::new("Configuration").needing("Function", &[(&source, ">=v1.0.0")]);
    let dependent = install(
        &cluster,
        &registry,
        "Configuration",
        "sharer:v1",
        &dependent,
    )
    .await?;
    cluster.until_healthy(&dependent).await?;
    let own = cluster.until_established(&function).await?;
    assert_ne!(own, pinned);
    assert_eq!(
        cluster.get(&pinned).await?["spec"]["desiredState"],
        "Active"
    );

    cluster.delete(&composition).await?;
    cluster.until_gone(&pinned).await?;
    let lists_none = |it: &Value| it.items("/status/externalRevisionRefs").is_empty();
    let stored = cluster.until(&function, "to list none", lists_none).await?;
    assert!(stored.items("/metadata/ownerReferences").is_empty());
    assert_eq!(stored["status"]["currentRevision"], own.name);

    cluster.delete(&dependent).await?;
    cluster.until_gone(&dependent).await?;
    cluster
        .patch(&function, json!({"spec": {"package": null}}))
        .await?;
    cluster
        .until_false(&function, "Installed", &["no spec.package"])
        .await?;
    cluster
        .until_field(&own, "/spec/desiredState", "Inactive")
        .await
        .map(drop)
}

#[tokio::test]
async fn an_operation_waits_for_its_function_without_using_up_its_tries() -> Result<()> {
    let (cluster, registry) = (shared().await?, Registry::start().await?);
    let step = pinning(&registry, "operating:v1", "operation").await?;
    let spec = json!({"retryLimit": 1, "pipeline": [step]});
    let operation = json!({"apiVersion": "ops.crossplane.io/v1alpha1", "kind": "Operation", "metadata": {"name": "pinning"}, "spec": spec});
    let operation = cluster.apply(&operation).await?;
    let revision = revision_of(&cluster, &step).await?;
    let waiting = cluster
        .until_false(&operation, "Synced", &["Waiting for", &revision.name])
        .await?;
    assert_eq!(waiting["status"]["failures"], Value::Null);

    let paused = json!({"metadata": {"annotations": {"crossplane.io/paused": "true"}}});
    cluster.patch(&revision, paused).await?;
    let mut status = cluster
        .until_condition(&revision, "Synced", "False/ReconcilePaused")
        .await?["status"]
        .take();
    let function = Function::with_tls(&authority(&cluster).await?, "localhost").await?;
    function.answer(|request| Ok(request.reply()));
    status["endpoint"] = format!("dns:///localhost:{}", function.address().port()).into();
    for condition in status["conditions"].as_array_mut().into_iter().flatten() {
        condition["status"] = "True".into();
    }
    cluster.patch_status(&revision, status).await?;
    cluster
        .until_condition(&operation, "Succeeded", "True/PipelineSuccess")
        .await?;

    resume(&cluster, &revision).await?;
    cluster.delete(&operation).await?;
    cluster.until_gone(&revision).await
}

#[tokio::test]
async fn a_step_is_refused_without_a_digest_and_not_followed_without_the_flag() -> Result<()> {
    let (cluster, platform) = (
        shared().await?,
        Platform::scoped("mispinned", Scope::Namespaced),
    );
    let image = format!("127.0.0.1:1/acme/none@sha256:{}", "0".repeat(64));
    platform.install(&cluster).await?;
    for (step, words) in [
        (json!({"step": "a"}), "either function or functionRef"),
        (
            json!({"step": "a", "function": image, "functionRef": {"name": "f"}}),
            "either function or functionRef",
        ),
        (
            json!({"step": "a", "function": "127.0.0.1:1/acme/none:v1"}),
            "REGISTRY/REPOSITORY@sha256:DIGEST",
        ),
    ] {
        let refusal = cluster.apply_now(&platform.pipeline("main", [step])).await;
        let refusal = format!("{:#}", refusal.err().context("it was accepted")?);
        assert!(refusal.contains(words), "{refusal}");
    }

    let rig = Rig::start().await?;
    let _leader = rig.leader(&[]).await?;
    let step = json!({"step": "a", "function": image});
    let composite = crate::pipelines::compose(&rig, &platform, [step]).await?;
    until_failed(&rig, &composite, &["--enable-pipeline-oci-references"]).await?;
    assert!(
        rig.list("pkg.crossplane.io/v1", "FunctionRevision")
            .await?
            .is_empty()
    );
    Ok(())
}

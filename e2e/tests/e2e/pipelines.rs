//! Compositions that are pipelines of functions.

mod failures;
mod requirements;

use anyhow::{Result, ensure};
use crossplane_api::protocol::function::credentials::Source;
use crossplane_api::protocol::function::{
    Condition, Ready, RunFunctionRequest, RunFunctionResponse, Severity, Status, Target,
};
use crossplane_e2e::{
    Cluster, ObjectExt, Platform, Ref, Rig, Role, Scope, Standalone, merged, shared,
};
use crossplane_testkit::eventually;
use crossplane_testkit::function::{Function, RequestExt, ResponseExt};
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::{
    READY, SYNCED, authority, ready_composite, set_value, until_failed, until_reconciled,
};

/// A response with these ConfigMaps, each as [`Platform::config_map`] would make it.
pub fn config_maps(request: &RunFunctionRequest, names: &[&str]) -> RunFunctionResponse {
    let xr = request.composite();
    let (namespace, _) = xr.text("/apiVersion").split_once('.').unwrap_or_default();
    names.iter().fold(request.reply(), |response, name| {
        let data = json!({"template": name, "value": xr.text("/spec/value")});
        let metadata = json!({"namespace": namespace});
        response.wanting(
            name,
            &json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}),
        )
    })
}

/// A step that calls a function with no input.
pub fn calling(function: &str) -> Value {
    json!({"step": "only", "functionRef": {"name": function}})
}

/// Installs a platform whose Composition `main` has these steps, and creates the XR `shop`.
pub async fn compose(
    cluster: &Cluster,
    platform: &Platform,
    steps: impl IntoIterator<Item = Value>,
) -> Result<Ref> {
    platform.install(cluster).await?;
    cluster.apply(&platform.pipeline("main", steps)).await?;
    cluster
        .apply(&platform.composite("shop", json!({"value": "1"})))
        .await
}

#[tokio::test]
async fn steps_hand_on_their_work_and_reach_the_composite_and_its_claim() -> Result<()> {
    let (cluster, platform) = (shared().await?, Platform::new("handing"));
    platform.install(&cluster).await?;
    let secret = json!({"name": "login", "namespace": "handing"});
    cluster.apply(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": secret, "stringData": {"user": "ada"}})).await?;
    let first = Role::new("handing-first", |request| {
        let Some(Source::CredentialData(login)) = &request.credentials["login"].source else {
            unreachable!("there is no other source");
        };
        let mut response = config_maps(request, &["settings"]);
        response.context =
            Some((&json!({"user": String::from_utf8_lossy(&login.data["user"])})).into());
        Ok(response)
    });
    let second = Role::new("handing-second", |request| {
        let context = request
            .context
            .clone()
            .unwrap_or_default()
            .to_json()
            .unwrap_or_default();
        let mut response = request.reply().saying(Severity::Warning, "mind the gap");
        response.results[0].set_target(Target::CompositeAndClaim);
        let note = (request.composite()["spec"]["value"] == "1").then_some("first");
        let desired = json!({"spec": {"value": "forged"}, "status": {"value": context["user"], "note": note}});
        response.composite().resource = Some((&desired).into());
        response
            .composite()
            .connection_details
            .insert("port".into(), "5432".into());
        response.conditions.push(Condition {
            r#type: "Checked".into(),
            status: Status::ConditionTrue.into(),
            reason: "Fine".into(),
            target: Some(Target::CompositeAndClaim.into()),
            message: None,
        });
        Ok(response)
    });
    let credentials =
        json!({"credentials": [{"name": "login", "source": "Secret", "secretRef": secret}]});
    let pipeline = platform.pipeline("main", [merged(first.step(), &credentials), second.step()]);
    cluster
        .apply(&merged(
            pipeline,
            &json!({"spec": {"writeConnectionSecretsToNamespace": "handing"}}),
        ))
        .await?;
    let spec = json!({"value": "1", "writeConnectionSecretToRef": {"name": "details"}});
    let claim = cluster.apply(&platform.claim("shop", spec)).await?;

    let ready = cluster.until_condition(&claim, "Ready", READY).await?;
    assert_eq!(
        (ready.text("/status/value"), &*ready.state("Checked")),
        ("ada", "True/Fine")
    );
    let details = cluster
        .until_present(&Ref::new("v1", "Secret", "details").within("handing"))
        .await?;
    assert_eq!(details.secret("port").as_deref(), Some("5432"));
    let composite = cluster.composite_of(&claim).await?;
    cluster
        .until_warning(&composite, &["handing-second", "mind the gap"])
        .await?;
    cluster.until_warning(&claim, &["mind the gap"]).await?;
    assert!(second.requests().iter().all(|it| it.credentials.is_empty()));
    let stored = cluster.get(&composite).await?;
    assert_eq!(
        (stored.text("/spec/value"), stored.text("/status/note")),
        ("1", "first")
    );

    // A field that is no longer wanted goes, and a changed Secret needs no poll.
    set_value(&cluster, &claim, "2").await?;
    cluster
        .until(&composite, "to lose its note", |it| {
            it["status"]["note"].is_null()
        })
        .await?;
    let login = Ref::new("v1", "Secret", "login").within("handing");
    cluster
        .patch(&login, json!({"stringData": {"user": "grace"}}))
        .await?;
    cluster
        .until_field(&composite, "/status/value", "grace")
        .await
        .map(drop)
}

#[tokio::test]
async fn a_composite_moves_from_templates_to_a_pipeline_with_nothing_made_again() -> Result<()> {
    let (cluster, platform) = (shared().await?, Platform::new("migrant"));
    let composite = ready_composite(&cluster, &platform, &["kept", "dropped"]).await?;
    let kept = cluster.composed(&composite, "kept").await?;
    let (dropped, before) = (
        cluster.composed(&composite, "dropped").await?,
        cluster.get(&kept).await?,
    );

    let role = Role::new("migrant", |request| Ok(config_maps(request, &["kept"])));
    cluster
        .apply(&platform.pipeline("main", [role.step()]))
        .await?;
    let has_one_manager = |it: &Value| matches!(it.items("/metadata/managedFields"), [only] if only["operation"] == "Apply");
    cluster
        .until(&kept, "to have one manager", has_one_manager)
        .await?;

    // So a field that a template wrote goes when the pipeline drops it.
    role.change(|request| {
        let without_value =
            json!({"apiVersion": "v1", "kind": "ConfigMap", "data": {"template": "kept"}});
        Ok(request.reply().wanting("kept", &without_value))
    });
    set_value(&cluster, &composite, "2").await?;
    let after = cluster
        .until_field(&kept, "/data", json!({"template": "kept"}))
        .await?;
    assert_eq!(after.uid(), before.uid());
    cluster.until_gone(&dropped).await?;
    cluster
        .until(&composite, "to refer to one", |it| {
            it.resource_refs() == [kept.clone()]
        })
        .await?;
    assert_eq!(platform.config_maps(&cluster).await?.len(), 1);
    Ok(())
}

#[tokio::test]
async fn a_composite_that_is_ready_once_its_resources_exist_has_its_status_written_once()
-> Result<()> {
    let (rig, function) = (Rig::start().await?, Function::start().await?);
    function.answer(|request| {
        let mut response = config_maps(request, &["a"]);
        let seen = request.observed.iter().map(|it| it.resources.len());
        if seen.sum::<usize>() == 0 {
            for resource in response
                .desired
                .iter_mut()
                .flat_map(|it| it.resources.values_mut())
            {
                resource.set_ready(Ready::Unspecified);
            }
        }
        Ok(response)
    });
    let leader = rig.leader(&[&function.flag("f")]).await?;
    let platform = Platform::scoped("prompt", Scope::Namespaced);
    platform.install(&rig).await?;
    rig.apply(&platform.pipeline("main", [calling("f")]))
        .await?;
    // The first may have to wait for the Composition's revision.
    for name in ["first", "second"] {
        let composite = rig
            .apply(&platform.composite(name, json!({"value": "1"})))
            .await?;
        rig.until_condition(&composite, "Ready", READY).await?;
    }
    let writes = leader.writes();
    let of_status = writes
        .iter()
        .filter(|it| it.path().ends_with("/second/status"));
    assert_eq!(of_status.count(), 1, "{writes:#?}");
    Ok(())
}

#[tokio::test]
async fn a_ttl_runs_the_pipeline_again_and_an_unchanged_answer_writes_nothing() -> Result<()> {
    let (rig, function) = (Rig::start().await?, Function::start().await?);
    function.answer(|request| {
        let mut response = config_maps(request, &["a", "b"]).lasting(1);
        response.composite().resource = Some((&json!({"status": {"value": "fixed"}})).into());
        Ok(response)
    });
    let flags = [&function.flag("f"), "--min-poll-interval=100ms"];
    let (leader, standby) = (rig.leader(&flags).await?, rig.replica(&flags).await?);
    let platform = Platform::scoped("lasting", Scope::Namespaced);
    let composite = compose(&rig, &platform, [calling("f")]).await?;
    rig.until_condition(&composite, "Ready", READY).await?;

    let three_more_runs = async || {
        let before = function.requests().len();
        eventually("three runs", || async {
            ensure!(function.requests().len() >= before + 3);
            Ok(())
        })
        .await
    };
    let counts = async |replica: &Standalone| {
        let metrics = replica.endpoints.metrics().await?;
        let count = |it| metrics.sum(&format!("crossplane_composite_resource_{it}"), &[]);
        anyhow::Ok(["exists", "ready", "synced"].map(count))
    };
    three_more_runs().await?;
    assert_eq!(
        [counts(&leader).await?, counts(&standby).await?],
        [[1.0; 3], [0.0; 3]]
    );
    let labels = [
        ("function_name", "f"),
        ("grpc_code", "OK"),
        ("result_severity", "Normal"),
    ];
    assert!(
        leader
            .endpoints
            .metrics()
            .await?
            .sum("function_run_function_response_total", &labels)
            >= 3.0
    );

    leader.proxy.clear();
    three_more_runs().await?;
    leader.process.signal(Signal::TERM)?;
    standby.until_leading(true).await?;
    three_more_runs().await?;
    let writes = [leader.writes(), standby.writes()].concat();
    assert!(writes.is_empty(), "{writes:#?}");
    Ok(())
}

#[tokio::test]
async fn an_installed_function_is_called_over_mutual_tls_if_it_has_the_capability() -> Result<()> {
    let (cluster, platform) = (
        shared().await?,
        Platform::scoped("installed", Scope::Namespaced),
    );
    let function = Function::with_tls(&authority(&cluster).await?, "localhost").await?;
    function.answer(|request| Ok(config_maps(request, &["settings"])));
    let composite = compose(&cluster, &platform, [calling("by-hand")]).await?;
    until_failed(
        &cluster,
        &composite,
        &["step \"only\"", "by-hand", "not installed"],
    )
    .await?;

    // Local mode runs no pods. The revision is paused, so its status stays as it is written here.
    let metadata = json!({
        "name": "by-hand-1",
        "labels": {"pkg.crossplane.io/package": "by-hand"},
        "annotations": {"crossplane.io/paused": "true"},
    });
    let spec = json!({"desiredState": "Active", "image": "example.org/by-hand:v1", "revision": 1});
    let revision = json!({"apiVersion": "pkg.crossplane.io/v1", "kind": "FunctionRevision", "metadata": metadata, "spec": spec});
    let revision = cluster.apply(&revision).await?;
    let endpoint = format!("dns:///localhost:{}", function.address().port());
    cluster
        .patch_status(
            &revision,
            json!({"endpoint": endpoint, "capabilities": ["operation"]}),
        )
        .await?;
    let failed = until_failed(&cluster, &composite, &["capability \"composition\""]).await?;
    let chosen = failed.machinery().text("/compositionRevisionRef/name");
    let chosen = Ref::new(
        "apiextensions.crossplane.io/v1",
        "CompositionRevision",
        chosen,
    );
    cluster
        .until_condition(&chosen, "ValidPipeline", "False/MissingCapabilities")
        .await?;
    assert!(function.requests().is_empty());

    cluster
        .patch_status(&revision, json!({"capabilities": ["composition"]}))
        .await?;
    cluster
        .until_condition(&chosen, "ValidPipeline", "True/ValidPipeline")
        .await?;
    until_reconciled(&cluster, &composite, SYNCED).await?;
    cluster.composed(&composite, "settings").await.map(drop)
}

#[tokio::test]
async fn a_response_of_eleven_megabytes_works() -> Result<()> {
    let (cluster, platform) = (
        shared().await?,
        Platform::scoped("bulky", Scope::Namespaced),
    );
    let bulky = Role::new("bulky", |request| {
        let mut response = request.reply();
        response.context = Some((&json!({"bulk": "x".repeat(11_000_000)})).into());
        Ok(response)
    });
    let next = Role::new("bulky-next", |request| {
        let context = request
            .context
            .clone()
            .unwrap_or_default()
            .to_json()
            .unwrap_or_default();
        Ok(config_maps(
            request,
            &[&context.text("/bulk").len().to_string()],
        ))
    });
    let composite = compose(&cluster, &platform, [bulky.step(), next.step()]).await?;
    cluster.composed(&composite, "11000000").await?;
    cluster.delete(&composite).await.map(drop)
}

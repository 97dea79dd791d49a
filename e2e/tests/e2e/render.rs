//! `crossplane internal render`, as upstream's CLI runs it.

use std::process::Stdio;

use anyhow::{Context, Result, bail};
use crossplane_api::protocol::function::resource_selector::Match;
use crossplane_api::protocol::function::{ResourceSelector, Severity};
use crossplane_api::protocol::render::render_request::Input;
use crossplane_api::protocol::render::render_response::Output;
use crossplane_api::protocol::render::{
    CompositeInput, CompositeOutput, CronOperationInput, FunctionInput, OperationInput,
    RenderRequest, RenderResponse, RequestMeta,
};
use crossplane_api::protocol::{Message, Struct, Timestamp};
use crossplane_e2e::{ObjectExt, Platform, Ref, Scope, crossplane, merged};
use crossplane_testkit::function::{Function, RequestExt, ResponseExt};
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;

use crate::pipelines::{calling, config_maps};

/// The exit code, the answer and the error message.
async fn run(bytes: &[u8]) -> Result<(Option<i32>, Option<Output>, String)> {
    let mut child = tokio::process::Command::from(crossplane()?)
        .args(["internal", "render"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()?;
    child
        .stdin
        .take()
        .context("no input")?
        .write_all(bytes)
        .await?;
    let ended = child.wait_with_output().await?;
    let answer = RenderResponse::decode(&*ended.stdout)?.output;
    Ok((
        ended.status.code(),
        answer,
        String::from_utf8(ended.stderr)?,
    ))
}

fn request(input: Input) -> Vec<u8> {
    request_with(input, &[])
}

fn request_with(input: Input, features: &[i32]) -> Vec<u8> {
    RenderRequest {
        input: Some(input),
        meta: Some(RequestMeta {
            features: features.to_vec(),
        }),
    }
    .encode_to_vec()
}

async fn composite(input: &CompositeInput, expected_code: i32) -> Result<CompositeOutput> {
    match run(&request(Input::Composite(input.clone()))).await? {
        (Some(code), Some(Output::Composite(output)), _) if code == expected_code => Ok(output),
        other => bail!("{other:?}"),
    }
}

fn located(function: &Function) -> Vec<FunctionInput> {
    vec![FunctionInput {
        name: "f".into(),
        address: function.address().to_string(),
    }]
}

fn input(platform: &Platform, function: &Function) -> CompositeInput {
    CompositeInput {
        composite_resource: Some((&platform.composite("shop", json!({"value": "1"}))).into()),
        composition: Some((&platform.pipeline("main", [calling("f")])).into()),
        functions: located(function),
        ..CompositeInput::default()
    }
}

fn tree(object: Option<&Struct>) -> Result<Value> {
    Ok(object.context("it is not there")?.to_json()?)
}

#[tokio::test]
async fn a_composite_is_rendered_as_it_would_be_composed() -> Result<()> {
    let (platform, function) = (
        Platform::scoped("drawn", Scope::Namespaced),
        Function::start().await?,
    );
    function.answer(|request| Ok(config_maps(request, &["old"]).saying(Severity::Normal, "fine")));
    let mut input = input(&platform, &function);
    let first = composite(&input, 0).await?;
    let (xr, old) = (
        tree(first.composite_resource.as_ref())?,
        tree(first.composed_resources.first())?,
    );
    // The UUID of version 5 that upstream makes up for this XR, and the name that follows from it.
    assert_eq!(
        (
            old.text("/metadata/ownerReferences/0/uid"),
            old.text("/metadata/name")
        ),
        ("6e02d2f6-64cb-50b5-bf8b-19f25bd9279d", "shop-7da8e296780a")
    );
    assert_eq!(xr.resource_refs(), [Ref::of(&old)?]);
    assert_eq!(xr.state("Ready"), "True/Available");
    assert_eq!(
        xr["metadata"],
        json!({"name": "shop", "namespace": "drawn"})
    );
    assert_eq!(first.events[0].message, "Pipeline step \"only\": fine");

    function.answer(|request| Ok(config_maps(request, &["new"])));
    input
        .observed_resources
        .clone_from(&first.composed_resources);
    let second = composite(&input, 0).await?;
    assert_eq!(
        (second.composed_resources.len(), second.deleted_resources),
        (1, first.composed_resources)
    );

    let legacy = Platform::new("drawn");
    let input = CompositeInput {
        composite_resource_definition: Some((&legacy.xrd()).into()),
        ..self::input(&legacy, &function)
    };
    let xr = tree(composite(&input, 0).await?.composite_resource.as_ref())?;
    assert_eq!(xr.text("/spec/resourceRefs/0/namespace"), "drawn");
    Ok(())
}

#[tokio::test]
async fn a_given_uid_stays_and_references_have_upstreams_order_in_each_scope() -> Result<()> {
    let function = Function::start().await?;
    function.answer(|request| Ok(config_maps(request, &["db", "db-replica"])));
    let owner = json!({"apiVersion": "prod.example.org/v1", "kind": "XApp", "name": "shop", "uid": "given", "controller": true});
    let observed = ["db", "db-replica"].map(|name| {
        let annotations = json!({"crossplane.io/composition-resource-name": name});
        let metadata = json!({"namespace": "prod", "name": name, "annotations": annotations, "ownerReferences": [owner]});
        Struct::from(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}))
    });
    for (scope, expected) in [
        (Scope::Namespaced, ["db", "db-replica"]),
        (Scope::Cluster, ["db-replica", "db"]),
        (Scope::LegacyCluster, ["db-replica", "db"]),
    ] {
        let platform = Platform::scoped("prod", scope);
        let mut input = CompositeInput {
            observed_resources: observed.to_vec(),
            composite_resource_definition: Some((&platform.xrd()).into()),
            ..input(&platform, &function)
        };
        let (code, _, message) = run(&request(Input::Composite(input.clone()))).await?;
        assert!(
            code == Some(1) && message.contains("has a controller"),
            "{message}"
        );

        let mut xr = platform.composite("shop", json!({}));
        xr["metadata"]["uid"] = "given".into();
        input.composite_resource = Some((&xr).into());
        let xr = tree(composite(&input, 0).await?.composite_resource.as_ref())?;
        let entries = xr.machinery().items("/resourceRefs");
        let names: Vec<_> = entries.iter().map(|it| it.text("/name")).collect();
        assert_eq!(names, expected, "{scope:?}");
        assert_eq!(
            entries[0]["namespace"].is_null(),
            scope == Scope::Namespaced
        );
        assert_eq!(
            xr["spec"]["crossplane"].is_null(),
            scope == Scope::LegacyCluster
        );
    }
    Ok(())
}

#[tokio::test]
async fn nothing_waits_for_its_dependencies_and_a_hold_is_a_warning() -> Result<()> {
    let (platform, function) = (
        Platform::scoped("ordered", Scope::Namespaced),
        Function::start().await?,
    );
    function.answer(|request| {
        let map = |annotations| json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"annotations": annotations}});
        let db = map(json!({"crossplane.io/depends-on": "network", "crossplane.io/prevent-destroy": "true"}));
        Ok(request.reply().wanting("network", &map(json!({}))).wanting("db", &db))
    });
    let mut input = input(&platform, &function);
    input.observed_resources = composite(&input, 0).await?.composed_resources;
    assert_eq!(input.observed_resources.len(), 2);

    function.answer(|request| Ok(config_maps(request, &["network"])));
    let output = composite(&input, 0).await?;
    assert_eq!(
        (output.deleted_resources.len(), &*output.events[0].reason),
        (0, "DeletionHeld")
    );
    Ok(())
}

#[tokio::test]
async fn a_deleted_composite_follows_its_deletion_policy_if_the_feature_is_asked_for() -> Result<()>
{
    let (platform, function) = (
        Platform::scoped("ending", Scope::Namespaced),
        Function::start().await?,
    );
    function.answer(|request| Ok(config_maps(request, &["db", "network"])));
    let mut input = input(&platform, &function);
    input.observed_resources = composite(&input, 0).await?.composed_resources;
    let deleted = json!({"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}});
    input.composite_resource =
        Some((&merged(tree(input.composite_resource.as_ref())?, &deleted)).into());
    function.answer(|request| Ok(config_maps(request, &["backup", "network"])));

    for (policy, features, expected) in [
        ("Pipeline", &[][..], [0, 0]),
        ("Pipeline", &[1], [2, 1]),
        ("Foreground", &[1], [0, 2]),
        ("Background", &[1], [0, 0]),
    ] {
        let composition = merged(
            tree(input.composition.as_ref())?,
            &json!({"spec": {"deletionPolicy": policy}}),
        );
        input.composition = Some((&composition).into());
        let ended = run(&request_with(Input::Composite(input.clone()), features)).await?;
        let (Some(0), Some(Output::Composite(output)), _) = ended else {
            bail!("{policy}: {ended:?}");
        };
        let counts = [
            output.composed_resources.len(),
            output.deleted_resources.len(),
        ];
        assert_eq!(counts, expected, "{policy} with {features:?}");
    }
    Ok(())
}

#[tokio::test]
async fn a_fatal_result_still_says_what_the_function_needs() -> Result<()> {
    let (platform, function) = (
        Platform::scoped("needy", Scope::Namespaced),
        Function::start().await?,
    );
    function.answer(|request| {
        let mut response = config_maps(request, &["settings"]);
        let selector = ResourceSelector {
            api_version: "v1".into(),
            kind: "Namespace".into(),
            r#match: Some(Match::MatchName("home".into())),
            namespace: None,
        };
        response
            .requirements
            .get_or_insert_default()
            .resources
            .insert("home".into(), selector);
        let is_missed = request
            .required_resources
            .get("home")
            .is_some_and(|it| it.items.is_empty());
        Ok(if is_missed {
            response.saying(Severity::Fatal, "homeless")
        } else {
            response
        })
    });
    let mut input = input(&platform, &function);
    let partial = composite(&input, 3).await?;
    let asked = json!({"apiVersion": "v1", "kind": "Namespace", "matchName": "home"});
    assert_eq!(
        (partial.required_resources, partial.composed_resources),
        (vec![(&asked).into()], Vec::new())
    );

    let home = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "home"}});
    input.required_resources.push((&home).into());
    assert_eq!(composite(&input, 0).await?.composed_resources.len(), 1);
    Ok(())
}

#[tokio::test]
async fn a_scheduled_operation_is_made_and_run() -> Result<()> {
    let function = Function::start().await?;
    let wanted = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "made"}});
    let applied = Struct::from(&wanted);
    function.answer(move |request| Ok(request.reply().wanting("space", &wanted)));
    let cron = json!({"metadata": {"name": "daily"}, "spec": {"operationTemplate": {"spec": {"mode": "", "pipeline": [calling("f")]}}}});
    let scheduled = CronOperationInput {
        cron_operation: Some((&cron).into()),
        scheduled_time: Some(Timestamp {
            seconds: 60,
            nanos: 0,
        }),
    };
    let (_, Some(Output::CronOperation(made)), _) =
        run(&request(Input::CronOperation(scheduled))).await?
    else {
        bail!("no Operation was made");
    };
    let input = OperationInput {
        operation: made.operation,
        functions: located(&function),
        ..OperationInput::default()
    };
    let (Some(0), Some(Output::Operation(ran)), _) = run(&request(Input::Operation(input))).await?
    else {
        bail!("it was not run");
    };
    let operation = tree(ran.operation.as_ref())?;
    assert_eq!(
        (
            operation.text("/metadata/name"),
            &*operation.state("Succeeded")
        ),
        ("daily-60", "True/PipelineSuccess")
    );
    assert_eq!(ran.applied_resources, [applied]);
    Ok(())
}

#[tokio::test]
async fn a_bad_request_gets_its_cause_and_no_answer() -> Result<()> {
    let (platform, function) = (
        Platform::scoped("wrong", Scope::Namespaced),
        Function::start().await?,
    );
    function.answer(|request| Ok(request.reply().wanting("odd", &json!({"apiVersion": "v1"}))));
    let edited = |edit: &dyn Fn(&mut CompositeInput)| {
        let mut input = input(&platform, &function);
        edit(&mut input);
        request(Input::Composite(input))
    };
    let stray = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s", "namespace": "elsewhere"}});
    let other = merged(
        platform.xrd(),
        &json!({"spec": {"names": {"kind": "XOther"}}}),
    );
    let templates = platform.composition("main", [platform.config_map("a")]);
    for (bytes, cause) in [
        (Vec::new(), "has no input"),
        (b"apiVersion: v1\n".to_vec(), "not a protobuf RenderRequest"),
        (
            request_with(Input::Composite(input(&platform, &function)), &[42]),
            "feature 42, which is not supported",
        ),
        (edited(&|_| {}), "odd: it has no kind"),
        (edited(&|it| it.composition = None), "has no Composition"),
        (
            edited(&|it| it.composition = Some((&templates).into())),
            "only a pipeline",
        ),
        (
            edited(&|it| it.functions.clear()),
            "not among the given functions",
        ),
        (
            edited(&|it| it.functions[0].address = "nowhere".into()),
            "HOST:PORT",
        ),
        (
            edited(&|it| it.observed_resources.push((&stray).into())),
            "Secret elsewhere/s is not in",
        ),
        (
            edited(&|it| it.composite_resource_definition = Some((&other).into())),
            "defines XOther",
        ),
    ] {
        let (code, answer, message) = run(&bytes).await?;
        assert!(
            code == Some(1) && answer.is_none() && message.contains(cause),
            "{cause}: {message}"
        );
    }
    Ok(())
}

//! A pipeline that goes wrong says where, deletes nothing, and holds up no other.

use anyhow::{Result, ensure};
use crossplane_api::protocol::function::resource_selector::Match;
use crossplane_api::protocol::function::{Ready, ResourceSelector, RunFunctionRequest, Severity};
use crossplane_e2e::{ObjectExt, Platform, Ref, Rig, Role, Scope, shared};
use crossplane_testkit::function::{Answer, Function, RequestExt, ResponseExt, Status};
use crossplane_testkit::{Fault, eventually};
use serde_json::json;
use tokio::sync::watch;

use super::{calling, compose, config_maps};
use crate::support::{READY, SYNCED, set_value, until_failed, until_reconciled};

const FIVE: [&str; 5] = ["a", "b", "c", "d", "e"];

type Flaw = fn(&RunFunctionRequest) -> Option<Answer>;

/// Each wants none of the five resources, or never answers.
const FLAWS: [(Flaw, &[&str]); 7] = [
    (
        |_| Some(Err(Status::internal("out of luck"))),
        &["Internal", "out of luck"],
    ),
    (
        |it| Some(Ok(it.reply().saying(Severity::Fatal, "no way"))),
        &["fatal", "no way"],
    ),
    (|_| None, &["did not answer within 3s"]),
    (
        |it| {
            Some(Ok(it
                .reply()
                .wanting("big", &json!({"data": "x".repeat(2_000_000)}))))
        },
        &["response has 20000", "limit is 1048576"],
    ),
    (
        |it| {
            Some(Ok(it.reply().wanting(
                "deep",
                &(0..130).fold(json!(1), |it, _| json!({"a": it})),
            )))
        },
        &["\"deep\"", "128 levels"],
    ),
    (
        |it| Some(Ok(it.reply().wanting("odd", &json!({"apiVersion": "v1"})))),
        &["odd: it has no kind"],
    ),
    (
        |request| {
            let mut response = request.reply();
            let selector = ResourceSelector {
                api_version: "v1".into(),
                kind: "Namespace".into(),
                r#match: Some(Match::MatchName("default".into())),
                namespace: None,
            };
            let name = request
                .required_resources
                .keys()
                .fold("x".to_owned(), |it, last| it + last);
            response
                .requirements
                .get_or_insert_default()
                .resources
                .insert(name, selector);
            Some(Ok(response))
        },
        &["still changing after 6 calls"],
    ),
];

#[tokio::test]
async fn each_flaw_names_its_step_deletes_nothing_and_clears_by_itself() -> Result<()> {
    let (rig, function) = (Rig::start().await?, Function::start().await?);
    let limits = [
        &function.flag("f"),
        "--function-timeout=3s",
        "--max-function-message-size=1Mi",
    ];
    let leader = rig.leader(&limits).await?;
    let mend = || function.answer(|request| Ok(config_maps(request, &FIVE)));
    mend();
    let platform = Platform::scoped("flawed", Scope::Namespaced);
    let composite = compose(&rig, &platform, [calling("f")]).await?;
    let references = rig
        .until_condition(&composite, "Ready", READY)
        .await?
        .resource_refs();
    assert_eq!(references.len(), 5);

    for (round, (flaw, words)) in FLAWS.into_iter().enumerate() {
        function.answer_later(move |request| async move {
            match flaw(&request) {
                Some(answer) => answer,
                None => std::future::pending().await,
            }
        });
        set_value(&rig, &composite, &format!("round {round}")).await?;
        let failed = until_failed(&rig, &composite, &[words, &["step \"only\""]].concat()).await?;
        assert_eq!(failed.resource_refs(), references, "{words:?}");
        mend();
        until_reconciled(&rig, &composite, SYNCED).await?;
    }
    drop(function);
    set_value(&rig, &composite, "last").await?;
    let failed = until_failed(
        &rig,
        &composite,
        &["step \"only\"", "cannot reach it", "refused"],
    )
    .await?;
    assert_eq!(failed.state("Ready"), READY);
    assert!(leader.writes().iter().all(|write| write.method != "DELETE"));
    Ok(())
}

#[tokio::test]
async fn a_function_that_hangs_holds_up_no_composite_of_another() -> Result<()> {
    let (rig, stuck, sound) = (
        Rig::start().await?,
        Function::start().await?,
        Function::start().await?,
    );
    stuck.freeze(true);
    sound.answer(|request| Ok(config_maps(request, &["settings"])));
    // No call times out while the test waits.
    let flags = [
        &stuck.flag("stuck"),
        &sound.flag("sound"),
        "--max-concurrent-reconciles=4",
        "--function-timeout=1h",
    ];
    let leader = rig.leader(&flags).await?;
    let platform = Platform::scoped("hanging", Scope::Namespaced);
    platform.install(&rig).await?;
    let using = |name: &str, function| {
        platform.composite(
            name,
            json!({"crossplane": {"compositionRef": {"name": format!("hanging-{function}")}}}),
        )
    };
    for function in ["stuck", "sound"] {
        rig.apply(&platform.pipeline(function, [calling(function)]))
            .await?;
    }
    let mut waiting = Vec::new();
    for number in 0..10 {
        waiting.push(
            rig.apply(&using(&format!("stuck-{number}"), "stuck"))
                .await?,
        );
    }
    let free = rig.apply(&using("free", "sound")).await?;
    rig.until_condition(&free, "Ready", READY).await?;
    let metrics = leader.endpoints.metrics().await?;
    let count = |it| {
        metrics.sum(
            &format!("function_run_function_{it}_total"),
            &[("function_name", "stuck")],
        )
    };
    assert!(
        count("request") <= 2.0 && count("response") < 1.0,
        "{}",
        metrics.0
    );

    stuck.freeze(false);
    for composite in &waiting {
        rig.until_condition(composite, "Ready", READY).await?;
    }
    Ok(())
}

#[tokio::test]
async fn a_call_that_outlasts_its_term_leads_to_no_write() -> Result<()> {
    let (rig, function) = (Rig::start().await?, Function::start().await?);
    let leader = rig.leader(&[&function.flag("f")]).await?;
    let (release, released) = watch::channel(false);
    function.answer_later(move |request| {
        let mut released = released.clone();
        async move {
            released.wait_for(|it| *it).await.ok();
            Ok(config_maps(&request, &["late"]))
        }
    });
    let platform = Platform::scoped("outlasted", Scope::Namespaced);
    let composite = compose(&rig, &platform, [calling("f")]).await?;
    eventually("a call", || async {
        ensure!(!function.requests().is_empty());
        Ok(())
    })
    .await?;

    let cut = (leader.proxy).inject(Fault::Silence, |request| request.resource() == "leases");
    leader.until_leading(false).await?;
    leader.proxy.clear();
    function.answer(|request| Ok(config_maps(request, &["timely"])));
    release.send_replace(true);
    let _successor = rig.leader(&[&function.flag("f")]).await?;
    rig.composed(&composite, "timely").await?;
    assert!(leader.writes().is_empty(), "{:#?}", leader.writes());
    assert_eq!(platform.config_maps(&rig).await?.len(), 1);
    cut.lift();
    Ok(())
}

#[tokio::test]
async fn an_object_that_the_composite_does_not_control_is_neither_deleted_nor_taken() -> Result<()>
{
    let (cluster, platform) = (
        shared().await?,
        Platform::scoped("disowning", Scope::Namespaced),
    );
    let role = Role::new("disowning", |request| {
        Ok(config_maps(request, &["loose", "taken"]))
    });
    let composite = compose(&cluster, &platform, [role.step()]).await?;
    let (loose, taken) = (
        cluster.composed(&composite, "loose").await?,
        cluster.composed(&composite, "taken").await?,
    );
    let other = cluster
        .get(&Ref::new("v1", "Namespace", "disowning"))
        .await?;
    let owner = json!({"apiVersion": "v1", "kind": "Namespace", "name": "disowning", "uid": other.uid(), "controller": true});

    role.change(|request| Ok(request.reply().saying(Severity::Fatal, "hold still")));
    set_value(&cluster, &composite, "2").await?;
    until_failed(&cluster, &composite, &["hold still"]).await?;
    cluster
        .patch(&loose, json!({"metadata": {"ownerReferences": null}}))
        .await?;
    let before = cluster
        .patch(&taken, json!({"metadata": {"ownerReferences": [owner]}}))
        .await?;
    role.change(|request| Ok(config_maps(request, &["taken"])));
    set_value(&cluster, &composite, "3").await?;
    until_failed(&cluster, &composite, &["taken:", "is controlled by"]).await?;
    cluster
        .until_warning(&composite, &[&loose.name, "left as it is"])
        .await?;
    assert!(!cluster.get(&loose).await?.is_deleting());
    assert_eq!(cluster.get(&taken).await?, before);
    Ok(())
}

#[tokio::test]
async fn all_resources_are_tried_and_all_errors_are_reported_in_order() -> Result<()> {
    let (cluster, platform) = (
        shared().await?,
        Platform::scoped("all-errors", Scope::Cluster),
    );
    let role = Role::new("all-errors", |request| {
        let object =
            |kind, metadata| json!({"apiVersion": "v1", "kind": kind, "metadata": metadata});
        Ok(config_maps(request, &["sound"])
            .wanting(
                "map",
                &object("ConfigMap", json!({"namespace": "not.a.label"})),
            )
            .wanting(
                "space",
                &object("Namespace", json!({"name": "not.a.label"})),
            )
            .wanting("unheard", &object("Unheard", json!({}))))
    });
    let composite = compose(&cluster, &platform, [role.step()]).await?;
    let failed = until_failed(
        &cluster,
        &composite,
        &["Unsynced resources: map, space, and unheard"],
    )
    .await?;
    let message = failed.message("Synced");
    let places = [
        "space: \"not.a.label\" is not a name",
        "map: cannot",
        "unheard: the cluster does not serve",
    ]
    .map(|it| message.find(it));
    assert!(places[0].is_some() && places.is_sorted(), "{message}");
    cluster.composed(&composite, "sound").await.map(drop)
}

#[tokio::test]
async fn a_status_that_the_schema_refuses_does_not_leave_the_composite_ready() -> Result<()> {
    let (cluster, platform) = (
        shared().await?,
        Platform::scoped("bad-status", Scope::Namespaced),
    );
    let role = Role::new("bad-status", |request| {
        let mut response = request.reply();
        response.composite().resource = Some((&json!({"status": {"value": 7}})).into());
        Ok(response)
    });
    let composite = compose(&cluster, &platform, [role.step()]).await?;
    let failed = until_failed(
        &cluster,
        &composite,
        &["status.value", "step \"bad-status\""],
    )
    .await?;
    assert_ne!(failed.state("Ready"), READY);
    Ok(())
}

#[tokio::test]
async fn a_composite_whose_second_run_fails_says_what_the_first_left_unready() -> Result<()> {
    let (cluster, platform) = (
        shared().await?,
        Platform::scoped("second-run", Scope::Namespaced),
    );
    let role = Role::new("second-run", |request| {
        if request.observed.iter().any(|it| !it.resources.is_empty()) {
            return Err(Status::internal("out of luck"));
        }
        let mut response = config_maps(request, &["a"]);
        for resource in (response.desired.iter_mut()).flat_map(|it| it.resources.values_mut()) {
            resource.set_ready(Ready::Unspecified);
        }
        Ok(response)
    });
    let composite = compose(&cluster, &platform, [role.step()]).await?;
    let failed = until_failed(&cluster, &composite, &["out of luck"]).await?;
    assert_eq!(failed.message("Ready"), "Unready resources: a");
    Ok(())
}

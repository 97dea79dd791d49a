//! What a plan does to each resource.

use crossplane_api::names::labels::COMPOSITE;
use crossplane_composition::rendered::Retention;
use crossplane_object::{Reference, Unstructured};
use serde_json::{Value, json};

use super::cluster::{Cluster, short};
use super::fixtures::{
    MODES, Mode, composition, composition_of, disk, label_of, own, references, template, xr,
};
use super::replica::Request;
use crate::StoreError;
use crate::plan::{Action, Hold};

/// Each step of one reconcile as `ACTION:NAME`. A generated name reads `+`, and one that is not known yet is empty.
fn fates(cluster: &Cluster) -> String {
    let trace = cluster.reconcile();
    let plan = trace.plan.unwrap_or_else(|| panic!("{:?}", trace.failure));
    let steps = plan.steps().iter().map(|step| {
        let action = match &step.action {
            Action::Create(_) => "create",
            Action::Update(_) | Action::Unchanged(_) => "keep",
            Action::Wait { .. } => "wait",
            Action::Fail(_) => "fail",
            Action::Delete { .. } => "delete",
            Action::Hold {
                why: Hold::Retained(Retention::Superseded),
            } => "superseded",
            Action::Hold {
                why: Hold::Retained(Retention::Restored),
            } => "restored",
            Action::Hold {
                why: Hold::Retained(Retention::KindNotServed),
            } => "unserved",
            Action::Hold { .. } => "hold",
            Action::Terminating => "terminating",
            Action::Release => "release",
            Action::Unlist => "unlist",
        };
        format!("{action}:{}", short(&step.reference.name))
    });
    steps.collect::<Vec<_>>().join(" ")
}

fn with(mut object: Value, path: &[&str], value: impl Into<Value>) -> Value {
    object.put(path, value);
    object
}

fn gone(name: &str) -> Value {
    with(own(name), &["spec"], Value::Null)
}

fn restored(name: &str, label: &str) -> Value {
    with(
        disk(name, Some(label), None),
        &["metadata", "labels", COMPOSITE],
        "x",
    )
}

/// A template whose resource is to have this name, in either mode.
fn named(label: &str, name: &str) -> Value {
    let patch = json!({"fromFieldPath": "kind", "toFieldPath": "metadata.name", "transforms": [{"type": "map", "map": {"XApp": name}}]});
    let template = with(template(label), &["patches"], json!([patch]));
    with(template, &["base", "metadata", "name"], name)
}

#[test]
fn both_modes_give_a_resource_the_same_fate() {
    let mut stale = disk("stale", Some("a"), Some("earlier"));
    stale["metadata"]["ownerReferences"][0]["name"] = "x".into();
    for (case, templates, resources, expected) in [
        (
            "new",
            vec![template("a"), template("b")],
            vec![own("a")],
            "keep:a create:+",
        ),
        (
            "dropped",
            vec![template("b")],
            vec![own("a"), own("b")],
            "keep:b delete:a",
        ),
        (
            "deleted by somebody",
            vec![template("a")],
            vec![gone("a")],
            "create:+",
        ),
        (
            "dropped, and another's",
            vec![template("b")],
            vec![disk("a", Some("a"), Some("other")), own("b")],
            "keep:b unlist:a",
        ),
        (
            "dropped, and nobody's",
            vec![template("b")],
            vec![disk("a", Some("a"), None), own("b")],
            "keep:b unlist:a",
        ),
        (
            "restored from a backup",
            vec![template("a")],
            vec![restored("a", "a")],
            "keep:a",
        ),
        (
            "a neighbour's",
            vec![template("a")],
            vec![disk("theirs", Some("a"), None)],
            "fail:theirs",
        ),
        (
            "an impostor",
            vec![template("a")],
            vec![disk("i", Some("a"), None), own("a")],
            "keep:a unlist:i",
        ),
        (
            "an earlier namesake's",
            vec![template("a")],
            vec![stale],
            "fail:stale",
        ),
        (
            "renamed in the Composition",
            vec![named("new", "a")],
            vec![own("a")],
            "keep:a",
        ),
        (
            "asked to move",
            vec![named("a", "elsewhere")],
            vec![own("a")],
            "keep:a",
        ),
        (
            "named twice",
            vec![named("a", "b"), template("b")],
            vec![own("b"), own("old")],
            "fail: keep:b hold:old",
        ),
    ] {
        for mode in MODES {
            let cluster = Cluster::new(&composition_of(mode, &templates), &resources);
            assert_eq!(fates(&cluster), expected, "{case} in {mode:?}");
        }
    }
}

#[test]
fn templates_find_their_resources_by_name_or_else_by_position() {
    let plain = |name| disk(name, None, Some("own"));
    let offered = with(
        disk("i", None, None),
        &["metadata", "annotations", "crossplane.io/allow-adoption"],
        "XApp/x",
    );
    let unnamed = || with(template(""), &["name"], Value::Null);
    let waiting = |template: Value| {
        let wait = json!({"fromFieldPath": "spec.unset", "policy": {"fromFieldPath": "Required"}});
        let patches = [template.items(&["patches"]), &[wait]].concat();
        with(template, &["patches"], patches)
    };
    let of_old_group = with(own("a"), &["apiVersion"], "old.io/v1");
    for (case, templates, resources, expected) in [
        (
            "reordered",
            vec![template("b"), template("a")],
            vec![own("a"), own("b")],
            "keep:b keep:a",
        ),
        (
            "imported",
            vec![template("a"), template("b")],
            vec![offered, own("b")],
            "keep:i keep:b",
        ),
        (
            "twice composed",
            vec![template("a")],
            vec![own("a"), disk("twin", Some("a"), Some("own"))],
            "keep:a superseded:twin",
        ),
        (
            "unnamed",
            vec![unnamed(), unnamed()],
            vec![plain("a"), gone("b"), plain("c")],
            "keep:a create:b unlist:c",
        ),
        (
            "newly named",
            vec![template("x"), template("y")],
            vec![plain("a"), plain("b"), plain("c")],
            "keep:a keep:b unlist:c",
        ),
        (
            "no longer named",
            vec![unnamed()],
            vec![own("a"), own("b")],
            "keep:a unlist:b",
        ),
        (
            "of another group",
            vec![template("a")],
            vec![of_old_group],
            "create:a superseded:a",
        ),
        (
            "waiting",
            vec![waiting(template("a")), waiting(template("b"))],
            vec![own("b"), own("old")],
            "wait: wait:b delete:old",
        ),
        (
            "waiting, with a patch to its name",
            vec![waiting(named("new", "old"))],
            vec![own("old")],
            "wait: hold:old",
        ),
    ] {
        let cluster = Cluster::new(&composition_of(Mode::Resources, &templates), &resources);
        assert_eq!(fates(&cluster), expected, "{case}");
    }
}

#[test]
fn a_pipeline_keeps_what_it_may_only_be_missing() {
    let of_kind = |kind: Value| with(template("a"), &["base", "kind"], kind);
    let unserved = with(
        of_kind("XApp".into()),
        &["base", "apiVersion"],
        "example.org/v9",
    );
    let lost = with(
        with(gone("lost"), &["kind"], "XApp"),
        &["apiVersion"],
        "example.org/v1",
    );
    // This is the name that the XR itself would give, so its user has detached the resource.
    let detached = {
        let cluster = Cluster::new(&composition(Mode::Pipeline, "b"), &[]);
        cluster.settle();
        restored(&references(&cluster.xr())[0].name, "b")
    };
    for (case, templates, resources, expected) in [
        (
            "restored",
            vec![],
            vec![restored("a", "a"), detached],
            "restored:a unlist:+",
        ),
        (
            "of another kind",
            vec![of_kind("Bucket".into())],
            vec![own("a")],
            "create:a superseded:a",
        ),
        (
            "without a kind",
            vec![of_kind(Value::Null)],
            vec![own("a"), own("old")],
            "fail:a hold:old",
        ),
        (
            "with a bad name",
            vec![named("a", "Upper")],
            vec![own("old")],
            "fail: hold:old",
        ),
        (
            "without a name in the pipeline",
            vec![template("")],
            vec![own("old")],
            "fail: hold:old",
        ),
        (
            "of a kind that is not served",
            vec![unserved],
            vec![lost],
            "fail: unserved:lost",
        ),
        (
            "named beside a neighbour's",
            vec![named("a", "mine")],
            vec![disk("theirs", Some("a"), None)],
            "create:mine unlist:theirs",
        ),
    ] {
        let cluster = Cluster::new(&composition_of(Mode::Pipeline, &templates), &resources);
        assert_eq!(fates(&cluster), expected, "{case}");
    }
}

#[test]
fn a_superseded_resource_stays_in_front_of_its_successor() {
    let bucket = with(template("a"), &["base", "kind"], "Bucket");
    let cluster = Cluster::new(&composition_of(Mode::Pipeline, &[bucket]), &[own("a")]);
    cluster.settle();
    let kinds: Vec<_> = references(&cluster.xr())
        .into_iter()
        .map(|it| it.kind)
        .collect();
    assert_eq!(kinds, ["Disk", "Bucket"]);
    assert_eq!(fates(&cluster), "keep:a superseded:a");
}

#[test]
fn a_resource_whose_absence_cannot_be_confirmed_is_not_composed_again() {
    let mut cluster = Cluster::new(&composition(Mode::Pipeline, "a"), &[gone("a")]);
    cluster.refusals =
        Box::new(|it| (*it == Request::Read).then(|| StoreError::unavailable("down")));
    let trace = cluster.reconcile();
    assert_eq!(trace.failure.unwrap().message(), "down");
    assert_eq!(references(&cluster.xr()), [Reference::to(&own("a"))]);
    assert!(cluster.all("p.io/v1", "Disk").is_empty());
}

#[test]
fn only_the_composites_own_unwanted_resources_are_deleted_and_none_is_lost_in_silence() {
    let (mut random, mut deletions) = (fastrand::Rng::with_seed(6), 0);
    for round in 0..600 {
        let labels = ["a", "b", "c", "d"];
        let resources = ["p", "q", "r"][..random.usize(..4)].iter().map(|name| {
            let controller = [None, Some("own"), Some("own"), Some("other")][random.usize(..4)];
            disk(name, Some(labels[random.usize(..4)]), controller)
        });
        let resources: Vec<_> = resources.collect();
        let wanted = &labels[random.usize(..3)..][..random.usize(1..3)];
        let templates =
            wanted
                .iter()
                .map(|label| match ["", "", "", "p", "Bad"][random.usize(..5)] {
                    "" => template(label),
                    name => named(label, name),
                });
        let cluster = Cluster::new(
            &composition_of(MODES[round % 2], &templates.collect::<Vec<_>>()),
            &resources,
        );
        let (trace, after) = (cluster.reconcile(), references(&cluster.xr()));
        for resource in &resources {
            let reference = Reference::to(resource);
            if cluster.find(resource).is_none() {
                assert!(
                    resource.is_controlled_by(&xr()) && !wanted.contains(&label_of(resource)),
                    "{round}"
                );
                cluster.reconcile();
                assert!(!references(&cluster.xr()).contains(&reference), "{round}");
                deletions += 1;
            } else if !after.contains(&reference) {
                assert!(!resource.is_controlled_by(&xr()), "{round}");
                assert!(
                    trace.warnings.contains(&crate::left_behind(&reference)),
                    "{round}"
                );
            }
        }
    }
    assert!(deletions > 60, "{deletions}");
}

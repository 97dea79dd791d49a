//! Stuck situations from public bug reports, each rebuilt from plain objects in a small cluster.
//!
//! The expected causes are model-labelled. Not every thread settles on one, and the messages that the
//! objects carry are written for these tests.

use crossplane_api::names::finalizers;
use crossplane_packages::pinned::Pinned;

use super::store::MANAGED;
use super::*;

const ORDERS: (&str, &str) = ("XStore", "orders");
const DEFINITION: (&str, &str) = ("CompositeResourceDefinition", "xstores.example.org");

struct Situation {
    report: &'static str,
    what: &'static str,
    arrange: Change,
    /// The object that its user would ask about.
    asked: (&'static str, &'static str),
    /// The cause, the name of the object that has it, and words of its message or its remedy.
    expected: (Cause, &'static str, &'static str),
}

const SITUATIONS: [Situation; 25] = [
    Situation {
        report: "https://github.com/crossplane/crossplane/issues/2957",
        what: "A template makes a ProviderConfig, which never has a Ready condition",
        arrange: |it| {
            it.use_templates(&json!({"name": "extra", "base": {"apiVersion": "helm.io/v1", "kind": "ProviderConfig"}}));
            it.compose_extra("helm.io/v1", "ProviderConfig");
            it.leave_unready(json!({"unreadyResources": ["extra"]}));
        },
        asked: ORDERS,
        expected: (
            Cause::NotReady,
            "extra",
            "give its template readinessChecks",
        ),
    },
    Situation {
        report: "https://github.com/crossplane/crossplane/issues/6876",
        what: "A pipeline composes a ConfigMap, and no step calls that ready",
        arrange: |it| {
            it.compose_extra("v1", "ConfigMap");
            it.leave_unready(json!({"unreadyResources": ["extra"]}));
        },
        asked: ORDERS,
        expected: (Cause::NotReady, "extra", "have a step mark it as ready"),
    },
    Situation {
        report: "https://github.com/crossplane/crossplane/issues/5872",
        what: "The nested XRs are ready, but a home-made function does not pass that on",
        arrange: |it| {
            it.compose_extra("example.org/v1", "XBucket")
                .put(CONDITIONS, conditions(&[("Ready", "True", "")]));
            it.leave_unready(json!({"unreadyResources": ["extra"]}));
        },
        asked: ORDERS,
        expected: (Cause::NotReady, "extra", "function-auto-ready"),
    },
    Situation {
        report: "https://github.com/crossplane/crossplane/issues/6482",
        what: "A claim goes on waiting although its XR is ready",
        arrange: |it| add_claim(it).put(CONDITIONS, conditions(&[("Ready", "False", "")])),
        asked: ("App", "claim"),
        expected: (Cause::Outdated, "claim", "the claim has yet to say so"),
    },
    Situation {
        report: "https://github.com/crossplane/crossplane/issues/6247",
        what: "A function's pod has a bad image, and the XR reports only a failed call",
        arrange: |it| {
            it.fail_composite("the call has failed");
            it.break_pod("Function", "templates", "ImagePullBackOff");
        },
        asked: ORDERS,
        expected: (
            Cause::Package,
            "orders",
            "Function templates is not healthy: container runtime is in ImagePullBackOff",
        ),
    },
    Situation {
        report: "https://github.com/crossplane-contrib/function-kcl/issues/3",
        what: "A function's image is no package, so its revision never gets an endpoint",
        arrange: |it| {
            it.fail_composite("the function has no endpoint");
            it.break_package(
                "Function",
                "templates",
                "RevisionHealthy",
                "the image has no package.yaml",
            );
        },
        asked: ORDERS,
        expected: (Cause::Package, "orders", "the image has no package.yaml"),
    },
    Situation {
        report: "https://github.com/crossplane-contrib/function-patch-and-transform/issues/144",
        what: "Healthy revisions exist, but no Function has the name that the step uses",
        arrange: |it| {
            it.fail_composite("Function templates is not installed");
            it.edit("Function", "templates")["metadata"]["name"] = "vendor-templates".into();
        },
        asked: ORDERS,
        expected: (
            Cause::Error,
            "orders",
            "Function templates is not installed",
        ),
    },
    Situation {
        report: "https://github.com/crossplane/crossplane/issues/7518",
        what: "A healthy function returns a fatal result",
        arrange: |it| it.fail_composite("step render is fatal: spec.id is missing"),
        asked: ORDERS,
        expected: (Cause::Error, "orders", "spec.id is missing"),
    },
    Situation {
        report: "https://github.com/crossplane-contrib/function-patch-and-transform/issues/152",
        what: "A function skips a resource whose required patch has no source, and calls the XR unready",
        arrange: |it| {
            let warning =
                json!({"step": "render", "message": "topic is skipped until spec.zone is set"});
            it.leave_unready(json!({"pipeline": {"results": [warning]}}));
        },
        asked: ORDERS,
        expected: (
            Cause::Pipeline,
            "orders",
            "step \"render\" says: topic is skipped until spec.zone is set",
        ),
    },
    Situation {
        report: "https://github.com/crossplane-contrib/function-sequencer/issues/78",
        what: "A step holds a resource back until another, which is on its way, is ready",
        arrange: hold_topic_back,
        asked: ORDERS,
        expected: (Cause::NotReady, "orders-queue", "Creating"),
    },
    Situation {
        report: "https://github.com/crossplane/crossplane/issues/5910",
        what: "Crossplane may not read a kind that the XR refers to",
        arrange: |it| it.fail_composite("reading providerconfigs is forbidden"),
        asked: ORDERS,
        expected: (Cause::Error, "orders", "is forbidden"),
    },
    Situation {
        report: "https://github.com/crossplane/crossplane/issues/3976",
        what: "A Composition has no revision",
        arrange: |it| {
            it.fail_composite("no revision fits");
            it.edit("CompositionRevision", "store-1")
                .unset(&["metadata", "labels"]);
        },
        asked: ORDERS,
        expected: (Cause::NoComposition, "orders", "store"),
    },
    Situation {
        report: "https://github.com/crossplane/crossplane/pull/2133",
        what: "A required patch reads a field that nothing sets",
        arrange: |it| {
            let patch =
                json!({"fromFieldPath": "spec.zone", "policy": {"fromFieldPath": "Required"}});
            it.use_templates(&json!({"name": "extra", "base": {"apiVersion": "v1", "kind": "ConfigMap"}, "patches": [patch]}));
            it.leave_unready(json!({"unreadyResources": ["extra"]}));
        },
        asked: ORDERS,
        expected: (Cause::RequiredPatch, "", "requires spec.zone"),
    },
    Situation {
        report: "https://github.com/crossplane/crossplane/issues/2303",
        what: "A managed resource cannot resolve a reference to another",
        arrange: |it| it.stall_queue("the referenced policy has no ARN"),
        asked: ORDERS,
        expected: (Cause::Error, "orders-queue", "has no ARN"),
    },
    Situation {
        report: "https://github.com/crossplane/crossplane/issues/3037",
        what: "A provider was interrupted in a creation, and says so only in events",
        arrange: |it| {
            it.stall_queue("");
            let path = [
                "metadata",
                "annotations",
                "crossplane.io/external-create-pending",
            ];
            it.queue().put(&path, "2026-01-01T09:00:02Z");
        },
        asked: ORDERS,
        expected: (
            Cause::Unavailable,
            "orders-queue",
            "remove the annotation crossplane.io/external-create-pending",
        ),
    },
    Situation {
        report: "https://github.com/crossplane/crossplane/issues/6360",
        what: "A provider's pod does not come up, so nothing reports on its resources",
        arrange: |it| {
            it.stall_queue("");
            it.queue().unset(&["status"]);
            it.break_pod("Provider", "cloud", "CrashLoopBackOff");
        },
        asked: ORDERS,
        expected: (
            Cause::Package,
            "orders-queue",
            "cloud-1 is not healthy: container runtime is in CrashLoopBackOff",
        ),
    },
    Situation {
        report: "https://github.com/crossplane/crossplane/issues/4218",
        what: "A provider's dependency has not been installed",
        arrange: |it| {
            it.break_package(
                "Provider",
                "cloud",
                "RevisionHealthy",
                "it lacks provider-family",
            );
        },
        asked: ("Provider", "cloud"),
        expected: (Cause::NotReady, "cloud-1", "it lacks provider-family"),
    },
    Situation {
        report: "https://github.com/crossplane/crossplane/issues/4839",
        what: "A paused claim is deleted",
        arrange: |it| {
            let claim = add_claim(it);
            claim.put(PAUSED, "true");
            delete(claim, &[finalizers::CLAIM]);
        },
        asked: ("App", "claim"),
        expected: (Cause::Paused, "claim", "crossplane.io/paused"),
    },
    Situation {
        report: "https://github.com/crossplane/docs/issues/573",
        what: "A paused managed resource holds up the deletion of what is above it",
        arrange: |it| {
            it.delete_orders();
            it.queue().put(PAUSED, "true");
        },
        asked: ORDERS,
        expected: (Cause::Paused, "orders-queue", "crossplane.io/paused"),
    },
    Situation {
        report: "https://github.com/crossplane/crossplane/issues/4251",
        what: "A Provider is deleted before its resources",
        arrange: |it| {
            delete(it.queue(), &[MANAGED]);
            it.remove("ProviderRevision", "cloud-1");
        },
        asked: ("Queue", "orders-queue"),
        expected: (Cause::Package, "orders-queue", "has been removed"),
    },
    Situation {
        report: "https://github.com/crossplane/crossplane/issues/6268",
        what: "A deleted ProviderConfig still counts a user. In the report, its provider was removed later too",
        arrange: |it| {
            let config = it.compose_extra("cloud.io/v1", "ProviderConfig");
            config.put(&["status", "users"], 1);
            delete(config, &["in-use.crossplane.io"]);
        },
        asked: ("ProviderConfig", "extra"),
        expected: (Cause::InUse, "extra", "while managed resources use it"),
    },
    Situation {
        report: "https://github.com/crossplane-contrib/provider-kubernetes/issues/440",
        what: "In a namespace that is being deleted, a provider cannot record its use of a ProviderConfig",
        arrange: |it| {
            it.stall_queue("no ProviderConfigUsage can be created");
            it.delete_orders();
        },
        asked: ORDERS,
        expected: (
            Cause::Error,
            "orders-queue",
            "which fails: no ProviderConfigUsage can be created",
        ),
    },
    Situation {
        report: "https://github.com/crossplane/crossplane/issues/4466",
        what: "A composed claim keeps Crossplane's finalizer although its XR has gone",
        arrange: |it| {
            delete(
                it.compose_extra("example.org/v1", "App"),
                &[finalizers::CLAIM],
            );
            delete(it.orders(), &["foregroundDeletion"]);
            it.remove("Queue", "orders-queue");
        },
        asked: ORDERS,
        expected: (Cause::Finalizer, "extra", "is Crossplane's"),
    },
    Situation {
        report: "https://github.com/crossplane/docs/issues/664",
        what: "After a deletion in the background the XR has gone, and its resource stays",
        arrange: |it| {
            it.delete_orders();
            it.remove("XStore", "orders");
        },
        asked: ("Queue", "orders-queue"),
        expected: (
            Cause::Finalizer,
            "orders-queue",
            "until its provider has deleted the external resource",
        ),
    },
    Situation {
        report: "https://github.com/crossplane/crossplane/issues/2284",
        what: "An XRD that has no XR does not go, since core fails to do its part",
        arrange: |it| {
            delete(it.edit(DEFINITION.0, DEFINITION.1), &[finalizers::DEFINED]);
            it.remove("XStore", "orders");
        },
        asked: DEFINITION,
        expected: (Cause::Finalizer, "xstores.example.org", "is Crossplane's"),
    },
];

const PAUSED: &[&str] = &["metadata", "annotations", "crossplane.io/paused"];

fn add_claim(world: &mut World) -> &mut Value {
    let claim = json!({"apiVersion": "example.org/v1", "kind": "App", "namespace": "team", "name": "claim"});
    world.orders().put(&["spec", "claimRef"], claim);
    let xr = json!({"apiVersion": "example.org/v1", "kind": "XStore", "name": "orders"});
    world.objects.push(json!({
        "apiVersion": "example.org/v1", "kind": "App",
        "metadata": {"name": "claim", "namespace": "team"}, "spec": {"resourceRef": xr},
    }));
    world.edit("App", "claim")
}

fn hold_topic_back(world: &mut World) {
    world.stall_queue("");
    let report = json!({
        "results": [{"step": "order", "message": "topic comes after queue"}],
        "heldBack": [{"resourceName": "topic", "step": "order"}],
    });
    world
        .orders()
        .put(&["status", "crossplane", "pipeline"], report);
}

#[test]
fn each_situation_has_its_true_cause() {
    assert!(
        World::store()
            .explain(ORDERS.0, ORDERS.1)
            .root_cause
            .is_none()
    );
    let mut wrong = Vec::new();
    for situation in &SITUATIONS {
        let mut world = World::store();
        (situation.arrange)(&mut world);
        let ((kind, name), (cause, culprit, words)) = (situation.asked, situation.expected);
        let is_right = world.explain(kind, name).root_cause.is_some_and(|it| {
            let said = format!(
                "{} {}",
                it.finding.message,
                it.finding.remedy.unwrap_or_default()
            );
            (it.finding.cause, &*it.object.name) == (cause, culprit) && said.contains(words)
        });
        if !is_right {
            let text = world.text(kind, name);
            wrong.push(format!("{} ({})\n{text}", situation.what, situation.report));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn a_pipeline_that_waits_shows_its_results_and_what_it_holds_back() {
    let mut world = World::store();
    hold_topic_back(&mut world);
    golden("held-back", &world.text(ORDERS.0, ORDERS.1));
}

#[test]
fn an_xrd_that_is_being_deleted_names_the_composites_that_remain() {
    let mut world = World::store();
    delete(
        world.edit(DEFINITION.0, DEFINITION.1),
        &[finalizers::DEFINED],
    );
    let cause = |world: &World| root_cause(world, DEFINITION.0, DEFINITION.1).1;
    assert!(
        cause(&world).ends_with("that remain to go: XStore team/orders"),
        "{}",
        cause(&world)
    );
    world.hidden = vec!["XStore"];
    assert!(
        cause(&world).ends_with("which you cannot list"),
        "{}",
        cause(&world)
    );
}

#[test]
fn a_pinned_function_that_cannot_be_pulled_is_the_cause() {
    let image = format!("registry.test/templates@sha256:{}", "a".repeat(64));
    let pinned = Pinned::parse(&image).unwrap();
    let mut world = World::store();
    world.fail_composite("the function does not run yet");
    world.break_package(
        "Function",
        "templates",
        "RevisionHealthy",
        "the registry has no such digest",
    );
    world.edit("FunctionRevision", "templates-1")["metadata"]["name"] =
        pinned.revision_name().into();
    world.edit("CompositionRevision", "store-1")["spec"]["pipeline"] =
        json!([{"step": "render", "function": image}]);
    let (cause, message) = root_cause(&world, ORDERS.0, ORDERS.1);
    assert_eq!(cause, Cause::Package);
    assert!(
        message.contains(pinned.revision_name())
            && message.ends_with("the registry has no such digest"),
        "{message}"
    );
}

#[test]
fn a_key_in_a_composed_secret_has_no_missing_link() {
    let mut world = World::store();
    world.compose_extra("v1", "Secret")["data"] = json!({"url": "aHVudGVyMg=="});
    let detail = |name| json!({"name": name, "type": "FromValue", "value": "hunter2"});
    let template =
        json!({"name": "queue", "base": {}, "connectionDetails": [detail("url"), detail("user")]});
    let input = json!({"apiVersion": "pt.fn.crossplane.io/v1beta1", "kind": "Resources", "resources": [template]});
    world.edit("CompositionRevision", "store-1")["spec"]["pipeline"][0]["input"] = input;
    let broken = |world: &World| {
        let keys = world
            .explain(ORDERS.0, ORDERS.1)
            .tree
            .connection
            .unwrap()
            .keys;
        let keys = keys.into_iter().filter(|it| it.missing_link.is_some());
        keys.map(|it| it.name).collect::<Vec<_>>()
    };
    assert_eq!(broken(&world), ["user"]);
    world.hidden = vec!["Secret"];
    assert!(broken(&world).is_empty());
}

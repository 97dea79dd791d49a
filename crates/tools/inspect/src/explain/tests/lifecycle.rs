//! Creations that wait, deletions that are held, and teardowns.

use crossplane_api::names::finalizers::{CLAIM, COMPOSITE, USAGE};
use crossplane_engine::teardown::FOREGROUND;
use jiff::Timestamp;

use super::*;
use crate::explain::status::Status;

const STATE: &[&str] = &["status", "crossplane"];
const STUCK: &str = "web-instance: the finalizer finalizer.managedresource.crossplane.io stays until its provider has deleted the external resource, which fails: deletion protection is on";

/// A change, the root cause and how it begins, and the states of the resources.
type Case = (Change, Cause, &'static str, &'static str);

fn stack() -> World {
    World::read(include_str!("../../../testdata/stack.yaml"))
}

fn to(kind: &str) -> Value {
    json!({"apiVersion": "cloud.io/v1", "kind": kind, "name": format!("web-{}", kind.to_lowercase())})
}

impl World {
    fn xr(&mut self) -> &mut Value {
        self.edit("XStack", "web-x")
    }

    fn part(&mut self, kind: &str) -> &mut Value {
        self.edit(kind, to(kind).text(&["name"]).unwrap())
    }

    fn mark(&mut self, kind: &str, key: &str, value: &str) {
        let key = format!("crossplane.io/{key}");
        self.part(kind)
            .put(&["metadata", "annotations", &key], value);
    }

    /// Adds an entry to `pendingResources`, by default for a deletion.
    fn pend(&mut self, kind: &str, fields: &Value) {
        let mut entry = to(kind);
        let name = kind.to_lowercase();
        entry.overlay(
            &[],
            &json!({"resourceName": name, "operation": "Delete", "reason": "it must"}),
        );
        entry.overlay(&[], fields);
        let path = [STATE, &["pendingResources"]].concat();
        let entries = [self.xr().items(&path), &[entry]].concat();
        self.xr().put(&path, entries);
    }

    fn unsync(&mut self, reason: &str, message: &str) {
        self.xr()["status"]["conditions"][0] =
            json!({"type": "Synced", "status": "False", "reason": reason, "message": message});
    }

    /// Moves the XR to Resources mode, with these templates. Each depends on the one before it.
    fn templates(&mut self, kinds: &[&str]) {
        let mut before = None;
        let template = |kind: &&str| {
            let name = kind.to_lowercase();
            let mut base = json!({"apiVersion": "cloud.io/v1", "kind": kind});
            if let Some(before) = before.replace(name.clone()) {
                base.put(
                    &["metadata", "annotations", "crossplane.io/depends-on"],
                    before,
                );
            }
            json!({"name": name, "base": base})
        };
        let spec = &mut self.edit("CompositionRevision", "stack-1")["spec"];
        spec.unset(&["pipeline"]);
        spec["mode"] = "Resources".into();
        spec["resources"] = kinds.iter().map(template).collect();
    }

    fn stick_instance(&mut self) {
        let instance = self.part("Instance");
        delete(instance, &["finalizer.managedresource.crossplane.io"]);
        let error = conditions(&[("Synced", "False", "deletion protection is on")]);
        instance.put(CONDITIONS, error);
    }

    fn delete_stack(&mut self, finalizers: &[&str]) {
        delete(self.edit("App", "web"), &[CLAIM]);
        delete(self.xr(), finalizers);
    }

    /// Puts Usages in the place of the order. The garbage collector has taken the XR from their owners.
    fn order_by_usages(&mut self) {
        let references = ["Network", "Subnet", "Instance"].map(to);
        self.xr()
            .put(&["spec", "resourceRefs"], references.to_vec());
        self.add_usage("Network", Some("Subnet"));
        self.add_usage("Subnet", Some("Instance"));
    }

    fn add_usage(&mut self, of: &str, by: Option<&str>) -> &mut Value {
        let side = |kind: &str| json!({"apiVersion": "cloud.io/v1", "kind": kind, "resourceRef": {"name": to(kind)["name"]}});
        self.part(of)
            .put(&["metadata", "labels", "crossplane.io/in-use"], "true");
        self.objects.push(json!({
            "apiVersion": "protection.crossplane.io/v1beta1", "kind": "ClusterUsage",
            "metadata": {"name": format!("{of}-{}", by.unwrap_or("audit")).to_lowercase()},
            "spec": {"of": side(of), "by": by.map(side)},
        }));
        self.objects.last_mut().unwrap()
    }
}

#[track_caller]
fn check(cases: &[Case], start: Change, (kind, name): (&str, &str)) {
    for (change, cause, beginning, states) in cases {
        let mut world = stack();
        start(&mut world);
        change(&mut world);
        let (explanation, text) = (world.explain(kind, name), world.text(kind, name));
        let found = root_cause(&world, kind, name);
        assert!(
            found.0 == *cause && found.1.starts_with(beginning),
            "{beginning}: {found:?}\n{text}"
        );
        let nodes = explanation.tree.all().into_iter();
        let parts = nodes.filter(|it| !it.object.api_version.starts_with("example"));
        let found: Vec<_> = parts.map(|it| format!("{:?}", it.state)).collect();
        assert_eq!(found.join(" "), *states, "{text}");
        assert!(!explanation.is_settled, "{text}");
    }
}

#[test]
fn a_creation_that_waits_is_blamed_on_the_end_of_its_chain() {
    fn starting(world: &mut World) {
        world
            .part("Network")
            .put(CONDITIONS, conditions(&[("Ready", "False", "slow")]));
        world.remove("Subnet", "web-subnet");
        world.remove("Instance", "web-instance");
        world
            .xr()
            .put(&["spec", "resourceRefs"], vec![to("Network")]);
        for (kind, name) in [("App", "web"), ("XStack", "web-x")] {
            world
                .edit(kind, name)
                .put(CONDITIONS, conditions(&[("Ready", "False", "")]));
        }
    }
    fn reported(world: &mut World) {
        for (kind, on) in [("Instance", "subnet"), ("Subnet", "network")] {
            let entry = json!({"operation": "Create", "dependsOn": [on], "name": "", "kind": "", "apiVersion": ""});
            world.pend(kind, &entry);
        }
    }
    let (slow, states) = (
        "web-network: Ready is False (Creating): slow",
        "NotReady Waiting Waiting",
    );
    let cases: [Case; 3] = [
        (reported, Cause::NotReady, slow, states),
        (
            |it| {
                it.templates(&["Network", "Subnet", "Instance"]);
                it.objects.push(json!({"apiVersion": "cloud.io/v1", "kind": "Subnet", "metadata": {"name": "other"}}));
            },
            Cause::NotReady,
            slow,
            states,
        ),
        (
            |it| {
                reported(it);
                it.part("Network")
                    .put(CONDITIONS, conditions(&[("Ready", "True", "")]));
                delete(it.part("Network"), &["example.org/slow"]);
            },
            Cause::Finalizer,
            "web-network: the finalizer example.org/slow",
            "Deleting Waiting Waiting",
        ),
    ];
    check(&cases, starting, ("App", "web"));
}

fn braked(world: &mut World) {
    let reason = "more composite resources of Composition stack would lose resources within an hour than the brake allows";
    for kind in ["Subnet", "Instance"] {
        world.pend(kind, &json!({"heldBy": "Brake", "reason": reason}));
    }
    world.unsync("DeletionHeld", "The deletion is held");
}

#[test]
fn a_dropped_resource_is_explained_alike_in_both_modes() {
    let cases: [Case; 6] = [
        (
            braked,
            Cause::Braked,
            "web-subnet: its deletion is held, since more",
            "Ready Held Held",
        ),
        (
            |it| {
                it.pend("Subnet", &json!({"dependsOn": ["instance"]}));
                it.pend("Instance", &json!({}));
                it.xr()["status"]["crossplane"]["removals"] =
                    json!({"unrequested": ["instance", "subnet"], "affected": 1});
            },
            Cause::Settling,
            "web-instance: it is not deleted yet",
            "Ready Waiting Waiting",
        ),
        (
            |it| {
                it.mark("Instance", "prevent-destroy", "true");
                it.pend("Subnet", &json!({"dependsOn": ["instance"]}));
                it.pend("Instance", &json!({"heldBy": "PreventDestroy", "reason": "Instance web-instance is marked"}));
                it.unsync("DeletionHeld", "The deletion is held");
            },
            Cause::Protected,
            "web-instance: its deletion is held, since Instance web-instance is marked",
            "Ready Waiting Held",
        ),
        (
            |it| {
                it.pend("Subnet", &json!({"dependsOn": ["instance"]}));
                it.pend("Instance", &json!({}));
                it.stick_instance();
            },
            Cause::Error,
            STUCK,
            "Ready Waiting Deleting",
        ),
        (
            |it| {
                it.pend("Subnet", &json!({"dependsOn": ["instance"]}));
                it.pend("Instance", &json!({"reason": "a policy says no"}));
                it.unsync("ReconcileError", "a policy says no");
            },
            Cause::Error,
            "web-instance: it cannot be removed: a policy says no",
            "Ready Waiting Ready",
        ),
        (
            |it| {
                braked(it);
                it.hidden = vec!["Instance"];
            },
            Cause::Braked,
            "web-subnet: its deletion is held",
            "Ready Held Hidden",
        ),
    ];
    check(&cases, |_| {}, ("App", "web"));
    check(&cases, |it| it.templates(&["Network"]), ("App", "web"));

    let deadlocked: Case = (
        |it| {
            it.pend(
                "Subnet",
                &json!({"dependsOn": ["instance"], "deadlocked": true}),
            );
        },
        Cause::Deadlocked,
        "web-subnet: its deletion is held, since instance must go first",
        "Ready Held Ready",
    );
    let stateless: Case = (
        |it| it.unsync("DeletionHeld", "The deletion is held"),
        Cause::Error,
        "web-x: The deletion is held",
        "Ready Ready Ready",
    );
    check(&[deadlocked, stateless], |_| {}, ("App", "web"));
}

#[test]
fn a_hold_is_shown_with_its_remedy_and_does_not_pass_for_the_cause_of_unreadiness() {
    let mut world = stack();
    assert!(world.explain("App", "web").is_settled);
    braked(&mut world);
    world.mark("Network", "prevent-destroy", "true");
    world.mark("Network", "on-removal", "Keep");
    let explanation = world.explain("App", "web");
    let shown = [
        show::explanation(&explanation, PLAIN),
        show::progress(&explanation),
        crossplane_object::text::json(&json!(explanation)),
    ];
    golden("held", &shown.join("\n"));

    for (kind, name) in [("XStack", "web-x"), ("Network", "web-network")] {
        world
            .edit(kind, name)
            .put(CONDITIONS, conditions(&[("Ready", "False", "")]));
    }
    assert_eq!(root_cause(&world, "XStack", "web-x").0, Cause::NotReady);
}

#[test]
fn a_teardown_is_followed_to_the_end_of_its_chain() {
    let chain = "Waiting Waiting Deleting";
    let cases: [Case; 11] = [
        (|_| {}, Cause::Error, STUCK, chain),
        (
            |it| it.delete_stack(&[COMPOSITE, FOREGROUND]),
            Cause::Error,
            STUCK,
            chain,
        ),
        (
            |it| {
                it.order_by_usages();
                it.delete_stack(&[FOREGROUND]);
            },
            Cause::Error,
            STUCK,
            chain,
        ),
        // An error of what merely waits is beside the point.
        (
            |it| {
                it.part("Instance").unset(CONDITIONS);
                it.part("Network")
                    .put(CONDITIONS, conditions(&[("Synced", "False", "drift")]));
            },
            Cause::Finalizer,
            "web-instance: the finalizer finalizer.managedresource",
            chain,
        ),
        // Core has tried the subnet, since only a Usage knows of the instance.
        (
            |it| {
                it.xr()["spec"]["resourceRefs"][2].unset(&["dependsOn"]);
                let usage = it.add_usage("Subnet", Some("Instance"));
                usage.put(&["metadata", "labels", "crossplane.io/composite"], "web-x");
                delete(usage, &[USAGE]);
                it.pend("Subnet", &json!({"reason": "it is in use"}));
                it.unsync("ReconcileError", "it is in use");
                it.part("Instance").unset(CONDITIONS);
            },
            Cause::Finalizer,
            "web-instance",
            chain,
        ),
        (
            |it| {
                it.part("Instance")
                    .unset(&["metadata", "deletionTimestamp"]);
                it.add_usage("Instance", Some("Network"));
            },
            Cause::Deadlocked,
            "web-subnet: these wait for each other to go: Subnet web-subnet -> Instance web-instance -> Network web-network -> Subnet web-subnet",
            "Waiting Waiting Waiting",
        ),
        (
            |it| _ = it.add_usage("Network", None),
            Cause::InUse,
            "web-network: it is in use, and is protected by ClusterUsage network-audit",
            chain,
        ),
        (
            |it| it.mark("Subnet", "prevent-destroy", "true"),
            Cause::Protected,
            "web-subnet: its deletion is held, since Subnet web-subnet is marked",
            "Waiting Held Deleting",
        ),
        (
            |it| it.mark("Network", "on-removal", "Keep"),
            Cause::Error,
            STUCK,
            "Ready Waiting Deleting",
        ),
        (
            |it| it.remove("Instance", "web-instance"),
            Cause::Due,
            "web-subnet: it waits for no other resource",
            "Waiting Ready Gone",
        ),
        (
            |it| {
                it.hidden = vec!["Instance"];
                it.pend("Subnet", &json!({"dependsOn": ["instance"]}));
                it.pend("Instance", &json!({"reason": "it is being deleted"}));
            },
            Cause::Due,
            "web-instance: it has yet to go, since it is being deleted",
            "Waiting Waiting Hidden",
        ),
    ];
    let start: Change = |it| {
        it.delete_stack(&[COMPOSITE]);
        it.stick_instance();
    };
    check(&cases, start, ("App", "web"));

    let mut world = stack();
    start(&mut world);
    golden("teardown", &world.text("App", "web"));
}

#[test]
fn a_teardown_is_followed_into_a_nested_composite_and_past_one_that_waits() {
    let mut world = stack();
    world.order_by_usages();
    world.remove("App", "web");
    let owner = json!({"apiVersion": "example.org/v1", "kind": "XSite", "name": "all", "uid": "all", "controller": true});
    world
        .xr()
        .put(&["metadata", "ownerReferences"], vec![owner.clone()]);
    let stack = json!({"apiVersion": "example.org/v1", "kind": "XStack", "name": "web-x", "resourceName": "stack"});
    let mut last = to("Record");
    last.overlay(
        &[],
        &json!({"resourceName": "record", "dependsOn": ["stack"]}),
    );
    world.objects.extend([
        json!({"apiVersion": "example.org/v1", "kind": "XSite", "metadata": {"name": "all", "uid": "all"}, "spec": {"resourceRefs": [stack, last]}}),
        json!({"apiVersion": "cloud.io/v1", "kind": "Record", "metadata": {"name": "web-record", "ownerReferences": [owner]}}),
    ]);
    delete(world.edit("XSite", "all"), &[COMPOSITE]);
    delete(world.part("Record"), &["example.org/slow"]);
    assert!(
        root_cause(&world, "XSite", "all")
            .1
            .starts_with("web-record: the finalizer")
    );

    world.remove("Record", "web-record");
    delete(world.xr(), &[FOREGROUND]);
    world.stick_instance();
    assert_eq!(root_cause(&world, "XSite", "all").1, STUCK);
}

#[test]
fn after_a_deletion_in_the_background_usages_lead_to_the_user_that_is_stuck() {
    let start: Change = |it| {
        it.order_by_usages();
        it.stick_instance();
        // Another XR keeps the kind served.
        it.xr().put(&["metadata", "name"], "other");
    };
    let cases: [Case; 2] = [
        (|_| {}, Cause::Error, STUCK, "Waiting Waiting Deleting"),
        (
            |it| it.part("Subnet").unset(&["metadata", "ownerReferences"]),
            Cause::InUse,
            "web-network: it is in use",
            "Ready",
        ),
    ];
    check(&cases, start, ("Network", "web-network"));

    let mut world = stack();
    start(&mut world);
    let stuck = world.text("Network", "web-network");
    cases[1].0(&mut world);
    golden(
        "users",
        &[stuck, world.text("Network", "web-network")].join("\n"),
    );
}

#[test]
fn under_the_pipeline_policy_the_functions_hold_what_they_still_want() {
    let start: Change = |it| {
        it.delete_stack(&[COMPOSITE]);
        it.xr().put(STATE, json!({"deletionPolicy": "Pipeline"}));
    };
    let cases: [Case; 5] = [
        (
            |_| {},
            Cause::Wanted,
            "web-x: its deletionPolicy is Pipeline, and its functions have yet to let go of instance, network, and subnet",
            "Ready Ready Ready",
        ),
        (
            |it| {
                it.part("Instance")
                    .put(CONDITIONS, conditions(&[("Ready", "False", "backing up")]));
            },
            Cause::NotReady,
            "web-instance: Ready is False (Creating): backing up",
            "Ready Ready NotReady",
        ),
        (
            |it| {
                it.pend("Instance", &json!({}));
                it.stick_instance();
            },
            Cause::Error,
            STUCK,
            "Ready Ready Deleting",
        ),
        (
            |it| it.unsync("ReconcileError", "the function is down"),
            Cause::Error,
            "web-x: the function is down",
            "Ready Ready Ready",
        ),
        // A cascade skips the policy.
        (
            |it| it.delete_stack(&[COMPOSITE, FOREGROUND]),
            Cause::Due,
            "web-instance",
            "Waiting Waiting Ready",
        ),
    ];
    check(&cases, start, ("App", "web"));
}

#[test]
fn the_status_groups_holds_and_does_not_call_them_problems() {
    let mut world = stack();
    let status = |world: &World| {
        world.decide(|facts| Status::of(facts, &plane::INSTALLATION, Timestamp::UNIX_EPOCH))
    };
    let before = status(&world).problems;
    let mut stateless = world.xr().clone();
    stateless.put(&["metadata", "name"], "stateless");
    stateless.put(
        CONDITIONS,
        json!([{"type": "Synced", "status": "False", "reason": "DeletionHeld"}]),
    );
    braked(&mut world);
    for number in 0..4 {
        let mut other = world.xr().clone();
        other.put(&["metadata", "name"], format!("web-{number}"));
        world.objects.push(other);
    }
    world.pend("Network", &json!({"heldBy": "PreventDestroy"}));
    world.objects.push(stateless);

    let status = status(&world);
    assert_eq!(status.problems, before);
    let shown = show::status(&status, Timestamp::UNIX_EPOCH, PLAIN);
    let section = shown.split("\n\n").nth(1).unwrap();
    let json = crossplane_object::text::json(&json!(status.held_deletions));
    golden("status.held", &[section, &json].join("\n"));
}

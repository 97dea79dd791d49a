use crossplane_object::text::is_command;

use super::*;
use crate::explain::tree::{CompositionRule, RevisionRule, State};

const PAUSED: &[&str] = &["metadata", "annotations", "crossplane.io/paused"];

/// The shop, deleted in the foreground. A Usage protects its settings.
fn leaving() -> World {
    let mut world = World::shop();
    delete(
        world.edit("App", "shop"),
        &["finalizer.apiextensions.crossplane.io"],
    );
    delete(world.edit("XApp", "shop-x"), &["foregroundDeletion"]);
    delete(world.edit("XDatabase", "shop-db"), &["foregroundDeletion"]);
    let instance = world.edit("Instance", "shop-instance");
    delete(instance, &["finalizer.managedresource.crossplane.io"]);
    instance.put(CONDITIONS, conditions(&[("Synced", "True", "")]));
    world
}

fn sites() -> World {
    World::read(include_str!("../../../testdata/sites.yaml"))
}

#[test]
fn a_failure_three_levels_down_is_shown_in_every_format() {
    let explanation = World::shop().explain("App", "shop");
    golden("shop", &show::explanation(&explanation, PLAIN));
    golden(
        "shop.json",
        &crossplane_object::text::json(&json!(explanation)),
    );
    golden("shop.mermaid", &show::mermaid(&explanation, false));
    golden("shop.dot", &show::dot(&explanation, false));
    golden("shop.progress", &(show::progress(&explanation) + "\n"));
}

#[test]
fn someone_with_rights_in_one_namespace_gets_the_claims_own_words() {
    let mut world = World::shop();
    world.hidden = vec!["XApp", "CompositeResourceDefinition", "Composition"];
    golden("tenant", &world.text("App", "shop"));
}

#[test]
fn pipelines_are_explained_in_the_other_two_scopes() {
    let mut world = sites();
    golden("sites", &world.text("XFleet", "all"));
    world.hidden = vec![
        "CompositeResourceDefinition",
        "Composition",
        "CompositionRevision",
        "Secret",
    ];
    golden("sites.tenant", &world.text("XSite", "blog"));
}

#[test]
fn the_root_cause_is_what_brings_about_the_rest() {
    fn creating(world: &mut World) {
        let state = conditions(&[("Synced", "True", ""), ("Ready", "False", "starting")]);
        world
            .edit("Instance", "shop-instance")
            .put(CONDITIONS, state);
    }
    let cases: [(Change, Cause, &str); 8] = [
        (
            |it| {
                creating(it);
                it.edit("ConfigMap", "shop-settings")["metadata"]["ownerReferences"][0] =
                    json!({"kind": "XApp", "name": "other", "uid": "other", "controller": true});
            },
            Cause::Error,
            "shop-settings: ConfigMap",
        ),
        (
            |_| {},
            Cause::Error,
            "shop-instance: create failed: quota exceeded",
        ),
        (
            creating,
            Cause::NotReady,
            "shop-instance: Ready is False (Creating): starting",
        ),
        (
            |it| it.edit("XDatabase", "shop-db").put(PAUSED, "true"),
            Cause::Paused,
            "shop-db: the annotation",
        ),
        // What is ready holds nothing up.
        (
            |it| it.edit("ConfigMap", "shop-settings").put(PAUSED, "true"),
            Cause::Error,
            "shop-instance",
        ),
        (
            |it| it.remove("Instance", "shop-instance"),
            Cause::Missing,
            "shop-instance: it does not exist",
        ),
        (
            |it| it.remove("Composition", "app"),
            Cause::NoComposition,
            "shop-x: Composition app does not exist",
        ),
        (
            |it| {
                creating(it);
                it.edit("XApp", "shop-x").unset(&["spec", "region"]);
                it.edit("XApp", "shop-x").unset(CONDITIONS);
            },
            Cause::RequiredPatch,
            "shop-settings: patches[0] requires spec.region, which the composite resource lacks, and no patch",
        ),
    ];
    for (change, cause, start) in cases {
        let mut world = World::shop();
        change(&mut world);
        let found = root_cause(&world, "App", "shop");
        assert!(
            found.0 == cause && found.1.starts_with(start),
            "{start}: {found:?}"
        );
    }
}

#[test]
fn a_deletion_is_held_up_by_a_usage_and_then_by_the_deepest_finalizer() {
    let mut world = leaving();
    golden("leaving", &world.text("App", "shop"));
    world.hidden = vec!["Usage"];
    assert!(
        root_cause(&world, "App", "shop")
            .1
            .ends_with("a Usage that you cannot see")
    );
    world.remove("ConfigMap", "shop-settings");
    let (cause, message) = root_cause(&world, "App", "shop");
    assert!(
        cause == Cause::Finalizer && message.starts_with("shop-instance"),
        "{message}"
    );
}

#[test]
fn the_rule_that_chose_is_found_behind_the_recorded_reference() {
    use CompositionRule::{Default, Earlier, Enforced, Kind, Reference, Selector};
    fn manager(world: &mut World, name: &str) {
        let entry = json!([{"manager": name, "fieldsV1": {"f:spec": {"f:compositionRef": {}}}}]);
        world
            .edit("XApp", "shop-x")
            .put(&["metadata", "managedFields"], entry);
    }
    fn xrd(world: &mut World, field: &str, name: &str) {
        world
            .edit("CompositeResourceDefinition", "xapps.example.org")
            .put(&["spec", field, "name"], name);
    }
    let cases: [(Change, _); 6] = [
        (|_| {}, Kind),
        (|it| manager(it, "kubectl"), Reference),
        (|it| xrd(it, "defaultCompositionRef", "app"), Default),
        (|it| xrd(it, "enforcedCompositionRef", "app"), Enforced),
        (
            |it| {
                it.edit("XApp", "shop-x").put(
                    &["spec", "compositionSelector", "matchLabels", "tier"],
                    "paid",
                );
            },
            Selector,
        ),
        (
            |it| {
                manager(it, "crossplane");
                xrd(it, "defaultCompositionRef", "app-cheap");
            },
            Earlier,
        ),
    ];
    for (change, rule) in cases {
        let mut world = World::shop();
        change(&mut world);
        let choice = world.explain("XApp", "shop-x").tree.choice.unwrap();
        assert_eq!(choice.composition_rule, Some(rule));
        assert_eq!(choice.also_matched.is_empty(), rule == Selector, "{rule:?}");
        assert_eq!(choice.otherwise.is_some(), rule == Earlier, "{rule:?}");
    }
}

#[test]
fn a_revision_is_pinned_followed_or_left_behind() {
    let selector = json!({"matchLabels": {"channel": "stable"}});
    for (policy, selector, revision, rule) in [
        (json!("Manual"), &Value::Null, "app-1", RevisionRule::Pinned),
        (
            json!("Automatic"),
            &selector,
            "app-1",
            RevisionRule::Selector,
        ),
        (
            json!("Automatic"),
            &Value::Null,
            "app-1",
            RevisionRule::Behind,
        ),
        (
            Value::Null,
            &selector,
            "app-2",
            RevisionRule::SelectorIgnored,
        ),
    ] {
        let mut world = World::shop();
        let fields = json!({"compositionUpdatePolicy": policy, "compositionRevisionSelector": selector, "compositionRevisionRef": {"name": revision}});
        world.edit("XApp", "shop-x").overlay(&["spec"], &fields);
        let choice = world.explain("XApp", "shop-x").tree.choice.unwrap();
        assert_eq!(choice.revision_rule, Some(rule));
        assert_eq!(choice.latest_revision.is_some(), revision == "app-1");
    }
}

#[test]
fn a_cause_that_is_hidden_is_taken_from_the_message_above_it() {
    for (hidden, expected) in [
        ("Instance", "shop-instance: create failed: quota exceeded"),
        (
            "XDatabase",
            "shop-x: further down, Instance shop-instance: create failed: quota exceeded",
        ),
        (
            "XApp",
            "shop: further down, Instance shop-instance: create failed: quota exceeded",
        ),
    ] {
        let mut world = World::shop();
        world.hidden = vec![hidden];
        assert_eq!(
            root_cause(&world, "App", "shop"),
            (Cause::Error, expected.to_owned())
        );
        let others = world.explain("App", "shop").other_problems;
        assert!(
            others.iter().all(|it| it.finding.cause != Cause::Error),
            "{others:?}"
        );
    }
}

#[test]
fn the_root_cause_is_the_one_that_the_controller_names() {
    for (r#type, status, reason) in [
        ("Synced", "False", "ReconcileError"),
        ("LastAsyncOperation", "False", "Failure"),
        ("Healthy", "False", "Sick"),
        ("Stalled", "True", "Stalled"),
        ("Failed", "True", "BackoffLimitExceeded"),
        ("Progressing", "False", "ProgressDeadlineExceeded"),
        ("Ready", "False", "Unavailable"),
    ] {
        // A resource that is only on its way comes before it.
        let mut world = sites();
        let starting = conditions(&[("Ready", "False", "starting")]);
        world.edit("Bucket", "blog-files").put(CONDITIONS, starting);
        let page = world.edit("ConfigMap", "blog-page");
        let failing =
            json!({"type": r#type, "status": status, "reason": reason, "message": "broken"});
        page.put(CONDITIONS, vec![failing]);
        assert!(crossplane_composition::cause::of(page, false).is_some());
        let (_, found) = root_cause(&world, "XSite", "blog");
        assert!(found.starts_with("blog-page: "), "{type}: {found}");
    }
}

#[test]
fn cycles_and_endless_nesting_end() {
    let fleet = |number: usize, next: usize| {
        let next =
            json!({"apiVersion": "example.org/v1", "kind": "XFleet", "name": next.to_string()});
        json!({"apiVersion": "example.org/v1", "kind": "XFleet", "metadata": {"name": number.to_string()}, "spec": {"crossplane": {"resourceRefs": [next, next]}}})
    };
    for (length, words) in [(3, "part of itself"), (40, "nested more than 32")] {
        let objects = (0..length).map(|it| fleet(it, (it + 1) % length)).collect();
        let (cause, message) = root_cause(
            &World {
                objects,
                hidden: Vec::new(),
            },
            "XFleet",
            "0",
        );
        assert!(
            cause == Cause::Cycle && message.contains(words),
            "{message}"
        );
    }
}

#[test]
fn five_hundred_resources_fit_a_screen_and_the_culprit_is_on_it() {
    let mut world = sites();
    let mut references = Vec::new();
    for number in 0..500 {
        let name = format!("disk-{number}");
        references.push(json!({"apiVersion": "cloud.io/v1", "kind": "Instance", "name": name}));
        let state = match number {
            400 => ("Synced", "False", "it is full"),
            100..110 => ("Ready", "False", "starting"),
            _ => ("Ready", "True", ""),
        };
        let metadata =
            json!({"name": name, "annotations": {"crossplane.io/composition-resource-name": name}});
        world.objects.push(json!({"apiVersion": "cloud.io/v1", "kind": "Instance", "metadata": metadata, "status": {"conditions": conditions(&[state])}}));
    }
    world
        .edit("XFleet", "all")
        .put(&["spec", "crossplane", "resourceRefs"], references);
    let explanation = world.explain("XFleet", "all");
    golden("big", &show::explanation(&explanation, PLAIN));
    assert_eq!(show::dot(&explanation, true).matches("->").count(), 500);
}

#[test]
fn a_package_is_explained_by_its_pod() {
    let world = World::read(include_str!("../../../testdata/plane.yaml"));
    golden("package", &world.text("Provider", "cloud"));
    assert_eq!(
        world.explain("Function", "templates").tree.state,
        State::Ready
    );
}

#[test]
fn names_and_messages_stay_text() {
    const HOSTILE: &str = "a\"]\u{1b}[2J\n--> <b>&lt;\\N`*x*`#quot;\u{202e}";
    let mut world = sites();
    let bucket = world.edit("Bucket", "blog-files");
    bucket.put(
        &[
            "metadata",
            "annotations",
            "crossplane.io/composition-resource-name",
        ],
        HOSTILE,
    );
    bucket.put(CONDITIONS, conditions(&[("Synced", "False", HOSTILE)]));
    let explanation = world.explain("XSite", "blog");
    let shown = [
        show::explanation(&explanation, PLAIN),
        show::mermaid(&explanation, false),
        show::dot(&explanation, false),
    ]
    .concat();
    assert!(!shown.replace('\n', "").contains(is_command));
    golden("hostile", &shown);
}

/// Whatever is missing, hidden or misshapen, there is an answer, and no secret value is in it.
#[test]
fn a_damaged_cluster_is_still_explained_without_values() {
    fn damage(value: &mut Value, random: &mut fastrand::Rng) {
        match value {
            _ if random.u8(..60) == 0 => {
                *value = [json!(null), json!(7), json!(""), json!([[]])][random.usize(..4)].clone();
            }
            Value::Object(fields) => fields.values_mut().for_each(|it| damage(it, random)),
            Value::Array(items) => items.iter_mut().for_each(|it| damage(it, random)),
            _ => {}
        }
    }
    let mut random = fastrand::Rng::with_seed(1);
    let worlds = [leaving(), World::shop()];
    for round in 0..100 {
        let mut world = worlds[usize::from(round % 4 > 0)].clone();
        let claim = world.find("App", "shop").clone();
        world.objects.retain(|_| random.u8(..12) > 0);
        world
            .objects
            .iter_mut()
            .for_each(|it| damage(it, &mut random));
        world.hidden = random.choose_multiple(
            ["Secret", "Instance", "XDatabase", "CompositionRevision"],
            round % 3,
        );
        let explanation = world.decide(|facts| tree::explain(facts, &claim));
        let shown = show::explanation(&explanation, PLAIN) + &json!(explanation).to_string();
        assert!(explanation.root_cause.is_some(), "round {round}: {shown}");
        assert!(
            !shown.contains("hunter2") && !shown.contains("aHVudGVyMg"),
            "round {round}: {shown}"
        );
    }
}

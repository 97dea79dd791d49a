use super::*;

const GENERATION: &[&str] = &["metadata", "generation"];
const OBSERVED: &[&str] = &["status", "observedGeneration"];

/// The shop, with all of it ready at generation 2.
fn settled() -> World {
    let mut world = World::shop();
    let said = |r#type| json!({"type": r#type, "status": "True", "observedGeneration": 2});
    for (kind, name) in SHOP {
        let object = world.edit(kind, name);
        object.put(GENERATION, 2);
        object.put(OBSERVED, 2);
        object.put(CONDITIONS, vec![said("Synced"), said("Ready")]);
        object.unset(&["status", "crossplane", "failing"]);
    }
    world.edit("CompositionRevision", "app-2")["spec"]["resources"]
        .as_array_mut()
        .unwrap()
        .pop();
    world
}

/// As after an edit that the XRs have written down, and the provider has not carried out.
fn edit(world: &mut World) {
    for (kind, name) in &SHOP[..3] {
        world.edit(kind, name).put(OBSERVED, 1);
    }
    world.edit("Instance", "shop-instance").put(GENERATION, 3);
}

#[test]
fn what_is_ready_is_not_settled_until_an_edit_has_taken_effect() {
    let explanation = settled().explain("App", "shop");
    assert!(
        explanation.is_settled && explanation.root_cause.is_none(),
        "{explanation:?}"
    );
    let cases: [(Change, &str); 6] = [
        (
            edit,
            "shop-instance: its controller has yet to carry out generation 3",
        ),
        (
            |it| {
                edit(it);
                let refused = conditions(&[("Synced", "False", "too big"), ("Ready", "True", "")]);
                it.edit("Instance", "shop-instance")
                    .put(CONDITIONS, refused);
            },
            "shop-instance: too big",
        ),
        (
            |it| {
                edit(it);
                it.hidden = vec!["XApp", "CustomResourceDefinition"];
            },
            "shop: status.observedGeneration has yet to reach",
        ),
        (
            |it| it.edit("XApp", "shop-x").put(GENERATION, 3),
            "shop-x: its readiness was judged at generation 2",
        ),
        (
            |it| {
                it.edit("Composition", "app")
                    .put(&["metadata", "labels", "tier"], "free");
            },
            "shop-x: Composition app is being deleted, or its present content has no revision yet",
        ),
        (
            |it| {
                it.edit("CompositionRevision", "app-1")
                    .put(&["spec", "revision"], 3);
            },
            "shop-x: it has yet to take up an edit of app",
        ),
    ];
    for (change, start) in cases {
        let mut world = settled();
        change(&mut world);
        let (_, found) = root_cause(&world, "App", "shop");
        assert!(found.starts_with(start), "{start}: {found}");
        assert!(!world.explain("App", "shop").is_settled, "{start}");
    }
    let mut world = settled();
    edit(&mut world);
    assert!(!world.explain("Instance", "shop-instance").is_settled);
    golden("edited", &world.text("App", "shop"));
}

#[test]
fn a_generation_that_the_users_schema_declares_is_not_waited_for() {
    let mut world = settled();
    world.edit("App", "shop").put(OBSERVED, 7);
    assert!(!world.explain("App", "shop").is_settled);
    world.objects.push(json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": "apps.example.org"},
    }));
    assert!(world.explain("App", "shop").is_settled);
}

#[test]
fn a_healthy_package_is_not_settled_while_its_rollout_is_stuck() {
    let mut world = World::read(include_str!("../../../testdata/plane.yaml"));
    assert!(world.explain("Function", "templates").is_settled);
    let package = world.edit("Function", "templates");
    package.put(GENERATION, 2);
    package.put(OBSERVED, 1);
    let stuck = json!({"type": "RolledOut", "status": "False", "message": "no such image"});
    package.append(CONDITIONS, &[stuck]);
    assert!(!world.explain("Function", "templates").is_settled);
    let (_, found) = root_cause(&world, "Function", "templates");
    assert_eq!(found, "templates: RolledOut is False: no such image");
}

//! What becomes of each resource is tested with the engine's plan.

use crossplane_api::apiextensions::composition::CompositionSpec;
use crossplane_api::apiextensions::xrd::CompositeResourceScope as Scope;
use crossplane_api::names::annotations::COMPOSITION_RESOURCE_NAME;
use crossplane_object::{OWNERS, Reference, Unstructured};
use serde::Deserialize;
use serde_json::{Value, json};

use super::*;
use crate::composed::Observed;
use crate::composite::Composite;
use crate::rendered::Rendered;

fn xr(uid: &str) -> Composite {
    let object = json!({"apiVersion": "g/v1", "kind": "X", "metadata": {"name": "x", "uid": uid}, "spec": {"name": "fixed"}});
    Composite::new(object, Scope::LegacyCluster)
}

fn template(name: Option<&str>, patches: &Value) -> Value {
    json!({"name": name, "base": {"apiVersion": "p/v1", "kind": "Disk"}, "patches": patches})
}

fn compile(templates: &[Value]) -> Result<Templates, Error> {
    let spec = json!({"compositeTypeRef": {"apiVersion": "g/v1", "kind": "X"}, "mode": "Resources", "resources": templates});
    Templates::new(&CompositionSpec::deserialize(spec).unwrap())
}

fn render(templates: &[Value], observed: &[Observed]) -> Result<Rendered, Error> {
    compile(templates)?.render(xr("own").object(), observed, "r1")
}

/// The disk `a`, composed from the template `a` by the XR with the UID `controller`.
fn disk(controller: Option<&str>) -> Value {
    let metadata = json!({"name": "a", "annotations": {COMPOSITION_RESOURCE_NAME: "a"}});
    let mut object = json!({"apiVersion": "p/v1", "kind": "Disk", "metadata": metadata});
    if let Some(uid) = controller {
        object.set_controller(xr(uid).object()).unwrap();
    }
    object
}

fn own() -> [Observed; 1] {
    [Observed::existing(disk(Some("own")))]
}

/// Patches an XR from each resource as it was rendered.
fn feed_back(rendered: &Rendered, xr: &mut Composite, status: &mut Value) -> Result<bool, Error> {
    let all = rendered.desired.iter();
    let written: Vec<_> = all
        .map(|it| (&it.origin, it.object.as_ref().ok()))
        .collect();
    patch_composite(
        &compile(&[template(None, &json!([]))])?,
        &written,
        xr,
        status,
    )
}

#[test]
fn an_existing_resource_keeps_its_name_and_its_namespace_whatever_patches_say() {
    for (field, asked) in [("name", "Disk team/fixed"), ("namespace", "Disk fixed/a")] {
        let patches =
            json!([{"fromFieldPath": "spec.name", "toFieldPath": format!("metadata.{field}")}]);
        let mut observed = own();
        observed[0].reference.namespace = "team".into();
        let rendered = render(&[template(Some("a"), &patches)], &observed).unwrap();
        assert_eq!(
            Reference::to(rendered.desired[0].object.as_ref().unwrap()),
            observed[0].reference
        );
        let warning = &rendered.warnings[0];
        assert!(
            warning.starts_with(&format!("a asks to be {asked}, but stays Disk team/a")),
            "{warning}"
        );
    }
}

#[test]
fn an_existing_resource_cannot_change_its_kind() {
    let mut observed = own();
    observed[0].reference.kind = "Bucket".into();
    let named = render(&[template(Some("a"), &json!([]))], &observed);
    assert!(matches!(named, Err(Error::KindChanged { .. })));
    observed[0].object = None;
    let unnamed = render(&[template(None, &json!([]))], &observed).unwrap();
    assert_eq!(unnamed.desired[0].before.to_string(), "Disk ");
}

#[test]
fn a_revision_without_resources_is_an_error() {
    assert!(matches!(render(&[], &own()), Err(Error::Invalid(_))));
}

#[test]
fn patches_reach_the_spec_and_status_of_the_composite_but_not_its_identity() {
    let to = |path| json!({"type": "ToCompositeFieldPath", "fromFieldPath": "metadata.name", "toFieldPath": path});
    let patches = json!(
        [
            "metadata.name",
            "metadata.labels.disk",
            "spec.disk",
            "status.disk"
        ]
        .map(to)
    );
    let rendered = render(&[template(Some("a"), &patches)], &own()).unwrap();
    let (mut xr, mut status) = (xr("own"), Value::Null);
    assert!(feed_back(&rendered, &mut xr, &mut status).unwrap());
    let xr = xr.object();
    assert_eq!(
        (xr.name(), xr.label("disk"), xr.text(&["spec", "disk"])),
        ("x", Some("a"), Some("a"))
    );
    assert_eq!(status, json!({"disk": "a"}));
}

#[test]
fn a_live_resource_keeps_its_other_owners_and_is_not_taken_from_another_controller() {
    let rendered = render(&[template(Some("a"), &json!([]))], &[]).unwrap();
    let desired = &rendered.desired[0];
    let patch_for = |live: &Value| {
        merge_patch(
            desired.origin.template().unwrap(),
            xr("own").object(),
            desired.object.clone().unwrap(),
            live,
        )
    };
    let mut live = disk(None);
    live.add_owner(json!({"uid": "user"}));
    let patch = patch_for(&live).unwrap();
    let owners: Vec<_> = patch
        .items(OWNERS)
        .iter()
        .map(|owner| &owner["uid"])
        .collect();
    assert_eq!(owners, ["user", "own"]);
    assert!(patch_for(&disk(Some("other"))).is_err());
}

#[test]
fn a_map_that_is_patched_onto_the_composite_keeps_its_other_keys_and_its_name_in_a_parent() {
    let to = |path| json!({"type": "ToCompositeFieldPath", "fromFieldPath": "metadata.annotations", "toFieldPath": path});
    let patches = json!(["spec", "metadata.annotations"].map(to));
    let rendered = render(&[template(Some("a"), &patches)], &own()).unwrap();
    let mut nested = xr("own").object().clone();
    nested.put(
        &["metadata", "annotations"],
        json!({COMPOSITION_RESOURCE_NAME: "nested", "team": "a"}),
    );
    let mut xr = Composite::new(nested.clone(), Scope::LegacyCluster);
    feed_back(&rendered, &mut xr, &mut Value::Null).unwrap();
    assert_eq!(
        xr.object()["spec"],
        json!({"name": "fixed", COMPOSITION_RESOURCE_NAME: "a"})
    );
    assert_eq!(xr.object()["metadata"], nested["metadata"]);
}

#[test]
fn many_templates_that_are_each_within_the_limit_stop_at_one_for_all() {
    let wide = json!([{"type": "string", "string": {"fmt": "%4000000s"}}]);
    let rendered = |direction: &str| {
        let templates = (0..100).map(|it| {
            let patch = json!({"type": direction, "fromFieldPath": "kind", "toFieldPath": format!("status.k{it}"), "transforms": wide});
            template(None, &json!([patch]))
        });
        render(&templates.collect::<Vec<_>>(), &[])
    };
    assert!(matches!(
        rendered("FromCompositeFieldPath"),
        Err(Error::TooLarge(_))
    ));
    let inward = rendered("ToCompositeFieldPath").unwrap();
    assert!(matches!(
        feed_back(&inward, &mut xr("own"), &mut Value::Null),
        Err(Error::TooLarge(_))
    ));
}

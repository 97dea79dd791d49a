use serde_json::{Value, json};

use super::{cast, converter, crd, crd_over, keyed, moved, schema, times, xrd};
use crate::definition::{Api, Trial};

/// The schema of some shorthand, with more keywords.
fn with(short: &Value, keywords: &Value) -> Value {
    let mut schema = schema(short);
    json_patch::merge(&mut schema, keywords);
    json!({"is": schema})
}

fn hazards(old: &Value, new: &Value, fields: &Value) -> Vec<String> {
    let trial = Trial::of(&xrd(old, new, fields));
    assert_eq!(trial.errors, []);
    trial.hazards.into_iter().map(|it| it.message).collect()
}

#[test]
fn items_that_keep_something_need_the_same_keys_in_both_versions() {
    let narrow = json!({"name": "string", "n": "integer"});
    let wide = json!({"name": "string", "n": "integer", "x": "string"});
    let open = with(
        &narrow,
        &json!({"x-kubernetes-preserve-unknown-fields": true}),
    );
    let named = |item| keyed("name", item);
    let transformed = |step| json!([{"fromFieldPath": "spec.l[*].n", "transforms": [step]}]);
    let (none, scaled) = (json!([]), transformed(times(1024)));
    let set = with(
        &json!(["string"]),
        &json!({"x-kubernetes-list-type": "set"}),
    );
    let whole = with(&wide, &json!({"required": ["name"]}));
    let to_item = json!([moved("spec.l[*].name", "spec.l[*]")]);
    let nested = |item| json!({"name": "string", "inner": named(item)});
    for (old, new, fields, is_safe) in [
        (json!([narrow]), json!([narrow]), &none, true),
        (json!([wide]), json!([narrow]), &none, false),
        (json!([open]), json!([narrow]), &none, false),
        (json!([wide]), named(&narrow), &none, false),
        (named(&wide), json!([narrow]), &none, false),
        (named(&wide), keyed("n", &narrow), &none, false),
        (named(&wide), named(&narrow), &none, true),
        (
            json!([nested(&wide)]),
            json!([nested(&narrow)]),
            &none,
            false,
        ),
        (named(&nested(&wide)), named(&nested(&narrow)), &none, true),
        (
            json!([narrow]),
            json!([narrow]),
            &transformed(cast("int")),
            true,
        ),
        (json!([narrow]), json!([narrow]), &scaled, false),
        (named(&narrow), named(&narrow), &scaled, true),
        (keyed("n", &narrow), keyed("n", &narrow), &scaled, false),
        (named(&whole), json!(["string"]), &to_item, false),
        (named(&whole), set, &to_item, true),
    ] {
        let found = hazards(&json!({"l": old}), &json!({"l": new}), fields);
        assert_eq!(found.is_empty(), is_safe, "{old} {new} {found:?}");
        assert!(found.iter().all(|it| it.contains("the items of spec.l in")));
    }
}

#[test]
fn a_field_stands_for_a_first_item_only_if_the_others_cannot_go_with_it() {
    let optional = json!({"zone": "string"});
    let required = with(&optional, &json!({"required": ["zone"]}));
    let (texts, objects) = (
        json!(["string"]),
        json!([{"name": "string", "x": "string"}]),
    );
    let single = |list| with(list, &json!({"maxItems": 1}));
    for (old, list, to, hazard) in [
        (&optional, &texts, "", Some("would lose the others")),
        (&required, &texts, "", None),
        (&optional, &single(&texts), "", None),
        (&required, &objects, ".name", Some("to another item")),
        (&optional, &single(&objects), ".name", None),
    ] {
        let fields = json!([moved("spec.zone", &format!("spec.zones[0]{to}"))]);
        let found = hazards(old, &json!({"zones": list}), &fields);
        assert_eq!(found.len(), usize::from(hazard.is_some()), "{found:?}");
        assert!(hazard.is_none_or(|it| found[0].contains(it)), "{found:?}");
    }
}

#[test]
fn a_hazard_is_refused_unless_it_is_in_force_already() {
    let (wide, narrow) = (
        json!([{"a": "string", "b": "string"}]),
        json!([{"a": "string"}]),
    );
    let mapped = |old: Value, new: Value| xrd(&old, &new, &json!([]));
    let older = mapped(json!({"l": wide}), json!({"l": narrow}));
    let edited = mapped(
        json!({"l": wide, "m": wide}),
        json!({"l": narrow, "m": wide}),
    );
    let worse = mapped(
        json!({"l": wide, "m": wide}),
        json!({"l": narrow, "m": narrow}),
    );
    let live = crd(&older);
    assert!(crd_over(None, Api::Composite, &older).is_err());
    assert_eq!(crd_over(Some(&live), Api::Composite, &older).unwrap(), live);
    assert!(crd_over(Some(&live), Api::Composite, &edited).is_ok());
    assert!(crd_over(Some(&live), Api::Composite, &worse).is_err());
    assert!(
        Trial::of(&older)
            .advice()
            .unwrap()
            .contains("x-kubernetes-list-map-keys")
    );
}

#[test]
fn a_kept_field_follows_a_key_that_has_its_default_and_a_value_of_a_set() {
    let id = json!({"is": {"type": "string", "default": "d"}});
    let by_default = converter(
        &json!({"l": keyed("id", &json!({"id": id, "n": "integer", "x": "string"}))}),
        &json!({"l": keyed("id", &json!({"id": id, "n": "integer"}))}),
        &json!([]),
    );
    let original = json!({"l": [{"id": "d", "x": "kept"}]});
    let edited = json!({"l": [{"id": "new"}, {"id": "d", "n": 1}]});
    assert_eq!(
        by_default.after_edit(&original, &edited)["l"][1]["x"],
        "kept"
    );

    let item = with(
        &json!({"id": "string", "x": "string"}),
        &json!({"required": ["id"]}),
    );
    let by_value = converter(
        &json!({"l": keyed("id", &item)}),
        &json!({"l": with(&json!(["string"]), &json!({"x-kubernetes-list-type": "set"}))}),
        &json!([moved("spec.l[*].id", "spec.l[*]")]),
    );
    let replaced = by_value.after_edit(&original, &json!({"l": ["other"]}));
    assert_eq!(replaced, json!({"l": [{"id": "other"}]}));
}

mod hazards;
mod refusals;
mod round_trips;

use crossplane_api::names::annotations::is_kept_field;
use crossplane_object::{ANNOTATIONS, Unstructured};
use serde_json::{Value, json};

use super::crd::{Endpoint, check_withdrawal, path};
use super::{Change, Converter, Failure};
use crate::definition::{Api, Error, Trial};

/// A schema from shorthand: a type's name, `[item]`, `{field: ...}`, or `{"is": schema}` for any other.
fn schema(short: &Value) -> Value {
    match short {
        Value::Array(item) => json!({"type": "array", "items": schema(&item[0])}),
        Value::Object(fields) if fields.contains_key("is") => fields["is"].clone(),
        Value::Object(fields) => {
            let fields: Value = fields.iter().map(|(name, it)| (name, schema(it))).collect();
            json!({"type": "object", "properties": fields})
        }
        name => json!({"type": name}),
    }
}

fn keyed(key: &str, item: &Value) -> Value {
    let mut list = schema(&json!([item]));
    list["x-kubernetes-list-type"] = "map".into();
    list["x-kubernetes-list-map-keys"] = json!([key]);
    json!({"is": list})
}

/// An XRD whose versions `v1`, `v2` and so on have these specs. The last is stored.
fn xrd_of(specs: &[&Value], mappings: &Value) -> Value {
    let version = |(spec, number): (&&Value, usize)| {
        let root = schema(&json!({"spec": spec, "status": {"a": "string"}}));
        json!({"name": format!("v{number}"), "served": true, "referenceable": number == specs.len(), "schema": {"openAPIV3Schema": root}})
    };
    json!({
        "apiVersion": "apiextensions.crossplane.io/v1",
        "kind": "CompositeResourceDefinition",
        "metadata": {"name": "xs.g.org", "uid": "1"},
        "spec": {
            "group": "g.org",
            "names": {"kind": "X", "plural": "xs"},
            "claimNames": {"kind": "C", "plural": "cs"},
            "versions": specs.iter().zip(1..).map(version).collect::<Value>(),
            "versionMappings": mappings,
        },
    })
}

fn xrd(old: &Value, new: &Value, fields: &Value) -> Value {
    xrd_of(
        &[old, new],
        &json!([{"from": "v1", "to": "v2", "fields": fields}]),
    )
}

fn moved(from: &str, to: &str) -> Value {
    json!({"fromFieldPath": from, "toFieldPath": to})
}

fn times(factor: i64) -> Value {
    json!({"type": "math", "math": {"type": "Multiply", "multiply": factor}})
}

fn cast(to: &str) -> Value {
    json!({"type": "convert", "convert": {"toType": to}})
}

fn string(settings: &Value) -> Value {
    json!({"type": "string", "string": settings})
}

fn crd_of(api: Api, xrd: &Value) -> Result<Value, Error> {
    // Mappings with hazards are in force wherever an older release took them, and must convert too.
    let trial = Trial {
        hazards: Vec::new(),
        ..Trial::of(xrd)
    };
    api.crd(xrd, None, &trial, endpoint().as_ref())
}

fn crd_over(live: Option<&Value>, api: Api, xrd: &Value) -> Result<Value, Error> {
    api.crd(xrd, live, &Trial::of(xrd), endpoint().as_ref())
}

fn endpoint() -> Option<Endpoint> {
    let name = "compositeresourcedefinitions.apiextensions.crossplane.io";
    let webhook = json!({"name": name, "clientConfig": {"url": "https://host/validate"}});
    Endpoint::of(&json!({"webhooks": [webhook]}))
}

fn crd(xrd: &Value) -> Value {
    crd_of(Api::Composite, xrd).unwrap()
}

fn converter(old: &Value, new: &Value, fields: &Value) -> Converter {
    Converter::of(&crd(&xrd(old, new, fields))).unwrap()
}

fn object(version: &str, spec: &Value) -> Value {
    json!({"apiVersion": format!("g.org/{version}"), "kind": "X", "metadata": {"name": "x"}, "spec": spec})
}

impl Converter {
    fn to(&self, version: &str, object: &Value) -> Value {
        let converted = self.convert(object.clone(), &format!("g.org/{version}"));
        converted.unwrap_or_else(|failure| panic!("{failure}: {object}"))
    }

    /// The spec that `v1` has after it was replaced in `v2`.
    fn after_edit(&self, original: &Value, edited: &Value) -> Value {
        let mut new = self.to("v2", &object("v1", original));
        new["spec"] = edited.clone();
        self.to("v1", &new)["spec"].take()
    }
}

fn annotation_keys(object: &Value) -> Vec<&String> {
    let all = object.at(ANNOTATIONS).as_object().into_iter().flatten();
    all.map(|(key, _)| key).collect()
}

#[test]
fn fields_move_and_what_both_versions_hold_needs_no_annotation() {
    let converter = converter(
        &json!({"same": "string", "a": "string", "b": "string", "db": {"size": "integer"}, "zone": "string", "users": [{"login": "string"}]}),
        &json!({"same": "string", "a": "string", "b": "string", "db": {"ha": "boolean"}, "size": "integer", "zones": ["string"], "accounts": [{"id": {"name": "string"}}]}),
        &json!([
            moved("spec.a", "spec.b"),
            moved("spec.b", "spec.a"),
            moved("spec.db.size", "spec.size"),
            moved("spec.zone", "spec.zones[0]"),
            moved("spec.users[*].login", "spec.accounts[*].id.name"),
        ]),
    );
    let own = json!({"name": "main"});
    let old = json!({"same": "s", "a": "1", "b": "2", "db": {"size": 3}, "zone": "z", "users": [{"login": "u"}, {}], "compositionRef": own});
    let new = json!({"same": "s", "a": "2", "b": "1", "size": 3, "zones": ["z"], "accounts": [{"id": {"name": "u"}}, {}], "compositionRef": own});
    let (old, new) = (object("v1", &old), object("v2", &new));
    assert_eq!(converter.to("v2", &old), new);
    assert_eq!(converter.to("v1", &new), old);
}

#[test]
fn transforms_are_undone_where_no_reverse_is_given() {
    let format = |format| string(&json!({"type": "Format", "fmt": format}));
    let json_object = json!({"type": "convert", "convert": {"toType": "object", "format": "json"}});
    for (types, transforms, old, new) in [
        (
            json!(["integer", "integer"]),
            json!([times(1024)]),
            json!(2),
            json!(2048),
        ),
        (
            json!(["number", "number"]),
            json!([times(100)]),
            json!(0.25),
            json!(25),
        ),
        (
            json!(["integer", "number"]),
            json!([cast("float64")]),
            json!(2),
            json!(2),
        ),
        (
            json!(["boolean", "string"]),
            json!([cast("string")]),
            json!(true),
            json!("true"),
        ),
        (
            json!(["integer", "string"]),
            json!([times(2), format("about %dGi")]),
            json!(2),
            json!("about 4Gi"),
        ),
        (
            json!(["string", "integer"]),
            json!([
                string(&json!({"type": "TrimSuffix", "trim": "%"})),
                cast("int")
            ]),
            json!("7%"),
            json!(7),
        ),
        (
            json!(["string", "integer"]),
            json!([{"type": "map", "map": {"one": 1, "two": 2}}]),
            json!("two"),
            json!(2),
        ),
        (
            json!(["string", "string"]),
            json!([string(&json!({"type": "Convert", "convert": "ToBase64"}))]),
            json!("a"),
            json!("YQ=="),
        ),
        (
            json!(["string", {"k": "string"}]),
            json!([json_object]),
            json!(r#"{"k":"v"}"#),
            json!({"k": "v"}),
        ),
    ] {
        let converter = converter(
            &json!({"f": types[0]}),
            &json!({"f": types[1]}),
            &json!([{"fromFieldPath": "spec.f", "transforms": transforms}]),
        );
        let (old, new) = (
            object("v1", &json!({"f": old})),
            object("v2", &json!({"f": new})),
        );
        assert_eq!(converter.to("v2", &old), new);
        assert_eq!(converter.to("v1", &new), old);
    }
}

#[test]
fn a_kept_value_yields_to_a_later_edit() {
    let converter = converter(
        &json!({"mb": "integer", "backup": {"on": "boolean", "hour": "integer"}, "zones": ["string"]}),
        &json!({"gb": "integer", "backup": {"on": "boolean"}, "zone": "string"}),
        &json!([
            {"fromFieldPath": "spec.mb", "toFieldPath": "spec.gb", "reverseTransforms": [times(1000)]},
            moved("spec.zones[0]", "spec.zone"),
        ]),
    );
    let original = json!({"mb": 1500, "backup": {"on": true, "hour": 3}, "zones": ["a", "b"]});
    for (edited, expected) in [
        (
            json!({"gb": 1, "backup": {"on": true}, "zone": "a"}),
            original.clone(),
        ),
        (
            json!({"gb": 2, "backup": {"on": false}, "zone": "c"}),
            json!({"mb": 2000, "backup": {"on": false, "hour": 3}, "zones": ["c", "b"]}),
        ),
        (json!({}), json!({})),
    ] {
        assert_eq!(converter.after_edit(&original, &edited), expected);
    }
}

#[test]
fn a_null_or_an_empty_object_that_a_moved_field_hides_comes_back_unless_it_is_edited() {
    let nullable = |fields| {
        let mut object = schema(&fields);
        object["nullable"] = true.into();
        json!({"is": object})
    };
    let (new, fields) = (
        json!({"o": nullable(json!({"n": "integer"}))}),
        json!([moved("spec.n", "spec.o.n")]),
    );
    let with_null = converter(
        &json!({"n": "integer", "o": nullable(json!({}))}),
        &new,
        &fields,
    );
    let without = converter(&json!({"n": "integer", "o": {}}), &new, &fields);
    for (converter, blank) in [(&with_null, Value::Null), (&without, json!({}))] {
        let original = json!({"n": 1, "o": blank});
        assert_eq!(
            converter.after_edit(&original, &json!({"o": {"n": 1}})),
            original
        );
        assert_eq!(converter.after_edit(&original, &json!({})), json!({}));
    }
    assert_eq!(
        without.after_edit(&json!({"n": 1, "o": {}}), &json!({"o": null})),
        json!({})
    );
}

#[test]
fn kept_fields_follow_their_items() {
    let defaulted = json!({"is": {"type": "string", "default": "d"}});
    let old = json!({"id": "string", "n": "integer", "secret": "string"});
    let new = json!({"id": "string", "n": "integer", "added": defaulted});
    let original =
        json!({"l": [{"id": "a", "secret": "A"}, {"id": "b"}, {"id": "c", "secret": "C"}]});
    let by_keys = converter(
        &json!({"l": keyed("id", &old)}),
        &json!({"l": keyed("id", &new)}),
        &json!([]),
    );
    let by_content = converter(&json!({"l": [old]}), &json!({"l": [new]}), &json!([]));
    // Each item is its id, and then `+` if it was edited or `d` if it was given its default.
    for (edited, with_keys, without_keys) in [
        ("c b a", "C - A", "C - A"),
        ("b c", "- C", "- C"),
        ("x ad bd cd", "- A - C", "- A - C"),
        ("a+ b+ c+", "A - C", "A - C"),
        ("b c x", "- C -", "- C -"),
        ("x b c", "- - C", "A - C"),
        ("c+ a", "C A", "- A"),
        // Nothing tells this from `x a+ b c`, and a field must not go to a stranger.
        ("a+ b c x", "A - C -", "- - C -"),
    ] {
        let item = |word: &str| match word.split_at(1) {
            (id, "+") => json!({"id": id, "n": 1}),
            (id, "d") => json!({"id": id, "added": "d"}),
            (id, _) => json!({"id": id}),
        };
        let list: Value = edited.split(' ').map(item).collect();
        for (converter, expected) in [(&by_keys, with_keys), (&by_content, without_keys)] {
            let spec = converter.after_edit(&original, &json!({"l": list}));
            let items = spec.items(&["l"]).iter();
            let secrets: Vec<_> = items
                .map(|it| it.text(&["secret"]).unwrap_or("-"))
                .collect();
            assert_eq!(secrets.join(" "), expected, "{edited}");
        }
    }
}

#[test]
fn a_part_of_an_object_has_a_part_of_its_annotations() {
    let item = json!({"id": "string", "x": "string"});
    let converter = converter(
        &json!({"o": {"a": "string", "b": "string"}, "own": keyed("id", &item), "l": keyed("id", &item)}),
        &json!({"l": keyed("id", &json!({"id": "string"}))}),
        &json!([]),
    );
    let (first, second) = (json!({"id": "1", "x": "1"}), json!({"id": "2", "x": "2"}));
    let whole = json!({"o": {"a": "a", "b": "b"}, "own": [first, second], "l": [first, second]});
    let part = json!({"o": {"b": "b"}, "own": [second], "l": [second]});
    let mut pruned = converter.to("v2", &object("v1", &whole));
    let partial = converter.to("v2", &object("v1", &part));

    // As the API server does it: the whole, less the fields that the part lacks.
    let annotations = pruned["metadata"]["annotations"].as_object_mut().unwrap();
    annotations.retain(|key, _| partial.annotation(key).is_some());
    pruned["spec"] = partial["spec"].clone();
    assert_eq!(converter.to("v1", &pruned)["spec"], part);

    let bare = json!({"apiVersion": "g.org/v1", "kind": "X", "spec": null});
    assert_eq!(
        converter.to("v2", &bare),
        json!({"apiVersion": "g.org/v2", "kind": "X", "metadata": {}, "spec": null})
    );
}

#[test]
fn an_annotation_sets_only_what_the_other_version_lacks() {
    let xrd = xrd(
        &json!({"both": "string", "n": "integer", "only": "string", "o": {"moved": "string"}, "l": [{"x": "string"}]}),
        &json!({"both": "string", "n": "integer", "moved": "string", "l": [{}]}),
        &json!([moved("spec.o.moved", "spec.moved"), {"fromFieldPath": "spec.n", "transforms": [times(2)]}]),
    );
    let converter = Converter::of(&crd(&xrd)).unwrap();
    let new = converter.to("v2", &object("v1", &json!({"only": "kept", "n": 1})));
    let key = annotation_keys(&new)[0];
    assert!(is_kept_field(key) && !is_kept_field("crossplane.io/paused"));
    let entry = |path: Value, value: Value| json!({"path": path, "value": value}).to_string();
    for text in [
        entry(json!(["spec", "both"]), json!("x")),
        entry(json!(["spec", "n"]), json!(9)),
        entry(json!(["spec", "only"]), json!(1)),
        entry(json!(["spec", "unknown"]), json!("x")),
        entry(json!(["spec", "o"]), json!({"moved": "x"})),
        entry(json!(["spec", "l", 4_000_000_000_u32, "x"]), json!("x")),
        entry(json!(["spec", "resourceRefs"]), json!([{"kind": "Secret"}])),
        entry(json!(["metadata", "name"]), json!("x")),
        entry(json!([]), json!({})),
        "{".to_owned(),
    ] {
        let mut edited = new.clone();
        edited.put(&["metadata", "annotations", key], text.as_str());
        assert_eq!(
            converter.to("v1", &edited),
            object("v1", &json!({"n": 1})),
            "{text}"
        );
    }

    let mut claim = new.clone();
    claim["kind"] = "C".into();
    let of_claims = Converter::of(&crd_of(Api::Claim, &xrd).unwrap()).unwrap();
    assert_eq!(of_claims.to("v1", &claim)["spec"], json!({"n": 1}));
}

#[test]
fn a_failure_names_the_object_and_the_field_but_no_value() {
    let open = json!({"is": {"x-kubernetes-preserve-unknown-fields": true}});
    let converter = converter(
        &json!({"l": [{"pin": "string"}], "any": open, "big": {"text": "string"}, "small": "string"}),
        &json!({"l": [{"pin": "integer"}], "any": "integer"}),
        &json!([{"fromFieldPath": "spec.l[*].pin", "transforms": [cast("int")]}]),
    );
    for (spec, version, cause) in [
        (
            json!({"l": [{"pin": "1"}, {"pin": "hunter2"}]}),
            "v2",
            "in v1, spec.l[1].pin: the input is not a 64-bit decimal integer",
        ),
        (
            json!({"any": "hunter2"}),
            "v2",
            "in v1, spec.any: it is a string, and v2 wants an integer",
        ),
        (
            json!({"small": "s", "big": {"text": "hunter2".repeat(40_000)}}),
            "v2",
            "in v1, spec.big: keeping it takes 280",
        ),
        (json!({}), "v9", "the XRD has no version \"g.org/v9\""),
    ] {
        let mut old = object("v1", &spec);
        old["metadata"]["namespace"] = "ns".into();
        let failure = converter.convert(old, &format!("g.org/{version}"));
        let message = failure.unwrap_err().to_string();
        let expected = format!("cannot convert X ns/x from g.org/v1 to g.org/{version}: {cause}");
        assert!(
            message.starts_with(&expected) && !message.contains("hunter2"),
            "{message}"
        );
        let passed_on = format!("conversion webhook for g.org/v1, Kind=X failed: {message}");
        assert!(Failure::is_quoted_in(&passed_on, "X"));
    }
    for other in [
        "Too many requests, please try again later.",
        "conversion webhook for g.org/v1, Kind=X failed: connection refused",
        "cannot convert int64 to string",
    ] {
        assert!(!Failure::is_quoted_in(other, "X"), "{other}");
    }
}

#[test]
fn a_crd_never_loses_the_conversion_that_its_objects_need() {
    let mapped = xrd(
        &json!({"a": "string"}),
        &json!({"b": "string"}),
        &json!([moved("spec.a", "spec.b")]),
    );
    assert!(matches!(
        Api::Composite.crd(&mapped, None, &Trial::of(&mapped), None),
        Err(Error::NoWebhooks)
    ));

    let mut unmapped = mapped.clone();
    unmapped.unset(&["spec", "versionMappings"]);
    let mut live = crd(&mapped);
    for (stored, is_served, is_allowed) in [
        (json!(["v2"]), false, true),
        (json!(["v2"]), true, false),
        (json!(["v1", "v2"]), false, false),
        (json!(["v1"]), false, false),
        (json!(["v1"]), true, false),
    ] {
        live["status"] = json!({"storedVersions": stored});
        unmapped["spec"]["versions"][0]["served"] = is_served.into();
        let outcome = Api::Composite.crd(&unmapped, Some(&live), &Trial::default(), None);
        assert_eq!(outcome.is_ok(), is_allowed, "{stored}");
        assert!(outcome.iter().all(|crd| crd.at(ANNOTATIONS).is_null()));
    }

    let own = json!({"strategy": "Webhook", "webhook": {"clientConfig": {"url": "https://own/convert"}, "conversionReviewVersions": ["v1"]}});
    unmapped["spec"]["conversion"] = own.clone();
    let handed_over = Api::Composite
        .crd(&unmapped, Some(&live), &Trial::default(), None)
        .unwrap();
    assert_eq!(
        (&handed_over["spec"]["conversion"], path(&handed_over)),
        (&own, None)
    );
    assert_eq!(check_withdrawal(&handed_over, &json!({})), Ok(()));
}

#[test]
fn a_change_is_refused_if_an_existing_object_would_not_survive_it() {
    let (old, new) = (
        json!({"n": "integer", "zone": "string"}),
        json!({"n": "string"}),
    );
    let fields = json!([{"fromFieldPath": "spec.n", "transforms": [cast("string")]}]);
    let mut flipped = xrd(&old, &new, &fields);
    let live = crd(&flipped);
    flipped["spec"]["versions"][0]["referenceable"] = true.into();
    flipped["spec"]["versions"][1]["referenceable"] = false.into();
    let (flipped, widened) = (
        crd(&flipped),
        crd(&xrd(
            &old,
            &json!({"n": "string", "zone": "string"}),
            &fields,
        )),
    );
    assert!(Change::between(&live, &live).is_none());
    assert_eq!(path(&live), path(&flipped));
    assert_ne!(path(&live), path(&widened));

    let with_zone = Converter::of(&live)
        .unwrap()
        .to("v2", &object("v1", &json!({"zone": "z"})));
    let no_number = object("v2", &json!({"n": "many"}));
    for (desired, existing, culprit) in [
        (&flipped, &with_zone, None),
        (&flipped, &no_number, Some("spec.n")),
        (&widened, &with_zone, Some("spec.zone")),
        (&widened, &no_number, None),
    ] {
        let outcome = Change::between(&live, desired).unwrap().check(existing);
        match (outcome, culprit) {
            (Ok(()), None) => {}
            (Err(failure), Some(field)) if failure.to_string().contains(field) => {}
            other => panic!("{other:?} for {existing}"),
        }
    }
}

#[test]
fn a_mapping_keeps_its_meaning_while_objects_may_be_stored_on_its_far_side() {
    let (old, new) = (json!({"a": "string"}), json!({"b": "string"}));
    let mut live = crd(&xrd(&old, &new, &json!([moved("spec.a", "spec.b")])));
    let existing = object("v2", &json!({"b": "value"}));
    for (stored, new, is_allowed) in [
        (json!(["v2"]), &new, true),
        (json!(["v1", "v2"]), &new, false),
        (json!(["v1", "v2"]), &json!({}), true),
    ] {
        live["status"] = json!({"storedVersions": stored});
        let change = Change::between(&live, &crd(&xrd(&old, new, &json!([])))).unwrap();
        let failure = change.check(&existing).err().map(|it| it.to_string());
        assert_eq!(failure.is_none(), is_allowed, "{stored} {new}");
        assert!(failure.is_none_or(|it| it.contains("spec.b would change")));
    }
}

#[test]
fn mappings_replace_a_users_webhook_only_once_one_version_is_stored() {
    let spec = json!({"a": "string"});
    let mapped = xrd(&spec, &spec, &json!([]));
    let mut stripped = crd(&mapped);
    stripped.unset(ANNOTATIONS);
    let mut own = stripped.clone();
    own["spec"]["conversion"]["webhook"]["clientConfig"]["url"] = "https://own/convert".into();
    for (live, stored, is_allowed) in [
        (&own, json!(["v2"]), true),
        (&own, json!(["v1", "v2"]), false),
        (&stripped, json!(["v1", "v2"]), true),
    ] {
        let mut live = live.clone();
        live["status"] = json!({"storedVersions": stored});
        let outcome = crd_over(Some(&live), Api::Composite, &mapped);
        assert_eq!(outcome.is_ok(), is_allowed, "{live}");
    }
}

#[test]
fn a_change_is_refused_if_a_kept_field_would_not_come_back() {
    let old = json!({"day": "string", "at": {"hour": "integer"}});
    let new = json!({"class": "string"});
    let with = |field: &str, shape: Value| {
        let mut old = old.clone();
        old[field] = shape;
        xrd(&old, &new, &json!([]))
    };
    let direct = xrd(&old, &new, &json!([]));
    let chain = json!([{"from": "v1", "to": "v2"}, {"from": "v2", "to": "v3"}]);
    let chained = xrd_of(&[&old, &old, &new], &chain);
    let mut retired = xrd_of(&[&old, &old, &new], &json!([{"from": "v1", "to": "v3"}]));
    let versions = retired["spec"]["versions"].as_array_mut().unwrap();
    versions.remove(1);
    let onto_class = xrd(&old, &new, &json!([moved("spec.day", "spec.class")]));
    let without_day = xrd(&json!({"at": old["at"]}), &new, &json!([]));

    for (live, stored, desired, culprit) in [
        (&chained, "v3", retired, Some("spec.")),
        (&direct, "v2", onto_class, Some("spec.day")),
        (
            &direct,
            "v2",
            with("day", json!("integer")),
            Some("spec.day"),
        ),
        (&direct, "v2", with("at", json!("string")), Some("spec.at")),
        (&direct, "v2", with("more", json!("string")), None),
        (&direct, "v2", without_day, None),
    ] {
        let live = crd(live);
        let written = object("v1", &json!({"day": "Sunday", "at": {"hour": 3}}));
        let mut existing = Converter::of(&live).unwrap().to(stored, &written);
        existing["spec"]["class"] = "fast".into();
        let change = Change::between(&live, &crd(&desired)).unwrap();
        match (change.check(&existing), culprit) {
            (Ok(()), None) => {}
            (Err(it), Some(field)) if it.to_string().contains(&format!("keeps for {field}")) => {}
            other => panic!("{other:?} for {desired}"),
        }
        existing.unset(ANNOTATIONS);
        change.check(&existing).unwrap();
    }
}

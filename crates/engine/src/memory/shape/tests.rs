use super::*;

fn shape(field: &Value) -> Shape {
    let schema = json!({"type": "object", "properties": {"spec": field}});
    Shape::new("example.org/v1", None, Some(schema))
}

fn told(problems: &[Problem]) -> String {
    let all: Vec<_> = problems.iter().map(ToString::to_string).collect();
    all.join("; ")
}

#[test]
fn defaults_reach_into_defaults_and_unknown_fields_go() {
    let inner = json!({"type": "object", "default": {}, "properties": {"b": {"default": 2}}});
    let open = json!({"type": "object", KEEPS_UNKNOWN: true});
    let properties = json!({"a": inner, "n": {"type": "string", "default": "x"}, "open": open});
    let shape = shape(&json!({"type": "object", "properties": properties}));
    let mut object = json!({"spec": {"n": null, "typo": 1, "open": {"any": null}}});
    let unknown = shape.conform(&mut object);
    let expected = json!({"spec": {"a": {"b": 2}, "n": "x", "open": {"any": null}}});
    assert_eq!(object, expected);
    assert_eq!(told(&unknown), "spec.typo: is not in the schema");
}

#[test]
fn each_keyword_takes_one_value_and_refuses_another() {
    let either = json!([{"required": ["a"]}, {"required": ["b"]}]);
    let cases = json!([
        [{"type": "integer"}, 1, 1.5, "spec: must be an integer"],
        [{"x-kubernetes-int-or-string": true}, "1", true, "spec: must be an integer or a string"],
        [{"enum": ["a", "b"]}, "a", "c", "spec: must be one of \"a\", \"b\""],
        [{"pattern": "^a+$"}, "aa", "ab", "spec: must match ^a+$"],
        [{"maxLength": 2}, "éé", "abc", "spec: must have at most 2 characters"],
        [{"minItems": 1}, [1], [], "spec: must have at least 1 items"],
        [{"minimum": 1}, 1, 0, "spec: must be at least 1"],
        [{"maximum": 1, "exclusiveMaximum": true}, 0, 1, "spec: must be below 1"],
        [{"multipleOf": 0.1}, 0.3, 0.35, "spec: must be a multiple of 0.1"],
        [{"required": ["a"]}, {"a": 1}, {}, "spec.a: must be set"],
        [{"items": {"type": "string"}}, ["a"], ["a", 1], "spec[1]: must be a string"],
        [{"x-kubernetes-list-type": "set"}, [1, 2], [1, 1], "spec[1]: repeats an earlier item"],
        [{"anyOf": either}, {"b": 1}, {}, "spec: must fit one of the schemas under anyOf"],
        [{"oneOf": either}, {"b": 1}, {"a": 1, "b": 1}, "spec: must fit exactly one of the schemas under oneOf"],
        [{"not": {"enum": [1]}}, 2, 1, "spec: must not fit the schema under not"],
    ]);
    for case in cases.as_array().unwrap() {
        let (shape, good, bad) = (
            shape(&case[0]),
            json!({"spec": case[1]}),
            json!({"spec": case[2]}),
        );
        assert_eq!(told(&shape.check(&good, None)), "", "{case}");
        assert_eq!(told(&shape.check(&bad, None)), case[3]);
        assert_eq!(told(&shape.check(&bad, Some(&bad))), "", "{case} as stored");
    }
}

#[test]
fn an_immutable_field_can_be_set_but_not_changed() {
    let rule = json!({"rule": "self == oldSelf", "message": "stays"});
    let shape = shape(&json!({"x-kubernetes-validations": [rule]}));
    let new = json!({"spec": 2});
    assert_eq!(told(&shape.check(&new, Some(&json!({})))), "");
    assert_eq!(
        told(&shape.check(&new, Some(&json!({"spec": 1})))),
        "spec: stays"
    );
}

#[test]
fn a_schema_needs_types_and_defaults_that_fit() {
    let properties =
        json!({"a": {}, "b": {"type": "array"}, "c": {"type": "string", "default": 1}});
    let problems = structural(&json!({"type": "object", "properties": properties}), "s");
    let fields: Vec<_> = problems.iter().map(|it| &it.field).collect();
    assert_eq!(
        fields,
        [
            "s.properties.a.type",
            "s.properties.b.items",
            "s.properties.c.default"
        ]
    );
}

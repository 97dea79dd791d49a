//! Random mappings between random schemas. Whichever is accepted must hold for random objects.

use crossplane_api::apiextensions::xrd::Xrd;
use fastrand::Rng;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{cast, moved, times, xrd_of};
use crate::conversion::crd::MAPPINGS;
use crate::conversion::shape::Shape;
use crate::conversion::{Converter, check, shape::PARTS};

const SEEDS: u64 = 100;
const NAMES: [&str; 4] = ["a", "b", "c", "d"];
const VERSIONS: [&str; 3] = ["v1", "v2", "v3"];

fn random_fields(rng: &mut Rng, depth: u8) -> Value {
    let mut fields = Map::new();
    for name in NAMES {
        if rng.u8(..3) > 0 {
            fields.insert(name.to_owned(), random_schema(rng, name, depth));
        }
    }
    json!({"type": "object", "properties": fields})
}

/// A field's type follows from its name, or hardly any two schemas would agree on their types.
fn random_schema(rng: &mut Rng, name: &str, depth: u8) -> Value {
    let mut schema = match name {
        _ if depth == 0 => json!({"type": "integer"}),
        "a" => json!({"type": "integer"}),
        "b" => random_fields(rng, depth - 1),
        "c" if rng.bool() => json!({"type": "array", "items": random_fields(rng, depth - 1)}),
        "c" => {
            json!({"type": "array", "items": random_fields(rng, depth - 1), "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["a"]})
        }
        _ if rng.bool() => random_fields(rng, depth - 1),
        _ => json!({"type": "object", "additionalProperties": {"type": "integer"}}),
    };
    if rng.u8(..6) == 0 {
        schema["nullable"] = true.into();
    }
    schema
}

fn random_value(rng: &mut Rng, schema: &Value) -> Value {
    let mut fields = Map::new();
    match schema["type"].as_str().unwrap() {
        _ if schema["nullable"] == true && rng.u8(..4) == 0 => return Value::Null,
        "integer" => return rng.i64(-3..8).into(),
        "array" => {
            return (0..rng.u8(..4))
                .map(|_| random_value(rng, &schema["items"]))
                .collect();
        }
        _ => {}
    }
    for name in NAMES {
        let field = schema["properties"]
            .get(name)
            .or(schema.get("additionalProperties"));
        if let Some(field) = field.filter(|_| rng.u8(..3) > 0) {
            fields.insert(name.to_owned(), random_value(rng, field));
        }
    }
    fields.into()
}

fn random_path(rng: &mut Rng, mut schema: &Value) -> String {
    let mut path = "spec".to_owned();
    loop {
        let fields: Vec<_> = schema["properties"]
            .as_object()
            .into_iter()
            .flatten()
            .collect();
        let (step, child) = match (rng.choice(fields), schema.get("items")) {
            (Some((name, field)), _) => (format!(".{name}"), field),
            (_, Some(item)) => (if rng.bool() { "[*]" } else { "[0]" }.to_owned(), item),
            _ => return path,
        };
        (path, schema) = (path + &step, child);
        if rng.u8(..4) == 0 {
            return path;
        }
    }
}

fn random_field(rng: &mut Rng, from: &Value, to: &Value) -> Value {
    let mut field = moved(&random_path(rng, from), &random_path(rng, to));
    match rng.u8(..6) {
        0 => field["transforms"] = json!([times(3)]),
        1 => field["reverseTransforms"] = json!([cast("string"), cast("int"), times(2)]),
        _ => {}
    }
    field
}

struct Case {
    schemas: [Value; 3],
    mappings: Value,
    converter: Converter,
    shapes: Vec<Shape>,
}

impl Case {
    /// Three versions in a row, with those of some random fields that are accepted.
    fn random(rng: &mut Rng) -> Option<Self> {
        let schemas = [(); 3].map(|()| random_fields(rng, 2));
        let specs = schemas.clone().map(|schema| json!({"is": schema}));
        let mut mappings = json!([{"from": "v1", "to": "v2", "fields": []}, {"from": "v3", "to": "v2", "fields": []}]);
        let mut xrd = xrd_of(&specs.each_ref(), &mappings);
        for (index, schema) in schemas.iter().enumerate() {
            let root = &mut xrd["spec"]["versions"][index]["schema"]["openAPIV3Schema"];
            root["properties"]["status"] = schema.clone();
        }
        // Crossplane's own fields would take most of the time, so the schemas are used as they are.
        let mut crd = xrd.clone();
        let mut xrd = Xrd::deserialize(xrd).unwrap();
        let mut is_accepted = |mappings: &Value| {
            xrd.spec.version_mappings = Vec::deserialize(mappings).unwrap();
            check(&xrd, &crd).errors.is_empty()
        };
        if !is_accepted(&mappings) {
            return None;
        }
        for link in (0..2).cycle().take(12) {
            let mut longer = mappings.clone();
            let field = random_field(rng, &schemas[2 * link], &schemas[1]);
            longer[link]["fields"].as_array_mut().unwrap().push(field);
            if is_accepted(&longer) {
                mappings = longer;
            }
        }
        crd["metadata"]["annotations"] = json!({MAPPINGS: mappings.to_string()});
        let versions = crd["spec"]["versions"].as_array().unwrap().iter();
        Some(Self {
            shapes: versions
                .map(|it| Shape::root(&it["schema"]["openAPIV3Schema"]))
                .collect(),
            converter: Converter::of(&crd).unwrap(),
            schemas,
            mappings,
        })
    }

    fn random_object(&self, rng: &mut Rng, version: usize) -> Value {
        let mut object = super::object(VERSIONS[version], &Value::Null);
        for part in PARTS {
            object[part] = random_value(rng, &self.schemas[version]);
        }
        object
    }
}

fn content(object: &Value) -> Value {
    PARTS
        .into_iter()
        .map(|it| (it, object[it].clone()))
        .collect()
}

#[test]
fn objects_come_back_as_they_were_and_edits_stand() {
    let (mut mapped_fields, mut annotated) = (0, 0);
    for seed in 0..SEEDS {
        let rng = &mut Rng::with_seed(seed);
        let Some(case) = Case::random(rng) else {
            continue;
        };
        let (converter, mappings) = (&case.converter, &case.mappings);
        mapped_fields += mappings.to_string().matches("fromFieldPath").count();
        for _ in 0..20 {
            let [home, away, third] = [(); 3].map(|()| rng.usize(..3));
            let original = case.random_object(rng, home);
            let mut there = converter.to(VERSIONS[away], &original);
            let context = format!("seed {seed}\n{mappings}\n{original}\n{there}");
            annotated += usize::from(there["metadata"].get("annotations").is_some());
            assert!(case.shapes[away].fits(&content(&there)), "{context}");
            assert_eq!(converter.to(VERSIONS[home], &there), original, "{context}");
            assert_eq!(
                content(&converter.to(VERSIONS[third], &there)),
                content(&converter.to(VERSIONS[third], &original)),
                "{context}"
            );

            there["spec"] = case.random_object(rng, away)["spec"].take();
            let stored = converter.to(VERSIONS[home], &there);
            let context = format!("seed {seed}\n{mappings}\n{there}\n{stored}");
            assert!(case.shapes[home].fits(&content(&stored)), "{context}");
            let read = converter.to(VERSIONS[away], &stored);
            assert_eq!(content(&read), content(&there), "{context}");
        }
    }
    assert!(
        mapped_fields > 100 && annotated > 500,
        "{mapped_fields}, {annotated}"
    );
}

//! Joins the user's schema with Crossplane's fields, so that each rule judges only what users write.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    JSONSchemaProps as Schema, ValidationRule,
};

use super::injected::{Fields, Injected, fields};

/// Names of composite resources and claims become label values, which can be no longer.
const MAX_NAME_LENGTH: i64 = 63;

/// How the name of an XR that was made for a claim ends. One that was cut to fit has no hyphen.
pub(super) const GENERATED_NAME: &str = "(-|^.{58})[bcdfghjklmnpqrstvwxz2456789]{5}$";

/// The schema of one version. The user's must have lost its [unworkable](super::unworkable) rules.
pub(super) fn schema(user: Schema, injected: &Injected) -> Schema {
    let mut parts = user.properties.unwrap_or_default();
    let metadata = parts.remove("metadata").unwrap_or_default();
    let [spec, status] = ["spec", "status"].map(|name| {
        // Declaring the part for Crossplane's fields must not close what an open root left open.
        parts.remove(name).unwrap_or_else(|| Schema {
            x_kubernetes_preserve_unknown_fields: user.x_kubernetes_preserve_unknown_fields,
            ..Schema::default()
        })
    });
    Schema {
        description: user.description,
        required: Some(vec!["spec".into()]),
        x_kubernetes_preserve_unknown_fields: (user.x_kubernetes_preserve_unknown_fields)
            .filter(|&is_open| is_open),
        x_kubernetes_validations: user.x_kubernetes_validations,
        properties: Some(fields([
            ("apiVersion", of_type("string")),
            ("kind", of_type("string")),
            ("metadata", of_metadata(metadata, injected)),
            ("spec", of_spec(spec, &injected.spec)),
            ("status", of_status(status, &injected.status)),
        ])),
        ..of_type("object")
    }
}

fn of_metadata(user: Schema, injected: &Injected) -> Schema {
    let mut declared = user.properties.unwrap_or_default();
    let mut take = |field| string_rules(declared.remove(field).unwrap_or_default());
    let (mut name, prefix) = (take("name"), take("generateName"));
    name.max_length.take_if(|most| *most >= MAX_NAME_LENGTH);
    if injected.is_named_by_claims {
        name = unless_generated(name);
    }
    name.max_length.get_or_insert(MAX_NAME_LENGTH);

    let prefix = (prefix != Schema::default()).then_some(("generateName", prefix));
    let string = |(field, rules): (&str, Schema)| {
        let type_ = Some("string".into());
        (field.to_owned(), Schema { type_, ..rules })
    };
    let all = [("name", name)].into_iter().chain(prefix);
    Schema {
        properties: Some(all.map(string).collect()),
        ..of_type("object")
    }
}

fn string_rules(user: Schema) -> Schema {
    Schema {
        enum_: user.enum_,
        format: user.format,
        pattern: user.pattern,
        min_length: user.min_length,
        max_length: user.max_length,
        all_of: user.all_of,
        any_of: user.any_of,
        one_of: user.one_of,
        not: user.not,
        x_kubernetes_validations: user.x_kubernetes_validations,
        ..Schema::default()
    }
}

/// The claim's CRD has judged the claim's name, and nobody chose the suffix that its XR adds.
fn unless_generated(mut rules: Schema) -> Schema {
    // Kubernetes allows no CEL inside a junctor.
    let mut validations = rules.x_kubernetes_validations.take();
    for it in validations.iter_mut().flatten() {
        it.rule = format!("self.matches('{GENERATED_NAME}') || ({})", it.rule);
    }
    let generated = Schema {
        pattern: Some(GENERATED_NAME.into()),
        ..Schema::default()
    };
    Schema {
        any_of: (rules != Schema::default()).then(|| vec![rules, generated]),
        x_kubernetes_validations: validations,
        ..Schema::default()
    }
}

fn of_spec(user: Schema, injected: &Fields) -> Schema {
    let bounds = [
        (user.min_properties, ">=", "least"),
        (user.max_properties, "<=", "most"),
    ];
    let mut spec = with_injected(user, injected);
    // `minProperties` and `maxProperties` themselves would count Crossplane's fields too.
    let own = |name| format!(" - (has(self.{name}) ? 1 : 0)");
    let own: String = injected.keys().map(own).collect();
    for (bound, comparison, word) in bounds {
        if let Some(bound) = bound {
            let rules = spec.x_kubernetes_validations.get_or_insert_default();
            rules.push(ValidationRule {
                rule: format!("size(dyn(self)){own} {comparison} {bound}"),
                message: Some(format!(
                    "must have at {word} {bound} fields besides Crossplane's"
                )),
                ..ValidationRule::default()
            });
        }
    }
    spec
}

/// Crossplane reports conditions before a Composition has written anything. So the junctors hold
/// only for a status that has one of the user's fields, other than by default.
fn of_status(mut user: Schema, injected: &Fields) -> Schema {
    let rules = Schema {
        all_of: user.all_of.take(),
        any_of: user.any_of.take(),
        not: user.not.take(),
        ..Schema::default()
    };
    if rules != Schema::default() {
        let is_written = |(name, field): &(&String, &Schema)| {
            field.default.is_none() && !injected.contains_key(*name)
        };
        let absent = |(name, _): (&String, _)| Schema {
            not: Some(Box::new(Schema {
                required: Some(vec![name.clone()]),
                ..Schema::default()
            })),
            ..Schema::default()
        };
        let written = user.properties.iter().flatten().filter(is_written);
        let untouched = Schema {
            all_of: Some(written.map(absent).collect()).filter(|it: &Vec<_>| !it.is_empty()),
            ..Schema::default()
        };
        user.any_of = Some(vec![rules, untouched]);
    }
    user.x_kubernetes_preserve_unknown_fields
        .take_if(|is_open| !*is_open);
    with_injected(user, injected)
}

/// Crossplane depends on the shape of its own fields, so they replace the user's of the same name.
///
/// A `default` for the whole part is left out. Published XRDs have ones that the API server would
/// refuse, and one that it took would change the objects that exist.
fn with_injected(user: Schema, injected: &Fields) -> Schema {
    let mut properties = user.properties.unwrap_or_default();
    properties.extend(injected.clone());
    Schema {
        description: user.description,
        required: user.required,
        all_of: user.all_of,
        any_of: user.any_of,
        one_of: user.one_of,
        not: user.not,
        x_kubernetes_preserve_unknown_fields: user.x_kubernetes_preserve_unknown_fields,
        x_kubernetes_validations: user.x_kubernetes_validations,
        properties: Some(properties),
        ..of_type("object")
    }
}

fn of_type(type_: &str) -> Schema {
    Schema {
        type_: Some(type_.into()),
        ..Schema::default()
    }
}

//! A schema's rules in CEL.

use std::fmt;
use std::sync::OnceLock;

use crossplane_object::problem::Problem;
use kube_cel::{
    CompiledSchema, ErrorKind, ValidationError, ValidationErrors, Validator, compile_schema,
};
use serde_json::Value;

/// The rules of one schema, which are compiled when they are first asked. `None` if it has none.
#[derive(Default)]
pub struct Rules(OnceLock<Option<CompiledSchema>>);

impl Rules {
    /// The rules that an object breaks, unless `old` broke them too. One that cannot be evaluated here
    /// passes, since the API server's CEL has more than this one.
    pub fn check(&self, schema: &Value, object: &Value, old: Option<&Value>) -> Vec<Problem> {
        let Some(compiled) = self
            .0
            .get_or_init(|| has_rules(schema).then(|| compile_schema(schema)))
        else {
            return Vec::new();
        };
        let broken = |object, old| {
            let errors = VALIDATOR
                .with(|it| it.validate_compiled(compiled, object, old))
                .err();
            let mut errors = errors.map(ValidationErrors::into_vec).unwrap_or_default();
            errors.retain(|it| it.kind == ErrorKind::ValidationFailure);
            errors
        };
        let mut errors = broken(object, old);
        if let Some(old) = old.filter(|_| !errors.is_empty()) {
            let known = broken(old, Some(old));
            errors.retain(|new| {
                !known
                    .iter()
                    .any(|it| (&it.rule, &it.field_path) == (&new.rule, &new.field_path))
            });
        }
        errors
            .into_iter()
            .map(
                |ValidationError {
                     field_path,
                     message,
                     ..
                 }| Problem::invalid(field_path, message),
            )
            .collect()
    }
}

thread_local! {
    static VALIDATOR: Validator = Validator::new();
}

fn has_rules(schema: &Value) -> bool {
    let mut fields = schema.as_object().into_iter().flatten();
    fields.any(|(name, value)| name == "x-kubernetes-validations" || has_rules(value))
}

impl fmt::Debug for Rules {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Rules")
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_rule_that_is_newly_false_is_a_problem() {
        let rules = json!([{"rule": "self.min <= self.max", "message": "min is above max"}, {"rule": "self.unknown() == 1"}, {"rule": "(("}]);
        let fields = json!({"min": {"type": "integer"}, "max": {"type": "integer"}});
        let schema = json!({"type": "object", "properties": {"spec": {"type": "object", "properties": fields, "x-kubernetes-validations": rules}}});
        let object = |min: i64| json!({"spec": {"min": min, "max": 2}});
        for (min, old, expected) in [
            (1, None, ""),
            (3, None, "spec: min is above max"),
            (3, Some(1), "spec: min is above max"),
            (3, Some(3), ""),
        ] {
            let problems = Rules::default().check(&schema, &object(min), old.map(object).as_ref());
            assert_eq!(
                problems.iter().map(ToString::to_string).collect::<String>(),
                expected,
                "{min} {old:?}"
            );
        }
    }
}

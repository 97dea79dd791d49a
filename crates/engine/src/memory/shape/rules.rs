//! A schema's rules in CEL.

use std::fmt;
use std::sync::OnceLock;

use crossplane_object::problem::{Problem, did_you_mean, nearest};
use crossplane_object::{Unstructured, fieldpath};
use kube_cel::{
    CompiledSchema, ErrorKind, ValidationError, ValidationErrors, Validator, compile_schema,
};
use serde_json::{Value, json};

const RULES: &str = "x-kubernetes-validations";
/// The parser and the interpreter recurse for each operator, so these two keep a rule from overflowing the stack.
const MOST_OPERATORS: usize = 200;
const STACK: usize = 32 << 20;

/// The rules of one schema, which are compiled when they are first asked. `None` if it has none.
#[derive(Default)]
pub struct Rules(OnceLock<Option<CompiledSchema>>);

impl Rules {
    /// The rules that an object breaks. As in the API server, a value that stays as it was in `old` may go
    /// on breaking one. A rule that cannot be evaluated here passes, since the API server's CEL has more.
    pub fn check(&self, schema: &Value, object: &Value, old: Option<&Value>) -> Vec<Problem> {
        let prepare = || has_rules(schema).then(|| compile(&without_long_rules(schema)));
        let Some(compiled) = self.0.get_or_init(prepare) else {
            return Vec::new();
        };
        let is_ratcheted = |error: &ValidationError| {
            let at = |object| match &*error.field_path {
                "" => Some(object),
                path => fieldpath::get(object, path).ok().flatten(),
            };
            let is_unchanged = old.is_some_and(|old| at(old) == at(object));
            is_unchanged && !error.rule.contains("oldSelf")
        };
        let validate = || VALIDATOR.with(|it| it.validate_compiled(compiled, object, old));
        let outcome = stacker::grow(STACK, validate);
        let errors = outcome
            .err()
            .into_iter()
            .flat_map(ValidationErrors::into_vec);
        errors
            .filter(|it| it.kind == ErrorKind::ValidationFailure && !is_ratcheted(it))
            .map(|it| Problem::invalid(it.field_path, it.message))
            .collect()
    }
}

/// The rules in the schema at `field` of a CRD that the API server is likely to refuse, or that are not evaluated here.
pub fn doubtful_rules(schema: &Value, field: &str) -> Vec<Problem> {
    let mut problems = Vec::new();
    for (index, rule) in schema.items(&[RULES]).iter().enumerate() {
        let at = format!("{field}.{RULES}[{index}].rule");
        problems.extend(doubt(rule, schema).map(|it| Problem::invalid(at, it)));
    }
    for (name, property) in schema["properties"].as_object().into_iter().flatten() {
        problems.extend(doubtful_rules(
            property,
            &format!("{field}.properties.{name}"),
        ));
    }
    for keyword in ["items", "additionalProperties"] {
        if schema[keyword].is_object() {
            problems.extend(doubtful_rules(
                &schema[keyword],
                &format!("{field}.{keyword}"),
            ));
        }
    }
    problems
}

fn compile(schema: &Value) -> CompiledSchema {
    stacker::grow(STACK, || compile_schema(schema))
}

fn doubt(rule: &Value, schema: &Value) -> Option<String> {
    if is_long(rule) {
        return Some(format!(
            "is not evaluated here, since it has more than {MOST_OPERATORS} operators"
        ));
    }
    if compile(&json!({RULES: [rule]})).has_errors() {
        return Some("cannot be read as CEL".to_owned());
    }
    let properties = schema["properties"].as_object()?;
    let is_name = |it: char| it.is_ascii_alphanumeric() || it == '_';
    let unknown = rule
        .text(&["rule"])?
        .split("self.")
        .skip(1)
        .find_map(|rest| {
            let (name, after) = rest.split_at(rest.find(|it| !is_name(it)).unwrap_or(rest.len()));
            // A name with two underscores is an escaped one.
            let is_plain_field =
                !name.is_empty() && !name.contains("__") && !after.starts_with('(');
            (is_plain_field && !properties.contains_key(name)).then_some(name)
        })?;
    let suggestion = did_you_mean(nearest(unknown, properties.keys().map(String::as_str)));
    Some(format!(
        "names self.{unknown}, which is not in the schema{suggestion}"
    ))
}

fn is_long(rule: &Value) -> bool {
    let operators = |field| {
        let text = rule.text(&[field]).unwrap_or_default();
        text.matches([
            '+', '-', '*', '/', '%', '&', '|', '?', '.', '!', '(', '[', '{', '<', '>', '=',
        ])
        .count()
    };
    operators("rule").max(operators("messageExpression")) > MOST_OPERATORS
}

fn without_long_rules(schema: &Value) -> Value {
    let Value::Object(fields) = schema else {
        return schema.clone();
    };
    let field = |(name, value): (&String, &Value)| match value {
        Value::Array(rules) if name == RULES => (
            name.clone(),
            rules.iter().filter(|it| !is_long(it)).cloned().collect(),
        ),
        _ => (name.clone(), without_long_rules(value)),
    };
    Value::Object(fields.iter().map(field).collect())
}

thread_local! {
    static VALIDATOR: Validator = Validator::new();
}

fn has_rules(schema: &Value) -> bool {
    let mut fields = schema.as_object().into_iter().flatten();
    fields.any(|(name, value)| name == RULES || has_rules(value))
}

impl fmt::Debug for Rules {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Rules")
    }
}

#[cfg(test)]
mod tests {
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
            (4, Some(3), "spec: min is above max"),
        ] {
            let problems = Rules::default().check(&schema, &object(min), old.map(object).as_ref());
            assert_eq!(
                problems.iter().map(ToString::to_string).collect::<String>(),
                expected,
                "{min} {old:?}"
            );
        }
    }

    #[test]
    fn a_rule_about_the_old_value_is_never_excused() {
        let rules = json!([{"rule": "self > oldSelf", "message": "must rise"}]);
        let schema =
            json!({"type": "object", "properties": {"k": {"type": "integer", RULES: rules}}});
        for (new, problems) in [(1, 1), (5, 1), (6, 0)] {
            let found = Rules::default().check(&schema, &json!({"k": new}), Some(&json!({"k": 5})));
            assert_eq!(found.len(), problems, "{new}");
        }
    }

    #[test]
    fn a_rule_that_cannot_work_is_doubted_and_none_overflows_the_stack() {
        let sum = |count| format!("{}1 > 0", "1+".repeat(count));
        let nested = format!(
            "{}true{}",
            "(".repeat(MOST_OPERATORS),
            ")".repeat(MOST_OPERATORS)
        );
        for (rule, expected) in [
            ("has(self.size) && self.size > 0 && self.__in__ == 1", ""),
            (
                "self.sise > 0",
                r#"self.sise, which is not in the schema (did you mean "size""#,
            ),
            ("((", "cannot be read as CEL"),
            (&sum(MOST_OPERATORS - 1), ""),
            (&nested, "cannot be read as CEL"),
            (&sum(5000), "more than 200 operators"),
        ] {
            let fields = json!({"size": {"type": "integer"}});
            let schema = json!({"type": "object", "properties": fields, RULES: [{"rule": rule}]});
            let doubts = doubtful_rules(&schema, "s");
            let said: String = doubts.iter().map(ToString::to_string).collect();
            assert!(
                said.contains(expected) && said.is_empty() == expected.is_empty(),
                "{rule}: {said}"
            );
            assert_eq!(
                Rules::default().check(&schema, &json!({"size": 1}), None),
                []
            );
        }
    }
}

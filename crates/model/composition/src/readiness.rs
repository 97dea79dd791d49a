//! Whether a composed resource is ready.

use crossplane_api::apiextensions::composition::{ReadinessCheck, ReadinessCheckType as Type};
use crossplane_object::fieldpath;
use serde_json::Value;

/// A check that could not be run.
#[derive(Debug, thiserror::Error)]
#[error("readinessChecks[{index}] ({kind:?}) failed")]
pub struct Error {
    pub index: usize,
    pub kind: Type,
    #[source]
    pub problem: Problem,
}

/// What is wrong with a check or its resource.
#[derive(Debug, thiserror::Error)]
pub enum Problem {
    /// The check lacks a field that its type needs. An empty string and 0 count as lacking.
    #[error("{0} is required, and cannot be empty or 0")]
    Missing(&'static str),
    /// The path is malformed or does not fit the resource.
    #[error("cannot read {path:?}")]
    Read {
        path: String,
        source: fieldpath::Error,
    },
    /// The field cannot be compared with what the check wants.
    #[error("{path:?} is {found}, not {expected}")]
    Type {
        path: String,
        /// The type that the field has.
        found: &'static str,
        /// The type that the check compares.
        expected: &'static str,
    },
}

/// Whether every check passes. With no checks, the resource must have `Ready=True`.
///
/// Checks run in order, and the first that does not pass decides.
pub fn is_ready(resource: &Value, checks: &[ReadinessCheck]) -> Result<bool, Error> {
    if checks.is_empty() {
        return Ok(condition_status(resource, "Ready") == Some("True"));
    }
    for (index, check) in checks.iter().enumerate() {
        if !passes(resource, check).map_err(|problem| Error {
            index,
            kind: check.r#type,
            problem,
        })? {
            return Ok(false);
        }
    }
    Ok(true)
}

/// A template whose only check is `None` asks that its resource is not waited for.
pub fn is_awaited(checks: &[ReadinessCheck]) -> bool {
    !matches!(checks, [only] if only.r#type == Type::None)
}

fn passes(resource: &Value, check: &ReadinessCheck) -> Result<bool, Problem> {
    let wanted = match check.r#type {
        Type::None => return Ok(true),
        Type::NonEmpty => return Ok(field(resource, check)?.is_some()),
        Type::MatchCondition => {
            let wanted = check
                .match_condition
                .as_ref()
                .ok_or(Problem::Missing("matchCondition"))?;
            return Ok(condition_status(resource, &wanted.r#type) == Some(&wanted.status));
        }
        Type::MatchString if check.match_string.is_empty() => {
            return Err(Problem::Missing("matchString"));
        }
        Type::MatchInteger if check.match_integer == 0 => {
            return Err(Problem::Missing("matchInteger"));
        }
        Type::MatchString => Value::from(check.match_string.as_str()),
        Type::MatchInteger => Value::from(check.match_integer),
        Type::MatchTrue => Value::Bool(true),
        Type::MatchFalse => Value::Bool(false),
    };
    let Some(actual) = field(resource, check)? else {
        return Ok(false);
    };
    let (found, expected) = (fieldpath::type_of(actual), fieldpath::type_of(&wanted));
    if found != expected {
        return Err(Problem::Type {
            path: check.field_path.clone(),
            found,
            expected,
        });
    }
    Ok(*actual == wanted)
}

fn field<'a>(resource: &'a Value, check: &ReadinessCheck) -> Result<Option<&'a Value>, Problem> {
    let path = &check.field_path;
    if path.is_empty() {
        return Err(Problem::Missing("fieldPath"));
    }
    fieldpath::get(resource, path).map_err(|source| Problem::Read {
        path: path.clone(),
        source,
    })
}

/// A condition that a status lacks is `Unknown`; a resource with no status has no answer at all.
fn condition_status<'a>(resource: &'a Value, kind: &str) -> Option<&'a str> {
    let mut conditions = resource.get("status")?["conditions"]
        .as_array()
        .into_iter()
        .flatten();
    match conditions.find(|condition| condition["type"] == kind) {
        Some(condition) => condition["status"].as_str(),
        None => Some("Unknown"),
    }
}

#[cfg(test)]
mod tests {
    use crossplane_fuzz::recorded;
    use crossplane_fuzz::recorded::{chain, typed};
    use serde_json::json;

    use super::*;

    #[test]
    fn answers_as_upstream_does() {
        let differences = [("another condition has a bad timestamp", Some(json!(true)))];
        recorded::check(
            include_str!("../testdata/readiness.jsonl"),
            &differences,
            |input| {
                let checks: Vec<_> = typed(&input["readinessChecks"]);
                is_ready(&input["resource"], &checks).ok().map(Value::from)
            },
        );
    }

    #[test]
    fn an_error_names_the_check_and_types_but_not_the_value() {
        let checks: Vec<_> =
            typed(&json!([{"type": "None"}, {"type": "MatchTrue", "fieldPath": "status.up"}]));
        let error = is_ready(&json!({"status": {"up": "hunter2"}}), &checks).unwrap_err();
        assert_eq!(
            chain(&error),
            r#"readinessChecks[1] (MatchTrue) failed: "status.up" is a string, not a boolean"#
        );
    }
}

//! The connection details that a composed resource contributes to its XR.

use std::collections::BTreeMap;

use crossplane_api::apiextensions::composition::{ConnectionDetail, ConnectionDetailType as Type};
use crossplane_gocompat::{Any, json};
use crossplane_object::fieldpath;
use serde_json::Value;

/// A connection detail that lacks a field.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("connectionDetails[{index}] ({kind:?}) needs {field}")]
pub struct Error {
    pub index: usize,
    pub kind: Type,
    /// The field that the connection detail lacks.
    pub field: &'static str,
}

/// Collects `details` from a composed resource and the data of its connection Secret.
///
/// A key or field that is not there is left out, since it may yet appear. Later details overwrite
/// earlier ones of the same name.
pub fn extract(
    composed: &Value,
    secret: &BTreeMap<String, Vec<u8>>,
    details: &[ConnectionDetail],
) -> Result<BTreeMap<String, Vec<u8>>, Error> {
    let mut extracted = BTreeMap::new();
    for (index, detail) in details.iter().enumerate() {
        let (name, source) = declared(index, detail)?;
        let value = match source {
            Source::Value(value) => Some(value.into()),
            Source::SecretKey(key) => secret.get(key).cloned(),
            Source::FieldPath(path) => field(composed, path),
        };
        if let Some(value) = value {
            extracted.insert(name.to_owned(), value);
        }
    }
    Ok(extracted)
}

/// Where a connection detail comes from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Source<'a> {
    /// The Composition itself.
    Value(&'a str),
    /// This key of the resource's connection Secret.
    SecretKey(&'a str),
    /// This field of the resource.
    FieldPath(&'a str),
}

/// The key under which the detail at `index` is published, and its source.
pub fn declared(index: usize, detail: &ConnectionDetail) -> Result<(&str, Source<'_>), Error> {
    let kind = type_of(detail);
    let lacks = |field| Error { index, kind, field };
    let mut name = detail.name.as_deref();
    let source = match kind {
        Type::FromValue => Source::Value(detail.value.as_ref().ok_or(lacks("value"))?),
        Type::FromConnectionSecretKey => {
            let key = detail.from_connection_secret_key.as_deref();
            name = name.or(key);
            Source::SecretKey(key.ok_or(lacks("fromConnectionSecretKey"))?)
        }
        Type::FromFieldPath => Source::FieldPath(
            detail
                .from_field_path
                .as_ref()
                .ok_or(lacks("fromFieldPath"))?,
        ),
    };
    let name = name.filter(|name| !name.is_empty()).ok_or(lacks("name"))?;
    Ok((name, source))
}

pub(crate) fn type_of(detail: &ConnectionDetail) -> Type {
    detail.r#type.unwrap_or(match detail {
        ConnectionDetail { value: Some(_), .. } => Type::FromValue,
        ConnectionDetail {
            from_connection_secret_key: None,
            from_field_path: Some(_),
            ..
        } => Type::FromFieldPath,
        _ => Type::FromConnectionSecretKey,
    })
}

/// A string as it is, and anything else as JSON.
fn field(composed: &Value, path: &str) -> Option<Vec<u8>> {
    match Any::from_object(fieldpath::get(composed, path).ok()??) {
        Any::String(bytes) => Some(bytes),
        other => json::marshal(&other).ok().map(String::into_bytes),
    }
}

#[cfg(test)]
mod tests {
    use crossplane_fuzz::recorded;
    use crossplane_fuzz::recorded::typed;
    use serde_json::json;

    use super::*;

    #[test]
    fn answers_as_upstream_does() {
        recorded::check(
            include_str!("../testdata/connection-details.jsonl"),
            &[],
            |input| {
                let secret: BTreeMap<String, String> = typed(&input["secret"]);
                let secret = secret
                    .into_iter()
                    .map(|(key, value)| (key, value.into_bytes()))
                    .collect();
                let details: Vec<_> = typed(&input["connectionDetails"]);
                let extracted = extract(&input["resource"], &secret, &details).ok()?;
                Some(
                    extracted
                        .into_iter()
                        .map(|(key, value)| (key, String::from_utf8(value).unwrap()))
                        .collect(),
                )
            },
        );
    }

    #[test]
    fn an_error_names_the_detail_and_what_it_lacks() {
        let details: Vec<_> =
            typed(&json!([{"fromConnectionSecretKey": "a"}, {"value": "hunter2"}]));
        let error = extract(&json!({}), &BTreeMap::new(), &details).unwrap_err();
        assert_eq!(
            error.to_string(),
            "connectionDetails[1] (FromValue) needs name"
        );
    }
}

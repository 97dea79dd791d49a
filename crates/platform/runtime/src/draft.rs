//! The body of a write, put together from borrowed fields so that no tree is copied.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::Value;

type Fields<'a> = BTreeMap<&'a str, &'a Value>;

/// An object or a patch that is about to be sent.
#[derive(Serialize)]
pub(crate) struct Draft<'a> {
    #[serde(flatten)]
    fields: Fields<'a>,
    metadata: Fields<'a>,
}

impl<'a> Draft<'a> {
    /// A body that holds for exactly the version of the object that was read as `live`.
    pub(crate) fn pinned(body: &'a Value, live: &'a Value) -> Self {
        let (mut fields, mut metadata) = (fields_of(body), fields_of(&body["metadata"]));
        fields.remove("metadata");
        for name in ["resourceVersion", "uid"] {
            match &live["metadata"][name] {
                Value::Null => metadata.remove(name),
                read => metadata.insert(name, read),
            };
        }
        Self { fields, metadata }
    }

    /// `live` with another status, and without `managedFields`, which are often half of an object. The
    /// API server keeps those that a write leaves out.
    pub(crate) fn with_status(live: &'a Value, status: &'a Value) -> Self {
        let mut draft = Self::pinned(live, live);
        draft.metadata.remove("managedFields");
        draft.fields.insert("status", status);
        draft
    }
}

fn fields_of(object: &Value) -> Fields<'_> {
    let fields = object.as_object().into_iter().flatten();
    fields.map(|(name, value)| (name.as_str(), value)).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_body_names_the_version_that_was_read_and_no_other() {
        let stale =
            json!({"metadata": {"name": "a", "resourceVersion": "1", "uid": "old"}, "spec": null});
        let live = json!({"metadata": {"resourceVersion": "7", "uid": "u"}, "status": 1});
        let unborn = json!({"metadata": {"resourceVersion": "1"}});
        for (body, live, expected) in [
            (&json!({}), &live, json!({"metadata": live["metadata"]})),
            (
                &stale,
                &live,
                json!({"metadata": {"name": "a", "resourceVersion": "7", "uid": "u"}, "spec": null}),
            ),
            (
                &stale,
                &unborn,
                json!({"metadata": {"name": "a", "resourceVersion": "1"}, "spec": null}),
            ),
        ] {
            assert_eq!(json!(Draft::pinned(body, live)), expected);
        }
    }
}

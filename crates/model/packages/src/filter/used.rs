//! Which versions of which kinds an XR or a CompositionRevision uses.

use std::collections::BTreeSet;

use crossplane_object::Unstructured;
use serde_json::Value;

use super::Api;

/// The words in an object that could be an `apiVersion` or a `kind`.
///
/// A function's input is in a language of its own, so this goes by the text. It errs towards
/// keeping a version served.
#[derive(Debug, Default, PartialEq, Eq, Hash)]
pub struct Mentions(BTreeSet<String>);

impl Mentions {
    /// The words in a CompositionRevision's templates and steps.
    pub fn in_revision(revision: &Value) -> Self {
        let mut mentions = Self::default();
        mentions.gather(&revision["spec"]);
        mentions
    }

    /// The words in an XR's `resourceRefs`.
    pub fn in_composite(xr: &Value) -> Self {
        let (mut mentions, spec) = (Self::default(), &xr["spec"]);
        for reference in [spec, &spec["crossplane"]]
            .iter()
            .flat_map(|it| it.items(&["resourceRefs"]))
        {
            mentions.gather(&reference["apiVersion"]);
            mentions.gather(&reference["kind"]);
        }
        mentions
    }

    pub(super) fn has(&self, api: &Api, version: &str) -> bool {
        self.0.contains(&api.kind) && self.0.contains(&format!("{}/{version}", api.group))
    }

    fn gather(&mut self, value: &Value) {
        match value {
            Value::String(text) => {
                let words =
                    text.split(|it: char| !it.is_ascii_alphanumeric() && !"./-".contains(it));
                let telling =
                    words.filter(|it| it.contains('/') || it.starts_with(char::is_uppercase));
                self.0.extend(telling.map(str::to_owned));
            }
            Value::Array(items) => items.iter().for_each(|it| self.gather(it)),
            Value::Object(fields) => fields.values().for_each(|it| self.gather(it)),
            _ => {}
        }
    }
}

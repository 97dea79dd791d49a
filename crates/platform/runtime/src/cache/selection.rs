//! The objects of a kind that are in one namespace and have some labels.

use std::collections::BTreeMap;

use super::object::{Object, fingerprint};
use crate::{Kind, Scope};

/// A part of a kind's objects.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Selection {
    namespace: Option<String>,
    labels: BTreeMap<String, String>,
    fingerprints: Vec<u64>,
    size_limit: Option<usize>,
}

impl Selection {
    /// With no namespace, or for a kind that has none, all namespaces are searched.
    pub fn new(kind: &Kind, namespace: Option<&str>, labels: BTreeMap<String, String>) -> Self {
        Self {
            namespace: namespace
                .filter(|name| !name.is_empty() && kind.scope() == Scope::Namespaced)
                .map(str::to_owned),
            fingerprints: (labels.iter())
                .map(|(key, value)| fingerprint(key, value))
                .collect(),
            labels,
            size_limit: None,
        }
    }

    /// The same selection, of which a list from the API server fails beyond this many bytes.
    #[must_use]
    pub fn up_to(mut self, bytes: usize) -> Self {
        self.size_limit = Some(bytes);
        self
    }

    pub(super) fn size_limit(&self) -> Option<usize> {
        self.size_limit
    }

    /// Whether `object` is in the namespace and has all the labels.
    pub fn has(&self, object: &Object) -> bool {
        (self.namespace()).is_none_or(|name| object.key().namespace() == Some(name))
            && (self.fingerprints.iter()).all(|label| object.labels().contains(label))
    }

    pub(super) fn namespace(&self) -> Option<&str> {
        self.namespace.as_deref()
    }

    pub(super) fn labels(&self) -> impl Iterator<Item = (&str, &str)> {
        self.labels.iter().map(|(key, value)| (&**key, &**value))
    }
}

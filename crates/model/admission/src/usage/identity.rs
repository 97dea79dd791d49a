//! How Usages tell objects apart.

use std::fmt;

use crossplane_object::{Unstructured, group_of};
use serde_json::Value;

/// What tells an object from all others that exist at one time. Its API version does not.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Identity<'a> {
    pub group: &'a str,
    pub kind: &'a str,
    pub namespace: Option<&'a str>,
    pub name: &'a str,
}

impl<'a> Identity<'a> {
    pub fn of(object: &'a Value) -> Self {
        Self {
            group: group_of(object.api_version()),
            kind: object.kind(),
            namespace: object.namespace(),
            name: object.name(),
        }
    }
}

impl fmt::Display for Identity<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.namespace {
            Some(namespace) => write!(f, "{} {namespace}/{}", self.kind, self.name),
            None => write!(f, "{} {}", self.kind, self.name),
        }
    }
}

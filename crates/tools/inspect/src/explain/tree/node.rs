//! One object of an explanation, and what can be the matter with it.

use crossplane_object::Reference;
use serde::Serialize;

use super::choice::Choice;
use crate::explain::keys::Connection;

/// One object, or the place of one.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Node {
    /// The object's name in its parent's Composition.
    #[serde(rename = "resourceName", skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    /// An object that has yet to be created may have no name.
    #[serde(flatten)]
    pub object: Reference,
    pub state: State,
    /// Whether the object counts as ready, if that can be told.
    pub ready: Option<bool>,
    /// Whether the present spec has yet to take effect, and that is waited for.
    #[serde(rename = "behind", skip_serializing_if = "std::ops::Not::not")]
    pub is_behind: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub findings: Vec<Finding>,
    /// What an XR composes with.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub choice: Option<Choice>,
    /// Where the object's connection details come from, and how far they get.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub connection: Option<Connection>,
    /// The resources that the object is made of.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub children: Vec<Node>,
}

/// How an object stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum State {
    Ready,
    /// The object exists, and nothing says whether it is ready.
    Exists,
    /// The object cannot be used yet.
    NotReady,
    /// The last reconcile failed, or the object cannot be read.
    Failing,
    /// The object is not being reconciled.
    Paused,
    /// The object has a `deletionTimestamp`.
    Deleting,
    /// The object is not created until a field has a value.
    Waiting,
    /// The object should exist, and does not.
    Missing,
    /// The object has been deleted with its parent.
    Gone,
    /// The user may not read the object.
    Hidden,
    /// The object is elsewhere in the tree too, and is described there.
    Repeated,
}

/// The kinds of finding, in the order in which they are suspected: each tends to bring about those after it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum Cause {
    /// The object has the annotation `crossplane.io/paused`.
    Paused,
    /// The object is part of itself, or is nested beyond reason.
    Cycle,
    /// A Usage refuses the object's deletion.
    InUse,
    /// The XR has no Composition or revision that it can use.
    NoComposition,
    /// A reconcile or a read fails.
    Error,
    /// A finalizer keeps the object.
    Finalizer,
    /// A required patch has no source, and no resource would give it one.
    RequiredPatch,
    /// The object reports that it is not ready, for another reason than being on its way.
    Unavailable,
    /// The object does not exist.
    Missing,
    /// The object is on its way, or fails a readiness check.
    NotReady,
    /// The object waits for another object of the tree.
    Waiting,
    /// The present spec has not taken effect.
    Outdated,
    /// Nothing is wrong, but this is good to know.
    Note,
}

/// Something about one object.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Finding {
    pub cause: Cause,
    pub message: String,
}

impl Cause {
    pub(super) fn because(self, message: impl Into<String>) -> Finding {
        Finding {
            cause: self,
            message: message.into(),
        }
    }
}

impl Node {
    /// This node and all below it.
    pub fn all(&self) -> Vec<&Self> {
        let below = self.children.iter().flat_map(Self::all);
        [self].into_iter().chain(below).collect()
    }

    /// Whether a finding of its own is more than a note.
    pub fn has_problem(&self) -> bool {
        self.findings.iter().any(|it| it.cause != Cause::Note)
    }

    pub(super) fn is_settled(&self) -> bool {
        self.ready == Some(true) && !self.is_behind
    }
}

//! One object of an explanation, and what can be the matter with it.

use crossplane_object::Reference;
use serde::Serialize;

use super::choice::Choice;
use crate::explain::keys::Connection;

/// One object, or the place of one.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Node {
    /// Its name in its parent's Composition.
    #[serde(rename = "resourceName", skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    /// Which object it is. One that has yet to be created may have no name.
    #[serde(flatten)]
    pub object: Reference,
    /// How it stands, in a word.
    pub state: State,
    /// Whether it counts as ready, if that can be told.
    pub ready: Option<bool>,
    /// Whether its present spec has yet to take effect, and that is waited for.
    #[serde(rename = "behind", skip_serializing_if = "std::ops::Not::not")]
    pub is_behind: bool,
    /// What is the matter with it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub findings: Vec<Finding>,
    /// What an XR composes with.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub choice: Option<Choice>,
    /// Where its connection details come from, and how far they get.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub connection: Option<Connection>,
    /// What it is made of.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub children: Vec<Node>,
}

/// How an object stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum State {
    /// It can be used.
    Ready,
    /// It exists, and nothing says whether it is ready.
    Exists,
    /// It cannot be used yet.
    NotReady,
    /// Its last reconcile failed, or it cannot be read.
    Failing,
    /// Nothing is done for it.
    Paused,
    /// It is on its way out.
    Deleting,
    /// It is not created until a field has a value.
    Waiting,
    /// It should exist, and does not.
    Missing,
    /// It has been deleted with what it was part of.
    Gone,
    /// The person may not read it.
    Hidden,
    /// It is elsewhere in the tree too, and is described there.
    Repeated,
}

/// The kinds of finding, in the order in which they are suspected: each tends to bring about those after it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum Cause {
    /// It has the annotation that pauses it.
    Paused,
    /// It is part of itself, or is nested beyond reason.
    Cycle,
    /// A Usage refuses its deletion.
    InUse,
    /// It has no Composition or revision that it can use.
    NoComposition,
    /// A reconcile or a read fails.
    Error,
    /// A finalizer keeps it.
    Finalizer,
    /// A required patch has no source, and no resource would give it one.
    RequiredPatch,
    /// It says that it is not ready, for another reason than being on its way.
    Unavailable,
    /// It does not exist.
    Missing,
    /// It is on its way, or does not pass a check.
    NotReady,
    /// It waits for another object of the tree.
    Waiting,
    /// Its present spec has not taken effect.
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

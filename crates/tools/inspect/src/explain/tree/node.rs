//! One object of an explanation, and what can be the matter with it.

use crossplane_composition::lifecycle::{is_kept, is_protected};
use crossplane_object::Reference;
use serde::Serialize;
use serde_json::Value;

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
    #[serde(skip_serializing_if = "Standing::is_wanted")]
    pub standing: Standing,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub marks: Vec<Mark>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub findings: Vec<Finding>,
    /// What an XR composes with.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub choice: Option<Choice>,
    /// Where the object's connection details come from, and how far they get.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub connection: Option<Connection>,
    /// The resources that the object is made of, and the users outside the tree that its deletion waits for.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub children: Vec<Node>,
}

/// What an object is to the one above it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Standing {
    Wanted,
    /// The object is dropped, or goes with one above it.
    Leaving,
    /// The object outlasts its XR's hold on it.
    Staying,
    /// The object is no part of the one above. It uses that, and has to go first.
    User,
}

impl Standing {
    #[expect(
        clippy::trivially_copy_pass_by_ref,
        reason = "serde passes a reference"
    )]
    fn is_wanted(&self) -> bool {
        *self == Self::Wanted
    }
}

/// An annotation that says how an object ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Mark {
    /// `prevent-destroy`.
    Protected,
    /// `on-removal: Keep`.
    Kept,
}

impl Mark {
    pub(super) fn all_on(object: &Value) -> Vec<Self> {
        let protected = is_protected(object).then_some(Self::Protected);
        let kept = is_kept(object).then_some(Self::Kept);
        protected.into_iter().chain(kept).collect()
    }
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
    /// The object is to be deleted, and a person has to allow that.
    Held,
    /// The object waits for a field or for other objects, to be created or to be deleted.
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
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub enum Cause {
    /// The object has the annotation `crossplane.io/paused`.
    Paused,
    /// The object is part of itself, or is nested beyond reason.
    Cycle,
    /// The mark `prevent-destroy` holds the object's deletion.
    Protected,
    /// The brake holds the object's deletion.
    Braked,
    /// A resource that stays depends on one that is dropped, or deletions wait for each other.
    Deadlocked,
    /// A Usage refuses the object's deletion, and will not end by itself.
    InUse,
    /// The XR has no Composition or revision that it can use.
    NoComposition,
    /// A function or a provider that the object needs is not installed, or does not run.
    Package,
    /// A CompositionRollout has stopped, or waits for approval.
    Rollout,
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
    /// A function says why the XR is not ready.
    Pipeline,
    /// The object is on its way, or fails a readiness check.
    NotReady,
    /// The functions of an XR that is being deleted still want resources.
    Wanted,
    /// The brake waits to see whether the object's deletion is one of many.
    Settling,
    /// The object's deletion waits for no other object of the tree, and has yet to be carried out.
    Due,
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
    /// What a person can do about it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub remedy: Option<String>,
}

impl Finding {
    pub(crate) fn remedied(self, remedy: impl Into<String>) -> Self {
        Self {
            remedy: Some(remedy.into()),
            ..self
        }
    }
}

impl Cause {
    pub(crate) fn because(self, message: impl Into<String>) -> Finding {
        Finding {
            cause: self,
            message: message.into(),
            remedy: None,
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
        self.ready == Some(true) && !self.is_behind && !self.is_going()
    }

    /// Whether the object is being deleted, or is to be.
    pub(super) fn is_going(&self) -> bool {
        self.state == State::Deleting || matches!(self.standing, Standing::Leaving | Standing::User)
    }

    /// Whether the object keeps the one above from being ready.
    pub(super) fn delays_readiness(&self) -> bool {
        self.standing == Standing::Wanted && (self.ready != Some(true) || self.is_going())
    }

    /// Whether the object keeps a change to the one above from taking effect.
    pub(super) fn delays_change(&self) -> bool {
        self.standing != Standing::Staying && !self.is_settled()
    }

    /// Whether the object keeps the one above from going.
    pub(super) fn delays_deletion(&self) -> bool {
        self.standing != Standing::Staying
    }
}

//! The tree from an object down, and what holds it up.

mod blame;
mod choice;
mod deletion;
mod health;
mod lag;
mod members;
mod walk;

use crossplane_object::{Reference, Unstructured};
use serde::Serialize;
use serde_json::Value;

pub use self::choice::{Choice, CompositionRule, RevisionRule};
pub(crate) use self::health::{complaint, condition, package_warnings};
use crate::explain::Facts;
use crate::explain::facts::Role;
use crate::explain::keys::Connection;

/// All that there is to say about an object.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Explanation {
    /// What to mend first.
    pub root_cause: Option<Problem>,
    /// The rest, the likeliest causes first.
    pub other_problems: Vec<Problem>,
    /// The claim that it is bound to, or else its controller.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub owner: Option<Reference>,
    /// It, and what it is made of.
    pub tree: Node,
    /// Whether it is ready, and its present spec has taken effect.
    #[serde(rename = "settled")]
    pub is_settled: bool,
}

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
    /// What kind of thing.
    pub cause: Cause,
    /// In words.
    pub message: String,
}

impl Cause {
    fn because(self, message: impl Into<String>) -> Finding {
        Finding {
            cause: self,
            message: message.into(),
        }
    }
}

/// A finding that is more than a note, and where it is.
#[derive(Debug, Serialize)]
pub struct Problem {
    /// The names in Compositions that lead down to it.
    pub path: Vec<String>,
    /// The object.
    pub object: Reference,
    /// What is the matter.
    #[serde(flatten)]
    pub finding: Finding,
    /// Whether the top waits for it, and for all between the two.
    #[serde(skip)]
    holds_up: bool,
    #[serde(skip)]
    depth: usize,
}

/// Explains an object of any kind.
pub fn explain(facts: &Facts, object: &Value) -> Explanation {
    let tree = walk::from(facts, object);
    let is_awaited: fn(&Node) -> bool = match tree.ready {
        _ if object.is_deleting() => |_| true,
        Some(true) => |it| !it.is_settled(),
        _ => |it| it.ready != Some(true),
    };
    let mut problems = Vec::new();
    tree.collect(&[], 0, true, is_awaited, &mut problems);
    problems.sort_by_key(|it| (!it.holds_up, it.finding.cause, std::cmp::Reverse(it.depth)));
    let mut problems = problems.into_iter();

    // A claim repeats what its XR last said, which may have been of an older spec.
    let composite = (tree.children.first()).filter(|_| facts.role(object) == Role::Claim);
    let is_settled = !object.is_deleting()
        && tree.is_settled()
        && composite.is_none_or(|it| it.state == State::Hidden || it.is_settled());
    Explanation {
        root_cause: problems.next(),
        other_problems: problems.collect(),
        owner: walk::claim_of(facts, object).or_else(|| walk::read_reference(object.controller()?)),
        tree,
        is_settled,
    }
}

impl Node {
    /// It and all below it.
    pub fn all(&self) -> Vec<&Self> {
        let below = self.children.iter().flat_map(Self::all);
        [self].into_iter().chain(below).collect()
    }

    /// Whether a finding of its own is more than a note.
    pub fn has_problem(&self) -> bool {
        self.findings.iter().any(|it| it.cause != Cause::Note)
    }

    fn is_settled(&self) -> bool {
        self.ready == Some(true) && !self.is_behind
    }

    fn collect(
        &self,
        above: &[String],
        depth: usize,
        holds_up: bool,
        is_awaited: fn(&Self) -> bool,
        problems: &mut Vec<Problem>,
    ) {
        let path: Vec<_> = above.iter().chain(&self.label).cloned().collect();
        let holds_up = holds_up && (depth == 0 || is_awaited(self));
        let findings = self.findings.iter().filter(|it| it.cause != Cause::Note);
        problems.extend(findings.map(|finding| Problem {
            path: path.clone(),
            object: self.object.clone(),
            finding: finding.clone(),
            holds_up,
            depth,
        }));
        for child in &self.children {
            child.collect(&path, depth + 1, holds_up, is_awaited, problems);
        }
    }
}

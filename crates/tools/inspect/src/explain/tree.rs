//! The tree from an object down, and what holds it up.

mod blame;
mod choice;
mod deletion;
mod fate;
mod health;
mod lag;
mod members;
mod node;
mod packages;
mod pipeline;
mod remains;
mod usages;
mod waits;
mod walk;

use crossplane_object::{Reference, Unstructured};
use serde::Serialize;
use serde_json::Value;

pub use self::choice::{Choice, CompositionRule, RevisionRule};
pub(crate) use self::fate::consent;
pub(crate) use self::health::{complaint, condition, describe, failure, package_warnings};
pub use self::node::{Cause, Finding, Mark, Node, Standing, State};
pub(crate) use self::packages::{broken_function, broken_provider, deepest_complaint};
pub(crate) use self::pipeline::{functions, has_failed_as_a_whole, results as pipeline_results};
pub(crate) use self::remains::awaited_by;
use crate::explain::Facts;
use crate::explain::facts::Role;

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
    /// The object, and what it is made of.
    pub tree: Node,
    /// Whether the object is ready, and its present spec has taken effect.
    #[serde(rename = "settled")]
    pub is_settled: bool,
}

/// A finding that is more than a note, and where it is.
#[derive(Debug, Serialize)]
pub struct Problem {
    /// The names in Compositions that lead down to the object.
    pub path: Vec<String>,
    pub object: Reference,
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
    let is_awaited = match tree.ready {
        Some(true) => Node::delays_change,
        _ => Node::delays_readiness,
    };
    let mut problems = Vec::new();
    tree.collect(&[], 0, true, is_awaited, &mut problems);
    problems.sort_by_key(|it| (!it.holds_up, it.finding.cause, std::cmp::Reverse(it.depth)));
    let mut problems = problems.into_iter();

    // A claim repeats what its XR last said, which may have been of an older spec.
    let composite = (tree.children.first()).filter(|_| facts.role(object) == Role::Claim);
    let is_settled = tree.is_settled()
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
    fn collect(
        &self,
        above: &[String],
        depth: usize,
        holds_up: bool,
        is_awaited: fn(&Self) -> bool,
        problems: &mut Vec<Problem>,
    ) {
        let above = above.iter().filter(|_| self.standing != Standing::User);
        let path: Vec<_> = above.chain(&self.label).cloned().collect();
        let holds_up = holds_up && (depth == 0 || is_awaited(self));
        let findings = self.findings.iter().filter(|it| it.cause != Cause::Note);
        problems.extend(findings.map(|finding| Problem {
            path: path.clone(),
            object: self.object.clone(),
            finding: finding.clone(),
            holds_up,
            depth,
        }));
        let is_awaited = if self.is_going() {
            Self::delays_deletion
        } else {
            is_awaited
        };
        for child in &self.children {
            child.collect(&path, depth + 1, holds_up, is_awaited, problems);
        }
    }
}

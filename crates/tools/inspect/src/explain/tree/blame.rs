//! Which object of a tree is blamed for what several of them report.

use crossplane_api::condition::{reasons, types};
use crossplane_composition::cause;
use crossplane_composition::state::Failing;
use serde_json::Value;

use super::members::Member;
use super::node::{Cause, Finding, Node, Standing, State};
use super::{health, lag};
use crate::explain::facts::{Facts, Role};

impl Node {
    /// Says that the node is unready or behind, unless a finding in it or below it says why.
    pub(super) fn account_for_delay(
        &mut self,
        facts: &Facts,
        member: &Member,
        object: &Value,
        unready: Option<String>,
        is_top: bool,
    ) {
        let is_explained = |node: &Node, is_awaited: fn(&Node) -> bool| {
            let awaited = node.children.iter().filter(|it| is_awaited(it));
            node.has_problem() || awaited.flat_map(Node::all).any(Node::has_problem)
        };
        if let Some(why) = unready.filter(|_| !is_explained(self, Self::delays_readiness)) {
            let kind = cause::stuck(object).map_or(Cause::NotReady, |_| Cause::Unavailable);
            let is_stale_claim = facts.role(object) == Role::Claim
                && self.children.first().is_some_and(Node::is_settled);
            self.findings.push(if is_stale_claim {
                Cause::Outdated
                    .because("its composite resource is ready, and the claim has yet to say so")
                    .remedied("If this lasts, run `crossplane core status` to see whether a replica leads")
            } else {
                Finding {
                    remedy: member.remedy(facts, object).map(String::from),
                    ..kind.because(why)
                }
            });
        }
        let warnings = health::package_warnings(object).into_iter();
        self.findings
            .extend(warnings.map(|it| Cause::Unavailable.because(it)));

        // No XR waits for an edit of a nested one's Composition.
        let chosen = self.choice.as_ref().filter(|_| is_top);
        let lag = (chosen.and_then(|it| lag::by_composition(facts, it)))
            .or_else(|| lag::by_status(facts, object, self.ready == Some(true)))
            .or_else(|| self.lag_by_removal(object))
            .filter(|_| member.is_awaited(object));
        self.is_behind = lag.is_some();
        if let Some(why) = lag.filter(|_| !is_explained(self, Self::delays_change)) {
            self.findings.push(Cause::Outdated.because(why));
        }
    }

    /// A function can drop a resource without any edit, so no generation tells of that.
    fn lag_by_removal(&self, object: &Value) -> Option<String> {
        let synced = health::condition(object, types::SYNCED);
        let is_held = synced.is_some_and(|it| it.reason == reasons::DELETION_HELD);
        (is_held || self.awaits_removal())
            .then(|| "a resource that is dropped has yet to be deleted".to_owned())
    }

    /// Whether a resource at any depth is dropped, and its deletion has yet to begin.
    fn awaits_removal(&self) -> bool {
        self.children
            .iter()
            .any(|it| match (it.standing, it.state) {
                (_, State::Deleting | State::Gone) | (Standing::Wanted, State::Paused) => false,
                (Standing::Wanted, _) => it.awaits_removal(),
                (standing, _) => standing == Standing::Leaving,
            })
    }

    /// Takes in the `cause` that the node's status has from below, if that is in a part that is hidden.
    pub(super) fn hear_of(&mut self, cause: &Failing) {
        let why = |node: &Self| {
            (cause.resource.identity() == node.object.identity()).then_some(&cause.message)
        };
        let is_hidden = |node: &Self| node.state == State::Hidden;
        let indirect = Cause::Error.because(format!("further down, {cause}"));
        let is_shown = |node: &Self| why(node).is_some() || node.findings.contains(&indirect);
        let mut hidden = self.children.iter_mut().filter(|it| is_hidden(it));
        if let Some((why, child)) = hidden.find_map(|it| Some((why(it)?, it))) {
            child.findings.push(Cause::Error.because(why));
        } else if self.children.iter().any(is_hidden) && !self.all().into_iter().any(is_shown) {
            self.findings.push(indirect);
        }
    }
}

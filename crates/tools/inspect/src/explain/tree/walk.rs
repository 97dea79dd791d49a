//! From an object to what it is made of.

use std::collections::HashSet;

use crossplane_api::condition::types;
use crossplane_api::names::labels;
use crossplane_composition::claim::Binding;
use crossplane_composition::{cause, claim};
use crossplane_object::{Reference, Unstructured, group_of};
use serde::Deserialize;
use serde_json::Value;

use super::health::Verdict;
use super::members::Member;
use super::node::{Cause, Finding, Node, State};
use super::{deletion, health, members};
use crate::explain::facts::{Facts, Lookup, PACKAGES, Role, reference};
use crate::explain::keys;

/// A Composition that composes its own kind nests without end.
const DEEPEST: usize = 32;

struct Walk<'a> {
    facts: &'a Facts,
    seen: HashSet<[String; 4]>,
    ancestors: Vec<[String; 4]>,
}

/// What the objects above one mean for it.
#[derive(Clone, Copy, Default)]
struct Above<'a> {
    /// Whether an ancestor's deletion implies the object's.
    is_leaving: bool,
    /// The claim, if it is an XR that was reached through one.
    claim: Option<&'a Value>,
}

pub(super) fn from(facts: &Facts, object: &Value) -> Node {
    let mut walk = Walk {
        facts,
        seen: HashSet::new(),
        ancestors: Vec::new(),
    };
    let member = Member::plain(Reference::to(object));
    let mut node = walk.node(&member, Lookup::Found(object), Above::default());
    if facts.role(object) == Role::Other {
        node.connection = keys::of_resource(facts, object);
    }
    node
}

pub(super) fn read_reference(reference: &Value) -> Option<Reference> {
    Reference::deserialize(reference)
        .ok()
        .filter(|it| !it.name.is_empty())
}

pub(super) fn claim_of(facts: &Facts, xr: &Value) -> Option<Reference> {
    read_reference(&xr["spec"]["claimRef"]).filter(|_| facts.role(xr) == Role::Composite)
}

impl Walk<'_> {
    fn child(&mut self, member: &Member, above: Above) -> Node {
        let lookup = self.facts.get(&member.reference);
        self.node(member, lookup, above)
    }

    fn node(&mut self, member: &Member, lookup: Lookup, above: Above) -> Node {
        let mut node = Node {
            label: member.label.clone(),
            object: (lookup.found()).map_or_else(|| member.reference.clone(), Reference::to),
            state: State::Hidden,
            ready: None,
            is_behind: false,
            findings: member
                .finding
                .iter()
                .filter(|_| !above.is_leaving)
                .cloned()
                .collect(),
            choice: None,
            connection: None,
            children: Vec::new(),
        };
        match lookup {
            Lookup::Hidden => {}
            Lookup::Failed(why) => {
                node.state = State::Failing;
                node.findings.push(Cause::Error.because(why));
            }
            Lookup::Absent if above.is_leaving => node.state = State::Gone,
            Lookup::Absent => self.absent(&mut node),
            Lookup::Found(object) => {
                let identity = node.object.identity().map(String::from);
                if self.seen.insert(identity.clone()) {
                    self.ancestors.push(identity);
                    self.describe(&mut node, member, object, above);
                    self.ancestors.pop();
                } else {
                    node.state = State::Repeated;
                    if self.ancestors.contains(&identity) {
                        node.findings
                            .push(Cause::Cycle.because("it is part of itself"));
                    }
                }
            }
        }
        node
    }

    fn absent(&self, node: &mut Node) {
        let Reference {
            api_version,
            kind,
            name,
            ..
        } = &node.object;
        node.ready = Some(false);
        node.state = match node.findings.first().map(|it| it.cause) {
            Some(Cause::RequiredPatch | Cause::Waiting) => State::Waiting,
            _ => State::Missing,
        };
        if self.facts.kind(api_version, kind).is_none() {
            let why = format!("the cluster does not serve the kind {kind} in {api_version}");
            node.findings.push(Cause::Missing.because(why));
        } else if !node.has_problem() {
            let why = if name.is_empty() {
                "it has not been created"
            } else {
                "it does not exist"
            };
            node.findings.push(Cause::Missing.because(why));
        }
    }

    fn describe(&mut self, node: &mut Node, member: &Member, object: &Value, above: Above) {
        let role = self.facts.role(object);
        let is_leaving = above.is_leaving || object.is_deleting();
        let below = Above {
            is_leaving,
            claim: None,
        };
        let unreported = || {
            (role != Role::Other).then(|| Verdict::Unready(health::describe(object, types::READY)))
        };
        let verdict = member.verdict(object).or_else(unreported);
        node.ready = verdict.as_ref().map(|it| *it == Verdict::Ready);
        let mut failure = health::failure(object, node.ready != Some(false));
        node.state = match node.ready {
            _ if object.is_deleting() => State::Deleting,
            _ if object.is_paused() => State::Paused,
            _ if failure.is_some() => State::Failing,
            Some(true) => State::Ready,
            Some(false) => State::NotReady,
            None => State::Exists,
        };

        match role {
            _ if self.ancestors.len() > DEEPEST => {
                let why = format!(
                    "it is nested more than {DEEPEST} deep, so what it is made of is left out"
                );
                node.findings.push(Cause::Cycle.because(why));
            }
            Role::Claim => self.claim(node, object, below),
            Role::Composite => {
                let told = self.composite(node, object, above.claim, below);
                // The XR's own message says the same, and less exactly where.
                failure = failure.filter(|it| !told.iter().any(|told| repeats(it, told)));
                if failure.is_none() && node.state == State::Failing && !node.has_problem() {
                    node.state = State::NotReady;
                }
            }
            Role::Other => {
                let parts = self.parts_of_package(object, node.ready == Some(true));
                node.children = parts
                    .into_iter()
                    .map(|it| self.child(&Member::plain(it), below))
                    .collect();
            }
        }

        node.findings.extend(health::pause(object));
        if let Some(cause) = cause::inherited(object, node.ready != Some(false)) {
            node.hear_of(&cause);
        }
        node.findings
            .extend(failure.map(|it| Cause::Error.because(it)));
        if !is_leaving {
            let is_top = above.claim.is_some() || self.ancestors.len() == 1;
            node.account_for_delay(
                self.facts,
                member,
                object,
                verdict.and_then(Verdict::complaint),
                is_top,
            );
        }
        node.findings
            .extend(deletion::protection(self.facts, object, is_leaving));
        if object.is_deleting() {
            let has_remains = node.children.iter().any(|it| it.state != State::Gone);
            node.findings
                .extend(deletion::finalizers(object, has_remains));
        }
        node.findings.sort_by_key(|it| it.cause);
    }

    fn claim(&mut self, node: &mut Node, claim: &Value, below: Above) {
        let Some(composite) = read_reference(&claim["spec"]["resourceRef"]) else {
            return;
        };
        if let Some(xr) = self.facts.get(&composite).found()
            && let Binding::Taken(other) = claim::binding(claim, xr)
        {
            node.findings
                .push(Cause::Error.because(format!("{composite} is bound to {other}")));
            return;
        }
        let mut child = self.child(
            &Member::plain(composite),
            Above {
                claim: Some(claim),
                ..below
            },
        );
        node.connection =
            (child.connection.take()).or_else(|| keys::of_lone_claim(self.facts, claim));
        node.children.push(child);
    }

    /// Returns the messages that the XR's controller would have for what has been found here.
    fn composite(
        &mut self,
        node: &mut Node,
        xr: &Value,
        claim: Option<&Value>,
        below: Above,
    ) -> Vec<String> {
        let facts = self.facts;
        let made = members::of(facts, xr);
        let mut told = Vec::from_iter(made.waiting_message);
        if let Some(Finding { message, .. }) = &made.obstacle {
            told.push(message.clone());
        }
        node.findings
            .extend(made.obstacle.filter(|_| !below.is_leaving));
        node.choice = Some(made.choice);
        node.children = made
            .members
            .iter()
            .map(|it| self.child(it, below))
            .collect();

        let contributors = made
            .members
            .iter()
            .zip(&node.children)
            .map(|(member, child)| keys::Contributor {
                label: (member.label.clone()).unwrap_or_else(|| child.object.to_string()),
                object: facts.get(&member.reference),
                details: &member.details,
                nested: child.connection.as_ref(),
            });
        let claim = claim.or_else(|| facts.get(&claim_of(facts, xr)?).found());
        node.connection = keys::of_composite(
            facts,
            xr,
            claim,
            &contributors.collect::<Vec<_>>(),
            made.mode,
        );
        told
    }

    /// A package's present revision, and the pods of a revision that is not healthy or not rolled out.
    fn parts_of_package(&self, object: &Value, is_ready: bool) -> Vec<Reference> {
        if group_of(object.api_version()) != group_of(PACKAGES) {
            return Vec::new();
        }
        let is_rolled_out =
            health::condition(object, types::ROLLED_OUT).is_none_or(|it| it.is_true());
        match (object.kind(), object.text(&["status", "currentRevision"])) {
            (kind, Some(revision)) => vec![reference(
                PACKAGES,
                &format!("{kind}Revision"),
                "",
                revision,
            )],
            ("ProviderRevision" | "FunctionRevision", _) if !(is_ready && is_rolled_out) => {
                let pods = self
                    .facts
                    .list("v1", "Pod", "", &[(labels::REVISION, object.name())]);
                pods.unwrap_or_default().iter().map(Reference::to).collect()
            }
            _ => Vec::new(),
        }
    }
}

/// Whether a stored message, which may have been cut short, says no more than `told`.
fn repeats(stored: &str, told: &str) -> bool {
    stored
        .strip_suffix('…')
        .map_or(stored == told, |start| told.starts_with(start))
}

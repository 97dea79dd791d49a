//! From an object to what it is made of.

use std::collections::{HashMap, HashSet};

use crossplane_api::condition::types;
use crossplane_api::names::labels;
use crossplane_composition::claim::Binding;
use crossplane_composition::{cause, claim};
use crossplane_object::{Reference, Unstructured, group_of};
use serde::Deserialize;
use serde_json::Value;

use super::fate::Fate;
use super::health::Verdict;
use super::members::Member;
use super::node::{Cause, Finding, Mark, Node, Standing, State};
use super::waits::Waits;
use super::{health, members, packages, pipeline, remains, usages};
use crate::explain::facts::{Facts, Lookup, PACKAGES, Role, reference};
use crate::explain::keys;

/// A Composition that composes its own kind nests without end.
const DEEPEST: usize = 32;

struct Walk<'a> {
    facts: &'a Facts,
    seen: HashSet<[String; 4]>,
    ancestors: Vec<[String; 4]>,
    /// For each object whose deletion waits for its users to go, those users.
    users: HashMap<[String; 4], Vec<Reference>>,
    waits: Waits,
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
        users: HashMap::new(),
        waits: Waits::default(),
    };
    let member = Member::plain(Reference::to(object));
    // After a deletion in the background, an object that a Usage holds back may be all that is left to ask about.
    let above = Above {
        is_leaving: usages::is_in_use(object) && usages::is_doomed(facts, object),
        claim: None,
    };
    let mut node = walk.node(&member, Lookup::Found(object), above);
    walk.follow_users(&mut node, 0);
    walk.waits.blame_circles(&mut node);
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
        let fate = member.fate.as_ref();
        let inherited = if above.is_leaving {
            Standing::Leaving
        } else {
            Standing::Wanted
        };
        let objection = member.finding.clone().filter(|_| !above.is_leaving);
        let above = Above {
            is_leaving: fate.map_or(above.is_leaving, Fate::is_under_way),
            ..above
        };
        let mut node = Node {
            label: member.label.clone(),
            object: (lookup.found()).map_or_else(|| member.reference.clone(), Reference::to),
            state: State::Hidden,
            ready: None,
            is_behind: false,
            standing: fate.map_or(inherited, Fate::standing),
            marks: lookup.found().map(Mark::all_on).unwrap_or_default(),
            findings: Vec::from_iter(objection),
            choice: None,
            connection: None,
            children: Vec::new(),
        };
        match lookup {
            Lookup::Hidden => node.findings.extend(fate.and_then(Fate::finding)),
            Lookup::Failed(why) => {
                node.state = State::Failing;
                node.findings.push(Cause::Error.because(why));
            }
            Lookup::Absent if node.standing == Standing::Leaving => node.state = State::Gone,
            Lookup::Absent => {
                node.findings.extend(fate.and_then(Fate::finding));
                self.absent(&mut node);
            }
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
        if !kind.is_empty() && self.facts.kind(api_version, kind).is_none() {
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
        let by_readiness = match node.ready {
            Some(true) => State::Ready,
            Some(false) => State::NotReady,
            None => State::Exists,
        };
        node.state = match failure {
            _ if object.is_deleting() => State::Deleting,
            _ if object.is_paused() => State::Paused,
            Some(_) => State::Failing,
            None => by_readiness,
        };

        match role {
            _ if self.ancestors.len() > DEEPEST => {
                let why = format!(
                    "it is nested more than {DEEPEST} deep, so what it is made of is left out"
                );
                node.findings.push(Cause::Cycle.because(why));
            }
            Role::Claim => {
                self.claim(node, object, below);
                // A deleted claim reports that the deletion of its XR is refused, though that only waits.
                failure.take_if(|_| node.children.iter().any(|it| it.state == State::Waiting));
            }
            Role::Composite => {
                let told = self.composite(node, object, above.claim, below);
                // The XR's own message says the same, and less exactly where.
                failure = failure.filter(|it| !told.iter().any(|told| repeats(it, told)));
                if failure.is_none() && node.state == State::Failing && !node.has_problem() {
                    node.state = by_readiness;
                }
            }
            Role::Other => self.other(node, object, failure.is_some(), below),
        }

        node.findings.extend(health::pause(object));
        if let Some(cause) = cause::inherited(object, node.ready != Some(false)) {
            node.hear_of(&cause);
        }
        let fate = member.fate.as_ref();
        let users = node.account_for_end(self.facts, fate, object, is_leaving, failure);
        if !users.is_empty() {
            self.users.insert(node.object.id(), users);
        }
        if node.standing == Standing::Wanted && !is_leaving {
            let is_top = above.claim.is_some() || self.ancestors.len() == 1;
            node.account_for_delay(
                self.facts,
                member,
                object,
                verdict.and_then(Verdict::complaint),
                is_top,
            );
        }
        node.findings.sort_by_key(|it| it.cause);
    }

    /// Hangs the users that are not in the tree under the objects whose deletion waits for them. This
    /// comes last, so that an object of the tree is described in its own place.
    fn follow_users(&mut self, node: &mut Node, depth: usize) {
        let users = (node.state != State::Repeated && depth < DEEPEST)
            .then(|| self.users.remove(&node.object.id()));
        for user in users.flatten().unwrap_or_default() {
            let Some(found) = self.facts.get(&user).found().map(Reference::to) else {
                continue;
            };
            self.waits.add(&node.object, &found);
            if !self.seen.contains(&found.id()) {
                let above = Above {
                    is_leaving: true,
                    claim: None,
                };
                let child = self.child(&Member::plain(user), above);
                node.children.push(Node {
                    standing: Standing::User,
                    ..child
                });
            }
        }
        for child in &mut node.children {
            self.follow_users(child, depth + 1);
        }
    }

    /// Describes an object that is neither a claim nor an XR.
    fn other(&mut self, node: &mut Node, object: &Value, has_failure: bool, below: Above) {
        for part in self.parts_of_package(object, node.ready == Some(true)) {
            node.children.push(self.child(&Member::plain(part), below));
        }
        for remaining in remains::of(self.facts, object) {
            // An XR has its place under its claim.
            if !self.seen.contains(&remaining.id()) {
                node.children
                    .push(self.child(&Member::plain(remaining), below));
            }
        }
        if object.is_deleting() || (node.ready != Some(true) && !below.is_leaving) {
            node.findings
                .extend(packages::broken_provider(self.facts, object));
            node.findings
                .extend(health::unrecorded_creation(object).filter(|_| !has_failure));
        }
    }

    /// What an XR's functions say, and the step whose function cannot run.
    fn of_functions(&self, xr: &Value, made: &[Member], node: &Node) -> Vec<Finding> {
        // Functions also warn of what merely waits for a resource that is on its way.
        let is_on_its_way = |(member, child): (&Member, &Node)| {
            let object = self.facts.get(&member.reference).found();
            child.ready == Some(false) && object.is_some_and(|it| !member.is_unmarked(it))
        };
        let cause = if made.iter().zip(&node.children).any(is_on_its_way) {
            Cause::Waiting
        } else {
            Cause::Pipeline
        };
        let revision = node.choice.as_ref().and_then(|it| it.revision.as_deref());
        let revision = revision.filter(|_| pipeline::has_failed_as_a_whole(xr));
        let broken = revision.and_then(|it| packages::broken_function(self.facts, it));
        let results = pipeline::results(xr).into_iter();
        broken
            .into_iter()
            .chain(results.map(|it| cause.because(it)))
            .collect()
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
        let mut made = members::of(facts, xr);
        let is_composed = !below.is_leaving || made.is_left_to_functions;
        for member in made.members.iter_mut().filter(|_| !is_composed) {
            // What has not been created holds up no deletion.
            member.fate.take_if(|it| matches!(it, Fate::Awaits(_)));
        }
        node.findings.extend(made.still_wanted());
        let mut told = made.told;
        if let Some(Finding { message, .. }) = &made.obstacle {
            told.push(message.clone());
        }
        node.findings.extend(made.obstacle.filter(|_| is_composed));
        node.choice = Some(made.choice);
        node.children = made
            .members
            .iter()
            .map(|it| self.child(it, below))
            .collect();
        self.note_order(&made.members, &node.children);
        if is_composed && made.mode != keys::Mode::Resources {
            let findings = self.of_functions(xr, &made.members, node);
            node.findings.extend(findings);
        }

        let contributors = made
            .members
            .iter()
            .zip(&node.children)
            .map(|(member, child)| keys::Contributor {
                label: (member.label.clone()).unwrap_or_else(|| child.object.to_string()),
                object: facts.get(&member.reference),
                is_secret: (&*member.reference.api_version, &*member.reference.kind)
                    == ("v1", "Secret"),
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

    /// Notes which of an XR's `members` wait for which to go. Each has its node among the `children`.
    fn note_order(&mut self, members: &[Member], children: &[Node]) {
        let labelled: HashMap<_, _> = (children.iter())
            .filter_map(|it| Some((it.label.as_ref()?, &it.object)))
            .collect();
        for (member, child) in members.iter().zip(children) {
            if let Some(Fate::Dependents { names, .. }) = &member.fate {
                for dependent in names.iter().filter_map(|it| labelled.get(it)) {
                    self.waits.add(&child.object, dependent);
                }
            }
        }
    }

    /// A package's present revision or a Function's pinned ones, and the pods of a revision that is not healthy or not rolled out.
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
            ("Function", None) => (object.items(&["status", "externalRevisionRefs"]).iter())
                .filter_map(|it| it.text(&["name"]))
                .map(|name| reference(PACKAGES, "FunctionRevision", "", name))
                .collect(),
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

//! What keeps an object that is to go.
//!
//! No remedy here is to remove a finalizer. That of a provider guards an external resource, and
//! those of Crossplane guard an order.

use crossplane_admission::usage::Usage;
use crossplane_api::names::finalizers;
use crossplane_composition::lifecycle::waits_for_its_resources;
use crossplane_engine::teardown::FOREGROUND;
use crossplane_object::{Reference, Unstructured};
use serde_json::Value;

use super::fate::Fate;
use super::node::{Cause, Finding, Node, Standing, State};
use super::{remains, usages};
use crate::explain::Facts;

const MANAGED: &str = "finalizer.managedresource.crossplane.io";
/// A provider puts this one on a ProviderConfig.
const CONFIG_IN_USE: &str = "in-use.crossplane.io";

impl Node {
    /// Says what keeps the object, and what the `failure` that it reports means for that. Returns the
    /// users that its deletion waits for.
    pub(super) fn account_for_end(
        &mut self,
        facts: &Facts,
        fate: Option<&Fate>,
        object: &Value,
        is_leaving: bool,
        failure: Option<String>,
    ) -> Vec<Reference> {
        if object.is_deleting() {
            let findings = finalizers(facts, object, &self.children, failure);
            self.findings.extend(findings);
            return Vec::from_iter(awaited_user(object));
        }
        // An error does not keep an object from being deleted in its turn.
        let cause = match self.standing {
            Standing::Wanted => Cause::Error,
            _ => Cause::Note,
        };
        self.findings.extend(failure.map(|it| cause.because(it)));

        let protection = usages::protection(facts, object, is_leaving);
        let verdict = protection.as_ref().map(|it| it.finding.cause);
        // A Usage is the reason why a deletion that is due has failed, or will.
        let is_moot = |it: &Fate| {
            is_leaving && verdict.is_some() && matches!(it, Fate::Due | Fate::Refused(_))
        };
        let fate = fate.filter(|it| !is_moot(it));
        self.findings.extend(fate.and_then(Fate::finding));
        let waiting = (verdict == Some(Cause::Waiting)).then_some(State::Waiting);
        self.state = fate.and_then(Fate::state).or(waiting).unwrap_or(self.state);
        let Some(protection) = protection else {
            return Vec::new();
        };
        self.findings.push(protection.finding);
        protection.users
    }
}

/// The object that a deleted Usage outlasts.
fn awaited_user(object: &Value) -> Option<Reference> {
    let is_usage = object.is_deleting() && object.has_finalizer(finalizers::USAGE);
    let usage = is_usage.then(|| Usage::read(object).ok())??;
    usages::user(&usage).filter(|_| usage.outlasts_user)
}

/// What each finalizer of an object waits for, given the `parts` that it is made of. The `failure`
/// that the object reports is told together with the finalizer of the controller that reports it.
fn finalizers(
    facts: &Facts,
    object: &Value,
    parts: &[Node],
    mut failure: Option<String>,
) -> Vec<Finding> {
    let remains = |it: &Node| it.state != State::Gone && it.standing != Standing::Staying;
    let has_remains = parts.iter().any(remains);
    let outlasts_parts = has_remains
        && (waits_for_its_resources(object) || parts.iter().any(|it| it.state == State::Held));
    let describe = |finalizer: &str| {
        let says =
            |cause: Cause, what: &str| cause.because(format!("the finalizer {finalizer} {what}"));
        let foreign = match finalizer {
            FOREGROUND if has_remains => {
                return says(Cause::Waiting, "waits for what it is made of to go");
            }
            FOREGROUND => {
                return says(Cause::Finalizer, "waits for the objects that it owns to go");
            }
            finalizers::CLAIM if has_remains => {
                return says(Cause::Waiting, "waits for its composite resource to go");
            }
            finalizers::COMPOSITE if outlasts_parts => {
                return says(Cause::Waiting, "waits for its resources to go");
            }
            finalizers::USAGE if let Some(user) = awaited_user(object) => {
                return says(Cause::Waiting, &format!("waits for {user} to go"));
            }
            _ if let Some(remaining) = remains::awaited_by(facts, object, finalizer) => {
                return remaining;
            }
            finalizers::DEFINED | finalizers::OFFERED if has_remains => {
                return says(Cause::Note, "has nothing left to wait for");
            }
            CONFIG_IN_USE if let Some(users @ 1..) = object["status"]["users"].as_u64() => {
                let what =
                    format!("stays while managed resources use it, and their number is {users}");
                return says(Cause::InUse, &what)
                    .remedied("Delete those first. Its ProviderConfigUsages name them");
            }
            finalizers::CLAIM
            | finalizers::COMPOSITE
            | finalizers::DEFINED
            | finalizers::OFFERED
            | finalizers::USAGE
            | finalizers::REVISION => {
                return says(
                    Cause::Finalizer,
                    "is Crossplane's, and goes once its leader has done its part",
                )
                .remedied(
                    "If this lasts, run `crossplane core status` to see whether a replica leads",
                );
            }
            MANAGED => "stays until its provider has deleted the external resource",
            _ => "stays until its controller has done its part",
        };
        match failure.take() {
            Some(error) => says(Cause::Error, &format!("{foreign}, which fails: {error}"))
                .remedied("Mend that error. The deletion then goes on by itself, in its order"),
            None => says(Cause::Finalizer, foreign),
        }
    };
    // A namespace has its own in its spec.
    let held = ["metadata", "spec"]
        .into_iter()
        .flat_map(|it| object.items(&[it, "finalizers"]));
    let mut findings: Vec<_> = held.filter_map(Value::as_str).map(describe).collect();
    findings.extend(failure.map(|it| Cause::Error.because(it)));
    findings
}

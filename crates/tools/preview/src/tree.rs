//! Reconciles the XRs of one tree, until none of them changes anything.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use crossplane_api::names::annotations::ALLOW_REMOVAL;
use crossplane_object::{Reference, Unstructured, describe};
use serde_json::Value;

use crate::brake::{Brake, awaits_consent};
use crate::finding::{Finding, Severity};
use crate::functions::Functions;
use crate::reconcile::{Outcome, Postponed, bind, reconcile, severity_of};
use crate::source::Id;
use crate::unwanted::{Unwanted, is_released};
use crate::world::World;

/// A value needs a reconcile for each step of its way up and down a tree.
const MOST_RECONCILES: usize = 40;
/// An order needs one more for each of its links.
const MOST_LINKS: usize = 1000;
/// How far a walk goes up a tree, since owner references can form a circle.
pub const DEEPEST: usize = 16;
/// A Composition that composes several of its own kind is stopped here, before it reaches its depth.
const MOST_COMPOSITES: usize = 2000;

pub struct Tree<'a> {
    pub world: World<'a>,
    pub members: BTreeMap<Id, Member>,
    events: Vec<Finding>,
    queue: VecDeque<Reference>,
}

/// An XR that has been reconciled, or is about to be.
pub struct Member {
    pub reference: Reference,
    /// What came of the XR's last reconcile.
    pub outcome: Outcome,
    reconciles: usize,
    /// How many of those have created or deleted a resource in its order.
    links: usize,
}

/// Which XRs are reconciled, beside the first ones.
#[derive(Clone, Copy)]
pub enum Reach<'a> {
    /// Those that a change comes to, as in a cluster, and with its brake.
    Changed(&'a Brake),
    /// All that they compose.
    All { is_traced: bool },
}

impl<'a> Tree<'a> {
    pub async fn settle(
        world: World<'a>,
        functions: &Functions,
        seeds: Vec<Reference>,
        reach: Reach<'_>,
    ) -> Self {
        let mut tree = Self {
            world,
            members: BTreeMap::new(),
            events: Vec::new(),
            queue: VecDeque::new(),
        };
        tree.resume(functions, &seeds, reach).await;
        tree
    }

    /// Reconciles these XRs, and then all that this wakes.
    pub async fn resume(&mut self, functions: &Functions, seeds: &[Reference], reach: Reach<'_>) {
        let (brake, is_traced) = match reach {
            Reach::Changed(brake) => (Some(brake), false),
            Reach::All { is_traced } => (None, is_traced),
        };
        for seed in seeds {
            self.enqueue(seed);
        }
        while let Some(xr) = self.queue.pop_front() {
            let mut outcome =
                Box::pin(reconcile(&self.world, functions, brake, &xr, is_traced)).await;
            self.events.append(&mut outcome.events);
            let has_changed = outcome.has_changed;
            if let Some(member) = self.members.get_mut(&xr.id()) {
                member.links += usize::from(outcome.has_advanced);
                member.outcome = outcome;
            }
            self.follow(&xr, has_changed, reach).await;
        }
        for member in self.members.values() {
            if let Ok(Some(xr)) = self.world.get(&member.reference).await {
                self.world.secrets().add_origins(&xr);
            }
        }
    }

    /// Queues the XRs that would be woken by what a reconcile of `xr` has changed.
    async fn follow(&mut self, xr: &Reference, has_changed: bool, reach: Reach<'_>) {
        let mut changed = self.world.store.take_changed();
        changed.retain(|it| it.identity() != xr.identity());
        let Ok(Some(object)) = self.world.get(xr).await else {
            return;
        };
        let mut children = changed.clone();
        let reached = match reach {
            Reach::Changed(_) => self.newly_consented(&object).await,
            Reach::All { .. } => self.world.dependents(&object),
        };
        children.extend(
            reached
                .into_iter()
                .filter(|it| !self.members.contains_key(&it.id())),
        );
        for child in children.iter().filter(|it| it.id() != xr.id()) {
            let found = self.world.get(child).await;
            if matches!(found, Ok(None)) {
                continue;
            }
            if self
                .world
                .catalogue()
                .claim(&child.api_version, &child.kind)
                .is_none()
            {
                self.enqueue(child);
            } else if let Ok(Some(claim)) = found {
                match Box::pin(bind(&self.world, claim)).await {
                    Ok(bound) => bound.iter().for_each(|it| self.enqueue(it)),
                    Err(error) => self.tell(severity_of(&error), child, describe(&error)),
                }
                self.world.store.take_changed();
            }
        }
        if has_changed || !changed.is_empty() {
            self.enqueue(xr);
        }
        if has_changed && let Some(parent) = self.world.parent(&object) {
            self.enqueue(&parent);
        }
    }

    /// The XRs below one whose consent has changed that have deletions which it may cover.
    async fn newly_consented(&self, xr: &Value) -> Vec<Reference> {
        let (reference, consent) = (Reference::to(xr), xr.annotation(ALLOW_REMOVAL));
        let before = self.world.source.get(&reference).await.unwrap_or_default();
        if consent.is_none() || before.is_none_or(|it| it.annotation(ALLOW_REMOVAL) == consent) {
            return Vec::new();
        }
        let below = self.world.with_descendants(&reference).await;
        below
            .iter()
            .filter(|it| awaits_consent(it))
            .map(|it| Reference::to(it))
            .collect()
    }

    /// Does nothing for an object that is no XR.
    fn enqueue(&mut self, object: &Reference) {
        let Some(definition) = self
            .world
            .catalogue()
            .composite(&object.api_version, &object.kind)
        else {
            return;
        };
        let xr = definition.reference(Some(&object.namespace), &object.name);
        if self.queue.contains(&xr) {
            return;
        }
        let is_full = self.members.len() >= MOST_COMPOSITES;
        if !self.members.contains_key(&xr.id()) && is_full {
            let message = format!(
                "its tree passes the limit of {MOST_COMPOSITES} composite resources; does a Composition compose its own kind?"
            );
            return self.tell(Severity::Error, &xr, message);
        }
        let member = self.members.entry(xr.id()).or_insert_with(|| Member {
            reference: xr.clone(),
            outcome: Outcome::default(),
            reconciles: 0,
            links: 0,
        });
        member.reconciles += 1;
        if member.reconciles <= MOST_RECONCILES + member.links.min(MOST_LINKS) {
            self.queue.push_back(xr);
        } else {
            let message = format!(
                "it still changes after {MOST_RECONCILES} reconciles, and may never settle"
            );
            self.tell(Severity::Warning, &xr, message);
        }
    }

    fn tell(&mut self, severity: Severity, subject: &Reference, message: String) {
        self.events.push(Finding {
            severity,
            location: None,
            subject: subject.to_string(),
            message,
        });
    }

    /// The XRs whose deletions the `brake` has yet to judge.
    pub fn waiting_for(&self, brake: &Brake) -> Vec<Reference> {
        let all = self.members.values().map(|it| &it.reference);
        all.filter(|it| brake.is_waiting(it)).cloned().collect()
    }

    /// What is no longer wanted, and has been neither deleted nor released.
    pub async fn unwanted(&self) -> BTreeMap<Id, (&Unwanted, Arc<Value>)> {
        let mut all = BTreeMap::new();
        for it in self.members.values().flat_map(|it| &it.outcome.unwanted) {
            if let Ok(Some(object)) = self.world.get(&it.reference).await
                && !is_released(&object)
            {
                all.insert(it.reference.id(), (it, object));
            }
        }
        all
    }

    /// The creations that wait for other resources, each with its XR.
    pub fn postponed(&self) -> Vec<(&Reference, &Postponed)> {
        let members = self.members.values();
        members
            .flat_map(|xr| xr.outcome.postponed.iter().map(|it| (&xr.reference, it)))
            .collect()
    }

    /// What is left to say once it has settled, not yet masked.
    pub fn findings(&self) -> Vec<Finding> {
        let standing = self.members.values().flat_map(|it| &it.outcome.findings);
        let mut all: Vec<_> = standing.chain(&self.events).cloned().collect();
        all.sort();
        all.dedup();
        all
    }
}

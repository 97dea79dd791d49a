//! Reconciles the XRs of one tree, until none of them changes anything.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use crossplane_object::{Reference, describe};
use serde_json::Value;

use crate::finding::{Finding, Severity};
use crate::functions::Functions;
use crate::reconcile::{Outcome, bind, reconcile, severity_of};
use crate::source::Id;
use crate::world::World;

/// A value needs a reconcile for each step of its way up and down a tree.
const MOST_RECONCILES: usize = 40;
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
}

/// Which XRs are reconciled, beside the first ones.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    /// Those that a change comes to, as in a cluster.
    Changed,
    /// All that they compose.
    All { is_traced: bool },
}

impl<'a> Tree<'a> {
    pub async fn settle(
        world: World<'a>,
        functions: &Functions,
        seeds: Vec<Reference>,
        reach: Reach,
    ) -> Self {
        let mut tree = Self {
            world,
            members: BTreeMap::new(),
            events: Vec::new(),
            queue: VecDeque::new(),
        };
        for seed in &seeds {
            tree.enqueue(seed);
        }
        while let Some(xr) = tree.queue.pop_front() {
            let is_traced = reach == Reach::All { is_traced: true };
            let mut outcome = Box::pin(reconcile(&tree.world, functions, &xr, is_traced)).await;
            tree.events.append(&mut outcome.events);
            let has_changed = outcome.has_changed;
            if let Some(member) = tree.members.get_mut(&xr.id()) {
                member.outcome = outcome;
            }
            tree.follow(&xr, has_changed, reach).await;
        }
        for member in tree.members.values() {
            if let Ok(Some(xr)) = tree.world.get(&member.reference).await {
                tree.world.secrets().add_origins(&xr);
            }
        }
        tree
    }

    /// Queues the XRs that would be woken by what a reconcile of `xr` has changed.
    async fn follow(&mut self, xr: &Reference, has_changed: bool, reach: Reach) {
        let mut changed = self.world.store.take_changed();
        changed.retain(|it| it.identity() != xr.identity());
        let Ok(Some(object)) = self.world.get(xr).await else {
            return;
        };
        let mut children = changed.clone();
        if reach != Reach::Changed {
            let all = self.world.dependents(&object).into_iter();
            children.extend(all.filter(|it| !self.members.contains_key(&it.id())));
        }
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
        });
        member.reconciles += 1;
        if member.reconciles <= MOST_RECONCILES {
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

    /// What will be deleted only once the other resources of its XR can be written.
    pub async fn held(&self) -> BTreeMap<Id, Arc<Value>> {
        let mut held = BTreeMap::new();
        for reference in self.members.values().flat_map(|it| &it.outcome.unwanted) {
            if let Ok(Some(object)) = self.world.get(reference).await {
                held.insert(reference.id(), object);
            }
        }
        held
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

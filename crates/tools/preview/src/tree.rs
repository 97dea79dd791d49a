//! Passes over the XRs of one tree, until none of them changes anything.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use crossplane_object::Reference;
use serde_json::Value;

use crate::finding::{Finding, Gravity};
use crate::functions::Functions;
use crate::pass::{Outcome, Pass, bind};
use crate::source::{Id, id};
use crate::world::World;

/// A value needs a pass for each step of its way up and down a tree.
const MOST_PASSES: usize = 40;
/// These two stop a Composition that composes its own kind.
pub const DEEPEST: usize = 16;
const MOST_COMPOSITES: usize = 2000;

pub struct Tree<'a> {
    pub world: World<'a>,
    pub members: BTreeMap<Id, Member>,
    events: Vec<Finding>,
    queue: VecDeque<Reference>,
}

/// An XR that has had a pass, or is to have one.
pub struct Member {
    pub reference: Reference,
    /// That of its last pass.
    pub outcome: Outcome,
    passes: usize,
    depth: usize,
}

/// Which XRs get a pass, beside the first ones.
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
            tree.enqueue(seed, 0);
        }
        while let Some(xr) = tree.queue.pop_front() {
            let is_traced = reach == Reach::All { is_traced: true };
            let mut outcome = Pass::run(&mut tree.world, functions, &xr, is_traced).await;
            tree.events.append(&mut outcome.events);
            let mut depth = 0;
            if let Some(member) = tree.members.get_mut(&id(&xr)) {
                (member.outcome, depth) = (outcome, member.depth);
            }
            tree.follow(&xr, depth, reach).await;
        }
        for member in tree.members.values() {
            if let Ok(Some(xr)) = tree.world.get(&member.reference).await {
                tree.world.secrets.lock().add_origins(&xr);
            }
        }
        tree
    }

    /// Queues the XRs that would be woken by what a pass of `xr` has changed.
    async fn follow(&mut self, xr: &Reference, depth: usize, reach: Reach) {
        let news = std::mem::take(&mut self.world.news);
        let Ok(Some(object)) = self.world.get(xr).await else {
            return;
        };
        let mut children = news.clone();
        if reach != Reach::Changed {
            let all = self.world.dependents(&object).into_iter();
            children.extend(all.filter(|it| !self.members.contains_key(&id(it))));
        }
        for child in children.iter().filter(|it| id(it) != id(xr)) {
            let offered = self
                .world
                .catalogue()
                .claim(&child.api_version, &child.kind);
            let Some(definition) = offered else {
                self.enqueue(child, depth + 1);
                continue;
            };
            if let Ok(Some(claim)) = self.world.get(child).await {
                match bind(&mut self.world, &claim, &definition).await {
                    Ok(bound) => bound.iter().for_each(|it| self.enqueue(it, depth + 1)),
                    Err(stop) => self.tell(stop.gravity, child, stop.message),
                }
                self.world.news.clear();
            }
        }
        if !news.is_empty() {
            self.enqueue(xr, depth);
        }
        if news.iter().any(|it| id(it) == id(xr))
            && let Some(parent) = self.world.parent(&object)
        {
            self.enqueue(&parent, depth.saturating_sub(1));
        }
    }

    /// Does nothing for an object that is no XR.
    fn enqueue(&mut self, object: &Reference, depth: usize) {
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
        if !self.members.contains_key(&id(&xr)) && (depth > DEEPEST || is_full) {
            let limits = format!("{DEEPEST} levels or {MOST_COMPOSITES} composite resources");
            let message = format!(
                "its tree passes the limit of {limits}; does a Composition compose its own kind?"
            );
            return self.tell(Gravity::Error, &xr, message);
        }
        let member = self.members.entry(id(&xr)).or_insert_with(|| Member {
            reference: xr.clone(),
            outcome: Outcome::default(),
            passes: 0,
            depth,
        });
        member.passes += 1;
        if member.passes <= MOST_PASSES {
            self.queue.push_back(xr);
        } else {
            let message =
                format!("it still changes after {MOST_PASSES} passes, and may never settle");
            self.tell(Gravity::Warning, &xr, message);
        }
    }

    fn tell(&mut self, gravity: Gravity, subject: &Reference, message: String) {
        self.events.push(Finding {
            gravity,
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
                held.insert(id(reference), object);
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

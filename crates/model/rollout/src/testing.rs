//! A Composition with a rollout and XRs, all as plain values, for tests to play through.

use std::collections::BTreeSet;

use crossplane_api::apiextensions::rollout::CompositionRolloutSpec;
use crossplane_api::apiextensions::xrd::{
    CompositeResourceDefinitionSpec as Definition, CompositeResourceScope as Scope,
};
use crossplane_api::names::annotations::{APPROVE, CHECKPOINT};
use crossplane_composition::selection::{Candidate, RevisionRequest};
use crossplane_object::Unstructured;
use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::progress::{Need, Revisions};
use crate::{
    CompositionRollout, Fleet, Gate, Member, Phase, Plan, Progress, Status, checkpoint, gate,
};

/// A spec with one step, and these fields.
pub fn spec(fields: &Value) -> CompositionRolloutSpec {
    let mut spec = json!({"compositionRef": {"name": "db"}, "steps": [{"percentage": 100}]});
    spec.overlay(&[], fields);
    CompositionRolloutSpec::deserialize(spec).unwrap()
}

/// XRs are not ready with a revision whose name begins with `bad`, and `fatal` ones fail their preview.
pub struct World {
    pub rollout: CompositionRollout,
    pub revisions: Vec<Candidate>,
    pub xrs: Vec<Value>,
    /// The XRs that are not ready with any revision.
    pub ill: BTreeSet<usize>,
    now: Timestamp,
}

impl World {
    /// `count` XRs have the revision `a`, and then get a rollout.
    pub fn new(count: usize, fields: &Value) -> Self {
        let mut world = Self {
            rollout: CompositionRollout::default(),
            revisions: Vec::new(),
            xrs: Vec::new(),
            ill: BTreeSet::new(),
            now: Timestamp::UNIX_EPOCH,
        };
        world.rollout.spec = spec(fields);
        world.edit("a");
        world.lead();
        for _ in 0..count {
            world.create();
        }
        world.settle();
        world
    }

    pub fn status(&self) -> &Status {
        &self.rollout.status
    }

    pub fn phase(&self) -> Phase {
        self.status().phase.unwrap()
    }

    pub fn gate(&self) -> Gate {
        self.rollout.clone().into()
    }

    /// Makes a revision the newest, whether or not it exists.
    pub fn edit(&mut self, name: &str) {
        let number = self.revisions.last().map_or(1, |it| it.number + 1);
        self.revisions.retain(|it| it.name != name);
        let revision =
            json!({"metadata": {"name": name, "uid": name}, "spec": {"revision": number}});
        self.revisions
            .push(Candidate::deserialize(revision).unwrap());
    }

    pub fn create(&mut self) -> usize {
        let metadata = json!({"name": format!("x{}", self.xrs.len()), "generation": 1, "creationTimestamp": self.now});
        self.xrs
            .push(json!({"metadata": metadata, "spec": {"compositionRef": {"name": "db"}}}));
        self.xrs.len() - 1
    }

    pub fn annotate(&mut self, key: &str, value: &str) {
        let annotations = self.rollout.metadata.annotations.get_or_insert_default();
        annotations.insert(key.to_owned(), value.to_owned());
    }

    /// Drops every status, as a restore does.
    pub fn restore(&mut self) {
        self.rollout.status = Status::default();
        for xr in &mut self.xrs {
            xr.unset(&["status"]);
            xr["metadata"]["creationTimestamp"] = json!(self.now);
        }
    }

    /// The XRs that have a revision.
    pub fn on(&self, revision: &str) -> BTreeSet<usize> {
        let has_it = |index: &usize| gate::selected(&self.xrs[*index]) == Some(("db", revision));
        (0..self.xrs.len()).filter(has_it).collect()
    }

    pub fn pass(&mut self, seconds: i64) {
        self.now += SignedDuration::from_secs(seconds);
    }

    /// Lets time pass, and then settles.
    pub fn wait(&mut self, seconds: i64) {
        self.pass(seconds);
        self.settle();
    }

    /// Reconciles everything until nothing changes.
    pub fn settle(&mut self) {
        loop {
            let before = (self.status().clone(), self.xrs.clone());
            for index in 0..self.xrs.len() {
                self.reconcile(index);
            }
            self.lead();
            if (self.status(), &self.xrs) == (&before.0, &before.1) {
                return;
            }
        }
    }

    /// Reconciles the rollout. Nothing is remembered from the last time, so each is as a new leader's first.
    pub fn lead(&mut self) {
        let members: Vec<_> = self.xrs.iter().cloned().map(member).collect();
        let (plan, latest) = (
            Plan::read(&self.rollout.spec).unwrap(),
            self.revisions.last().unwrap(),
        );
        let fleet = Fleet::new(&members, &Definition::default(), "db", latest);
        let revisions = Revisions {
            all: self.revisions.iter().collect(),
            latest,
        };
        let Ok(mut progress) =
            Progress::observe(&self.rollout, &plan, &fleet, &revisions, self.now)
        else {
            return;
        };
        if progress.has_outdated_approval() {
            self.rollout
                .metadata
                .annotations
                .get_or_insert_default()
                .remove(APPROVE);
            return self.lead();
        }
        match progress.advance() {
            Need::Preview(due) if latest.name == "fatal" => {
                progress.refuse_step(due[0].member, "no");
            }
            Need::Preview(_) => progress.take_step(),
            Need::Time => {}
        }
        self.rollout.status = progress.status().clone();
        self.annotate(CHECKPOINT, &checkpoint::of(self.status()).unwrap());
    }

    /// Reconciles one XR, and says whether it could have a revision.
    pub fn reconcile(&mut self, index: usize) -> bool {
        let (gate, member) = (self.gate(), member(self.xrs[index].clone()));
        let request = member.request("db", &Definition::default()).unwrap();
        let passage = gate.passage(&member.position, &request, &self.revisions);
        let is_asked = |it: &&Candidate| match &request {
            RevisionRequest::Pinned(name) => it.name == *name,
            RevisionRequest::Latest(selector) => selector.matches(&it.labels),
        };
        let Some(given) = self
            .revisions
            .iter()
            .rev()
            .filter(is_asked)
            .find(|it| passage.allows(it))
        else {
            return false;
        };
        let is_ready = !given.name.starts_with("bad") && !self.ill.contains(&index);
        let condition = |r#type, holds| json!({"type": r#type, "status": if holds { "True" } else { "False" }, "reason": "Creating", "observedGeneration": 1});
        let xr = &mut self.xrs[index];
        xr["spec"]["compositionRevisionRef"] = json!({"name": given.name});
        xr["spec"]["resourceRefs"] =
            json!([{"apiVersion": "v1", "kind": "ConfigMap", "name": "db"}]);
        xr["status"] = json!({
            "observedGeneration": 1,
            "conditions": [condition("Synced", true), condition("Ready", is_ready)],
            "crossplane": {"rollout": passage.record(&given.name), "lastComposed": {"revision": given.name}},
        });
        true
    }
}

fn member(xr: Value) -> Member {
    Member::of(xr, Scope::LegacyCluster)
}

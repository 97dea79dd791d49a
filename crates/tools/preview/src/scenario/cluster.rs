//! What a scenario plays on: the engine as the controllers, a garbage collector, and its author as the providers.

mod objects;

use std::collections::HashSet;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use crossplane_api::condition::{Condition, reasons, types};
use crossplane_composition::lifecycle::{is_kept, is_protected};
use crossplane_composition::secret;
use crossplane_engine::StoreError;
use crossplane_engine::memory::{COMPOSITION, CRD, XRD};
use crossplane_object::{OWNERS, Reference, Unstructured, owner_reference, status};
use jiff::Timestamp;
use serde_json::{Value, json};

pub use self::objects::{Name, Objects};
use super::file::{Provision, Step};
use crate::brake::Brake;
use crate::finding::{Finding, Severity};
use crate::functions::Functions;
use crate::packages::{Opened, package_type};
use crate::reconcile::as_controller;
use crate::stage::Stage;
use crate::world::World;

/// Each link of an order takes a round, and so does each level of XRs.
const MOST_ROUNDS: usize = 200;
/// A Composition that composes several of its own kind is stopped here.
const MOST_OBJECTS: usize = 5000;

pub struct Cluster<'a> {
    pub world: World<'a>,
    functions: &'a Functions,
    brake: Brake,
}

/// What came of one step.
pub struct Happened {
    /// The objects before the step, after its own actions, and after each round of the controllers.
    pub rounds: Vec<Objects>,
    /// What was refused, what fails in the end, and what the functions warn of.
    pub findings: Vec<Finding>,
    /// The warnings about the step's files.
    pub doubts: Vec<Finding>,
}

impl<'a> Cluster<'a> {
    pub fn new(world: World<'a>, functions: &'a Functions) -> Self {
        Self {
            brake: Brake::new(world.settings.brake_threshold),
            world,
            functions,
        }
    }

    /// Does what a step says, and lets the controllers work until nothing changes.
    pub async fn play(
        mut self,
        step: &Step,
        opened: &'a Opened,
    ) -> Result<(Self, Happened), StoreError> {
        let mut rounds = vec![Objects::of(&self.world)];
        opened.equip(&mut self.world);
        let refuses_all = !self.world.settings.allows_unknown_kinds;
        let mut stage = Stage::new(self.world, &opened.documents).await?;
        stage.refuse_unknown_kinds(refuses_all).await?;
        self.world = stage.world;
        let all = stage
            .findings
            .into_iter()
            .chain(opened.findings.clone())
            .chain(step.warnings.clone());
        let (doubts, mut findings): (Vec<_>, Vec<_>) =
            all.partition(|it| it.severity == Severity::Warning);
        for (name, provision) in &step.provide {
            let outcome = self.provide(name, provision).await;
            findings.extend(
                outcome
                    .err()
                    .map(|it| step.failure(&format!("provide[{name}]"), it)),
            );
        }
        for (index, name) in step.delete.iter().enumerate() {
            let outcome = self.delete(name).await;
            findings.extend(
                outcome
                    .err()
                    .map(|it| step.failure(&format!("delete[{index}]"), it)),
            );
        }
        rounds.push(Objects::of(&self.world));
        match self.settle(&mut rounds).await? {
            Some(standing) => findings.extend(standing),
            None => findings.push(step.failure("", format!("objects still change after {MOST_ROUNDS} rounds of reconciles, or have become more than {MOST_OBJECTS}"))),
        }
        Ok((
            self,
            Happened {
                rounds,
                findings,
                doubts,
            },
        ))
    }

    /// Gives the findings once a round has changed nothing, or `None` if that does not come.
    async fn settle(&self, rounds: &mut Vec<Objects>) -> Result<Option<Vec<Finding>>, StoreError> {
        let mut events = Vec::new();
        while let Some(before) = rounds
            .last()
            .filter(|it| rounds.len() <= MOST_ROUNDS && it.all().count() <= MOST_OBJECTS)
        {
            let (mut findings, mut waiting) = (Vec::new(), Vec::new());
            for reference in before.subjects().map(|it| Reference::to(it)) {
                if let Some(stored) = self.world.get(&reference).await? {
                    let outcome = Box::pin(as_controller(
                        &self.world,
                        self.functions,
                        &self.brake,
                        stored,
                    ))
                    .await?;
                    findings.extend(outcome.findings);
                    events.extend(outcome.events);
                    waiting.extend(self.brake.is_waiting(&reference).then_some(reference));
                }
            }
            self.collect_garbage(before).await?;
            let after = Objects::of(&self.world);
            if after.differ_from(before) {
                rounds.push(after);
            } else if waiting.is_empty() {
                for object in after.composed() {
                    findings.extend(self.world.unknown_kind(object).await?);
                }
                return Ok(Some([findings, events].concat()));
            } else {
                // The brake's wait ends once nothing else is left to happen.
                self.brake.end_waits(&waiting, &self.world).await;
                rounds.push(after);
            }
        }
        Ok(None)
    }

    /// Deletes what has lost all its owners in an earlier round. The webhook would keep what is marked.
    async fn collect_garbage(&self, before: &Objects) -> Result<(), StoreError> {
        let uids: HashSet<_> = before.all().map(|it| it.uid()).collect();
        for object in before.all() {
            let owners = object.items(OWNERS);
            let is_garbage = !owners.is_empty()
                && !owners
                    .iter()
                    .any(|it| uids.contains(it.text(&["uid"]).unwrap_or_default()));
            if is_garbage
                && !is_protected(object)
                && !is_kept(object)
                && let Some(live) = self.world.get(&Reference::to(object)).await?
            {
                self.world.store.request_deletion(&live).await?;
            }
        }
        Ok(())
    }

    async fn delete(&self, name: &str) -> Result<(), String> {
        let object = Arc::clone(Objects::of(&self.world).find(name)?);
        if [XRD, COMPOSITION, CRD].contains(&object.kind()) || package_type(&object).is_some() {
            let kind = object.kind();
            return Err(format!("a scenario cannot follow the deletion of a {kind}"));
        }
        if is_protected(&object) {
            return Err(format!(
                "{name} is marked prevent-destroy, so its deletion is refused"
            ));
        }
        self.world
            .store
            .request_deletion(&object)
            .await
            .map_err(|it| it.message)
    }

    async fn provide(&self, name: &str, provision: &Provision) -> Result<(), String> {
        let live = Arc::clone(Objects::of(&self.world).find(name)?);
        let store = &self.world.store;
        let mut object = Value::clone(&live);
        if let Some(status) = &provision.status {
            json_patch::merge(&mut object, &json!({"status": status}));
        }
        if let Some(is_ready) = provision.ready {
            let reason = if is_ready {
                reasons::AVAILABLE
            } else {
                reasons::UNAVAILABLE
            };
            for condition in [
                status::synced(),
                Condition::new(types::READY, is_ready, reason),
            ] {
                status::set(&mut object["status"], condition, Timestamp::UNIX_EPOCH);
            }
        }
        if let Some(shape) = store
            .shape(live.api_version(), live.kind())
            .await
            .map_err(|it| it.message)?
        {
            let unknown = shape.conform(&mut object);
            let stored = if unknown.is_empty() {
                store.store(object, Some(&live), &shape)
            } else {
                Err(unknown)
            };
            stored.map_err(|problems| {
                format!(
                    "{name} cannot have this status: {}",
                    problems
                        .iter()
                        .map(ToString::to_string)
                        .collect::<Vec<_>>()
                        .join("; ")
                )
            })?;
        }
        if provision.connection_details.is_empty() {
            return Ok(());
        }
        let address = secret::address(&live).ok_or_else(|| {
            format!(
                "{name} has no writeConnectionSecretToRef, so its provider would publish no details"
            )
        })?;
        let before = self
            .world
            .get(&address.reference())
            .await
            .map_err(|it| it.message)?;
        let metadata = json!({"namespace": address.namespace, "name": address.name, "ownerReferences": [owner_reference(&live, true)]});
        let mut secret = before.as_deref().cloned().unwrap_or(json!({"apiVersion": "v1", "kind": "Secret", "type": "connection.crossplane.io/v1alpha1", "metadata": metadata}));
        for (key, value) in &provision.connection_details {
            secret.put(&["data", key], BASE64_STANDARD.encode(value));
        }
        store.put(secret, before.as_deref());
        Ok(())
    }
}

//! The resources that an XR has released, and takes back if its Composition wants them again.
//!
//! An object's name need not follow from its name in the Composition: upstream chose it at random,
//! or the resource has been renamed. Without this record, a reverted edit would create a second one.

use std::collections::HashSet;

use crossplane_api::names::annotations::RELEASED_BY;
use crossplane_composition::composed::Observed;
use crossplane_composition::order::Entry;
use crossplane_composition::rendered::Desired;
use crossplane_composition::state::State;
use crossplane_object::Unstructured;
use serde_json::Value;

use crate::applied::Applied;
use crate::engine::Engine;
use crate::error::StoreError;
use crate::observe::observe_one;
use crate::plan::Action;
use crate::reader::{Freshness, Reader};
use crate::store::{Store, Subject};

/// The record keeps the latest.
const MOST_RELEASED: usize = 100;

/// The entries of the record that have not been looked at yet.
pub struct Released(Vec<Entry>);

impl Released {
    pub fn of(xr: &Value) -> Self {
        let mut entries = State::of(&xr["status"]).released_resources;
        entries.truncate(MOST_RELEASED);
        Self(entries)
    }

    /// The objects that were released under the names of resources that have none, unless another has adopted them.
    pub async fn wanted_again(
        &mut self,
        reader: &impl Reader,
        xr: &Value,
        desired: &[Desired],
    ) -> Result<Vec<Observed>, StoreError> {
        let is_wanted = |entry: &mut Entry| {
            desired.iter().any(|it| {
                it.before.name.is_empty()
                    && it.origin.label == entry.resource_name
                    && it.kind == entry.reference.kind
            })
        };
        let wanted: Vec<_> = self.0.extract_if(.., is_wanted).collect();
        let mut found = Vec::new();
        for Entry { mut reference, .. } in wanted {
            if let Some(namespace) = xr.namespace() {
                namespace.clone_into(&mut reference.namespace);
            }
            let entry = observe_one(reader, reference, None, Freshness::Live).await?;
            let is_free = |it: &Value| {
                it.annotation(RELEASED_BY) == Some(xr.uid())
                    && it.controller().is_none()
                    && !it.is_deleting()
            };
            found.extend(Some(entry).filter(|it| it.object.as_deref().is_some_and(is_free)));
        }
        Ok(found)
    }
}

/// Adds what a plan releases to the `record`, and takes out what the XR has again.
fn update(record: &mut Vec<Entry>, applied: &Applied) {
    let releases = applied
        .plan
        .steps()
        .iter()
        .filter(|it| matches!(it.action, Action::Release) && !it.name.is_empty());
    let entries = releases.map(|it| Entry {
        resource_name: it.name.clone(),
        ..it.reference.clone().into()
    });
    record.splice(..0, entries);
    if !record.is_empty() {
        let stored = applied
            .resources()
            .filter(|it| it.outcome.stored().is_some());
        let mut seen: HashSet<_> = stored.map(|it| it.step.name.clone()).collect();
        record.retain(|it| seen.insert(it.resource_name.clone()));
        record.truncate(MOST_RELEASED);
    }
}

/// Stores the record ahead of a plan's releases, after which nothing else leads to their objects.
pub async fn store<S: Store>(
    engine: &Engine<'_, S>,
    subject: &mut S::Subject,
    applied: &Applied,
) -> Result<(), StoreError> {
    engine
        .status(subject)
        .edit_state(|state| update(&mut state.released_resources, applied));
    if applied.plan.removes() {
        let record = State::of(subject.status()).released_resources;
        engine
            .store_state(subject, |state| state.released_resources = record)
            .await?;
    }
    Ok(())
}

//! What a step has created, changed and deleted, and in which order.

use std::collections::BTreeMap;

use crossplane_api::names::annotations::{DEPENDED_ON, UNREQUESTED_CHANGE};
use crossplane_composition::lifecycle::annotation_path;
use crossplane_object::Unstructured;
use serde_json::{Value, json};

use super::cluster::{Name, Objects};
use crate::unwanted::is_released;

/// What a step has done to composed resources. A number is that of the round.
#[derive(Default)]
pub struct Events {
    pub created: Vec<(Name, usize)>,
    pub deleted: Vec<(Name, usize)>,
    pub changed: Vec<Name>,
    pub released: Vec<Name>,
}

impl Events {
    pub fn of(rounds: &[Objects]) -> Self {
        let mut events = Self::default();
        // A resource keeps the name that it had while its XR was there.
        let mut names = BTreeMap::new();
        for (round, (before, after)) in rounds.iter().zip(rounds.iter().skip(1)).enumerate() {
            for object in before.composed() {
                let name = names
                    .entry(object.uid())
                    .or_insert_with(|| before.name_of(object));
                match after.get(object) {
                    None => events.deleted.push((name.clone(), round)),
                    Some(now) if is_released(now) => events.released.push(name.clone()),
                    Some(_) => {}
                }
            }
            let new = after.composed().filter(|it| before.get(it).is_none());
            events
                .created
                .extend(new.map(|it| (after.name_of(it), round)));
        }
        if let [first, .., last] = rounds {
            let is_changed = |it: &Value| {
                first
                    .get(it)
                    .is_some_and(|before| desired(before) != desired(it))
            };
            events.changed = last
                .composed()
                .filter(|it| is_changed(it))
                .map(|it| last.name_of(it))
                .collect();
        }
        events
    }

    /// Why these were not created or deleted one after the other, if they were not.
    pub fn disorder(&self, order: &[String]) -> Option<String> {
        let mut previous = None;
        for written in order {
            let all = self
                .created
                .iter()
                .chain(&self.deleted)
                .filter(|(name, _)| name.is(written));
            let rounds = all.map(|(_, round)| *round);
            let Some((first, last)) = rounds.clone().min().zip(rounds.max()) else {
                return Some(format!("{written} was neither created nor deleted"));
            };
            match previous.replace((written, last)) {
                Some((earlier, round)) if round == first => {
                    return Some(format!("{written} did not wait for {earlier}"));
                }
                Some((earlier, round)) if round > first => {
                    return Some(format!("{written} came before {earlier}"));
                }
                _ => {}
            }
        }
        None
    }
}

/// What its Composition decides of a resource.
fn desired(object: &Value) -> Value {
    let mut rest = object.clone();
    rest.unset(&["status"]);
    for own in [DEPENDED_ON, UNREQUESTED_CHANGE] {
        rest.unset(&annotation_path(own));
    }
    let metadata = rest["metadata"].take();
    rest.put(
        &["metadata"],
        json!([metadata["labels"], metadata["annotations"]]),
    );
    rest
}

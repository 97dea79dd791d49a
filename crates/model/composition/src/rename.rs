//! `renamed-from`: a resource takes over the object that had another name in the Composition.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use crossplane_api::names::annotations::{COMPOSITION_RESOURCE_NAME, RENAMED_FROM};
use crossplane_object::{Reference, Unstructured};
use serde_json::Value;

use crate::composed::Observed;
use crate::lifecycle::{annotation_path, names};
use crate::rendered::{Desired, Rendered, Retention};

/// A resource names an object that another has.
#[derive(Debug, thiserror::Error)]
#[error("{RENAMED_FROM} names {0:?}, whose object another resource has")]
struct Taken(String);

/// The renames that are yet to be made.
#[derive(Debug, Default)]
pub struct Renames {
    /// The new name of each entry of `resourceRefs` that gets one, by its position.
    moves: HashMap<usize, String>,
    /// The objects that were made under a new name before the annotation came.
    displaced: Vec<Reference>,
    /// The old names that cannot be taken over, by the label of the resource that asks.
    taken: HashMap<String, String>,
}

impl Renames {
    /// Finds them in what was rendered from the resources under their stored names.
    pub fn of(desired: &[Desired], xr: &Value, observed: &[Observed]) -> Self {
        let mut renames = Self::default();
        if desired
            .iter()
            .all(|it| it.annotation(RENAMED_FROM).is_none())
        {
            return renames;
        }
        let labels: HashSet<_> = desired.iter().map(|it| it.origin.label.as_str()).collect();
        let mut positions = HashMap::new();
        for (position, entry) in observed.iter().enumerate() {
            let own = entry.controlled_by(xr).filter(|it| !it.is_deleting());
            positions.extend(
                own.and_then(|it| Some((it.annotation(COMPOSITION_RESOURCE_NAME)?, position))),
            );
        }
        for resource in desired {
            let Some(list) = resource.annotation(RENAMED_FROM) else {
                continue;
            };
            let (label, holder) = (&resource.origin.label, resource.existing.as_deref());
            // An object that bears an old name was there before it, so a later namesake is another resource.
            let settled = holder
                .and_then(|it| it.annotation(RENAMED_FROM))
                .unwrap_or_default();
            let is_due = |name: &&str| name != label && !names(settled).any(|it| it == *name);
            let former = names(list)
                .filter(is_due)
                .find_map(|it| Some((it, *positions.get(it)?)));
            let Some((former, position)) = former else {
                continue;
            };
            if !labels.contains(former) && !renames.moves.contains_key(&position) {
                renames.moves.insert(position, label.clone());
                renames
                    .displaced
                    .extend(holder.map(|_| resource.before.clone()));
            } else if holder.is_none() && xr.annotation(RENAMED_FROM) != Some(list) {
                renames.taken.insert(label.clone(), former.to_owned());
            }
        }
        renames
    }

    /// The XR's resources as they will be, if any gets a new name. They are to be rendered again.
    pub fn view(&self, observed: &[Observed]) -> Option<Vec<Observed>> {
        let renamed = |(position, entry): (usize, &Observed)| {
            let mut entry = entry.clone();
            if let (Some(name), Some(object)) = (self.moves.get(&position), &mut entry.object) {
                Arc::make_mut(object)
                    .put(&annotation_path(COMPOSITION_RESOURCE_NAME), name.as_str());
            }
            entry
                .object
                .take_if(|_| self.displaced.contains(&entry.reference));
            entry
        };
        (!self.moves.is_empty()).then(|| observed.iter().enumerate().map(renamed).collect())
    }

    /// Keeps the displaced objects, which may hold data by now, and fails the renames that cannot be made.
    pub fn finish(mut self, rendered: &mut Rendered) {
        let displaced = self
            .displaced
            .into_iter()
            .map(|it| (it, Retention::Superseded));
        rendered.retained.splice(..0, displaced);
        for resource in &mut rendered.desired {
            if let Some(name) = self.taken.remove(&resource.origin.label) {
                resource.fail(&Taken(name));
            }
        }
    }
}

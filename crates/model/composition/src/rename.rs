//! `renamed-from`: a resource takes over the object that had another name in the Composition.

use std::borrow::Cow;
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

/// An XR's resources under the names that they are about to have.
///
/// Only what is rendered tells of a rename, and a function may describe one resource only once it
/// sees another. So the caller renders the [view](Self::view) until it [finds](Self::find) no more.
#[derive(Debug)]
pub struct Renames<'a> {
    view: Cow<'a, [Observed]>,
    /// The positions of the objects that have moved, and their new names. Each moves once.
    moved: HashMap<usize, String>,
    /// The objects that were made under a new name before the annotation came.
    displaced: Vec<Reference>,
    /// The old names that cannot be taken over, by the label of the resource that asks.
    taken: HashMap<String, String>,
}

impl<'a> Renames<'a> {
    pub fn new(observed: &'a [Observed]) -> Self {
        Self {
            view: observed.into(),
            moved: HashMap::new(),
            displaced: Vec::new(),
            taken: HashMap::new(),
        }
    }

    pub fn view(&self) -> &[Observed] {
        &self.view
    }

    /// Adds an object that `resourceRefs` does not name.
    pub fn add(&mut self, entry: Observed) {
        self.view.to_mut().push(entry);
    }

    /// Makes the renames that were rendered from the view, and says whether that has changed it.
    pub fn find(&mut self, desired: &[Desired], xr: &Value) -> bool {
        self.taken.clear();
        if desired
            .iter()
            .all(|it| it.annotation(RENAMED_FROM).is_none())
        {
            return false;
        }
        let labels: HashSet<_> = desired.iter().map(|it| it.origin.label.as_str()).collect();
        let done: HashSet<_> = self.moved.values().cloned().collect();
        let mut positions = HashMap::new();
        for (position, entry) in self.view.iter().enumerate() {
            let own = entry.controlled_by(xr).filter(|it| !it.is_deleting());
            let name = own.and_then(|it| it.annotation(COMPOSITION_RESOURCE_NAME));
            positions.extend(name.map(|it| (it.to_owned(), position)));
        }
        for resource in desired.iter().filter(|it| !done.contains(&it.origin.label)) {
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
            if !labels.contains(former) && !self.moved.contains_key(&position) {
                self.rename(position, resource);
            } else if holder.is_none() && xr.annotation(RENAMED_FROM) != Some(list) {
                self.taken.insert(label.clone(), former.to_owned());
            }
        }
        self.moved.len() > done.len()
    }

    fn rename(&mut self, position: usize, resource: &Desired) {
        let (view, label) = (self.view.to_mut(), resource.origin.label.as_str());
        if let Some(object) = &mut view[position].object {
            Arc::make_mut(object).put(&annotation_path(COMPOSITION_RESOURCE_NAME), label);
        }
        self.moved.insert(position, label.to_owned());
        if resource.existing.is_some() {
            for entry in view.iter_mut().filter(|it| it.reference == resource.before) {
                entry.object = None;
            }
            self.displaced.push(resource.before.clone());
        }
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

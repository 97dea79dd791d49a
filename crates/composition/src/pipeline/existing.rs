//! What an XR has composed, by the names under which functions know it.

use std::collections::{BTreeMap, HashMap};

use crossplane_api::names::{annotations::COMPOSITION_RESOURCE_NAME, labels};
use crossplane_protocol::function::{Resource, State};
use serde_json::Value;

use super::naming;
use crate::composed::{Observed, stem};
use crate::composite::Reference;
use crate::object::Unstructured;
use crate::secret::Details;

/// A composed resource has no name in its Composition, so a function would compose a second one.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "{0} has no annotation {COMPOSITION_RESOURCE_NAME}, so no function can recognise it; set that to its name in the pipeline"
)]
pub struct Unnamed(Box<Reference>);

/// An XR's resources. Those that another object controls are not among them.
#[derive(Debug)]
pub struct Existing {
    pub(super) observed: Vec<Observed>,
    /// Positions in `observed`.
    named: BTreeMap<String, usize>,
}

impl Existing {
    /// Sorts out the entries of the XR's `resourceRefs`.
    pub fn new(xr: &Value, observed: Vec<Observed>) -> Result<Self, Unnamed> {
        let mut named = BTreeMap::new();
        for (position, entry) in observed.iter().enumerate() {
            let Some(object) =
                (entry.object.as_ref()).filter(|it| it.check_controllable_by(xr).is_ok())
            else {
                continue;
            };
            let is_own = object.is_controlled_by(xr);
            match object.annotation(COMPOSITION_RESOURCE_NAME) {
                // Of two objects with one name, the XR's own is the one.
                Some(name) if is_own => _ = named.insert(name.to_owned(), position),
                Some(name) => _ = named.entry(name.to_owned()).or_insert(position),
                None if is_own || object.label(labels::COMPOSITE) == Some(stem(xr)) => {
                    return Err(Unnamed(Box::new(entry.reference.clone())));
                }
                // A function has named somebody's object, and it has not been adopted yet.
                None => {}
            }
        }
        Ok(Self { observed, named })
    }

    /// Each resource, with its name in the Composition.
    pub fn resources(&self) -> impl Iterator<Item = (&str, &Value)> {
        (self.named.keys()).filter_map(|name| Some((name.as_str(), self.get(name)?)))
    }

    /// What was observed of each entry of `resourceRefs`.
    pub fn by_reference(&self) -> HashMap<&Reference, Option<&Value>> {
        let entries = self.observed.iter();
        entries
            .map(|it| (&it.reference, it.object.as_ref()))
            .collect()
    }

    pub(super) fn get(&self, name: &str) -> Option<&Value> {
        self.observed.get(*self.named.get(name)?)?.object.as_ref()
    }

    /// The resources that a restore has left without an owner. One that was named after this very XR
    /// has not been restored, but detached by its user.
    pub(super) fn restored<'a>(
        &'a self,
        xr: &'a Value,
    ) -> impl Iterator<Item = (&'a str, &'a Value)> {
        self.resources().filter(|(name, object)| {
            object.controller().is_none()
                && object.label(labels::COMPOSITE) == Some(stem(xr))
                && !object.name().ends_with(&naming::suffix(xr.uid(), name))
        })
    }

    /// The resource of this name that an earlier XR of the same name still controls.
    pub(super) fn of_namesake(&self, xr: &Value, name: &str) -> Option<&Value> {
        let mut objects = self.observed.iter().filter_map(|it| it.object.as_ref());
        objects.find(|it| {
            it.annotation(COMPOSITION_RESOURCE_NAME) == Some(name)
                && it.is_controlled_by_namesake_of(xr)
        })
    }

    /// What functions observe. `details` are the resources' connection details, by their names.
    pub fn state(&self, xr: &Value, own: Details, mut details: BTreeMap<&str, Details>) -> State {
        let resource = |object: &Value, connection_details| Resource {
            resource: Some(object.into()),
            connection_details,
            ..Resource::default()
        };
        let resources = self.resources().map(|(name, object)| {
            let details = details.remove(name).unwrap_or_default();
            (name.to_owned(), resource(object, details))
        });
        State {
            resources: resources.collect(),
            composite: Some(resource(xr, own)),
        }
    }
}

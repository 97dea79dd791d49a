//! What an XR has composed, by the names under which functions know it.

use std::collections::BTreeMap;
use std::sync::Arc;

use crossplane_api::names::annotations::COMPOSITION_RESOURCE_NAME;
use crossplane_api::names::labels;
use crossplane_api::protocol::function::{Resource, State};
use crossplane_object::{Reference, Unstructured};
use serde_json::Value;

use super::naming;
use crate::adoption::{Adoption, Refusal};
use crate::composed::{Observed, stem};
use crate::secret::Details;

/// Why functions cannot be shown one of an XR's resources. They would compose a second one.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unobservable {
    /// The resource has no name in its Composition.
    #[error(
        "{0} has no annotation {COMPOSITION_RESOURCE_NAME}, so no function can recognise it; set that to its name in the pipeline"
    )]
    Unnamed(Box<Reference>),
    /// The resource has the XR's label, which is not enough. That of a nested XR counts once its parent is back.
    #[error(transparent)]
    Refused(Refusal),
}

/// An XR's resources. Those that it may not have are not among them.
#[derive(Debug)]
pub struct Existing<'a> {
    pub(super) observed: &'a [Observed],
    /// Positions in `observed`.
    named: BTreeMap<String, usize>,
    adoption: &'a Adoption,
}

impl<'a> Existing<'a> {
    /// Sorts out the entries of the XR's `resourceRefs`.
    pub fn new(
        xr: &Value,
        observed: &'a [Observed],
        adoption: &'a Adoption,
    ) -> Result<Self, Unobservable> {
        let mut named = BTreeMap::new();
        for (position, entry) in observed.iter().enumerate() {
            let Some(object) = &entry.object else {
                continue;
            };
            let is_own = object.is_controlled_by(xr);
            let has_label = object.label(labels::COMPOSITE) == Some(stem(xr));
            match (
                adoption.check(object),
                object.annotation(COMPOSITION_RESOURCE_NAME),
            ) {
                // Of several objects with one name, the last of the XR's own is the one.
                (Ok(()), Some(name)) if is_own => _ = named.insert(name.to_owned(), position),
                (Ok(()), Some(name)) => _ = named.entry(name.to_owned()).or_insert(position),
                (Ok(()), None) if is_own || has_label => {
                    return Err(Unobservable::Unnamed(Box::new(entry.reference.clone())));
                }
                (Err(refusal @ Refusal::NoConsent(..)), Some(_)) if has_label => {
                    return Err(Unobservable::Refused(refusal));
                }
                // The resource is somebody else's, or a function has named it and it has not been adopted yet.
                _ => {}
            }
        }
        Ok(Self {
            observed,
            named,
            adoption,
        })
    }

    /// Fails unless the XR may write to this object.
    pub(super) fn check(&self, object: &Value) -> Result<(), Refusal> {
        self.adoption.check(object)
    }

    /// Each resource, with its name in the Composition.
    pub fn resources(&self) -> impl Iterator<Item = (&str, &'a Arc<Value>)> {
        (self.named.keys()).filter_map(|name| Some((name.as_str(), self.get(name)?)))
    }

    pub(super) fn get(&self, name: &str) -> Option<&'a Arc<Value>> {
        self.observed.get(*self.named.get(name)?)?.object.as_ref()
    }

    /// The resources that a restore has left without an owner. One that was named after this very XR
    /// has not been restored, but detached by its user.
    pub(super) fn restored(&self, xr: &Value) -> impl Iterator<Item = (&str, &'a Arc<Value>)> {
        self.resources().filter(|(name, object)| {
            object.controller().is_none()
                && object.label(labels::COMPOSITE) == Some(stem(xr))
                && !object.name().ends_with(&naming::suffix(xr.uid(), name))
        })
    }

    /// The object that is in the way of the resource `name`: one that an earlier XR of the same name
    /// still controls or, unless the function `chooses` a name, one in its reach that it may not have.
    pub(super) fn withheld(&self, xr: &Value, name: &str, chooses: bool) -> Option<&Value> {
        let mut objects = self.observed.iter().filter_map(|it| it.object.as_deref());
        objects.find(|it| {
            it.annotation(COMPOSITION_RESOURCE_NAME) == Some(name)
                && (it.is_controlled_by_namesake_of(xr)
                    || !chooses
                        && matches!(
                            self.check(it),
                            Err(Refusal::NoConsent(..) | Refusal::Claimed(_))
                        ))
        })
    }

    /// The XR's own objects whose name in the Composition has gone to another.
    pub(super) fn superseded(&self, xr: &Value) -> impl Iterator<Item = &'a Reference> {
        let entries = self.observed.iter().enumerate();
        entries.filter_map(|(position, entry)| {
            let object = entry.controlled_by(xr)?;
            let holder = *self
                .named
                .get(object.annotation(COMPOSITION_RESOURCE_NAME)?)?;
            (holder != position && self.observed[holder].reference != entry.reference)
                .then_some(&entry.reference)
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

//! Stage 4: where each desired resource goes, what is there already, and what would be written to it.

use std::collections::HashMap;
use std::sync::Arc;

use crossplane_api::names::annotations::{
    COMPOSITION_RESOURCE_NAME, RELEASED_BY, UNREQUESTED_CHANGE,
};
use crossplane_api::names::field_managers::COMPOSED_PREFIX;
use crossplane_composition::adoption::Adoption;
use crossplane_composition::composed::{self, NAME, Observed, ResourceError};
use crossplane_composition::lifecycle::{self, annotation_path};
use crossplane_composition::pipeline::naming::field_manager;
use crossplane_composition::rendered::{Desired, Obstacle, Origin};
use crossplane_composition::resources::merge_patch;
use crossplane_object::{Reference, Unstructured, naming};
use serde_json::{Value, json};

use crate::error::StoreError;
use crate::reader::{Freshness, Reader, Role, ServedKind, Verb, Write};

/// What is sent to make a resource as its Composition describes it.
#[derive(Clone, Debug)]
pub struct Change {
    /// The object, or the merge patch for it.
    pub body: Value,
    /// The field manager that applies a function's resource server-side. A template's is merged.
    pub manager: Option<Arc<str>>,
    /// The merge patch to send first, if the resource changes hands. One that comes from templates
    /// to a pipeline loses its field managers, or a field would stay when the functions drop it. One
    /// that was released and has been adopted loses `released-by`.
    pub handover: Option<Value>,
}

impl Change {
    /// The write to the `live` object.
    pub fn to<'a>(&'a self, live: Option<&'a Value>) -> Write<'a> {
        Write {
            role: Role::Composed,
            live,
            verb: self.manager.as_deref().map_or(Verb::Merge, Verb::Apply),
            body: &self.body,
        }
    }
}

/// A desired resource, once it is known where it goes.
#[derive(Debug)]
pub struct Placed {
    pub origin: Origin,
    /// The entry for `resourceRefs`: the resource's place, or else the entry that it had.
    pub reference: Reference,
    /// The kind that is wanted, if no place was found for it.
    pub unplaced_kind: Option<String>,
    /// The object at that entry, if the XR may have it.
    pub live: Option<Arc<Value>>,
    pub change: Result<Change, Obstacle>,
    /// Whether the live object is as the change would leave it.
    pub is_current: bool,
}

/// All desired resources, in their order.
#[derive(Debug, Default)]
pub struct Placement {
    pub resources: Vec<Placed>,
    /// A warning for each resource that asked for another namespace than it may have.
    pub overruled: Vec<String>,
}

/// Places each resource. A resource's error is its own, so this fails only with a conflict.
/// `is_unrequested` says that what changes is not the doing of the XR's user.
pub(crate) async fn place(
    reader: &impl Reader,
    xr: &Value,
    desired: Vec<Desired>,
    observed: &[Observed],
    adoption: &Adoption,
    is_unrequested: bool,
) -> Result<Placement, StoreError> {
    // What exists stays with the resource that has it, whatever else names it too.
    let existing = desired.iter().filter(|it| it.existing.is_some());
    let mut placer = Placer {
        reader,
        xr,
        adoption,
        is_unrequested,
        observed: observed
            .iter()
            .map(|it| (&it.reference, it.object.as_ref()))
            .collect(),
        holders: existing
            .map(|it| (it.before.id(), it.origin.label.clone()))
            .collect(),
        unserved: HashMap::new(),
        manager: None,
        overruled: Vec::new(),
    };
    let mut resources = Vec::with_capacity(desired.len());
    for resource in desired {
        resources.push(placer.place(resource).await?);
    }
    Ok(Placement {
        resources,
        overruled: placer.overruled,
    })
}

struct Placer<'a, R> {
    reader: &'a R,
    xr: &'a Value,
    adoption: &'a Adoption,
    is_unrequested: bool,
    observed: HashMap<&'a Reference, Option<&'a Arc<Value>>>,
    /// The label of the resource that has each object.
    holders: HashMap<[String; 4], String>,
    /// The kinds whose look-up has failed, by `apiVersion` and name. Each try is a request.
    unserved: HashMap<[String; 2], StoreError>,
    manager: Option<Arc<str>>,
    overruled: Vec<String>,
}

/// Why a resource has no place.
enum Unplaced {
    Resource(ResourceError),
    Conflict(StoreError),
}

impl From<ResourceError> for Unplaced {
    fn from(error: ResourceError) -> Self {
        Self::Resource(error)
    }
}

impl From<StoreError> for Unplaced {
    fn from(error: StoreError) -> Self {
        if error.is_conflict() {
            Self::Conflict(error)
        } else {
            Self::Resource(error.into())
        }
    }
}

impl<R: Reader> Placer<'_, R> {
    async fn place(&mut self, desired: Desired) -> Result<Placed, StoreError> {
        let Desired {
            origin,
            kind,
            before,
            existing,
            object,
        } = desired;
        let located = match object {
            Ok(mut object) => match self.locate(&origin, &mut object).await {
                Ok(live) => Ok((object, live)),
                Err(Unplaced::Resource(error)) => Err(error.into()),
                Err(Unplaced::Conflict(conflict)) => return Err(conflict),
            },
            Err(obstacle) => Err(obstacle),
        };
        let (object, live) = match located {
            Ok(found) => found,
            // An entry for a place that cannot be read would fail every later reconcile.
            Err(obstacle) => {
                return Ok(Placed {
                    origin,
                    reference: before,
                    unplaced_kind: matches!(obstacle, Obstacle::Failed(_)).then_some(kind),
                    live: existing,
                    change: Err(obstacle),
                    is_current: false,
                });
            }
        };
        let reference = Reference::to(&object);
        let allowed = live.as_deref().map_or(Ok(()), |it| self.adoption.check(it));
        let (live, is_same) = (
            live.filter(|_| allowed.is_ok()),
            reference.identity() == before.identity(),
        );
        let change = allowed
            .map_err(ResourceError::from)
            .and_then(|()| self.change(&origin, object, live.as_deref(), is_same));
        let mut placed = Placed {
            origin,
            reference,
            unplaced_kind: None,
            live,
            change: change.map_err(Obstacle::from),
            is_current: false,
        };
        if let (Ok(change), Some(live)) = (&mut placed.change, placed.live.as_deref()) {
            placed.is_current =
                change.handover.is_none() && !self.reader.would_change(change.to(Some(live)));
            if !placed.is_current && self.is_unrequested && composed::is_nested(live) {
                // The nested XR would take this for an edit by its user, which the brake never holds.
                change.body.put(
                    &annotation_path(UNREQUESTED_CHANGE),
                    live["metadata"]["resourceVersion"].clone(),
                );
            }
        }
        Ok(placed)
    }

    /// Settles the object's namespace and name, and gives what is there.
    async fn locate(
        &mut self,
        origin: &Origin,
        object: &mut Value,
    ) -> Result<Option<Arc<Value>>, Unplaced> {
        let (xr, label) = (self.xr, &origin.label);
        let kind = self.kind_of(object).await?;
        let is_namespaced = kind
            .is_namespaced
            .unwrap_or(object.namespace().or(xr.namespace()).is_some());
        let remedy = match origin.template() {
            Some(_) => "only a patch to metadata.namespace can give it one",
            None => "has none",
        };
        if let Some(asked) = composed::place(object, xr, is_namespaced, remedy)? {
            self.overruled.push(format!(
                "{label} asks for namespace {asked}, but stays in that of its composite resource"
            ));
        }
        if object.name().is_empty() {
            return self.generate_name(label, object).await;
        }
        let place = Reference::to(object);
        if let Some(holder) = self.holders.get(&place.id()).filter(|it| *it != label) {
            return Err(
                ResourceError::invalid(format!("{place} is already composed as {holder}")).into(),
            );
        }
        let live = self.read(&place).await?;
        self.holders.insert(place.id(), label.clone());
        Ok(live)
    }

    async fn kind_of(&mut self, object: &Value) -> Result<ServedKind, StoreError> {
        let key = [object.api_version(), object.kind()].map(str::to_owned);
        if let Some(error) = self.unserved.get(&key) {
            return Err(error.clone());
        }
        let found = self.reader.kind(object.api_version(), object.kind()).await;
        found.inspect_err(|error| _ = self.unserved.insert(key, error.clone()))
    }

    /// Gives the object the first generated name that no other object has. The names are the same
    /// every time, so a leader that died halfway and its successor create one object between them.
    async fn generate_name(
        &mut self,
        label: &str,
        object: &mut Value,
    ) -> Result<Option<Arc<Value>>, Unplaced> {
        let (xr, rule) = (self.xr, naming::Rule::of(object));
        let mut place = Reference::to(object);
        for name in naming::candidates(composed::stem(xr), xr.uid(), label) {
            place.name = rule.mend(name);
            if self.holders.get(&place.id()).is_some_and(|it| it != label) {
                continue;
            }
            let live = self.read(&place).await?;
            let is_itself = |live: &Value| {
                (live.is_controlled_by(xr)
                    || (live.controller().is_none()
                        && live.annotation(RELEASED_BY) == Some(xr.uid())))
                    && live.annotation(COMPOSITION_RESOURCE_NAME)
                        == object.annotation(COMPOSITION_RESOURCE_NAME)
            };
            if live.as_deref().is_none_or(is_itself) {
                object.put(NAME, place.name.as_str());
                self.holders.insert(place.id(), label.to_owned());
                return Ok(live);
            }
        }
        Err(
            ResourceError::invalid(format!("the name of {place} is taken by another resource"))
                .into(),
        )
    }

    async fn read(&self, place: &Reference) -> Result<Option<Arc<Value>>, StoreError> {
        match self.observed.get(place) {
            Some(observed) => Ok(observed.cloned()),
            // If the cache is wrong about an absence, the creation fails, and that corrects the cache.
            None => {
                self.reader
                    .get(Role::Composed, place, Freshness::Cached)
                    .await
            }
        }
    }

    /// `was_composed` says that the XR referred to the live object already. One that is only now
    /// being adopted keeps its field managers.
    fn change(
        &mut self,
        origin: &Origin,
        mut object: Value,
        live: Option<&Value>,
        was_composed: bool,
    ) -> Result<Change, ResourceError> {
        let Some(template) = origin.template() else {
            let manager = self
                .manager
                .get_or_insert_with(|| field_manager(self.xr).into());
            lifecycle::carry_over(&mut object, live, self.xr, Some(manager));
            let handover = live.and_then(|live| match live.annotation(RELEASED_BY) {
                // Until the apply has made the XR its controller, the annotation is what lets it.
                Some(_) => live
                    .is_controlled_by(self.xr)
                    .then(|| json!({"metadata": {"annotations": {RELEASED_BY: null}}})),
                None if was_composed => composed::field_manager_upgrade(live, COMPOSED_PREFIX),
                None => None,
            });
            return Ok(Change {
                body: object,
                manager: Some(Arc::clone(manager)),
                handover,
            });
        };
        lifecycle::carry_over(&mut object, live, self.xr, None);
        let body = match live {
            Some(live) => merge_patch(template, self.xr, object, live)?,
            None => object,
        };
        Ok(Change {
            body,
            manager: None,
            handover: None,
        })
    }
}

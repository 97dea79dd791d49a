//! What to do about the resources that a pipeline wants.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use crossplane_api::condition::{Condition, reasons, types};
use crossplane_api::names::field_managers::COMPOSED_PREFIX;
use crossplane_object::naming::Rule;
use crossplane_object::{Reference, Unstructured, generation, status};
use serde_json::Value;

use super::{Blank, Existing, Run, Wanted, blame, naming};
use crate::composed;
use crate::composed::{NAME, NAMESPACE, Report, ResourceError};

const GENERATE_NAME: &[&str] = &["metadata", "generateName"];

/// What the API server keeps for itself. Functions pass it on when they copy an observed object.
const BOOKKEEPING: [&str; 5] = [
    "creationTimestamp",
    "generation",
    "managedFields",
    "resourceVersion",
    "uid",
];

/// What one reconcile makes of an XR's resources.
#[derive(Debug)]
pub struct Plan {
    /// One for each desired resource, in the order in which to apply them.
    pub parts: Vec<Part>,
    existing: Arc<Existing>,
    /// The XR's own resources that no step wants, and that no part has turned out to be.
    garbage: Vec<Value>,
    /// Restored resources that no step wants. A step may only be missing a status that is yet to come
    /// back, and without its reference the resource would then be composed a second time.
    dormant: Vec<Reference>,
    /// The XR's own resources that one of another kind has replaced earlier.
    superseded: Vec<Reference>,
    readiness: Option<bool>,
    /// Why nothing may be deleted.
    ban: Option<String>,
}

/// One desired resource.
#[derive(Debug)]
pub struct Part {
    name: String,
    author: String,
    kind: String,
    is_ready: bool,
    is_deleting: bool,
    /// What the XR had under this name.
    before: Option<Reference>,
    /// Where it goes, once that is settled.
    place: Option<Reference>,
    resource: Result<Value, ResourceError>,
    /// What the API server has, once it is applied.
    stored: Option<Value>,
}

impl Plan {
    /// Names the resources that a complete run wants. Each still needs its [place](Self::place).
    pub fn new(xr: &Value, existing: Existing, run: &Run) -> Result<Self, Blank> {
        run.check_answered()?;
        let parts: Vec<_> = (run.wanted().into_iter())
            .map(|wanted| Part::among(&existing, xr, wanted))
            .collect();
        let wanted: HashSet<_> = parts.iter().map(|part| part.name.as_str()).collect();
        let garbage = (existing.resources())
            .filter(|(name, object)| !wanted.contains(name) && object.is_controlled_by(xr))
            .map(|(_, object)| object.clone());
        let dormant = (existing.restored(xr))
            .filter(|(name, _)| !wanted.contains(name))
            .map(|(_, object)| Reference::to(object));
        Ok(Self {
            garbage: garbage.collect(),
            dormant: dormant.collect(),
            superseded: existing.superseded(xr).cloned().collect(),
            readiness: run.readiness(),
            ban: None,
            parts,
            existing: Arc::new(existing),
        })
    }

    /// Keeps the resources that no step wants, if there is a reason.
    pub fn ban_deletions(&mut self, why: Option<&str>) {
        self.ban = why.map(str::to_owned);
    }

    /// Settles each part's namespace, given whether its kind has them. Returns a warning for each
    /// that asked for another.
    pub fn place(
        &mut self,
        xr: &Value,
        kind_is_namespaced: impl Fn(&Value) -> Result<bool, ResourceError>,
    ) -> Vec<String> {
        let identity = |reference: &Reference| reference.identity().map(str::to_owned);
        // What exists stays with the name that has it, whatever else names it too.
        let mut holders: HashMap<_, _> = (self.parts.iter())
            .filter_map(|part| Some((identity(part.before.as_ref()?), part.name.clone())))
            .collect();
        let mut warnings = Vec::new();
        for part in &mut self.parts {
            let Ok(resource) = &mut part.resource else {
                continue;
            };
            let placed = kind_is_namespaced(resource).and_then(|is_namespaced| {
                let overruled = composed::place(resource, xr, is_namespaced, "has none")?;
                warnings.extend(overruled.map(|asked| composed::overruled(&part.name, &asked)));
                let place = Reference::to(resource);
                match holders.entry(identity(&place)).or_insert(part.name.clone()) {
                    holder if *holder == part.name => Ok(place),
                    holder => Err(ResourceError::invalid(format!(
                        "{place} is already composed as {holder}"
                    ))),
                }
            });
            match placed {
                Ok(place) => part.place = Some(place),
                Err(setback) => part.set_back(setback),
            }
        }
        (self.garbage).retain(|object| !holders.contains_key(&identity(&Reference::to(object))));
        (self.dormant).retain(|reference| !holders.contains_key(&identity(reference)));
        (self.superseded).retain(|reference| !holders.contains_key(&identity(reference)));
        warnings
    }

    /// The XR's `resourceRefs` while its parts are applied, with those that are still to be deleted.
    pub fn references(&self) -> Vec<Reference> {
        self.references_with(self.doomed())
    }

    /// The same afterwards, once all of the [garbage](Self::garbage) but `left` has been deleted.
    pub fn references_with(&self, mut left: Vec<Reference>) -> Vec<Reference> {
        for part in &self.parts {
            left.extend(part.place.as_ref().or(part.before.as_ref()).cloned());
        }
        left.extend(self.dormant.iter().chain(self.unserved()).cloned());
        left.sort_by_cached_key(|it| {
            [&*it.api_version, &it.kind, &it.name, &it.namespace].concat()
        });
        // These come first, so that the next reconcile takes their successors for the present ones.
        let superseded = self.superseded.iter().chain(self.replaced());
        superseded.cloned().chain(left).collect()
    }

    /// The resources that no step wants, whether or not they can be deleted yet.
    pub fn doomed(&self) -> Vec<Reference> {
        self.garbage.iter().map(Reference::to).collect()
    }

    /// The resources whose names now go to objects of another kind. They are kept, and referred to.
    pub fn replaced(&self) -> impl Iterator<Item = &Reference> {
        self.parts.iter().filter_map(|part| {
            let (before, place) = part.before.as_ref().zip(part.place.as_ref())?;
            (before.identity() != place.identity()).then_some(before)
        })
    }

    /// The entries that were not found, and whose kind a part wants in vain. Their objects may come
    /// back with the kind.
    fn unserved(&self) -> impl Iterator<Item = &Reference> {
        let unplaced = self.parts.iter().filter(|part| part.place.is_none());
        let kinds: HashSet<_> = unplaced.map(|part| part.kind.as_str()).collect();
        let absent = (self.existing.observed.iter()).filter(|it| it.object.is_none());
        (absent.map(|it| &it.reference))
            .filter(move |it| !it.name.is_empty() && kinds.contains(it.kind.as_str()))
            .filter(|it| {
                self.parts
                    .iter()
                    .all(|part| part.place.as_ref() != Some(it))
            })
    }

    /// The existing objects that the XR stops referring to without deleting them.
    pub fn abandoned(&self) -> Vec<&Reference> {
        composed::abandoned(&self.existing.observed, &self.references())
    }

    /// What was observed. It is shared, so that it can be read while the parts change.
    pub fn existing(&self) -> Arc<Existing> {
        Arc::clone(&self.existing)
    }

    /// The resources to delete. There are none while any part has a setback: it may be the one
    /// that was to take their place.
    pub fn garbage(&self) -> Option<&[Value]> {
        let is_sound = self.parts.iter().all(|part| part.resource.is_ok());
        (is_sound && self.ban.is_none() && !self.garbage.is_empty()).then_some(&self.garbage)
    }

    /// Whether all parts are applied, some wait for the functions to see them, and `run` has left
    /// nothing that would be lost if another took its place.
    pub fn is_only_a_start(&self, run: &Run) -> bool {
        self.parts.iter().all(|part| part.stored.is_some())
            && self.parts.iter().any(|part| !part.is_ready)
            && run.leaves_nothing_in_composite()
    }

    /// Sums up, once every part has been applied or has had its setback.
    pub fn report(&self) -> Report {
        let unready = self.parts.iter().filter(|part| !part.is_ready);
        let setbacks = (self.parts.iter())
            .filter_map(|part| Some((part.name.as_str(), part.resource.as_ref().err()?)));
        let mut report = Report::new(
            unready.map(|part| part.name.as_str()).collect(),
            setbacks.collect(),
            self.garbage.first().map(Reference::to).as_ref(),
        );
        if let Some(why) = &self.ban {
            report.spare(&self.doomed(), why);
        }
        let is_losing_one = self.parts.iter().any(|part| part.is_deleting);
        match (self.readiness, &mut report.ready) {
            (Some(true), Some(ready)) if !is_losing_one => *ready = status::available(),
            (Some(false), Some(ready)) if ready.is_true() => {
                *ready = Condition::new(types::READY, false, reasons::CREATING)
                    .with_message("A function says that the composite resource is not ready");
            }
            _ => {}
        }
        let heeded = self.parts.iter().filter_map(|part| {
            let object = (part.stored.as_ref()).or_else(|| self.existing.get(&part.name))?;
            Some((object, part.is_ready))
        });
        let heeded: Vec<_> = heeded.collect();
        // A function that calls the XR ready outright has decided what is waited for.
        report.is_behind =
            self.readiness != Some(true) && heeded.iter().any(|(it, _)| generation::is_behind(it));
        report.heed(heeded);
        report
    }
}

impl Part {
    /// A resource that the XR refers to, but may not have yet, is not composed a second time.
    fn among(existing: &Existing, xr: &Value, wanted: Wanted) -> Self {
        let (name, chooses) = (
            wanted.name,
            wanted.object.as_ref().is_ok_and(|it| !it.name().is_empty()),
        );
        let found = (existing.get(name)).or_else(|| existing.withheld(xr, name, chooses));
        let mut part = Self::new(xr, found, wanted);
        if let Some(Err(refusal)) = found.map(|it| existing.check(it)) {
            part.set_back(refusal.into());
        }
        part
    }

    fn new(xr: &Value, existing: Option<&Value>, wanted: Wanted) -> Self {
        let mut part = Self {
            name: wanted.name.to_owned(),
            author: wanted.author.to_owned(),
            kind: (wanted.object.as_ref().map(|it| it.kind().to_owned())).unwrap_or_default(),
            is_ready: wanted.is_ready,
            is_deleting: false,
            before: existing.map(Reference::to),
            place: None,
            resource: Ok(Value::Null),
            stored: None,
        };
        if let Some(existing) = existing {
            part.mind_deletion(existing);
        }
        let object = wanted.object.map_err(ResourceError::invalid);
        match object.and_then(|object| render(object, wanted.name, existing, xr)) {
            Ok(resource) => part.resource = Ok(resource),
            Err(setback) => part.set_back(setback),
        }
        part
    }

    /// What to apply, unless there has been a setback.
    pub fn resource(&self) -> Option<&Value> {
        self.resource.as_ref().ok()
    }

    /// Records what the API server has made of it.
    pub fn applied(&mut self, stored: Value) {
        self.mind_deletion(&stored);
        self.stored = Some(stored);
    }

    /// A function sees the conditions that a resource had before its deletion began.
    fn mind_deletion(&mut self, object: &Value) {
        if object.is_deleting() {
            (self.is_deleting, self.is_ready) = (true, false);
        }
    }

    /// Records why it cannot be applied.
    pub fn set_back(&mut self, mut setback: ResourceError) {
        setback.message = blame(&self.author, &setback.message);
        self.resource = Err(setback);
    }

    /// Records why its place cannot even be read. A reference to that would fail every later reconcile.
    pub fn withdraw(&mut self, setback: ResourceError) {
        self.place = None;
        self.set_back(setback);
    }

    /// The merge patch, if one is needed, that leaves the XR as the only manager of its fields in
    /// a resource that templates have written. An object that is being adopted keeps its managers.
    pub fn field_manager_upgrade(&self, live: &Value) -> Option<Value> {
        let was_composed = self.before.as_ref()?.identity() == Reference::to(live).identity();
        composed::field_manager_upgrade(live, COMPOSED_PREFIX).filter(|_| was_composed)
    }
}

fn render(
    mut resource: Value,
    name: &str,
    existing: Option<&Value>,
    xr: &Value,
) -> Result<Value, ResourceError> {
    if name.is_empty() {
        return Err(ResourceError::invalid(
            "a desired resource needs a name in the pipeline",
        ));
    }
    for field in BOOKKEEPING {
        resource.unset(&["metadata", field]);
    }
    if let Some(existing) = existing {
        // An object cannot be renamed, and a second one would leave the first behind.
        for path in [NAME, GENERATE_NAME] {
            resource.copy_from(existing, path);
        }
        if let Some(namespace) = existing.namespace() {
            resource.put(NAMESPACE, namespace);
        }
    } else {
        let rule = Rule::of(&resource);
        if resource.name().is_empty() {
            let stem = || format!("{}-", composed::stem(xr));
            let prefix = resource
                .text(GENERATE_NAME)
                .map_or_else(stem, str::to_owned);
            resource.put(NAME, rule.mend(naming::generated(&prefix, xr.uid(), name)));
            resource.put(GENERATE_NAME, rule.mend_prefix(prefix));
        }
        rule.check(resource.name())
            .map_err(ResourceError::invalid)?;
    }
    composed::tie(&mut resource, Some(name), xr)?;
    Ok(resource)
}

//! Tries an edit of a CRD on the objects that exist.

use crossplane_api::names::annotations::is_kept_field;
use crossplane_object::Unstructured;
use serde_json::Value;

use super::converter::Converter;
use super::crd::{path, storage_version};
use super::failure::{Cause, Failure};
use super::place::{Place, children, get, is_container, show};
use super::shape::Shape;

/// An edit of a CRD that changes how its objects are converted, or which version they are stored in.
pub struct Change {
    before: Option<Converter>,
    after: Converter,
    storage: String,
    /// The versions that objects may be stored in now.
    stored: Vec<String>,
}

impl Change {
    /// `None` if the edit is of no such sort.
    pub fn between(live: &Value, desired: &Value) -> Option<Self> {
        let storage = storage_version(desired)?;
        if (path(live), storage_version(live)) == (Some(path(desired)?), Some(storage)) {
            return None;
        }
        let after = Converter::of(desired).ok()?;
        let api_version = |version| format!("{}/{version}", after.group);
        let stored = live.items(&["status", "storedVersions"]).iter();
        Some(Self {
            before: Converter::of(live).ok(),
            storage: api_version(storage),
            stored: stored.filter_map(Value::as_str).map(api_version).collect(),
            after,
        })
    }

    /// Fails if an existing object could not be stored any more, or would lose a form or a field that
    /// it has now. One that is at fault already does not hold up other edits.
    pub fn check(&self, object: &Value) -> Result<(), Failure> {
        let Ok(version) = self.after.version(object.api_version()) else {
            // The API server refuses to drop a version that may be stored, and says so better.
            return Ok(());
        };
        self.after.convert(object.clone(), &self.storage)?;
        let Some(before) = &self.before else {
            return self.after.try_every_version(object);
        };
        if before.try_every_version(object).is_ok() {
            self.after.try_every_version(object)?;
        }
        // Nothing says which version an object is stored in, so it is tried in each that it may be.
        for api_version in &self.stored {
            let Ok(stored) = before.convert(object.clone(), api_version) else {
                continue;
            };
            let read = self.after.convert(stored.clone(), object.api_version())?;
            let is_changed = |place: &Place| get(&read, place) != get(object, place);
            if let Some(place) = find(&version.shape, &mut Place::new(), object, &is_changed) {
                let cause = Cause::StoredValueChanges(show(&place));
                return Err(Failure::new(&stored, object.api_version(), cause));
            }
        }
        self.check_kept(before, object)
    }

    /// Fails if a value that an annotation supplies to some version would not be put back any more.
    fn check_kept(&self, before: &Converter, object: &Value) -> Result<(), Failure> {
        let mut bare = object.clone();
        if let Some(Value::Object(annotations)) = bare.pointer_mut("/metadata/annotations") {
            annotations.retain(|key, _| !is_kept_field(key));
        }
        if bare == *object {
            return Ok(());
        }
        for version in &self.after.versions {
            let api_version = format!("{}/{}", self.after.group, version.name);
            let [Ok(now), Ok(unaided), Ok(then)] =
                [(before, object), (before, &bare), (&self.after, object)]
                    .map(|(converter, it)| converter.convert(it.clone(), &api_version))
            else {
                // The version is new, or the object is at fault already.
                continue;
            };
            let is_lost = |place: &Place| {
                let value = get(&now, place);
                value != get(&unaided, place) && value != get(&then, place)
            };
            if let Some(place) = find(&version.shape, &mut Place::new(), &now, &is_lost) {
                let cause = Cause::KeptValueLost(show(&place));
                return Err(Failure::new(object, &api_version, cause));
            }
        }
        Ok(())
    }
}

/// The first value that `shape` still has a place for, and that `is_wanted` picks. One whose type has
/// changed counts as a whole.
fn find(
    shape: &Shape,
    place: &mut Place,
    value: &Value,
    is_wanted: &impl Fn(&Place) -> bool,
) -> Option<Place> {
    if !is_container(value) || !shape.r#type.holds(value) {
        return is_wanted(place).then(|| place.clone());
    }
    children(value).find_map(|(segment, child)| {
        let shape = shape.child(&segment)?;
        place.push(segment);
        let found = find(shape, place, child, is_wanted);
        place.pop();
        found
    })
}

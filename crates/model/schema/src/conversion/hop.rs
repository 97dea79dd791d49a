//! Carries an object's `spec` and `status` across one link, and finds what must be kept.

use std::collections::BTreeSet;

use crossplane_object::fieldpath::{Segment, type_of};
use serde_json::{Map, Value};

use super::fault::{Fault, FaultKind};
use super::kept::Kept;
use super::link::{Counterpart, Way};
use super::marks;
use super::place::{Place, children, get, has_children, is_container, show, slot};
use super::restore::{self, Overtaken};
use super::shape::{Members, Shape};
use super::steps::Steps;

/// The parts in the target version, with `returning` put back, and what they cannot hold of the source.
pub(super) fn carry(
    way: Way<'_>,
    source: &Value,
    returning: Kept,
    overtaken: Overtaken,
) -> Result<(Value, Kept), Fault> {
    let mut hop = Hop {
        way,
        target: Map::new().into(),
        kept: Kept::default(),
        blanks: Vec::new(),
    };
    hop.visit_children(&mut Place::new(), source, &way.source().shape)?;
    restore::put_back(way, source, &mut hop.target, returning, overtaken)?;
    hop.keep_hidden_blanks();
    hop.mark_lists();
    Ok((hop.target, hop.kept))
}

struct Hop<'a> {
    way: Way<'a>,
    target: Value,
    kept: Kept,
    /// Each null and empty object whose counterpart other fields may move into, and that counterpart.
    blanks: Vec<(Place, Value, Place)>,
}

impl Hop<'_> {
    fn visit_children(
        &mut self,
        place: &mut Place,
        parent: &Value,
        shape: &Shape,
    ) -> Result<(), Fault> {
        for (segment, value) in children(parent) {
            // The API server prunes what the source's own schema lacks.
            if let Some(shape) = shape.child(&segment) {
                place.push(segment);
                self.visit(place, value, shape)?;
                place.pop();
            }
        }
        Ok(())
    }

    fn visit(&mut self, place: &mut Place, value: &Value, shape: &Shape) -> Result<(), Fault> {
        let Some(there) = self.way.counterpart(place) else {
            return self.visit_lacked(place, value, shape);
        };
        let has_rules =
            self.way.has_rules_beneath(place) || self.way.back().has_rules_beneath(&there.place);
        if value.is_null() && shape.nullable && !there.shape.nullable {
            self.keep(place, value);
            return Ok(());
        }
        if has_rules && !has_children(value) && (shape.nullable || value.is_object()) {
            let blank = (place.clone(), value.clone(), there.place.clone());
            self.blanks.push(blank);
        }
        match there.steps {
            _ if value.is_null() => self.put(place, &there, Value::Null),
            Some(steps) => self.transform(place, value, shape, &there, steps),
            None if shape.r#type != there.shape.r#type && !there.shape.r#type.holds(value) => {
                let cause = FaultKind::WrongType {
                    found: type_of(value),
                    version: self.way.target().name.clone(),
                    expected: there.shape.r#type,
                };
                Err(Fault::new(place, cause))
            }
            None if is_container(value)
                && (has_rules || shape.fingerprint != there.shape.fingerprint) =>
            {
                self.visit_container(place, value, shape, &there)
            }
            None => self.put(place, &there, value.clone()),
        }
    }

    fn visit_container(
        &mut self,
        place: &mut Place,
        value: &Value,
        shape: &Shape,
        there: &Counterpart<'_>,
    ) -> Result<(), Fault> {
        let Value::Array(items) = value else {
            if !is_carried_off(self.way, place, value, &there.place) {
                self.put(place, there, Map::new().into())?;
            }
            return self.visit_children(place, value, shape);
        };
        self.put(place, there, Value::Array(Vec::new()))?;
        for (index, item) in items.iter().enumerate() {
            place.push(Segment::Index(index));
            self.visit(place, item, shape.item().unwrap_or(shape))?;
            if get(&self.target, &there.place).is_none_or(|list| list.get(index).is_none()) {
                let cause = FaultKind::EmptyItem(show(&there.place));
                return Err(Fault::new(place, cause));
            }
            place.pop();
        }
        Ok(())
    }

    /// Keeps a value that the target lacks, in the pieces that server-side apply can own. An apply
    /// removes a field by comparing which annotations the object has with and without that field, so
    /// two fields must not share one annotation.
    fn visit_lacked(
        &mut self,
        place: &mut Place,
        value: &Value,
        shape: &Shape,
    ) -> Result<(), Fault> {
        let has_pieces = match shape.members {
            Members::Atomic => false,
            Members::ByName => value.is_object(),
            Members::ByValue | Members::ByKeys(_) => true,
        };
        if has_children(value) && (has_pieces || self.way.has_rules_beneath(place)) {
            return self.visit_children(place, value, shape);
        }
        // An apply leaves null where it has emptied an object.
        if shape.nullable || !value.is_null() {
            self.keep(place, value);
        }
        Ok(())
    }

    /// A value that could not come back fails here, before it is stored.
    fn transform(
        &mut self,
        place: &[Segment],
        value: &Value,
        shape: &Shape,
        there: &Counterpart<'_>,
        steps: &[Steps; 2],
    ) -> Result<(), Fault> {
        let result = self.way.transform(steps, value, there.shape);
        let result = result.map_err(|failure| Fault::new(place, FaultKind::Transform(failure)))?;
        let returned = self.way.back().transform(steps, &result, shape);
        let returned =
            returned.map_err(|failure| Fault::new(place, FaultKind::Irreversible(failure)))?;
        if returned != *value {
            self.keep(place, value);
        }
        self.put(place, there, result)
    }

    fn put(
        &mut self,
        from: &[Segment],
        there: &Counterpart<'_>,
        value: Value,
    ) -> Result<(), Fault> {
        match slot(&mut self.target, &there.place) {
            Some(vacant @ Value::Null) => *vacant = value,
            // Other fields have moved in already.
            Some(Value::Object(_)) if value.is_null() || value == Value::Object(Map::new()) => {}
            _ => {
                let cause = FaultKind::Occupied(show(&there.place));
                return Err(Fault::new(from, cause));
            }
        }
        Ok(())
    }

    fn keep(&mut self, place: &[Segment], value: &Value) {
        self.kept.values.insert(place.to_vec(), value.clone());
    }

    fn keep_hidden_blanks(&mut self) {
        for (place, blank, mut there) in std::mem::take(&mut self.blanks) {
            let shown = get(&self.target, &there).unwrap_or(&Value::Null);
            if is_carried_off(self.way.back(), &mut there, shown, &place) {
                self.kept.values.insert(place, blank);
            }
        }
    }

    /// Notes how the target shows each list that has something kept for one of its items.
    fn mark_lists(&mut self) {
        let lists: BTreeSet<_> = (self.kept.values.keys())
            .flat_map(|place| {
                let is_item = |&depth: &usize| matches!(place[depth], Segment::Index(_));
                (0..place.len()).filter(is_item).map(|end| &place[..end])
            })
            .collect();
        for list in lists {
            if let Some(there) = self.way.counterpart(list)
                && let Some(Value::Array(items)) = get(&self.target, &there.place)
            {
                let marks = marks::of(items, there.shape);
                self.kept.lists.insert(list.to_vec(), marks);
            }
        }
    }
}

/// Whether rules move everything in a container to places outside `home`. Its counterpart is then
/// not made, since an empty object can be invalid, or switch a feature on.
fn is_carried_off(way: Way<'_>, place: &mut Place, value: &Value, home: &[Segment]) -> bool {
    let mut leaves = |(segment, child): (Segment, &Value)| {
        place.push(segment);
        let leaves = match way.counterpart(place) {
            Some(there) if !there.place.starts_with(home) => {
                !child.is_null() || there.shape.nullable
            }
            Some(_) if child.is_array() => false,
            _ => way.has_rules_beneath(place) && is_carried_off(way, place, child, home),
        };
        place.pop();
        leaves
    };
    has_children(value) && children(value).all(&mut leaves)
}

//! Puts kept fields back, unless the object has been edited in a way that outdates them.
//!
//! Anyone who can write the object can write its annotations. So a kept field is put back only
//! where the other version could not have set it, and only if it has the schema's types.

use std::collections::{BTreeMap, HashMap};

use crossplane_object::fieldpath::Segment;
use serde_json::Value;

use super::fault::{Fault, FaultKind};
use super::kept::Kept;
use super::link::{Counterpart, Way};
use super::marks::{self, Mark};
use super::place::{Place, get, has_children, is_container, slot};

/// What to do about a kept field that both versions now have, and that so cannot be put back.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Overtaken {
    Drop,
    Fail,
}

pub(super) fn put_back(
    way: Way<'_>,
    source: &Value,
    target: &mut Value,
    Kept { values, lists }: Kept,
    overtaken: Overtaken,
) -> Result<(), Fault> {
    let mut finder = Finder {
        back: way.back(),
        source,
        lists,
        alignments: HashMap::new(),
        appended: HashMap::new(),
    };
    for (then, value) in values {
        let Some((place, has_parent)) = finder.locate(&then, target) else {
            continue;
        };
        if !way
            .target()
            .shape
            .at(&place)
            .is_some_and(|it| it.fits(&value))
        {
            continue;
        }
        let is_vacant = get(target, &place).is_none();
        let is_blank = value.is_null() || (is_container(&value) && !has_children(&value));
        let is_current = match way.back().counterpart(&place) {
            None => is_vacant && has_parent && (is_blank || !way.back().has_rules_beneath(&place)),
            // The null was kept because other fields had moved into its counterpart.
            Some(there) if value.is_null() && there.shape.nullable => {
                is_vacant && get(source, &there.place).is_some()
            }
            Some(_) if value.is_null() => is_vacant && has_parent,
            Some(there) => match get(source, &there.place) {
                Some(shown) if there.steps.is_some() => {
                    stands_for(way.back(), &value, &there, shown)
                }
                Some(shown) => is_vacant && is_blank && shown.is_object(),
                None if overtaken == Overtaken::Fail && !is_blank => {
                    let cause = FaultKind::KeptValueLost(way.target().name.clone());
                    return Err(Fault::new(&there.place, cause));
                }
                None => false,
            },
        };
        if is_current && let Some(slot) = slot(target, &place) {
            *slot = value;
        }
    }
    Ok(())
}

/// Whether the value that was kept still transforms to the one that the other version has.
fn stands_for(back: Way<'_>, kept: &Value, there: &Counterpart<'_>, shown: &Value) -> bool {
    let transformed = |steps| back.transform(steps, kept, there.shape).ok();
    there.steps.and_then(transformed).as_ref() == Some(shown)
}

/// Finds where a place is now, after items were added to lists, removed or moved.
struct Finder<'a> {
    back: Way<'a>,
    source: &'a Value,
    lists: BTreeMap<Place, Vec<Mark>>,
    /// For a list that both versions have, where each of its items is now.
    alignments: HashMap<Place, Vec<Option<usize>>>,
    /// For an item of a list that the other version lacks, where it has been put.
    appended: HashMap<Place, usize>,
}

impl Finder<'_> {
    /// The place, and whether its nearest parent that both versions have is still there.
    fn locate(&mut self, then: &[Segment], target: &Value) -> Option<(Place, bool)> {
        let (mut now, mut has_parent) = (Place::new(), true);
        for (depth, segment) in then.iter().enumerate() {
            let parent = self.back.counterpart(&now);
            if let Some(parent) = &parent {
                if parent.steps.is_some() {
                    return None;
                }
                has_parent = get(self.source, &parent.place).is_some_and(is_container);
            }
            now.push(match (segment, parent) {
                (Segment::Field(_), _) => segment.clone(),
                (&Segment::Index(index), Some(list)) => {
                    Segment::Index(self.align(&then[..depth], &list, index)?)
                }
                (Segment::Index(_), None) => {
                    Segment::Index(self.append(&then[..=depth], &now, target)?)
                }
            });
        }
        (!now.is_empty()).then_some((now, has_parent))
    }

    fn align(&mut self, list: &[Segment], shown: &Counterpart<'_>, index: usize) -> Option<usize> {
        if let Some(then) = self.lists.remove(list) {
            let items = get(self.source, &shown.place)?.as_array()?;
            let alignment = marks::align(&then, &marks::of(items, shown.shape));
            self.alignments.insert(list.to_vec(), alignment);
        }
        *self.alignments.get(list)?.get(index)?
    }

    /// Kept items come in order. Where a rule maps the first, the others cannot take its place.
    fn append(&mut self, item: &[Segment], list: &[Segment], target: &Value) -> Option<usize> {
        let length = get(target, list)
            .and_then(Value::as_array)
            .map_or(0, Vec::len);
        match (self.back.has_rules_beneath(list), item.last(), length) {
            (true, Some(Segment::Index(0)), _) => Some(0),
            (true, _, 0) => None,
            _ => Some(*self.appended.entry(item.to_vec()).or_insert(length)),
        }
    }
}

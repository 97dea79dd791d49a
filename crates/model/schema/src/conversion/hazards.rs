//! Finds the mappings under which an edit could lose a kept field, or give it to another list item.
//!
//! Conversion sees an object only after it was edited. It can tell which item a kept field belongs to
//! only if Kubernetes keeps the items of both versions' lists apart, and by the same keys.

use crossplane_api::apiextensions::xrd::VersionMapping;
use crossplane_object::fieldpath::Segment;
use crossplane_object::problem::Problem;
use serde_json::Value;

use super::compile::FIELD;
use super::converter::Converter;
use super::link::{Counterpart, Way};
use super::place::{Place, show};
use super::shape::{Members, Shape, Type};
use super::trial::{example, is_exact};

/// The hazards of `mappings` between the versions of a CRD. Mappings that do not compile have none.
pub(crate) fn of(mappings: &[VersionMapping], crd: &Value) -> Vec<Problem> {
    Converter::new(mappings, crd).map_or_else(|_| Vec::new(), |converter| find(&converter))
}

/// The hazards of the mappings that a CRD is converted by already.
pub(crate) fn in_force(crd: &Value) -> Vec<Problem> {
    Converter::of(crd).map_or_else(|_| Vec::new(), |converter| find(&converter))
}

fn find(converter: &Converter) -> Vec<Problem> {
    let mut problems = Vec::new();
    for (index, link) in converter.links.iter().enumerate() {
        let mut found = Vec::new();
        for way in link.ways() {
            keeps_any(way, &mut Place::new(), &way.source().shape, &mut found);
        }
        let located = |why| Problem::invalid(format!("{FIELD}[{index}].fields"), why);
        problems.extend(found.into_iter().map(located));
    }
    problems
}

/// Whether something may have to be kept at a place of the source, or beneath it.
fn keeps_any(way: Way<'_>, place: &mut Place, shape: &Shape, found: &mut Vec<String>) -> bool {
    let there = way.counterpart(place);
    match &there {
        None if !way.has_rules_beneath(place) => return true,
        Some(there) if there.steps.is_some() => return !is_lossless(way, shape, there),
        _ => {}
    }
    let mut keeps = shape.is_open
        && shape.undeclared().is_some()
        && there.as_ref().is_none_or(|it| !it.shape.is_open);
    for (segment, child) in shape.children() {
        place.push(segment);
        keeps |= keeps_any(way, place, child, found);
        place.pop();
    }
    if shape.r#type != Type::List || shape.most_items.is_some_and(|most| most <= 1) {
        return keeps;
    }
    let (source, target, list) = (&way.source().name, &way.target().name, show(place));
    match there {
        Some(there) if keeps && !has_same_keys(way, place, shape, &there) => found.push(format!(
            "the items of {list} in {source} hold what {target} cannot, and an edit of {} there could lose that or give it to another item; give both lists x-kubernetes-list-type: map, with x-kubernetes-list-map-keys that map to each other exactly",
            show(&there.place)
        )),
        None if keeps => found.push(format!(
            "{target} shows only a part of the first item of {list} in {source}, and an edit there could give the rest to another item; map all of its fields, or give the list maxItems: 1"
        )),
        None if !is_first_item_required(way, place) => found.push(format!(
            "{target} shows only the first item of {list} in {source}, and removing it there would lose the others; make its field required in {target}, or give the list maxItems: 1"
        )),
        _ => {}
    }
    keeps || way.counterpart(place).is_none()
}

fn is_lossless(way: Way<'_>, shape: &Shape, there: &Counterpart<'_>) -> bool {
    (there.steps).is_none_or(|steps| is_exact(way, steps, [shape, there.shape]))
}

/// Whether what identifies an item of the source's list is what identifies it in the target's.
fn has_same_keys(way: Way<'_>, list: &[Segment], shape: &Shape, there: &Counterpart<'_>) -> bool {
    let (ours, theirs) = (keys(list, shape), keys(&there.place, there.shape));
    let is_key_there = |key: &Place| {
        let ends = way.source().shape.at(key).zip(way.counterpart(key));
        ends.is_some_and(|(shape, it)| theirs.contains(&it.place) && is_lossless(way, shape, &it))
    };
    !ours.is_empty() && ours.len() == theirs.len() && ours.iter().all(is_key_there)
}

/// The places in a list's first item that Kubernetes tells its items apart by.
fn keys(list: &[Segment], shape: &Shape) -> Vec<Place> {
    let item = [list, &[Segment::Index(0)]].concat();
    let field = |name: &String| [&item[..], &[Segment::Field(name.clone())]].concat();
    match &shape.members {
        Members::ByKeys(names) => names.iter().map(field).collect(),
        Members::ByValue if shape.item().is_some_and(|it| it.fields.is_empty()) => vec![item],
        _ => Vec::new(),
    }
}

/// Whether the target requires a field that stands for the first item of a list which it lacks.
fn is_first_item_required(way: Way<'_>, list: &[Segment]) -> bool {
    let root = &way.target().shape;
    let is_required = |pattern: &[Segment]| {
        let place = example(root, pattern);
        // What is removed together with a parent that both versions have is meant to go.
        let is_shared = |depth: &usize| {
            let parent = way.back().counterpart(&place[..*depth]);
            parent.is_some_and(|it| list.starts_with(&it.place))
        };
        let shared = (0..place.len()).rev().find(is_shared).unwrap_or_default();
        (shared..place.len()).all(|depth| match (root.at(&place[..depth]), &place[depth]) {
            (Some(parent), Segment::Field(name)) => parent.required.contains(name),
            _ => false,
        })
    };
    way.targets_beneath(list).any(is_required)
}

//! The objects of a scenario at one moment, and what its file calls them.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use crossplane_api::names::annotations::COMPOSITION_RESOURCE_NAME;
use crossplane_api::names::labels::{CLAIM_NAME, COMPOSITE};
use crossplane_engine::memory::Catalogue;
use crossplane_object::problem::{did_you_mean, nearest};
use crossplane_object::{Reference, Unstructured};
use serde_json::Value;

use crate::source::Id;
use crate::tree::DEEPEST;
use crate::world::World;

const SEPARATOR: &str = " > ";

/// A composed resource's name in its Composition, after those of the nested XRs above it, and first
/// that of the outermost XR or its claim.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Name(Vec<String>);

impl Name {
    /// Whether a file means this. It may leave out any number of the outer names.
    pub fn is(&self, written: &str) -> bool {
        let parts: Vec<_> = written.split('>').map(|it| it.trim().to_owned()).collect();
        self.0.ends_with(&parts)
    }

    /// The name of a resource that the XR of this name composes.
    pub fn then(&self, part: &str) -> Self {
        Self([&self.0[..], &[part.to_owned()]].concat())
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.join(SEPARATOR))
    }
}

/// A connection Secret is its XR's too, but has neither mark.
fn is_composed(object: &Value) -> bool {
    let mark = object
        .annotation(COMPOSITION_RESOURCE_NAME)
        .or(object.label(COMPOSITE));
    mark.is_some() && object.controller().is_some()
}

/// A resource whose template has no name goes by its position, from 0.
fn position_in(xr: &Value, resource: &Value) -> Option<usize> {
    let legacy = xr.items(&["spec", "resourceRefs"]);
    let mut references = legacy
        .iter()
        .chain(xr.items(&["spec", "crossplane", "resourceRefs"]));
    references.position(|it| it.kind() == resource.kind() && it["name"] == resource.name())
}

pub struct Objects {
    by_id: BTreeMap<Id, Arc<Value>>,
    catalogue: Arc<Catalogue>,
}

impl Objects {
    pub fn of(world: &World) -> Self {
        let stored = world
            .store
            .written()
            .into_iter()
            .filter_map(|it| Some((it.reference.id(), it.object?)));
        Self {
            by_id: stored.collect(),
            catalogue: world.catalogue(),
        }
    }

    pub fn all(&self) -> impl Iterator<Item = &Arc<Value>> {
        self.by_id.values()
    }

    pub fn get(&self, object: &Value) -> Option<&Arc<Value>> {
        self.by_id
            .get(&Reference::to(object).id())
            .filter(|it| it.uid() == object.uid())
    }

    /// The claims and the XRs.
    pub fn subjects(&self) -> impl Iterator<Item = &Arc<Value>> {
        self.all()
            .filter(|it| self.catalogue.defines(it.api_version(), it.kind()))
    }

    pub fn composed(&self) -> impl Iterator<Item = &Arc<Value>> {
        self.all().filter(|it| is_composed(it))
    }

    pub fn differ_from(&self, other: &Self) -> bool {
        self.by_id != other.by_id
    }

    /// The name of a composed resource or of an XR.
    pub fn name_of(&self, object: &Value) -> Name {
        let (mut parts, mut at) = (Vec::new(), object);
        for _ in 0..DEEPEST {
            let Some(owner) = at.controller().filter(|_| is_composed(at)) else {
                break;
            };
            let parent = self.subjects().find(|it| owner["uid"] == it.uid());
            let name = at.annotation(COMPOSITION_RESOURCE_NAME).map(str::to_owned);
            let position = || Some(position_in(parent?, at)?.to_string());
            parts.push(name.or_else(position).unwrap_or(at.name().to_owned()));
            match parent {
                Some(parent) => at = parent,
                None => break,
            }
        }
        parts.push(
            at.label(CLAIM_NAME)
                .filter(|it| !it.is_empty())
                .unwrap_or(at.name())
                .to_owned(),
        );
        parts.reverse();
        Name(parts)
    }

    /// The one object that a file means by a [`Name`], by `KIND/NAME` or by `KIND/NAMESPACE/NAME`.
    pub fn find(&self, written: &str) -> Result<&Arc<Value>, String> {
        let composed: Vec<_> = self.composed().map(|it| (self.name_of(it), it)).collect();
        let mut found: Vec<_> = composed
            .iter()
            .filter(|(name, _)| name.is(written))
            .map(|(_, it)| *it)
            .collect();
        let titles = |it: &Value| {
            [
                format!("{}/{}", it.kind(), it.name()),
                format!(
                    "{}/{}/{}",
                    it.kind(),
                    it.namespace().unwrap_or_default(),
                    it.name()
                ),
            ]
        };
        found.extend(self.all().filter(|it| {
            titles(it)
                .iter()
                .any(|title| title.eq_ignore_ascii_case(written))
        }));
        match found[..] {
            [only] => Ok(only),
            [] => {
                let own = composed
                    .iter()
                    .filter_map(|(name, _)| name.0.last().cloned());
                let known: Vec<_> = own.chain(self.all().flat_map(|it| titles(it))).collect();
                let mut known = known.iter().map(String::as_str);
                let near = nearest(written, known.clone());
                let with_kind = known.find(|it| it.ends_with(&format!("/{written}")));
                Err(format!(
                    "there is no {written}{}",
                    did_you_mean(with_kind.or(near))
                ))
            }
            [first, ..] if written.contains('/') => Err(format!(
                "{written} means {} objects; write one as {}",
                found.len(),
                titles(first)[1]
            )),
            [first, ..] => Err(format!(
                "{written} means {} resources; write one as {}",
                found.len(),
                self.name_of(first)
            )),
        }
    }
}

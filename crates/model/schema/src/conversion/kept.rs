//! The annotations that hold what an object's present version cannot.
//!
//! Each is `VERSION.conversion.crossplane.io/KIND-FIELD`, where the last two are digests. Naming the
//! kind makes an annotation mean nothing on another object that it is copied to.

use std::collections::BTreeMap;

use crossplane_api::names::annotations::KEPT_FIELDS_DOMAIN as DOMAIN;
use crossplane_object::fieldpath::Segment;
use crossplane_object::{ANNOTATIONS, Unstructured};
use serde_json::{Map, Value, json};

use super::fault::{Fault, FaultKind};
use super::link::Version;
use super::marks::{Mark, digest};
use super::place::{Place, get, show};
use super::shape::{Members, Shape};

/// The API server's limit on the keys and values of all annotations of an object.
const MOST_BYTES: usize = 256 << 10;

/// Whether an annotation keeps a field for this version.
pub fn is_kept_for(key: &str, version: &str) -> bool {
    key.starts_with(&format!("{version}{DOMAIN}/"))
}

/// What is kept for one version.
#[derive(Default)]
pub(super) struct Kept {
    pub values: BTreeMap<Place, Value>,
    /// How the next version showed the lists that those are in.
    pub lists: BTreeMap<Place, Vec<Mark>>,
}

/// Reads and writes the annotations of one kind.
pub(super) struct Ledger {
    kind: String,
}

impl Ledger {
    pub fn new(group: &str, kind: &str) -> Self {
        let mut kind = digest(&format!("{kind}.{group}"));
        kind.truncate(8);
        Self { kind }
    }

    fn prefix(&self, version: &str) -> String {
        format!("{version}{DOMAIN}/{}-", self.kind)
    }

    /// Takes a version's annotations off. One that is garbled is dropped: failing would let a single
    /// object keep its whole kind from being listed.
    pub fn withdraw(&self, object: &mut Value, version: &str) -> Kept {
        let (mut kept, prefix) = (Kept::default(), self.prefix(version));
        if let Some(Value::Object(annotations)) = object.pointer_mut("/metadata/annotations") {
            let before = annotations.len();
            annotations.retain(|key, text| {
                let is_ours = key.starts_with(&prefix);
                if is_ours {
                    read(text, &mut kept);
                }
                !is_ours
            });
            if annotations.is_empty() && before > 0 {
                object.unset(ANNOTATIONS);
            }
        }
        kept
    }

    /// Adds annotations for what is `kept` of `source`.
    pub fn deposit(
        &self,
        object: &mut Value,
        version: &Version,
        source: &Value,
        kept: &Kept,
    ) -> Result<(), Fault> {
        let values = kept.values.iter().map(|(at, it)| (at, "value", it.clone()));
        let lists = kept.lists.iter().map(|(at, it)| (at, "items", json!(it)));
        let (prefix, mut added) = (self.prefix(&version.name), Map::new());
        let mut sizes = BTreeMap::<&[Segment], usize>::new();
        for (place, label, content) in values.chain(lists) {
            let depth = show(place).check_depth(&content);
            depth.map_err(|error| Fault::new(place, FaultKind::TooDeep(error)))?;
            let mut name = digest(&format!(
                "{label}{}",
                identity(place, source, &version.shape)
            ));
            // Items whose keys are equal are invalid, but may have been stored before they were.
            while added.contains_key(&format!("{prefix}{name}")) {
                name = digest(&format!("{name}{}", show(place)));
            }
            let path: Value = place.iter().map(step).collect();
            let text = json!({"path": path, label: content}).to_string();
            *sizes.entry(place.get(..2).unwrap_or(place)).or_default() += text.len();
            added.insert(format!("{prefix}{name}"), text.into());
        }
        let Some((largest, _)) = sizes.into_iter().max_by_key(|&(_, size)| size) else {
            return Ok(());
        };
        object.overlay(ANNOTATIONS, &added.into());
        let all = object.at(ANNOTATIONS).as_object().into_iter().flatten();
        match all.fold(0, |sum, (key, text)| {
            sum + key.len() + text.as_str().map_or(0, str::len)
        }) {
            ..=MOST_BYTES => Ok(()),
            size => Err(Fault::new(
                largest,
                FaultKind::TooLargeToKeep {
                    size,
                    limit: MOST_BYTES,
                },
            )),
        }
    }
}

fn step(segment: &Segment) -> Value {
    match segment {
        Segment::Field(name) => name.as_str().into(),
        Segment::Index(index) => (*index).into(),
    }
}

fn read(text: &Value, kept: &mut Kept) -> Option<()> {
    let mut entry: Map<String, Value> = serde_json::from_str(text.as_str()?).ok()?;
    let segment = |step: &Value| match step {
        Value::String(name) => Some(Segment::Field(name.clone())),
        _ => step.as_u64()?.try_into().ok().map(Segment::Index),
    };
    let steps = entry.get("path")?.as_array()?;
    let place: Place = steps.iter().map(segment).collect::<Option<_>>()?;
    if let Some(value) = entry.remove("value") {
        show(&place).check_depth(&value).ok()?;
        kept.values.insert(place, value);
    } else {
        let marks = serde_json::from_value(entry.remove("items")?).ok()?;
        kept.lists.insert(place, marks);
    }
    Some(())
}

/// Names a place as server-side apply does, so that its annotation stays when other items go.
fn identity(place: &[Segment], source: &Value, root: &Shape) -> Value {
    let named = |(depth, segment): (usize, &Segment)| {
        let item = || get(source, &place[..=depth]).unwrap_or(&Value::Null);
        match root.at(&place[..depth]).map(|parent| &parent.members) {
            Some(Members::ByKeys(keys)) => keys.iter().map(|key| item()[key].clone()).collect(),
            Some(Members::ByValue) => json!([item()]),
            _ => step(segment),
        }
    };
    place.iter().enumerate().map(named).collect()
}

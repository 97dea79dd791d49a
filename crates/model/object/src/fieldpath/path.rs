//! A parsed path, and the reads and writes along it.

use crossplane_gocompat::json::normalize_numbers;
use serde_json::{Map, Value};

use super::error::{Error, MAX_DEPTH, MAX_INDEX};
use super::merge::Merge;
use super::shape::{depth_of, type_of};

/// One step of a path.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Segment {
    /// A key of an object.
    Field(String),
    /// A position in a list.
    Index(usize),
}

impl Segment {
    /// Whether this is `*`. Only [`Path::for_each_match`] treats it as more than a key.
    pub fn is_wildcard(&self) -> bool {
        matches!(self, Self::Field(name) if name == "*")
    }
}

/// A parsed field path.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Path {
    pub(super) segments: Vec<Segment>,
}

impl FromIterator<Segment> for Path {
    fn from_iter<I: IntoIterator<Item = Segment>>(segments: I) -> Self {
        Self {
            segments: segments.into_iter().collect(),
        }
    }
}

impl Path {
    /// The steps of the path, from the root.
    pub fn segments(&self) -> &[Segment] {
        &self.segments
    }

    /// The value at this path, or `None` if it is absent. The empty path holds null.
    ///
    /// A missing key, an index past the end and whatever lies under null are absent. Any other mismatch
    /// between the path and the object is an error.
    pub fn get<'a>(&self, root: &'a Value) -> Result<Option<&'a Value>, Error> {
        if self.segments.is_empty() {
            return Ok(Some(&Value::Null));
        }
        let mut value = root;
        for (depth, segment) in self.segments.iter().enumerate() {
            let child = match (segment, value) {
                (Segment::Field(name), Value::Object(map)) => map.get(name),
                (_, Value::Null) => None,
                (Segment::Index(index), Value::Array(items)) => items.get(*index),
                _ => return Err(self.mismatch(depth, value)),
            };
            let Some(child) = child else { return Ok(None) };
            value = child;
        }
        Ok(Some(value))
    }

    /// Writes `value`, creating parents that are missing or null, and padding lists with nulls.
    ///
    /// Whole floats become integers, as the API server would return them. The empty path writes
    /// nothing, and neither does a call that fails.
    pub fn set(&self, root: &mut Value, mut value: Value) -> Result<(), Error> {
        self.check_depth(&value)?;
        if let Some(index) = self.indexes().find(|&index| index > MAX_INDEX) {
            return Err(Error::Index(index));
        }
        if self.segments.is_empty() {
            return Ok(());
        }
        let mut slot = root;
        for (depth, segment) in self.segments.iter().enumerate() {
            match segment {
                Segment::Field(_) if slot.is_null() => *slot = Value::Object(Map::new()),
                Segment::Index(_) if slot.is_null() => *slot = Value::Array(Vec::new()),
                _ => {}
            }
            slot = match (segment, slot) {
                (Segment::Field(name), Value::Object(map)) => {
                    map.entry(name).or_insert(Value::Null)
                }
                (&Segment::Index(index), Value::Array(items)) => {
                    items.resize(items.len().max(index + 1), Value::Null);
                    &mut items[index]
                }
                (_, other) => return Err(self.mismatch(depth, other)),
            };
        }
        normalize_numbers(&mut value);
        *slot = value;
        Ok(())
    }

    /// Merges `value` into what is at this path, or writes it if nothing is.
    pub fn merge(&self, root: &mut Value, value: Value, merge: Merge) -> Result<(), Error> {
        let existing = self.get(root)?.cloned().unwrap_or_default();
        self.set(root, merge.values(existing, value)?)
    }

    /// Visits each existing value that the path matches, with `*` standing for any key or index.
    pub fn for_each_match<E: From<Error>>(
        &self,
        root: &mut Value,
        visit: &mut impl FnMut(&mut Value) -> Result<(), E>,
    ) -> Result<(), E> {
        self.visit_from(0, root, visit)
    }

    fn visit_from<E: From<Error>>(
        &self,
        depth: usize,
        value: &mut Value,
        visit: &mut impl FnMut(&mut Value) -> Result<(), E>,
    ) -> Result<(), E> {
        let Some(segment) = self.segments.get(depth) else {
            return visit(value);
        };
        let descend = |child: &mut Value| self.visit_from(depth + 1, child, visit);
        match (segment, value) {
            (_, Value::Array(items)) if segment.is_wildcard() => {
                items.iter_mut().try_for_each(descend)
            }
            (_, Value::Object(map)) if segment.is_wildcard() => {
                map.values_mut().try_for_each(descend)
            }
            (Segment::Field(name), Value::Object(map)) => map.get_mut(name).map_or(Ok(()), descend),
            (_, Value::Null) => Ok(()),
            (Segment::Index(index), Value::Array(items)) => {
                items.get_mut(*index).map_or(Ok(()), descend)
            }
            (_, other) => Err(self.mismatch(depth, other).into()),
        }
    }

    /// Refuses a value that would be nested too deeply at this path.
    pub fn check_depth(&self, value: &Value) -> Result<(), Error> {
        match self.segments.len() + depth_of(value) {
            ..=MAX_DEPTH => Ok(()),
            depth => Err(Error::TooDeep(depth)),
        }
    }

    /// The indexes in the path, each of which a write may pad a list to.
    pub fn indexes(&self) -> impl Iterator<Item = usize> {
        self.segments.iter().filter_map(|segment| match segment {
            Segment::Index(index) => Some(*index),
            Segment::Field(_) => None,
        })
    }

    fn mismatch(&self, depth: usize, found: &Value) -> Error {
        let segments = self.segments.iter().take(depth).cloned().collect();
        let expected = match self.segments.get(depth) {
            Some(Segment::Index(_)) => "a list",
            Some(segment) if segment.is_wildcard() && !found.is_array() => "a list or an object",
            _ => "an object",
        };
        Error::Type {
            at: Self { segments }.to_string(),
            found: type_of(found),
            expected,
        }
    }
}

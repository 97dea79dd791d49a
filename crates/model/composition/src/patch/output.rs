//! The object that patches write to.

use crossplane_gocompat::json::normalize_numbers;
use crossplane_object::fieldpath;
use crossplane_object::fieldpath::{Merge, Path};
use serde_json::Value;

use super::error::{MAX_WRITTEN, Problem};

/// A map takes a whole node of a B-tree for its first key.
const MAP_WEIGHT: usize = 640;

/// An object, and an account of what has been written to it.
pub(super) struct Output<'a> {
    object: &'a mut Value,
    written: usize,
}

/// A failure inside a wildcard's walk, before the path's text is attached.
enum Stop {
    Path(fieldpath::Error),
    Other(Problem),
}

impl From<fieldpath::Error> for Stop {
    fn from(error: fieldpath::Error) -> Self {
        Self::Path(error)
    }
}

impl<'a> Output<'a> {
    pub fn new(object: &'a mut Value) -> Self {
        Self { object, written: 0 }
    }

    pub fn object(&self) -> &Value {
        self.object
    }

    /// Counts a value that is copied on the way to a write.
    pub fn account_for(&mut self, value: &Value) -> Result<(), Problem> {
        charge(&mut self.written, weight(value))
    }

    /// Writes to one place, creating it if need be.
    pub fn write(&mut self, path: &str, value: Value, merge: Option<Merge>) -> Result<(), Problem> {
        let failed = |source| Problem::write(path, source);
        let parsed = Path::parse(path).map_err(|error| failed(error.into()))?;
        let padding: usize = parsed
            .indexes()
            .map(|index| index.min(fieldpath::MAX_INDEX))
            .sum();
        let parents = parsed.segments().len() * MAP_WEIGHT + padding * size_of::<Value>();
        charge(&mut self.written, weight(&value) + parents)?;
        match merge {
            Some(merge) => parsed.merge(self.object, value, merge),
            None => parsed.set(self.object, value),
        }
        .map_err(failed)
    }

    /// Writes to every existing place that a path with wildcards matches.
    pub fn write_each(
        &mut self,
        path: &str,
        value: &Value,
        merge: Option<Merge>,
    ) -> Result<(), Problem> {
        let failed = |source| Problem::write(path, source);
        let parsed = Path::parse(path).map_err(|error| failed(error.into()))?;
        parsed.check_depth(value).map_err(failed)?;
        let weight = weight(value);
        let mut matched = false;
        let outcome = parsed.for_each_match(self.object, &mut |slot| {
            matched = true;
            charge(&mut self.written, weight).map_err(Stop::Other)?;
            *slot = match merge {
                Some(merge) => merge
                    .values(slot.clone(), value.clone())
                    .map_err(fieldpath::Error::from)?,
                None => value.clone(),
            };
            normalize_numbers(slot);
            Ok(())
        });
        match outcome {
            Ok(()) if matched => Ok(()),
            Ok(()) => Err(Problem::NoMatch(path.to_owned())),
            Err(Stop::Path(source)) => Err(failed(source)),
            Err(Stop::Other(problem)) => Err(problem),
        }
    }
}

fn charge(written: &mut usize, bytes: usize) -> Result<(), Problem> {
    *written += bytes;
    if *written > MAX_WRITTEN {
        return Err(Problem::TooLarge(*written));
    }
    Ok(())
}

/// Roughly the memory that a value takes.
pub(crate) fn weight(value: &Value) -> usize {
    size_of::<Value>()
        + match value {
            Value::String(text) => text.len(),
            Value::Array(items) => items.iter().map(weight).sum(),
            Value::Object(map) if !map.is_empty() => {
                let entries = map.iter().map(|(key, value)| key.len() + weight(value));
                MAP_WEIGHT + entries.sum::<usize>()
            }
            _ => 0,
        }
}

//! The compiled regular expressions of transforms.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::OnceLock;

use crossplane_api::apiextensions::composition::Transform;
use crossplane_gocompat::regexp::{Capture, MAX_COMPILED};

use super::error::Problem;

/// Each revision that has been used keeps its patterns, and one pattern can take tens of megabytes.
const MOST_FOR_A_REVISION: usize = 128;
const LARGEST_FOR_A_REVISION: usize = 256 << 10;

/// The regexps of transforms that run very often, each compiled at its first use and then kept.
/// Any other is compiled whenever it is met.
#[derive(Debug, Default)]
pub struct Patterns {
    kept: BTreeMap<(String, i64), OnceLock<Option<Capture>>>,
    /// In bytes, once compiled.
    largest: usize,
}

impl Patterns {
    /// Keeps every regular expression of `transforms`.
    pub fn of<'a>(transforms: impl IntoIterator<Item = &'a Transform>) -> Self {
        let wanted = transforms.into_iter().flat_map(|transform| {
            let cases = transform.r#match.iter().flat_map(|it| &it.patterns);
            let capture = transform.string.as_ref().and_then(|it| it.regexp.as_ref());
            (cases.filter_map(|it| Some((it.regexp.clone()?, 0))))
                .chain(capture.map(|it| (it.r#match.clone(), it.group.unwrap_or(0))))
        });
        Self {
            kept: wanted.map(|key| (key, OnceLock::new())).collect(),
            largest: MAX_COMPILED,
        }
    }

    /// Keeps only as many, and only as large ones, as every revision can afford.
    pub fn of_revision<'a>(transforms: impl IntoIterator<Item = &'a Transform>) -> Self {
        let all = Self::of(transforms).kept.into_iter();
        Self {
            kept: all.take(MOST_FOR_A_REVISION).collect(),
            largest: LARGEST_FOR_A_REVISION,
        }
    }

    pub(super) fn get(&self, text: &str, group: i64) -> Result<Cow<'_, Capture>, Problem> {
        let compile = |bytes| {
            Capture::compile_within(text, usize::try_from(group).unwrap_or(usize::MAX), bytes)?
                .ok_or(Problem::NoGroup(group))
        };
        let slot = self.kept.get(&(text.to_owned(), group));
        match slot.map(|it| it.get_or_init(|| compile(self.largest).ok())) {
            Some(Some(compiled)) => Ok(Cow::Borrowed(compiled)),
            _ => compile(MAX_COMPILED).map(Cow::Owned),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde::Deserialize;
    use serde_json::json;

    use super::*;

    #[test]
    fn a_revision_keeps_its_small_patterns_and_a_broken_one_keeps_its_error() {
        let capturing = |text| json!({"type": "string", "string": {"type": "Regexp", "regexp": {"match": text}}});
        let transforms = Vec::deserialize(json!(["a+", "(", r"\pL{20}"].map(capturing))).unwrap();
        let patterns = Patterns::of_revision(&transforms);
        assert!(matches!(patterns.get("a+", 0), Ok(Cow::Borrowed(_))));
        assert!(matches!(patterns.get("b+", 0), Ok(Cow::Owned(_))));
        assert!(matches!(patterns.get(r"\pL{20}", 0), Ok(Cow::Owned(_))));
        assert!(matches!(patterns.get("(", 0), Err(Problem::Regexp(_))));
    }
}

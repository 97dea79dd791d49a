//! The compiled regular expressions of transforms.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::OnceLock;

use crossplane_api::apiextensions::composition::Transform;
use crossplane_gocompat::regexp::Capture;

use super::error::Problem;

/// The regexps of transforms that run very often, each compiled at its first use and then kept.
/// Any other is compiled whenever it is met.
#[derive(Debug, Default)]
pub struct Patterns(BTreeMap<(String, i64), OnceLock<Option<Capture>>>);

impl Patterns {
    /// Makes room for the regular expressions of `transforms`.
    pub fn of<'a>(transforms: impl IntoIterator<Item = &'a Transform>) -> Self {
        let wanted = transforms.into_iter().flat_map(|transform| {
            let cases = transform.r#match.iter().flat_map(|it| &it.patterns);
            let capture = transform.string.as_ref().and_then(|it| it.regexp.as_ref());
            (cases.filter_map(|it| Some((it.regexp.clone()?, 0))))
                .chain(capture.map(|it| (it.r#match.clone(), it.group.unwrap_or(0))))
        });
        Self(wanted.map(|key| (key, OnceLock::new())).collect())
    }

    pub(super) fn get(&self, text: &str, group: i64) -> Result<Cow<'_, Capture>, Problem> {
        let slot = self.0.get(&(text.to_owned(), group));
        match slot.map(|it| it.get_or_init(|| Self::compile(text, group).ok())) {
            Some(Some(compiled)) => Ok(Cow::Borrowed(compiled)),
            _ => Self::compile(text, group).map(Cow::Owned),
        }
    }

    fn compile(text: &str, group: i64) -> Result<Capture, Problem> {
        Capture::compile(text, usize::try_from(group).unwrap_or(usize::MAX))?
            .ok_or(Problem::NoGroup(group))
    }
}

#[cfg(test)]
mod tests {
    use serde::Deserialize;
    use serde_json::json;

    use super::*;

    #[test]
    fn a_known_pattern_is_compiled_once_and_a_broken_one_keeps_its_error() {
        let capturing = |text| json!({"type": "string", "string": {"type": "Regexp", "regexp": {"match": text}}});
        let transforms = Vec::deserialize(json!([capturing("a+"), capturing("(")])).unwrap();
        let patterns = Patterns::of(&transforms);
        assert!(matches!(patterns.get("a+", 0), Ok(Cow::Borrowed(_))));
        assert!(matches!(patterns.get("b+", 0), Ok(Cow::Owned(_))));
        assert!(matches!(patterns.get("(", 0), Err(Problem::Regexp(_))));
    }
}

//! The compiled regular expressions of transforms.

use std::borrow::Cow;
use std::collections::BTreeMap;

use crossplane_api::apiextensions::composition::Transform;
use crossplane_gocompat::regexp::Capture;

use super::error::Problem;

/// Regexps that are compiled ahead, for transforms that run very often. Others are compiled when met.
#[derive(Debug, Default)]
pub struct Patterns(BTreeMap<(String, i64), Capture>);

impl Patterns {
    /// Compiles the regular expressions of `transforms`.
    pub fn of(transforms: &[Transform]) -> Self {
        let wanted = transforms.iter().flat_map(|transform| {
            let cases = transform.r#match.iter().flat_map(|it| &it.patterns);
            let capture = transform.string.as_ref().and_then(|it| it.regexp.as_ref());
            (cases.filter_map(|it| Some((it.regexp.as_ref()?, 0))))
                .chain(capture.map(|it| (&it.r#match, it.group.unwrap_or(0))))
        });
        let compiled = |(text, group): (&String, i64)| {
            Some(((text.clone(), group), Self::compile(text, group).ok()?))
        };
        Self(wanted.filter_map(compiled).collect())
    }

    pub(super) fn get(&self, text: &str, group: i64) -> Result<Cow<'_, Capture>, Problem> {
        match self.0.get(&(text.to_owned(), group)) {
            Some(compiled) => Ok(Cow::Borrowed(compiled)),
            None => Self::compile(text, group).map(Cow::Owned),
        }
    }

    fn compile(text: &str, group: i64) -> Result<Capture, Problem> {
        Capture::compile(text, usize::try_from(group).unwrap_or(usize::MAX))?
            .ok_or(Problem::NoGroup(group))
    }
}

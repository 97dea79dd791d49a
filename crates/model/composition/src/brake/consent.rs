//! `allow-removal` on a Composition or an XR.

use crossplane_gocompat::glob::Glob;

use crate::lifecycle::names;

/// The resources that the brake lets go, by their names in the Composition.
#[derive(Debug, Default)]
pub struct Consent(Vec<(String, Option<Glob>)>);

impl Consent {
    /// Takes in one annotation's value.
    pub fn add(&mut self, list: &str) {
        self.0
            .extend(names(list).map(|it| (it.to_owned(), Glob::parse(it))));
    }

    /// A name always matches itself, whichever characters it has. A lone `*` also matches a slash.
    pub fn covers(&self, name: &str) -> bool {
        self.0.iter().any(|(text, glob)| {
            text == name || text == "*" || glob.as_ref().is_some_and(|it| it.matches(name))
        })
    }

    /// The annotation's value that covers these names. A `*` in a name must not come to cover all others.
    pub fn covering<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
        let pattern =
            |name: &str| name.replace(|it: char| ",*[\\".contains(it) || it.is_whitespace(), "?");
        names.into_iter().map(pattern).collect::<Vec<_>>().join(",")
    }
}

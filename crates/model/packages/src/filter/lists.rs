//! `includedAPIs` and `excludedAPIs`.

use crossplane_api::pkg::apis::{ApiLists, ApiSelector, FilterReason};
use crossplane_gocompat::glob::Glob;
use crossplane_object::problem::{Invalid, Problem};
use serde::Deserialize;
use serde_json::Value;

use super::Api;

/// Every pattern is tried on every version of every kind, in each reconcile.
const MOST_PATTERNS: usize = 2000;
/// No API group has a longer name.
const LONGEST_PATTERN: usize = 253;

const INCLUDED: &str = "spec.includedAPIs";
const EXCLUDED: &str = "spec.excludedAPIs";

/// A provider's `includedAPIs` and `excludedAPIs`.
#[derive(Debug, Default)]
pub struct Lists {
    included: Option<Selectors>,
    excluded: Option<Selectors>,
}

/// One list of APIs.
#[derive(Debug)]
pub struct Selectors(Vec<Entry>);

/// What the patterns of one part are matched against.
type NamesOf = fn(&Api) -> &[String];

/// A part with no patterns matches all.
#[derive(Debug)]
struct Entry {
    group: Vec<Pattern>,
    resources: Vec<Pattern>,
    versions: Vec<Pattern>,
}

#[derive(Debug)]
struct Pattern {
    /// The pattern's field and text, for messages.
    label: String,
    glob: Glob,
    /// What follows a leading `*.`.
    bare: Option<Glob>,
}

impl Lists {
    /// Reads the `spec` of a Provider or its revision.
    pub fn read(spec: &Value) -> Result<Self, Invalid> {
        let check = |field: &str| unknown_fields(field, &spec[field.trim_start_matches("spec.")]);
        Invalid::check([INCLUDED, EXCLUDED].into_iter().flat_map(check).collect())?;
        let stated = Option::<ApiLists>::deserialize(spec)
            .map_err(|error| Problem::invalid("spec", format!("cannot be read: {error}")))?
            .unwrap_or_default();
        let included = stated.included.map(|it| Selectors::read(INCLUDED, &it));
        let excluded =
            (stated.excluded.filter(|it| !it.is_empty())).map(|it| Selectors::read(EXCLUDED, &it));
        let problems = [&included, &excluded]
            .into_iter()
            .flatten()
            .filter_map(|it| it.as_ref().err());
        Invalid::check(problems.flat_map(Invalid::problems).cloned().collect())?;
        Ok(Self {
            included: included.transpose()?,
            excluded: excluded.transpose()?,
        })
    }

    /// Whether the provider has either list.
    pub fn are_set(&self) -> bool {
        self.included.is_some() || self.excluded.is_some()
    }

    /// Whether the lists could leave out some versions of a kind, and not others.
    pub fn name_versions(&self) -> bool {
        let mut entries = self
            .included
            .iter()
            .chain(&self.excluded)
            .flat_map(|it| &it.0);
        entries.any(|it| !it.versions.is_empty())
    }

    /// Whether the lists let a version of a kind in.
    pub fn allow(&self, api: &Api, version: &str) -> bool {
        !api.is_managed
            || self.include(api, version) && !self.excluded.iter().any(|it| it.have(api, version))
    }

    /// What the lists alone say about a kind.
    pub fn reason(&self, api: &Api) -> FilterReason {
        let has_version =
            |test: fn(&Self, &Api, &str) -> bool| api.versions.iter().any(|it| test(self, api, it));
        match (has_version(Self::allow), &self.included) {
            _ if !api.is_managed => FilterReason::NotManaged,
            (true, Some(_)) => FilterReason::Included,
            (true, None) => FilterReason::NotExcluded,
            (false, Some(_)) if !has_version(Self::include) => FilterReason::NotIncluded,
            (false, _) => FilterReason::Excluded,
        }
    }

    /// The patterns that match none of these.
    pub fn unmatched(&self, apis: &[&Api]) -> Vec<String> {
        let lists = self.included.iter().chain(&self.excluded);
        lists.flat_map(|it| it.unmatched(apis)).collect()
    }

    fn include(&self, api: &Api, version: &str) -> bool {
        self.included
            .as_ref()
            .is_none_or(|it| it.have(api, version))
    }
}

impl Selectors {
    /// Reads the list in this `field`.
    pub fn read(field: &str, stated: &[ApiSelector]) -> Result<Self, Invalid> {
        let length = |patterns: &Option<Vec<String>>| patterns.as_ref().map_or(0, Vec::len);
        let size: usize = (stated.iter())
            .map(|it| 1 + length(&it.resources) + length(&it.api_versions))
            .sum();
        if size > MOST_PATTERNS {
            return Err(Problem::invalid(
                field,
                format!("has {size} patterns, and the limit is {MOST_PATTERNS}"),
            )
            .into());
        }
        let mut problems = Vec::from_iter(stated.is_empty().then(|| ambiguous(field)));
        let mut entries = Vec::new();
        for (index, selector) in stated.iter().enumerate() {
            let mut read = |part: &str, texts: Option<&[String]>| {
                let field = format!("{field}[{index}].{part}");
                problems.extend(texts.filter(|it| it.is_empty()).map(|_| ambiguous(&field)));
                let pattern = |(index, text): (usize, &String)| {
                    let field = if part == "group" {
                        field.clone()
                    } else {
                        format!("{field}[{index}]")
                    };
                    Pattern::read(field, text)
                        .map_err(|problem| problems.push(problem))
                        .ok()
                };
                texts
                    .unwrap_or_default()
                    .iter()
                    .enumerate()
                    .filter_map(pattern)
                    .collect()
            };
            entries.push(Entry {
                group: read("group", selector.group.as_ref().map(std::slice::from_ref)),
                resources: read("resources", selector.resources.as_deref()),
                versions: read("apiVersions", selector.api_versions.as_deref()),
            });
        }
        Invalid::check(problems).map(|()| Self(entries))
    }

    /// Whether the list selects a version of a kind.
    pub fn have(&self, api: &Api, version: &str) -> bool {
        self.about(api).any(|entry| any(&entry.versions, version))
    }

    /// Whether the list selects any version of a kind.
    pub fn touch(&self, api: &Api) -> bool {
        api.versions.iter().any(|version| self.have(api, version))
    }

    /// Whether the list names a version of a kind, so that no other version will do.
    pub fn insist_on(&self, api: &Api, version: &str) -> bool {
        self.about(api)
            .any(|entry| !entry.versions.is_empty() && any(&entry.versions, version))
    }

    /// Whether the `available` versions of a kind are all that the list needs.
    pub fn are_content(&self, api: &Api, available: impl Fn(&str) -> bool) -> bool {
        let mut missing = api.versions.iter().filter(|it| !available(it));
        !self.touch(api)
            || api.versions.iter().any(|it| available(it))
                && !missing.any(|it| self.insist_on(api, it))
    }

    /// The patterns that match none of these. Each is tried on what the parts before it match.
    pub fn unmatched(&self, apis: &[&Api]) -> Vec<String> {
        let mut labels = Vec::new();
        for entry in &self.0 {
            let mut left = apis.to_vec();
            let parts: [(_, NamesOf); 3] = [
                (&entry.group, |api| std::slice::from_ref(&api.group)),
                (&entry.resources, |api| std::slice::from_ref(&api.plural)),
                (&entry.versions, |api| &api.versions),
            ];
            for (patterns, names_of) in parts {
                let is_idle = |it: &&Pattern| {
                    !left
                        .iter()
                        .flat_map(|api| names_of(api))
                        .any(|name| it.matches(name))
                };
                labels.extend(patterns.iter().filter(is_idle).map(|it| it.label.clone()));
                left.retain(|api| names_of(api).iter().any(|name| any(patterns, name)));
                if left.is_empty() {
                    break;
                }
            }
        }
        labels
    }

    fn about(&self, api: &Api) -> impl Iterator<Item = &Entry> {
        (self.0.iter()).filter(|it| any(&it.group, &api.group) && any(&it.resources, &api.plural))
    }
}

impl Pattern {
    fn read(field: String, text: &str) -> Result<Self, Problem> {
        let flaw = match text {
            "" => "is empty; leave it out to match all".to_owned(),
            _ if text.len() > LONGEST_PATTERN => {
                format!("is longer than {LONGEST_PATTERN} characters")
            }
            // In `excludedAPIs`, `group/v1` would quietly exclude nothing, and in `includedAPIs` everything.
            _ if text.contains('/') => {
                format!("{text:?} has a slash, but groups and versions are written apart")
            }
            _ => match Glob::read(text) {
                Ok(glob) => {
                    return Ok(Self {
                        label: format!("{field} {text:?}"),
                        glob,
                        bare: text.strip_prefix("*.").and_then(Glob::parse),
                    });
                }
                Err(position) => format!(
                    "{text:?} is not a glob: what begins at character {position} is malformed"
                ),
            },
        };
        Err(Problem::invalid(field, flaw))
    }

    fn matches(&self, name: &str) -> bool {
        self.glob.matches(name) || self.bare.iter().any(|it| it.matches(name))
    }
}

fn any(patterns: &[Pattern], name: &str) -> bool {
    patterns.is_empty() || patterns.iter().any(|it| it.matches(name))
}

fn ambiguous(field: &str) -> Problem {
    Problem::invalid(
        field,
        "is empty, which could mean all or none; leave it out, or add an entry",
    )
}

/// Without its misspelt field, an entry would match more than was meant.
pub(crate) fn unknown_fields(field: &str, list: &Value) -> Vec<Problem> {
    let entries = list.as_array().into_iter().flatten().enumerate();
    let names = entries.flat_map(|(index, it)| {
        it.as_object()
            .into_iter()
            .flatten()
            .map(move |(name, _)| (index, name))
    });
    let unknown =
        names.filter(|(_, name)| !["group", "resources", "apiVersions"].contains(&name.as_str()));
    let problem = |(index, name)| {
        Problem::invalid(
            format!("{field}[{index}]"),
            format!("has {name:?}, which is none of group, resources and apiVersions"),
        )
    };
    unknown.map(problem).collect()
}

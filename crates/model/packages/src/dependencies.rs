//! The Lock as a graph: who is in it, and whether each has what it needs.
//!
//! Packages are matched by their [`Source`]. A fault concerns only those that are part of it.

mod choice;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use crossplane_api::pkg::API_VERSION;
use crossplane_api::pkg::lock::{Dependency, LockedPackage, PackageKind, PackageType};

pub use self::choice::{Moves, Need, NoVersion};
use crate::reference::{Reference, Source, with_version};

/// A revision's entry in the Lock.
pub fn entry(
    package_type: PackageType,
    revision: &str,
    image: &Reference,
    dependencies: &[Dependency],
) -> LockedPackage {
    LockedPackage {
        name: revision.to_owned(),
        kind: PackageKind {
            api_version: Some(API_VERSION.to_owned()),
            kind: Some(package_type.kind().to_owned()),
            r#type: None,
        },
        source: image.locked_source().to_owned(),
        version: image.identifier.clone(),
        dependencies: dependencies.to_vec(),
    }
}

/// Whether an entry is that of this revision.
pub fn is_entry_of(entry: &LockedPackage, package_type: PackageType, revision: &str) -> bool {
    entry.name == revision && entry.kind.package_type() == Some(package_type)
}

/// Puts `entry` in the Lock, in the place of those of its package's other revisions.
pub fn enter(entries: &mut Vec<LockedPackage>, entry: LockedPackage, siblings: &[&str]) {
    let is_same_type = |it: &LockedPackage| it.kind.package_type() == entry.kind.package_type();
    entries
        .retain(|it| it.name == entry.name || !(is_same_type(it) && siblings.contains(&&*it.name)));
    match entries
        .iter_mut()
        .find(|it| it.name == entry.name && is_same_type(it))
    {
        // An entry in the older notation stays in it.
        Some(present) => {
            *present = LockedPackage {
                kind: present.kind.clone(),
                ..entry
            }
        }
        None => entries.push(entry),
    }
}

/// Whether one package has its dependencies.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DependencyStatus {
    /// How many packages the package depends on, directly or not.
    pub found: usize,
    /// How many of those are in the Lock.
    pub installed: usize,
    /// How many direct ones are there in a version that it does not accept.
    pub invalid: usize,
    /// What keeps the package from being installed.
    pub problems: Vec<String>,
}

/// The entries of the Lock, by source.
#[derive(Debug)]
pub struct Graph<'a> {
    by_source: BTreeMap<Source<'a>, Vec<&'a LockedPackage>>,
    default_registry: &'a str,
}

impl<'a> Graph<'a> {
    /// Indexes the entries. A source that names no registry is in `default_registry`.
    pub fn of(entries: &'a [LockedPackage], default_registry: &'a str) -> Self {
        let mut by_source = BTreeMap::<_, Vec<_>>::new();
        for entry in entries {
            let source = Source::of(&entry.source, default_registry);
            by_source.entry(source).or_default().push(entry);
        }
        Self {
            by_source,
            default_registry,
        }
    }

    /// Judges one entry. `lock_message` is the message of the Lock's condition, in which each line
    /// about a source begins with it.
    pub fn status_of(&self, entry: &'a LockedPackage, lock_message: &str) -> DependencyStatus {
        let mut below = self.reach(entry);
        below.remove(&self.source(&entry.source));
        let missing: Vec<_> = below.keys().filter(|it| self.is_missing(it)).collect();
        let unfit = entry.dependencies.iter().filter(|it| self.is_unfit(it));
        let unfit: Vec<_> = unfit.map(|it| self.source(&it.package)).collect();

        let explain = |source| {
            let need = self.need(source)?;
            let start = format!("{} ", need.source);
            let said = lock_message.lines().find(|line| line.starts_with(&start));
            Some(said.map_or_else(|| need.to_string(), str::to_owned))
        };
        let unmet = missing.iter().copied().chain(&unfit).filter_map(explain);
        DependencyStatus {
            found: below.len(),
            installed: below.len() - missing.len(),
            invalid: unfit.len(),
            problems: self.graph_problems_of(entry).chain(unmet).collect(),
        }
    }

    /// The dependencies that are missing, or there in a version that some package does not accept.
    pub fn needs(&self) -> Vec<Need> {
        let dependencies = self.entries().flat_map(|it| &it.dependencies);
        let unmet = dependencies.filter_map(|it| {
            Some(self.source(&it.package))
                .filter(|source| self.is_missing(source) || self.is_unfit(it))
        });
        let sources: BTreeSet<_> = unmet.collect();
        sources.iter().filter_map(|it| self.need(it)).collect()
    }

    /// What no choice of versions can mend.
    pub fn graph_problems(&self) -> Vec<String> {
        let graph_problems: BTreeSet<_> = self
            .entries()
            .flat_map(|it| self.graph_problems_of(it))
            .collect();
        graph_problems.into_iter().collect()
    }

    fn graph_problems_of(&self, entry: &'a LockedPackage) -> impl Iterator<Item = String> {
        self.duplicate(entry).into_iter().chain(self.cycle(entry))
    }

    fn entries(&self) -> impl Iterator<Item = &'a LockedPackage> {
        self.by_source.values().flatten().copied()
    }

    fn source(&self, text: &str) -> Source<'a> {
        Source::of(text, self.default_registry)
    }

    fn with_source(&self, source: &Source<'a>) -> &[&'a LockedPackage] {
        self.by_source.get(source).map_or(&[], Vec::as_slice)
    }

    fn is_missing(&self, source: &Source<'a>) -> bool {
        self.with_source(source).is_empty()
    }

    fn is_unfit(&self, dependency: &Dependency) -> bool {
        let installed = self.with_source(&self.source(&dependency.package));
        let (_, constraints) = choice::asked_by(dependency);
        let fits = |entry: &&LockedPackage| {
            let version = version_of(entry);
            constraints.iter().all(|it| choice::admits(it, &version))
        };
        !installed.is_empty() && !installed.iter().any(fits)
    }

    fn need(&self, source: &Source<'a>) -> Option<Need> {
        let of = |parent: &'a LockedPackage| parent.dependencies.iter().map(move |it| (parent, it));
        let asking = self.entries().flat_map(of);
        let asking: Vec<_> = asking.filter(|(_, it)| source.has(&it.package)).collect();
        let (_, first) = asking.first()?;
        let constraints = asking.iter().flat_map(|(parent, dependency)| {
            let (_, constraints) = choice::asked_by(dependency);
            constraints
                .into_iter()
                .map(|it| (parent.source.clone(), it))
        });
        Some(Need {
            source: choice::asked_by(first).0,
            kind: first.kind.clone(),
            installed: self
                .with_source(source)
                .iter()
                .map(|it| version_of(it))
                .collect(),
            constraints: constraints.collect(),
        })
    }

    /// Each source that `entry` depends on, with the one by way of which it is reached soonest.
    fn reach(&self, entry: &'a LockedPackage) -> BTreeMap<Source<'a>, Source<'a>> {
        let (mut reached, mut waiting) = (BTreeMap::new(), VecDeque::from([entry]));
        while let Some(parent) = waiting.pop_front() {
            for dependency in &parent.dependencies {
                let slot = reached.entry(self.source(&dependency.package));
                slot.or_insert_with_key(|source| {
                    waiting.extend(self.with_source(source));
                    self.source(&parent.source)
                });
            }
        }
        reached
    }

    fn cycle(&self, entry: &'a LockedPackage) -> Option<String> {
        let (reached, own) = (self.reach(entry), self.source(&entry.source));
        let earlier = |source: &&Source<'a>| reached.get(source).filter(|_| **source != own);
        let members = std::iter::successors(Some(reached.get(&own)?), earlier);
        let mut members: Vec<_> = members.map(Source::to_string).collect();
        members.reverse();
        // Starting at the least name makes every member describe the cycle alike.
        let (first, _) = members.iter().enumerate().min_by_key(|(_, it)| *it)?;
        members.rotate_left(first);
        Some(format!(
            "these packages depend on each other: {} needs {}",
            members.join(" needs "),
            members.first()?
        ))
    }

    /// Only entries that are written alike count, as upstream has it. People run two versions of a
    /// function side by side by pinning each as `TAG@DIGEST`.
    fn duplicate(&self, entry: &LockedPackage) -> Option<String> {
        let source = &entry.source;
        let alike = self.entries().filter(|it| it.source == *source);
        let mut revisions: Vec<_> = alike.map(|it| it.name.as_str()).collect();
        revisions.sort_unstable();
        (revisions.len() > 1).then(|| {
            format!(
                "the revisions {} are all of {source}; delete all of their packages but one",
                revisions.join(" and ")
            )
        })
    }
}

/// An entry's `TAG`, `DIGEST` or `TAG@DIGEST`. The Lock has the tag of the last in its `source`.
fn version_of(entry: &LockedPackage) -> String {
    let image = Reference::parse(&with_version(&entry.source, &entry.version), "").ok();
    let version = image.as_ref().and_then(Reference::version);
    version.unwrap_or(&entry.version).to_owned()
}

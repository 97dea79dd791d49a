//! Which of an XR's resources depend on which, by their names in the Composition.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use crossplane_api::names::annotations::DEPENDS_ON;
use crossplane_object::Reference;
use crossplane_object::problem::{did_you_mean, nearest};
use serde::{Deserialize, Serialize};

/// How many members of a cycle its message names.
const NAMED_IN_CYCLE: usize = 8;

/// An entry of `resourceRefs`. It has the last two fields only if the XR's resources have an order.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Entry {
    #[serde(flatten)]
    pub reference: Reference,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub resource_name: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub depends_on: Vec<String>,
}

impl From<Reference> for Entry {
    fn from(reference: Reference) -> Self {
        Self {
            reference,
            ..Self::default()
        }
    }
}

/// What is wrong with one resource's `depends-on`.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Problem {
    #[error("{DEPENDS_ON} names {name:?}, which is not composed{}", did_you_mean(suggestion.as_deref()))]
    Unknown {
        name: String,
        suggestion: Option<String>,
    },
    /// The names on the way from the resource back to itself.
    #[error("{DEPENDS_ON} forms a cycle: {}", .0.join(" -> "))]
    Cycle(Vec<String>),
    #[error("a template with {DEPENDS_ON} needs a name")]
    Anonymous,
}

impl Problem {
    /// The problem of a `name` that is not among the `known` ones.
    pub fn unknown<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Self {
        Self::Unknown {
            name: name.to_owned(),
            suggestion: nearest(name, known).map(str::to_owned),
        }
    }

    /// The problem of the last name of a `path`, which depends on the first.
    fn cycle(path: &[&str]) -> Self {
        let mut names: Vec<_> = path
            .last()
            .into_iter()
            .chain(path.iter().take(NAMED_IN_CYCLE))
            .collect();
        if path.len() > NAMED_IN_CYCLE {
            names.push(&"...");
        }
        Self::Cycle(names.into_iter().map(|&it| it.to_owned()).collect())
    }
}

/// The dependencies of each resource that has any.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Order(BTreeMap<String, BTreeSet<String>>);

impl Order {
    /// The order in an XR's `resourceRefs`. Its user may have written a cycle, which is broken.
    pub fn stored(entries: &[Entry]) -> Self {
        let mut order = Self::default();
        for entry in entries.iter().filter(|it| !it.resource_name.is_empty()) {
            order.add(
                &entry.resource_name,
                entry.depends_on.iter().map(String::as_str),
            );
        }
        order.break_cycles();
        order
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Makes `name` depend on these too.
    pub fn add<'a>(&mut self, name: &str, dependencies: impl IntoIterator<Item = &'a str>) {
        let mut dependencies = dependencies.into_iter().map(str::to_owned).peekable();
        if dependencies.peek().is_some() {
            self.0
                .entry(name.to_owned())
                .or_default()
                .extend(dependencies);
        }
    }

    /// What `name` depends on, sorted.
    pub fn dependencies(&self, name: &str) -> impl Iterator<Item = &str> + use<'_> {
        self.0.get(name).into_iter().flatten().map(String::as_str)
    }

    /// For each resource that others depend on, their names, sorted.
    pub fn dependents(&self) -> HashMap<&str, Vec<&str>> {
        let mut all: HashMap<_, Vec<_>> = HashMap::new();
        for (name, dependencies) in &self.0 {
            for dependency in dependencies {
                all.entry(dependency.as_str())
                    .or_default()
                    .push(name.as_str());
            }
        }
        all
    }

    /// The order among these names alone. An instance still depends on its network when the subnet
    /// between them is missing.
    #[must_use]
    pub fn among(&self, names: &HashSet<&str>) -> Self {
        let mut order = Self::default();
        for name in self.0.keys().filter(|it| names.contains(it.as_str())) {
            let (mut seen, mut open) = (HashSet::new(), vec![name.as_str()]);
            while let Some(next) = open.pop() {
                let (present, missing): (Vec<_>, Vec<_>) = self
                    .dependencies(next)
                    .filter(|it| seen.insert(*it))
                    .partition(|it| names.contains(it));
                order.add(name, present);
                open.extend(missing);
            }
        }
        order
    }

    /// Takes one dependency out of each cycle, and returns the resources that have lost one.
    pub fn break_cycles(&mut self) -> BTreeMap<String, Problem> {
        let mut problems = BTreeMap::new();
        for (name, dependency, problem) in self.closing_edges() {
            self.0.entry(name.clone()).or_default().remove(&dependency);
            problems.insert(name, problem);
        }
        self.0.retain(|_, dependencies| !dependencies.is_empty());
        problems
    }

    /// The dependencies that lead back onto the path of a depth-first search. The search keeps its
    /// own stack, since a chain may be thousands long.
    fn closing_edges(&self) -> Vec<(String, String, Problem)> {
        let (mut edges, mut seen) = (Vec::new(), HashSet::new());
        let (mut path, mut positions) = (Vec::<&str>::new(), HashMap::new());
        let mut unvisited = vec![
            self.0
                .keys()
                .map(String::as_str)
                .collect::<Vec<_>>()
                .into_iter(),
        ];
        while let Some(level) = unvisited.last_mut() {
            let Some(name) = level.next() else {
                unvisited.pop();
                path.pop().map(|it| positions.remove(it));
                continue;
            };
            if let (Some(&position), Some(&last)) = (positions.get(name), path.last()) {
                edges.push((
                    last.to_owned(),
                    name.to_owned(),
                    Problem::cycle(&path[position..]),
                ));
            } else if seen.insert(name) {
                positions.insert(name, path.len());
                path.push(name);
                unvisited.push(self.dependencies(name).collect::<Vec<_>>().into_iter());
            }
        }
        edges
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Reads `a>b,c b>c`.
    fn order(text: &str) -> Order {
        let mut order = Order::default();
        for (name, dependencies) in text.split_whitespace().filter_map(|it| it.split_once('>')) {
            order.add(name, dependencies.split(','));
        }
        order
    }

    #[test]
    fn a_cycle_is_named_and_broken() {
        for (given, left, problem) in [
            ("a>b,c b>c", "a>b,c b>c", None),
            ("a>a", "", Some("a -> a")),
            ("a>b b>a", "a>b", Some("b -> a -> b")),
            (
                "a>b b>c c>d d>b,e",
                "a>b b>c c>d d>e",
                Some("d -> b -> c -> d"),
            ),
        ] {
            let mut broken = order(given);
            let problems: Vec<_> = broken
                .break_cycles()
                .values()
                .map(Problem::to_string)
                .collect();
            let expected = problem.map(|it| format!("{DEPENDS_ON} forms a cycle: {it}"));
            assert_eq!(
                (broken, problems),
                (order(left), Vec::from_iter(expected)),
                "{given}"
            );
        }
    }

    #[test]
    fn a_missing_resource_passes_its_dependencies_on() {
        let all = order("a>b b>c,d d>e");
        for (names, expected) in [
            ("a b c d e", "a>b b>c,d d>e"),
            ("a c e", "a>c,e"),
            ("a", ""),
            ("b d", "b>d"),
        ] {
            assert_eq!(
                all.among(&names.split(' ').collect()),
                order(expected),
                "{names}"
            );
        }
    }

    #[test]
    fn whatever_is_stored_can_be_torn_down() {
        let mut random = fastrand::Rng::with_seed(1);
        for size in (1..200).map(|it| it % 12 + 1).chain([5_000]) {
            let entry = |name: usize| Entry {
                resource_name: name.to_string(),
                depends_on: vec![
                    ((name + 1) % size).to_string(),
                    random.usize(..size).to_string(),
                ],
                ..Entry::default()
            };
            let stored = Order::stored(&(0..size).map(entry).collect::<Vec<_>>());
            let mut holders: HashMap<_, _> = stored
                .dependents()
                .into_iter()
                .map(|(name, it)| (name, it.len()))
                .collect();
            let mut free: Vec<_> = stored
                .0
                .keys()
                .map(String::as_str)
                .filter(|it| !holders.contains_key(it))
                .collect();
            while let Some(gone) = free.pop() {
                for dependency in stored.dependencies(gone) {
                    let count = holders.get_mut(dependency).unwrap();
                    *count -= 1;
                    free.extend((*count == 0).then_some(dependency));
                }
            }
            assert!(holders.values().all(|it| *it == 0), "{stored:?}");
        }
    }
}

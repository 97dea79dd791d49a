//! Which place in one version stands for which in another.

use std::sync::Arc;

use crossplane_object::fieldpath::Segment;
use serde_json::Value;

use super::place::Place;
use super::shape::Shape;
use super::steps::{Failure, Steps};

#[derive(Debug)]
pub(super) struct Version {
    pub name: String,
    pub shape: Shape,
}

/// One mapping. Each pair in it has the side of `from`, and then that of `to`.
#[derive(Debug)]
pub(super) struct Link {
    pub versions: [Arc<Version>; 2],
    pub rules: Vec<Rule>,
}

/// Moves a field, with all that is beneath it and has no rule of its own.
#[derive(Debug)]
pub(super) struct Rule {
    /// The position of the entry of `fields` that it comes from.
    pub entry: usize,
    pub patterns: [Place; 2],
    /// What a value goes through as it leaves each side.
    pub steps: Option<[Steps; 2]>,
}

/// A link, in one direction.
#[derive(Clone, Copy)]
pub(super) struct Way<'a> {
    link: &'a Link,
    pub side: usize,
}

/// The place in the target version that stands for one in the source.
pub(super) struct Counterpart<'a> {
    pub place: Place,
    pub shape: &'a Shape,
    pub steps: Option<&'a [Steps; 2]>,
}

impl Link {
    pub fn ways(&self) -> [Way<'_>; 2] {
        [0, 1].map(|side| Way { link: self, side })
    }
}

impl<'a> Way<'a> {
    pub fn source(self) -> &'a Version {
        &self.link.versions[self.side]
    }

    pub fn target(self) -> &'a Version {
        self.back().source()
    }

    pub fn back(self) -> Self {
        Self {
            side: 1 - self.side,
            ..self
        }
    }

    /// `None` if the target lacks the place. Two places are counterparts only if each leads to the
    /// other, so no two fields ever meet in one.
    pub fn counterpart(self, place: &[Segment]) -> Option<Counterpart<'a>> {
        let (there, rule) = self.follow(place);
        let shape = self.target().shape.at(&there)?;
        (self.back().follow(&there).0 == place).then(|| Counterpart {
            place: there,
            shape,
            steps: rule.and_then(|rule| rule.steps.as_ref()),
        })
    }

    /// Whether some rule is about a place inside this one.
    pub fn has_rules_beneath(self, place: &[Segment]) -> bool {
        self.targets_beneath(place).next().is_some()
    }

    /// The patterns in the target that stand for places inside this one.
    pub fn targets_beneath(self, place: &[Segment]) -> impl Iterator<Item = &'a [Segment]> {
        let patterns = self.link.rules.iter().map(|it| &it.patterns);
        patterns
            .filter(move |it| it[self.side].len() > place.len() && agree(&it[self.side], place))
            .map(move |it| &it[1 - self.side][..])
    }

    /// Transforms a value for a place that has this shape.
    pub fn transform(
        self,
        steps: &[Steps; 2],
        value: &Value,
        to: &Shape,
    ) -> Result<Value, Failure> {
        steps[self.side].apply(value, to)
    }

    /// Where the most specific rule sends a place. Without one, it stays.
    fn follow(self, place: &[Segment]) -> (Place, Option<&'a Rule>) {
        let here = |rule: &'a Rule| &rule.patterns[self.side];
        let rule = (self.link.rules.iter())
            .filter(|rule| here(rule).len() <= place.len() && agree(here(rule), place))
            .max_by_key(|rule| here(rule).len());
        let Some(rule) = rule else {
            return (place.to_vec(), None);
        };
        let mut matched = (here(rule).iter().zip(place))
            .filter_map(|(step, actual)| step.is_wildcard().then_some(actual));
        let there = rule.patterns[1 - self.side].iter().map(|step| {
            let actual = step.is_wildcard().then(|| matched.next()).flatten();
            actual.unwrap_or(step)
        });
        let rest = place.iter().skip(here(rule).len());
        (there.chain(rest).cloned().collect(), Some(rule))
    }
}

/// Whether a pattern and a place agree for as far as both go.
fn agree(pattern: &[Segment], place: &[Segment]) -> bool {
    (pattern.iter().zip(place)).all(|(step, actual)| step == actual || step.is_wildcard())
}

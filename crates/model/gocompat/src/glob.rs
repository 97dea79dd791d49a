//! The patterns of Go's `filepath.Match`.
//!
//! They are matched as they are. A regexp for each would take a thousand times the pattern's size,
//! and a package can bring any number of them.

use std::ops::RangeInclusive;
use std::str::Chars;

/// A pattern for whole names. `*` and `?` match anything but `/`.
#[derive(Clone, Debug)]
pub struct Glob(Vec<Part>);

#[derive(Clone, Debug)]
enum Part {
    Star,
    Any,
    Literal(char),
    Class {
        is_negated: bool,
        ranges: Vec<RangeInclusive<char>>,
    },
}

impl Glob {
    /// `None` if the pattern is malformed. In Go such a pattern matches nothing.
    pub fn parse(pattern: &str) -> Option<Self> {
        Self::read(pattern).ok()
    }

    /// As [`Self::parse`]. The error is the place of the character, from 1, with which the flaw begins.
    pub fn read(pattern: &str) -> Result<Self, usize> {
        let (mut parts, mut rest) = (Vec::new(), pattern.chars());
        while let Some(next) = rest.next() {
            let read = &pattern[..pattern.len() - rest.as_str().len()];
            let part = match next {
                '*' => Some(Part::Star),
                '?' => Some(Part::Any),
                '[' => class(&mut rest),
                '\\' => rest.next().map(Part::Literal),
                other => Some(Part::Literal(other)),
            };
            parts.push(part.ok_or_else(|| read.chars().count())?);
        }
        Ok(Self(parts))
    }

    /// Whether the pattern matches all of `name`.
    pub fn matches(&self, name: &str) -> bool {
        let (mut parts, mut rest) = (self.0.as_slice(), name.chars());
        // As in Go, only the latest star is given more, so no pattern takes exponential time.
        let mut after_star = None;
        loop {
            match parts {
                [] if rest.as_str().is_empty() => return true,
                [Part::Star, later @ ..] => {
                    parts = later;
                    after_star = Some((later, rest.clone()));
                }
                [part, later @ ..] if rest.next().is_some_and(|it| part.takes(it)) => parts = later,
                _ => {
                    let Some((later, from)) = &mut after_star else {
                        return false;
                    };
                    if !from.next().is_some_and(|it| Part::Star.takes(it)) {
                        return false;
                    }
                    (parts, rest) = (*later, from.clone());
                }
            }
        }
    }
}

impl Part {
    fn takes(&self, character: char) -> bool {
        match self {
            Self::Star | Self::Any => character != '/',
            Self::Literal(literal) => character == *literal,
            Self::Class { is_negated, ranges } => {
                ranges.iter().any(|it| it.contains(&character)) != *is_negated
            }
        }
    }
}

/// Reads what follows a `[`. A range that runs backwards holds nothing.
fn class(rest: &mut Chars<'_>) -> Option<Part> {
    let is_negated = eat(rest, '^');
    let mut ranges = Vec::new();
    loop {
        let first = member(rest)?;
        let last = if eat(rest, '-') { member(rest)? } else { first };
        ranges.push(first..=last);
        if eat(rest, ']') {
            return Some(Part::Class { is_negated, ranges });
        }
    }
}

fn member(rest: &mut Chars<'_>) -> Option<char> {
    match rest.next()? {
        '-' | ']' => None,
        '\\' => rest.next(),
        other => Some(other),
    }
}

fn eat(rest: &mut Chars<'_>, expected: char) -> bool {
    let after = rest.as_str().strip_prefix(expected);
    after.map(|after| *rest = after.chars()).is_some()
}

#[cfg(test)]
mod tests {
    use crossplane_fuzz::{Grammar, check};
    use serde_json::Value;

    use super::*;

    #[test]
    fn answers_as_go_does() {
        for line in include_str!("../testdata/activation-globs.jsonl").lines() {
            let case: Value = serde_json::from_str(line).unwrap();
            let [pattern, name] = ["pattern", "name"].map(|it| case["input"][it].as_str().unwrap());
            let answer = Glob::parse(pattern).is_some_and(|glob| glob.matches(name));
            assert_eq!(answer, case["output"], "{}", case["name"]);
        }
    }

    #[test]
    fn a_long_pattern_is_read_and_many_stars_come_to_an_end() {
        let name = "a".repeat(100_000);
        assert!(Glob::parse(&"?".repeat(100_000)).unwrap().matches(&name));
        let stars = Glob::parse(&("*a".repeat(100) + "b")).unwrap();
        assert!(!stars.matches(&name));
    }

    fn by_trying_everything(parts: &[Part], name: &[char]) -> bool {
        let Some((part, later)) = parts.split_first() else {
            return name.is_empty();
        };
        let takes_one = name.first().is_some_and(|it| part.takes(*it));
        match part {
            Part::Star => {
                by_trying_everything(later, name)
                    || takes_one && by_trying_everything(parts, &name[1..])
            }
            _ => takes_one && by_trying_everything(later, &name[1..]),
        }
    }

    #[test]
    fn fuzz_no_match_is_missed_or_made_up() {
        let patterns = Grammar {
            samples: &["*a*/b?", "[a-b]*[^a]", r"\a*é"],
            words: r"* * * ? a a b / [ ] ^ - \ [ab]",
        };
        check(5_000, |rng| {
            let pattern = patterns.text(rng);
            // A class can take a slash, and then Go misses matches too.
            let letters = &['a', 'b', 'é', '/'][..if pattern.contains('[') { 3 } else { 4 }];
            let name = (0..rng.usize(..6)).filter_map(|_| rng.choice(letters).copied());
            let name: Vec<_> = name.collect();
            match Glob::read(&pattern) {
                Ok(glob) => assert_eq!(
                    glob.matches(&String::from_iter(&name)),
                    by_trying_everything(&glob.0, &name),
                    "{pattern:?} {name:?}"
                ),
                Err(place) => {
                    let flawed = pattern.chars().nth(place - 1);
                    assert!(matches!(flawed, Some('[' | '\\')), "{pattern:?}");
                }
            }
        });
    }
}

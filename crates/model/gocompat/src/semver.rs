//! Versions and ranges as Masterminds/semver v3 reads them, which is not as Cargo does.
//!
//! A bare `1.2.3` is exact and `1.2` means `1.2.x`. Spaces and commas mean "and", and one bound with
//! a pre-release admits pre-releases to its whole group.

use std::cmp::Ordering;
use std::str::FromStr;
use std::sync::LazyLock;

use regex::Regex;

use crate::regexp::fixed;

/// The longest range, in bytes. Its bounds take thirty times as much, and each is tried on every tag.
const MAX_RANGE: usize = 4 << 10;

/// Text that is not the version or range that was expected.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("{0:?} is not a semantic version")]
    Version(String),
    #[error("{0:?} is not a range of versions")]
    Range(String),
    #[error("the range has {0} bytes, and the limit is {MAX_RANGE}")]
    TooLong(usize),
}

/// A version, without its build metadata, which no comparison looks at.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Version {
    numbers: [u64; 3],
    pre_release: Vec<Identifier>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Identifier {
    Number(u64),
    Word(String),
}

impl Version {
    /// Reads a version that has all three numbers. A tag such as `v1` moves, and names no release.
    pub fn of_release(text: &str) -> Option<Self> {
        let (version, stated) = parse(text, &[])?;
        (stated == 3).then_some(version)
    }
}

impl FromStr for Version {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let (version, _) = parse(text, &[]).ok_or_else(|| Error::Version(text.to_owned()))?;
        Ok(version)
    }
}

impl Ord for Version {
    fn cmp(&self, other: &Self) -> Ordering {
        let rank = |it: &Self| (it.numbers, it.pre_release.is_empty());
        (rank(self), &self.pre_release).cmp(&(rank(other), &other.pre_release))
    }
}

impl PartialOrd for Version {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// A version, and how many of its numbers come before the first wildcard or the end.
fn parse(text: &str, wildcards: &[&str]) -> Option<(Version, usize)> {
    static SHAPE: LazyLock<Regex> = LazyLock::new(|| {
        fixed(
            r"^v?([0-9xX*]+(?:\.[0-9xX*]+){0,2})(?:-([0-9A-Za-z-]+(?:\.[0-9A-Za-z-]+)*))?(?:\+[0-9A-Za-z-]+(?:\.[0-9A-Za-z-]+)*)?$",
        )
    });
    let parts = SHAPE.captures(text)?;
    let (mut numbers, mut stated) = ([0; 3], 0);
    let digits = parts[1].split('.').take_while(|it| !wildcards.contains(it));
    for (number, digits) in numbers.iter_mut().zip(digits) {
        *number = digits.parse().ok()?;
        stated += 1;
    }
    let identifier = |word: &str| match word.parse() {
        Ok(_) if word.len() > 1 && word.starts_with('0') => None,
        Ok(number) => Some(Identifier::Number(number)),
        Err(_) => Some(Identifier::Word(word.to_owned())),
    };
    let words = parts
        .get(2)
        .into_iter()
        .flat_map(|it| it.as_str().split('.'));
    let pre_release = words.map(identifier).collect::<Option<_>>()?;
    Some((
        Version {
            numbers,
            pre_release,
        },
        stated,
    ))
}

/// Groups of bounds, of which one group must hold.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Range(Vec<Vec<Bound>>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Bound {
    operator: Operator,
    version: Version,
    stated: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Operator {
    Is,
    IsNot,
    Above,
    AtLeast,
    Below,
    AtMost,
    Tilde,
    Caret,
}

impl Range {
    /// Whether `version` lies in this range.
    pub fn admits(&self, version: &Version) -> bool {
        self.0.iter().any(|group| {
            let names_pre_release = |bound: &Bound| !bound.version.pre_release.is_empty();
            (version.pre_release.is_empty() || group.iter().any(names_pre_release))
                && group.iter().all(|bound| bound.admits(version))
        })
    }
}

impl FromStr for Range {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        if text.len() > MAX_RANGE {
            return Err(Error::TooLong(text.len()));
        }
        let groups = text.split("||").map(group).collect::<Option<_>>();
        groups
            .map(Self)
            .ok_or_else(|| Error::Range(text.to_owned()))
    }
}

fn group(text: &str) -> Option<Vec<Bound>> {
    let mut bounds = Vec::new();
    for between_commas in text.split(',') {
        let mut words = between_commas.split_whitespace().peekable();
        words.peek()?;
        while let Some(word) = words.next() {
            let joined = word.trim_start_matches(['=', '!', '<', '>', '~', '^']);
            let sign = word.strip_suffix(joined)?;
            let version = if joined.is_empty() {
                words.next()?
            } else {
                joined
            };
            if sign.is_empty() && words.next_if_eq(&"-").is_some() {
                bounds.extend([Bound::new(">=", version)?, Bound::new("<=", words.next()?)?]);
            } else {
                bounds.push(Bound::new(sign, version)?);
            }
        }
    }
    Some(bounds)
}

impl Bound {
    fn new(sign: &str, version: &str) -> Option<Self> {
        let (version, stated) = parse(version, &["x", "X", "*"])?;
        let operator = match sign {
            "" | "=" => Operator::Is,
            "!=" => Operator::IsNot,
            ">" => Operator::Above,
            ">=" | "=>" => Operator::AtLeast,
            "<" => Operator::Below,
            "<=" | "=<" => Operator::AtMost,
            "~" | "~>" => Operator::Tilde,
            "^" => Operator::Caret,
            _ => return None,
        };
        Some(Self {
            operator,
            version,
            stated,
        })
    }

    fn admits(&self, candidate: &Version) -> bool {
        let whole = candidate.cmp(&self.version);
        let first = |count: usize| candidate.numbers[..count].cmp(&self.version.numbers[..count]);
        let onwards_within = |count| whole.is_ge() && first(count).is_eq();
        match (self.operator, self.stated, self.version.numbers) {
            (Operator::Is, 3, _) => whole.is_eq(),
            (Operator::Is | Operator::Tilde, 0 | 3, [0, 0, 0]) | (Operator::AtLeast, ..) => {
                whole.is_ge()
            }
            (Operator::Is | Operator::Tilde | Operator::Caret, 1, _)
            | (Operator::Caret, _, [(1..), ..]) => onwards_within(1),
            (Operator::Is | Operator::Tilde, ..)
            | (Operator::Caret, 2, _)
            | (Operator::Caret, _, [_, (1..), _]) => onwards_within(2),
            (Operator::Caret, ..) => onwards_within(3),
            (Operator::IsNot, 1, _) => first(1).is_ne(),
            (Operator::IsNot, 2, _) => {
                first(2).is_ne() || candidate.pre_release != self.version.pre_release
            }
            (Operator::IsNot, ..) => whole.is_ne(),
            (Operator::Above, count @ (1 | 2), _) => first(count).is_gt(),
            (Operator::Above, ..) => whole.is_gt(),
            (Operator::Below, ..) => whole.is_lt(),
            (Operator::AtMost, 1, _) => first(1).is_le(),
            (Operator::AtMost, 3, _) => whole.is_le(),
            (Operator::AtMost, ..) => first(2).is_le(),
        }
    }
}

#[cfg(test)]
mod tests {
    use crossplane_fuzz::{Grammar, check};
    use serde_json::Value;

    use super::*;

    #[test]
    fn answers_as_go_does() {
        for line in include_str!("../testdata/semver.jsonl").lines() {
            let case: Value = serde_json::from_str(line).unwrap();
            let text = |field: &str| case["input"][field].as_str().unwrap();
            let parsed = text("constraint")
                .parse::<Range>()
                .ok()
                .zip(text("version").parse().ok());
            let answer = parsed.map(|(range, version)| range.admits(&version));
            assert_eq!(answer, case["output"].as_bool(), "{}", case["name"]);
        }
    }

    #[test]
    fn only_three_numbers_name_a_release() {
        for (tag, is_release) in [
            ("v1.2.3", true),
            ("1.2.3-rc.1", true),
            ("v1.3", false),
            ("latest", false),
        ] {
            assert_eq!(Version::of_release(tag).is_some(), is_release, "{tag}");
        }
    }

    #[test]
    fn the_limit_on_a_range_is_exact() {
        let longest = "1 ".repeat(MAX_RANGE / 2);
        assert!(longest.parse::<Range>().is_ok());
        let longer = longest + "1";
        assert_eq!(longer.parse::<Range>(), Err(Error::TooLong(MAX_RANGE + 1)));
    }

    #[test]
    fn fuzz_ranges_combine_as_their_parts_do() {
        let ranges = Grammar {
            samples: &[
                ">=v1.2.0-rc.1, <2",
                "~1.2 || ^0.0.1",
                "1.x - 2.1",
                "!=1.1.1",
            ],
            words: "1 2 0 1.2 .1 .x * v -rc +b > < = ! ~ ^ , || -",
        };
        check(3_000, |rng| {
            let text = ranges.text(rng);
            if let Some(version) = Version::of_release(&text) {
                assert!(text.parse::<Range>().unwrap().admits(&version), "{text:?}");
            }
            let Ok(range) = text.parse::<Range>() else {
                return;
            };
            let [major, minor, patch] = [(); 3].map(|()| rng.u8(..3));
            let version = format!("{major}.{minor}.{patch}").parse().unwrap();
            let admits = |text: String| text.parse::<Range>().unwrap().admits(&version);
            let alone = range.admits(&version);
            assert_eq!(
                admits(format!("{text} || 1")),
                alone || major == 1,
                "{text:?}"
            );
            assert_eq!(admits(format!("{text}, >=0")), alone, "{text:?}");
        });
    }
}

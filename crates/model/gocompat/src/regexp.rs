//! Go's regular expressions (RE2 syntax), run by the `regex` crate.
//!
//! The engines match alike, but read patterns differently: in Go `\d`, `\w`, `\s` and `\b` are
//! ASCII, a stray `{` is a literal, `\Q...\E` quotes, and classes have no `&&` or nesting. So a
//! pattern is rewritten first, with every literal spelled as a code point.

pub use regex::Regex;
use regex::RegexBuilder;

use crate::scan::{eat, next_char, split_digits};

/// The longest pattern that is compiled, in bytes.
pub const MAX_PATTERN: usize = 64 << 10;

const MAX_REPEAT: u32 = 1000;

/// The most classes that reach far into Unicode. To ignore case, the engine visits each of their
/// characters, which takes milliseconds for a few bytes of pattern.
const MAX_WIDE_CLASSES: usize = 256;

/// A range of more characters than this is a wide class.
const WIDEST_NARROW_RANGE: u32 = 256;

/// The engine spells a class out in bytes for each repetition. Its default has no room for
/// `[\pL\pN]{1,256}`, which is how clouds describe a tag.
pub const MAX_COMPILED: usize = 64 << 20;

const POSIX_CLASSES: [&str; 14] = [
    "alnum", "alpha", "ascii", "blank", "cntrl", "digit", "graph", "lower", "print", "punct",
    "space", "upper", "word", "xdigit",
];

/// Why a pattern does not compile.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The pattern is not RE2 syntax.
    #[error("{problem} at byte {offset} of the pattern")]
    Syntax {
        problem: &'static str,
        /// The offset in the pattern at which the faulty part starts.
        offset: usize,
    },
    /// The pattern exceeds [`MAX_PATTERN`].
    #[error("the pattern has {0} bytes, and the limit is {MAX_PATTERN}")]
    TooLong(usize),
    /// The pattern has too many classes such as `\pL`.
    #[error("the pattern has {0} wide Unicode classes, and the limit is {MAX_WIDE_CLASSES}")]
    TooWide(usize),
    /// The engine refused the pattern.
    #[error("the pattern repeats or nests too much, or names an unknown Unicode class")]
    Unsupported,
}

/// What is wrong with the part of a pattern that is being read.
type Problem = &'static str;

/// Compiles a pattern as Go's `regexp.Compile` does. No group captures: [`Capture`] is for that.
pub fn compile(pattern: &str) -> Result<Regex, Error> {
    translate(pattern, 0)?.build(MAX_COMPILED)
}

/// A pattern of which one group is wanted.
///
/// Only that one captures, since a search takes memory for every capturing group in every state.
#[derive(Debug, Clone)]
pub struct Capture {
    regex: Regex,
    /// The group's number in the rewritten pattern.
    group: usize,
}

impl Capture {
    /// `None` if the pattern has no such group. Group 0 is the whole match.
    pub fn compile(pattern: &str, group: usize) -> Result<Option<Self>, Error> {
        Self::compile_within(pattern, group, MAX_COMPILED)
    }

    /// The same, but a pattern that compiles to more than this many bytes is [unsupported](Error::Unsupported).
    pub fn compile_within(
        pattern: &str,
        group: usize,
        bytes: usize,
    ) -> Result<Option<Self>, Error> {
        let translated = translate(pattern, group)?;
        let capture = Self {
            regex: translated.build(bytes)?,
            group: group.min(1),
        };
        Ok((group <= translated.groups).then_some(capture))
    }

    /// The group's text in the first match, which is empty if it took no part.
    pub fn find<'a>(&self, text: &'a str) -> Option<&'a str> {
        let groups = self.regex.captures(text)?;
        Some(groups.get(self.group).map_or("", |it| it.as_str()))
    }
}

fn translate(pattern: &str, wanted_group: usize) -> Result<Translator<'_>, Error> {
    if pattern.len() > MAX_PATTERN {
        return Err(Error::TooLong(pattern.len()));
    }
    let mut translator = Translator {
        rest: pattern,
        out: String::new(),
        depth: 0,
        last: Last::Nothing,
        groups: 0,
        wanted_group,
        wide_classes: 0,
    };
    while !translator.rest.is_empty() {
        let offset = pattern.len() - translator.rest.len();
        translator
            .token()
            .map_err(|problem| Error::Syntax { problem, offset })?;
    }
    if translator.depth > 0 {
        return Err(Error::Syntax {
            problem: "missing )",
            offset: pattern.len(),
        });
    }
    if translator.wide_classes > MAX_WIDE_CLASSES {
        return Err(Error::TooWide(translator.wide_classes));
    }
    Ok(translator)
}

/// Compiles a pattern that is written in this crate.
#[expect(clippy::expect_used, reason = "the pattern is a constant")]
pub(crate) fn fixed(pattern: &'static str) -> Regex {
    Regex::new(pattern).expect("a valid pattern")
}

/// What a repetition operator would apply to.
#[derive(Clone, Copy)]
enum Last {
    Nothing,
    Atom,
    Repetition,
}

struct Translator<'a> {
    rest: &'a str,
    out: String,
    depth: usize,
    last: Last,
    /// How many numbered groups have been opened.
    groups: usize,
    wanted_group: usize,
    wide_classes: usize,
}

impl Translator<'_> {
    fn build(&self, bytes: usize) -> Result<Regex, Error> {
        // The engine's own message would quote the rewritten pattern, which the user never wrote.
        (RegexBuilder::new(&self.out).size_limit(bytes).build()).or(Err(Error::Unsupported))
    }

    fn token(&mut self) -> Result<(), Problem> {
        if let Some(operator) = self.repetition()? {
            match self.last {
                Last::Nothing => return Err("nothing to repeat"),
                Last::Repetition => return Err("a repetition of a repetition"),
                Last::Atom => self.out += &operator,
            }
            if eat(&mut self.rest, "?") {
                self.out.push('?');
            }
            self.last = Last::Repetition;
            return Ok(());
        }
        let (text, last) = match next_char(&mut self.rest) {
            None => return Ok(()),
            Some('(') => (self.group()?, Last::Nothing),
            Some(')') => {
                self.depth = self.depth.checked_sub(1).ok_or("unexpected )")?;
                (")".to_owned(), Last::Atom)
            }
            Some('|') => ("|".to_owned(), Last::Nothing),
            Some(c @ ('.' | '^' | '$')) => (c.to_string(), Last::Atom),
            Some('[') => (self.class()?, Last::Atom),
            Some('\\') => (self.escape()?, Last::Atom),
            Some(c) => (literal(c), Last::Atom),
        };
        if !text.is_empty() {
            self.out += &text;
            self.last = last;
        }
        Ok(())
    }

    fn repetition(&mut self) -> Result<Option<String>, Problem> {
        if self.rest.starts_with(['*', '+', '?']) {
            return Ok(next_char(&mut self.rest).map(String::from));
        }
        let Some((min, max, rest)) = counted(self.rest) else {
            return Ok(None);
        };
        self.rest = rest;
        match max {
            None if min <= MAX_REPEAT => Ok(Some(format!("{{{min},}}"))),
            Some(max) if min <= max && max <= MAX_REPEAT => Ok(Some(format!("{{{min},{max}}}"))),
            _ => Err("a repeat count that is reversed or above 1000"),
        }
    }

    /// What follows `(`.
    fn group(&mut self) -> Result<String, Problem> {
        const UNSUPPORTED: Problem = "an unknown flag or an unsupported kind of group";
        if eat(&mut self.rest, "?P<") || eat(&mut self.rest, "?<") {
            let (name, rest) = self.rest.split_once('>').ok_or(UNSUPPORTED)?;
            if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
                return Err(UNSUPPORTED);
            }
            self.rest = rest;
        } else if eat(&mut self.rest, "?") {
            let (flags, rest) = self
                .rest
                .split_at(self.rest.find([':', ')']).ok_or(UNSUPPORTED)?);
            let flags = distinct_flags(flags).ok_or(UNSUPPORTED)?;
            self.rest = rest;
            if next_char(&mut self.rest) == Some(':') {
                self.depth += 1;
                return Ok(format!("(?{flags}:"));
            }
            return Ok(if flags.is_empty() {
                flags
            } else {
                format!("(?{flags})")
            });
        }
        self.depth += 1;
        self.groups += 1;
        let is_wanted = self.groups == self.wanted_group;
        Ok(if is_wanted { "(" } else { "(?:" }.to_owned())
    }

    /// What follows `[`.
    fn class(&mut self) -> Result<String, Problem> {
        let mut out = String::from(if eat(&mut self.rest, "^") { "[^" } else { "[" });
        // The first member may be a `]`.
        loop {
            out += &self.class_member()?;
            if eat(&mut self.rest, "]") {
                return Ok(out + "]");
            }
        }
    }

    fn class_member(&mut self) -> Result<String, Problem> {
        if let Some((name, rest)) = self
            .rest
            .strip_prefix("[:")
            .and_then(|s| s.split_once(":]"))
        {
            self.rest = rest;
            self.wide_classes += usize::from(name.starts_with('^'));
            return POSIX_CLASSES
                .contains(&name.strip_prefix('^').unwrap_or(name))
                .then(|| format!("[:{name}:]"))
                .ok_or("an unknown [:class:]");
        }
        if let Some(mut rest) = self.rest.strip_prefix('\\')
            && let Some(class) = named_class(&mut rest)?
        {
            self.rest = rest;
            self.wide_classes += usize::from(class.starts_with('\\') || class.starts_with("[^"));
            return Ok(class);
        }
        let low = self.class_char()?;
        if self.rest.starts_with("-]") || !eat(&mut self.rest, "-") {
            return Ok(literal(low));
        }
        let high = self.class_char()?;
        self.wide_classes += usize::from(u32::from(high) > u32::from(low) + WIDEST_NARROW_RANGE);
        (low <= high)
            .then(|| format!("{}-{}", literal(low), literal(high)))
            .ok_or("a reversed range")
    }

    fn class_char(&mut self) -> Result<char, Problem> {
        match next_char(&mut self.rest).ok_or("missing ]")? {
            '\\' => escaped_char(&mut self.rest).ok_or("an invalid escape"),
            c => Ok(c),
        }
    }

    /// What follows `\` outside a class.
    fn escape(&mut self) -> Result<String, Problem> {
        for (letter, anchor) in [
            ("A", r"\A"),
            ("z", r"\z"),
            ("b", r"(?-u:\b)"),
            ("B", r"(?-u:\B)"),
        ] {
            if eat(&mut self.rest, letter) {
                return Ok(anchor.to_owned());
            }
        }
        if eat(&mut self.rest, "Q") {
            let (quoted, rest) = self.rest.split_once(r"\E").unwrap_or((self.rest, ""));
            self.rest = rest;
            return Ok(quoted.chars().map(literal).collect());
        }
        match named_class(&mut self.rest)? {
            Some(class) => {
                self.wide_classes += usize::from(class.starts_with('\\'));
                Ok(class)
            }
            None => escaped_char(&mut self.rest)
                .map(literal)
                .ok_or("an invalid escape"),
        }
    }
}

fn literal(c: char) -> String {
    format!(r"\x{{{:x}}}", u32::from(c))
}

/// Reads `{n}`, `{n,}` or `{n,m}`. Anything else that starts with a brace is literal text.
fn counted(text: &str) -> Option<(u32, Option<u32>, &str)> {
    fn count(text: &str) -> Option<(u32, &str)> {
        let (digits, rest) = split_digits(text);
        let canonical = digits == "0" || !(digits.is_empty() || digits.starts_with('0'));
        canonical.then(|| (digits.parse().unwrap_or(u32::MAX), rest))
    }
    let (min, rest) = count(text.strip_prefix('{')?)?;
    if let Some(rest) = rest.strip_prefix(",}") {
        return Some((min, None, rest));
    }
    let (max, rest) = rest.strip_prefix(',').map_or(Some((min, rest)), count)?;
    Some((min, Some(max), rest.strip_prefix('}')?))
}

/// Go lets a flag be repeated, or set and then cleared; the engine wants each once.
fn distinct_flags(flags: &str) -> Option<String> {
    const KNOWN: &str = "imsU";
    let (set, cleared) = flags.split_once('-').unwrap_or((flags, ""));
    if flags.ends_with('-')
        || !set
            .chars()
            .chain(cleared.chars())
            .all(|c| KNOWN.contains(c))
    {
        return None;
    }
    let set = KNOWN
        .chars()
        .filter(|&c| set.contains(c) && !cleared.contains(c));
    let minus = (!cleared.is_empty()).then_some('-');
    Some(
        set.chain(minus)
            .chain(KNOWN.chars().filter(|&c| cleared.contains(c)))
            .collect(),
    )
}

/// Reads what follows `\` if it stands for a class, such as `d` or `p{Greek}`.
fn named_class(rest: &mut &str) -> Result<Option<String>, Problem> {
    let mut after = *rest;
    let class = match next_char(&mut after) {
        Some('d') => "[0-9]".to_owned(),
        Some('D') => "[^0-9]".to_owned(),
        Some('s') => r"[\t\n\f\r ]".to_owned(),
        Some('S') => r"[^\t\n\f\r ]".to_owned(),
        Some('w') => "[0-9A-Za-z_]".to_owned(),
        Some('W') => "[^0-9A-Za-z_]".to_owned(),
        Some(c @ ('p' | 'P')) => {
            unicode_class(&mut after, c == 'P').ok_or("an invalid Unicode class")?
        }
        _ => return Ok(None),
    };
    *rest = after;
    Ok(Some(class))
}

/// Go knows general categories and scripts, but no other property.
fn unicode_class(rest: &mut &str, negated: bool) -> Option<String> {
    let (mut name, after) = match rest.strip_prefix('{') {
        Some(braced) => braced.split_once('}')?,
        None => rest.split_at_checked(1)?,
    };
    *rest = after;
    let letter = if negated == eat(&mut name, "^") {
        'p'
    } else {
        'P'
    };
    if !name.chars().all(|c| c.is_ascii_alphabetic() || c == '_') {
        return None;
    }
    // Repeating zero times checks the name without building its automaton.
    let is_script = Regex::new(&format!(r"\p{{sc={name}}}{{0}}")).is_ok();
    Some(format!(
        r"\{letter}{{{}={name}}}",
        if is_script { "sc" } else { "gc" }
    ))
}

/// Reads what follows `\` as one character.
fn escaped_char(rest: &mut &str) -> Option<char> {
    let octal = rest
        .bytes()
        .take(3)
        .take_while(|b| matches!(b, b'0'..=b'7'))
        .count();
    // A lone digit other than 0 would be a backreference.
    let (digits, after, radix) = if octal > 1 || rest.starts_with('0') {
        let (digits, after) = rest.split_at(octal);
        (digits, after, 8)
    } else if eat(rest, "x{") {
        let (digits, after) = rest.split_once('}')?;
        (digits, after, 16)
    } else if eat(rest, "x") {
        let (digits, after) = rest.split_at_checked(2)?;
        (digits, after, 16)
    } else {
        return match next_char(rest)? {
            'a' => Some('\u{7}'),
            'f' => Some('\u{c}'),
            'n' => Some('\n'),
            'r' => Some('\r'),
            't' => Some('\t'),
            'v' => Some('\u{b}'),
            c => (c.is_ascii() && !c.is_ascii_alphanumeric()).then_some(c),
        };
    };
    *rest = after;
    let code = u32::from_str_radix(digits, radix)
        .ok()
        .filter(|_| !digits.starts_with('+'))?;
    char::from_u32(code)
}

#[cfg(test)]
mod tests {
    use crossplane_fuzz::{Grammar, check};

    use super::*;

    #[test]
    fn reads_patterns_as_go_does() {
        for (pattern, text, found) in [
            (r"a\Bb", "a b ab", "ab"),
            (r"(?ii-s)A(?)b", "ab", "ab"),
            (r"(?i-i:a)", "Aa", "a"),
            (r"x{01}", "x x{01}", "x{01}"),
            (r"x{2,}?", "xxx", "xx"),
            (r"[a-]+", "b-a", "-a"),
            (r"[[:^alpha:]\pL]+", "a1", "a1"),
            (r"\P{^Any}\p{Yi}?", "z", "z"),
            (r"\Q*+", "a*+", "*+"),
            (r"^*\x41\0", "A\0", "A\0"),
        ] {
            assert_eq!(
                compile(pattern).unwrap().find(text).unwrap().as_str(),
                found,
                "{pattern}"
            );
        }
    }

    #[test]
    fn errors_point_into_the_pattern_as_written() {
        for (pattern, message) in [
            (
                "ab(?=c)",
                "an unknown flag or an unsupported kind of group at byte 2 of the pattern",
            ),
            ("a[z-a]", "a reversed range at byte 1 of the pattern"),
            ("(a", "missing ) at byte 2 of the pattern"),
            ("a|*", "nothing to repeat at byte 2 of the pattern"),
        ] {
            assert_eq!(compile(pattern).unwrap_err().to_string(), message);
        }
    }

    #[test]
    fn costly_patterns_are_refused() {
        let long = "a".repeat(MAX_PATTERN + 1);
        assert_eq!(compile(&long).unwrap_err(), Error::TooLong(long.len()));
        let deep = "(".repeat(20_000) + &")".repeat(20_000);
        assert_eq!(compile(&deep).unwrap_err(), Error::Unsupported);
    }

    #[test]
    fn the_limits_are_exact() {
        assert!(compile(&"a".repeat(MAX_PATTERN)).is_ok());
        for class in [
            r"\pZ",
            r"[\pZ]",
            r"[a\D]",
            "[[:^alpha:]]",
            r"[a-\x{10ffff}]",
        ] {
            assert!(compile(&class.repeat(MAX_WIDE_CLASSES)).is_ok(), "{class}");
            assert_eq!(
                compile(&class.repeat(MAX_WIDE_CLASSES + 1)).unwrap_err(),
                Error::TooWide(MAX_WIDE_CLASSES + 1)
            );
        }
    }

    #[test]
    fn a_unicode_class_may_repeat_as_often_as_in_a_clouds_tag() {
        let tag = compile(r"^[\p{L}\p{Z}\p{N}_.:/=+\-@]{1,256}$").unwrap();
        assert!(tag.is_match("équipe 1") && !tag.is_match("a*"));
    }

    #[test]
    fn only_the_wanted_group_captures() {
        let many = "(a?)".repeat(1_000) + "(b)";
        for (pattern, group, found) in [
            ("(a)(?:x|(?P<n>b))", 0, Some("ab")),
            ("(a)(?:x|(?P<n>b))", 2, Some("b")),
            ("(a)(?:x|(?P<n>b))", 3, None),
            ("(x)?a", 1, Some("")),
            ("a(b){0}", 1, Some("")),
            (&many, 1_001, Some("b")),
        ] {
            let capture = Capture::compile(pattern, group).unwrap();
            assert!(capture.iter().all(|it| it.regex.captures_len() <= 2));
            assert_eq!(capture.map(|it| it.find("ab").unwrap()), found, "{pattern}");
        }
    }

    #[test]
    fn fuzz_the_engine_accepts_whatever_the_translator_does() {
        let patterns = Grammar {
            samples: &[r"^(a|b+?)[^\d\-x-z]{1,2}$", r"(?i:\Qa.\E)(?P<n>\x41\b)"],
            words: r"( ) ( ) [ ] { } | * + ? ^ $ . \ - : , 0 1 a b d i Q E x & ~ (?i) (?: {0} \B \W [:word:]",
        };
        check(1_500, |rng| {
            let pattern = patterns.text(rng);
            // Only the engine knows which Unicode classes there are.
            if pattern.to_lowercase().contains(r"\p") {
                return;
            }
            match Capture::compile(&pattern, 1) {
                Ok(Some(group)) => {
                    let (whole, text) = (compile(&pattern).unwrap(), patterns.text(rng));
                    let found = (whole.find(&text)).map(|it| it.as_str());
                    let part = group.find(&text);
                    assert_eq!(found.is_some(), part.is_some(), "{pattern:?} {text:?}");
                    assert!(found.zip(part).is_none_or(|(it, part)| it.contains(part)));
                }
                other => assert_ne!(other.err(), Some(Error::Unsupported), "{pattern:?}"),
            }
        });
    }
}

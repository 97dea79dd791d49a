//! Go's regular expressions (RE2 syntax), run by the `regex` crate.
//!
//! The engines match alike, but read patterns differently: in Go `\d`, `\w`, `\s` and `\b` are
//! ASCII, a stray `{` is a literal, `\Q...\E` quotes, and classes have no `&&` or nesting. So a
//! pattern is rewritten first, with every literal spelled as a code point.

pub use regex::Regex;

use crate::strings::{eat, next_char, split_digits};

/// The longest pattern that is compiled, in bytes.
pub const MAX_PATTERN: usize = 64 << 10;

const MAX_REPEAT: u32 = 1000;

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
        /// What is wrong.
        problem: &'static str,
        /// Where the faulty part starts.
        offset: usize,
    },
    /// The pattern exceeds [`MAX_PATTERN`].
    #[error("the pattern has {0} bytes, and the limit is {MAX_PATTERN}")]
    TooLong(usize),
    /// The engine refused the pattern.
    #[error("the pattern repeats or nests too much, or names an unknown Unicode class")]
    Unsupported,
}

/// What is wrong with the part of a pattern that is being read.
type Problem = &'static str;

/// Compiles a pattern as Go's `regexp.Compile` does. Groups keep their numbers but not their names.
pub fn compile(pattern: &str) -> Result<Regex, Error> {
    if pattern.len() > MAX_PATTERN {
        return Err(Error::TooLong(pattern.len()));
    }
    let mut translator = Translator {
        rest: pattern,
        out: String::new(),
        depth: 0,
        last: Last::Nothing,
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
    // The engine's own message would quote the rewritten pattern, which the user never wrote.
    Regex::new(&translator.out).map_err(|_| Error::Unsupported)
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
}

impl Translator<'_> {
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
        Ok("(".to_owned())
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
            return POSIX_CLASSES
                .contains(&name.strip_prefix('^').unwrap_or(name))
                .then(|| format!("[:{name}:]"))
                .ok_or("an unknown [:class:]");
        }
        if let Some(mut rest) = self.rest.strip_prefix('\\')
            && let Some(class) = named_class(&mut rest)?
        {
            self.rest = rest;
            return Ok(class);
        }
        let low = self.class_char()?;
        if self.rest.starts_with("-]") || !eat(&mut self.rest, "-") {
            return Ok(literal(low));
        }
        let high = self.class_char()?;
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
            Some(class) => Ok(class),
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
    fn the_engine_accepts_whatever_the_translator_does() {
        let alphabet: Vec<char> = r"()[]{}|*+?^$.\-:,01abdiQExé&~".chars().collect();
        let mut rng = fastrand::Rng::with_seed(5);
        for _ in 0..5_000 {
            let pattern: String = (0..rng.usize(..9))
                .map(|_| alphabet[rng.usize(..alphabet.len())])
                .collect();
            assert_ne!(
                compile(&pattern).err(),
                Some(Error::Unsupported),
                "{pattern}"
            );
        }
    }
}

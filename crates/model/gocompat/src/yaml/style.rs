//! Chooses how a string is written.

use std::sync::LazyLock;

use regex::Regex;

use crate::regexp::fixed;
use crate::scan::split_sign;
use crate::strconv::parse_float;

/// Words that YAML 1.1 reads as a boolean, a null or a float.
const RESERVED: [&str; 39] = [
    "y", "Y", "yes", "Yes", "YES", "n", "N", "no", "No", "NO", "true", "True", "TRUE", "false",
    "False", "FALSE", "on", "On", "ON", "off", "Off", "OFF", "", "~", "null", "Null", "NULL",
    ".nan", ".NaN", ".NAN", ".inf", ".Inf", ".INF", "+.inf", "+.Inf", "+.INF", "-.inf", "-.Inf",
    "-.INF",
];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Style {
    Plain,
    SingleQuoted,
    DoubleQuoted,
    Literal,
}

impl Style {
    pub fn of(text: &str) -> Self {
        let pairs = || text.chars().zip(text.chars().skip(1));
        if !text.chars().all(is_printable) || pairs().any(|(a, b)| a == ' ' && is_break(b)) {
            Self::DoubleQuoted
        } else if text.contains('\n') {
            if text.ends_with(' ') {
                Self::DoubleQuoted
            } else {
                Self::Literal
            }
        } else if reads_as_another_type(text) || pairs().any(|(a, b)| is_break(a) && b == ' ') {
            Self::DoubleQuoted
        } else if reads_as_syntax(text) {
            Self::SingleQuoted
        } else {
            Self::Plain
        }
    }
}

pub(super) fn is_break(c: char) -> bool {
    matches!(c, '\n' | '\r' | '\u{85}' | '\u{2028}' | '\u{2029}')
}

/// Narrower than YAML's own set: tabs and emoji are escaped too.
pub(super) fn is_printable(c: char) -> bool {
    matches!(c, '\n' | ' '..='~' | '\u{a0}'..='\u{fffd}') && c != '\u{feff}'
}

fn reads_as_syntax(text: &str) -> bool {
    text.starts_with(|c| " #,[]{}&*!|>'\"%@`".contains(c))
        || ["---", "...", "- ", "? "]
            .iter()
            .any(|start| text.starts_with(start))
        || matches!(text, "-" | "?")
        || text.ends_with([' ', ':'])
        || text.contains(": ")
        || text.contains(" #")
        || text.contains(is_break)
}

fn reads_as_another_type(text: &str) -> bool {
    static BASE_60: LazyLock<Regex> =
        LazyLock::new(|| fixed(r"^[-+]?[0-9][0-9_]*(:[0-5]?[0-9])+(\.[0-9_]*)?$"));
    match text.chars().next() {
        _ if RESERVED.contains(&text) => true,
        Some('.') => parse_float(text).is_some(),
        Some('0'..='9' | '+' | '-') => {
            is_number(&text.replace('_', "")) || BASE_60.is_match(text) || is_timestamp(text)
        }
        _ => false,
    }
}

fn is_number(text: &str) -> bool {
    let (negative, unsigned) = split_sign(text);
    let (radix, digits) = match unsigned.split_at_checked(2) {
        Some(("0x" | "0X", digits)) => (16, digits),
        Some(("0o" | "0O", digits)) => (8, digits),
        Some(("0b" | "0B", digits)) => (2, digits),
        _ => return parse_float(text).is_some_and(f64::is_finite),
    };
    if digits.starts_with(['+', '-']) {
        return text.starts_with("0b") && i64::from_str_radix(digits, 2).is_ok();
    }
    // Only a number without a sign may use all 64 bits.
    let largest = if text == unsigned {
        u64::MAX
    } else {
        (u64::MAX >> 1) + u64::from(negative)
    };
    u64::from_str_radix(digits, radix).is_ok_and(|n| n <= largest)
}

fn is_timestamp(text: &str) -> bool {
    static TIMESTAMP: LazyLock<Regex> = LazyLock::new(|| {
        fixed(
            r"(?x-u) ^ (\d{4}) - (\d\d?) - (\d\d?)
            (?: [Tt] (?:[01]?\d|2[0-3]) (?::[0-5]?\d){2} (?:[.,]\d+)?
                (?: Z | [-+] (?:[01]\d|2[0-4]) : (?:[0-5]\d|60) )
              | \x20+ (?:[01]?\d|2[0-3]) (?::[0-5]?\d){2} (?:[.,]\d+)?
            )? $",
        )
    });
    let date = || {
        let (_, [year, month, day]) = TIMESTAMP.captures(text)?.extract();
        jiff::civil::Date::new(year.parse().ok()?, month.parse().ok()?, day.parse().ok()?).ok()
    };
    date().is_some()
}

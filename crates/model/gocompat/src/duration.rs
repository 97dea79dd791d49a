//! Durations as Go writes them, such as `1h30m` and `1.5s`.
//!
//! They appear in flags, annotations and API fields. Go's durations are signed 64-bit counts of
//! nanoseconds, so a parsed one may be negative; `std::time::Duration::try_from` refuses those.

pub use jiff::SignedDuration;

const MICROSECOND: u64 = 1_000;
const MILLISECOND: u64 = 1_000 * MICROSECOND;
const SECOND: u64 = 1_000 * MILLISECOND;
const MINUTE: u64 = 60 * SECOND;
const HOUR: u64 = 60 * MINUTE;

/// Why a text is not a duration.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// There is no number where one is due.
    #[error("expected a duration such as 500ms, 10s or 1h30m")]
    MissingNumber,
    /// A number has no unit, or an unknown one.
    #[error("each number in a duration needs one of the units ns, us, ms, s, m and h")]
    Unit,
    /// The duration does not fit in 64 bits of nanoseconds.
    #[error("a duration cannot exceed 2562047h (about 292 years)")]
    Overflow,
}

/// Parses what Go's `time.ParseDuration` accepts.
pub fn parse(text: &str) -> Result<SignedDuration, Error> {
    let sign = if text.starts_with('-') { -1 } else { 1 };
    let mut rest = text.strip_prefix(['-', '+']).unwrap_or(text);
    if rest == "0" {
        return Ok(SignedDuration::ZERO);
    }
    let mut total = 0_u64;
    loop {
        total = total
            .checked_add(take_term(&mut rest)?)
            .ok_or(Error::Overflow)?;
        if rest.is_empty() {
            return i64::try_from(sign * i128::from(total))
                .map(SignedDuration::from_nanos)
                .map_err(|_| Error::Overflow);
        }
    }
}

/// Consumes one number and its unit, and returns their value in nanoseconds.
fn take_term(rest: &mut &str) -> Result<u64, Error> {
    let whole = take_while(rest, |c| c.is_ascii_digit());
    *rest = rest.strip_prefix('.').unwrap_or(rest);
    let fraction = take_while(rest, |c| c.is_ascii_digit());
    if whole.is_empty() && fraction.is_empty() {
        return Err(Error::MissingNumber);
    }
    let unit = match take_while(rest, |c| c != '.' && !c.is_ascii_digit()) {
        "ns" => 1,
        // The micro sign and the Greek letter look alike.
        "us" | "\u{b5}s" | "\u{3bc}s" => MICROSECOND,
        "ms" => MILLISECOND,
        "s" => SECOND,
        "m" => MINUTE,
        "h" => HOUR,
        _ => return Err(Error::Unit),
    };
    let whole = match whole {
        "" => 0,
        digits => digits.parse::<u64>().map_err(|_| Error::Overflow)?,
    };
    // Long multiplication from the last digit, which truncates exactly at any length.
    let part = fraction.bytes().rev().fold(0, |carry, digit| {
        (u64::from(digit - b'0') * unit + carry) / 10
    });
    whole
        .checked_mul(unit)
        .and_then(|nanos| nanos.checked_add(part))
        .ok_or(Error::Overflow)
}

fn take_while<'a>(rest: &mut &'a str, wanted: impl Fn(char) -> bool) -> &'a str {
    let (taken, left) = rest.split_at(rest.find(|c| !wanted(c)).unwrap_or(rest.len()));
    *rest = left;
    taken
}

/// Prints a duration as Go's `Duration.String` does: `1m0s`, `1.5ms`, `0s`.
pub fn format(duration: SignedDuration) -> String {
    let sign = if duration.is_negative() { "-" } else { "" };
    let length = duration.unsigned_abs();
    let (seconds, nanos) = (length.as_secs(), u64::from(length.subsec_nanos()));
    let last = || decimal(seconds % 60 * SECOND + nanos, SECOND);
    match (seconds, nanos) {
        (0, 1..MICROSECOND) => format!("{sign}{nanos}ns"),
        (0, MICROSECOND..MILLISECOND) => format!("{sign}{}\u{b5}s", decimal(nanos, MICROSECOND)),
        (0, MILLISECOND..) => format!("{sign}{}ms", decimal(nanos, MILLISECOND)),
        (..60, _) => format!("{sign}{}s", last()),
        (..3600, _) => format!("{sign}{}m{}s", seconds / 60, last()),
        _ => format!("{sign}{}h{}m{}s", seconds / 3600, seconds / 60 % 60, last()),
    }
}

/// `nanos` in a unit that is a power of ten, without trailing zeros.
fn decimal(nanos: u64, unit: u64) -> String {
    let places = unit.ilog10() as usize;
    let text = format!("{}.{:0places$}", nanos / unit, nanos % unit);
    text.trim_end_matches('0').trim_end_matches('.').to_owned()
}

#[cfg(test)]
mod tests {
    use crossplane_fuzz::{Grammar, check};
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn answers_as_go_does() {
        for line in include_str!("../testdata/durations.jsonl").lines() {
            let case: Value = serde_json::from_str(line).unwrap();
            let answer = parse(case["input"]["text"].as_str().unwrap())
                .map(|d| json!({"nanoseconds": d.as_nanos(), "text": format(d)}));
            assert_eq!(answer.ok().as_ref(), case.get("output"), "{}", case["name"]);
        }
    }

    #[test]
    fn parses_what_it_prints() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..5_000 {
            let duration = SignedDuration::from_nanos(rng.i64(..) >> rng.u32(..64));
            assert_eq!(parse(&format(duration)), Ok(duration));
        }
    }

    #[test]
    fn errors_name_the_cause() {
        assert_eq!(parse("-"), Err(Error::MissingNumber));
        assert_eq!(parse("1.2.3s"), Err(Error::Unit));
        assert_eq!(parse("99999999999999999999ns"), Err(Error::Overflow));
        assert_eq!(parse("9223372036854775808ns"), Err(Error::Overflow));
    }

    #[test]
    fn fuzz_a_duration_that_is_read_prints_as_itself() {
        let durations = Grammar {
            samples: &["-1h30m0.5s", "2562047h47m16.854775807s", "1.5µs"],
            words: "0 1 9 . - + ns us ms s m h 2562047",
        };
        check(2_000, |rng| {
            let text = durations.text(rng);
            if let Ok(duration) = parse(&text) {
                assert_eq!(parse(&format(duration)), Ok(duration), "{text:?}");
            }
        });
    }
}

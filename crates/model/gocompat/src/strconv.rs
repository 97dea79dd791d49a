//! Booleans and floats to and from text, as in Go's `strconv`.
//!
//! Decimal integers need nothing here: Rust's `parse::<i64>` accepts the same texts.

use crate::scan::split_sign;

/// No float has more decimal places than this; any further ones are zeros.
const EXACT_PLACES: usize = 1100;

/// Go's `ParseBool`.
pub fn parse_bool(text: &str) -> Option<bool> {
    match text {
        "1" | "t" | "T" | "true" | "True" | "TRUE" => Some(true),
        "0" | "f" | "F" | "false" | "False" | "FALSE" => Some(false),
        _ => None,
    }
}

/// Go's `ParseFloat`, with its hexadecimal form and underscores. Overflow is a failure.
pub fn parse_float(text: &str) -> Option<f64> {
    let text = text.to_ascii_lowercase();
    if text == "nan" {
        return Some(f64::NAN);
    }
    let (negative, unsigned) = split_sign(&text);
    let magnitude = match (unsigned, unsigned.strip_prefix("0x")) {
        ("inf" | "infinity", _) => return text.parse().ok(),
        // The prefix counts as a digit, so that an underscore may follow it.
        (_, Some(hex)) => parse_hex(without_underscores(&format!("0{hex}"), 16)?.get(1..)?)?,
        _ if unsigned.starts_with(['-', '+']) => return None,
        _ => without_underscores(unsigned, 10)?.parse().ok()?,
    };
    magnitude
        .is_finite()
        .then_some(if negative { -magnitude } else { magnitude })
}

/// Drops underscores, which may only stand between two digits.
fn without_underscores(text: &str, radix: u32) -> Option<String> {
    let is_digit = |c: char| c.is_digit(radix);
    let parts: Vec<_> = text.split('_').collect();
    parts
        .iter()
        .zip(parts.iter().skip(1))
        .all(|(left, right)| left.ends_with(is_digit) && right.starts_with(is_digit))
        .then(|| parts.concat())
}

#[expect(clippy::cast_precision_loss, reason = "the cast is the rounding step")]
fn parse_hex(text: &str) -> Option<f64> {
    let (digits, exponent) = text.split_once('p')?;
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    if whole.is_empty() && fraction.is_empty() {
        return None;
    }
    let places = i64::try_from(fraction.len()).ok()?;
    let mut exponent = i64::from(exponent.parse::<i32>().ok()?) - 4 * places;
    let mut mantissa = 0_u64;
    for digit in whole.chars().chain(fraction.chars()) {
        let digit = u64::from(digit.to_digit(16)?);
        if mantissa >> 60 == 0 {
            mantissa = mantissa << 4 | digit;
        } else {
            // Digits beyond a float's precision matter only for breaking a tie.
            mantissa |= u64::from(digit != 0);
            exponent += 4;
        }
    }
    // Scaling in halves keeps each factor in range.
    let exponent = i32::try_from(exponent.clamp(-2000, 2000)).ok()?;
    Some(mantissa as f64 * 2_f64.powi(exponent / 2) * 2_f64.powi(exponent - exponent / 2))
}

/// Go's `FormatFloat` for the verbs `b`, `e`, `f`, `g` and `x`.
///
/// No precision means the fewest digits that identify the value.
pub fn format_float(value: f64, verb: char, precision: Option<usize>) -> String {
    if value.is_nan() {
        return "NaN".to_owned();
    }
    let sign = if value.is_sign_negative() { "-" } else { "" };
    if value.is_infinite() {
        return if value < 0.0 { "-Inf" } else { "+Inf" }.to_owned();
    }
    let value = value.abs();
    let text = match (verb, precision) {
        ('b', _) => {
            let (mantissa, exponent) = binary_parts(value);
            format!("{mantissa}p{exponent:+}")
        }
        ('x', _) => hexadecimal(value, precision),
        ('e', _) => {
            let (digits, exponent) = decimal_parts(value, precision);
            scientific(&digits, exponent)
        }
        ('f', None) => value.to_string(),
        ('f', Some(places)) => {
            let exact = places.min(EXACT_PLACES);
            format!("{value:.exact$}{}", "0".repeat(places - exact))
        }
        _ => general(value, precision),
    };
    format!("{sign}{text}")
}

/// The first digit and `places` more, and the power of ten of the first.
fn decimal_parts(value: f64, places: Option<usize>) -> (String, i32) {
    let text = match places {
        Some(places) => format!("{value:.*e}", places.min(EXACT_PLACES)),
        None => format!("{value:e}"),
    };
    let (mantissa, exponent) = text.split_once('e').unwrap_or_default();
    let zeros = "0".repeat(places.unwrap_or(0).saturating_sub(EXACT_PLACES));
    (
        mantissa.replace('.', "") + &zeros,
        exponent.parse().unwrap_or_default(),
    )
}

fn scientific(digits: &str, exponent: i32) -> String {
    format!("{}e{exponent:+03}", with_point(digits, 1))
}

/// `digits` with a point after the first `whole`, or padded to that many.
fn with_point(digits: &str, whole: usize) -> String {
    match digits.split_at_checked(whole) {
        Some((whole, fraction)) if !fraction.is_empty() => format!("{whole}.{fraction}"),
        _ => format!("{digits:0<whole$}"),
    }
}

fn general(value: f64, precision: Option<usize>) -> String {
    // Further digits would be zeros, which are dropped, so no limit on the output bounds their cost.
    let precision = precision.map(|digits| digits.clamp(1, EXACT_PLACES));
    let (digits, exponent) = decimal_parts(value, precision.map(|digits| digits - 1));
    let digits = digits.trim_end_matches('0');
    let distance = exponent.unsigned_abs() as usize;
    match exponent {
        -4..0 => format!("0.{}{digits}", "0".repeat(distance - 1)),
        0.. if distance < precision.unwrap_or(6) => with_point(digits, distance + 1),
        _ => scientific(digits, exponent),
    }
}

/// The integer and the power of two whose product is `value`.
fn binary_parts(value: f64) -> (u64, i64) {
    let fraction = value.to_bits() & ((1 << 52) - 1);
    match (value.to_bits() >> 52).cast_signed() {
        0 => (fraction, -1074),
        biased => (fraction | 1 << 52, biased - 1075),
    }
}

fn hexadecimal(value: f64, places: Option<usize>) -> String {
    let (mut mantissa, mut exponent) = binary_parts(value);
    if mantissa == 0 {
        exponent = 0;
    } else {
        let shift = mantissa.leading_zeros() - 11;
        mantissa <<= shift;
        exponent += 52 - i64::from(shift);
    }
    if let Some(places @ ..13) = places {
        let dropped = 52 - 4 * places;
        let half_to_even = (1 << (dropped - 1)) - 1 + (mantissa >> dropped & 1);
        mantissa = (mantissa + half_to_even) >> dropped << dropped;
        if mantissa >> 53 == 1 {
            mantissa >>= 1;
            exponent += 1;
        }
    }
    let mut digits = format!("{mantissa:x}").trim_end_matches('0').to_owned();
    digits += &"0".repeat((places.unwrap_or(0) + 1).saturating_sub(digits.len()));
    format!("0x{}p{exponent:+03}", with_point(&digits, 1))
}

#[cfg(test)]
mod tests {
    use crossplane_fuzz::{Grammar, check};

    use super::*;

    #[test]
    fn every_shortest_form_parses_back() {
        let mut rng = fastrand::Rng::with_seed(2);
        for _ in 0..3_000 {
            let value = f64::from_bits(rng.u64(..) >> rng.u32(..16));
            if !value.is_finite() {
                continue;
            }
            for verb in ['e', 'f', 'g', 'x'] {
                let text = format_float(value, verb, None);
                assert_eq!(parse_float(&text), Some(value), "{text}");
            }
        }
    }

    #[test]
    fn precision_rounds_half_to_even() {
        for (value, verb, precision, expected) in [
            (2.5, 'e', 0, "2e+00"),
            (3.5, 'g', 0, "4"),
            (100.0, 'g', 5, "100"),
            (0.0, 'g', 3, "0"),
            (999.9, 'g', 3, "1e+03"),
            (1.5, 'x', 0, "0x1p+01"),
            (1.031_25, 'x', 1, "0x1.0p+00"),
            (0.0, 'x', 2, "0x0.00p+00"),
        ] {
            assert_eq!(format_float(value, verb, Some(precision)), expected);
        }
    }

    #[test]
    fn malformed_floats_are_refused() {
        for text in [
            "", "--1", "+-1", "_1", "1_", "1__0", "1_.0", "0xp1", "0x1p", "0x1p9999",
        ] {
            assert_eq!(parse_float(text), None, "{text}");
        }
    }

    #[test]
    fn zeros_that_are_dropped_are_never_made() {
        assert_eq!(format_float(0.5, 'g', Some(usize::MAX)), "0.5");
    }

    #[test]
    fn fuzz_a_float_that_is_read_prints_as_itself() {
        let floats = Grammar {
            samples: &["-1_000.25e-3", "0x1.8p+1023", "0x0.0000000000001p-1022"],
            words: "0x 0 1 9 f . _ e p + - inf 308 1074",
        };
        check(2_000, |rng| {
            let text = floats.text(rng);
            if let Some(value) = parse_float(&text).filter(|it| !it.is_nan()) {
                let printed = format_float(value, 'g', None);
                assert_eq!(parse_float(&printed), Some(value), "{text:?}");
            }
        });
    }
}

//! Kubernetes quantities, such as `100m` and `1.5Gi`.

use crate::scan::{split_digits, split_sign};

/// Quantities are rounded up to this power of ten.
const NANO: i64 = -9;

/// A text that is not a quantity.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("expected a quantity such as 100m, 2 or 1.5Gi")]
pub struct Error;

#[derive(Clone, Copy)]
enum Suffix {
    PowerOfTen(i64),
    PowerOfTwo(u32),
}

/// Parses a quantity and returns the float that Kubernetes approximates it by.
///
/// That is not always the nearest float: `0.3` gives `0.30000000000000004`. Kubernetes holds an
/// integer and a power of ten and multiplies them as floats, so the result depends on how it splits
/// the number. Such results are in live resources, so the split here is the same.
pub fn approximate(text: &str) -> Result<f64, Error> {
    if text.is_empty() {
        return Err(Error);
    }
    let (negative, rest) = split_sign(text);
    let (whole, rest) = split_digits(rest);
    let (fraction, rest) = rest.strip_prefix('.').map_or(("", rest), split_digits);
    let whole = match whole.trim_start_matches('0') {
        "" => "0",
        digits => digits,
    };
    let digits = format!("{whole}{fraction}");
    let places = i64::try_from(fraction.len()).map_err(|_| Error)?;
    let magnitude = match suffix(rest).ok_or(Error)? {
        Suffix::PowerOfTen(power) if digits.len() <= 18 && power - places >= NANO => {
            scaled(&digits, 0) * power_of_ten(power - places)
        }
        Suffix::PowerOfTen(power) => by_nanos(&digits, power - places),
        Suffix::PowerOfTwo(power) if places == 0 && digits.len() + power as usize * 3 / 10 < 15 => {
            scaled(&doubled(&digits, power), 0)
        }
        Suffix::PowerOfTwo(power) => {
            let digits = doubled(&digits, power);
            let cap = 2_f64.powi(63);
            if scaled(&digits, -places) >= cap {
                cap
            } else {
                by_nanos(&digits, -places)
            }
        }
    };
    Ok(if negative && magnitude > 0.0 {
        -magnitude
    } else {
        magnitude
    })
}

fn suffix(text: &str) -> Option<Suffix> {
    const DECIMAL: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
    const BINARY: [&str; 6] = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
    if let Some((_, power)) = DECIMAL
        .into_iter()
        .zip((NANO..).step_by(3))
        .find(|s| s.0 == text)
    {
        return Some(Suffix::PowerOfTen(power));
    }
    if let Some((_, power)) = BINARY
        .into_iter()
        .zip((10..).step_by(10))
        .find(|s| s.0 == text)
    {
        return Some(Suffix::PowerOfTwo(power));
    }
    let power: i32 = text.strip_prefix(['e', 'E'])?.parse().ok()?;
    Some(Suffix::PowerOfTen(power.into()))
}

/// The float nearest to `digits` times ten to the `power`.
fn scaled(digits: &str, power: i64) -> f64 {
    format!("0{digits}e{power}").parse().unwrap_or_default()
}

/// Go's `math.Pow10`, which is a product or quotient of table entries.
fn power_of_ten(power: i64) -> f64 {
    if power < 0 {
        1.0 / scaled("1", -power)
    } else {
        scaled("1", power / 32 * 32) * scaled("1", power % 32)
    }
}

/// The value by way of a whole number of billionths, rounded up.
fn by_nanos(digits: &str, power: i64) -> f64 {
    let nanos = match usize::try_from(NANO - power) {
        Err(_) => scaled(digits, power - NANO),
        Ok(excess) => {
            let (kept, dropped) = digits.split_at(digits.len().saturating_sub(excess));
            let carry = dropped.bytes().any(|digit| digit != b'0');
            scaled(&multiply_add(kept, 1, carry.into()), 0)
        }
    };
    nanos * power_of_ten(NANO)
}

fn doubled(digits: &str, times: u32) -> String {
    multiply_add(digits, 1 << times, 0)
}

/// Long multiplication of a decimal number of any length.
fn multiply_add(digits: &str, factor: u128, mut carry: u128) -> String {
    let mut low = Vec::with_capacity(digits.len());
    for digit in digits.bytes().rev() {
        carry += u128::from(digit - b'0') * factor;
        low.push(char::from(b'0' + (carry % 10) as u8));
        carry /= 10;
    }
    carry
        .to_string()
        .chars()
        .chain(low.into_iter().rev())
        .collect()
}

#[cfg(test)]
mod tests {
    use crossplane_fuzz::{Grammar, check};

    use super::*;

    #[test]
    fn huge_exponents_cost_nothing() {
        assert_eq!(approximate("1e-2000000000"), Ok(1e-9));
        assert_eq!(
            approximate("1234567890123456789e2000000000"),
            Ok(f64::INFINITY)
        );
    }

    #[test]
    fn stays_within_rounding_of_the_true_value() {
        let mut rng = fastrand::Rng::with_seed(4);
        for _ in 0..2_000 {
            let number = format!("{}.{}", rng.u32(1..100_000), rng.u32(..1_000));
            for (suffix, factor) in [("m", 1e-3), ("", 1.0), ("G", 1e9), ("Mi", 1_048_576.0)] {
                let exact = number.parse::<f64>().unwrap() * factor;
                let ratio = approximate(&format!("{number}{suffix}")).unwrap() / exact;
                assert!((ratio - 1.0).abs() < 1e-14, "{number}{suffix}");
            }
        }
    }

    #[test]
    fn fuzz_a_minus_changes_only_the_sign() {
        let quantities = Grammar {
            samples: &["100m", "1.5Gi", "12e-3", "9223372036854775807.5Ei"],
            words: "0 1 9 . - + e E n m k Ki Ei 000000000",
        };
        check(2_000, |rng| {
            let text = quantities.text(rng);
            // Zero times a power that overflows is NaN in Kubernetes too.
            if let Ok(amount) = approximate(&text)
                && !amount.is_nan()
                && !text.starts_with(['-', '+'])
            {
                assert!(amount >= 0.0, "{text:?}");
                assert_eq!(approximate(&format!("-{text}")), Ok(-amount), "{text:?}");
            }
        });
    }
}

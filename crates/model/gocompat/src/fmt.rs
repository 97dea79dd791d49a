//! Go's `fmt.Sprintf` over decoded JSON.
//!
//! Go answers a wrong verb or a missing argument with text such as `%!d(string=x)`, not with an
//! error. That text may be part of a live resource's name, so it is reproduced exactly.
//!
//! This file reads the format; `operand` prints one argument.

mod operand;
mod output;

use self::operand::Spec;
use self::output::Output;
pub use self::output::{MAX_OUTPUT, TooLong};
use crate::Any;
use crate::scan::{eat, next_char, split_digits};

/// Go's own bound on a width, precision or argument number.
const MAX_NUMBER: usize = 1_000_000;

/// Formats `args`. The result is UTF-8 if they are.
pub fn sprintf(format: &str, args: &[Any]) -> Result<Vec<u8>, TooLong> {
    let mut printer = Printer {
        rest: format,
        after_last_bracket: format.rsplit(']').next().map_or(0, str::len),
        args,
        next: 0,
        reordered: false,
        bad_index: false,
        out: Output::default(),
    };
    while let Some((text, rest)) = printer.rest.split_once('%') {
        printer.out.push(text)?;
        printer.rest = rest;
        printer.directive()?;
    }
    printer.out.push(printer.rest)?;
    printer.unused_arguments()?;
    Ok(printer.out.0)
}

/// What `%v` prints for a value.
pub fn display(value: &Any) -> Result<Vec<u8>, TooLong> {
    sprintf("%v", std::slice::from_ref(value))
}

struct Printer<'a> {
    rest: &'a str,
    /// How much of the format follows its last `]`, so that no unclosed `[` costs a search.
    after_last_bracket: usize,
    args: &'a [Any],
    next: usize,
    /// Some directive chose its argument, so unused ones are not reported.
    reordered: bool,
    /// The current directive chose its argument wrongly.
    bad_index: bool,
    out: Output,
}

impl Printer<'_> {
    /// Reads and prints what follows one `%`.
    fn directive(&mut self) -> Result<(), TooLong> {
        self.bad_index = false;
        let mut spec = self.flags();
        let mut indexed = self.width(&mut spec)?;
        if self.rest != "." && eat(&mut self.rest, ".") {
            self.bad_index |= indexed;
            indexed = self.precision(&mut spec)?;
        }
        if !indexed {
            self.index();
        }
        match (next_char(&mut self.rest), self.args.get(self.next)) {
            (None, _) => self.out.push("%!(NOVERB)"),
            (Some('%'), _) => self.out.push("%"),
            (Some(verb), _) if self.bad_index => self.out.push(format!("%!{verb}(BADINDEX)")),
            (Some(verb), None) => self.out.push(format!("%!{verb}(MISSING)")),
            (Some(verb), Some(arg)) => {
                self.next += 1;
                spec.print(verb, arg, &mut self.out)
            }
        }
    }

    fn flags(&mut self) -> Spec {
        let rest = self.rest.trim_start_matches(['#', '0', '+', '-', ' ']);
        let flags = self.rest.strip_suffix(rest).unwrap_or_default();
        self.rest = rest;
        Spec {
            alternate: flags.contains('#'),
            zero: flags.contains('0'),
            plus: flags.contains('+'),
            left: flags.contains('-'),
            space: flags.contains(' '),
            ..Spec::default()
        }
    }

    /// Returns whether an `[n]` was read that is left for the verb.
    fn width(&mut self, spec: &mut Spec) -> Result<bool, TooLong> {
        let indexed = self.index();
        if !eat(&mut self.rest, "*") {
            let width = self.number();
            self.bad_index |= indexed && width.is_some();
            spec.width = width.unwrap_or(0);
            return Ok(indexed);
        }
        match self.number_argument() {
            Some(width) => {
                spec.width = width.unsigned_abs();
                spec.left |= width < 0;
            }
            None => self.out.push("%!(BADWIDTH)")?,
        }
        Ok(false)
    }

    /// Returns whether an `[n]` was read that is left for the verb.
    fn precision(&mut self, spec: &mut Spec) -> Result<bool, TooLong> {
        let indexed = self.index();
        if !eat(&mut self.rest, "*") {
            spec.precision = Some(self.number().unwrap_or(0));
            return Ok(indexed);
        }
        spec.precision = self.number_argument().and_then(|n| usize::try_from(n).ok());
        if spec.precision.is_none() {
            self.out.push("%!(BADPREC)")?;
        }
        Ok(false)
    }

    /// Reads an `[n]` that chooses the next argument, and returns whether it was well formed.
    fn index(&mut self) -> bool {
        if !eat(&mut self.rest, "[") {
            return false;
        }
        self.reordered = true;
        let closed = self.rest.len() > self.after_last_bracket.max(1);
        let number = closed
            .then(|| self.rest.split_once(']'))
            .flatten()
            .and_then(|(inside, rest)| {
                self.rest = rest;
                split_digits(inside)
                    .1
                    .is_empty()
                    .then(|| parse_number(inside))?
            });
        match number {
            Some(position @ 1..) if position <= self.args.len() => self.next = position - 1,
            _ => self.bad_index = true,
        }
        number.is_some()
    }

    fn number(&mut self) -> Option<usize> {
        let (digits, rest) = split_digits(self.rest);
        let number = parse_number(digits);
        // Go abandons the format at a number that is too large.
        self.rest = if number.is_none() && !digits.is_empty() {
            ""
        } else {
            rest
        };
        number
    }

    /// Takes the next argument as the value of a `*`.
    fn number_argument(&mut self) -> Option<isize> {
        let arg = self.args.get(self.next)?;
        self.next += 1;
        match arg {
            Any::Int(n) => isize::try_from(*n)
                .ok()
                .filter(|n| n.unsigned_abs() <= MAX_NUMBER),
            _ => None,
        }
    }

    fn unused_arguments(&mut self) -> Result<(), TooLong> {
        let unused = self.args.get(self.next..).unwrap_or_default();
        if self.reordered || unused.is_empty() {
            return Ok(());
        }
        for (i, arg) in unused.iter().enumerate() {
            self.out.push(if i == 0 { "%!(EXTRA " } else { ", " })?;
            Spec::default().typed(arg, &mut self.out)?;
        }
        self.out.push(")")
    }
}

/// Go checks its bound before it takes in each digit, so the last digit may exceed it.
fn parse_number(digits: &str) -> Option<usize> {
    digits
        .parse()
        .ok()
        .filter(|number| number / 10 <= MAX_NUMBER)
}

#[cfg(test)]
mod tests {
    use crossplane_fuzz::{Grammar, check};
    use serde_json::json;

    use super::*;

    #[test]
    fn bytes_that_are_not_text_pass_through() {
        let args = [Any::String(vec![0xff, b'a'])];
        assert_eq!(
            sprintf("%[1]x %[1]q %3[1]s", &args).unwrap(),
            b"ff61 \"\\xffa\"  \xffa"
        );
    }

    #[test]
    fn output_is_bounded() {
        let many = Any::List(vec![Any::Int(1); 100_000]);
        assert!(sprintf("%999999d", &[many]).is_err());
        assert_eq!(
            sprintf("%.999999f", &[Any::Float(0.5)]).unwrap().len(),
            1_000_001
        );
        assert_eq!(sprintf("%99999999999d", &[]).unwrap(), b"%!(NOVERB)");
    }

    #[test]
    fn the_limit_on_output_is_exact() {
        let padded = |width: usize| sprintf(&format!("%{width}s"), &["x".into()]);
        assert_eq!(padded(MAX_OUTPUT).unwrap().len(), MAX_OUTPUT);
        assert_eq!(padded(MAX_OUTPUT + 1), Err(TooLong(MAX_OUTPUT + 1)));
    }

    #[test]
    fn fuzz_any_format_over_text_gives_text() {
        let formats = Grammar {
            samples: &["%s-%05d", "%[2]*.[1]*[3]f", "%#+v %-8.3q", "% #x %#.4g %#U"],
            words: "% % % % [ ] [1] * . # + - 0 1 2 3 v d s q x X c U b e f g t T",
        };
        let args = json!([-3, "é日", -1.5e-9, i64::MIN, null, {"k": [true, 0.0]}]);
        check(5_000, |rng| {
            let args = args.as_array().unwrap().iter().map(Any::from_object);
            let mut args: Vec<_> = args.collect();
            rng.shuffle(&mut args);
            let format = formats.text(rng);
            match sprintf(&format, &args) {
                Ok(text) => assert!(str::from_utf8(&text).is_ok(), "{format:?}"),
                Err(TooLong(length)) => assert!(length > MAX_OUTPUT, "{format:?}"),
            }
        });
    }
}

//! Prints one argument under one verb.

use super::output::{Output, TooLong};
use crate::Any;
use crate::strconv::format_float;
use crate::strings::{is_print, runes};

/// The flags, width and precision of a directive.
#[derive(Clone, Copy, Default)]
#[expect(clippy::struct_excessive_bools, reason = "the flags are independent")]
pub(super) struct Spec {
    pub alternate: bool,
    pub zero: bool,
    pub plus: bool,
    pub left: bool,
    pub space: bool,
    /// `%#v`, which prints a value as Go source.
    pub source: bool,
    pub width: usize,
    pub precision: Option<usize>,
}

impl Spec {
    pub fn print(mut self, verb: char, arg: &Any, out: &mut Output) -> Result<(), TooLong> {
        if matches!(verb, 'v' | 'w') {
            self.source = std::mem::take(&mut self.alternate);
            self.plus = false;
        }
        match (verb, arg) {
            ('T' | 'v', Any::Nil) => out.push(self.pad("<nil>")),
            ('T', _) => out.push(self.pad(self.truncate(arg.go_type().as_bytes()))),
            ('p' | 'w', _) | (_, Any::Nil) => self.wrong_verb(verb, arg, out),
            _ => self.value(verb, arg, out),
        }
    }

    /// Prints `type=value`, as Go does where it complains.
    pub fn typed(self, arg: &Any, out: &mut Output) -> Result<(), TooLong> {
        out.push(arg.go_type())?;
        if *arg == Any::Nil {
            return Ok(());
        }
        out.push("=")?;
        self.value('v', arg, out)
    }

    fn wrong_verb(self, verb: char, arg: &Any, out: &mut Output) -> Result<(), TooLong> {
        out.push(format!("%!{verb}("))?;
        self.typed(arg, out)?;
        out.push(")")
    }

    /// The verb applies to each scalar in a collection, keys included.
    fn value(self, verb: char, arg: &Any, out: &mut Output) -> Result<(), TooLong> {
        let text = match arg {
            Any::Nil if self.source => Some("interface {}(nil)".into()),
            Any::Nil => Some("<nil>".into()),
            Any::Bool(truth) => matches!(verb, 't' | 'v').then(|| self.pad(truth.to_string())),
            Any::Int(n) => self.integer(verb, *n),
            Any::Float(n) => self.float(verb, *n),
            Any::String(bytes) => self.string(verb, bytes),
            Any::List(items) => {
                return self.collection(verb, arg, items.iter().map(|item| (None, item)), out);
            }
            Any::Map(map) => {
                return self.collection(verb, arg, map.iter().map(|(k, v)| (Some(k), v)), out);
            }
        };
        match text {
            Some(text) => out.push(text),
            None => self.wrong_verb(verb, arg, out),
        }
    }

    fn collection<'a>(
        self,
        verb: char,
        whole: &Any,
        entries: impl Iterator<Item = (Option<&'a String>, &'a Any)>,
        out: &mut Output,
    ) -> Result<(), TooLong> {
        let [name, open, separator, close] = match whole {
            _ if self.source => [whole.go_type(), "{", ", ", "}"],
            Any::Map(_) => ["map", "[", " ", "]"],
            _ => ["", "[", " ", "]"],
        };
        out.push(name)?;
        out.push(open)?;
        for (i, (key, value)) in entries.enumerate() {
            if i > 0 {
                out.push(separator)?;
            }
            if let Some(key) = key {
                self.value(verb, &key.as_str().into(), out)?;
                out.push(":")?;
            }
            self.value(verb, value, out)?;
        }
        out.push(close)
    }

    fn integer(self, verb: char, n: i64) -> Option<Vec<u8>> {
        let character = u32::try_from(n).ok().and_then(char::from_u32);
        let or_replacement = character.unwrap_or(char::REPLACEMENT_CHARACTER).to_string();
        let magnitude = n.unsigned_abs();
        let (digits, prefix) = match verb {
            'd' | 'v' => (magnitude.to_string(), ""),
            'b' => (format!("{magnitude:b}"), "0b"),
            'o' | 'O' => (format!("{magnitude:o}"), "0"),
            'x' => (format!("{magnitude:x}"), "0x"),
            'X' => (format!("{magnitude:X}"), "0X"),
            'c' => return Some(self.pad(or_replacement)),
            'q' => return Some(self.pad(quote(or_replacement.as_bytes(), '\'', self.plus))),
            'U' => {
                let code = zero_fill(&format!("{n:X}"), self.precision.unwrap_or(0).max(4));
                return Some(self.pad_with_spaces(match character {
                    Some(c) if self.alternate && is_print(c) => format!("U+{code} '{c}'"),
                    _ => format!("U+{code}"),
                }));
            }
            _ => return None,
        };
        let sign = self.sign(n < 0);
        let digits = match self.precision {
            Some(0) if n == 0 => return Some(self.pad_with_spaces("")),
            Some(least) => zero_fill(&digits, least),
            None => self.zero_fill_after(sign, &digits),
        };
        let wanted = self.alternate && !(prefix == "0" && digits.starts_with('0'));
        let prefix = if wanted { prefix } else { "" };
        let octal = if verb == 'O' { "0o" } else { "" };
        Some(self.pad_with_spaces(format!("{sign}{octal}{prefix}{digits}")))
    }

    fn float(self, verb: char, n: f64) -> Option<Vec<u8>> {
        let (style, precision) = match verb {
            'v' => ('g', self.precision),
            'b' | 'g' | 'G' | 'x' | 'X' => (verb.to_ascii_lowercase(), self.precision),
            'e' | 'E' | 'f' | 'F' => (verb.to_ascii_lowercase(), self.precision.or(Some(6))),
            _ => return None,
        };
        let sign = self.sign(n.is_sign_negative() && !n.is_nan());
        if !n.is_finite() {
            let sign = if sign.is_empty() && n.is_infinite() {
                "+"
            } else {
                sign
            };
            let name = if n.is_nan() { "NaN" } else { "Inf" };
            return Some(self.pad_with_spaces(format!("{sign}{name}")));
        }
        let mut text = format_float(n.abs(), style, precision);
        if self.alternate && style != 'b' {
            let significant = if style == 'g' || verb == 'x' {
                precision.unwrap_or(6)
            } else {
                0
            };
            text = with_trailing_zeros(&text, if style == 'x' { 'p' } else { 'e' }, significant);
        }
        if verb.is_ascii_uppercase() {
            text.make_ascii_uppercase();
        }
        Some(self.pad_with_spaces(format!("{sign}{}", self.zero_fill_after(sign, &text))))
    }

    fn string(self, verb: char, bytes: &[u8]) -> Option<Vec<u8>> {
        let text = self.truncate(bytes);
        Some(match verb {
            'q' if self.alternate && can_backquote(text) => self.pad([b"`", text, b"`"].concat()),
            'q' => self.pad(quote(text, '"', self.plus)),
            'v' if self.source => self.pad(quote(text, '"', false)),
            's' | 'v' => self.pad(text),
            'x' => self.pad(self.hex(bytes)),
            'X' => self.pad(self.hex(bytes).to_ascii_uppercase()),
            _ => return None,
        })
    }

    fn hex(self, bytes: &[u8]) -> String {
        let mut text = String::new();
        for (i, byte) in bytes
            .iter()
            .take(self.precision.unwrap_or(usize::MAX))
            .enumerate()
        {
            let gap = if self.space && i > 0 { " " } else { "" };
            let prefix = if self.alternate && (self.space || i == 0) {
                "0x"
            } else {
                ""
            };
            text.extend([gap, prefix, &format!("{byte:02x}")]);
        }
        text
    }

    fn sign(self, negative: bool) -> &'static str {
        match (negative, self.plus, self.space) {
            (true, ..) => "-",
            (_, true, _) => "+",
            (.., true) => " ",
            _ => "",
        }
    }

    /// The zeros of the `0` flag go between a number's sign and its digits.
    fn zero_fill_after(self, sign: &str, digits: &str) -> String {
        let width = if self.zero && !self.left {
            self.width
        } else {
            0
        };
        zero_fill(digits, width.saturating_sub(sign.len()))
    }

    /// The first `precision` characters.
    fn truncate(self, bytes: &[u8]) -> &[u8] {
        let Some(count) = self.precision else {
            return bytes;
        };
        // No character is longer than four bytes, so the rest need not be decoded.
        let head = bytes.get(..count * 4).unwrap_or(bytes);
        let length = runes(head)
            .take(count)
            .map(|rune| rune.map_or(1, char::len_utf8))
            .sum();
        bytes.get(..length).unwrap_or(bytes)
    }

    fn pad(self, text: impl AsRef<[u8]>) -> Vec<u8> {
        let text = text.as_ref();
        let missing = self.width - runes(text).take(self.width).count();
        if self.left {
            [text, &b" ".repeat(missing)].concat()
        } else {
            [&if self.zero { b"0" } else { b" " }.repeat(missing), text].concat()
        }
    }

    fn pad_with_spaces(self, text: impl AsRef<[u8]>) -> Vec<u8> {
        Self {
            zero: false,
            ..self
        }
        .pad(text)
    }
}

/// Rust's own padding cannot be used: it panics on a width above 65,535.
fn zero_fill(digits: &str, width: usize) -> String {
    "0".repeat(width.saturating_sub(digits.len())) + digits
}

/// The `#` flag on a float: always a point, and at least `significant` digits.
fn with_trailing_zeros(text: &str, exponent_mark: char, significant: usize) -> String {
    let (mantissa, exponent) = text.split_at(text.find(exponent_mark).unwrap_or(text.len()));
    let present = match mantissa {
        "0" => 1,
        _ => mantissa.replace('.', "").trim_start_matches('0').len(),
    };
    let point = if mantissa.contains('.') { "" } else { "." };
    format!(
        "{mantissa}{point}{}{exponent}",
        "0".repeat(significant.saturating_sub(present))
    )
}

fn can_backquote(bytes: &[u8]) -> bool {
    let fits = |c: char| c == '\t' || !(c.is_ascii_control() || c == '`' || c == '\u{feff}');
    runes(bytes).all(|rune| rune.is_ok_and(fits))
}

/// A Go string or character literal.
fn quote(bytes: &[u8], mark: char, ascii_only: bool) -> String {
    let escaped = runes(bytes).map(|rune| match rune {
        Err(byte) => format!("\\x{byte:02x}"),
        Ok(c) if c == mark || c == '\\' => format!("\\{c}"),
        Ok(c) if is_print(c) && (c.is_ascii() || !ascii_only) => c.to_string(),
        Ok('\u{7}') => "\\a".to_owned(),
        Ok('\u{8}') => "\\b".to_owned(),
        Ok('\t') => "\\t".to_owned(),
        Ok('\n') => "\\n".to_owned(),
        Ok('\u{b}') => "\\v".to_owned(),
        Ok('\u{c}') => "\\f".to_owned(),
        Ok('\r') => "\\r".to_owned(),
        Ok(c @ ..='\u{7f}') => format!("\\x{:02x}", u32::from(c)),
        Ok(c @ ..='\u{ffff}') => format!("\\u{:04x}", u32::from(c)),
        Ok(c) => format!("\\U{:08x}", u32::from(c)),
    });
    format!("{mark}{}{mark}", escaped.collect::<String>())
}

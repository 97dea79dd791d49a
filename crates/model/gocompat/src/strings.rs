//! Go's view of text: bytes that are usually UTF-8, and case mappings of one character to one.

use std::sync::LazyLock;

use regex::Regex;

use crate::regexp::fixed;

/// Each character in turn, or the byte that does not begin one.
pub(crate) fn runes(bytes: &[u8]) -> impl Iterator<Item = Result<char, u8>> {
    bytes.utf8_chunks().flat_map(|chunk| {
        let invalid = chunk.invalid().iter().copied().map(Err);
        chunk.valid().chars().map(Ok).chain(invalid)
    })
}

/// Decodes UTF-8 with one U+FFFD for each invalid byte, where Rust would merge a run of them.
pub fn to_text(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text += chunk.valid();
        text.extend(chunk.invalid().iter().map(|_| char::REPLACEMENT_CHARACTER));
    }
    text
}

/// Go's `strings.ToUpper`, which leaves `ß` alone rather than lengthen the text.
pub fn to_upper(text: &str) -> String {
    let upper = |c: char| {
        let mut full = c.to_uppercase();
        // Greek letters with an iota below have a one-letter capital beside the two-letter one.
        let single = match c {
            '\u{1f80}'..='\u{1f87}' | '\u{1f90}'..='\u{1f97}' | '\u{1fa0}'..='\u{1fa7}' => {
                char::from_u32(u32::from(c) + 8)
            }
            '\u{1fb3}' | '\u{1fc3}' | '\u{1ff3}' => char::from_u32(u32::from(c) + 9),
            _ if full.len() == 1 => full.next(),
            _ => None,
        };
        single.unwrap_or(c)
    };
    text.chars().map(upper).collect()
}

/// Go's `strings.ToLower`, which has no special form for a final sigma.
pub fn to_lower(text: &str) -> String {
    text.chars()
        .filter_map(|c| c.to_lowercase().next())
        .collect()
}

/// Go's `unicode.IsLetter`. Rust's `is_alphabetic` also takes in marks and numerals.
pub(crate) fn is_letter(c: char) -> bool {
    static LETTER: LazyLock<Regex> = LazyLock::new(|| fixed(r"\pL"));
    c.is_ascii_alphabetic() || (!c.is_ascii() && LETTER.is_match(c.encode_utf8(&mut [0; 4])))
}

/// Go's `unicode.IsPrint`.
pub(crate) fn is_print(c: char) -> bool {
    static PRINT: LazyLock<Regex> = LazyLock::new(|| fixed(r"[\pL\pM\pN\pP\pS]"));
    matches!(c, ' '..='~') || (!c.is_ascii() && PRINT.is_match(c.encode_utf8(&mut [0; 4])))
}

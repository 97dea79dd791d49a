//! Takes pieces off the front of a text, for the parsers.

/// Splits off the ASCII digits that `text` starts with.
pub(crate) fn split_digits(text: &str) -> (&str, &str) {
    text.split_at(text.bytes().take_while(u8::is_ascii_digit).count())
}

/// Splits off a leading sign: whether it is a minus, and the rest.
pub(crate) fn split_sign(text: &str) -> (bool, &str) {
    (
        text.starts_with('-'),
        text.strip_prefix(['-', '+']).unwrap_or(text),
    )
}

/// Removes `prefix` from the front of `rest` if it is there.
pub(crate) fn eat(rest: &mut &str, prefix: &str) -> bool {
    rest.strip_prefix(prefix).map(|left| *rest = left).is_some()
}

/// Removes and returns the first character of `rest`.
pub(crate) fn next_char(rest: &mut &str) -> Option<char> {
    let mut chars = rest.chars();
    let first = chars.next();
    *rest = chars.as_str();
    first
}

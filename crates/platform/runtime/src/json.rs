//! Reading JSON that may be nested deeply.

use serde::de::{DeserializeOwned, Error as _};

/// serde_json stops at 128 levels. Whatever we let be written must be readable again, with the
/// levels that `managedFields` adds, or its object could not even be mended.
const DEEPEST_NESTING: usize = 320;

/// Parses what the API server has stored, which may be nested deeper than serde_json allows.
pub fn parse<T: DeserializeOwned>(json: &[u8]) -> serde_json::Result<T> {
    // Nearly everything is shallow, and is spared the count.
    match serde_json::from_slice(json) {
        Err(error) if error.is_syntax() => {}
        outcome => return outcome,
    }
    if nesting(json) > DEEPEST_NESTING {
        let problem = format!("it is nested deeper than the limit of {DEEPEST_NESTING} levels");
        return Err(serde_json::Error::custom(problem));
    }
    let mut unbounded = serde_json::Deserializer::from_slice(json);
    unbounded.disable_recursion_limit();
    let value = T::deserialize(&mut unbounded)?;
    unbounded.end().map(|()| value)
}

/// How deeply the objects and lists of a text are nested, found without parsing it.
pub fn nesting(json: &[u8]) -> usize {
    depths(json).max().unwrap_or_default()
}

/// The text with `null` in the place of each object or list that is nested too deeply to [`parse`].
pub(crate) fn truncate(json: &[u8]) -> Vec<u8> {
    let (mut kept, mut was_too_deep) = (Vec::new(), false);
    for (byte, depth) in json.iter().zip(depths(json)) {
        let is_too_deep = depth > DEEPEST_NESTING;
        match (was_too_deep, is_too_deep) {
            (_, false) => kept.push(*byte),
            (false, true) => kept.extend(b"null"),
            (true, true) => {}
        }
        was_too_deep = is_too_deep;
    }
    kept
}

/// For each byte, how many objects and lists it is part of.
fn depths(json: &[u8]) -> impl Iterator<Item = usize> {
    let (mut depth, mut in_string, mut is_escaped) = (0_usize, false, false);
    json.iter().map(move |byte| {
        let before = depth;
        match (in_string, byte) {
            _ if is_escaped => is_escaped = false,
            (_, b'"') => in_string = !in_string,
            (true, b'\\') => is_escaped = true,
            (false, b'{' | b'[') => depth += 1,
            (false, b'}' | b']') => depth = depth.saturating_sub(1),
            _ => {}
        }
        depth.max(before)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn truncating_keeps_all_that_is_within_the_limit() {
        let within = |inner: &str| {
            let levels = DEEPEST_NESTING - 1;
            let (open, close) = ("[".repeat(levels), "]".repeat(levels));
            format!(r#"{{"a":"[\"{{","b":{open}{inner}{close},"c":1}}"#)
        };
        let truncated = truncate(within(r#"1,{"x":["]"]},[],2"#).as_bytes());
        assert_eq!(truncated, within("1,null,null,2").as_bytes());
        assert!(parse::<serde_json::Value>(&truncated).is_ok());
    }

    #[test]
    fn nesting_is_read_up_to_our_own_limit() {
        for (levels, is_read) in [(200, true), (DEEPEST_NESTING, true), (100_000, false)] {
            let json = "[".repeat(levels) + &"]".repeat(levels);
            assert_eq!(
                parse::<serde_json::Value>(json.as_bytes()).is_ok(),
                is_read,
                "{levels}"
            );
        }
    }
}

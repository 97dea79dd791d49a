//! Parsing JSON that no signature has vouched for yet.

use serde::de::DeserializeOwned;

use crate::signature::error::Rejection;

/// In units of about 100 bytes of memory.
const LARGEST_TREE: usize = 2_000_000;

pub(crate) fn parse<T: DeserializeOwned>(part: &'static str, json: &[u8]) -> Result<T, Rejection> {
    // Trees are built before any signature is checked, and an object in one takes 700 bytes.
    let openers = json.iter().filter(|it| matches!(it, b'{' | b'['));
    let commas = json.iter().filter(|it| matches!(it, b',' | b':'));
    if openers.count() * 8 + commas.count() > LARGEST_TREE {
        return Err(Rejection::malformed(part, &"it has too many values"));
    }
    serde_json::from_slice(json).map_err(|error| Rejection::malformed(part, &error))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn json_that_would_take_too_much_memory_is_refused_unread() {
        let objects = |count| format!("[{}{{}}]", "{},".repeat(count));
        let read = |count| parse::<serde::de::IgnoredAny>("statement", objects(count).as_bytes());
        assert!(read(1000).is_ok());
        assert!(
            read(LARGEST_TREE / 8)
                .unwrap_err()
                .to_string()
                .contains("too many values")
        );
    }
}

//! Names for objects that nobody named.

mod rule;

use sha2::{Digest, Sha256};

pub use self::rule::{BadName, Rule};

/// Kubernetes' own choice: without vowels, a suffix spells no word.
const ALPHABET: &[u8] = b"bcdfghjklmnpqrstvwxz2456789";
const SUFFIX_LENGTH: usize = 5;
/// A name may also have to serve as a label's value.
const LONGEST_NAME: usize = 63;
const ATTEMPTS: u8 = 10;

/// The names to try, in order, for the child `role` of the object with `owner_uid`.
///
/// They look like those of `generateName`, but are the same every time. So a leader that died
/// halfway and its successor create one object between them, whatever each had seen.
pub fn candidates(stem: &str, owner_uid: &str, role: &str) -> Vec<String> {
    let mut prefix = format!("{stem}-");
    prefix.truncate(prefix.floor_char_boundary(LONGEST_NAME - SUFFIX_LENGTH));
    let name = |attempt| {
        let hash = Sha256::new()
            .chain_update([attempt])
            .chain_update(owner_uid)
            .chain_update(role)
            .finalize();
        let letter = |byte: &u8| char::from(ALPHABET[usize::from(*byte) % ALPHABET.len()]);
        prefix
            .chars()
            .chain(hash.iter().take(SUFFIX_LENGTH).map(letter))
            .collect()
    };
    (0..ATTEMPTS).map(name).collect()
}

/// Whether one of those names could end so.
pub fn is_suffix(text: &str) -> bool {
    text.len() == SUFFIX_LENGTH && text.bytes().all(|it| ALPHABET.contains(&it))
}

/// Whether a name has the form of those that are generated from a stem, by us or by upstream.
pub fn is_generated(stem: &str, name: &str) -> bool {
    let samples = candidates(stem, "", "");
    let prefix = samples
        .first()
        .and_then(|it| it.get(..it.len() - SUFFIX_LENGTH));
    (prefix.and_then(|it| name.strip_prefix(it))).is_some_and(is_suffix)
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn names_repeat_for_one_child_and_differ_between_children() {
        assert_eq!(
            candidates("db", "uid", "disk"),
            candidates("db", "uid", "disk")
        );
        let all = [("uid", "disk"), ("uid", "server"), ("other", "disk")]
            .map(|(uid, role)| candidates("db", uid, role));
        assert_eq!(all.iter().flatten().collect::<HashSet<_>>().len(), 30);
        assert!(
            all.iter()
                .flatten()
                .all(|name| name.starts_with("db-") && name.len() == 8)
        );
    }

    #[test]
    fn a_long_stem_is_cut_to_fit_a_label() {
        assert!(
            candidates(&"x".repeat(63), "uid", "")
                .iter()
                .all(|name| name.len() == 63)
        );
    }
}

//! Which image a revision is of, when its package names a tag that may move.
//!
//! Upstream records that only in the revision's name, and from v2.4 on as a hash that cannot be
//! undone. Such a name can still confirm a digest, which is then kept in an annotation.

use crossplane_api::names::annotations::DIGEST;
use crossplane_object::Unstructured;
use serde_json::Value;

use crate::names::{DIGEST_PREFIX, Naming};
use crate::pinned::is_external;
use crate::revision::State;

/// The generations that are tried. A package's own is no bound, since a restore sets it back to 1.
const MOST_GENERATIONS: i64 = 10_000;

/// Where a revision has the digest that its name does not show.
pub const RECORD: &[&str] = &["metadata", "annotations", DIGEST];

/// The hash that a revision's name ends in.
pub fn suffix_of(revision: &str) -> Option<&str> {
    let last = revision.rsplit('-').next()?;
    (last.len() == DIGEST_PREFIX && last.bytes().all(|it| it.is_ascii_hexdigit())).then_some(last)
}

/// Whether a revision's name, in either form, was made from this digest.
pub fn is_named_after(revision: &str, digest_hex: &str) -> bool {
    suffix_of(revision).is_some_and(|suffix| {
        let hash = |generation| Naming::DigestAndGeneration.hash(digest_hex, generation);
        digest_hex.starts_with(suffix)
            || (1..=MOST_GENERATIONS).any(|it| hash(it).starts_with(suffix))
    })
}

/// Notes the digest of a revision's image, unless its name has it. Taking over from v2.3 thus writes nothing.
pub fn record(revision: &mut Value, digest_hex: &str) {
    let is_shown = suffix_of(revision.name()).is_none_or(|it| digest_hex.starts_with(it));
    if !is_shown && !is_external(revision) {
        revision.put(RECORD, format!("sha256:{digest_hex}"));
    }
}

/// The form of names that a revision speaks for. One that has been replaced may be of an earlier
/// time, and speaks for no more than the first.
pub fn naming_of(revision: &Value) -> Naming {
    if State::of(revision) != State::Inactive && revision.text(RECORD).is_some() {
        Naming::DigestAndGeneration
    } else {
        Naming::Digest
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const HEX: &str = "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef";

    #[test]
    fn a_name_of_either_form_confirms_its_digest_and_no_other() {
        // The second is what `printf '%s|3' $HEX | sha256sum` begins with.
        for (naming, name) in [
            (Naming::Digest, "p-0123456789ab"),
            (Naming::DigestAndGeneration, "p-f2ba4be8b08f"),
        ] {
            assert_eq!(naming.revision_name("p", HEX, 3), name);
            assert!(is_named_after(name, HEX), "{name}");
            assert!(!is_named_after(name, &"f".repeat(64)), "{name}");
        }
        assert!(!is_named_after("p-my-package", HEX));
    }

    #[test]
    fn new_revisions_are_named_as_those_in_use_are() {
        let revision = |naming: Naming, state| {
            let name = naming.revision_name("p", HEX, 1);
            let mut revision = json!({"metadata": {"name": name}, "spec": {"desiredState": state}});
            record(&mut revision, HEX);
            revision
        };
        let (old, new) = (Naming::Digest, Naming::DigestAndGeneration);
        assert_eq!(naming_of(&revision(old, "Active")), old);
        assert_eq!(naming_of(&revision(new, "Active")), new);
        assert_eq!(naming_of(&revision(new, "Inactive")), old);
    }
}

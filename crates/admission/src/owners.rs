//! What follows from an object's owners having gone.
//!
//! A restore gives every object a new UID. The garbage collector takes a reference to an old one
//! for a deleted owner, and deletes the object within seconds.

use serde_json::{Value, json};

/// What the API server says of the object that an owner reference names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Presence {
    /// It exists, with the reference's UID.
    Present,
    /// The same, and it is being deleted.
    Deleting,
    /// No object of its name has that UID, or its kind is not served.
    Absent,
    /// The right to read it is missing.
    Hidden,
}

/// One of an object's owners, as it was looked up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Owner {
    /// Whether it exists.
    pub presence: Presence,
    /// Whether its kind is served, and is not that of a composite resource.
    pub is_foreign: bool,
}

/// Whether an object is left to the garbage collector.
pub fn is_abandoned(owners: &[Owner]) -> bool {
    let is_gone = |it: &Owner| matches!(it.presence, Presence::Absent | Presence::Deleting);
    !owners.is_empty() && owners.iter().all(is_gone)
}

/// Whether an object with a composite resource's label has only inherited it, as the children of
/// many operators do. Their references are not Crossplane's to edit.
pub fn is_anothers(owners: &[Owner]) -> bool {
    owners.iter().all(|it| it.is_foreign)
}

/// The JSON patch that drops the references to these `owners` that are not known to exist.
///
/// A right reference that is dropped comes back when the object is adopted. A wrong one that stays
/// has the object deleted.
pub fn dropping_stale(owners: &[Owner]) -> Vec<Value> {
    let is_stale = |it: &Owner| matches!(it.presence, Presence::Absent | Presence::Hidden);
    let stale = owners.iter().enumerate().filter(|(_, it)| is_stale(it));
    let removal =
        |(index, _)| json!({"op": "remove", "path": format!("/metadata/ownerReferences/{index}")});
    // From the end, so that each index still means what it did.
    stale.rev().map(removal).collect()
}

#[cfg(test)]
mod tests {
    use super::Presence::{Absent, Deleting, Hidden, Present};
    use super::*;

    #[test]
    fn only_an_owner_that_is_seen_keeps_its_reference_and_only_one_that_is_going_abandons() {
        for (presences, dropped, abandoned) in [
            (&[][..], &[][..], false),
            (&[Present], &[], false),
            (&[Deleting], &[], true),
            (&[Absent, Deleting], &[0], true),
            (&[Hidden], &[0], false),
            (&[Absent, Present, Absent], &[2, 0], false),
        ] {
            let owner = |&presence| Owner {
                presence,
                is_foreign: false,
            };
            let owners: Vec<_> = presences.iter().map(owner).collect();
            let paths = dropping_stale(&owners)
                .into_iter()
                .map(|it| it["path"].clone());
            let expected = dropped
                .iter()
                .map(|it| format!("/metadata/ownerReferences/{it}"));
            assert_eq!(paths.collect::<Vec<_>>(), expected.collect::<Vec<_>>());
            assert_eq!(is_abandoned(&owners), abandoned, "{presences:?}");
        }
    }
}

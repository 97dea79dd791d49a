//! What follows from an object's owners having gone.
//!
//! A restore gives every object a new UID. The garbage collector takes a reference to an old one
//! for a deleted owner, and deletes the object within seconds.

use crossplane_object::{OWNERS, Unstructured};
use serde_json::{Value, json};

/// What the API server says of the object that an owner reference names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Presence {
    /// The owner exists, with the reference's UID.
    Present,
    /// The owner exists and is being deleted.
    Deleting,
    /// No object of the owner's name has that UID, or the owner's kind is not served.
    Absent,
    /// The right to read the owner is missing.
    Hidden,
}

/// One of an object's owners, as it was looked up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Owner {
    pub presence: Presence,
    /// Whether the owner's kind is served, and is not that of a composite resource.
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

/// The JSON patch that drops those new references of `object` whose `owners` are not known to exist.
///
/// A right reference that is dropped comes back when the object is adopted. A wrong one that stays
/// has the object deleted. But a provider does not adopt its Secret, which therefore keeps an owner
/// that cannot be read. A reference that the `old` object had is no work of a restore: if its owner
/// has gone, the object is to be collected.
pub fn dropping_stale(object: &Value, old: &Value, owners: &[Owner]) -> Vec<Value> {
    let is_secret = (object.api_version(), object.kind()) == ("v1", "Secret");
    let is_stale = |owner: &Owner| match owner.presence {
        Presence::Absent => true,
        Presence::Hidden => !is_secret,
        Presence::Present | Presence::Deleting => false,
    };
    let is_new = |reference: &Value| {
        old.items(OWNERS)
            .iter()
            .all(|it| it["uid"] != reference["uid"])
    };
    let all = object.items(OWNERS).iter().zip(owners).enumerate();
    let stale = all.filter(|(_, (reference, owner))| is_new(reference) && is_stale(owner));
    let removal =
        |(index, _)| json!({"op": "remove", "path": format!("/metadata/ownerReferences/{index}")});
    // From the end, so that each index still means what it did.
    stale.rev().map(removal).collect()
}

#[cfg(test)]
mod tests {
    use super::Presence::{Absent, Deleting, Hidden, Present};
    use super::*;

    fn owned(kind: &str, owners: usize) -> Value {
        let references: Vec<_> = (0..owners)
            .map(|it| json!({"uid": it.to_string()}))
            .collect();
        json!({"apiVersion": "v1", "kind": kind, "metadata": {"ownerReferences": references}})
    }

    #[test]
    fn a_reference_stays_if_it_is_not_new_or_is_a_secrets_to_a_hidden_owner() {
        let second = [json!({"op": "remove", "path": "/metadata/ownerReferences/1"})];
        for (kind, old, first) in [
            ("Secret", Value::Null, Hidden),
            ("Secret", owned("Secret", 1), Absent),
            ("ConfigMap", owned("ConfigMap", 1), Hidden),
        ] {
            let owners = [first, Absent].map(|presence| Owner {
                presence,
                is_foreign: true,
            });
            let patch = dropping_stale(&owned(kind, 2), &old, &owners);
            assert_eq!(patch, second, "{kind} {first:?}");
        }
    }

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
            let paths = dropping_stale(&owned("ConfigMap", owners.len()), &Value::Null, &owners)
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

//! What is above an XR: the XRs and claims that have composed it.

use crossplane_api::names::label_value;
use crossplane_object::{Reference, group_of};
use kube_core::ObjectMeta;
use serde::Deserialize;

use crate::spec_refs::SpecRefs;

/// As much of an XR or a claim as it takes to find its place in a tree of nested XRs.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(from = "Stored")]
pub struct Member {
    pub reference: Reference,
    /// What has composed or claimed the member.
    pub parent: Option<Parent>,
    /// The member's `resourceRefs`, as they are stored.
    pub resources: Vec<Reference>,
    uid: String,
    is_deleting: bool,
}

/// What a member says is above it.
#[derive(Clone, Debug, PartialEq)]
pub enum Parent {
    /// The member's controller, which has this UID. The reference has the member's own namespace.
    Controller(Reference, String),
    Claim(Reference),
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Stored {
    api_version: String,
    kind: String,
    metadata: ObjectMeta,
    #[serde(default)]
    spec: SpecRefs,
}

impl From<Stored> for Member {
    fn from(
        Stored {
            api_version,
            kind,
            metadata,
            spec,
        }: Stored,
    ) -> Self {
        let namespace = metadata.namespace.unwrap_or_default();
        let mut owners = metadata.owner_references.into_iter().flatten();
        let controller = owners.find(|it| it.controller == Some(true)).map(|it| {
            let reference = Reference {
                api_version: it.api_version,
                kind: it.kind,
                name: it.name,
                namespace: namespace.clone(),
            };
            Parent::Controller(reference, it.uid)
        });
        let claim = spec.claim.filter(|_| namespace.is_empty());
        Self {
            parent: controller.or(claim.map(Parent::Claim)),
            uid: metadata.uid.unwrap_or_default(),
            is_deleting: metadata.deletion_timestamp.is_some(),
            resources: spec.resources,
            reference: Reference {
                api_version,
                kind,
                name: metadata.name.unwrap_or_default(),
                namespace,
            },
        }
    }
}

impl Member {
    fn lists(&self, child: &Reference) -> bool {
        self.resources.iter().any(|it| {
            (it.name == child.name && it.kind == child.kind)
                && (it.namespace.is_empty() || it.namespace == child.namespace)
                && group_of(&it.api_version) == group_of(&child.api_version)
        })
    }
}

/// Why an XR composes nothing.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// A Composition that composes its own kind would otherwise never stop.
    #[error(
        "it is at level {0} of nested composite resources, and the limit is {1} (--max-composite-depth); does a Composition compose its own kind?"
    )]
    TooDeep(usize, usize),
    /// A tree that grew while it was being deleted could outrun the garbage collector.
    #[error("it composes nothing, since {0} above it is being deleted")]
    Leaving(Box<Reference>),
}

/// What is known of an XR's tree, from the XR upwards.
#[derive(Clone, Debug, PartialEq)]
pub struct Lineage {
    /// The XR's level. The outermost XR is at level 1.
    depth: usize,
    /// The name of the outermost XR that is known to have composed it.
    root: String,
    /// Whether every member so far has been listed by the one above it. A tenant can write any
    /// owner reference, but cannot make somebody else's XR list the tenant's own.
    is_confirmed: bool,
    leaving: Option<Reference>,
    is_new: bool,
}

impl Lineage {
    /// The lineage of an XR, before anything above it has been looked at.
    pub fn of(xr: &Member) -> Self {
        Self {
            depth: 1,
            root: xr.reference.name.clone(),
            is_confirmed: true,
            leaving: None,
            is_new: xr.resources.is_empty() && !xr.is_deleting,
        }
    }

    /// Takes in what was `found` where `child` says that its parent is. Returns whether that is the
    /// parent, so that the way goes on.
    pub fn climb(&mut self, child: &Member, found: Option<&Member>) -> bool {
        let parent = match &child.parent {
            Some(Parent::Controller(reference, uid)) => {
                let Some(parent) = found.filter(|it| it.uid == *uid) else {
                    self.leaving.get_or_insert_with(|| reference.clone());
                    return false;
                };
                self.depth += 1;
                self.is_confirmed &= parent.lists(&child.reference);
                if self.is_confirmed {
                    self.root.clone_from(&parent.reference.name);
                }
                parent
            }
            Some(Parent::Claim(_)) => {
                self.is_confirmed = false;
                let Some(claim) = found else { return false };
                claim
            }
            None => return false,
        };
        if parent.is_deleting {
            self.leaving.get_or_insert_with(|| parent.reference.clone());
        }
        true
    }

    /// Fails if the XR is too deep, or would only begin to compose while its tree is being deleted.
    pub fn check(&self, deepest: usize) -> Result<(), Error> {
        if self.depth > deepest {
            return Err(Error::TooDeep(self.depth, deepest));
        }
        match self.leaving.clone().filter(|_| self.is_new) {
            Some(leaving) => Err(Error::Leaving(Box::new(leaving))),
            None => Ok(()),
        }
    }

    /// What the label `crossplane.io/composite` says in the XR's tree.
    pub fn root(&self) -> String {
        label_value(&self.root).into_owned()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    /// An XR whose UID is its name.
    fn member(name: &str, owner: Option<&str>, children: &[&str], more: &Value) -> Member {
        let link = |name| json!({"apiVersion": "g/v1", "kind": "X", "name": name, "uid": name, "controller": true});
        let mut object = json!({
            "apiVersion": "g/v1",
            "kind": "X",
            "metadata": {"name": name, "uid": name, "ownerReferences": Vec::from_iter(owner.map(link))},
            "spec": {"crossplane": {"resourceRefs": children.iter().copied().map(link).collect::<Value>()}},
        });
        json_patch::merge(&mut object, more);
        Member::deserialize(object).unwrap()
    }

    fn trace(members: &[Member]) -> Lineage {
        let mut lineage = Lineage::of(&members[0]);
        for (position, child) in members.iter().enumerate() {
            if !lineage.climb(child, members.get(position + 1)) {
                break;
            }
        }
        lineage
    }

    #[test]
    fn the_root_is_the_outermost_composite_that_lists_the_one_below() {
        let plain = json!({});
        for (middle_lists, top_lists, expected) in [
            ("leaf", "middle", "top"),
            ("leaf", "other", "middle"),
            ("other", "middle", "leaf"),
        ] {
            let lineage = trace(&[
                member("leaf", Some("middle"), &[], &plain),
                member("middle", Some("top"), &[middle_lists], &plain),
                member("top", None, &[top_lists], &plain),
            ]);
            assert_eq!(lineage.root(), expected);
            assert_eq!(lineage.check(3), Ok(()));
            assert_eq!(lineage.check(2), Err(Error::TooDeep(3, 2)));
        }
    }

    #[test]
    fn depth_is_counted_through_claims() {
        let claimed =
            json!({"spec": {"claimRef": {"apiVersion": "g/v1", "kind": "C", "name": "claim"}}});
        let lineage = trace(&[
            member("leaf", None, &[], &claimed),
            member("claim", Some("top"), &[], &json!({})),
            member("top", None, &["claim"], &json!({})),
        ]);
        assert_eq!(lineage.check(1), Err(Error::TooDeep(2, 1)));
    }

    #[test]
    fn only_a_new_composite_is_stopped_by_the_deletion_of_its_tree() {
        let deleting = json!({"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}});
        let namesake = json!({"metadata": {"uid": "later"}});
        for top in [Some(deleting), Some(namesake), None] {
            for (resources, is_stopped) in [(&[][..], true), (&["disk"], false)] {
                let mut members = vec![
                    member("leaf", Some("middle"), resources, &json!({})),
                    member("middle", Some("top"), &["leaf"], &json!({})),
                ];
                members.extend(top.iter().map(|it| member("top", None, &["middle"], it)));
                let stopped = trace(&members)
                    .check(8)
                    .is_err_and(|it| it.to_string().contains("X top"));
                assert_eq!(stopped, is_stopped, "{top:?} {resources:?}");
            }
        }
    }

    #[test]
    fn a_users_field_with_one_of_crossplanes_names_is_no_error() {
        let theirs = json!({"spec": {"claimRef": "text", "resourceRefs": 3}});
        assert_eq!(member("x", None, &[], &theirs).parent, None);
    }
}

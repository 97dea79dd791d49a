//! Functions that a pipeline's step pins by digest.
//!
//! Each digest has one FunctionRevision, which is always active. Upstream calls it external: the
//! CompositionRevisions and Operations that use it own it, and its Function only lists it.

use std::fmt;

use crossplane_api::names::annotations::PINNED;
use crossplane_api::names::labels;
use crossplane_api::pkg::API_VERSION;
use crossplane_object::{OWNERS, Unstructured};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::names::{friendly_id, tls_secret};
use crate::reference::{Malformed, Reference, is_digest};
use crate::revision::STATE;

/// The kinds whose objects own the functions that they pin.
const USERS: [(&str, &str); 2] = [
    ("apiextensions.crossplane.io/", "CompositionRevision"),
    ("ops.crossplane.io/", "Operation"),
];

/// Why a step's `function` cannot be installed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Malformed(#[from] Malformed),
    #[error("{0:?} must name a registry and a digest, as in REGISTRY/REPOSITORY@sha256:DIGEST")]
    NotPinned(String),
    /// Somebody has edited the revision, or made one of its name.
    #[error("FunctionRevision {revision} is not of {image}; delete it, and it is made anew")]
    Taken { revision: String, image: String },
}

/// A function's package at one digest. It is displayed without the tag that it may have had.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pinned {
    image: String,
    function: String,
    revision: String,
}

impl Pinned {
    pub fn parse(text: &str) -> Result<Self, Error> {
        let reference = Reference::parse(text, "")?;
        if reference.registry.is_empty() || !is_digest(&reference.identifier) {
            return Err(Error::NotPinned(text.to_owned()));
        }
        let (image, function) = (reference.to_string(), reference.package_name());
        Ok(Self {
            revision: friendly_id(&function, &hex::encode(Sha256::digest(&image))),
            image,
            function,
        })
    }

    /// What a FunctionRevision was made for, if it was made for a step.
    pub fn of_revision(revision: &Value) -> Option<Self> {
        let pinned = Self::parse(revision.text(&["spec", "image"])?).ok()?;
        (pinned.revision == revision.name()).then_some(pinned)
    }

    /// The name that the Function would also have as another package's dependency.
    pub fn function_name(&self) -> &str {
        &self.function
    }

    pub fn revision_name(&self) -> &str {
        &self.revision
    }

    /// The FunctionRevision to store in the place of `live`, for one more `user`.
    pub fn revision(&self, live: Option<&Value>, user: &Value) -> Result<Value, Error> {
        let Some(live) = live else {
            let (function, name) = (&self.function, &self.revision);
            let labels = json!({labels::PACKAGE: function, labels::FUNCTION: function, labels::REVISION: name});
            return Ok(json!({
                "apiVersion": API_VERSION, "kind": "FunctionRevision",
                "metadata": {"name": name, "labels": labels, "annotations": {PINNED: "true"}, "ownerReferences": [reference_to(user)]},
                "spec": {"desiredState": "Active", "image": self.image, "revision": 1, "tlsServerSecretName": tls_secret(name, "server")},
            }));
        };
        if Self::of_revision(live).as_ref() != Some(self) {
            let (revision, image) = (self.revision.clone(), self.image.clone());
            return Err(Error::Taken { revision, image });
        }
        let mut revision = shared_with(live, user);
        revision.put(STATE, "Active");
        Ok(revision)
    }

    /// The Function to store in the place of `live`. One that has a package is somebody else's.
    pub fn function(&self, live: Option<&Value>, user: &Value) -> Value {
        match live {
            None => json!({
                "apiVersion": API_VERSION, "kind": "Function",
                "metadata": {"name": self.function, "annotations": {PINNED: "true"}, "ownerReferences": [reference_to(user)]}, "spec": {},
            }),
            Some(live) if has_package(live) => live.clone(),
            Some(live) => shared_with(live, user),
        }
    }
}

impl fmt::Display for Pinned {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.image)
    }
}

/// Whether a revision is there for pipelines' steps, and not for its Function's package. Its name
/// tells even after a restore has taken its owners.
pub fn is_external(revision: &Value) -> bool {
    revision.kind() == "FunctionRevision"
        && revision.controller().is_none()
        && (revision.items(OWNERS).iter().any(is_user) || Pinned::of_revision(revision).is_some())
}

/// Whether a package names an image, which only a Function need not.
pub fn has_package(package: &Value) -> bool {
    package
        .text(&["spec", "package"])
        .is_some_and(|it| !it.is_empty())
}

/// Frees a Function that has been given a package. It would otherwise go with the last pipeline
/// that pins one of its digests.
pub fn disown(function: &mut Value) {
    let mut owners = function.items(OWNERS).to_vec();
    // An Operation's functions may have applied it, and made that Operation its controller.
    owners.retain(|it| !is_user(it) || it["controller"] == true);
    if has_package(function) && owners.len() < function.items(OWNERS).len() {
        function.put_unless_empty(OWNERS, owners);
    }
}

fn is_user(owner: &Value) -> bool {
    (USERS.iter())
        .any(|(group, kind)| owner.api_version().starts_with(group) && owner.kind() == *kind)
}

/// An object that was made by hand gets no first owner, which would have it collected. One of ours
/// has no owner after a restore.
fn shared_with(live: &Value, user: &Value) -> Value {
    let (mut object, owners) = (live.clone(), live.items(OWNERS));
    let is_collected = !owners.is_empty() || live.annotation(PINNED).is_some();
    if is_collected && owners.iter().all(|it| it["uid"] != user.uid()) {
        object.add_owner(reference_to(user));
    }
    object
}

fn reference_to(user: &Value) -> Value {
    json!({"apiVersion": user.api_version(), "kind": user.kind(), "name": user.name(), "uid": user.uid()})
}

#[cfg(test)]
mod tests {
    use super::*;

    fn image(name: &str) -> String {
        format!("{name}@sha256:{}", "a".repeat(64))
    }

    fn user(uid: &str) -> Value {
        json!({"apiVersion": "apiextensions.crossplane.io/v1", "kind": "CompositionRevision", "metadata": {"name": uid, "uid": uid}})
    }

    fn owners(object: &Value) -> Vec<&Value> {
        object.items(OWNERS).iter().map(|it| &it["uid"]).collect()
    }

    #[test]
    fn names_come_from_the_reference_without_its_tag() {
        for text in ["r.org/acme/fn", "r.org/acme/fn:v1"].map(image) {
            let pinned = Pinned::parse(&text).unwrap();
            assert_eq!(pinned.to_string(), image("r.org/acme/fn"));
            assert_eq!(pinned.function_name(), "acme-fn");
            // The suffix is what `sha256sum` gives for that reference.
            assert_eq!(pinned.revision_name(), "acme-fn-7ffd3078944b");
        }
        for text in ["r.org/acme/fn:v1", "r.org/acme/fn", &image("acme/fn")] {
            assert_eq!(Pinned::parse(text), Err(Error::NotPinned(text.to_owned())));
        }
    }

    #[test]
    fn users_share_what_one_of_them_made_and_own_nothing_else() {
        let pinned = Pinned::parse(&image("r.org/acme/fn")).unwrap();
        let mut made = pinned.revision(None, &user("1")).unwrap();
        made.put(STATE, "Inactive");
        let mut shared = pinned.revision(Some(&made), &user("2")).unwrap();
        assert_eq!(owners(&shared), ["1", "2"]);
        assert_eq!(shared.text(STATE), Some("Active"));

        shared.unset(OWNERS);
        assert!(is_external(&shared));
        let restored = pinned.revision(Some(&shared), &user("3")).unwrap();
        assert_eq!(owners(&restored), ["3"]);
        shared.unset(&["metadata", "annotations"]);
        assert_eq!(
            pinned.revision(Some(&shared), &user("3")).as_ref(),
            Ok(&shared)
        );
        shared.put(&["spec", "image"], image("r.org/acme/other"));
        assert!(!is_external(&shared));
        let refused = pinned.revision(Some(&shared), &user("3"));
        assert!(matches!(refused, Err(Error::Taken { .. })));
    }

    #[test]
    fn a_function_with_a_package_is_never_a_pipelines_to_take_along() {
        let pinned = Pinned::parse(&image("r.org/acme/fn")).unwrap();
        let mut function = pinned.function(Some(&pinned.function(None, &user("1"))), &user("2"));
        function.add_owner(json!({"apiVersion": "example.org/v1", "kind": "Platform", "uid": "x"}));
        disown(&mut function);
        assert_eq!(owners(&function), ["1", "2", "x"]);

        function.put(&["spec", "package"], "r.org/acme/fn:v1");
        disown(&mut function);
        assert_eq!(owners(&pinned.function(Some(&function), &user("3"))), ["x"]);
    }
}

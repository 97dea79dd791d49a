//! Whether what changes for an XR is what its own user has asked for.
//!
//! `metadata.generation` cannot tell, since core writes to the spec too, and a new leader has seen
//! no earlier version. So each reconcile leaves a [`Fingerprint`] in the status that it writes anyway.

use crossplane_api::apiextensions::xrd::{
    CompositeResourceDefinitionSpec as Definition, UpdatePolicy,
};
use crossplane_api::names::annotations::UNREQUESTED_CHANGE;
use crossplane_object::Unstructured;
use serde::Serialize;
use sha2::{Digest, Sha256};

use crate::composite::{Composite, WRITTEN_BY_CORE};
use crate::state::Fingerprint;

/// A collision only makes an edit pass for none, which errs on the side of the brake.
const DIGEST_BYTES: usize = 6;

/// What has happened to an XR since it was last composed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Intent {
    /// Its user has moved it to another revision or Composition.
    Moved,
    /// Its user has edited its spec, and its revision is the same.
    Edited,
    /// Nothing that its user did, or not that alone.
    None,
}

/// The fingerprint of an XR that has its `revision`, and is stored at this `generation`.
pub fn fingerprint(
    xr: &Composite,
    generation: Option<i64>,
    revision: &str,
    xrd: &Definition,
) -> Fingerprint {
    let is_users =
        |name: &str| name != "crossplane" && !(xr.is_legacy() && WRITTEN_BY_CORE.contains(&name));
    let fields = xr.object()["spec"].as_object().into_iter().flatten();
    let choice = xr.own_fields();
    let is_pinned = choice["compositionUpdatePolicy"] == serde_json::json!(UpdatePolicy::Manual);
    Fingerprint {
        generation: generation.unwrap_or_default(),
        revision: revision.to_owned(),
        spec: digest(
            fields
                .filter(|(name, _)| is_users(name))
                .collect::<Vec<_>>(),
        ),
        selection: digest((
            [
                "compositionRef",
                "compositionRevisionSelector",
                "compositionUpdatePolicy",
            ]
            .map(|it| &choice[it]),
            is_pinned.then_some(revision),
        )),
        platform: digest((
            xr.object().annotation(UNREQUESTED_CHANGE),
            &xrd.enforced_composition_ref,
        )),
    }
}

/// Compares an XR's fingerprint with the one that it was `last` composed from.
pub fn since(last: Option<&Fingerprint>, now: &Fingerprint) -> Intent {
    // A new default or a conversion changes how a spec reads, and leaves the generation.
    let last = last.filter(|it| it.generation != now.generation && it.platform == now.platform);
    match last {
        Some(last) if last.revision == now.revision && last.spec != now.spec => Intent::Edited,
        Some(last) if last.revision != now.revision && last.selection != now.selection => {
            Intent::Moved
        }
        _ => Intent::None,
    }
}

fn digest(value: impl Serialize) -> String {
    let json = serde_json::to_vec(&value).unwrap_or_default();
    hex::encode(&Sha256::digest(json)[..DIGEST_BYTES])
}

#[cfg(test)]
mod tests {
    use crossplane_api::apiextensions::xrd::CompositeResourceScope as Scope;
    use crossplane_api::common::NameReference;
    use serde_json::{Value, json};

    use super::*;

    /// The XR after a merge `patch`. Its `revision` and `enforced` stand for what is not in an XR.
    fn after(patch: &Value) -> Fingerprint {
        let mut xr = json!({"metadata": {"generation": 1}, "revision": "r1", "spec": {"size": 1, "crossplane": {"compositionRef": {"name": "a"}}}});
        json_patch::merge(&mut xr, patch);
        let xrd = Definition {
            enforced_composition_ref: xr.text(&["enforced"]).map(|name| NameReference {
                name: name.to_owned(),
            }),
            ..Definition::default()
        };
        let composite = Composite::new(xr.clone(), Scope::Cluster);
        fingerprint(
            &composite,
            xr.generation(),
            xr["revision"].as_str().unwrap(),
            &xrd,
        )
    }

    #[test]
    fn only_a_users_own_edit_counts() {
        let other = json!({"crossplane": {"compositionRef": {"name": "b"}}});
        let stamped = json!({"annotations": {UNREQUESTED_CHANGE: "7"}});
        for (mut patch, expected) in [
            (json!({"spec": {"size": 2}}), Intent::Edited),
            (json!({"spec": {"size": null}}), Intent::Edited),
            (json!({"spec": other, "revision": "r2"}), Intent::Moved),
            (
                json!({"spec": {"crossplane": {"compositionUpdatePolicy": "Manual"}}, "revision": "r2"}),
                Intent::Moved,
            ),
            (
                json!({"spec": {"crossplane": {"resourceRefs": [{}], "compositionRevisionRef": {"name": "r2"}}}, "revision": "r2"}),
                Intent::None,
            ),
            (json!({"spec": {"size": 2}, "revision": "r2"}), Intent::None),
            (
                json!({"spec": {"size": 2}, "metadata": {"generation": 1}}),
                Intent::None,
            ),
            (
                json!({"spec": {"size": 2}, "metadata": stamped}),
                Intent::None,
            ),
            (
                json!({"spec": other, "revision": "r2", "enforced": "b"}),
                Intent::None,
            ),
            (json!({"metadata": {"labels": {"a": "b"}}}), Intent::None),
        ] {
            patch.put_default(&["metadata", "generation"], 2);
            assert_eq!(
                since(Some(&after(&json!({}))), &after(&patch)),
                expected,
                "{patch}"
            );
            assert_eq!(since(None, &after(&patch)), Intent::None);
        }
    }
}

//! The keys that a Composition, an XRD or a managed kind will have, before anything runs.

mod composed;
mod managed;
mod section;

use crossplane_object::{Unstructured, group_of, is_native};
use serde::Serialize;
use serde_json::Value;

use self::composed::{composition, xrd};
use self::managed::{MRD, managed};
pub use self::section::{Entry, Section};
use crate::explain::facts::{EXTENSIONS, Facts, KnownKind, Role, XRD, reference};

/// Keys, by what would publish them.
#[derive(Debug, Serialize)]
pub struct Catalogue {
    /// One for each Composition, or for the kind.
    pub sections: Vec<Section>,
}

/// The catalogue of a Composition, a revision, an XRD or a ManagedResourceDefinition. Other objects have none.
pub fn of_definition(facts: &Facts, object: &Value) -> Option<Catalogue> {
    if group_of(object.api_version()) != group_of(EXTENSIONS) {
        return None;
    }
    let spec = &object["spec"];
    let sections = match object.kind() {
        "Composition" | "CompositionRevision" => vec![composition(facts, object, None)?],
        XRD => xrd(facts, object)?,
        MRD => {
            let version = spec
                .items(&["versions"])
                .iter()
                .find_map(|it| it.text(&["name"]))?;
            let api_version = format!("{}/{version}", spec.text(&["group"])?);
            vec![managed(
                facts,
                &api_version,
                spec["names"].kind(),
                object.name(),
            )]
        }
        _ => return None,
    };
    Some(Catalogue { sections })
}

/// The catalogue of a kind of claim, XR or managed resource. It is empty if the XRD cannot be seen.
/// Kubernetes' and Crossplane's own kinds have none.
pub fn of_kind(facts: &Facts, kind: &KnownKind) -> Option<Catalogue> {
    let group = group_of(&kind.api_version);
    let is_built_in = is_native(&kind.api_version)
        || matches!(
            group.strip_suffix(".crossplane.io"),
            Some("apiextensions" | "ops" | "pkg" | "protection" | "secrets")
        );
    let found = match kind.role() {
        Role::Other if is_built_in => return None,
        Role::Other => {
            return Some(Catalogue {
                sections: vec![managed(
                    facts,
                    &kind.api_version,
                    &kind.kind,
                    &kind.full_name,
                )],
            });
        }
        Role::Composite => facts
            .get(&reference(EXTENSIONS, XRD, "", &kind.full_name))
            .found(),
        Role::Claim => facts
            .list(EXTENSIONS, XRD, "", &[])
            .unwrap_or_default()
            .iter()
            .find(|it| {
                it["spec"]["group"] == group && it["spec"]["claimNames"].kind() == kind.kind
            }),
    };
    Some(Catalogue {
        sections: found.and_then(|it| xrd(facts, it)).unwrap_or_default(),
    })
}

//! The rollback guard: which fields of the core CRDs must stay while they are in use, and how the API
//! server is made to enforce that.

use crossplane_object::{ANNOTATIONS, Unstructured};
use serde_json::{Value, json};

use crate::Release;

/// The name of the guard's ValidatingWebhookConfiguration.
pub const NAME: &str = "crossplane-rollback-guard";
/// The CRD of XRDs.
pub const XRD_CRD: &str = "compositeresourcedefinitions.apiextensions.crossplane.io";

const DOMAIN: &str = "rollback-guard.crossplane.io";
const LIFTED: &str = "lifted";

/// A field of a core kind's `spec`, without which upstream deletes, duplicates or loses something.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Field {
    /// Of Compositions and their revisions.
    Resources,
    /// Of XRDs.
    Scope,
    /// Of XRDs.
    VersionMappings,
}

impl Field {
    pub const ALL: [Self; 3] = [Self::Resources, Self::Scope, Self::VersionMappings];

    /// The field's key in `spec`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Resources => "resources",
            Self::Scope => "scope",
            Self::VersionMappings => "versionMappings",
        }
    }

    /// The CRDs whose schemas have this field.
    pub fn crds(self) -> &'static [&'static str] {
        match self {
            Self::Resources => &[
                "compositionrevisions.apiextensions.crossplane.io",
                "compositions.apiextensions.crossplane.io",
            ],
            Self::Scope | Self::VersionMappings => &[XRD_CRD],
        }
    }

    /// Whether a release's CRDs lack this field.
    pub fn is_dropped_by(self, release: Release) -> bool {
        match self {
            Self::Resources => release == Release::V2,
            Self::Scope => release == Release::V1,
            Self::VersionMappings => release != Release::Ours,
        }
    }

    /// What follows if this field is dropped while in use.
    pub fn harm(self) -> &'static str {
        match self {
            Self::Resources => {
                "upstream v2 reads Resources mode, or a lack of steps, as an empty pipeline, and deletes everything that was composed"
            }
            Self::Scope => {
                "upstream v1.20 cannot see the references of a v2 composite resource, and composes everything again"
            }
            Self::VersionMappings => {
                "upstream turns conversion off, and objects that are stored in another version lose the fields that moved"
            }
        }
    }

    /// Whether the version that a CRD stores has this field.
    pub fn is_in(self, crd: &Value) -> bool {
        let has = |version: &Value| {
            let spec = &version["schema"]["openAPIV3Schema"]["properties"]["spec"];
            version["storage"] == true && spec["properties"][self.name()].is_object()
        };
        crd.items(&["spec", "versions"]).iter().any(has)
    }

    /// [`Self::is_in`], in CEL.
    fn is_in_cel(self, crd: &str) -> String {
        format!(
            "{crd}.spec.versions.exists(v, v.storage && v.?schema.?openAPIV3Schema.?properties.?spec.?properties[?'{}'].hasValue())",
            self.name()
        )
    }

    /// The name of the webhook that guards this field.
    pub fn webhook(self) -> String {
        format!("{}-in-use.{DOMAIN}", self.name().to_lowercase())
    }

    fn annotation(self) -> String {
        format!("{DOMAIN}/{}", self.name())
    }

    /// Whether a user has allowed this field to be dropped from `crd`.
    pub fn is_lifted_on(self, crd: &Value) -> bool {
        crd.annotation(&self.annotation()) == Some(LIFTED)
    }

    /// The command that allows this field to be dropped.
    pub fn lifting(self) -> String {
        let (crds, annotation) = (self.crds().join(" "), self.annotation());
        format!("kubectl annotate crd {crds} {annotation}={LIFTED}")
    }
}

/// The release whose init last wrote the CRD of XRDs, which is the first CRD that upstream's init writes.
pub fn release_that_wrote(xrd_crd: &Value) -> Release {
    if Field::VersionMappings.is_in(xrd_crd) {
        Release::Ours
    } else if Field::Scope.is_in(xrd_crd) {
        Release::V2
    } else {
        Release::V1
    }
}

/// Takes back all that a user has allowed to be dropped from a CRD.
pub fn rearm(crd: &mut Value) {
    for field in Field::ALL {
        crd.unset(&[ANNOTATIONS, &[&field.annotation()]].concat());
    }
}

/// A field that is in use.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Use {
    pub field: Field,
    /// One of the objects that use the field, such as `XRD xapps.example.org`.
    pub by: String,
}

impl Use {
    /// CEL conditions, by name, that all hold for an update of a CRD that must be refused.
    pub fn conditions(&self) -> [(&'static str, String); 3] {
        let field = self.field;
        let (before, after) = (field.is_in_cel("oldObject"), field.is_in_cel("object"));
        let lifted = format!(
            "oldObject.metadata.?annotations[?'{}'].orValue('')",
            field.annotation()
        );
        [
            (
                "core-crd",
                format!("oldObject.metadata.name in {}", json!(field.crds())),
            ),
            ("drops-the-field", format!("{before} && !{after}")),
            ("not-lifted", format!("{lifted} != '{LIFTED}'")),
        ]
    }

    /// What the writer of that update is told.
    pub fn refusal(&self) -> String {
        format!(
            "Stopped by the rollback guard of Crossplane: this update drops spec.{}, which is in use by {}. Without it, {}. To see what to do first, run: crossplane core preflight. To go on all the same, run: {}",
            self.field.name(),
            self.by,
            self.field.harm(),
            self.field.lifting(),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn our(name: &str) -> Value {
        let mut crds = crossplane_api::crds::all().into_iter().map(|it| json!(it));
        crds.find(|it| it.name() == name).unwrap()
    }

    #[test]
    fn our_crds_have_every_field_and_tell_which_release_wrote_them() {
        for field in Field::ALL {
            assert!(field.crds().iter().all(|name| field.is_in(&our(name))));
        }
        for release in Release::ALL {
            let mut crd = our(XRD_CRD);
            let schema = &mut crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
            for field in Field::ALL.iter().filter(|it| it.is_dropped_by(release)) {
                schema.unset(&["properties", "spec", "properties", field.name()]);
            }
            assert_eq!(release_that_wrote(&crd), release);
        }
    }

    #[test]
    fn each_field_is_lifted_apart() {
        let mut crd = json!({"metadata": {"annotations": {"rollback-guard.crossplane.io/scope": "lifted", "other": "x"}}});
        assert_eq!(
            Field::ALL.map(|it| it.is_lifted_on(&crd)),
            [false, true, false]
        );
        rearm(&mut crd);
        assert_eq!(crd["metadata"]["annotations"], json!({"other": "x"}));
    }
}

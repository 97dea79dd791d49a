//! The rollback guard: which fields of the core CRDs must stay while they are in use, and how the API
//! server is made to enforce that.

use crossplane_object::{ANNOTATIONS, Unstructured};
use serde_json::{Value, json};

use crate::Release;

/// The name of the guard's ValidatingWebhookConfiguration.
pub const NAME: &str = "crossplane-rollback-guard";
/// The CRD of XRDs.
pub const XRD_CRD: &str = "compositeresourcedefinitions.apiextensions.crossplane.io";
/// The CRD of CompositionRevisions, which upstream's init writes right after that of XRDs.
pub const REVISION_CRD: &str = "compositionrevisions.apiextensions.crossplane.io";
/// The CRD of Compositions.
pub const COMPOSITION_CRD: &str = "compositions.apiextensions.crossplane.io";

const DOMAIN: &str = "rollback-guard.crossplane.io";
const LIFTED: &str = "lifted";

/// A field of a core kind's `spec`, without which upstream deletes, duplicates or loses something.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Field {
    /// Of Compositions and their revisions.
    Resources,
    /// Of the steps of Compositions and their revisions.
    Function,
    /// Of Compositions and their revisions.
    DeletionPolicy,
    /// Of XRDs.
    Scope,
    /// Of XRDs.
    VersionMappings,
}

impl Field {
    pub const ALL: [Self; 5] = [
        Self::Resources,
        Self::Function,
        Self::DeletionPolicy,
        Self::Scope,
        Self::VersionMappings,
    ];

    /// The field's own key.
    pub fn name(self) -> &'static str {
        match self {
            Self::Resources => "resources",
            Self::Function => "function",
            Self::DeletionPolicy => "deletionPolicy",
            Self::Scope => "scope",
            Self::VersionMappings => "versionMappings",
        }
    }

    /// The field's path in an object.
    pub fn path(self) -> String {
        match self {
            Self::Function => format!("spec.pipeline[*].{}", self.name()),
            _ => format!("spec.{}", self.name()),
        }
    }

    /// The keys that lead from a version of a CRD to the field's schema.
    pub fn schema_path(self) -> Vec<&'static str> {
        let spec = ["schema", "openAPIV3Schema", "properties", "spec"];
        let parent: &[_] = match self {
            Self::Function => &["properties", "pipeline", "items"],
            _ => &[],
        };
        [&spec, parent, &["properties", self.name()]].concat()
    }

    /// The CRDs whose schemas have this field.
    pub fn crds(self) -> &'static [&'static str] {
        match self {
            Self::Resources | Self::Function | Self::DeletionPolicy => {
                &[REVISION_CRD, COMPOSITION_CRD]
            }
            Self::Scope | Self::VersionMappings => &[XRD_CRD],
        }
    }

    /// Whether a release's CRDs lack this field.
    pub fn is_dropped_by(self, release: Release) -> bool {
        match self {
            Self::Resources => release.is_v2(),
            Self::Function | Self::DeletionPolicy => release < Release::V2_5,
            Self::Scope => release == Release::V1_20,
            Self::VersionMappings => release != Release::Ours,
        }
    }

    /// What follows if this field is dropped while in use.
    pub fn harm(self) -> &'static str {
        match self {
            Self::Resources => {
                "upstream v2 reads Resources mode, or a lack of steps, as an empty pipeline, and deletes everything that was composed"
            }
            Self::Function => {
                "upstream before v2.5 cannot run such a step, so its composite resources stop, and it erases the digest from their revisions"
            }
            Self::DeletionPolicy => {
                "upstream before v2.5 lets a deleted composite resource go at once, and deletes the resources that its pipeline would keep"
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
        let path = self.schema_path();
        let has = |version: &Value| version["storage"] == true && version.at(&path).is_object();
        crd.items(&["spec", "versions"]).iter().any(has)
    }

    /// [`Self::is_in`], in CEL.
    fn is_in_cel(self, crd: &str) -> String {
        let path = self.schema_path().join("'][?'");
        format!("{crd}.spec.versions.exists(v, v.storage && v[?'{path}'].hasValue())")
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

/// The releases whose init may have last written the CRD of XRDs, which is the first CRD that upstream's
/// init writes. All releases of v2 have the same schema there.
pub fn releases_that_write(xrd_crd: &Value) -> &'static [Release] {
    if Field::VersionMappings.is_in(xrd_crd) {
        &[Release::Ours]
    } else if Field::Scope.is_in(xrd_crd) {
        &[Release::V2_3, Release::V2_4, Release::V2_5]
    } else {
        &[Release::V1_20]
    }
}

/// What the guard does to the init that has last written the CRD of XRDs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    Passes,
    /// Only some of the releases that it may be of are stopped, and at the CRD that it writes next.
    Undecided,
    Stopped,
}

/// The verdict for one field that is in use. `guarded` are the [CRDs that have it](Field::crds).
pub fn verdict(field: Field, writers: &[Release], guarded: &[Value]) -> Verdict {
    let drops = |release: &Release| field.is_dropped_by(*release);
    // No release of v2 has `resources`, so that init has yet to write a CRD which has it.
    let is_still_ours = |crd: &Value| Field::Resources.is_in(crd);
    let mut armed = guarded.iter().filter(|it| !field.is_lifted_on(it));
    if writers.iter().all(drops) && armed.clone().next().is_some() {
        Verdict::Stopped
    } else if writers.iter().any(drops) && armed.any(is_still_ours) {
        Verdict::Undecided
    } else {
        Verdict::Passes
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
            "Stopped by the rollback guard of Crossplane: this update drops {}, which is in use by {}. Without it, {}. To see what to do first, run: crossplane core preflight. To go on all the same, run: {}",
            self.field.path(),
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

    fn of(release: Release, name: &str) -> Value {
        let mut crd = our(name);
        for field in Field::ALL.iter().filter(|it| it.is_dropped_by(release)) {
            crd["spec"]["versions"][0].unset(&field.schema_path());
        }
        crd
    }

    #[test]
    fn our_crds_have_every_field_and_tell_which_release_wrote_them() {
        for field in Field::ALL {
            assert!(field.crds().iter().all(|name| field.is_in(&our(name))));
        }
        for release in Release::ALL {
            let writers = releases_that_write(&of(release, XRD_CRD));
            let is_alike = |it: &Release| *it == release || it.is_v2() && release.is_v2();
            assert!(writers.contains(&release) && writers.iter().all(is_alike));
        }
    }

    #[test]
    fn an_init_of_v2_is_undecided_until_it_has_written_the_revisions_crd() {
        use Release::{Ours, V1_20, V2_4, V2_5};
        let ours = our(REVISION_CRD);
        let mut lifted = ours.clone();
        let annotation = Field::Function.annotation();
        lifted.put(&["metadata", "annotations", &annotation], LIFTED);
        let of_v2_5 = of(V2_5, REVISION_CRD);
        for (field, init, guarded, expected) in [
            (Field::Resources, V2_5, &ours, Verdict::Stopped),
            (Field::Resources, V1_20, &ours, Verdict::Passes),
            (Field::Function, V1_20, &ours, Verdict::Stopped),
            (Field::Function, V2_4, &ours, Verdict::Undecided),
            (Field::Function, V2_4, &lifted, Verdict::Passes),
            (Field::Function, V2_5, &of_v2_5, Verdict::Passes),
            (Field::DeletionPolicy, Ours, &ours, Verdict::Passes),
        ] {
            let writers = releases_that_write(&of(init, XRD_CRD));
            let found = verdict(field, writers, std::slice::from_ref(guarded));
            assert_eq!(found, expected, "{field:?} {init}");
        }
    }

    #[test]
    fn each_field_is_lifted_apart() {
        let mut crd = json!({"metadata": {"annotations": {"rollback-guard.crossplane.io/scope": "lifted", "other": "x"}}});
        assert_eq!(
            Field::ALL.map(|it| it.is_lifted_on(&crd)),
            [false, false, false, true, false]
        );
        rearm(&mut crd);
        assert_eq!(crd["metadata"]["annotations"], json!({"other": "x"}));
    }
}

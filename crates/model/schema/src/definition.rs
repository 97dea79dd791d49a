//! The life of the CRDs that an XRD defines.

pub mod removal;

use crossplane_api::apiextensions::composition::TypeReference;
use crossplane_api::apiextensions::xrd::Xrd;
use crossplane_api::condition::{Condition, reasons, types};
use crossplane_api::names::{annotations, finalizers};
use crossplane_gocompat::json::normalize_numbers;
use crossplane_object::in_use;
use crossplane_object::problem::{Invalid, Problem};
use crossplane_object::{ANNOTATIONS, ControlledByAnother, LABELS, Unstructured, status};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::conversion::crd::{
    Endpoint, Stranded, check_adoption, check_withdrawal, storage_version,
};
use crate::conversion::hazards;
use crate::{validation, xcrd};

/// One of the two APIs that an XRD can define.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Api {
    /// That of its composite resources.
    Composite,
    /// That of their claims.
    Claim,
}

/// Why an XRD has no CRD as it describes.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The XRD does not fit its type.
    #[error("cannot decode the XRD")]
    Decode(#[from] serde_json::Error),
    /// The XRD describes no valid CRD.
    #[error(transparent)]
    Render(#[from] xcrd::Error),
    /// The CRD is another's.
    #[error(transparent)]
    Taken(#[from] ControlledByAnother),
    /// The XRD's mappings would lose data.
    #[error(transparent)]
    Mappings(#[from] Invalid),
    /// The XRD has mappings, and nothing says how the API server would reach us.
    #[error(
        "spec.versionMappings needs Crossplane's webhooks, and they are not registered: the ValidatingWebhookConfiguration crossplane has no entry for XRDs"
    )]
    NoWebhooks,
    /// The XRD has lost or gained mappings, and its objects are not ready for that.
    #[error(transparent)]
    Stranded(#[from] Stranded),
}

/// What was found wrong with an XRD's mappings and rules. That is costly to find, and follows from
/// the spec alone.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Trial {
    pub(crate) errors: Vec<Problem>,
    /// These are errors too, unless the CRD has them already.
    pub(crate) hazards: Vec<Problem>,
    pub(crate) unworkable_rules: Vec<Problem>,
}

impl Trial {
    /// Tries them. It is silent about an XRD that has no CRD for other reasons.
    pub fn of(xrd: &Value) -> Self {
        let tried = Xrd::deserialize(xrd).map(|xrd| Self {
            errors: validation::mappings(&xrd).errors,
            hazards: validation::hazards(&xrd),
            unworkable_rules: xcrd::unworkable_rules(&xrd.spec),
        });
        tried.unwrap_or_default()
    }

    /// What to change in an XRD that is served all the same.
    pub fn advice(&self) -> Option<String> {
        let flaws = Invalid::check([&self.hazards[..], &self.unworkable_rules].concat()).err()?;
        Some(format!("It is served, but should be changed: {flaws}"))
    }

    fn check(&self, live: Option<&Value>) -> Result<(), Invalid> {
        Invalid::check(self.errors.clone())?;
        let mut new = self.hazards.clone();
        if let Some(live) = live.filter(|_| !new.is_empty()) {
            let in_force = hazards::in_force(live);
            new.retain(|it| !in_force.contains(it));
        }
        Invalid::check(new)
    }
}

impl Api {
    /// The XRD's finalizer for this API.
    pub fn finalizer(self) -> &'static str {
        match self {
            Self::Composite => finalizers::DEFINED,
            Self::Claim => finalizers::OFFERED,
        }
    }

    /// Where the XRD's status says which type is being reconciled.
    pub fn status_path(self) -> [&'static str; 2] {
        match self {
            Self::Composite => ["controllers", "compositeResourceType"],
            Self::Claim => ["controllers", "compositeResourceClaimType"],
        }
    }

    /// Its name in URLs. Claims that the XRD has withdrawn are its API for as long as any is left.
    pub fn plural(self, xrd: &Value) -> Option<&str> {
        match self {
            Self::Composite => xrd.text(&["spec", "names", "plural"]),
            Self::Claim => (xrd.annotation(annotations::WITHDRAWN_CLAIMS))
                .or_else(|| xrd.text(&["spec", "claimNames", "plural"])),
        }
    }

    /// The name of its CRD, if the XRD defines this API.
    pub fn crd_name(self, xrd: &Value) -> Option<String> {
        match self {
            Self::Composite => Some(xrd.name().to_owned()),
            Self::Claim => Some(format!(
                "{}.{}",
                self.plural(xrd)?,
                xrd.text(&["spec", "group"])?
            )),
        }
    }

    /// What the leader has said that it reconciles, for others to prepare for.
    pub fn reported(self, xrd: &Value) -> Option<Served> {
        let r#type = xrd["status"].at(&self.status_path());
        let (group, version) = r#type.api_version().split_once('/')?;
        Some(Served {
            group: group.to_owned(),
            version: version.to_owned(),
            kind: r#type.kind().to_owned(),
            plural: self.plural(xrd)?.to_owned(),
            namespaced: self == Self::Claim || xrd["spec"]["scope"] == "Namespaced",
        })
    }

    /// The CRD as it should be, made from the `live` one if there is one. One without a controller is adopted.
    ///
    /// An XRD's mappings must have passed their `trial`, and are served at `endpoint`.
    pub fn crd(
        self,
        xrd: &Value,
        live: Option<&Value>,
        trial: &Trial,
        endpoint: Option<&Endpoint>,
    ) -> Result<Value, Error> {
        let typed = Xrd::deserialize(xrd)?;
        let mut rendered = json!(match self {
            Self::Composite => xcrd::for_composite(&typed)?,
            Self::Claim => xcrd::for_claim(&typed)?,
        });
        keep_protection(&mut rendered, live.unwrap_or(&Value::Null));
        as_stored(&mut rendered);
        if let mappings @ [_, ..] = &typed.spec.version_mappings[..] {
            trial.check(live)?;
            live.map_or(Ok(()), check_adoption)?;
            (endpoint.ok_or(Error::NoWebhooks)?).serve(&mut rendered, mappings);
        }
        let mut crd = live.unwrap_or(&rendered).clone();
        crd.set_controller(xrd)?;
        check_withdrawal(&crd, &rendered)?;
        for path in [&["spec"], LABELS, ANNOTATIONS] {
            crd.copy_from(&rendered, path);
        }
        Ok(crd)
    }

    /// Its controller runs.
    pub fn watching(self) -> Condition {
        match self {
            Self::Composite => {
                Condition::new(types::ESTABLISHED, true, reasons::WATCHING_COMPOSITE)
            }
            Self::Claim => Condition::new(types::OFFERED, true, reasons::WATCHING_CLAIM),
        }
    }

    /// It is being taken away.
    pub fn terminating(self, message: &str) -> Condition {
        let reason = match self {
            Self::Composite => reasons::TERMINATING_COMPOSITE,
            Self::Claim => reasons::TERMINATING_CLAIM,
        };
        Condition::new(&self.watching().r#type, false, reason).with_message(message)
    }

    /// It is not as the XRD describes.
    pub fn failed(self, message: &str) -> Condition {
        Condition::new(&self.watching().r#type, false, reasons::RECONCILE_ERROR)
            .with_message(message)
    }

    /// The next step in taking this API away with its XRD.
    pub fn teardown(self, xrd: &Value, crd: Option<&Value>) -> Teardown {
        if !crd.is_some_and(|crd| crd.is_controlled_by(xrd)) {
            Teardown::Release
        } else if xrd.has_finalizer("orphan") {
            // The garbage collector is about to disown the CRD, which is then left with its objects.
            Teardown::Wait("The CRD is being orphaned")
        } else if self == Self::Composite && xrd.has_finalizer(finalizers::OFFERED) {
            // A claim would make its XR again, and may have to outlive it.
            Teardown::Wait("Waiting for the claims to go")
        } else {
            Teardown::Delete
        }
    }
}

/// What to do about one API of an XRD that is being deleted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Teardown {
    /// Nothing yet, for this reason.
    Wait(&'static str),
    /// Delete its objects, and when they have gone, its CRD.
    Delete,
    /// Nothing is left that is the XRD's, so its finalizer can go.
    Release,
}

/// Carries over what Usages and users have said about the deletion of the `live` CRD.
fn keep_protection(rendered: &mut Value, live: &Value) {
    in_use::keep_marks(rendered, live);
    for key in [annotations::ALLOW_DELETION, annotations::ALLOW_USAGES_FROM] {
        if let Some(value) = live.annotation(key) {
            rendered.put_default(&["metadata", "annotations", key], value);
        }
    }
}

/// Adds the API server's defaults, so that an unchanged CRD compares equal without a write.
fn as_stored(crd: &mut Value) {
    normalize_numbers(crd);
    let kind = crd["spec"]["names"].kind().to_owned();
    for (path, default) in [
        (["spec", "names", "singular"], kind.to_lowercase()),
        (["spec", "names", "listKind"], format!("{kind}List")),
        (["spec", "conversion", "strategy"], "None".to_owned()),
    ] {
        if crd.text(&path).is_none() {
            crd.put(&path, default);
        }
    }
    for path in [LABELS, ANNOTATIONS] {
        if crd
            .at(path)
            .as_object()
            .is_some_and(serde_json::Map::is_empty)
        {
            crd.unset(path);
        }
    }
}

/// The version of a kind through which its objects are reconciled.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Served {
    /// Its group.
    pub group: String,
    /// Its version.
    pub version: String,
    /// Its kind.
    pub kind: String,
    /// Its name in URLs.
    pub plural: String,
    /// Whether its objects live in namespaces.
    pub namespaced: bool,
}

impl Served {
    /// What an established CRD stores. It is read from the CRD and not from the XRD, so that a
    /// broken edit of the XRD stops no XR from being reconciled.
    pub fn by(crd: &Value) -> Option<Self> {
        status::find(&crd["status"], types::ESTABLISHED).filter(Condition::is_true)?;
        let spec = &crd["spec"];
        Some(Self {
            group: spec.text(&["group"])?.to_owned(),
            version: storage_version(crd)?.to_owned(),
            kind: spec.text(&["names", "kind"])?.to_owned(),
            plural: spec.text(&["names", "plural"])?.to_owned(),
            namespaced: spec["scope"] == "Namespaced",
        })
    }

    /// Its `apiVersion` and `kind`.
    pub fn type_reference(&self) -> TypeReference {
        TypeReference {
            api_version: format!("{}/{}", self.group, self.version),
            kind: self.kind.clone(),
        }
    }
}

/// Why the API server will not serve a CRD that it has stored, if so.
pub fn name_conflict(crd: &Value) -> Option<String> {
    let refusal =
        status::find(&crd["status"], "NamesAccepted").filter(|accepted| !accepted.is_true())?;
    Some(format!(
        "the API server does not accept the names of CRD {}: {}",
        crd.name(),
        refusal.message
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn xrd(uid: &str, finalizers: &[&str]) -> Value {
        json!({
            "apiVersion": "apiextensions.crossplane.io/v1",
            "kind": "CompositeResourceDefinition",
            "metadata": {"name": "xapps.g.org", "uid": uid, "finalizers": finalizers},
            "spec": {
                "group": "g.org",
                "names": {"kind": "XApp", "plural": "xapps"},
                "claimNames": {"kind": "App", "plural": "apps"},
                "versions": [{"name": "v1", "served": true, "referenceable": true, "schema": {"openAPIV3Schema": {}}}],
            },
        })
    }

    fn crd_of(api: Api, uid: &str, live: Option<&Value>) -> Result<Value, Error> {
        api.crd(&xrd(uid, &[]), live, &Trial::default(), None)
    }

    #[test]
    fn a_crd_is_adopted_only_if_nobody_controls_it() {
        let mut crd = crd_of(Api::Claim, "other", None).unwrap();
        assert_eq!(
            Some(crd.name().to_owned()),
            Api::Claim.crd_name(&xrd("own", &[]))
        );
        assert!(matches!(
            crd_of(Api::Claim, "own", Some(&crd)),
            Err(Error::Taken(_))
        ));
        crd.unset(crossplane_object::OWNERS);
        assert!(
            crd_of(Api::Claim, "own", Some(&crd))
                .unwrap()
                .is_controlled_by(&xrd("own", &[]))
        );
    }

    #[test]
    fn a_crd_keeps_what_is_said_about_its_deletion_and_no_other_metadata() {
        let plain = crd_of(Api::Composite, "own", None).unwrap();
        let mut kept = in_use::marked(&plain, true);
        for key in [
            annotations::ALLOW_DELETION,
            annotations::ALLOW_USAGES_FROM,
            annotations::DELETION_ATTEMPT,
            annotations::DELETION_ATTEMPT_OF,
        ] {
            kept.put(&["metadata", "annotations", key], "true");
        }
        let mut live = kept.clone();
        for part in [LABELS, ANNOTATIONS] {
            live.overlay(part, &json!({"stray": "yes"}));
        }
        assert_eq!(crd_of(Api::Composite, "own", Some(&live)).unwrap(), kept);

        // A Usage of the XRD is none of its CRD.
        let used = in_use::marked(&xrd("own", &[]), true);
        let crd = Api::Composite.crd(&used, None, &Trial::default(), None);
        assert_eq!(crd.unwrap(), plain);
    }

    #[test]
    fn withdrawn_claims_are_the_xrds_claims_whatever_it_names_now() {
        let mut xrd = xrd("own", &[]);
        xrd.put(
            &["metadata", "annotations", annotations::WITHDRAWN_CLAIMS],
            "olds",
        );
        assert_eq!(Api::Claim.crd_name(&xrd).unwrap(), "olds.g.org");
        xrd.unset(&["spec", "claimNames"]);
        assert_eq!(Api::Claim.plural(&xrd), Some("olds"));
    }

    #[test]
    fn only_its_own_crd_is_deleted_with_an_xrd_and_claims_go_first() {
        let is_waiting = |step| matches!(step, Teardown::Wait(_));
        let crd = |uid| crd_of(Api::Composite, uid, None).unwrap();
        let (own, offered) = (crd("own"), xrd("own", &[finalizers::OFFERED]));
        assert_eq!(
            Api::Composite.teardown(&xrd("own", &[]), Some(&own)),
            Teardown::Delete
        );
        assert_eq!(
            Api::Composite.teardown(&xrd("own", &[]), Some(&crd("other"))),
            Teardown::Release
        );
        assert_eq!(Api::Composite.teardown(&offered, None), Teardown::Release);
        assert_eq!(Api::Claim.teardown(&offered, Some(&own)), Teardown::Delete);
        assert!(is_waiting(Api::Composite.teardown(&offered, Some(&own))));
        assert!(is_waiting(
            Api::Claim.teardown(&xrd("own", &["orphan"]), Some(&own))
        ));
    }
}

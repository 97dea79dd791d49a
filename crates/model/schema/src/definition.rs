//! The life of the CRDs that an XRD defines.

mod api;
pub mod removal;
mod served;
mod trial;

use crossplane_api::apiextensions::xrd::Xrd;
use crossplane_api::names::{annotations, categories};
use crossplane_gocompat::json::normalize_numbers;
use crossplane_object::problem::Invalid;
use crossplane_object::{ANNOTATIONS, ControlledByAnother, LABELS, Unstructured, in_use, status};
use serde::Deserialize;
use serde_json::{Value, json};

pub use self::api::{Api, Teardown};
pub use self::served::Served;
pub use self::trial::Trial;
use crate::conversion::crd::{Endpoint, Stranded, check_adoption, check_withdrawal};
use crate::xcrd;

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
    /// The CRD has no controller, and no XRD has made it.
    #[error(
        "CustomResourceDefinition {name} exists, and was not made for an XRD. Choose other names, or add `{category}` to its spec.names.categories to have this XRD replace its schema and delete it in the end"
    )]
    Foreign {
        name: String,
        category: &'static str,
    },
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

impl Api {
    /// The CRD as it should be, made from the `live` one if there is one. One that has lost its controller is adopted.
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
            let endpoint = endpoint.ok_or(Error::NoWebhooks)?;
            endpoint.serve(&mut rendered, mappings);
        }
        let mut crd = live.unwrap_or(&rendered).clone();
        self.check_origin(&crd)?;
        crd.set_controller(xrd)?;
        check_withdrawal(&crd, &rendered)?;
        for path in [&["spec"], LABELS, ANNOTATIONS] {
            crd.copy_from(&rendered, path);
        }
        Ok(crd)
    }

    /// Whether a CRD is the XRD's, or is one that it would adopt.
    pub fn may_replace(self, xrd: &Value, crd: &Value) -> bool {
        self.check_origin(crd).is_ok() && crd.check_controllable_by(xrd).is_ok()
    }

    /// Most CRDs have no controller. Only the category tells one of ours, restored without its owners, from another program's.
    fn check_origin(self, crd: &Value) -> Result<(), Error> {
        let category = match self {
            Self::Composite => categories::COMPOSITE,
            Self::Claim => categories::CLAIM,
        };
        let has_category = crd
            .items(&["spec", "names", "categories"])
            .contains(&category.into());
        if has_category || crd.controller().is_some() {
            return Ok(());
        }
        let name = crd.name().to_owned();
        Err(Error::Foreign { name, category })
    }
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
    use crossplane_api::names::finalizers;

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
    fn a_crd_is_adopted_only_if_nobody_controls_it_and_an_xrd_has_made_it() {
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
        crd.unset(&["spec", "names", "categories"]);
        assert!(matches!(
            crd_of(Api::Claim, "own", Some(&crd)),
            Err(Error::Foreign { .. })
        ));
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

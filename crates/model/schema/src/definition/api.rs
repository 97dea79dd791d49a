//! The two APIs that an XRD can define, and what each puts into the XRD's status.

use crossplane_api::condition::{Condition, reasons, types};
use crossplane_api::names::{annotations, finalizers};
use crossplane_object::Unstructured;
use serde_json::Value;

use super::served::Served;

/// One of the two APIs that an XRD can define.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Api {
    Composite,
    Claim,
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

    /// The resource name in URLs. Withdrawn claims remain the XRD's API for as long as any is left.
    pub fn plural(self, xrd: &Value) -> Option<&str> {
        match self {
            Self::Composite => xrd.text(&["spec", "names", "plural"]),
            Self::Claim => (xrd.annotation(annotations::WITHDRAWN_CLAIMS))
                .or_else(|| xrd.text(&["spec", "claimNames", "plural"])),
        }
    }

    /// The name of this API's CRD, if the XRD defines one.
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

    /// The XRD's condition while this API's controller runs.
    pub fn watching(self) -> Condition {
        match self {
            Self::Composite => {
                Condition::new(types::ESTABLISHED, true, reasons::WATCHING_COMPOSITE)
            }
            Self::Claim => Condition::new(types::OFFERED, true, reasons::WATCHING_CLAIM),
        }
    }

    /// The XRD's condition while this API is being removed.
    pub fn terminating(self, message: &str) -> Condition {
        let reason = match self {
            Self::Composite => reasons::TERMINATING_COMPOSITE,
            Self::Claim => reasons::TERMINATING_CLAIM,
        };
        Condition::new(&self.watching().r#type, false, reason).with_message(message)
    }

    /// The XRD's condition while this API is not as the XRD describes.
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
    /// Delete the API's objects, and when they have gone, the CRD.
    Delete,
    /// Nothing is left that is the XRD's, so its finalizer can go.
    Release,
}

//! The handlers. Each reads what it needs, and asks a decision.
//!
//! The handlers for XRDs and Compositions read live. These kinds are written rarely, and often just
//! after the CRDs that they depend on, so a cache would cost memory and refuse what is right.

mod ask;
mod checks;
mod composition;
mod guards;
mod lifecycle;
mod lookup;
mod owners;
mod provider;
mod served;
mod staged;
mod submission;
#[cfg(test)]
mod tests;
mod usage;
mod xrd;

use std::fmt::Display;
use std::sync::Arc;

use crossplane_object::problem::{Invalid, Problem, Report};
use crossplane_runtime::{Kind, Object};
use k8s_openapi::Resource;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube_core::Status;
use kube_core::response::{StatusCause, StatusDetails};
use serde::de::DeserializeOwned;
use serde_json::Value;

pub(crate) use self::checks::Checks;
pub use self::guards::Holds;
pub use self::lifecycle::with_lifecycle;
pub use self::owners::with_owners;
pub use self::provider::Providers;
pub use self::staged::routes;
pub(crate) use self::submission::Submission;
pub use self::usage::{Deletions, LabelRemovals};
pub use self::xrd::find_users;
use crate::{Request, Verdict};

/// Which checks the handlers make.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// Whether Compositions are checked against the schemas of the kinds that they name.
    pub schema_validation: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            schema_validation: true,
        }
    }
}

fn crds() -> Kind {
    Kind::cluster::<CustomResourceDefinition>()
}

/// What `read` makes of a cached object, which is kept for as long as the object stays the same.
pub(crate) fn derived<T: Send + Sync + 'static>(
    object: &Object,
    read: impl FnOnce(&Value) -> T,
) -> Result<Arc<T>, crossplane_runtime::Error> {
    object.shared(|it| it.value().map(|tree| read(&tree)))
}

fn name_of(request: &Request) -> String {
    request.object["metadata"]["name"]
        .as_str()
        .unwrap_or_default()
        .to_owned()
}

fn decode<K: DeserializeOwned>(object: Value) -> Result<K, Invalid> {
    serde_json::from_value(object)
        .map_err(|error| Problem::invalid("spec", format!("cannot be read: {error}")).into())
}

/// Refuses as the API server refuses an invalid object, so that clients show each field.
fn verdict<K: Resource>(name: &str, report: Report) -> Verdict {
    let refusal = Invalid::check(report.errors).err().map(|invalid| {
        let causes = invalid.listed().map(|problem| StatusCause {
            reason: problem.reason.as_str().into(),
            message: problem.message.clone(),
            field: problem.field.clone(),
        });
        Status::failure(
            &format!("{} {name:?} is invalid: {invalid}", K::KIND),
            "Invalid",
        )
        .with_code(422)
        .with_details(StatusDetails {
            name: name.into(),
            group: K::GROUP.into(),
            kind: K::KIND.into(),
            uid: String::new(),
            causes: causes.collect(),
            retry_after_seconds: 0,
        })
    });
    let warnings = report
        .warnings
        .iter()
        .map(|problem| format!("{} {name:?}: {problem}", K::KIND));
    Verdict {
        refusal,
        warnings: warnings.collect(),
        ..Verdict::allow()
    }
}

/// Refuses a deletion. The code is 403, since clients take 409 for a race and retry silently.
fn forbidden(message: &str) -> Verdict {
    Verdict::refuse(Status::failure(message, "Forbidden").with_code(403))
}

/// Tells the client to try again.
pub(crate) fn unavailable(message: &str) -> Verdict {
    Verdict::refuse(Status::failure(message, "ServiceUnavailable").with_code(503))
}

/// The answer when the API server kept a check from being made. If the check could have refused
/// the object, the client is told to try again.
fn unchecked<K: Resource>(name: &str, why: &impl Display, could_refuse: bool) -> Verdict {
    let message = format!("{} {name:?} could not be checked: {why}", K::KIND);
    if could_refuse {
        unavailable(&message)
    } else {
        Verdict {
            warnings: vec![message],
            ..Verdict::allow()
        }
    }
}

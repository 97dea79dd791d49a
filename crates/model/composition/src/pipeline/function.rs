//! What an installed function's revisions say about calling it.

use crossplane_api::condition::{Condition, reasons, types};
use crossplane_api::pkg::capability;
use serde::Deserialize;

/// As much of a FunctionRevision as its callers need.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Revision {
    spec: Spec,
    status: Status,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    desired_state: String,
    image: String,
    revision: i64,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Status {
    endpoint: String,
    capabilities: Vec<String>,
}

/// Why a function cannot be called.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unusable {
    /// The Function has no active revision.
    #[error("it is not installed, or has no active revision")]
    NotInstalled,
    /// The active revision has no address yet.
    #[error("its active revision has no endpoint yet; the Function's conditions say why")]
    NotRunning,
    /// The function lacks the capability for this work.
    #[error("its package does not declare the capability {0:?}")]
    Incapable(&'static str),
}

/// The endpoint and the package of the function with these revisions, if it has the capability.
pub fn locate<'a>(
    revisions: impl IntoIterator<Item = &'a Revision>,
    needed: &'static str,
) -> Result<(&'a str, &'a str), Unusable> {
    let Revision { spec, status } = (revisions.into_iter())
        .filter(|it| it.spec.desired_state == "Active")
        .max_by_key(|it| it.spec.revision)
        .ok_or(Unusable::NotInstalled)?;
    let declared = status.capabilities.iter().map(String::as_str);
    match (status.endpoint.is_empty(), status.capabilities.is_empty()) {
        (true, true) => Err(Unusable::NotRunning),
        // Crossplane 1 records no capabilities, and all of its functions compose.
        (false, true) if needed == capability::COMPOSITION => Ok((&status.endpoint, &spec.image)),
        _ if !capability::is_among(needed, declared) => Err(Unusable::Incapable(needed)),
        (true, false) => Err(Unusable::NotRunning),
        (false, _) => Ok((&status.endpoint, &spec.image)),
    }
}

/// The `ValidPipeline` condition, given the first function that lacks the capability.
pub fn validity(incapable: Option<&str>, needed: &'static str) -> Condition {
    match incapable {
        None => Condition::new(types::VALID_PIPELINE, true, reasons::VALID_PIPELINE),
        Some(name) => Condition::new(types::VALID_PIPELINE, false, reasons::MISSING_CAPABILITIES)
            .with_message(format!("Function {name}: {}", Unusable::Incapable(needed))),
    }
}

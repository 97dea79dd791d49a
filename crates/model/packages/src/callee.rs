//! Which FunctionRevision a pipeline's step calls, and whether it can be called.

use std::collections::BTreeMap;

use crossplane_api::condition::{Condition, reasons, types};
use crossplane_api::names::annotations::LOCAL_ADDRESS;
use crossplane_api::pkg::capability;
use crossplane_composition::pipeline::Function;
use crossplane_object::{Unstructured, status};
use serde_json::Value;

use crate::pinned::{self, Pinned};
use crate::revision::{STATE, number};

/// As much of a FunctionRevision as its callers need.
#[derive(Debug, PartialEq, Eq)]
pub struct Revision {
    pub image: String,
    pub endpoint: String,
    /// Where `endpoint` is reached in local mode.
    pub local_address: Option<String>,
    is_active: bool,
    is_external: bool,
    pinned: Option<Pinned>,
    number: i64,
    capabilities: Vec<String>,
    /// A caller that has failed to reach the function tries again as soon as this changes.
    has_pods: bool,
}

impl Revision {
    pub fn of(revision: &Value) -> Self {
        let text = |path| revision.text(path).unwrap_or_default().to_owned();
        let declared = revision.items(&["status", "capabilities"]).iter();
        Self {
            image: text(&["spec", "image"]),
            endpoint: text(&["status", "endpoint"]),
            local_address: revision.annotation(LOCAL_ADDRESS).map(str::to_owned),
            is_active: revision.text(STATE) == Some("Active"),
            is_external: pinned::is_external(revision),
            pinned: Pinned::of_revision(revision),
            number: number(revision),
            has_pods: status::find(&revision["status"], types::RUNTIME_HEALTHY)
                .is_some_and(|it| it.is_true()),
            capabilities: (declared.filter_map(Value::as_str).map(str::to_owned)).collect(),
        }
    }
}

/// Why a function cannot be called.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unusable {
    /// The Function has no active revision.
    #[error("it is not installed, or has no active revision")]
    NotInstalled,
    /// The revision of a pinned function does not exist.
    #[error("FunctionRevision {0} is not installed yet")]
    NotYetInstalled(String),
    /// The active revision has no address yet.
    #[error("its active revision has no endpoint yet; the Function's conditions say why")]
    NotRunning,
    /// The function lacks the capability for this work.
    #[error("its package does not declare the capability {0:?}")]
    Incapable(&'static str),
    /// The step pins a package, which core has not been told to install.
    #[error(
        "a step's function needs --enable-pipeline-oci-references; or install it, and use functionRef"
    )]
    PinningIsOff,
    #[error(transparent)]
    Invalid(#[from] pinned::Error),
}

/// What a step calls.
#[derive(Debug)]
pub enum Callee<'a> {
    /// The active revision of this Function's own package.
    Installed(&'a str),
    Pinned(Pinned),
}

impl<'a> Callee<'a> {
    pub fn of(function: &'a Function) -> Result<Self, Unusable> {
        Ok(match function {
            Function::Installed(name) => Self::Installed(name),
            Function::Pinned(image) => Self::Pinned(Pinned::parse(image)?),
        })
    }

    /// The Function whose label the revision has.
    pub fn function_name(&self) -> &str {
        match self {
            Self::Installed(name) => name,
            Self::Pinned(pinned) => pinned.function_name(),
        }
    }

    /// The name in metrics and in `--function-endpoint`. Several digests of one function may run at once.
    pub fn name(&self) -> &str {
        match self {
            Self::Installed(name) => name,
            Self::Pinned(pinned) => pinned.revision_name(),
        }
    }

    /// What a user has given for it by name. One entry for the Function stands for all its digests.
    pub fn given_in<'m, T>(&self, given: &'m BTreeMap<String, T>) -> Option<&'m T> {
        (given.get(self.name())).or_else(|| given.get(self.function_name()))
    }

    /// Which of its Function's revisions to call, if that has the capability.
    pub fn locate<'r>(
        &self,
        revisions: impl IntoIterator<Item = &'r Revision>,
        needed: &'static str,
    ) -> Result<&'r Revision, Unusable> {
        let mut active = revisions.into_iter().filter(|it| it.is_active);
        let revision = match self {
            Self::Installed(_) => (active.filter(|it| !it.is_external))
                .max_by_key(|it| it.number)
                .ok_or(Unusable::NotInstalled)?,
            Self::Pinned(pinned) => (active.find(|it| it.pinned.as_ref() == Some(pinned)))
                .ok_or_else(|| Unusable::NotYetInstalled(pinned.revision_name().to_owned()))?,
        };
        let declared = revision.capabilities.iter().map(String::as_str);
        match (
            revision.endpoint.is_empty(),
            revision.capabilities.is_empty(),
        ) {
            (true, true) => Err(Unusable::NotRunning),
            // A pinned revision gets its endpoint before its package has been read.
            (false, true) if revision.is_external => Err(Unusable::NotRunning),
            // Crossplane 1 records no capabilities, and all of its functions compose.
            (false, true) if needed == capability::COMPOSITION => Ok(revision),
            _ if !capability::is_among(needed, declared) => Err(Unusable::Incapable(needed)),
            (true, false) => Err(Unusable::NotRunning),
            (false, _) => Ok(revision),
        }
    }
}

/// The `ValidPipeline` condition, given why each function that cannot be called cannot. One that is
/// merely missing or starting leaves the pipeline valid.
pub fn validity<'a>(unusable: impl IntoIterator<Item = (&'a Function, Unusable)>) -> Condition {
    let invalid = |(function, why)| {
        let reason = match why {
            Unusable::Incapable(_) => reasons::MISSING_CAPABILITIES,
            Unusable::PinningIsOff | Unusable::Invalid(_) => reasons::INVALID_PIPELINE,
            Unusable::NotInstalled | Unusable::NotYetInstalled(_) | Unusable::NotRunning => {
                return None;
            }
        };
        let condition = Condition::new(types::VALID_PIPELINE, false, reason);
        Some(condition.with_message(format!("Function {function}: {why}")))
    };
    let valid = || Condition::new(types::VALID_PIPELINE, true, reasons::VALID_PIPELINE);
    unusable.into_iter().find_map(invalid).unwrap_or_else(valid)
}

#[cfg(test)]
mod tests {
    use crossplane_api::pkg::capability::{COMPOSITION, OPERATION};
    use serde_json::json;

    use super::*;

    #[test]
    fn a_function_is_found_by_its_active_revision_and_its_capabilities() {
        let with = |capability| json!({"endpoint": "e", "capabilities": [capability]});
        for (state, status, needed, expected) in [
            (
                "Inactive",
                json!({"endpoint": "e"}),
                COMPOSITION,
                Err(Unusable::NotInstalled),
            ),
            ("Active", json!({}), OPERATION, Err(Unusable::NotRunning)),
            ("Active", json!({"endpoint": "e"}), COMPOSITION, Ok("e")),
            (
                "Active",
                json!({"endpoint": "e"}),
                OPERATION,
                Err(Unusable::Incapable(OPERATION)),
            ),
            ("Active", with("Opera-tion"), OPERATION, Ok("e")),
            (
                "Active",
                json!({"capabilities": ["operation"]}),
                COMPOSITION,
                Err(Unusable::Incapable(COMPOSITION)),
            ),
        ] {
            let revision =
                Revision::of(&json!({"spec": {"desiredState": state}, "status": status}));
            let found = Callee::Installed("f").locate([&revision], needed);
            assert_eq!(found.map(|it| &*it.endpoint), expected, "{status}");
        }
    }

    #[test]
    fn a_digest_reaches_its_own_revision_and_a_name_reaches_none_that_is_pinned() {
        let pin =
            |digit: &str| Pinned::parse(&format!("r.org/fn@sha256:{}", digit.repeat(64))).unwrap();
        let running = |mut revision: Value, endpoint: &str| {
            revision.put(
                &["status"],
                json!({"endpoint": endpoint, "capabilities": [COMPOSITION]}),
            );
            Revision::of(&revision)
        };
        let pinned = |digit| running(pin(digit).revision(None, &json!({})).unwrap(), digit);
        let own = json!({"spec": {"desiredState": "Active", "image": pin("3").to_string()}});
        let all = [running(own, "own"), pinned("1"), pinned("2")];
        let reached = |callee: Callee, among: &[Revision]| {
            let found = callee.locate(among, COMPOSITION);
            found.ok().map(|it| it.endpoint.clone())
        };
        assert_eq!(reached(Callee::Installed("fn"), &all).unwrap(), "own");
        assert_eq!(reached(Callee::Installed("fn"), &all[1..]), None);
        assert_eq!(reached(Callee::Pinned(pin("2")), &all).unwrap(), "2");
        assert_eq!(reached(Callee::Pinned(pin("3")), &all), None);
    }

    #[test]
    fn a_pinned_function_is_not_called_before_its_package_has_been_read() {
        let pinned = Pinned::parse(&format!("r.org/fn@sha256:{}", "1".repeat(64))).unwrap();
        let mut revision = pinned.revision(None, &json!({})).unwrap();
        revision.put(&["status", "endpoint"], "e");
        let (revision, callee) = (Revision::of(&revision), Callee::Pinned(pinned));
        assert_eq!(
            callee.locate([&revision], COMPOSITION).err(),
            Some(Unusable::NotRunning)
        );
    }

    #[test]
    fn a_function_that_is_only_missing_leaves_a_pipeline_valid() {
        let function = Function::Installed("f".into());
        for (why, expected) in [
            (Unusable::NotInstalled, reasons::VALID_PIPELINE),
            (Unusable::NotRunning, reasons::VALID_PIPELINE),
            (Unusable::PinningIsOff, reasons::INVALID_PIPELINE),
            (
                Unusable::Incapable(COMPOSITION),
                reasons::MISSING_CAPABILITIES,
            ),
        ] {
            assert_eq!(validity([(&function, why)]).reason, expected);
        }
    }
}

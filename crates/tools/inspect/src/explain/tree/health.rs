//! What an object's own status says.

use crossplane_api::apiextensions::composition::{ReadinessCheck, ReadinessCheckType as Check};
use crossplane_api::condition::{Condition, ConditionStatus, reasons, types};
use crossplane_composition::{cause, readiness};
use crossplane_object::{Unstructured, group_of, status};
use serde_json::Value;

use super::node::{Cause, Finding};
use crate::explain::facts::{EXTENSIONS, PACKAGES, XRD};
use crate::explain::time_at;

/// Whether an object is ready.
#[derive(PartialEq, Eq)]
pub(super) enum Verdict {
    Ready,
    /// With the reason.
    Unready(String),
}

impl Verdict {
    pub fn complaint(self) -> Option<String> {
        match self {
            Self::Ready => None,
            Self::Unready(why) => Some(why),
        }
    }
}

/// Conditions by which kinds that have no `Ready` say the same.
const LIKE_READY: [&str; 4] = [
    types::READY,
    "Available",
    types::ESTABLISHED,
    types::HEALTHY,
];

pub(crate) fn condition(object: &Value, r#type: &str) -> Option<Condition> {
    status::find(&object["status"], r#type)
}

pub(super) fn is_crossplanes(object: &Value) -> bool {
    [EXTENSIONS, PACKAGES]
        .map(group_of)
        .contains(&group_of(object.api_version()))
}

fn is_package(object: &Value) -> bool {
    is_crossplanes(object) && matches!(object.kind(), "Provider" | "Function" | "Configuration")
}

/// The conditions that must all be true.
pub(super) fn decisive(object: &Value) -> Vec<&'static str> {
    let has = |r#type: &&str| condition(object, r#type).is_some();
    match object.kind() {
        _ if is_package(object) => vec![types::INSTALLED, types::HEALTHY],
        XRD if !object["spec"]["claimNames"].is_null() => vec![types::ESTABLISHED, types::OFFERED],
        _ if has(&types::REVISION_HEALTHY) => [types::REVISION_HEALTHY, types::RUNTIME_HEALTHY]
            .into_iter()
            .filter(has)
            .collect(),
        _ if has(&types::SYNCED) && !is_crossplanes(object) => vec![types::READY],
        _ => LIKE_READY.into_iter().find(has).into_iter().collect(),
    }
}

/// Whether an object's conditions call it ready, if it has any that could.
pub(super) fn by_conditions(object: &Value) -> Option<Verdict> {
    let decisive = decisive(object);
    (!decisive.is_empty()).then(|| complaint(object).map_or(Verdict::Ready, Verdict::Unready))
}

/// Why an object's conditions do not call it ready.
pub(crate) fn complaint(object: &Value) -> Option<String> {
    let is_unmet = |r#type: &&str| !condition(object, r#type).is_some_and(|it| it.is_true());
    let unmet = decisive(object).into_iter().find(is_unmet)?;
    Some(stuck_container(object).unwrap_or_else(|| describe(object, unmet)))
}

/// A pod's `Ready` only says that a container is not.
fn stuck_container(pod: &Value) -> Option<String> {
    let containers =
        ["initContainerStatuses", "containerStatuses"].map(|it| pod.items(&["status", it]));
    containers.into_iter().flatten().find_map(|container| {
        let waiting = &container["state"]["waiting"];
        let (name, reason) = (container.text(&["name"])?, waiting.text(&["reason"])?);
        let message = waiting.text(&["message"]).map(|it| format!(": {it}"));
        Some(format!(
            "container {name} is in {reason}{}",
            message.unwrap_or_default()
        ))
    })
}

pub(crate) fn describe(object: &Value, r#type: &str) -> String {
    let Some(Condition {
        status,
        reason,
        message,
        ..
    }) = condition(object, r#type)
    else {
        return if object.items(&["status", "conditions"]).is_empty() {
            format!("it has no {type} condition, nor any other: nothing has reported on it")
        } else {
            format!("it has no {type} condition")
        };
    };
    let reason = if reason.is_empty() {
        reason
    } else {
        format!(" ({reason})")
    };
    let colon = if message.is_empty() { "" } else { ": " };
    format!("{type} is {status:?}{reason}{colon}{message}")
}

/// Whether an object passes its template's checks, as its XR's controller runs them.
pub(super) fn by_checks(object: &Value, checks: &[ReadinessCheck]) -> Verdict {
    let passes = |checks| readiness::is_ready(object, checks);
    match passes(checks) {
        Ok(true) => return Verdict::Ready,
        Err(error) => return Verdict::Unready(format!("{error}: {}", error.problem)),
        Ok(false) => {}
    }
    let mut each = checks.chunks(1).enumerate();
    let Some((index, [check])) = each.find(|(_, check)| !passes(check).unwrap_or(false)) else {
        return Verdict::Unready(describe(object, types::READY));
    };
    // What the field holds instead is not shown: the resource may be a Secret.
    let wanted = match (check.r#type, &check.match_condition) {
        (Check::MatchCondition, Some(wanted)) if wanted.status == "True" => {
            return Verdict::Unready(describe(object, &wanted.r#type));
        }
        (Check::MatchCondition, Some(wanted)) => {
            return Verdict::Unready(format!(
                "readinessChecks[{index}] waits for the condition {} to be {}",
                wanted.r#type, wanted.status
            ));
        }
        (Check::MatchString, _) if object.kind() == "Secret" => "the value that it names".into(),
        (Check::MatchString, _) => format!("{:?}", check.match_string),
        (Check::MatchInteger, _) => check.match_integer.to_string(),
        (Check::MatchTrue, _) => "true".into(),
        (Check::MatchFalse, _) => "false".into(),
        _ => "set".into(),
    };
    Verdict::Unready(format!(
        "readinessChecks[{index}] waits for {} to be {wanted}",
        check.field_path
    ))
}

/// The failure that an object reports of itself.
pub(crate) fn failure(object: &Value, is_ready: bool) -> Option<String> {
    let alarm = cause::alarm(object, is_ready)?;
    // A package's health is its readiness, and has its cause further down.
    let is_readiness = alarm.r#type == types::HEALTHY && is_crossplanes(object);
    if is_readiness || alarm.reason == reasons::RECONCILE_PAUSED {
        None
    } else if alarm.r#type == types::SYNCED && !alarm.message.is_empty() {
        Some(alarm.message)
    } else {
        Some(describe(object, &alarm.r#type))
    }
}

/// What is wrong with a package even if it is healthy, such as a rollout that is stuck.
pub(crate) fn package_warnings(object: &Value) -> Vec<String> {
    let usual = [types::INSTALLED, types::HEALTHY, types::SYNCED];
    let is_false =
        |it: &&str| condition(object, it).is_some_and(|it| it.status == ConditionStatus::False);
    (object.items(&["status", "conditions"]).iter())
        .filter_map(|it| it.text(&["type"]))
        .filter(|it| is_package(object) && !usual.contains(it))
        .filter(is_false)
        .map(|it| describe(object, it))
        .collect()
}

pub(super) fn pause(object: &Value) -> Option<Finding> {
    if object.is_paused() {
        return Some(Cause::Paused.because(format!("the {}", status::pause_effect(object))));
    }
    // A managed resource is also paused by having no management policies.
    let synced = condition(object, types::SYNCED)?;
    (synced.reason == reasons::RECONCILE_PAUSED)
        .then(|| Cause::Paused.because(describe(object, types::SYNCED)))
}

/// A provider stops at a creation whose result it has not recorded, and some say so only in an event.
pub(super) fn unrecorded_creation(resource: &Value) -> Option<Finding> {
    const PREFIX: &str = "crossplane.io/external-create";
    let time = |stage| {
        time_at(
            resource,
            &["metadata", "annotations", &format!("{PREFIX}-{stage}")],
        )
    };
    let began = time("pending").filter(|it| Some(*it) > time("succeeded").max(time("failed")))?;
    let message = format!(
        "its provider began to create the external resource at {began}, and has not recorded the result"
    );
    Some(Cause::Unavailable.because(message).remedied(format!(
        "If this lasts, see whether the external resource exists, set crossplane.io/external-name if it does, and remove the annotation {PREFIX}-pending"
    )))
}

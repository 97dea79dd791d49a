//! Whether an XR is healthy, by its own status.

use crossplane_api::condition::{reasons, types};
use crossplane_composition::state::State;
use crossplane_object::{generation, status};
use serde_json::Value;

const LAGGING: &str = "its resources have not reported on their new generation";

/// Why an XR was not healthy when it was last reconciled. A later edit of its spec does not count.
pub(crate) fn complaint(xr_status: &Value, state: &State) -> Option<String> {
    // A deletion that waits for consent may do so for weeks, and says nothing about what the XR has.
    let is_braked = state.removals.held.is_some()
        && status::find(xr_status, types::SYNCED)
            .is_some_and(|it| it.reason == reasons::DELETION_HELD);
    let mut reconciled = None;
    for r#type in [types::SYNCED, types::READY] {
        match status::find(xr_status, r#type) {
            None => return Some(format!("it has no condition {type}")),
            Some(_) if is_braked && r#type == types::SYNCED => {}
            Some(it) if it.is_true() => reconciled = reconciled.or(it.observed_generation),
            Some(it) if it.message.is_empty() => {
                return Some(format!("it is not {type}: {}", it.reason));
            }
            Some(it) => return Some(format!("it is not {type}: {}", it.message)),
        }
    }
    if let Some(failing) = &state.failing {
        return Some(failing.to_string());
    }
    let reached = xr_status[generation::FIELD].as_i64();
    let lags = reached
        .zip(reconciled)
        .is_some_and(|(reached, reconciled)| reached < reconciled);
    (lags && !is_braked).then(|| LAGGING.to_owned())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_the_brakes_hold_is_no_complaint() {
        for (synced, held, is_ready, is_healthy) in [
            ("DeletionHeld", Some("Burst"), true, true),
            ("DeletionHeld", Some("Burst"), false, false),
            ("DeletionHeld", None, true, false),
            ("ReconcileError", Some("Burst"), true, false),
        ] {
            let ready = json!({"type": "Ready", "status": if is_ready { "True" } else { "False" }, "observedGeneration": 2});
            let status = json!({
                "observedGeneration": 1,
                "conditions": [{"type": "Synced", "status": "False", "reason": synced}, ready],
                "crossplane": {"removals": {"held": held}},
            });
            assert_eq!(
                complaint(&status, &State::of(&status)).is_none(),
                is_healthy,
                "{status}"
            );
        }
    }
}

//! Whether an XR is healthy, by its own status.

use crossplane_api::condition::types;
use crossplane_composition::state::State;
use crossplane_object::{generation, status};
use serde_json::Value;

const LAGGING: &str = "its resources have not reported on their new generation";

/// Why an XR was not healthy when it was last reconciled. A later edit of its spec does not count.
pub(crate) fn complaint(xr_status: &Value, state: &State) -> Option<String> {
    let mut reconciled = None;
    for r#type in [types::SYNCED, types::READY] {
        match status::find(xr_status, r#type) {
            None => return Some(format!("it has no condition {type}")),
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
    lags.then(|| LAGGING.to_owned())
}

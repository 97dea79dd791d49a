//! The XR itself, before and after the engine has it.

use crossplane_api::condition::types;
use crossplane_composition::state;
use crossplane_engine::memory::Shape;
use crossplane_object::{Reference, Unstructured, generation, status};
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::world::World;

/// The `stored` XR as its controller is to read it.
pub fn as_read(xr: &Reference, stored: &Value, shape: &Shape) -> Value {
    // An edited schema applies its defaults to what is stored already.
    let mut object = stored.clone();
    object.put(&["apiVersion"], xr.api_version.as_str());
    shape.conform(&mut object);
    // A preview is of an edit, which the XR's last reconcile has not seen. So is its baseline, or the
    // keys that only an edit takes out of a patched map would show as the files' doing.
    if let Some(status) = object.get_mut("status") {
        status::remove(status, types::SYNCED);
    }
    // The schema asks for a time, which conditions in files lack, even those that `render` prints.
    let conditions = object.pointer_mut("/status/conditions");
    for condition in conditions
        .and_then(Value::as_array_mut)
        .into_iter()
        .flatten()
    {
        condition.put_default(&["lastTransitionTime"], json!(Timestamp::UNIX_EPOCH));
    }
    object
}

/// Masks the message of `Synced`. A parent quotes it on one line and cut short, where the mask
/// would no longer know a secret in it.
pub fn mask_failure(world: &World, status: &mut Value) {
    let conditions = status.get_mut("conditions").and_then(Value::as_array_mut);
    for condition in conditions
        .into_iter()
        .flatten()
        .filter(|it| it["type"] == types::SYNCED && !world.settings.shows_secrets)
    {
        let masked = condition
            .text(&["message"])
            .map(|it| world.secrets().text(it));
        condition.copy_from(&json!({"message": masked}), &["message"]);
    }
}

/// An XR without what only says how its controller fares. Another wording of the same state would
/// make a cluster's parents run for nothing, and a message with a request ID would never settle.
pub fn substance(world: &World, xr: &Value) -> Value {
    let mut substance = xr.clone();
    for field in ["generation", "managedFields", "resourceVersion"] {
        substance.unset(&["metadata", field]);
    }
    for field in [generation::FIELD, state::FIELD, "connectionDetails"] {
        substance.unset(&["status", field]);
    }
    let conditions = xr.items(&["status", "conditions"]).iter();
    let conditions = conditions
        .filter(|it| it["type"] != types::RESPONSIVE)
        .map(|it| {
            let is_printed = it["type"] == types::READY && !world.source.is_cluster();
            (
                it["type"].to_string(),
                json!([it["status"], is_printed.then(|| &it["message"])]),
            )
        });
    substance.put(&["status", "conditions"], conditions.collect::<Value>());
    substance
}

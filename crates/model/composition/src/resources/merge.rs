//! What a template writes to a resource that exists.

use crossplane_api::apiextensions::composition::ComposedTemplate;
use crossplane_api::names::annotations::{DEPENDED_ON, RELEASED_BY};
use crossplane_object::{OWNERS, Unstructured};
use serde_json::Value;

use super::shrinking;
use crate::composed::ResourceError;
use crate::lifecycle::annotation_path;
use crate::patch;

/// The merge patch that makes the `live` object as the template has rendered it into `desired`.
pub fn merge_patch(
    template: &ComposedTemplate,
    xr: &Value,
    mut desired: Value,
    live: &Value,
) -> Result<Value, ResourceError> {
    live.check_controllable_by(xr)
        .map_err(|error| ResourceError::caused_by(&error))?;
    patch::merge_with_live(&template.patches, xr, &mut desired, live)
        .map_err(|error| ResourceError::caused_by(&error))?;
    shrinking::remove_lost_keys(&template.patches, xr, &mut desired, live);
    for key in [DEPENDED_ON, RELEASED_BY] {
        if live.annotation(key).is_some() {
            desired.put_default(&annotation_path(key), Value::Null);
        }
    }
    // A merge replaces lists, and others add owners too: a Usage is also owned by its user.
    let wanted = desired.items(OWNERS).to_vec();
    desired.copy_from(live, OWNERS);
    for owner in wanted {
        desired.add_owner(owner);
    }
    Ok(desired)
}

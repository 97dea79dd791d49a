//! The patches from resources to their XR.

use crossplane_api::apiextensions::composition::Patch;
use crossplane_object::Unstructured;
use serde_json::Value;

use super::error::within_limit;
use super::{Error, Templates};
use crate::composite::Composite;
use crate::patch;
use crate::rendered::Origin;

/// Applies the patches from `resources` to the XR and its status, and returns whether there are any.
/// Each resource comes as it is stored, unless it could not be written.
pub fn patch_composite(
    revision: &Templates,
    resources: &[(&Origin, Option<&Value>)],
    xr: &mut Composite,
    status: &mut Value,
) -> Result<bool, Error> {
    let templates = || {
        let all = resources.iter();
        all.filter_map(|&(origin, stored)| Some((origin, &origin.template()?.patches, stored)))
    };
    if !templates()
        .flat_map(|(_, patches, _)| patches)
        .any(Patch::writes_composite)
    {
        return Ok(false);
    }
    let failed = |origin: &Origin, error| Error::Patch(origin.label.clone(), Box::new(error));
    let mut patched = xr.object().clone();
    if !status.is_null() {
        patched.put(&["status"], status.clone());
    }
    for (origin, patches, stored) in templates() {
        if let Some(stored) = stored {
            patch::apply_to_composite(patches, &revision.patterns, &mut patched, stored)
                .map_err(|error| failed(origin, error))?;
            within_limit(patch::weight(&patched))?;
        }
    }
    let patched_status = patched["status"].clone();
    for (origin, patches, stored) in templates() {
        patch::merge_with_live_composite(patches, stored, &mut patched, xr.object())
            .map_err(|error| failed(origin, error))?;
    }
    xr.take_edits(&patched);
    *status = patched_status;
    Ok(true)
}

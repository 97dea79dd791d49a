//! Patch sets: named lists of patches that templates share.

use std::collections::HashMap;

use crossplane_api::apiextensions::composition::{ComposedTemplate, Patch, PatchSet, PatchType};

/// The most that inlining may copy, in bytes of JSON. Many uses of a large set multiply its size.
pub const MAX_INLINED: usize = 32 << 20;

/// Why patch sets cannot be inlined.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum PatchSetError {
    /// A set includes a set.
    #[error("patch set {0:?} has a patch of type PatchSet, and sets do not nest")]
    Nested(String),
    /// A patch of type `PatchSet` names no set.
    #[error("resources[{resource}].patches[{patch}] needs a patchSetName")]
    Unnamed {
        /// The template's position.
        resource: usize,
        /// The patch's position in the template.
        patch: usize,
    },
    /// A patch names a set that does not exist.
    #[error(
        "resources[{resource}].patches[{patch}] names patch set {name:?}, which does not exist"
    )]
    Unknown {
        /// The template's position.
        resource: usize,
        /// The patch's position in the template.
        patch: usize,
        name: String,
    },
    #[error("inlined patch sets reach {0} bytes, and the limit is {MAX_INLINED}")]
    TooLarge(usize),
}

/// The templates, with each patch of type `PatchSet` replaced by that set's patches.
///
/// Of two sets with one name, the later counts.
pub fn inline_patch_sets(
    sets: &[PatchSet],
    templates: &[ComposedTemplate],
) -> Result<Vec<ComposedTemplate>, PatchSetError> {
    let is_set = |patch: &Patch| patch.r#type == PatchType::PatchSet;
    if let Some(set) = sets.iter().find(|set| set.patches.iter().any(is_set)) {
        return Err(PatchSetError::Nested(set.name.clone()));
    }
    let size = |set| serde_json::to_vec(set).map_or(0, |json| json.len());
    let sets: HashMap<_, _> = sets
        .iter()
        .map(|set| (&set.name, (set, size(set))))
        .collect();

    let mut copied = 0;
    let mut templates = templates.to_vec();
    for (resource, template) in templates.iter_mut().enumerate() {
        for (patch, given) in std::mem::take(&mut template.patches)
            .into_iter()
            .enumerate()
        {
            if !is_set(&given) {
                template.patches.push(given);
                continue;
            }
            let name = given
                .patch_set_name
                .ok_or(PatchSetError::Unnamed { resource, patch })?;
            let Some((set, size)) = sets.get(&name) else {
                return Err(PatchSetError::Unknown {
                    resource,
                    patch,
                    name,
                });
            };
            copied += size;
            if copied > MAX_INLINED {
                return Err(PatchSetError::TooLarge(copied));
            }
            template.patches.extend_from_slice(&set.patches);
        }
    }
    Ok(templates)
}

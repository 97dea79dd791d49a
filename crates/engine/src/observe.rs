//! Stage 2: reading the objects that an XR's `resourceRefs` name.

use crossplane_composition::compiled::CompiledRevision;
use crossplane_composition::composed::Observed;
use crossplane_object::Reference;

use crate::error::StoreError;
use crate::reader::{Freshness, Reader, Role};

/// Reads every entry. One that cannot be read fails them all, since a resource that passed for
/// absent would be composed a second time.
pub async fn observe(
    reader: &impl Reader,
    references: Vec<Reference>,
    revision: &CompiledRevision,
    freshness: Freshness,
) -> Result<Vec<Observed>, StoreError> {
    let freshness = match freshness {
        Freshness::Cached | Freshness::ConfirmingAbsence => Freshness::ConfirmingAbsence,
        Freshness::Live => Freshness::Live,
    };
    let mut observed = Vec::with_capacity(references.len());
    for reference in references {
        let version = match revision {
            CompiledRevision::Templates(templates) => templates.version_of(&reference),
            CompiledRevision::Functions { .. } => None,
        };
        observed.push(observe_one(reader, reference, version, freshness).await?);
    }
    Ok(observed)
}

/// Reads one entry in this `apiVersion`, or else in any that is served.
pub(crate) async fn observe_one(
    reader: &impl Reader,
    mut reference: Reference,
    api_version: Option<&str>,
    freshness: Freshness,
) -> Result<Observed, StoreError> {
    let kind = match api_version {
        _ if reference.name.is_empty() => None,
        Some(api_version) => Some(reader.kind(api_version, &reference.kind).await?),
        None => {
            reader
                .recorded_kind(&reference.api_version, &reference.kind)
                .await?
        }
    };
    let mut object = None;
    if let Some(kind) = kind {
        reference.settle(&kind.api_version, kind.is_namespaced != Some(false));
        object = reader.get(Role::Composed, &reference, freshness).await?;
    }
    Ok(Observed { reference, object })
}

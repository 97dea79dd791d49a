//! Stage 2: reading the objects that an XR's `resourceRefs` name.

use std::sync::Arc;

use crossplane_composition::compiled::CompiledRevision;
use crossplane_composition::composed::Observed;
use crossplane_composition::composite::{Composite, check_count};
use crossplane_composition::order::Entry;
use crossplane_composition::state::State;
use crossplane_object::Reference;
use serde_json::Value;

use crate::error::{StoreError, StoreErrorKind};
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

/// Reads the entries of an XR whose revision is not at hand. A name that no object can have is absent.
pub(crate) async fn observe_stored(
    reader: &impl Reader,
    xr: &Composite,
    freshness: Freshness,
) -> Vec<Result<Observed, StoreError>> {
    let (mut entries, state) = (xr.entries(), State::of(&xr.object()["status"]));
    let unlisted = xr.unlisted(
        entries.iter().map(|it| &it.reference),
        state.dropped().chain(&state.kept_resources),
    );
    entries.extend(unlisted.into_iter().map(Entry::from));
    let mut all = Vec::new();
    if check_count(entries.iter().map(|it| &it.reference)).is_ok() {
        for Entry { reference, .. } in entries {
            all.push(
                match observe_one(reader, reference.clone(), None, freshness).await {
                    Err(error) if error.kind == StoreErrorKind::Invalid => Ok(Observed {
                        reference,
                        object: None,
                    }),
                    read => read,
                },
            );
        }
    }
    all
}

/// The objects that an XR controls, as far as caches tell. What cannot be read is left out.
pub(crate) async fn cached_resources(reader: &impl Reader, xr: &Value) -> Vec<Arc<Value>> {
    let observed =
        observe_stored(reader, &Composite::as_stored(xr.clone()), Freshness::Cached).await;
    observed
        .iter()
        .flatten()
        .filter_map(|it| it.controlled_by(xr).cloned())
        .collect()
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

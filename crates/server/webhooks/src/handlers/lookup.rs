//! Looks up an object's owners, live.

use crossplane_admission::cascade::Controller;
use crossplane_admission::owners::{Owner, Presence};
use crossplane_api::names::categories;
use crossplane_object::{OWNERS, Unstructured};
use crossplane_runtime::{Error, Key, Kind, Reader, Scope};
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::Value;

const AT_ONCE: usize = 4;

/// The owners of an object, in the order of its references.
pub(super) async fn owners_of(reader: &Reader, object: &Value) -> Result<Vec<Owner>, Error> {
    let references = object.items(OWNERS).iter();
    let lookups: Vec<_> = references
        .map(|it| look_up(reader, it, object.namespace()))
        .collect();
    stream::iter(lookups).buffered(AT_ONCE).try_collect().await
}

/// An object's controller. It is read only if it is an XR, and lacking the right to is an error.
pub(super) async fn controller_of(reader: &Reader, object: &Value) -> Result<Controller, Error> {
    let Some(reference) = object.controller() else {
        return Ok(Controller::None);
    };
    Ok(match kind_of(reader, reference).await? {
        None => Controller::Absent,
        Some(OwnerKind {
            is_foreign: true, ..
        }) => Controller::Foreign,
        Some(OwnerKind { kind, .. }) => {
            let found = read(reader, &kind, reference, object.namespace()).await?;
            found.map_or(Controller::Absent, Controller::Composite)
        }
    })
}

async fn look_up(
    reader: &Reader,
    reference: &Value,
    namespace: Option<&str>,
) -> Result<Owner, Error> {
    let Some(OwnerKind { kind, is_foreign }) = kind_of(reader, reference).await? else {
        return Ok(Owner {
            presence: Presence::Absent,
            is_foreign: false,
        });
    };
    let presence = match read(reader, &kind, reference, namespace).await {
        Ok(Some(owner)) if owner.is_deleting() => Presence::Deleting,
        Ok(Some(_)) => Presence::Present,
        Ok(None) => Presence::Absent,
        Err(error) if error.has_code(403) => Presence::Hidden,
        Err(error) => return Err(error),
    };
    Ok(Owner {
        presence,
        is_foreign,
    })
}

struct OwnerKind {
    kind: Kind,
    /// Whether the kind is not that of an XR.
    is_foreign: bool,
}

/// The kind that an owner reference names, if it is served.
async fn kind_of(reader: &Reader, reference: &Value) -> Result<Option<OwnerKind>, Error> {
    let served = reader.categorized_kinds(reference.api_version()).await?;
    let found = served
        .into_iter()
        .find(|(it, _)| it.name() == reference.kind());
    Ok(found.map(|(kind, categories)| OwnerKind {
        kind,
        is_foreign: !categories.iter().any(|it| it == categories::COMPOSITE),
    }))
}

/// The object that has the reference's name and UID.
async fn read(
    reader: &Reader,
    kind: &Kind,
    reference: &Value,
    namespace: Option<&str>,
) -> Result<Option<Value>, Error> {
    let namespace = namespace.filter(|_| kind.scope() == Scope::Namespaced);
    let key = Key::new(namespace, reference.text(&["name"]).unwrap_or_default());
    if !kind.can_have(&key) {
        return Ok(None);
    }
    let found = match reader.get::<Value>(kind, &key).await {
        // The kind has gone since it was looked up.
        Err(error) if error.has_code(404) => None,
        found => found?,
    };
    Ok(found.filter(|it| reference["uid"] == it.uid()))
}

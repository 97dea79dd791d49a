//! Looks up an object's owners, live.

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

async fn look_up(
    reader: &Reader,
    reference: &Value,
    namespace: Option<&str>,
) -> Result<Owner, Error> {
    let served = reader.categorized_kinds(reference.api_version()).await?;
    let Some((kind, categories)) = served.iter().find(|(it, _)| it.name() == reference.kind())
    else {
        return Ok(Owner {
            presence: Presence::Absent,
            is_foreign: false,
        });
    };
    Ok(Owner {
        presence: presence(reader, kind, reference, namespace).await?,
        is_foreign: !categories.iter().any(|it| it == categories::COMPOSITE),
    })
}

async fn presence(
    reader: &Reader,
    kind: &Kind,
    reference: &Value,
    namespace: Option<&str>,
) -> Result<Presence, Error> {
    let namespace = namespace.filter(|_| kind.scope() == Scope::Namespaced);
    let key = Key::new(namespace, reference.text(&["name"]).unwrap_or_default());
    if !kind.can_have(&key) {
        return Ok(Presence::Absent);
    }
    let found = match reader.get::<Value>(kind, &key).await {
        Err(error) if error.has_code(403) => return Ok(Presence::Hidden),
        // The kind has gone since it was looked up.
        Err(error) if error.has_code(404) => None,
        found => found?,
    };
    Ok(match found.filter(|it| reference["uid"] == it.uid()) {
        Some(owner) if owner.is_deleting() => Presence::Deleting,
        Some(_) => Presence::Present,
        None => Presence::Absent,
    })
}

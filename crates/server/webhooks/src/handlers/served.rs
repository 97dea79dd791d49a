//! Finds out which kinds the cluster serves, and their schemas.

use crossplane_api::common::TypeReference;
use crossplane_composition::validation::schemas::Served;
use crossplane_runtime::{Error, Key, Kind, Reader};
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::Value;

use super::crds;

/// How many kinds one review looks up at a time.
const LOOKUPS_AT_ONCE: usize = 8;
/// No group or version is longer than a DNS name, and a URL may not be of any length.
const LONGEST_API_VERSION: usize = 253 + 1 + 253;

/// Those of `kinds` that are served.
pub(super) async fn served(
    reader: &Reader,
    kinds: impl IntoIterator<Item = TypeReference>,
) -> Result<Served, Error> {
    stream::iter(kinds)
        .map(|kind| look_up(reader, kind))
        .buffer_unordered(LOOKUPS_AT_ONCE)
        .filter_map(|found| std::future::ready(found.transpose()))
        .try_collect()
        .await
}

async fn look_up(
    reader: &Reader,
    named: TypeReference,
) -> Result<Option<(TypeReference, Option<Value>)>, Error> {
    if named.api_version.len() > LONGEST_API_VERSION {
        return Ok(None);
    }
    match reader.discover(&named.api_version, &named.kind).await {
        Ok(kind) => Ok(Some((named, schema(reader, &kind).await?))),
        Err(Error::NotServed { .. } | Error::BadName { .. }) => Ok(None),
        Err(error) => Err(error),
    }
}

/// `None` for a kind that has no CRD, such as a built-in one.
async fn schema(reader: &Reader, kind: &Kind) -> Result<Option<Value>, Error> {
    let Some((group, version)) = kind.api_version().split_once('/') else {
        return Ok(None);
    };
    let key = Key::cluster(&format!("{}.{group}", kind.plural()));
    let crd = reader.get::<Value>(&crds(), &key).await?;
    Ok(crd.and_then(|mut crd| {
        let versions = crd.pointer_mut("/spec/versions")?.as_array_mut()?;
        let found = versions.iter_mut().find(|it| it["name"] == version)?;
        found
            .pointer_mut("/schema/openAPIV3Schema")
            .map(Value::take)
    }))
}

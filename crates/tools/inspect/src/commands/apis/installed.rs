//! The APIs of a provider in a cluster.

use crossplane_api::apiextensions::managed::ManagedResourceDefinition;
use crossplane_api::pkg::package::Provider;
use crossplane_api::pkg::revision::ProviderRevision;
use crossplane_object::Unstructured;
use crossplane_object::problem::Invalid;
use crossplane_packages::contents::{CRD, MRD};
use crossplane_packages::filter::{Lists, Offer};
use crossplane_runtime::{Key, Kind, Reader};
use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use serde_json::Value;

use super::Listing;

const READS_AT_ONCE: usize = 16;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Read(#[from] crossplane_runtime::Error),
    #[error("there is no Provider {name}")]
    NotFound { name: String },
    #[error("Provider {name} has not installed any API; its conditions say why")]
    NoApis { name: String },
    #[error(transparent)]
    Lists(#[from] Invalid),
}

/// Lists the APIs of the current revision of the Provider `name`.
pub async fn listing(reader: &Reader, name: &str) -> Result<Listing, Error> {
    let read = async |kind: Kind, name: &str| reader.get::<Value>(&kind, &Key::cluster(name)).await;
    let Some(provider) = read(Kind::cluster::<Provider>(), name).await? else {
        return Err(Error::NotFound { name: name.into() });
    };
    let revision = match provider.text(&["status", "currentRevision"]) {
        Some(current) => read(Kind::cluster::<ProviderRevision>(), current).await?,
        None => None,
    };
    let revision = revision.unwrap_or_default();
    let references = revision.items(&["status", "objectRefs"]);
    if references.is_empty() {
        return Err(Error::NoApis { name: name.into() });
    }

    let offer = async |reference: &Value| {
        let kind = match reference.kind() {
            MRD => Kind::cluster::<ManagedResourceDefinition>(),
            CRD => Kind::cluster::<CustomResourceDefinition>(),
            _ => return Ok(None),
        };
        let definition = read(kind, reference.text(&["name"]).unwrap_or_default()).await?;
        Ok::<_, Error>(definition.as_ref().map(Offer::of))
    };
    let offers: Vec<_> = stream::iter(references)
        .map(offer)
        .buffered(READS_AT_ONCE)
        .try_collect()
        .await?;
    let lists = Lists::read(&revision["spec"])?;
    Ok(Listing::new(lists, offers.into_iter().flatten().collect()))
}

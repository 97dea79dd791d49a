//! The APIs of a provider in a cluster.

use anyhow::{Context, Result, ensure};
use crossplane_api::apiextensions::managed::ManagedResourceDefinition;
use crossplane_api::pkg::package::Provider;
use crossplane_api::pkg::revision::ProviderRevision;
use crossplane_object::Unstructured;
use crossplane_packages::contents::{CRD, MRD};
use crossplane_packages::filter::{Lists, Offer};
use crossplane_runtime::{Key, Kind, Reader};
use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use serde_json::Value;

use super::Listing;
use crate::cli::ClusterFlags;

const READS_AT_ONCE: usize = 16;

pub async fn listing(name: &str, cluster: &ClusterFlags) -> Result<Listing> {
    let reader = Reader::new(crossplane_view::client(
        &cluster.user_kubeconfig().load().await?,
    )?);
    let read = async |kind: Kind, name: &str| reader.get::<Value>(&kind, &Key::cluster(name)).await;
    let provider = (read(Kind::cluster::<Provider>(), name).await?)
        .with_context(|| format!("there is no Provider {name}"))?;
    let revision = match provider.text(&["status", "currentRevision"]) {
        Some(current) => read(Kind::cluster::<ProviderRevision>(), current).await?,
        None => None,
    };
    let revision = revision.unwrap_or_default();
    let references = revision.items(&["status", "objectRefs"]);
    ensure!(
        !references.is_empty(),
        "Provider {name} has not installed any API; its conditions say why"
    );

    let offer = async |reference: &Value| {
        let kind = match reference.kind() {
            MRD => Kind::cluster::<ManagedResourceDefinition>(),
            CRD => Kind::cluster::<CustomResourceDefinition>(),
            _ => return Ok(None),
        };
        let definition = read(kind, reference.text(&["name"]).unwrap_or_default()).await?;
        anyhow::Ok(definition.as_ref().map(Offer::of))
    };
    let offers: Vec<_> = stream::iter(references)
        .map(offer)
        .buffered(READS_AT_ONCE)
        .try_collect()
        .await?;
    Ok(Listing {
        lists: Lists::read(&revision["spec"])?,
        offers: offers.into_iter().flatten().collect(),
    })
}

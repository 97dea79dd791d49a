//! Finds out which kinds the cluster serves, and their schemas.

use crossplane_api::common::TypeReference;
use crossplane_composition::validation::schemas::Served;
use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::{Api, Client, Error, api::DynamicObject, discovery, error::DiscoveryError};
use kube_core::{ApiResource, GroupVersionKind};
use serde_json::Value;

/// How many kinds one review looks up at a time.
const LOOKUPS_AT_ONCE: usize = 8;
/// No group or version is longer than a DNS name.
const LONGEST_NAME: usize = 253;

/// Those of `kinds` that are served.
pub(super) async fn served(
    client: &Client,
    kinds: impl IntoIterator<Item = TypeReference>,
) -> Result<Served, Error> {
    stream::iter(kinds)
        .map(|kind| async move {
            Ok(match discover(client, &kind).await? {
                Some(resource) => Some((kind, schema(client, &resource).await?)),
                None => None,
            })
        })
        .buffer_unordered(LOOKUPS_AT_ONCE)
        .filter_map(|found| std::future::ready(found.transpose()))
        .try_collect()
        .await
}

async fn discover(client: &Client, kind: &TypeReference) -> Result<Option<ApiResource>, Error> {
    // kube puts these into a URL as they are.
    if !kind.api_version.splitn(2, '/').all(is_dns_name) {
        return Ok(None);
    }
    let (group, version) = kind
        .api_version
        .split_once('/')
        .unwrap_or(("", &kind.api_version));
    match discovery::pinned_kind(client, &GroupVersionKind::gvk(group, version, &kind.kind)).await {
        Ok((resource, _)) => Ok(Some(resource)),
        Err(Error::Discovery(DiscoveryError::MissingKind(_))) => Ok(None),
        Err(Error::Api(status)) if status.code == 404 => Ok(None),
        Err(error) => Err(error),
    }
}

fn is_dns_name(text: &str) -> bool {
    let is_label = |label: &str| {
        !label.is_empty()
            && label
                .bytes()
                .all(|c| c.is_ascii_alphanumeric() || c == b'-')
    };
    text.len() <= LONGEST_NAME && text.split('.').all(is_label)
}

/// `None` for a kind that has no CRD, such as a built-in one.
async fn schema(client: &Client, resource: &ApiResource) -> Result<Option<Value>, Error> {
    let crds = ApiResource::erase::<CustomResourceDefinition>(&());
    let crds = Api::<DynamicObject>::all_with(client.clone(), &crds);
    let crd = crds
        .get_opt(&format!("{}.{}", resource.plural, resource.group))
        .await?;
    Ok(crd.and_then(|mut crd| {
        let versions = crd.data.pointer_mut("/spec/versions")?.as_array_mut()?;
        let version = versions
            .iter_mut()
            .find(|version| version["name"] == resource.version)?;
        version
            .pointer_mut("/schema/openAPIV3Schema")
            .map(Value::take)
    }))
}

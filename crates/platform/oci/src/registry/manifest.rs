//! The documents that describe images.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer};

use crate::registry::{Digest, Error};

pub(crate) const INDEX: &str = "application/vnd.oci.image.index.v1+json";
pub(crate) const ANY_MANIFEST: &str = "application/vnd.oci.image.index.v1+json, \
    application/vnd.oci.image.manifest.v1+json, \
    application/vnd.docker.distribution.manifest.list.v2+json, \
    application/vnd.docker.distribution.manifest.v2+json";

/// An image's manifest, or an index of manifests.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Manifest {
    /// The digest of the document as it was received.
    pub digest: Digest,
    /// What the document says it is, or else what the registry says.
    pub media_type: String,
    /// The kind of artifact, if it is not an image.
    pub artifact_type: Option<String>,
    pub annotations: BTreeMap<String, String>,
    /// An image's configuration.
    pub config: Option<Descriptor>,
    /// An image's layers, the lowest first.
    pub layers: Vec<Descriptor>,
    /// An index's entries.
    pub manifests: Vec<Descriptor>,
    /// What the manifest refers to, such as the image that a signature is for.
    pub subject: Option<Descriptor>,
}

/// A pointer to a blob or a manifest.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Descriptor {
    #[serde(default)]
    pub media_type: String,
    pub digest: Digest,
    /// The length of the content in bytes.
    pub size: u64,
    /// What the pointing document says about the content.
    #[serde(default, deserialize_with = "null_as_empty")]
    pub annotations: BTreeMap<String, String>,
    /// The kind of artifact that a manifest holds.
    pub artifact_type: Option<String>,
    /// What an index's entry runs on.
    pub platform: Option<Platform>,
}

/// What an image runs on.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
pub struct Platform {
    /// Such as `linux`.
    pub os: String,
    /// Such as `amd64`.
    pub architecture: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Document {
    schema_version: Option<u8>,
    media_type: Option<String>,
    artifact_type: Option<String>,
    annotations: Option<BTreeMap<String, String>>,
    config: Option<Descriptor>,
    layers: Option<Vec<Descriptor>>,
    manifests: Option<Vec<Descriptor>>,
    subject: Option<Descriptor>,
}

impl Manifest {
    pub(crate) fn parse(digest: Digest, content_type: &str, body: &[u8]) -> Result<Self, Error> {
        let invalid = |fault: String| Error::Content {
            what: "manifest",
            digest: digest.clone(),
            fault,
        };
        let document: Document = serde_json::from_slice(body).map_err(|error| {
            let cause: String = error.to_string().chars().take(200).collect();
            invalid(format!("is malformed: {cause}"))
        })?;
        if document.schema_version == Some(1) {
            return Err(invalid("has Docker's obsolete schema 1".into()));
        }
        let layers = document.layers.unwrap_or_default();
        let manifests = document.manifests.unwrap_or_default();
        // Otherwise one digest could mean different content to different readers.
        if !layers.is_empty() && !manifests.is_empty() {
            return Err(invalid("is both an image and an index".into()));
        }
        let announced = content_type.split(';').next().unwrap_or_default().trim();
        Ok(Self {
            digest,
            media_type: document.media_type.unwrap_or_else(|| announced.to_owned()),
            artifact_type: document.artifact_type,
            annotations: document.annotations.unwrap_or_default(),
            config: document.config,
            layers,
            manifests,
            subject: document.subject,
        })
    }
}

/// Go writes an empty map or list as `null`.
pub(crate) fn null_as_empty<'de, D, T>(deserializer: D) -> Result<T, D::Error>
where
    D: Deserializer<'de>,
    T: Deserialize<'de> + Default,
{
    Ok(Option::deserialize(deserializer)?.unwrap_or_default())
}

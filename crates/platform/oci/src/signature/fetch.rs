//! Reads cosign's layers from a registry, within limits.

use std::collections::BTreeSet;

use crate::registry::{Descriptor, Digest, Session};
use crate::signature::Error;
use crate::signature::claim::Claim;
use crate::signature::layer::{Layer, Place};

/// For each place.
const MAX_CANDIDATES: usize = 100;
/// An attestation can hold a whole bill of materials.
const MAX_LAYER_BYTES: u64 = 16 << 20;
const MAX_TOTAL_BYTES: u64 = 64 << 20;
/// For each place. One lost blob must not hide the rest, but every failure may cost a timeout.
const MAX_FAILURES: usize = 3;

/// The start of the media types of all versions of the bundle format.
const BUNDLE: &str = "application/vnd.dev.sigstore.bundle";
/// What some registries and clients list as a bundle's artifact type: that of its config.
const EMPTY_CONFIG: &str = "application/vnd.oci.empty.v1+json";

pub(crate) struct Fetcher<'a> {
    session: &'a Session,
    image: &'a Digest,
    bytes_left: u64,
    failures: usize,
    problems: BTreeSet<String>,
    /// Once this is set, nothing more is asked of the registry.
    is_throttled: bool,
}

impl<'a> Fetcher<'a> {
    pub(crate) fn new(session: &'a Session, image: &'a Digest) -> Self {
        Self {
            session,
            image,
            bytes_left: MAX_TOTAL_BYTES,
            failures: 0,
            problems: BTreeSet::new(),
            is_throttled: false,
        }
    }

    /// Lists what `place` holds, last first, with what is labelled as an unwanted claim at the end.
    ///
    /// Labels decide nothing but the order. They are not signed, and cosign 3.0.4 gets some wrong.
    pub(crate) async fn list(
        &mut self,
        place: Place,
        is_wanted: impl Fn(Option<&Claim>) -> bool,
    ) -> Vec<Descriptor> {
        if self.is_throttled {
            return Vec::new();
        }
        self.failures = 0;
        let listed = match place {
            Place::SignatureTag => self.tagged("sig").await,
            Place::AttestationTag => self.tagged("att").await,
            Place::Referrers => self.referrers().await,
        };
        let mut listed = self.note(place, listed).unwrap_or_default();
        listed.reverse();
        listed.sort_by_cached_key(|candidate| !is_wanted(label(candidate).as_ref()));
        if listed.len() > MAX_CANDIDATES {
            listed.truncate(MAX_CANDIDATES);
            let problem = format!("only {MAX_CANDIDATES} {} are read", name(place));
            self.problems.insert(problem);
        }
        listed
    }

    /// Downloads an entry of the latest list. None if it is something else, or cannot be read.
    pub(crate) async fn layer(&mut self, place: Place, candidate: Descriptor) -> Option<Layer> {
        if self.failures >= MAX_FAILURES || self.is_throttled {
            return None;
        }
        let layer = match place {
            Place::SignatureTag | Place::AttestationTag => candidate,
            Place::Referrers => {
                let manifest = self.session.manifest(&candidate.digest.to_string()).await;
                let layers = self.note(place, manifest)??.layers;
                layers
                    .into_iter()
                    .find(|l| l.media_type.starts_with(BUNDLE))?
            }
        };
        if layer.size > MAX_LAYER_BYTES.min(self.bytes_left) {
            self.problems.insert(format!(
                "some {} are past the limit of {} MiB each and {} MiB in all",
                name(place),
                MAX_LAYER_BYTES >> 20,
                MAX_TOTAL_BYTES >> 20
            ));
            return None;
        }
        self.bytes_left -= layer.size;
        let content = self.session.blob(&layer, layer.size).await;
        Some(Layer {
            place,
            content: self.note(place, content)?,
            annotations: layer.annotations,
        })
    }

    /// Adds what was left unread, if anything, to the authorities' reasons.
    pub(crate) fn explain(self, refusals: String) -> Error {
        if self.problems.is_empty() {
            return Error::Refused(refusals);
        }
        Error::Incomplete {
            problems: Vec::from_iter(self.problems).join("; "),
            refusals,
        }
    }

    async fn tagged(&self, suffix: &str) -> Result<Vec<Descriptor>, crate::registry::Error> {
        let tag = format!("sha256-{}.{suffix}", self.image.hex());
        let manifest = self.session.manifest(&tag).await?;
        Ok(manifest.map(|found| found.layers).unwrap_or_default())
    }

    async fn referrers(&self) -> Result<Vec<Descriptor>, crate::registry::Error> {
        let mut referrers = self.session.referrers(self.image).await?;
        referrers.retain(|referrer| {
            let kind = referrer.artifact_type.as_deref().unwrap_or_default();
            kind.is_empty() || kind == EMPTY_CONFIG || kind.starts_with(BUNDLE)
        });
        Ok(referrers)
    }

    fn note<T>(&mut self, place: Place, read: Result<T, crate::registry::Error>) -> Option<T> {
        let error = match read {
            Ok(value) => return Some(value),
            Err(error) => error,
        };
        self.is_throttled = error.retry_after().is_some();
        self.failures += 1;
        self.problems
            .insert(format!("cannot read {}: {error}", name(place)));
        None
    }
}

fn label(candidate: &Descriptor) -> Option<Claim> {
    let keys = ["dev.sigstore.bundle.predicateType", "predicateType"];
    let label = keys
        .iter()
        .find_map(|key| candidate.annotations.get(*key))?;
    Some(Claim::stated(label))
}

fn name(place: Place) -> &'static str {
    match place {
        Place::SignatureTag => "signatures",
        Place::AttestationTag => "attestations",
        Place::Referrers => "Sigstore bundles",
    }
}

//! Joins fetching to judging.

use std::sync::Arc;

use sigstore_verify::trust_root::{SIGSTORE_PRODUCTION_TRUSTED_ROOT, TrustedRoot};

use crate::registry::{Digest, Session};
use crate::signature::fetch::Fetcher;
use crate::signature::layer::Place;
use crate::signature::tally::Tally;
use crate::signature::{Authority, Error};

/// Checks images against one Sigstore trusted root. It contacts nothing but the image's registry.
#[derive(Clone)]
pub struct Verifier {
    sigstore: Arc<sigstore_verify::Verifier>,
}

impl Verifier {
    /// Takes the text of a `trusted_root.json`. None means Sigstore's public instance, as it was
    /// when the program was built.
    pub fn new(trusted_root: Option<&str>) -> Result<Self, Error> {
        let root = TrustedRoot::from_json(trusted_root.unwrap_or(SIGSTORE_PRODUCTION_TRUSTED_ROOT))
            .map_err(|error| Error::TrustedRoot(error.to_string()))?;
        if root.tlogs.is_empty() {
            return Err(Error::TrustedRoot("it has no transparency log".into()));
        }
        let sigstore = sigstore_verify::Verifier::new(&root)
            .map_err(|error| Error::TrustedRoot(error.to_string()))?;
        Ok(Self {
            sigstore: Arc::new(sigstore),
        })
    }

    /// Succeeds if any one authority is satisfied for the image with this digest.
    pub async fn verify(
        &self,
        session: &Session,
        digest: &Digest,
        authorities: &[Authority],
    ) -> Result<(), Error> {
        if authorities.is_empty() {
            return Err(Error::NoAuthorities);
        }
        let mut tally = self.tally(digest, authorities);
        let mut fetcher = Fetcher::new(session, digest);
        for place in Place::ALL {
            if !tally.wants(place, None) {
                continue;
            }
            // One layer at a time bounds the memory, and the first often settles it.
            for candidate in fetcher.list(place, |label| tally.wants(place, label)).await {
                if let Some(layer) = fetcher.layer(place, candidate).await {
                    tally.judge(&layer);
                }
                if tally.is_satisfied() {
                    return Ok(());
                }
            }
        }
        Err(fetcher.explain(tally.refusals()))
    }

    pub(crate) fn tally<'a>(
        &'a self,
        image: &'a Digest,
        authorities: &'a [Authority],
    ) -> Tally<'a> {
        Tally::new(&self.sigstore, image, authorities)
    }
}

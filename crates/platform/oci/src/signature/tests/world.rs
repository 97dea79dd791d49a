//! A registry, a Sigstore instance, and a verifier that trusts it.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use crossplane_testkit::{Image, Registry};
use serde_json::Value;

use super::sigstore::{By, Cosign, Method, Sigstore};
use super::{ISSUER, SUBJECT, authority, key, keyless};
use crate::registry::{Digest, Logins, Registries, Repository, Session, Settings};
use crate::signature::fetch::Fetcher;
use crate::signature::layer::{Layer, Place};
use crate::signature::{Authority, Error, Signer, Verifier};

pub const PATH: &str = "team/package";

pub struct World {
    pub sigstore: Arc<Sigstore>,
    pub cosign: Cosign,
    pub verifier: Verifier,
    pub registry: Registry,
    pub session: Session,
    images: AtomicUsize,
}

impl World {
    pub async fn start() -> Self {
        let (sigstore, registry) = (Sigstore::start().await, Registry::start().await.unwrap());
        Self {
            cosign: Cosign::new(sigstore.clone()),
            verifier: trusting(&sigstore.trusted_root()),
            session: open(registry.address()),
            images: AtomicUsize::new(0),
            sigstore,
            registry,
        }
    }

    pub async fn with_key() -> Self {
        let world = Self::start().await;
        world.cosign.generate_key().await;
        world
    }

    /// Pushes an image that differs from all before it.
    pub async fn unsigned(&self) -> Digest {
        let number = self.images.fetch_add(1, Ordering::Relaxed);
        let image = Image::package(&format!("# {number}\n"));
        let name = format!("{}/{PATH}:v{number}", self.registry.address());
        image.push(&name).await.unwrap();
        image.digest().parse().unwrap()
    }

    pub async fn signed(&self, method: Method) -> Digest {
        let image = self.unsigned().await;
        self.sign(method, &image).await;
        image
    }

    pub async fn sign(&self, method: Method, image: &Digest) {
        let name = format!("{}/{PATH}@{image}", self.registry.address());
        self.cosign.sign(method, &name).await;
    }

    pub fn signer(&self, by: By) -> Signer {
        match by {
            By::Key => key(self.cosign.public_key(), "sha256"),
            By::Keyless => keyless(ISSUER, SUBJECT),
        }
    }

    /// The authority that `method` should satisfy.
    pub fn authority(&self, method: Method) -> Authority {
        authority(&self.signer(method.by), method.attests.as_slice())
    }

    pub async fn verify(&self, image: &Digest, authority: Authority) -> Result<(), Error> {
        self.verifier
            .verify(&self.session, image, &[authority])
            .await
    }

    /// The first thing that cosign has stored for the image.
    pub async fn layer(&self, image: &Digest) -> Layer {
        let mut fetcher = Fetcher::new(&self.session, image);
        for place in Place::ALL {
            if let Some(candidate) = fetcher.list(place, |_| true).await.pop() {
                return fetcher.layer(place, candidate).await.unwrap();
            }
        }
        panic!("nothing is stored for {image}");
    }

    /// The verdict on an image for which a registry serves just `layer`.
    pub fn judge(&self, image: &Digest, layer: &Layer, authority: Authority) -> Result<(), Error> {
        let authorities = [authority];
        let mut tally = self.verifier.tally(image, &authorities);
        tally.judge(layer);
        let refusal = || Error::Refused(tally.refusals());
        tally.is_satisfied().then_some(()).ok_or_else(refusal)
    }
}

pub fn trusting(root: &Value) -> Verifier {
    Verifier::new(Some(&root.to_string())).unwrap()
}

fn open(registry: String) -> Session {
    let repository = Repository {
        registry,
        path: PATH.into(),
    };
    Registries::new(Settings::default())
        .unwrap()
        .open(repository, Logins::default())
}

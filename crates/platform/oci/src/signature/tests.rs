//! Tests with what the real `cosign` signs, using services and a registry on loopback.

mod accepted;
mod configuration;
mod fetching;
mod refused;
mod tampered;
mod world;

use crossplane_testkit::sigstore;
use crossplane_testkit::sigstore::{ISSUER, SUBJECT, decode, encode, p256_key};

use crate::signature::{Authority, Error, Identity, Signer};

fn keyless(issuer: &str, subject: &str) -> Signer {
    Signer::Keyless {
        identities: vec![Identity {
            issuer: Some(issuer.into()),
            subject: Some(subject.into()),
            ..Identity::default()
        }],
        ignore_sct: false,
    }
}

fn key(pem: impl Into<Vec<u8>>, hash_algorithm: &str) -> Signer {
    Signer::Key {
        pem: pem.into(),
        hash_algorithm: hash_algorithm.into(),
    }
}

fn unused_key() -> Signer {
    key(p256_key().public_key_pem(), "sha256")
}

fn authority(signer: &Signer, predicate_types: &[&str]) -> Authority {
    Authority {
        name: "release".into(),
        signer: signer.clone(),
        predicate_types: predicate_types.iter().map(ToString::to_string).collect(),
    }
}

#[track_caller]
fn assert_refused(outcome: Result<(), Error>, reason: &str, case: impl std::fmt::Debug) {
    match outcome {
        Err(Error::Refused(text)) if text.contains(reason) => {}
        other => panic!("{case:?}: expected a refusal with {reason:?}, and got {other:?}"),
    }
}

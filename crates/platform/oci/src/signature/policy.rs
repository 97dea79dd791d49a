//! Decides whether one piece of evidence comes from one signer.

use sigstore_verify::crypto::KeyAlgorithm;
use sigstore_verify::types::{Bundle, DerPublicKey, HashAlgorithm, SignatureContent};
use sigstore_verify::{PublicKeyVerificationPolicy, SubjectAltName, VerificationPolicy};

use crate::signature::Signer;
use crate::signature::error::{Misconfigured, Rejection};
use crate::signature::evidence::Evidence;
use crate::signature::identity::Identities;

/// The payload is hashed again for each.
const MOST_PROOFS: usize = 8;
/// A log's and its witnesses'. The checkpoint can be hashed again for each.
const MOST_CHECKPOINT_SIGNATURES: usize = 32;

pub(crate) enum Policy {
    Key {
        checks: PublicKeyVerificationPolicy,
        algorithm: KeyAlgorithm,
        hash: HashAlgorithm,
    },
    Keyless {
        checks: VerificationPolicy,
        identities: Identities,
    },
}

impl Policy {
    pub(crate) fn new(signer: &Signer) -> Result<Self, Misconfigured> {
        match signer {
            Signer::Key {
                pem,
                hash_algorithm,
            } => {
                let key = DerPublicKey::from_pem(&String::from_utf8_lossy(pem))
                    .map_err(|error| Misconfigured::Key(error.to_string()))?;
                Ok(Self::Key {
                    algorithm: KeyAlgorithm::from_spki(&key)
                        .map_err(|error| Misconfigured::Key(error.to_string()))?,
                    hash: hash(hash_algorithm)?,
                    checks: PublicKeyVerificationPolicy::new(key),
                })
            }
            Signer::Keyless {
                identities,
                ignore_sct,
            } => {
                // sigstore-verify knows no patterns, so `check` compares the names itself.
                let all = VerificationPolicy::any_identity();
                Ok(Self::Keyless {
                    checks: if *ignore_sct { all.skip_sct() } else { all },
                    identities: Identities::new(identities)?,
                })
            }
        }
    }

    pub(crate) fn check(
        &self,
        sigstore: &sigstore_verify::Verifier,
        evidence: &Evidence,
    ) -> Result<(), Rejection> {
        let (bundle, artifact) = (&evidence.bundle, evidence.artifact.clone());
        if bundle.verification_material.tlog_entries.is_empty() {
            return Err(Rejection::NotLogged);
        }
        check_effort(bundle)?;
        match (self, bundle.signing_certificate()) {
            (Self::Key { .. }, Some(_)) => Err(Rejection::Keyless),
            (Self::Keyless { .. }, None) => Err(Rejection::NoCertificate),
            (
                Self::Key {
                    checks,
                    algorithm,
                    hash,
                },
                None,
            ) => {
                sigstore.verify(artifact, bundle, checks)?;
                match signed_hash(*algorithm, &bundle.content) {
                    Some(signed) if signed != *hash => Err(Rejection::OtherHash(signed)),
                    _ => Ok(()),
                }
            }
            (Self::Keyless { checks, identities }, Some(_)) => {
                let verified = sigstore.verify(artifact, bundle, checks)?;
                let subject = verified.identity().map(SubjectAltName::as_str);
                if identities.include(verified.issuer(), subject) {
                    return Ok(());
                }
                Err(Rejection::OtherIdentity {
                    subject: subject.unwrap_or_default().to_owned(),
                    issuer: verified.issuer().unwrap_or_default().to_owned(),
                })
            }
        }
    }
}

/// Anyone can add to these parts of a bundle, since its signature does not cover them.
fn check_effort(bundle: &Bundle) -> Result<(), Rejection> {
    let refuse = |limit: usize, what: &str| {
        let problem = format!("it is past the limit of {limit} {what}");
        Err(Rejection::malformed("bundle", &problem))
    };
    let material = &bundle.verification_material;
    let timestamps = &material.timestamp_verification_data.rfc3161_timestamps;
    if material.tlog_entries.len() + timestamps.len() > MOST_PROOFS {
        return refuse(MOST_PROOFS, "log entries and timestamps");
    }
    let mut checkpoints = (material.tlog_entries.iter())
        .filter_map(|entry| entry.inclusion_proof.as_ref()?.checkpoint.checkpoint());
    if checkpoints.any(|it| it.signatures().len() > MOST_CHECKPOINT_SIGNATURES) {
        return refuse(MOST_CHECKPOINT_SIGNATURES, "signatures on a checkpoint");
    }
    Ok(())
}

fn hash(name: &str) -> Result<HashAlgorithm, Misconfigured> {
    match name.trim().to_ascii_lowercase().as_str() {
        "sha256" => Ok(HashAlgorithm::Sha2256),
        "sha384" => Ok(HashAlgorithm::Sha2384),
        "sha512" => Ok(HashAlgorithm::Sha2512),
        _ => Err(Misconfigured::Hash(name.to_owned())),
    }
}

/// The hash that sigstore-verify verifies with. None for keys, such as Ed25519, that leave no choice.
fn signed_hash(key: KeyAlgorithm, content: &SignatureContent) -> Option<HashAlgorithm> {
    let usual = key.default_signing_scheme().hash_algorithm()?;
    match content {
        SignatureContent::MessageSignature(message) => Some(
            message
                .message_digest
                .as_ref()
                .map_or(usual, |d| d.algorithm),
        ),
        _ => Some(usual),
    }
}

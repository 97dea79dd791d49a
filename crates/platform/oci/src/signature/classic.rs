//! Recasts a layer of cosign's classic layout as a Sigstore bundle.
//!
//! Version 0.1 of the bundle format has the same proof as the layout: the log's signed promise.
//! The chain annotation is left out, as the trusted root has each authority's whole chain.

use std::time::{Duration, UNIX_EPOCH};

use serde::Deserialize;
use sigstore_verify::crypto::sha256;
use sigstore_verify::types::bundle::{
    CertificateContent, InclusionPromise, LogId, MessageDigest, MessageSignature,
    PublicKeyIdentifier, VerificationMaterial, VerificationMaterialContent,
};
use sigstore_verify::types::{
    Bundle, CanonicalizedBody, DerCertificate, HashAlgorithm, KindVersion, LogIndex, LogKeyId,
    MediaType, Sha256Hash, SignatureBytes, SignatureContent, SignedTimestamp, TransparencyLogEntry,
};

use crate::signature::error::Rejection;
use crate::signature::json::parse;
use crate::signature::layer::Layer;

pub(crate) const SIGNATURE: &str = "dev.cosignproject.cosign/signature";
pub(crate) const CERTIFICATE: &str = "dev.sigstore.cosign/certificate";
pub(crate) const LOG_ENTRY: &str = "dev.sigstore.cosign/bundle";

pub(crate) fn signature(layer: &Layer) -> Result<Bundle, Rejection> {
    let signature = SignatureBytes::from_base64(annotation(layer, SIGNATURE).unwrap_or_default())
        .map_err(|error| Rejection::malformed("signature", &error))?;
    // sigstore-verify takes no other hash in the log entries of this layout.
    let hash = sha256(&layer.content).as_slice().into();
    let signature = MessageSignature::new(signature)
        .with_message_digest(MessageDigest::new(HashAlgorithm::Sha2256, hash));
    bundle(layer, SignatureContent::MessageSignature(signature))
}

pub(crate) fn attestation(layer: &Layer) -> Result<Bundle, Rejection> {
    let envelope = parse("envelope", &layer.content)?;
    bundle(layer, SignatureContent::DsseEnvelope(envelope))
}

fn bundle(layer: &Layer, content: SignatureContent) -> Result<Bundle, Rejection> {
    let signer = match annotation(layer, CERTIFICATE) {
        Some(pem) => DerCertificate::from_pem(pem)
            .map(|der| VerificationMaterialContent::Certificate(CertificateContent::new(der)))
            .map_err(|error| Rejection::malformed("certificate", &error))?,
        None => VerificationMaterialContent::PublicKey(PublicKeyIdentifier::new("")),
    };
    let entries = annotation(layer, LOG_ENTRY).map(log_entry).transpose()?;
    let material = VerificationMaterial::new(signer).with_tlog_entries(Vec::from_iter(entries));
    Ok(Bundle::new(MediaType::Bundle0_1, material, content))
}

fn annotation<'a>(layer: &'a Layer, key: &str) -> Option<&'a str> {
    let value = layer.annotations.get(key)?;
    (!value.is_empty()).then_some(value)
}

fn log_entry(json: &str) -> Result<TransparencyLogEntry, Rejection> {
    const PART: &str = "transparency log entry";
    let Promised { signature, entry } = parse(PART, json.as_bytes())?;
    let Body {
        kind,
        api_version,
        spec,
    } = parse(PART, entry.body.as_bytes())?;
    let format = match (kind.as_str(), api_version.as_str()) {
        ("hashedrekord", "0.0.1") => KindVersion::HashedRekordV001,
        ("dsse", "0.0.1") => KindVersion::DsseV001,
        ("intoto", "0.0.2") => KindVersion::IntotoV002,
        _ => {
            return Err(Rejection::Unverified(format!(
                "its {PART} has the unsupported format {kind} {api_version}"
            )));
        }
    };
    let hash = spec.pointer("/data/hash/algorithm");
    if let Some(hash) = hash.filter(|hash| *hash != "sha256") {
        return Err(Rejection::Unverified(format!(
            "its {PART} has the unsupported hash {hash}"
        )));
    }
    let log =
        Sha256Hash::from_hex(&entry.log_id).map_err(|error| Rejection::malformed(PART, &error))?;
    let log = LogId::new(LogKeyId::from_bytes(log.as_slice()));
    let time = (UNIX_EPOCH + Duration::from_secs(entry.integrated_time.into()))
        .try_into()
        .map_err(|error| Rejection::malformed(PART, &error))?;
    Ok(
        TransparencyLogEntry::new(entry.log_index, log, format, entry.body)
            .with_integrated_time(time)
            .with_inclusion_promise(InclusionPromise::new(signature)),
    )
}

#[derive(Deserialize)]
struct Promised {
    #[serde(rename = "SignedEntryTimestamp")]
    signature: SignedTimestamp,
    #[serde(rename = "Payload")]
    entry: Entry,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Entry {
    body: CanonicalizedBody,
    /// Seconds, in a type too narrow to overflow a `SystemTime`.
    integrated_time: u32,
    log_index: LogIndex,
    #[serde(rename = "logID")]
    log_id: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Body {
    kind: String,
    api_version: String,
    spec: serde_json::Value,
}

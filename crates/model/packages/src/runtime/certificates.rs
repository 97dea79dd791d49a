//! A package's TLS Secrets, which its revisions share and which follow Crossplane's authority.
//!
//! Many packages read their certificates only when they start. So a change that a running pod must
//! see marks the Secret, and the mark, copied into the pod template, restarts it.

use base64::prelude::{BASE64_STANDARD, Engine};
use crossplane_api::names::annotations::CERTIFICATES;
use crossplane_object::Unstructured;
use serde_json::Value;
use sha2::{Digest, Sha256};

pub const CERTIFICATE: &str = "tls.crt";
pub const PRIVATE_KEY: &str = "tls.key";
pub const AUTHORITIES: &str = "ca.crt";

/// Marks a Secret whose certificate or authorities have changed under a pod.
pub fn mark_changed(secret: &mut Value) {
    let digest = Sha256::digest(entry(secret, CERTIFICATE) + &entry(secret, AUTHORITIES));
    secret.put(
        &["metadata", "annotations", CERTIFICATES],
        hex::encode(&digest[..4]),
    );
}

/// What the pod template says about these Secrets, once any of them has changed under a pod.
pub fn mark<'a>(secrets: impl IntoIterator<Item = &'a Value>) -> Option<String> {
    let marks: Vec<_> = secrets
        .into_iter()
        .filter_map(|it| it.annotation(CERTIFICATES))
        .collect();
    (!marks.is_empty()).then(|| marks.join("-"))
}

/// What the API server must trust of a server's Secret, in base64.
///
/// That is the certificate itself, as upstream has it, until one is replaced under a pod. From then
/// on it is the authorities, which also cover the pods that still serve the last one.
pub fn ca_bundle(secret: &Value) -> Option<&str> {
    let key = if secret.annotation(CERTIFICATES).is_some() {
        AUTHORITIES
    } else {
        CERTIFICATE
    };
    secret.text(&["data", key])
}

/// The authorities that a Secret's holder trusts, as PEM.
pub fn authorities(secret: &Value) -> String {
    entry(secret, AUTHORITIES)
}

/// The bytes under one key of a Secret.
pub fn bytes(secret: &Value, key: &str) -> Option<Vec<u8>> {
    BASE64_STANDARD.decode(secret.text(&["data", key])?).ok()
}

/// The text under one key of a Secret, or an empty string.
pub fn entry(secret: &Value, key: &str) -> String {
    String::from_utf8_lossy(&bytes(secret, key).unwrap_or_default()).into_owned()
}

pub fn store(secret: &mut Value, key: &str, text: &str) {
    secret.put(&["data", key], BASE64_STANDARD.encode(text));
}

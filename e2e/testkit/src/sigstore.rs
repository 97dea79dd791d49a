//! The real `cosign`, and stand-ins on loopback for the services that it needs.
#![expect(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::missing_panics_doc,
    reason = "these run only in tests, which their failure should end"
)]

mod certificate_authority;
mod cosign;
mod log;
mod services;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;
use sha2::{Digest, Sha256};

pub use self::cosign::{By, Cosign, Layout, Method};
pub use self::services::{Conduct, Sigstore};

/// Who vouches for keyless signers.
pub const ISSUER: &str = "https://issuer.example.org";
/// Whom their certificates name.
pub const SUBJECT: &str = "release@example.org";

/// Writes base64.
pub fn encode(bytes: impl AsRef<[u8]>) -> String {
    BASE64_STANDARD.encode(bytes)
}

/// Reads base64.
pub fn decode(text: &Value) -> Vec<u8> {
    BASE64_STANDARD.decode(text.as_str().unwrap()).unwrap()
}

pub fn p256_key() -> rcgen::KeyPair {
    rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap()
}

fn sha256(bytes: &[u8]) -> [u8; 32] {
    Sha256::digest(bytes).into()
}

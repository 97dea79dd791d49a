//! Gives reqsign the same cryptography as the rest of the program.

use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::signature::{RSA_PKCS1_SHA256, RsaKeyPair};
use aws_lc_rs::{digest, hmac};
use reqsign_core::crypto::CryptoProvider;
use reqsign_core::{Error, Result};

#[derive(Debug)]
pub(super) struct AwsLc;

impl CryptoProvider for AwsLc {
    fn sha1(&self, input: &[u8]) -> Result<[u8; 20]> {
        sized(digest::digest(&digest::SHA1_FOR_LEGACY_USE_ONLY, input))
    }

    fn sha256(&self, input: &[u8]) -> Result<[u8; 32]> {
        sized(digest::digest(&digest::SHA256, input))
    }

    fn hmac_sha1(&self, key: &[u8], input: &[u8]) -> Result<[u8; 20]> {
        let key = hmac::Key::new(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, key);
        sized(hmac::sign(&key, input))
    }

    fn hmac_sha256(&self, key: &[u8], input: &[u8]) -> Result<[u8; 32]> {
        sized(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), input))
    }

    fn rsa_pkcs1v15_sha256_sign(&self, private_key_pem: &[u8], message: &[u8]) -> Result<Vec<u8>> {
        let key = rsa_key(private_key_pem)
            .ok_or_else(|| Error::credential_invalid("the private key is not an RSA key in PEM"))?;
        let mut signature = vec![0; key.public_modulus_len()];
        key.sign(
            &RSA_PKCS1_SHA256,
            &SystemRandom::new(),
            message,
            &mut signature,
        )
        .map_err(|_| Error::unexpected("cannot sign with the private key"))?;
        Ok(signature)
    }
}

fn rsa_key(text: &[u8]) -> Option<RsaKeyPair> {
    let block = pem::parse(text).ok()?;
    RsaKeyPair::from_pkcs8(block.contents())
        .or_else(|_| RsaKeyPair::from_der(block.contents()))
        .ok()
}

fn sized<const N: usize>(hash: impl AsRef<[u8]>) -> Result<[u8; N]> {
    let hash = hash.as_ref().try_into();
    hash.map_err(|_| Error::unexpected("a hash has the wrong length"))
}

//! Names of content, and checking content against them.

use std::fmt;
use std::str::FromStr;

use aws_lc_rs::digest::{Context, SHA256, digest};
use serde::{Deserialize, Deserializer};

use crate::registry::{Descriptor, Error};

/// The SHA-256 hash that names a manifest or a blob.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Digest(String);

impl Digest {
    /// The digest of `content`.
    pub fn of(content: &[u8]) -> Self {
        Self(hex::encode(digest(&SHA256, content)))
    }

    /// The 64 digits after `sha256:`.
    pub fn hex(&self) -> &str {
        &self.0
    }
}

impl FromStr for Digest {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let is_digit = |byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f');
        text.strip_prefix("sha256:")
            .filter(|hex| hex.len() == 64 && hex.bytes().all(is_digit))
            .map(|hex| Self(hex.to_owned()))
            .ok_or_else(|| Error::name("SHA-256 digest", text))
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "sha256:{}", self.0)
    }
}

impl<'de> Deserialize<'de> for Digest {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        text.parse().map_err(serde::de::Error::custom)
    }
}

/// Compares a blob with its descriptor as it arrives.
pub(crate) struct Verifier {
    what: &'static str,
    expected: Digest,
    outstanding: u64,
    hash: Context,
}

impl Verifier {
    pub(crate) fn new(what: &'static str, descriptor: &Descriptor) -> Self {
        Self {
            what,
            expected: descriptor.digest.clone(),
            outstanding: descriptor.size,
            hash: Context::new(&SHA256),
        }
    }

    pub(crate) fn subject(&self) -> String {
        format!("{} {}", self.what, self.expected)
    }

    pub(crate) fn update(&mut self, chunk: &[u8]) -> Result<(), Error> {
        let left = self.outstanding.checked_sub(chunk.len() as u64);
        self.outstanding = left.ok_or_else(|| self.mismatch())?;
        self.hash.update(chunk);
        Ok(())
    }

    pub(crate) fn finish(&self) -> Result<(), Error> {
        if self.outstanding > 0 {
            return Err(Error::Truncated {
                what: self.subject(),
            });
        }
        if hex::encode(self.hash.clone().finish()) != self.expected.0 {
            return Err(self.mismatch());
        }
        Ok(())
    }

    fn mismatch(&self) -> Error {
        Error::DigestMismatch {
            what: self.what,
            expected: self.expected.clone(),
        }
    }
}

//! Reading a blob, and checking it against its descriptor as it arrives.

use aws_lc_rs::digest::{Context, SHA256};
use bytes::Bytes;

use crate::registry::answer::Answer;
use crate::registry::{Descriptor, Digest, Error};

/// A blob on its way.
pub(crate) struct Download {
    pub(super) answer: Answer,
    pub(super) verifier: Verifier,
}

impl Download {
    /// The next piece. The end is reported only if all of them add up to the descriptor.
    pub(crate) async fn next(&mut self) -> Result<Option<Bytes>, Error> {
        let chunk = self.answer.chunk(&self.verifier.subject()).await?;
        match &chunk {
            Some(chunk) => self.verifier.update(chunk)?,
            None => self.verifier.finish()?,
        }
        Ok(chunk)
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

    fn update(&mut self, chunk: &[u8]) -> Result<(), Error> {
        let left = self.outstanding.checked_sub(chunk.len() as u64);
        self.outstanding = left.ok_or_else(|| self.mismatch())?;
        self.hash.update(chunk);
        Ok(())
    }

    fn finish(&self) -> Result<(), Error> {
        if self.outstanding > 0 {
            return Err(Error::Truncated {
                what: self.subject(),
            });
        }
        if hex::encode(self.hash.clone().finish()) != self.expected.hex() {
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

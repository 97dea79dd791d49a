//! The text that is being printed, and its size limit.

/// The longest result, in bytes. The API server accepts no object this large.
pub const MAX_OUTPUT: usize = 4 << 20;

/// The result would exceed [`MAX_OUTPUT`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("the text reaches {0} bytes, and the limit is {MAX_OUTPUT}")]
pub struct TooLong(pub usize);

/// A buffer that refuses to grow beyond the limit.
#[derive(Default)]
pub(super) struct Output(pub(super) Vec<u8>);

impl Output {
    pub(super) fn push(&mut self, bytes: impl AsRef<[u8]>) -> Result<(), TooLong> {
        let length = self.0.len() + bytes.as_ref().len();
        if length > MAX_OUTPUT {
            return Err(TooLong(length));
        }
        self.0.extend_from_slice(bytes.as_ref());
        Ok(())
    }
}

//! A download as a blocking stream of unpacked bytes.

use std::io;
use std::io::{BufRead, Cursor, Read};

use bytes::{Buf, Bytes};
use flate2::bufread::MultiGzDecoder;
use ruzstd::decoding::errors::{FrameDecoderError, ReadFrameHeaderError};
use ruzstd::decoding::{BlockDecodingStrategy, FrameDecoder};
use tokio::sync::mpsc::Receiver;

/// The decoder holds this much in memory. It is the most that common image builders use.
const LARGEST_ZSTD_WINDOW: u64 = 32 << 20;

/// The bytes that another task downloads.
pub(super) struct Feed {
    chunks: Receiver<Bytes>,
    current: Bytes,
}

impl Feed {
    pub(super) fn new(chunks: Receiver<Bytes>) -> Self {
        Self {
            chunks,
            current: Bytes::new(),
        }
    }

    /// Goes by the content, since media types are often wrong about compression.
    pub(super) fn unpacked(mut self) -> io::Result<Box<dyn Read>> {
        let mut magic = Vec::new();
        self.by_ref().take(4).read_to_end(&mut magic)?;
        let whole = Read::chain(Cursor::new(magic.clone()), self);
        Ok(match magic[..] {
            [0x1f, 0x8b, ..] => Box::new(MultiGzDecoder::new(whole)),
            [0x28, 0xb5, 0x2f, 0xfd] => Box::new(Zstd::new(whole)),
            _ => Box::new(whole),
        })
    }
}

impl BufRead for Feed {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        while self.current.is_empty()
            && let Some(chunk) = self.chunks.blocking_recv()
        {
            self.current = chunk;
        }
        Ok(&self.current)
    }

    fn consume(&mut self, amount: usize) {
        self.current.advance(amount);
    }
}

impl Read for Feed {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.fill_buf()?.read(buffer)?;
        self.consume(count);
        Ok(count)
    }
}

/// Decodes any number of frames. ruzstd's reader stops after one, and `zstd:chunked` has many.
struct Zstd<R> {
    source: R,
    frame: FrameDecoder,
}

impl<R> Zstd<R> {
    fn new(source: R) -> Self {
        let mut frame = FrameDecoder::new();
        frame.set_max_window_size(LARGEST_ZSTD_WINDOW);
        Self { source, frame }
    }
}

impl<R: BufRead> Read for Zstd<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.frame.can_collect() == 0 {
            if !self.frame.is_finished() {
                self.frame
                    .decode_blocks(&mut self.source, BlockDecodingStrategy::UptoBlocks(1))
                    .map_err(io::Error::other)?;
            } else if self.source.fill_buf()?.is_empty() {
                return Ok(0);
            } else {
                match self.frame.reset(&mut self.source) {
                    Err(FrameDecoderError::ReadFrameHeaderError(
                        ReadFrameHeaderError::SkipFrame { length, .. },
                    )) => {
                        io::copy(
                            &mut self.source.by_ref().take(length.into()),
                            &mut io::sink(),
                        )?;
                    }
                    outcome => outcome.map_err(io::Error::other)?,
                }
            }
        }
        self.frame.read(buffer)
    }
}

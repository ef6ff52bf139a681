//! Reads text in blocks, and knows the line that each byte is on.

use std::io::Read;

use anyhow::{Result, bail, ensure};
use encoding_rs_rw::MalformedError;

use crate::source::piece::{PIECE_BYTES, count_lines};

/// Bounds the memory that a file without line ends can take.
const LONGEST_LINE: usize = 1 << 20;

pub struct Block<'a> {
    /// Starts at the start of a line. Only the last block is sure to end at the end of one.
    pub text: &'a [u8],
    first_line: usize,
}

impl Block<'_> {
    pub fn line_at(&self, offset: usize) -> usize {
        let before = &self.text[..offset];
        let line_ends = match count_lines(before) {
            // Excel for Mac ends rows with a CR alone.
            0 => memchr::memchr_iter(b'\r', before).count(),
            count => count,
        };
        self.first_line + line_ends
    }
}

/// `take` returns how many bytes it has used. The rest starts the next block.
pub fn read(mut text: impl Read, mut take: impl FnMut(&Block) -> Result<usize>) -> Result<()> {
    let mut buffer = Vec::with_capacity(2 * PIECE_BYTES);
    let mut first_line = 1;
    loop {
        let added = text.by_ref().take(PIECE_BYTES as u64).read_to_end(&mut buffer);
        let is_last = match added {
            Ok(added) => added < PIECE_BYTES,
            Err(error) => {
                let line = Block { text: &buffer, first_line }.line_at(buffer.len());
                ensure!(
                    MalformedError::wrapped_in(&error).is_none(),
                    "line {line} is in another encoding; name it with --encoding, which is utf-8 \
                     by default"
                );
                bail!("line {line}: {error}");
            }
        };
        if is_last && buffer.last().is_some_and(|&byte| byte != b'\n') {
            buffer.push(b'\n');
        }
        let block = Block { text: &buffer, first_line };
        let used = take(&block)?;
        first_line = block.line_at(used);
        buffer.drain(..used);
        if is_last {
            ensure!(buffer.is_empty(), "line {first_line}: a quote is never closed");
            return Ok(());
        }
        ensure!(
            buffer.len() <= LONGEST_LINE,
            "line {first_line} is longer than 1 MiB; end lines with LF or CRLF, and close quotes"
        );
    }
}

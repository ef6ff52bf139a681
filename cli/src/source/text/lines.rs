//! Files with an item on each line.

use std::io::Read;

use anyhow::{Context, Result, ensure};

use super::{LONGEST_LINE, Rule};
use crate::source::Packer;
use crate::source::piece::{PIECE_BYTES, count_lines, lines};

pub fn read(mut text: impl Read, rule: Rule, packer: &mut Packer) -> Result<()> {
    let mut buffer = Vec::with_capacity(2 * PIECE_BYTES);
    let mut lines_done = 0;
    loop {
        let added = text.by_ref().take(PIECE_BYTES as u64).read_to_end(&mut buffer);
        let added =
            added.with_context(|| format!("line {}", lines_done + count_lines(&buffer) + 1))?;
        if added == 0 {
            if buffer.is_empty() {
                return Ok(());
            }
            buffer.push(b'\n');
        }
        let Some(last_newline) = memchr::memrchr(b'\n', &buffer) else {
            ensure!(
                buffer.len() <= LONGEST_LINE,
                "line {} is longer than 1 MiB; lines must end in LF or CRLF",
                lines_done + 1
            );
            continue;
        };
        let block = &buffer[..=last_newline];
        read_block(block, lines_done, rule, packer)?;
        lines_done += count_lines(block);
        buffer.drain(..=last_newline);
    }
}

fn read_block(block: &[u8], lines_done: usize, rule: Rule, packer: &mut Packer) -> Result<()> {
    if is_plain(block) {
        return packer.push_lines(block);
    }
    for (number, line) in (lines_done + 1..).zip(lines(block)) {
        let line = line.strip_suffix(b"\r").unwrap_or(line);
        match rule.apply(line, &[]).with_context(|| format!("line {number}"))? {
            Some(item) => packer.push(item)?,
            None => packer.skip(),
        }
    }
    Ok(())
}

/// Whether all is printable ASCII, with single spaces or LFs between, so that every rule takes
/// each line as it is. Without early exits, the loop compiles to vector instructions.
fn is_plain(block: &[u8]) -> bool {
    let is_visible = |byte: u8| byte.wrapping_sub(b'!') <= b'~' - b'!';
    let is_gap = |byte: u8| (byte == b'\n') | (byte == b' ');
    block.iter().zip(&block[1..]).fold(is_visible(block[0]), |plain, (&before, &byte)| {
        plain & (is_visible(byte) | (is_gap(byte) & is_visible(before)))
    })
}

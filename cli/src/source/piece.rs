//! Packs items into the arguments of bulk commands.

use std::collections::BTreeMap;
use std::mem;

use anyhow::Result;
use redis::Cmd;

use super::Worker;
use crate::shards::Shards;

/// At most some 16,000 distinct items, which the server takes in about a millisecond.
pub const PIECE_BYTES: usize = 64 << 10;
/// With many shards, pieces shrink so that all the unfinished ones fit in this.
const PENDING_BYTES: usize = 16 << 20;
/// A new filter's memory is first touched by its first items, and each touch costs the server
/// microseconds. Hardly any is left once it holds one part in this many of its capacity.
const COLD_PARTS: u64 = 500;
const COLD_PIECE_ITEMS: usize = 200;
pub const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// The items of one bulk command, all of one shard.
pub struct Piece {
    pub shard: usize,
    /// The length of every item. Without one, each item is followed by LF.
    pub width: Option<usize>,
    pub data: Vec<u8>,
}

impl Piece {
    pub fn count(&self) -> u64 {
        let count = match self.width {
            Some(width) => self.data.len() / width,
            None => count_lines(&self.data),
        };
        count as u64
    }

    pub fn items(&self) -> Vec<&[u8]> {
        match self.width {
            Some(width) => self.data.chunks(width).collect(),
            None => lines(&self.data).collect(),
        }
    }

    /// The piece itself, or small ones for a filter for `capacity` that holds few `items` yet.
    pub fn split_if_cold(self, items: u64, capacity: u64) -> Vec<Self> {
        if items >= capacity / COLD_PARTS || self.data.is_empty() {
            return vec![self];
        }
        let end: &[u8] = if self.width.is_some() { b"" } else { b"\n" };
        let piece = |items: &[&[u8]]| Self { data: [&items.join(end), end].concat(), ..self };
        self.items().chunks(COLD_PIECE_ITEMS).map(piece).collect()
    }

    /// `command`, with this piece as its last arguments.
    pub fn complete(&self, command: &Cmd) -> Cmd {
        let mut command = command.clone();
        match self.width {
            Some(width) => command.arg("WIDTH").arg(width),
            None => command.arg("LINES").arg("RAW"),
        };
        command.arg(self.data.as_slice());
        command
    }
}

pub fn count_lines(data: &[u8]) -> usize {
    memchr::memchr_iter(b'\n', data).count()
}

/// The lines that end in LF, without it.
pub fn lines(data: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut start = 0;
    memchr::memchr_iter(b'\n', data).map(move |end| &data[mem::replace(&mut start, end + 1)..end])
}

/// Whether `LINES RAW` would give the item back unchanged.
fn survives_as_line(item: &[u8]) -> bool {
    !item.contains(&b'\n') && !item.ends_with(b"\r") && !item.starts_with(BYTE_ORDER_MARK)
}

#[derive(Clone, Default)]
struct Pending {
    lines: Vec<u8>,
    by_width: BTreeMap<usize, Vec<u8>>,
    bytes: usize,
}

/// Takes a source's items, and passes them on in pieces.
pub struct Packer<'a> {
    pub worker: &'a Worker,
    shards: Shards,
    pending: Vec<Pending>,
    piece_bytes: usize,
    skipped: u64,
}

impl<'a> Packer<'a> {
    pub fn new(worker: &'a Worker, shards: Shards) -> Self {
        let pending = vec![Pending::default(); shards.count()];
        let piece_bytes = PIECE_BYTES.min(PENDING_BYTES / shards.count());
        Self { worker, shards, pending, piece_bytes, skipped: 0 }
    }

    pub fn push(&mut self, item: &[u8]) -> Result<()> {
        let shard = self.shards.of_item(item);
        let pending = &mut self.pending[shard];
        if survives_as_line(item) {
            pending.lines.extend_from_slice(item);
            pending.lines.push(b'\n');
        } else {
            pending.by_width.entry(item.len()).or_default().extend_from_slice(item);
        }
        pending.bytes += item.len() + 1;
        if pending.bytes >= self.piece_bytes { self.flush(shard) } else { Ok(()) }
    }

    /// Takes about [`PIECE_BYTES`] of items that each end in LF, and hold no CR or byte order mark.
    pub fn push_lines(&mut self, block: &[u8]) -> Result<()> {
        if self.shards.count() > 1 {
            return lines(block).try_for_each(|line| self.push(line));
        }
        self.flush(0)?;
        self.worker.send(Piece { shard: 0, width: None, data: block.to_vec() })
    }

    /// Counts a NULL, an empty cell or a blank line.
    pub fn skip(&mut self) {
        self.skipped += 1;
    }

    /// Returns how many values were skipped.
    pub fn finish(mut self) -> Result<u64> {
        (0..self.pending.len()).try_for_each(|shard| self.flush(shard))?;
        Ok(self.skipped)
    }

    fn flush(&mut self, shard: usize) -> Result<()> {
        let Pending { lines, by_width, .. } = mem::take(&mut self.pending[shard]);
        if !lines.is_empty() {
            self.worker.send(Piece { shard, width: None, data: lines })?;
        }
        let mut pieces = by_width.into_iter().map(|(width, data)| (Some(width), data));
        pieces.try_for_each(|(width, data)| self.worker.send(Piece { shard, width, data }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cold_filter_gets_the_same_items_in_small_pieces() {
        for width in [None, Some(3)] {
            let piece = || Piece { shard: 1, width, data: b"ab\n".repeat(450) };
            let small = piece().split_if_cold(0, 1_000_000);
            assert_eq!(Vec::from_iter(small.iter().map(Piece::count)), [200, 200, 50]);
            assert_eq!(Vec::from_iter(small.into_iter().flat_map(|it| it.data)), piece().data);
            assert_eq!(piece().split_if_cold(2000, 1_000_000).len(), 1);
        }
    }
}

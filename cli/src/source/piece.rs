//! Packs items into the arguments of bulk commands.

use std::collections::BTreeMap;
use std::{fmt, mem};

use anyhow::Result;

use super::Worker;
use crate::report::printable::excerpt;
use crate::shards::Shards;

/// At most some 16,000 distinct items, which the server takes in about a millisecond.
pub const PIECE_BYTES: usize = 64 << 10;
/// With many shards, pieces shrink so that all the unfinished ones fit in this.
const PENDING_BYTES: usize = 16 << 20;
pub const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// The items of one bulk command, all of one shard.
pub struct Piece {
    pub shard: usize,
    /// The length of every item. Without one, each item is followed by LF.
    pub width: Option<usize>,
    pub data: Vec<u8>,
}

impl Piece {
    pub fn empty(shard: usize) -> Self {
        Self { shard, width: None, data: Vec::new() }
    }

    /// For a number of items that is known to be modest.
    pub fn pack(items: impl IntoIterator<Item: AsRef<[u8]>>, shards: Shards) -> Vec<Self> {
        let mut pending = BTreeMap::<usize, Pending>::new();
        for item in items {
            pending.entry(shards.of_item(item.as_ref())).or_default().push(item.as_ref());
        }
        pending.into_iter().flat_map(|(shard, pending)| pending.into_pieces(shard)).collect()
    }

    pub fn count(&self) -> u64 {
        let count = match self.width {
            Some(width) => self.data.len() / width,
            None => count_lines(&self.data),
        };
        count as u64
    }

    /// The items of a piece of lines. Those of any other have a line end or a byte order mark.
    pub fn lines(&self) -> impl Iterator<Item = &[u8]> {
        lines(if self.width.is_none() { &self.data } else { &[] })
    }

    pub fn items(&self) -> Vec<&[u8]> {
        match self.width {
            Some(width) => self.data.chunks(width).collect(),
            None => lines(&self.data).collect(),
        }
    }

    /// The same items, in pieces of at most `items`.
    pub fn split(&self, items: usize) -> Vec<Self> {
        let end: &[u8] = if self.width.is_some() { b"" } else { b"\n" };
        let piece = |items: &[&[u8]]| Self { data: [&items.join(end), end].concat(), ..*self };
        self.items().chunks(items).map(piece).collect()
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

impl Pending {
    fn push(&mut self, item: &[u8]) {
        if survives_as_line(item) {
            self.lines.extend_from_slice(item);
            self.lines.push(b'\n');
        } else {
            self.by_width.entry(item.len()).or_default().extend_from_slice(item);
        }
        self.bytes += item.len() + 1;
    }

    fn into_pieces(self, shard: usize) -> impl Iterator<Item = Piece> {
        let lines = (!self.lines.is_empty()).then_some((None, self.lines));
        let others = self.by_width.into_iter().map(|(width, data)| (Some(width), data));
        lines.into_iter().chain(others).map(move |(width, data)| Piece { shard, width, data })
    }
}

/// Takes a source's items, and passes them on in pieces.
pub struct Packer<'a> {
    pub worker: &'a Worker,
    shards: Shards,
    pending: Vec<Pending>,
    piece_bytes: usize,
    skipped: u64,
    first: Option<Vec<u8>>,
}

impl<'a> Packer<'a> {
    pub fn new(worker: &'a Worker, shards: Shards) -> Self {
        let pending = vec![Pending::default(); shards.count()];
        let piece_bytes = PIECE_BYTES.min(PENDING_BYTES / shards.count());
        Self { worker, shards, pending, piece_bytes, skipped: 0, first: None }
    }

    pub fn push(&mut self, item: &[u8]) -> Result<()> {
        self.first.get_or_insert_with(|| item.to_vec());
        let shard = self.shards.of_item(item);
        let pending = &mut self.pending[shard];
        pending.push(item);
        if pending.bytes >= self.piece_bytes { self.flush(shard) } else { Ok(()) }
    }

    /// Takes about [`PIECE_BYTES`] of items that each end in LF, and hold no CR or byte order mark.
    pub fn push_lines(&mut self, block: &[u8]) -> Result<()> {
        if self.shards.count() > 1 {
            return lines(block).try_for_each(|line| self.push(line));
        }
        self.first = self.first.take().or_else(|| lines(block).next().map(Vec::from));
        self.flush(0)?;
        self.worker.send(Piece { shard: 0, width: None, data: block.to_vec() })
    }

    /// Counts a NULL, an empty cell or a blank line.
    pub fn skip(&mut self) {
        self.skipped += 1;
    }

    /// `skipped_kind` names what was skipped, in the plural.
    pub fn finish(mut self, skipped_kind: &'static str) -> Result<Summary> {
        (0..self.pending.len()).try_for_each(|shard| self.flush(shard))?;
        Ok(Summary { first: self.first, skipped: self.skipped, skipped_kind })
    }

    fn flush(&mut self, shard: usize) -> Result<()> {
        let mut pieces = mem::take(&mut self.pending[shard]).into_pieces(shard);
        pieces.try_for_each(|piece| self.worker.send(piece))
    }
}

/// Lets the user see how a source was read. It is printed as the end of a line.
#[derive(Clone)]
pub struct Summary {
    first: Option<Vec<u8>>,
    skipped: u64,
    skipped_kind: &'static str,
}

impl fmt::Display for Summary {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.skipped > 0 {
            write!(formatter, "; {} skipped: {}", self.skipped_kind, self.skipped)?;
        }
        match &self.first {
            Some(item) => write!(formatter, "; the first item is {}", excerpt(item)),
            None => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_split_piece_has_the_same_items() {
        for width in [None, Some(3)] {
            let piece = Piece { shard: 1, width, data: b"ab\n".repeat(450) };
            let small = piece.split(200);
            assert_eq!(Vec::from_iter(small.iter().map(Piece::count)), [200, 200, 50]);
            assert_eq!(Vec::from_iter(small.into_iter().flat_map(|it| it.data)), piece.data);
        }
    }
}

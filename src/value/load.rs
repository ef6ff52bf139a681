//! Filling in the body of an entry, possibly over many commands and restarts.

use std::borrow::Cow;
use std::ops::Range;

use rangemap::RangeSet;

use super::Entry;
use crate::filter::{Error, Layout, PIECE_BYTES, Part, Result, ShortList, ensure};

/// Whose chunks an entry is waiting for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AwaitedChunks {
    /// Ours: whole pieces in order, from the dump with this stamp, read no earlier than the header.
    Native { stamp: u64, least_progress: u64 },
    /// Any bytes in any order.
    RedisBloom,
}

impl Default for AwaitedChunks {
    /// For a body that arrives whole.
    fn default() -> Self {
        Self::Native { stamp: 0, least_progress: 0 }
    }
}

/// What an incomplete entry has received.
pub struct Loading {
    pub awaited: AwaitedChunks,
    /// Everything before this offset.
    prefix: u64,
    /// Stretches beyond the prefix.
    ahead: RangeSet<u64>,
}

impl Loading {
    pub fn received_within(&self, range: Range<u64>) -> impl Iterator<Item = Range<u64>> {
        let received =
            std::iter::once(0..self.prefix).chain(self.ahead.overlapping(range.clone()).cloned());
        received
            .map(move |part| part.start.max(range.start)..part.end.min(range.end))
            .filter(|part| !part.is_empty())
    }

    fn record(&mut self, range: Range<u64>) {
        if range.start > self.prefix {
            return self.ahead.insert(range);
        }
        self.prefix = self.prefix.max(range.end);
        while let Some(next) = self.ahead.first().filter(|next| next.start <= self.prefix).cloned()
        {
            self.prefix = self.prefix.max(next.end);
            self.ahead.remove(next);
        }
    }
}

/// Lets `write` put pieces into an entry that is fresh from its header or still loading, and leaves
/// the entry complete or marked as loading.
pub fn write_pieces<T>(
    entry: &mut Entry,
    awaited: AwaitedChunks,
    write: impl FnOnce(&mut Loader) -> T,
) -> T {
    let mut loader = Loader::start(entry, awaited);
    let result = write(&mut loader);
    loader.finish();
    result
}

/// Writes pieces into an entry.
pub struct Loader<'a> {
    entry: &'a mut Entry,
    state: Loading,
    /// The offset at which each part ends.
    ends: ShortList<u64>,
}

fn parts_of(entry: &mut Entry) -> ShortList<&mut dyn Part> {
    let mut parts = entry.live.parts_mut();
    if let Some(rebuild) = entry.extra.as_mut().and_then(|extra| extra.rebuild.as_mut()) {
        parts.extend(rebuild.next.parts_mut());
    }
    parts
}

impl<'a> Loader<'a> {
    fn start(entry: &'a mut Entry, awaited: AwaitedChunks) -> Self {
        let resumed = entry.is_loading().then(|| entry.edit_extra(|extra| extra.loading.take()));
        let fresh = || Loading { awaited, prefix: 0, ahead: RangeSet::new() };
        let state = resumed.flatten().map_or_else(fresh, |state| *state);
        let mut end = 0_u64;
        let part_end = |part: &&mut dyn Part| {
            end = end.saturating_add(part.span());
            end
        };
        let ends = parts_of(entry).iter().map(part_end).collect();
        Self { entry, state, ends }
    }

    /// Writes one piece and tells whether it was needed, or changes nothing.
    pub fn write(&mut self, offset: u64, bytes: Cow<[u8]>) -> Result<bool> {
        let index = self.ends.partition_point(|&end| end <= offset);
        let part_end = *self.ends.get(index).ok_or(Error::PastEnd)?;
        let part = &mut *parts_of(self.entry).swap_remove(index);
        let range = offset..offset.saturating_add(part.span_of_piece(bytes.len()));
        if range.end > part_end {
            return Err(Error::Overrun);
        }
        ensure(!bytes.is_empty(), "the chunk is empty")?;
        if let AwaitedChunks::Native { .. } = self.state.awaited {
            if range.end <= self.state.prefix {
                return Ok(false);
            }
            ensure(offset == self.state.prefix, "an earlier chunk is missing; load them in order")?;
            ensure(range.end == part_end.min(offset + PIECE_BYTES as u64), "bad size of a piece")?;
        }
        part.write(offset - (part_end - part.span()), bytes)?;
        self.state.record(range);
        Ok(true)
    }

    pub fn is_complete(&self) -> bool {
        self.ends.last().is_none_or(|&end| self.state.prefix >= end)
    }

    fn finish(self) {
        if !self.is_complete() {
            return self.entry.edit_extra(|extra| extra.loading = Some(self.state.into()));
        }
        self.entry.live.finish_loading();
        if let Some(rebuild) = self.entry.rebuild_mut() {
            rebuild.next.finish_loading();
        }
    }
}

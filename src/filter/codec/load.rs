//! Filling in the body of an entry, possibly over many commands and restarts.

use std::borrow::Cow;
use std::ops::Range;

use rangemap::RangeSet;

use super::Part;
use crate::filter::error::ensure;
use crate::filter::layout::List;
use crate::filter::{Entry, Error, Result};

/// Whose chunks an entry is waiting for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    Native,
    RedisBloom,
}

impl Origin {
    /// The format in which `entry` is dumped, or is being loaded.
    pub fn of(entry: &Entry) -> Self {
        match entry.loading() {
            Some(loading) => loading.origin,
            None if entry.is_plain_import() => Self::RedisBloom,
            None => Self::Native,
        }
    }
}

/// What an incomplete entry has received.
pub struct Loading {
    origin: Origin,
    /// Everything before this offset.
    prefix: u64,
    /// Stretches beyond the prefix. Only RedisBloom's chunks may come out of order.
    ahead: RangeSet<u64>,
}

impl Loading {
    pub(super) fn received_within(&self, range: Range<u64>) -> impl Iterator<Item = Range<u64>> {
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

/// Writes pieces into an entry. Until [`pause`](Self::pause) the entry does not say that it is
/// loading, so every path that keeps the entry must end there.
pub struct Loader<'a> {
    entry: &'a mut Entry,
    state: Loading,
    /// The offset at which each part ends.
    ends: List<u64>,
}

impl<'a> Loader<'a> {
    /// Starts on an entry fresh from its header, or goes on with one that is loading.
    pub fn start(entry: &'a mut Entry, origin: Origin) -> Self {
        let resumed = entry.is_loading().then(|| entry.replace_loading(None)).flatten();
        let state = resumed.unwrap_or(Loading { origin, prefix: 0, ahead: RangeSet::new() });
        let mut end = 0_u64;
        let part_end = |part: &&dyn Part| {
            end = end.saturating_add(part.stored_bytes());
            end
        };
        let ends = entry.parts().iter().map(part_end).collect();
        Self { entry, state, ends }
    }

    /// Writes one piece and tells whether it was needed, or changes nothing.
    pub fn write(&mut self, offset: u64, bytes: Cow<[u8]>) -> Result<bool> {
        let index = self.ends.partition_point(|&end| end <= offset);
        let part_end = *self.ends.get(index).ok_or(Error::PastEnd)?;
        let range = offset..offset.saturating_add(bytes.len() as u64);
        if range.end > part_end {
            return Err(Error::Overrun);
        }
        ensure(!range.is_empty(), "the chunk is empty")?;
        if self.state.origin == Origin::Native {
            if range.end <= self.state.prefix {
                return Ok(false);
            }
            ensure(offset == self.state.prefix, "an earlier chunk is missing; load them in order")?;
        }
        let part = &mut *self.entry.parts_mut().swap_remove(index);
        part.write(offset - (part_end - part.stored_bytes()), bytes)?;
        self.state.record(range);
        Ok(true)
    }

    /// Leaves the entry complete, or marked as loading.
    pub fn pause(self) {
        if self.ends.last().is_some_and(|&end| self.state.prefix < end) {
            self.entry.replace_loading(Some(self.state));
        } else {
            self.entry.finish_loading();
        }
    }
}

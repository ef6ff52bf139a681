//! Counts that do not fit in a table's slots.
//!
//! An ordered map, because it never pauses to rehash and is stored the same on every replica.

use std::borrow::Cow;
use std::collections::BTreeMap;

use super::shape::{Key, MAX_SLOTS, Shape};
use crate::filter::Result;
use crate::filter::codec::{PIECE_BYTES, Part, Pieces, Reader, Writer};
use crate::filter::error::ensure;

/// A stored entry: bucket, fingerprint and count.
const RECORD_BYTES: usize = 24;
/// An entry in memory, with its share of partly filled tree nodes.
pub const ENTRY_BYTES: u64 = 54;

pub struct Counts {
    map: BTreeMap<Key, u64>,
    /// Entries that a load has announced and not yet delivered.
    awaited: u64,
    /// Every key lies below this in both parts.
    bounds: Key,
}

impl Counts {
    pub fn new(shape: &Shape) -> Self {
        Self { map: BTreeMap::new(), awaited: 0, bounds: (shape.buckets(), 1 << shape.width) }
    }

    #[inline(always)]
    pub fn len(&self) -> u64 {
        self.map.len() as u64
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.map.is_empty()
    }

    pub fn get(&self, key: Key) -> u64 {
        self.map.get(&key).copied().unwrap_or(0)
    }

    pub fn add(&mut self, key: Key, copies: u64) {
        if copies > 0 {
            let count = self.map.entry(key).or_default();
            *count = count.saturating_add(copies);
        }
    }

    /// Takes one copy away, if there is one.
    pub fn decrement(&mut self, key: Key) -> bool {
        let Some(count) = self.map.get_mut(&key) else { return false };
        *count -= 1;
        if *count == 0 {
            self.map.remove(&key);
        }
        true
    }

    pub fn remove(&mut self, key: Key) -> u64 {
        self.map.remove(&key).unwrap_or(0)
    }

    pub fn pop(&mut self) -> Option<(Key, u64)> {
        self.map.pop_first()
    }

    pub fn encode(&self, out: &mut Writer) {
        out.u64(self.len() + self.awaited);
    }

    pub fn decode(input: &mut Reader, shape: &Shape) -> Result<Self> {
        let awaited = input.u64()?;
        ensure(awaited <= MAX_SLOTS, "too many counts")?;
        input.reserve(awaited * ENTRY_BYTES)?;
        Ok(Self { awaited, ..Self::new(shape) })
    }
}

impl Part for Counts {
    fn stored_bytes(&self) -> u64 {
        (self.len() + self.awaited) * RECORD_BYTES as u64
    }

    fn pieces(&self, skip: usize) -> Pieces<'_> {
        let per_piece = PIECE_BYTES / RECORD_BYTES;
        let mut entries = self.map.iter().skip(skip * per_piece);
        Box::new(std::iter::from_fn(move || {
            let mut piece = Writer::default();
            for (&(bucket, fingerprint), &count) in entries.by_ref().take(per_piece) {
                piece.u64(bucket).u64(fingerprint).u64(count);
            }
            (!piece.0.is_empty()).then_some(Cow::Owned(piece.0))
        }))
    }

    fn write(&mut self, offset: u64, bytes: &[u8]) -> Result<()> {
        let (records, rest) = bytes.as_chunks::<RECORD_BYTES>();
        ensure(rest.is_empty() && offset == self.len() * RECORD_BYTES as u64, "misplaced counts")?;
        let entries = records.iter().map(|record| {
            let [bucket, fingerprint, count] = bytemuck::cast::<_, [u64; 3]>(*record);
            ((bucket, fingerprint), count)
        });
        let mut last = self.map.last_key_value().map(|(key, _)| *key);
        for (key, count) in entries.clone() {
            let in_range = key.0 < self.bounds.0 && key.1 < self.bounds.1 && count > 0;
            ensure(in_range && last.replace(key) < Some(key), "bad count")?;
        }
        self.map.extend(entries);
        self.awaited -= records.len() as u64;
        Ok(())
    }
}

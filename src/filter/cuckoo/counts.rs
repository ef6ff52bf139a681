//! Counts that do not fit in a table's slots.
//!
//! An ordered map, because it never pauses to rehash and is stored the same on every replica.

use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::BTreeMap;

use bitvec::prelude::*;

use super::shape::{Key, MAX_SLOTS, Shape};
use crate::filter::{Footprint, PIECE_BYTES, Part, Reader, Result, Writer, ensure};

/// Stored format: a stored entry is its bucket, fingerprint and count.
const RECORD_BYTES: usize = 24;
/// An entry in memory, with its share of partly filled tree nodes.
const ENTRY_BYTES: u64 = 54;
/// One node of the tree, which even a single entry takes.
const NODE_BYTES: u64 = 320;
/// From this many entries on, searching the map costs more than the rest of a delete.
const LEAST_FOR_INDEX: usize = 64;
/// The index is then a four-hundredth of the table, which is too little for the footprint to count.
const BUCKETS_PER_BIT: u64 = 8;

pub struct Counts {
    map: BTreeMap<Key, u64>,
    /// If there is one, its bits tell which runs of buckets have entries. Most have none.
    index: Option<BitBox>,
    /// Entries that a load has announced and not yet delivered.
    awaited: u64,
    /// Every key lies below this in both parts.
    bounds: Key,
    /// The first key of each piece after the first, as far as a dump has come. Without these, each
    /// piece would have to walk the map from its start.
    piece_starts: RefCell<Vec<Key>>,
}

impl Counts {
    pub fn new(shape: &Shape) -> Self {
        Self {
            map: BTreeMap::new(),
            index: None,
            awaited: 0,
            bounds: (shape.buckets(), 1 << shape.width),
            piece_starts: RefCell::default(),
        }
    }

    #[inline(always)]
    pub fn len(&self) -> u64 {
        self.map.len() as u64
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.map.is_empty()
    }

    pub fn footprint(&self) -> Footprint {
        Self::footprint_for(self.len())
    }

    pub fn footprint_for(entries: u64) -> Footprint {
        Footprint::exactly(if entries == 0 { 0 } else { NODE_BYTES.max(entries * ENTRY_BYTES) })
    }

    #[inline(always)]
    fn may_hold(&self, (bucket, _): Key) -> bool {
        self.index
            .as_ref()
            .map_or(!self.is_empty(), |index| index[(bucket / BUCKETS_PER_BIT) as usize])
    }

    fn note_added(&mut self, (bucket, _): Key) {
        self.piece_starts.get_mut().clear();
        if let Some(index) = &mut self.index {
            index.set((bucket / BUCKETS_PER_BIT) as usize, true);
        } else if self.map.len() == LEAST_FOR_INDEX {
            let words = self.bounds.0.div_ceil(BUCKETS_PER_BIT * u64::from(usize::BITS));
            let Ok(words) = bytemuck::try_zeroed_slice_box(words as usize) else { return };
            let index = self.index.insert(BitBox::from_boxed_slice(words));
            for (bucket, _) in self.map.keys() {
                index.set((bucket / BUCKETS_PER_BIT) as usize, true);
            }
        }
    }

    fn note_removed(&mut self, (bucket, _): Key) {
        self.piece_starts.get_mut().clear();
        if self.map.is_empty() {
            self.index = None;
        }
        if let Some(index) = &mut self.index {
            let first = bucket - bucket % BUCKETS_PER_BIT;
            let mut run = self.map.range((first, 0)..(first + BUCKETS_PER_BIT, 0));
            index.set((bucket / BUCKETS_PER_BIT) as usize, run.next().is_some());
        }
    }

    #[inline(always)]
    pub fn get(&self, key: Key) -> u64 {
        if self.may_hold(key) { self.map.get(&key).copied().unwrap_or(0) } else { 0 }
    }

    pub fn add(&mut self, key: Key, copies: u64) {
        if copies > 0 {
            let count = self.map.entry(key).or_default();
            *count = count.saturating_add(copies);
            self.note_added(key);
        }
    }

    /// Takes one copy away, if there is one.
    #[inline(always)]
    pub fn decrement(&mut self, key: Key) -> bool {
        if !self.may_hold(key) {
            return false;
        }
        match self.map.get_mut(&key) {
            None => return false,
            Some(1) => _ = self.remove(key),
            Some(count) => *count -= 1,
        }
        true
    }

    /// Takes all copies away, and returns how many there were.
    pub fn remove(&mut self, key: Key) -> u64 {
        if self.may_hold(key)
            && let Some(copies) = self.map.remove(&key)
        {
            self.note_removed(key);
            return copies;
        }
        0
    }

    pub fn pop(&mut self) -> Option<(Key, u64)> {
        let (key, copies) = self.map.pop_first()?;
        self.note_removed(key);
        Some((key, copies))
    }

    pub fn encode(&self, out: &mut Writer) {
        out.u64(self.len() + self.awaited);
    }

    pub fn decode(input: &mut Reader, shape: &Shape) -> Result<Self> {
        let awaited = input.u64()?;
        ensure(awaited <= MAX_SLOTS, "too many counts")?;
        if awaited > 0 {
            input.reserve(Self::footprint_for(awaited))?;
        }
        Ok(Self { awaited, ..Self::new(shape) })
    }
}

impl Part for Counts {
    fn span(&self) -> u64 {
        (self.len() + self.awaited) * RECORD_BYTES as u64
    }

    fn piece(&self, index: usize) -> Cow<'_, [u8]> {
        const PER_PIECE: usize = PIECE_BYTES / RECORD_BYTES;
        let mut later_starts = self.piece_starts.borrow_mut();
        let start_of =
            |starts: &[Key], index: usize| index.checked_sub(1).map_or((0, 0), |at| starts[at]);
        while later_starts.len() < index {
            let last_known = start_of(&later_starts, later_starts.len());
            let Some((&next, _)) = self.map.range(last_known..).nth(PER_PIECE) else {
                return Cow::default();
            };
            later_starts.push(next);
        }
        let mut piece = Writer::default();
        for (&(bucket, fingerprint), &count) in
            self.map.range(start_of(&later_starts, index)..).take(PER_PIECE)
        {
            piece.u64(bucket).u64(fingerprint).u64(count);
        }
        piece.0.into()
    }

    fn write(&mut self, offset: u64, bytes: Cow<[u8]>) -> Result<()> {
        let (records, rest) = bytes.as_chunks::<RECORD_BYTES>();
        ensure(rest.is_empty() && offset == self.len() * RECORD_BYTES as u64, "misplaced counts")?;
        let entries = records.iter().map(|record| {
            let [bucket, fingerprint, count] = bytemuck::cast::<_, [u64; 3]>(*record);
            ((bucket, fingerprint), count)
        });
        let mut last = self.map.last_key_value().map(|(key, _)| *key);
        for (key, count) in entries.clone() {
            let in_range = key.0 < self.bounds.0 && key.1 < self.bounds.1 && count > 0;
            ensure(in_range && last < Some(key), "bad count")?;
            last = Some(key);
        }
        entries.for_each(|(key, count)| self.add(key, count));
        self.awaited -= records.len() as u64;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng, rngs::StdRng};

    use super::*;
    use crate::filter::CuckooSpec;

    #[test]
    fn the_index_hides_no_entry_as_it_comes_and_goes() {
        let shape = Shape::first(&CuckooSpec { capacity: 2000, ..CuckooSpec::DEFAULT }).unwrap();
        let mut random = StdRng::seed_from_u64(1);
        let (mut counts, mut plain) = (Counts::new(&shape), BTreeMap::<Key, u64>::new());
        for _ in 0..3 {
            for _ in 0..5000 {
                let key = (random.random_range(0..shape.buckets()), random.random_range(1..3));
                let held = plain.remove(&key).unwrap_or(0);
                assert_eq!(counts.get(key), held);
                match random.random_range(0..4) {
                    0 => {
                        counts.add(key, 2);
                        plain.insert(key, held + 2);
                    }
                    1 => assert_eq!(counts.remove(key), held),
                    _ => {
                        assert_eq!(counts.decrement(key), held > 0);
                        plain.extend((held > 1).then(|| (key, held - 1)));
                    }
                }
            }
            assert!(counts.index.is_some());
            while let Some(entry) = plain.pop_first() {
                assert_eq!(counts.get(entry.0), entry.1);
                assert_eq!(counts.pop(), Some(entry));
            }
            assert!(counts.is_empty() && counts.index.is_none());
        }
    }
}

//! Making pages anew from their entries: splitting, merging and folding repeats into counts.
//!
//! Stored format: the order in which entries end up, since it decides which of two a delete takes.

use super::page::{BUCKETS, Page, write};
use super::place::{Width, is_prefix};

#[derive(Clone, Copy)]
struct Entry {
    bucket: u8,
    slot: u32,
    extra_copies: u64,
}

impl Page {
    fn entries(&self, width: Width) -> Vec<Entry> {
        let (mut entries, has_counters) = (Vec::with_capacity(self.len()), self.has_counters());
        for bucket in 0..BUCKETS {
            entries.extend(self.slots_of(bucket).map(|index| Entry {
                bucket: bucket as u8,
                slot: self.slot(width, index),
                extra_copies: if has_counters { self.extra_copies(width, index) } else { 0 },
            }));
        }
        entries
    }

    /// The page with `entries`, in their order within each bucket, unless a bucket overflows.
    fn of(entries: &[Entry], width: Width) -> Option<Self> {
        let (mut sizes, mut all_counts) = ([0_u8; BUCKETS], 0_u64);
        for entry in entries {
            let size = &mut sizes[usize::from(entry.bucket)];
            *size = size.checked_add(1)?;
            all_counts |= entry.extra_copies;
        }
        let count_bytes = all_counts.bit_width().div_ceil(8) as usize;
        let mut page = Self::zeroed(sizes, width, count_bytes);
        let mut next: [usize; BUCKETS] = std::array::from_fn(|bucket| page.slots_of(bucket).start);
        let (slots, counts) = page.contents_mut(width).split_at_mut(entries.len() * width.bytes());
        for entry in entries {
            let index = &mut next[usize::from(entry.bucket)];
            write(&mut slots[*index * width.bytes()..][..width.bytes()], entry.slot.into());
            if count_bytes > 0 {
                write(&mut counts[*index * count_bytes..][..count_bytes], entry.extra_copies);
            }
            *index += 1;
        }
        Some(page)
    }

    /// The first bit of each bucket's number chooses the page, and the first of each fingerprint
    /// joins the bucket's number. An entry with no bits left goes into both buckets.
    pub fn split(&self, width: Width) -> [Self; 2] {
        let (entries, top_bit) = (self.entries(width), 1 << width.fingerprint_bits());
        let (low, high) = entries.split_at(self.slots_of(BUCKETS / 2).start);
        [low, high].map(|half| {
            let mut moved = Vec::with_capacity(half.len() + 8);
            for &entry in half {
                let bucket = entry.bucket * 2 % BUCKETS as u8;
                if entry.slot == top_bit {
                    moved.extend([bucket, bucket + 1].map(|bucket| Entry { bucket, ..entry }));
                } else {
                    let bucket = bucket + u8::from(entry.slot >= top_bit);
                    moved.push(Entry { bucket, slot: (entry.slot & (top_bit - 1)) << 1, ..entry });
                }
            }
            Self::of(&moved, width).expect("each bucket holds a part of an old one")
        })
    }

    /// The reverse of a split, unless a bucket overflows. A full fingerprint loses its last bit.
    pub fn merged(halves: [&Self; 2], width: Width) -> Option<Self> {
        let mut entries = Vec::new();
        for (first_bucket, half) in [0, BUCKETS as u8 / 2].into_iter().zip(halves) {
            entries.extend(half.entries(width).into_iter().map(|entry| {
                let regained = u32::from(entry.bucket % 2) << width.fingerprint_bits();
                // A marker in the lowest bit stays there, in place of the fingerprint's last bit.
                let slot = regained | (entry.slot >> 1) | (entry.slot & 1);
                Entry { bucket: first_bucket + entry.bucket / 2, slot, ..entry }
            }));
        }
        Self::of(&entries, width)
    }

    /// How many slots of `bucket` could be counts in an earlier one.
    pub fn repeats_in(&self, width: Width, bucket: usize) -> usize {
        let slots = self.slots_of(bucket);
        let slot = |index| self.slot(width, index);
        let is_repeat = |&later: &usize| {
            (slots.start..later).any(|index| absorbs(width, slot(index), slot(later)))
        };
        slots.clone().filter(is_repeat).count()
    }

    /// The page with one more copy of slot `index`, and with every repeat turned into a count.
    pub fn folded_with_one_more(&self, width: Width, index: usize) -> Self {
        let mut entries = self.entries(width);
        entries[index].extra_copies = entries[index].extra_copies.saturating_add(1);
        let mut kept: Vec<Entry> = Vec::with_capacity(entries.len());
        for bucket in entries.chunk_by(|one, next| one.bucket == next.bucket) {
            let start = kept.len();
            for entry in bucket {
                match kept[start..]
                    .iter_mut()
                    .find(|earlier| absorbs(width, earlier.slot, entry.slot))
                {
                    Some(earlier) => {
                        let copies = entry.extra_copies.saturating_add(1);
                        earlier.extra_copies = earlier.extra_copies.saturating_add(copies);
                    }
                    None => kept.push(*entry),
                }
            }
        }
        Self::of(&kept, width).expect("no bucket has gained a slot")
    }
}

/// Whether a count in slot `keeper` can stand for every key that slot `other` does.
fn absorbs(width: Width, keeper: u32, other: u32) -> bool {
    is_prefix(keeper, other)
        && keeper.trailing_zeros() >= other.trailing_zeros()
        && width.takes_repeats(keeper)
}

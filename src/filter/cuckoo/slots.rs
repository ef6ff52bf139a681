//! Buckets of slots of any width, packed bit to bit and searched a machine word at a time.
//!
//! The packing is by hand: `bitvec` cannot compare all slots of a bucket at once, which needs the
//! same words that reading and writing a slot do.

use std::borrow::Cow;
use std::hint::select_unpredictable;
use std::ops::{DerefMut, Range};

use crate::filter::storage::Buffer;
use crate::filter::{Part, Result};

/// The widest slot that one unaligned word always covers.
pub const MAX_WIDTH: u8 = 56;
pub const EMPTY: u64 = 0;

pub struct Slots<Data = Buffer> {
    pub data: Data,
    /// The lowest and the highest bit of each slot in a word.
    low_bits: u64,
    top_bits: u64,
    width: u8,
    bucket_size: u8,
    /// Slots compared at once: the whole bucket at the default sizes.
    per_word: u8,
    /// 2^15 over the width, rounded up, which turns a division into a multiplication.
    reciprocal: u16,
    /// Counts occupied slots while a load goes on. Doing it at the end would be a long pause.
    tally: Option<Box<Tally>>,
}

struct Tally {
    buckets: u64,
    occupied: u64,
}

impl Slots {
    /// Stored format: the bytes for `count` slots, padded so that a word can be read at the last
    /// one.
    pub fn bytes_for(count: u64, width: u8) -> u64 {
        count.saturating_mul(width.into()).div_ceil(8) + 7
    }

    pub fn zeroed(count: u64, width: u8, bucket_size: u8) -> Result<Self> {
        Ok(Self::over(Buffer::zeroed(Self::bytes_for(count, width))?, width, bucket_size))
    }

    pub fn over(data: Buffer, width: u8, bucket_size: u8) -> Self {
        // A bucket of exactly one word starts on a byte, so all 64 bits can be used.
        let whole_word = u32::from(width) * u32::from(bucket_size) == 64;
        let per_word = if whole_word { bucket_size } else { bucket_size.min(MAX_WIDTH / width) };
        let low_bits: u64 = (0..per_word).fold(0, |bits, slot| bits | 1 << (slot * width));
        let (top_bits, reciprocal) =
            (low_bits << (width - 1), (1_u16 << 15).div_ceil(width.into()));
        Self { data, low_bits, top_bits, width, bucket_size, per_word, reciprocal, tally: None }
    }

    /// The same slots with a local copy of their sizes. The compiler would otherwise read those
    /// again after every write to the data.
    #[inline(always)]
    pub fn in_registers(&mut self) -> Slots<&mut [u8]> {
        let Self { low_bits, top_bits, width, bucket_size, per_word, reciprocal, .. } = *self;
        let (data, tally) = (&mut *self.data, None);
        Slots { data, low_bits, top_bits, width, bucket_size, per_word, reciprocal, tally }
    }

    pub fn start_tally(&mut self, buckets: u64) {
        self.tally = Some(Tally { buckets, occupied: 0 }.into());
    }

    pub fn take_tally(&mut self) -> Option<u64> {
        self.tally.take().map(|tally| tally.occupied)
    }

    pub fn occupied_in(&self, buckets: Range<u64>) -> u64 {
        buckets
            .map(|bucket| u64::from(self.bucket_size) - u64::from(self.count(bucket, EMPTY)))
            .sum()
    }
}

impl Part for Slots {
    fn span(&self) -> u64 {
        self.data.span()
    }

    fn piece(&self, index: usize) -> Cow<'_, [u8]> {
        self.data.piece(index)
    }

    /// Pieces come in order, so each completes the buckets that end in it.
    fn write(&mut self, offset: u64, bytes: Cow<[u8]>) -> Result<()> {
        let end = offset + bytes.len() as u64;
        self.data.write(offset, bytes)?;
        if let Some(mut tally) = self.tally.take() {
            let bucket_bits = u64::from(self.bucket_size) * u64::from(self.width);
            let complete_at = |byte: u64| (byte * 8 / bucket_bits).min(tally.buckets);
            tally.occupied += self.occupied_in(complete_at(offset)..complete_at(end));
            self.tally = Some(tally);
        }
        Ok(())
    }
}

impl<Data: DerefMut<Target = [u8]>> Slots<Data> {
    #[inline(always)]
    pub fn first_of(&self, bucket: u64) -> u64 {
        bucket * u64::from(self.bucket_size)
    }

    /// The byte where `slot` begins, and the bit in it.
    #[inline(always)]
    fn position(&self, slot: u64) -> (usize, u64) {
        let bit = slot * u64::from(self.width);
        ((bit / 8) as usize, bit % 8)
    }

    #[inline(always)]
    fn word_at(&self, byte: usize) -> u64 {
        u64::from_le_bytes(*self.data[byte..byte + 8].as_chunks().0.first().expect("eight bytes"))
    }

    #[inline(always)]
    fn value_mask(&self) -> u64 {
        (1 << self.width) - 1
    }

    #[inline(always)]
    pub fn get(&self, slot: u64) -> u64 {
        let (byte, shift) = self.position(slot);
        (self.word_at(byte) >> shift) & self.value_mask()
    }

    /// Stores `value` and returns what the slot held.
    #[inline(always)]
    pub fn replace(&mut self, slot: u64, value: u64) -> u64 {
        let (byte, shift) = self.position(slot);
        let word = self.word_at(byte);
        let old = (word >> shift) & self.value_mask();
        self.data[byte..byte + 8].copy_from_slice(&(word ^ ((old ^ value) << shift)).to_le_bytes());
        old
    }

    /// The top bit of every slot that equals `value`, in the word that starts at `slot`.
    #[inline(always)]
    fn matches(&self, slot: u64, value: u64) -> u64 {
        let (byte, shift) = self.position(slot);
        let difference = (self.word_at(byte) >> shift) ^ (value * self.low_bits);
        // Adding all ones to the lower bits of a slot carries into its top bit, unless they are
        // zero.
        let other_bits = self.top_bits - self.low_bits;
        !(((difference & other_bits) + other_bits) | difference) & self.top_bits
    }

    /// The [`matches`](Self::matches) in each word of `bucket`, after the word's offset in it.
    fn words(&self, bucket: u64, value: u64) -> impl Iterator<Item = (u8, u64)> {
        (0..self.bucket_size).step_by(self.per_word.into()).map(move |offset| {
            let bits_left = u32::from(self.bucket_size - offset) * u32::from(self.width);
            let matches = self.matches(self.first_of(bucket) + u64::from(offset), value);
            (offset, matches & !u64::MAX.unbounded_shl(bits_left))
        })
    }

    #[inline(always)]
    pub fn is_one_word(&self) -> bool {
        self.per_word == self.bucket_size
    }

    #[inline(always)]
    pub fn holds(&self, bucket: u64, value: u64) -> bool {
        if self.is_one_word() {
            return self.matches(self.first_of(bucket), value) != 0;
        }
        self.offset_in_words(bucket, value) < self.bucket_size
    }

    #[inline(always)]
    pub fn count(&self, bucket: u64, value: u64) -> u32 {
        if self.is_one_word() {
            return self.matches(self.first_of(bucket), value).count_ones();
        }
        self.words(bucket, value).map(|(_, matches)| matches.count_ones()).sum()
    }

    /// The position in `bucket` of the first slot that holds `value`, or else one beyond the
    /// bucket.
    #[inline(always)]
    fn offset_of(&self, bucket: u64, value: u64) -> u8 {
        if self.is_one_word() {
            let matches = self.matches(self.first_of(bucket), value);
            return self.first_match(matches);
        }
        self.offset_in_words(bucket, value)
    }

    #[inline(always)]
    pub fn either_holds(&self, [first, second]: [u64; 2], value: u64) -> bool {
        self.holds(first, value) | self.holds(second, value)
    }

    /// Puts `value` into the emptier of two buckets, unless both are full.
    #[inline(always)]
    pub fn put(&mut self, buckets: [u64; 2], value: u64) -> bool {
        // Buckets fill from the front, so the one with the earlier free slot is the emptier.
        let Some(slot) = self.earliest(buckets, EMPTY) else { return false };
        self.replace(slot, value);
        true
    }

    /// Of the slots in two buckets that hold `value`, the one nearest the front of its bucket.
    #[inline(always)]
    pub fn earliest(&self, [first, second]: [u64; 2], value: u64) -> Option<u64> {
        let (in_first, in_second) = (self.offset_of(first, value), self.offset_of(second, value));
        self.slot(
            select_unpredictable(in_second < in_first, second, first),
            in_first.min(in_second),
        )
    }

    #[inline(always)]
    fn slot(&self, bucket: u64, offset: u8) -> Option<u64> {
        (offset < self.bucket_size).then(|| self.first_of(bucket) + u64::from(offset))
    }

    /// Which slot of a word has the lowest of `matches`; with none, one beyond the word.
    #[inline(always)]
    fn first_match(&self, matches: u64) -> u8 {
        ((matches.trailing_zeros() * u32::from(self.reciprocal)) >> 15) as u8
    }

    #[inline(never)]
    fn offset_in_words(&self, bucket: u64, value: u64) -> u8 {
        let found = self.words(bucket, value).find(|&(_, matches)| matches != 0);
        found.map_or(self.bucket_size, |(offset, matches)| offset + self.first_match(matches))
    }

    /// The first slot of `bucket` that holds `value`.
    #[inline(always)]
    pub fn find(&self, bucket: u64, value: u64) -> Option<u64> {
        self.slot(bucket, self.offset_of(bucket, value))
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng, rngs::StdRng};

    use super::*;

    #[test]
    fn packed_slots_behave_like_a_plain_array() {
        let mut random = StdRng::seed_from_u64(1);
        for width in 2..=MAX_WIDTH {
            for bucket_size in [1, 2, 3, 4, 7, 8, 16, 255] {
                let size = usize::from(bucket_size);
                let mut slots = Slots::zeroed(3 * size as u64, width, bucket_size).unwrap();
                let mut plain = vec![0; 3 * size];
                let values = [0, 1, 1 << (width - 1), (1 << width) - 1];
                for _ in 0..200 {
                    let (slot, value) =
                        (random.random_range(0..plain.len()), values[random.random_range(0..4)]);
                    assert_eq!(slots.replace(slot as u64, value), plain[slot]);
                    plain[slot] = value;

                    let (bucket, value) =
                        (random.random_range(0..3), values[random.random_range(0..4)]);
                    let mut equal =
                        (bucket * size..(bucket + 1) * size).filter(|&slot| plain[slot] == value);
                    assert_eq!(slots.count(bucket as u64, value) as usize, equal.clone().count());
                    assert_eq!(
                        slots.find(bucket as u64, value),
                        equal.next().map(|slot| slot as u64)
                    );
                }
            }
        }
    }
}

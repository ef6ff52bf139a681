//! A plain array of bits that knows how many are set.

use std::borrow::Cow;

use bitvec::prelude::*;

use crate::filter::blocks::{BLOCK_BYTES, Blocks};
use crate::filter::{Footprint, Part, Result, ensure};

const BLOCK_BITS: u64 = 8 * BLOCK_BYTES as u64;

pub struct Bitmap {
    /// Not a `BitBox`, since the allocator would round that up by as much as a quarter.
    pub blocks: Blocks,
    len: u64,
    /// The bits that are set. A load counts them as they arrive, so this is not stored.
    pub ones: u64,
    /// The highest of those.
    pub last_one: Option<u64>,
}

/// Stored format: a bitmap is a whole number of blocks.
fn bytes_for(len: u64) -> u64 {
    len.next_multiple_of(BLOCK_BITS) / 8
}

/// The block that has a bit, and the bit's place in it.
#[inline(always)]
fn locate(bit: u64) -> (usize, usize) {
    ((bit / BLOCK_BITS) as usize, (bit % BLOCK_BITS) as usize)
}

impl Bitmap {
    pub fn footprint_for(len: u64) -> Footprint {
        Blocks::footprint_for(bytes_for(len))
    }

    pub fn zeroed(len: u64) -> Result<Self> {
        Ok(Self { blocks: Blocks::zeroed(bytes_for(len))?, len, ones: 0, last_one: None })
    }

    #[inline(always)]
    pub fn get(&self, bit: u64) -> bool {
        let (block, place) = locate(bit);
        self.blocks.view().at(block).view_bits::<Lsb0>()[place]
    }

    /// Sets a bit, and tells whether it was clear.
    #[inline(always)]
    pub fn set(&mut self, bit: u64) -> bool {
        // A needless write would copy the page during a background save.
        if self.get(bit) {
            return false;
        }
        let (block, place) = locate(bit);
        self.blocks.view_mut().at_mut(block).view_bits_mut::<Lsb0>().set(place, true);
        self.ones += 1;
        self.last_one = self.last_one.max(Some(bit));
        true
    }

    /// Sets every bit of `other`, which has the same length.
    pub fn absorb(&mut self, other: &Self) {
        self.ones = self.blocks.absorb(&other.blocks);
        self.last_one = self.last_one.max(other.last_one);
    }

    /// A function that starts loading a bit.
    #[inline(always)]
    pub fn prefetcher(&self) -> impl Fn(u64) + use<> {
        let regions = self.blocks.view().regions();
        move |bit| regions.prefetch_at(locate(bit).0)
    }
}

impl Part for Bitmap {
    fn span(&self) -> u64 {
        self.blocks.span()
    }

    fn piece(&self, index: usize) -> Cow<'_, [u8]> {
        self.blocks.piece(index)
    }

    /// Each piece comes once, and is a whole number of blocks.
    fn write(&mut self, offset: u64, bytes: Cow<[u8]>) -> Result<()> {
        // In words, since `bitvec` would go through an array of bytes one byte at a time.
        let words = bytes.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word));
        let ones: u64 = words.clone().map(|word| u64::from(word.count_ones())).sum();
        let last_one = words.enumerate().rev().find_map(|(index, word)| {
            Some(offset * 8 + index as u64 * 64 + u64::from(word.highest_one()?))
        });
        ensure(last_one < Some(self.len), "a bit lies beyond the range")?;
        self.blocks.write(offset, bytes)?;
        self.ones += ones;
        self.last_one = self.last_one.max(last_one);
        Ok(())
    }
}

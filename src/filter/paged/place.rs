//! Where an item lies in a table of some number of pages. Stored format: all of it.
//!
//! With `P` pages, they are numbered `P` to `2P − 1`, and page `P` is the next to split, into `2P`
//! and `2P + 1`. An item's page is the leading bits of its key that form such a number. Keys are
//! skewed so that low numbers draw more items: pages are then at every stage between two splits,
//! and memory grows smoothly. This is Martin's spiral storage.

use super::page::BUCKETS;
use crate::filter::hash::{Hash, scale};

/// A number from 1 to 2, with the point after the top bit.
#[derive(Clone, Copy)]
pub struct Key(u64);

/// An item's page, by its place in the directory, its bucket, and what a new slot for it holds.
#[derive(Clone, Copy)]
pub struct Spot {
    pub page: usize,
    pub bucket: usize,
    pub slot: u32,
}

impl Key {
    /// With the hash as a fraction `x`, this is `1 + (2x + x²) / 3`, which is close to `2^x`.
    #[inline(always)]
    pub fn of(hash: Hash) -> Self {
        let x = hash.place;
        Self((1 << 63) + x / 3 + scale(x, x) / 6)
    }

    #[inline(always)]
    pub fn spot(self, pages: u64, width: Width) -> Spot {
        let least_bits = pages.bit_width();
        let has_split = (self.0 >> (64 - least_bits)) < pages;
        let page_bits = least_bits + u32::from(has_split);
        let rest = self.0 << page_bits;
        let bucket_bits = BUCKETS.ilog2();
        Spot {
            page: of_page(self.0 >> (64 - page_bits)),
            bucket: (rest >> (64 - bucket_bits)) as usize,
            slot: (rest << bucket_bits >> (64 - width.bits())) as u32 | 1,
        }
    }
}

/// The place in the directory of the page with this number: the number without its trailing zeros
/// and last one. A split so leaves one half in place, and appends the other.
#[inline(always)]
pub fn of_page(number: u64) -> usize {
    (number >> number.trailing_zeros() >> 1) as usize
}

/// The bytes of a slot. From the top, a slot is a fingerprint, a one as a *marker*, and a zero for
/// each bit that splits have taken from the fingerprint.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Width {
    Two = 2,
    Three = 3,
    Four = 4,
}

impl Width {
    pub const ALL: [Self; 3] = [Self::Two, Self::Three, Self::Four];

    #[inline(always)]
    pub fn bytes(self) -> usize {
        self as usize
    }

    #[inline(always)]
    pub fn bits(self) -> u32 {
        8 * self as u32
    }

    pub fn fingerprint_bits(self) -> u32 {
        self.bits() - 1
    }

    /// Whether `slot` may count the copies of the keys that match it. One with few bits left would
    /// match many other items, count their copies too, and so outlive its own item.
    #[inline(always)]
    pub fn takes_repeats(self, slot: u32) -> bool {
        self.fingerprint_bits() - slot.trailing_zeros() >= 8
    }
}

/// Whether the fingerprint of slot `stored` is a prefix of that of `other`, which is no shorter.
#[inline(always)]
pub fn is_prefix(stored: u32, other: u32) -> bool {
    let marker_and_zeros = stored ^ stored.wrapping_sub(1);
    (stored ^ other) & !marker_and_zeros == 0
}

//! The one hash that native filters take of an item. All of it is part of the stored format.

use xxhash_rust::xxh3::xxh3_128_with_seed;

use super::group::PerItem;

/// The bytes of a whole [`Hash`](struct@Hash).
pub const FULL_BYTES: u8 = 16;
/// Stored format: 2^64 over the golden ratio, the multiplier of Knuth's Fibonacci hashing.
const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;

/// XXH3's 128 bits: 64 would put a floor under very small error rates.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Hash {
    /// Chooses a block or bucket.
    pub place: u64,
    /// Chooses the bits or the fingerprint.
    pub mark: u64,
}

impl Hash {
    #[inline(always)]
    pub fn of(item: &[u8], seed: u64) -> Self {
        // Only the code for short items is inlined: setting up for all lengths costs more than
        // hashing an id does.
        #[inline(never)]
        fn of_long(item: &[u8], seed: u64) -> u128 {
            xxh3_128_with_seed(item, seed)
        }
        let hash =
            if item.len() <= 16 { xxh3_128_with_seed(item, seed) } else { of_long(item, seed) };
        Self { place: hash as u64, mark: (hash >> 64) as u64 }
    }

    /// The hash cut to `bytes`, of which there are 1 to 7, or all [`FULL_BYTES`].
    ///
    /// Never 0, which ends a stored list: an item has one chance in 2^128 of that full hash.
    #[inline(always)]
    pub fn cut(self, bytes: u8) -> u128 {
        if bytes == FULL_BYTES {
            return u128::from(self.mark) << 64 | u128::from(self.place);
        }
        (self.mark & ((1 << (8 * bytes)) - 1)).max(1).into()
    }

    /// A hash that depends on nothing but what [`cut`](Self::cut) gave for the same `bytes`.
    #[inline(always)]
    pub fn from_cut(cut: u128, bytes: u8) -> Self {
        if bytes == FULL_BYTES {
            return Self { place: cut as u64, mark: (cut >> 64) as u64 };
        }
        let place = mix(cut as u64);
        Self { place, mark: place.wrapping_mul(GOLDEN_RATIO) }
    }

    /// Appends the hash of each item. Filling in place saves copying the whole array.
    #[inline]
    pub fn each(items: &[&[u8]], seed: u64, hashes: &mut PerItem<Self>) {
        match items {
            // The loop prepares constants for every length, which one item does not repay.
            [item] => hashes.push(Self::of(item, seed)),
            _ => items.iter().for_each(|item| hashes.push(Self::of(item, seed))),
        }
    }

    /// An independent hash for each `round`; round 0 is the hash itself.
    #[inline(always)]
    pub fn for_round(self, round: u8) -> Self {
        if round == 0 {
            return self;
        }
        let place = mix(self.place.wrapping_add((self.mark | 1).wrapping_mul(round.into())));
        Self { place, mark: (place ^ self.mark).wrapping_mul(GOLDEN_RATIO) }
    }
}

/// Stored format: the finaliser of SplitMix64, whose constants are Stafford's Mix13.
#[inline(always)]
pub(super) fn mix(x: u64) -> u64 {
    let x = (x ^ (x >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let x = (x ^ (x >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    x ^ (x >> 31)
}

/// Maps `hash` evenly onto `0..range` by its top bits.
#[inline(always)]
pub(super) fn scale(hash: u64, range: u64) -> u64 {
    ((u128::from(hash) * u128::from(range)) >> 64) as u64
}

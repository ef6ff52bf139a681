//! The one hash that native filters take of an item. All of it is part of the stored format.

use xxhash_rust::xxh3::xxh3_128_with_seed;

use super::group::PerItem;

/// XXH3's 128 bits: 64 would put a floor under very small error rates.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Hash {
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

    pub fn from_bytes(bytes: [u8; 16]) -> Self {
        let [place, mark] = bytemuck::cast(bytes);
        Self { place, mark }
    }

    pub fn to_bytes(self) -> [u8; 16] {
        bytemuck::cast([self.place, self.mark])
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
        Self { place, mark: (place ^ self.mark).wrapping_mul(0x9e37_79b9_7f4a_7c15) }
    }
}

/// The SplitMix64 finaliser.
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

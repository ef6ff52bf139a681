//! The kernel: one item's bits in one cache line.
//!
//! A block is sixteen 32-bit lanes. An item sets one bit in each of `k` lanes, so testing and
//! setting are a handful of vector instructions for any `k`.

use fearless_simd::{prelude::*, u8x64, u32x16};

use crate::filter::blocks::Block;

pub const LANES: u32 = 16;
pub const LANE_BITS: u32 = 32;
/// Stored format: the most bits that an item sets in one block.
pub const MAX_BITS: u8 = 8;

/// The bits that one item sets in a block.
pub type Pattern<S> = u32x16<S>;

/// Stored format: for each `k`, the `k` lanes to use, before rotation by the hash. Of all sets of
/// `k` lanes, each overlaps its own rotations most evenly, which makes 16 rotations as good as all
/// subsets.
const LANE_SETS: [u16; MAX_BITS as usize] = [0x1, 0x3, 0xb, 0x53, 0x127, 0x167, 0x53b, 0x6b7];

/// `LANE_SETS` in each rotation, as a 0 or 1 for each lane.
static LANE_FLAGS: [LaneFlags; MAX_BITS as usize] = {
    let mut flags = [const { LaneFlags([[0; 16]; 16]) }; MAX_BITS as usize];
    let mut index = 0;
    while index < flags.len() * 16 * 16 {
        let (set, rotation, lane) = (index / 256, index / 16 % 16, index % 16);
        flags[set].0[rotation][lane] =
            (LANE_SETS[set].rotate_left(rotation as u32) >> lane) as u32 & 1;
        index += 1;
    }
    flags
};

#[repr(align(64))]
pub struct LaneFlags([[u32; 16]; 16]);

/// Stored format: the low halves of SplitMix64's first outputs from seed 0, made odd. The top five
/// bits of each one's product with the hash choose a lane's bit.
const SALTS: [u32; 16] = [
    0x7b1d_cdaf,
    0xa1b9_65f5,
    0x8009_454f,
    0x724c_81ed,
    0x51a8_749b,
    0x747e_a2eb,
    0x1f45_32e1,
    0xc916_ab3d,
    0x41c9_8ac3,
    0x368c_b0a7,
    0x3cb1_3d09,
    0x055b_def7,
    0xe0bb_db7b,
    0x983a_a92f,
    0x00cc_4d19,
    0x971d_80ab,
];

impl LaneFlags {
    #[inline(always)]
    pub fn for_bits(bits: u8) -> &'static Self {
        &LANE_FLAGS[usize::from(bits - 1)]
    }

    #[inline(always)]
    pub fn pattern<S: Simd>(&self, simd: S, mark: u64) -> Pattern<S> {
        let lanes = u32x16::load_array_ref(simd, &self.0[(mark >> 28) as usize % 16]);
        lanes << ((u32x16::load_array_ref(simd, &SALTS) * (mark >> 32) as u32) >> 27)
    }

    /// Whether `block` has all the bits of `mark`.
    #[inline(always)]
    pub fn test<S: Simd>(&self, simd: S, block: &Block, mark: u64) -> bool {
        has_pattern(simd, block, self.pattern(simd, mark))
    }

    /// Sets the bits of `mark`, and tells whether any was clear.
    #[inline(always)]
    pub fn set<S: Simd>(&self, simd: S, block: &mut Block, mark: u64) -> bool {
        let before = load(simd, block);
        let after = before | self.pattern(simd, mark);
        let changed = !after.simd_eq(before).all_true();
        // A needless write would copy the page during a background save.
        if changed {
            after.to_bytes().store_array(block);
        }
        changed
    }
}

#[inline(always)]
pub fn has_pattern<S: Simd>(simd: S, block: &Block, pattern: Pattern<S>) -> bool {
    (load(simd, block) & pattern).simd_eq(pattern).all_true()
}

#[inline(always)]
fn load<S: Simd>(simd: S, block: &Block) -> u32x16<S> {
    u8x64::load_array_ref(simd, block).bitcast()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::filter::hash::mix;

    #[test]
    fn the_constants_are_what_their_comments_say() {
        for (step, salt) in (1..).zip(SALTS) {
            assert_eq!(mix(0x9e37_79b9_7f4a_7c15_u64.wrapping_mul(step)) as u32 | 1, salt);
        }
        let unevenness = |set: u16| -> u32 {
            (1..16).map(|by| (set & set.rotate_left(by)).count_ones().pow(2)).sum()
        };
        for (bits, set) in (1..).zip(LANE_SETS) {
            let rivals = (1..=u16::MAX).filter(|rival| rival.count_ones() == bits);
            assert_eq!(rivals.map(unevenness).min(), Some(unevenness(set)), "{bits} lanes");
        }
    }
}

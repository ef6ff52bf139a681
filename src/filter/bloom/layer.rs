//! One fixed-size bit array, probed a group at a time.

use fearless_simd::Simd;

use super::block::{BLOCK_BYTES, Block, LaneFlags, MAX_BITS};
use super::list::{self, LIST_BYTES, LIST_ITEMS};
use super::sizing::{Geometry, Plan};
use crate::filter::codec::{Reader, Writer};
use crate::filter::error::ensure;
use crate::filter::group::{Mask, positions, select};
use crate::filter::hash::{Hash, scale};
use crate::filter::storage::Region;
use crate::filter::{Buffer, LayerSummary, Result};

/// No layer can be allocated that is sized for more, and sums of such counts cannot overflow.
pub const MAX_LAYER_ITEMS: u64 = 1 << 48;

pub struct Layer {
    pub data: Buffer,
    pub capacity: u64,
    /// The count at which the layer is full.
    pub room: u64,
    pub count: u64,
    /// The share of the filter's error rate that this layer uses when full.
    pub share: f32,
    bits: u8,
    rounds: u8,
    /// While `data` is a [list] of hashes, the blocks that it will become; otherwise 0.
    listed_blocks: u8,
}

impl Layer {
    pub fn new(capacity: u64, plan: Plan, filter_error: f64, as_list: bool) -> Result<Self> {
        let (bytes, listed_blocks) = storage_for(plan.geometry, as_list);
        Ok(Self {
            data: Buffer::zeroed(bytes)?,
            capacity,
            room: plan.room,
            count: 0,
            share: share_of(plan.error, filter_error),
            bits: plan.geometry.bits,
            rounds: plan.geometry.rounds,
            listed_blocks,
        })
    }

    /// A layer like this one, but with these blocks.
    pub fn with_blocks(&self, data: Buffer) -> Self {
        Self { data, listed_blocks: 0, ..*self }
    }

    pub fn geometry(&self) -> Geometry {
        let blocks =
            if self.is_list() { self.listed_blocks.into() } else { self.blocks().len() as u64 };
        Geometry { blocks, bits: self.bits, rounds: self.rounds }
    }

    #[inline(always)]
    pub fn is_list(&self) -> bool {
        self.listed_blocks != 0
    }

    pub fn max_count(&self) -> u64 {
        if self.is_list() { LIST_ITEMS } else { MAX_LAYER_ITEMS }
    }

    #[inline(always)]
    pub fn is_full(&self) -> bool {
        self.count >= self.room
    }

    #[inline(always)]
    fn blocks(&self) -> &[Block] {
        self.data.as_chunks().0
    }

    #[inline(always)]
    fn test<S: Simd>(&self, simd: S, hash: Hash) -> bool {
        let block = &self.blocks()[block_of(hash, self.blocks().len())];
        LaneFlags::for_bits(self.bits).test(simd, block, hash.mark)
    }

    #[inline(always)]
    fn prefetch(&self, hashes: &[Hash], items: Mask, round: u8) {
        if self.data.outgrows_cache() {
            for item in positions(items) {
                prefetch_block(self.data.region(), hashes[item].for_round(round));
            }
        }
    }

    /// The `candidates` that this layer holds. Later rounds only see the few that are left.
    #[inline(always)]
    pub fn sieve<S: Simd>(&self, simd: S, hashes: &[Hash], mut candidates: Mask) -> Mask {
        if let [hash] = hashes {
            // Branching lets the processor run ahead into the next layer; a mask would not.
            for round in 0..self.rounds {
                if !self.test(simd, hash.for_round(round)) {
                    return 0;
                }
            }
            return 1;
        }
        for round in 0..self.rounds {
            self.prefetch(hashes, candidates, round);
            candidates = select(
                candidates,
                #[inline(always)]
                |item| self.test(simd, hashes[item].for_round(round)),
            );
        }
        candidates
    }

    /// Adds `pending` items in order until the layer is full, takes them out of `pending`, and
    /// returns those that were new.
    #[inline(always)]
    pub fn fill<S: Simd>(&mut self, simd: S, hashes: &[Hash], pending: &mut Mask) -> Mask {
        for round in 0..self.rounds {
            self.prefetch(hashes, *pending, round);
        }
        let (lanes, rounds) = (LaneFlags::for_bits(self.bits), self.rounds);
        let blocks: &mut [Block] = self.data.as_chunks_mut().0;
        let (mut new, mut free, mut left) = (0, self.room - self.count, *pending);
        while left != 0 && free != 0 {
            let item = left.trailing_zeros() as usize;
            left &= left - 1;
            let mut changed = false;
            for round in 0..rounds {
                let hash = hashes[item].for_round(round);
                let block = block_of(hash, blocks.len());
                changed |= lanes.set(simd, &mut blocks[block], hash.mark);
            }
            if changed {
                new |= 1 << item;
                free -= 1;
            }
        }
        self.count = self.room - free;
        *pending = left;
        new
    }

    pub fn estimated_error(&self) -> f64 {
        let geometry = self.geometry();
        geometry.error(geometry.offered(self.count))
    }

    pub fn summary(&self) -> LayerSummary {
        LayerSummary {
            bytes: self.data.size(),
            capacity: self.capacity,
            items: self.count,
            bits_per_item: u32::from(self.bits) * u32::from(self.rounds),
        }
    }

    /// The count comes last, so that a dump can tell adds from any other change.
    pub fn encode(&self, out: &mut Writer) {
        out.u64(self.geometry().blocks)
            .u8(self.bits)
            .u8(self.rounds)
            .flag(self.is_list())
            .f32(self.share);
        out.u64(self.capacity).u64(self.room).u64(self.count);
    }

    pub fn decode(input: &mut Reader) -> Result<Self> {
        let geometry = Geometry { blocks: input.u64()?, bits: input.u8()?, rounds: input.u8()? };
        let Geometry { blocks, bits, rounds } = geometry;
        let is_list = input.flag()?;
        let (share, capacity, room, count) =
            (input.f32()?, input.u64()?, input.u64()?, input.u64()?);
        ensure(blocks > 0 && rounds > 0 && (1..=MAX_BITS).contains(&bits), "bad layer geometry")?;
        ensure((0.0..=1.0).contains(&share), "bad share of the error rate")?;
        let sizes = 1..=MAX_LAYER_ITEMS;
        ensure(sizes.contains(&capacity) && sizes.contains(&room), "bad capacity")?;
        ensure(!is_list || list::suits(geometry, room), "bad list")?;
        let (bytes, listed_blocks) = storage_for(geometry, is_list);
        let layer = Self {
            data: input.buffer(bytes)?,
            capacity,
            room,
            count,
            share,
            bits,
            rounds,
            listed_blocks,
        };
        ensure(count <= layer.max_count(), "bad item count")?;
        Ok(layer)
    }
}

#[inline(always)]
fn block_of(hash: Hash, blocks: usize) -> usize {
    scale(hash.place, blocks as u64) as usize
}

#[inline(always)]
pub(in crate::filter) fn prefetch_block(layer: Region, hash: Hash) {
    let start = block_of(hash, layer.len / BLOCK_BYTES) * BLOCK_BYTES;
    layer.prefetch(start);
    // The same cache line, unless the allocator has not aligned the layer.
    layer.prefetch(start + BLOCK_BYTES - 1);
}

/// The bytes of a layer's data, and its `listed_blocks`.
fn storage_for(geometry: Geometry, as_list: bool) -> (u64, u8) {
    if as_list { (LIST_BYTES, geometry.blocks as u8) } else { (geometry.bytes(), 0) }
}

/// `part` as a share of `whole`, rounded up.
pub fn share_of(part: f64, whole: f64) -> f32 {
    ((part / whole) as f32).next_up().min(1.0)
}

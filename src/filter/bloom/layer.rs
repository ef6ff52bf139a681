//! One fixed-size bit array, probed a group at a time.

use fearless_simd::Simd;

use super::block::{LaneFlags, MAX_BITS};
use super::budget::collisions;
use super::sizing::{Geometry, Plan};
use crate::filter::blocks::{BLOCK_BYTES, Blocks};
use crate::filter::group::{Mask, PerItem, positions, select};
use crate::filter::hash::{FULL_BYTES, Hash};
use crate::filter::{Format, LayerSummary, Part, Reader, Result, Writer, ensure};

/// No layer can be allocated that is sized for more, and sums of such counts cannot overflow.
pub const MAX_LAYER_ITEMS: u64 = 1 << 48;

pub struct Layer {
    pub blocks: Blocks,
    pub capacity: u64,
    /// The count at which the layer is full.
    pub room: u64,
    pub count: u64,
    /// The share of the filter's error rate that this layer uses when full.
    pub share: f32,
    /// Each item sets this many bits in each of `rounds` blocks.
    pub bits: u8,
    pub rounds: u8,
    /// A layer that began as a list places items by as much of their hashes as that kept.
    pub hash_bytes: u8,
}

/// A layer as a header describes it.
pub struct StoredLayer {
    pub geometry: Geometry,
    /// Only format 1 describes a list as a layer.
    pub is_list: bool,
    pub capacity: u64,
    share: f32,
    room: u64,
    count: u64,
}

impl Layer {
    pub fn new(capacity: u64, plan: Plan, hash_bytes: u8, filter_error: f64) -> Result<Self> {
        Ok(Self {
            blocks: Blocks::zeroed(plan.geometry.bytes())?,
            capacity,
            room: plan.room,
            count: 0,
            share: share_of(plan.error + collisions(capacity, hash_bytes), filter_error),
            bits: plan.geometry.bits,
            rounds: plan.geometry.rounds,
            hash_bytes,
        })
    }

    /// A layer like this one, with no bit set.
    pub fn blank(&self) -> Result<Self> {
        Ok(Self { blocks: Blocks::zeroed(self.blocks.span())?, ..*self })
    }

    pub fn geometry(&self) -> Geometry {
        let blocks = self.blocks.span() / BLOCK_BYTES as u64;
        Geometry { blocks, bits: self.bits, rounds: self.rounds }
    }

    #[inline(always)]
    pub fn is_full(&self) -> bool {
        self.count >= self.room
    }

    #[inline(always)]
    fn own_hash(&self, hash: Hash) -> Hash {
        Hash::from_cut(hash.cut(self.hash_bytes), self.hash_bytes)
    }

    /// The hashes by which this layer places the items, in `spare` if they differ from `hashes`.
    #[inline(always)]
    pub fn own_hashes<'a>(&self, hashes: &'a [Hash], spare: &'a mut PerItem<Hash>) -> &'a [Hash] {
        if self.hash_bytes == FULL_BYTES {
            return hashes;
        }
        spare.extend(hashes.iter().map(|&hash| self.own_hash(hash)));
        spare
    }

    /// Starts loading the blocks of `items` for one round, if they are unlikely to be cached.
    #[inline(always)]
    pub fn prefetch(&self, hashes: &[Hash], items: Mask, round: u8) {
        let view = self.blocks.view();
        if view.outgrows_cache() {
            for item in positions(items) {
                view.regions().prefetch(hashes[item].for_round(round));
            }
        }
    }

    #[inline(always)]
    pub fn outgrows_cache(&self) -> bool {
        self.blocks.view().outgrows_cache()
    }

    #[inline(always)]
    pub fn holds<S: Simd>(&self, simd: S, hash: Hash) -> bool {
        let (view, lanes) = (self.blocks.view(), LaneFlags::for_bits(self.bits));
        let hash = self.own_hash(hash);
        for round in 0..self.rounds {
            let hash = hash.for_round(round);
            if !lanes.test(simd, view.block(hash), hash.mark) {
                return false;
            }
        }
        true
    }

    /// The `items` that the layer holds, given that they passed the rounds before `first`.
    #[inline(always)]
    pub fn find<S: Simd>(&self, simd: S, hashes: &[Hash], mut items: Mask, first: u8) -> Mask {
        let (view, lanes) = (self.blocks.view(), LaneFlags::for_bits(self.bits));
        for round in first..self.rounds {
            self.prefetch(hashes, items, round);
            items = select(
                items,
                #[inline(always)]
                |item| {
                    let hash = hashes[item].for_round(round);
                    lanes.test(simd, view.block(hash), hash.mark)
                },
            );
        }
        items
    }

    /// Adds `pending` items in order until the layer is full, takes them out of `pending`, and
    /// returns those that were new.
    #[inline(always)]
    pub fn fill<S: Simd>(&mut self, simd: S, hashes: &[Hash], pending: &mut Mask) -> Mask {
        let mut spare = PerItem::new();
        let hashes = self.own_hashes(hashes, &mut spare);
        let new = self.place(simd, hashes, pending, self.room - self.count);
        self.count += u64::from(new.count_ones());
        new
    }

    /// Sets the bits of `pending` items, by the layer's own `hashes`, until `free` of them were
    /// new.
    #[inline(always)]
    pub fn place<S: Simd>(
        &mut self,
        simd: S,
        hashes: &[Hash],
        pending: &mut Mask,
        mut free: u64,
    ) -> Mask {
        for round in 0..self.rounds {
            self.prefetch(hashes, *pending, round);
        }
        let (lanes, rounds) = (LaneFlags::for_bits(self.bits), self.rounds);
        let mut view = self.blocks.view_mut();
        let (mut new, mut left) = (0, *pending);
        while left != 0 && free != 0 {
            let item = left.trailing_zeros() as usize;
            left ^= left.isolate_lowest_one();
            let mut changed = false;
            for round in 0..rounds {
                let hash = hashes[item].for_round(round);
                changed |= lanes.set(simd, view.block_mut(hash), hash.mark);
            }
            if changed {
                new |= 1 << item;
                free -= 1;
            }
        }
        *pending = left;
        new
    }

    pub fn estimated_error(&self) -> f64 {
        let geometry = self.geometry();
        (geometry.error(geometry.offered(self.count)) + collisions(self.count, self.hash_bytes))
            .min(1.0)
    }

    pub fn summary(&self) -> LayerSummary {
        LayerSummary {
            bytes: self.blocks.span(),
            capacity: self.capacity,
            items: self.count,
            bits_per_item: u32::from(self.bits) * u32::from(self.rounds),
        }
    }

    pub fn encode(&self, out: &mut Writer) {
        out.u64(self.geometry().blocks).u8(self.bits).u8(self.rounds).f32(self.share);
        out.u64(self.capacity).u64(self.room).u64(self.count);
    }
}

impl StoredLayer {
    pub fn decode(input: &mut Reader) -> Result<Self> {
        let geometry = Geometry { blocks: input.u64()?, bits: input.u8()?, rounds: input.u8()? };
        let Geometry { blocks, bits, rounds } = geometry;
        let is_list = match input.format {
            Format::One => input.flag()?,
            Format::Two | Format::Three => false,
        };
        let (share, capacity, room, count) =
            (input.f32()?, input.u64()?, input.u64()?, input.u64()?);
        ensure(blocks > 0 && rounds > 0 && (1..=MAX_BITS).contains(&bits), "bad layer geometry")?;
        ensure((0.0..=1.0).contains(&share), "bad share of the error rate")?;
        let sizes = 1..=MAX_LAYER_ITEMS;
        ensure(sizes.contains(&capacity) && sizes.contains(&room), "bad capacity")?;
        ensure(count <= MAX_LAYER_ITEMS, "bad item count")?;
        Ok(Self { geometry, is_list, capacity, share, room, count })
    }

    pub fn allocate(self, hash_bytes: u8, input: &mut Reader) -> Result<Layer> {
        let Self { geometry, capacity, share, room, count, .. } = self;
        input.reserve(Blocks::footprint_for(geometry.bytes()))?;
        let (blocks, Geometry { bits, rounds, .. }) = (Blocks::zeroed(geometry.bytes())?, geometry);
        Ok(Layer { blocks, capacity, room, count, share, bits, rounds, hash_bytes })
    }
}

/// `part` as a share of `whole`, rounded up.
pub fn share_of(part: f64, whole: f64) -> f32 {
    ((part / whole) as f32).next_up().min(1.0)
}

//! The scalable Bloom filter: a list of layers that share one error rate between them.

mod block;
mod layer;
mod list;
mod merge;
mod sizing;

use std::ops::Range;

use fearless_simd::{Simd, dispatch};
use smallvec::{SmallVec, smallvec};

pub(super) use self::layer::prefetch_block;
use self::layer::{Layer, MAX_LAYER_ITEMS};
use self::sizing::{Plan, Target};
use super::codec::{Reader, Writer};
use super::error::ensure;
use super::forecast::{Forecast, Placement};
use super::group::{Added, Mask, PerItem, find_in, first};
use super::hash::Hash;
use super::scaling::Scalable;
use super::summary::any_of;
use super::{Allowance, BloomSpec, Buffer, Error, Request, Result, Summary};
use super::{MAX_EXPANSION, cpu, is_error_rate};

/// Far more layers than growth can reach before memory ends.
const MAX_LAYERS: usize = 1024;

pub struct Bloom {
    /// Never empty. Only the last layer takes items.
    layers: SmallVec<[Layer; 1]>,
    seed: u64,
    error: f64,
    expansion: u16,
    /// Equal to `expansion != 0`. Its spare values give enums around this struct a free tag,
    /// which keeps a small key within one allocator size class.
    scaling: bool,
}

impl Bloom {
    pub fn new(spec: BloomSpec, allowance: Allowance) -> Result<Self> {
        let BloomSpec { capacity, error, expansion, seed } = spec;
        let plan = Self::first_plan(spec);
        allowance(Request::new(0, plan.geometry.bytes()))?;
        let layers =
            smallvec![Layer::new(capacity, plan, error, list::suits(plan.geometry, plan.room))?];
        Ok(Self { layers, seed, error, expansion, scaling: expansion != 0 })
    }

    /// The first layer takes 70% of the error rate and leaves the rest for growth.
    fn first_plan(BloomSpec { capacity, error, expansion, .. }: BloomSpec) -> Plan {
        let (mean, most) = if expansion == 0 { (1.0, 1.0) } else { (0.7, 0.9) };
        sizing::plan(Target { capacity, rate: error * mean, ceiling: error * most })
    }

    /// The bytes that a new filter would take.
    pub fn initial_bytes(spec: BloomSpec) -> u64 {
        Self::first_plan(spec).geometry.bytes()
    }

    pub fn spec(&self) -> BloomSpec {
        let Self { seed, error, expansion, .. } = *self;
        BloomSpec { capacity: self.layers[0].capacity, error, expansion, seed }
    }

    pub fn contains(&self, items: &[&[u8]]) -> Mask {
        let mut hashes = PerItem::new();
        Hash::each(items, self.seed, &mut hashes);
        self.find(&hashes, first(items.len()))
    }

    pub fn add(&mut self, items: &[&[u8]], allowance: Allowance) -> Added {
        let mut hashes = PerItem::new();
        Hash::each(items, self.seed, &mut hashes);
        self.insert(&hashes, allowance)
    }

    /// The `candidates` that the filter holds.
    pub(super) fn find(&self, hashes: &[Hash], candidates: Mask) -> Mask {
        if self.newest().is_list() {
            return self.newest().find_listed(hashes, candidates);
        }
        dispatch!(cpu::level(), simd => self.sieve(0..self.layers.len(), (simd, hashes), candidates))
    }

    pub(super) fn insert(&mut self, hashes: &[Hash], allowance: Allowance) -> Added {
        let (mut added, mut pending) = (Added::default(), first(hashes.len()));
        if let [layer] = &mut *self.layers
            && layer.is_list()
        {
            added.accept(layer.list(hashes, &mut pending));
            if pending == 0 {
                return added;
            }
            match layer.spread() {
                Ok(spread) => (*layer, added.changed) = (spread, true),
                Err(cause) => added.refuse_from(
                    std::mem::take(&mut pending).trailing_zeros() as usize,
                    hashes.len(),
                    cause,
                ),
            }
        }
        dispatch!(cpu::level(), simd => self.add_group((simd, hashes), hashes.len(), pending, &mut added, allowance));
        added
    }

    /// Apart from [`Scalable`], which is compiled once for each instruction set.
    #[cold]
    fn append_layer(&mut self, allowance: Allowance) -> Result<()> {
        if !self.scaling {
            return Err(Error::Full);
        }
        // A sixteenth of the total keeps EXPANSION 1 gentle without thousands of layers.
        let total: u64 = self.layers.iter().map(|layer| layer.capacity).sum();
        let capacity = self.newest().capacity.saturating_mul(self.expansion.into()).max(total / 16);
        let unspent = 1.0 - self.layers.iter().map(|layer| f64::from(layer.share)).sum::<f64>();
        if capacity > MAX_LAYER_ITEMS || unspent <= 0.0 || self.layers.len() == MAX_LAYERS {
            return Err(Error::CannotGrow);
        }
        // Each layer takes a part of the error rate that is still unspent. A low rate costs
        // bits for every item, so large layers get large parts and small layers small ones.
        let parts =
            48_u32.saturating_sub(2 * capacity.ilog2()).max(12).max(self.layers.len() as u32 / 2);
        let rate = self.error * unspent / f64::from(parts);
        let plan = sizing::plan(Target { capacity, rate, ceiling: 2.0 * rate });
        allowance(Request::new(self.heap_bytes(), plan.geometry.bytes()))?;
        let layer = Layer::new(capacity, plan, self.error, false)?;
        self.layers.reserve_exact(1);
        self.layers.push(layer);
        Ok(())
    }

    #[inline(always)]
    fn newest(&self) -> &Layer {
        &self.layers[self.layers.len() - 1]
    }

    #[inline]
    pub(super) fn forecast(&self) -> Option<Forecast> {
        Forecast::of(&self.newest().data, || Placement::Bloom { seed: self.seed })
    }

    pub fn count(&self) -> u64 {
        self.layers.iter().map(|layer| layer.count).sum()
    }

    /// The items counted in the newest layer: all that adds change, short of growth.
    pub fn newest_count(&self) -> u64 {
        self.newest().count
    }

    pub fn raise_newest_count(&mut self, count: u64) {
        if let Some(layer) = self.layers.last_mut() {
            layer.count = layer.count.max(count.min(layer.max_count()));
        }
    }

    pub fn heap_bytes(&self) -> u64 {
        let list = if self.layers.spilled() { size_of_val(&*self.layers) as u64 } else { 0 };
        list + self.buffers().map(Buffer::size).sum::<u64>()
    }

    pub fn buffers(&self) -> impl Iterator<Item = &Buffer> {
        self.layers.iter().map(|layer| &layer.data)
    }

    pub fn buffers_mut(&mut self) -> impl Iterator<Item = &mut Buffer> {
        self.layers.iter_mut().map(|layer| &mut layer.data)
    }

    pub fn estimated_error(&self) -> f64 {
        any_of(self.layers.iter().map(Layer::estimated_error))
    }

    pub fn summary(&self) -> Summary {
        Summary {
            error: Some(self.error),
            expansion: self.expansion.into(),
            seed: Some(self.seed),
            ..Summary::of(self.layers.iter().map(Layer::summary))
        }
    }

    pub fn encode(&self, out: &mut Writer) {
        out.u64(self.seed).f64(self.error).u16(self.expansion).u16(self.layers.len() as u16);
        self.layers.iter().for_each(|layer| layer.encode(out));
    }

    pub fn decode(input: &mut Reader) -> Result<Self> {
        let (seed, error, expansion, count) =
            (input.u64()?, input.f64()?, input.u16()?, input.u16()?);
        ensure(is_error_rate(error) && expansion <= MAX_EXPANSION, "bad error rate or expansion")?;
        ensure((1..=MAX_LAYERS).contains(&count.into()), "bad number of layers")?;
        let mut layers = SmallVec::with_capacity(count.into());
        for _ in 0..count {
            layers.push(Layer::decode(input)?);
        }
        ensure(count == 1 || !layers.iter().any(Layer::is_list), "a list among layers")?;
        Ok(Self { layers, seed, error, expansion, scaling: expansion != 0 })
    }
}

impl<S: Simd> Scalable<(S, &[Hash])> for Bloom {
    #[inline(always)]
    fn layer_count(&self) -> usize {
        self.layers.len()
    }

    #[inline(always)]
    fn is_full(&self) -> bool {
        self.newest().is_full()
    }

    #[inline(always)]
    fn sieve(&self, layers: Range<usize>, (simd, hashes): (S, &[Hash]), candidates: Mask) -> Mask {
        find_in(
            &self.layers[layers],
            candidates,
            #[inline(always)]
            |layer, candidates| layer.sieve(simd, hashes, candidates),
        )
    }

    #[inline(always)]
    fn fill(&mut self, (simd, hashes): (S, &[Hash]), pending: &mut Mask) -> Mask {
        self.layers.last_mut().expect("never empty").fill(simd, hashes, pending)
    }

    fn grow(&mut self, allowance: Allowance) -> Result<()> {
        self.append_layer(allowance)
    }
}

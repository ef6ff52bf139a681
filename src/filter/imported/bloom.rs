//! RedisBloom's scalable Bloom filter: plain bit arrays probed by double hashing.

use std::ops::Range;

use bitvec::prelude::*;
use murmur2::{murmur2, murmur64a};

use super::MAX_LAYERS;
use crate::filter::group::{Added, Mask, PerItem, find_in, first, positions, select};
use crate::filter::scaling::Scalable;
use crate::filter::storage::{Buffer, Region, size_class};
use crate::filter::summary::any_of;
use crate::filter::{BloomSpec, Context, Error, Footprint, Forecast, LayerSummary, Layout, Mover};
use crate::filter::{Part, Request, Resources, Result, ShortList, Summary, Writer};
use crate::filter::{ensure, is_error_rate};

// Stored format: RedisBloom's flags.
/// Layers have exactly the bits they need, not the next power of two.
const EXACT_SIZING: u32 = 1;
/// Items are hashed to 64 bits, not 32.
const HASH_64: u32 = 4;
const NON_SCALING: u32 = 8;
/// More probes than the smallest error rate needs.
const MAX_PROBES: u32 = 2048;

pub struct Bloom {
    /// Oldest first, and never empty.
    pub(super) layers: Vec<Layer>,
    pub(super) flags: u32,
    pub(super) expansion: u32,
}

pub(super) struct Layer {
    pub parameters: Parameters,
    pub count: u64,
    pub data: Buffer,
}

#[derive(Clone, Copy)]
pub(super) struct Parameters {
    pub capacity: u64,
    pub error: f64,
    pub bits_per_item: f64,
    pub probes: u32,
    /// If not 0, only the first two to this power of the bits are used.
    pub exponent: u8,
}

/// The first probe and the step between probes.
type DoubleHash = (u64, u64);

#[inline(always)]
fn hash(item: &[u8], flags: u32) -> DoubleHash {
    if flags & HASH_64 != 0 {
        let start = murmur64a(item, 0xc6a4_a793_5bd1_e995);
        (start, murmur64a(item, start))
    } else {
        let start = murmur2(item, 0x9747_b28c);
        (start.into(), murmur2(item, start).into())
    }
}

/// Which bits of a layer an item has.
#[derive(Clone, Copy)]
struct Probes {
    count: u32,
    modulus: u64,
}

impl Probes {
    #[inline(always)]
    fn bit(self, (start, step): DoubleHash, probe: u32) -> usize {
        (start.wrapping_add(step.wrapping_mul(probe.into())) % self.modulus) as usize
    }

    #[inline(always)]
    fn bits(self, hash: DoubleHash) -> impl Iterator<Item = usize> {
        (0..self.count).map(move |probe| self.bit(hash, probe))
    }

    #[inline(always)]
    pub fn prefetch(self, layer: Region, hash: DoubleHash) {
        self.bits(hash).for_each(|bit| layer.prefetch(bit / 8));
    }
}

impl Parameters {
    /// The parameters of a layer, and its size in bytes. The constants are rounded as RedisBloom's
    /// are.
    #[allow(clippy::approx_constant)]
    fn new(capacity: u64, error: f64, flags: u32) -> (Self, u64) {
        let bits_per_item = -error.ln() / 0.480453013918201;
        let probes = (0.693147180559945 * bits_per_item).ceil() as u32;
        let parameters = Self { capacity, error, bits_per_item, probes, exponent: 0 };
        let needed = capacity as f64 * bits_per_item;
        if flags & EXACT_SIZING != 0 {
            return (parameters, (needed as u64).max(1).div_ceil(64) * 8);
        }
        let exponent = (needed as u64).clamp(1, 1 << 62).bit_width();
        let bits = 1_u64 << exponent;
        let spare = ((bits as f64 - needed).floor() / bits_per_item) as u64;
        (
            Self {
                capacity: capacity.saturating_add(spare),
                exponent: exponent as u8,
                ..parameters
            },
            bits.max(64) / 8,
        )
    }
}

impl Layer {
    pub fn new(parameters: Parameters, count: u64, data: Buffer) -> Result<Self> {
        ensure(
            is_error_rate(parameters.error) && parameters.capacity > 0,
            "bad error rate or capacity",
        )?;
        ensure((1..=MAX_PROBES).contains(&parameters.probes), "bad number of probes")?;
        ensure(
            parameters.exponent < 64 && data.size() * 8 >= 1 << parameters.exponent,
            "bad layer size",
        )?;
        Ok(Self { parameters, count, data })
    }

    #[inline(always)]
    fn probes(&self) -> Probes {
        let Parameters { probes: count, exponent, .. } = self.parameters;
        Probes { count, modulus: if exponent > 0 { 1 << exponent } else { self.data.size() * 8 } }
    }

    #[inline(always)]
    fn is_set(&self, bit: usize) -> bool {
        self.data.view_bits::<Lsb0>()[bit]
    }

    /// The `candidates` that this layer holds. Each probe only sees those that are left.
    fn find(&self, hashes: &[DoubleHash], mut candidates: Mask) -> Mask {
        let probes = self.probes();
        if let [hash] = hashes {
            return probes.bits(*hash).all(|bit| self.is_set(bit)).into();
        }
        let mut bits: PerItem<usize> = hashes.iter().map(|_| 0).collect();
        for probe in 0..probes.count {
            if candidates == 0 {
                break;
            }
            for item in positions(candidates) {
                bits[item] = probes.bit(hashes[item], probe);
                self.data.region().prefetch(bits[item] / 8);
            }
            candidates = select(candidates, |item| self.is_set(bits[item]));
        }
        candidates
    }

    /// Sets the item's bits, and tells whether any was clear.
    fn insert(&mut self, hash: DoubleHash) -> bool {
        let mut new = false;
        for bit in self.probes().bits(hash) {
            new |= !self.data.view_bits_mut::<Lsb0>().replace(bit, true);
        }
        self.count += u64::from(new);
        new
    }

    fn fill(&mut self, hashes: &[DoubleHash], pending: &mut Mask) -> Mask {
        /// How many items ahead of the one being added have their bits requested.
        const AHEAD: usize = 8;
        let (probes, region) = (self.probes(), self.data.region());
        let mut ahead =
            positions(if hashes.len() > 1 && self.data.outgrows_cache() { *pending } else { 0 });
        ahead.by_ref().take(AHEAD).for_each(|item| probes.prefetch(region, hashes[item]));
        let mut new = 0;
        for item in positions(*pending) {
            if self.is_full() {
                break;
            }
            if let Some(later) = ahead.next() {
                probes.prefetch(region, hashes[later]);
            }
            new |= Mask::from(self.insert(hashes[item])) << item;
            *pending &= !(1 << item);
        }
        new
    }

    fn is_full(&self) -> bool {
        self.count >= self.parameters.capacity
    }

    fn estimated_error(&self) -> f64 {
        let probes = f64::from(self.parameters.probes);
        let set = -(-probes * self.count as f64 / self.probes().modulus as f64).exp_m1();
        set.powf(probes)
    }

    fn summary(&self) -> LayerSummary {
        LayerSummary {
            bytes: self.data.size(),
            capacity: self.parameters.capacity,
            items: self.count,
            bits_per_item: self.parameters.probes,
        }
    }
}

impl Bloom {
    pub fn new(spec: BloomSpec, resources: &mut dyn Resources) -> Result<Self> {
        let scaling = spec.expansion != 0;
        let flags = EXACT_SIZING | HASH_64 | if scaling { 0 } else { NON_SCALING };
        let mut filter = Self { layers: Vec::new(), flags, expansion: spec.expansion.into() };
        filter.append(
            spec.capacity,
            spec.error.min(0.25) * if scaling { 0.5 } else { 1.0 },
            resources,
        )?;
        Ok(filter)
    }

    pub(super) fn from_layers(layers: Vec<Layer>, flags: u64, expansion: u64) -> Result<Self> {
        ensure(
            (1..=MAX_LAYERS).contains(&layers.len()) && flags < 16,
            "bad flags or number of layers",
        )?;
        let expansion = expansion.try_into().unwrap_or(u32::MAX);
        Ok(Self { layers, flags: flags as u32, expansion })
    }

    fn append(&mut self, capacity: u64, error: f64, resources: &mut dyn Resources) -> Result<()> {
        if capacity == 0 || error == 0.0 || self.layers.len() == MAX_LAYERS {
            return Err(Error::CannotGrow);
        }
        let (parameters, bytes) = Parameters::new(capacity, error, self.flags);
        resources.grant(Request::new(self.footprint().taken, size_class(bytes)))?;
        self.layers.reserve_exact(1);
        self.layers.push(Layer::new(parameters, 0, Buffer::zeroed(bytes)?)?);
        Ok(())
    }

    fn hash_each(&self, items: &[&[u8]], hashes: &mut PerItem<DoubleHash>) {
        items.iter().for_each(|item| hashes.push(hash(item, self.flags)));
    }
}

impl Layout for Bloom {
    fn contains(&self, items: &[&[u8]], _: Context) -> Mask {
        let mut hashes = PerItem::new();
        self.hash_each(items, &mut hashes);
        self.find_in_layers(0..self.layers.len(), &hashes, first(items.len()))
    }

    fn add(
        &mut self,
        items: &[&[u8]],
        _: Mask,
        _: Context,
        resources: &mut dyn Resources,
    ) -> Added {
        let mut hashes = PerItem::new();
        self.hash_each(items, &mut hashes);
        let mut added = Added::default();
        self.add_group(&hashes, items.len(), first(items.len()), &mut added, resources);
        added
    }

    fn emptied(&self, resources: &mut dyn Resources) -> Result<Self> {
        let Layer { parameters, data, .. } = &self.layers[0];
        resources.grant(Request::new(0, data.footprint().taken))?;
        let layer = Layer::new(*parameters, 0, Buffer::zeroed(data.size())?)?;
        Self::from_layers(vec![layer], self.flags.into(), self.expansion.into())
    }

    fn count(&self) -> u64 {
        self.layers.iter().map(|layer| layer.count).fold(0, u64::saturating_add)
    }

    fn estimated_error(&self) -> f64 {
        any_of(self.layers.iter().map(Layer::estimated_error))
    }

    fn forecast(&self) -> Option<Forecast> {
        let (newest, flags) = (self.layers.last()?, self.flags);
        let (probes, bits) = (newest.probes(), newest.data.region());
        Some(Box::new(move |item| probes.prefetch(bits, hash(item, flags))))
    }

    storage_methods!();

    fn summary(&self) -> Summary {
        let scaling = self.flags & NON_SCALING == 0;
        // A scaling filter gave its first layer half the rate asked for.
        let error = self.layers[0].parameters.error * if scaling { 2.0 } else { 1.0 };
        Summary {
            error: Some(error.min(1_f64.next_down())),
            expansion: if scaling { self.expansion.into() } else { 0 },
            ..Summary::of(self.layers.iter().map(Layer::summary))
        }
    }
}

impl Scalable<&[DoubleHash]> for Bloom {
    fn layer_count(&self) -> usize {
        self.layers.len()
    }

    fn is_full(&self) -> bool {
        self.layers.last().is_some_and(Layer::is_full)
    }

    fn find_in_layers(
        &self,
        layers: Range<usize>,
        hashes: &[DoubleHash],
        candidates: Mask,
    ) -> Mask {
        find_in(&self.layers[layers], candidates, |layer, candidates| {
            layer.find(hashes, candidates)
        })
    }

    fn fill(&mut self, hashes: &[DoubleHash], pending: &mut Mask) -> Mask {
        self.layers.last_mut().expect("never empty").fill(hashes, pending)
    }

    fn grow(&mut self, resources: &mut dyn Resources) -> Result<()> {
        if self.flags & NON_SCALING != 0 {
            return Err(Error::Full);
        }
        let Parameters { capacity, error, .. } = self.layers[self.layers.len() - 1].parameters;
        self.append(capacity.saturating_mul(self.expansion.into()), error / 2.0, resources)
    }
}

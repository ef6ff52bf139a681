//! RedisBloom's cuckoo filter: a list of [layers](super::cuckoo_layer).
//!
//! Every fingerprint is placed where RedisBloom would place it, because a replica that answered
//! `ADDNX` differently from its primary could later lose an item.

use super::MAX_LAYERS;
use super::chunks::DumpProgress;
use super::cuckoo_layer::{EMPTY, Hash, Layer};
use crate::filter::error::ensure;
use crate::filter::group::{Added, Deleted, Mask, PerItem, find_in, first, select};
use crate::filter::{
    Allowance, Buffer, CuckooSpec, CuckooSummary, Error, LayerSummary, MustCompact,
};
use crate::filter::{MAX_EXPANSION, Request, Result, Summary, discard};

/// Slots times layers that a compaction gets through in about half a millisecond.
const QUICK_COMPACTION: u64 = 1 << 17;

pub struct Cuckoo {
    /// Oldest first, and never empty.
    pub(super) layers: Vec<Layer>,
    pub(super) settings: Settings,
    pub(super) items: u64,
    pub(super) deletes: u64,
    pub(super) dump: DumpProgress,
}

#[derive(Clone, Copy)]
pub(super) struct Settings {
    /// Buckets in the first layer.
    pub buckets: u64,
    pub bucket_size: u8,
    pub max_iterations: u16,
    pub expansion: u16,
}

impl Settings {
    pub fn checked(
        buckets: u64,
        bucket_size: u64,
        max_iterations: u64,
        expansion: u64,
    ) -> Result<Self> {
        ensure(buckets.is_power_of_two() && buckets < 1 << 56, "bad number of buckets")?;
        ensure((1..=255).contains(&bucket_size), "bad bucket size")?;
        ensure((1..=65535).contains(&max_iterations), "bad number of iterations")?;
        let nests = expansion == 0 || expansion.is_power_of_two();
        ensure(nests && expansion <= MAX_EXPANSION.into(), "bad expansion")?;
        Ok(Self {
            buckets,
            bucket_size: bucket_size as u8,
            max_iterations: max_iterations as u16,
            expansion: expansion as u16,
        })
    }

    /// The bytes of layer `index`, if there can be such a layer.
    pub fn layer_bytes(&self, index: usize) -> Option<u64> {
        let growth = u64::from(self.expansion).checked_pow(index as u32)?;
        let bytes = self.buckets.checked_mul(growth)?.checked_mul(self.bucket_size.into())?;
        (bytes > 0 && index < MAX_LAYERS).then_some(bytes)
    }
}

impl Cuckoo {
    pub fn new(spec: CuckooSpec, allowance: Allowance) -> Result<Self> {
        let factor = spec.expansion.factor();
        let settings = Settings {
            buckets: (spec.capacity / u64::from(spec.bucket_size)).next_power_of_two(),
            bucket_size: spec.bucket_size,
            max_iterations: spec.max_iterations,
            expansion: if factor == 0 { 0 } else { factor.next_power_of_two() },
        };
        Self::empty(settings, allowance)
    }

    fn empty(settings: Settings, allowance: Allowance) -> Result<Self> {
        let bytes = settings.layer_bytes(0).ok_or(Error::CannotGrow)?;
        allowance(Request::new(0, bytes))?;
        Self::from_layers(vec![Buffer::zeroed(bytes)?], settings, 0, 0)
    }

    pub(super) fn from_layers(
        layers: Vec<Buffer>,
        settings: Settings,
        items: u64,
        deletes: u64,
    ) -> Result<Self> {
        let mut sizes = layers
            .iter()
            .enumerate()
            .map(|(index, data)| (settings.layer_bytes(index), data.size()));
        ensure(!layers.is_empty() && sizes.all(|(due, size)| due == Some(size)), "bad layer size")?;
        let layers =
            layers.into_iter().map(|data| Layer::new(data, settings.bucket_size)).collect();
        Ok(Self { layers, settings, items, deletes, dump: DumpProgress::default() })
    }

    pub fn emptied(&self, allowance: Allowance) -> Result<Self> {
        Self::empty(self.settings, allowance)
    }

    pub fn contains(&self, items: &[&[u8]]) -> Mask {
        let mut hashes = PerItem::new();
        hashes.extend(items.iter().map(|item| Hash::of(item)));
        find_in(&self.layers, first(items.len()), |layer, candidates| {
            layer.prefetch(&hashes, candidates);
            select(candidates, |item| layer.find(hashes[item], hashes[item].fingerprint).is_some())
        })
    }

    pub fn copies(&self, item: &[u8]) -> u64 {
        let hash = Hash::of(item);
        self.layers.iter().map(|layer| layer.count(hash) as u64).sum()
    }

    fn hash_and_prefetch(&self, items: &[&[u8]], hashes: &mut PerItem<Hash>) {
        hashes.extend(items.iter().map(|item| Hash::of(item)));
        self.layers
            .iter()
            .rev()
            .take(4)
            .for_each(|layer| layer.prefetch(hashes, first(items.len())));
    }

    pub fn add(&mut self, items: &[&[u8]], if_absent: Mask, allowance: Allowance) -> Added {
        let mut hashes = PerItem::new();
        self.hash_and_prefetch(items, &mut hashes);
        let mut added = Added::default();
        let layers_before = self.layers.len();
        for (item, &hash) in hashes.iter().enumerate() {
            let is_held =
                || self.layers.iter().any(|layer| layer.find(hash, hash.fingerprint).is_some());
            if if_absent >> item & 1 == 1 && is_held() {
                continue;
            }
            match self.store(hash, allowance) {
                Ok(()) => added.accept(1 << item),
                Err(cause) => added.refuse(1 << item, cause),
            }
        }
        added.growths = (self.layers.len() - layers_before) as u32;
        added
    }

    #[inline(always)]
    fn store(&mut self, hash: Hash, allowance: Allowance) -> Result<()> {
        while !self
            .layers
            .iter_mut()
            .rev()
            .any(|layer| layer.replace(hash, EMPTY, hash.fingerprint))
        {
            let newest = self.layers.len() - 1;
            if self.layers[newest].displace(hash, self.settings.max_iterations) {
                break;
            }
            self.grow(hash, allowance)?;
        }
        self.items = self.items.saturating_add(1);
        self.dump.restart();
        Ok(())
    }

    #[cold]
    fn grow(&mut self, cause: Hash, allowance: Allowance) -> Result<()> {
        if self.settings.expansion == 0 {
            return Err(Error::Full);
        }
        let tables = self.layers.len();
        let wanted = self.settings.layer_bytes(tables).ok_or(Error::CannotGrow)?;
        let held = self.heap_bytes();
        let only_copies =
            self.layers[tables - 1].count(cause) == 2 * usize::from(self.settings.bucket_size);
        let for_one_item = only_copies && self.items < held / 16;
        allowance(Request { held, wanted, tables, for_one_item })?;
        self.layers.push(Layer::new(Buffer::zeroed(wanted)?, self.settings.bucket_size));
        Ok(())
    }

    /// Removes one copy of each item, from the newest layer that has one.
    pub fn delete(&mut self, items: &[&[u8]], must_compact: MustCompact) -> Deleted {
        let mut hashes = PerItem::new();
        self.hash_and_prefetch(items, &mut hashes);
        let mut deleted = Deleted::default();
        for (item, &hash) in hashes.iter().enumerate() {
            if !self
                .layers
                .iter_mut()
                .rev()
                .any(|layer| layer.replace(hash, hash.fingerprint, EMPTY))
            {
                continue;
            }
            deleted.removed |= 1 << item;
            self.items = self.items.saturating_sub(1);
            self.deletes = self.deletes.saturating_add(1);
            self.dump.restart();
            if self.layers.len() > 1 && self.deletes as f64 > self.items as f64 * 0.1 {
                let work = self.slots().saturating_mul(self.layers.len() as u64);
                if work <= QUICK_COMPACTION || must_compact() {
                    self.compact_while(|emptied| emptied);
                } else {
                    self.deletes = 0;
                    deleted.skipped_compaction = true;
                }
            }
        }
        deleted
    }

    /// Moves what it can out of every layer, and tells whether anything changed.
    pub fn compact(&mut self) -> bool {
        self.compact_while(|_| true)
    }

    /// Works from the newest layer down while `go_on` accepts whether the last one was emptied.
    fn compact_while(&mut self, go_on: impl Fn(bool) -> bool) -> bool {
        let mut changed = std::mem::take(&mut self.deletes) > 0;
        for index in (1..self.layers.len()).rev() {
            let (older, rest) = self.layers.split_at_mut(index);
            let bucket_size = rest[0].bucket_size;
            let mut emptied = true;
            for (place, bucket) in (0..).zip(rest[0].data.chunks_mut(bucket_size)) {
                for slot in bucket.iter_mut().filter(|slot| **slot != EMPTY) {
                    let hash = Hash { place, fingerprint: *slot };
                    if older.iter_mut().any(|layer| layer.replace(hash, EMPTY, hash.fingerprint)) {
                        *slot = EMPTY;
                        changed = true;
                    } else {
                        emptied = false;
                    }
                }
            }
            if emptied && index + 1 == self.layers.len() {
                let bytes = self.layers[index].data.size();
                discard(self.layers.pop(), bytes);
                changed = true;
            }
            if !go_on(emptied) {
                break;
            }
        }
        if changed {
            self.dump.restart();
        }
        changed
    }

    pub fn count(&self) -> u64 {
        self.items
    }

    fn slots(&self) -> u64 {
        self.buffers().map(Buffer::size).sum()
    }

    pub fn heap_bytes(&self) -> u64 {
        (size_of::<Self>() + size_of_val(&*self.layers)) as u64 + self.slots()
    }

    pub fn buffers(&self) -> impl Iterator<Item = &Buffer> {
        self.layers.iter().map(|layer| &layer.data)
    }

    pub fn buffers_mut(&mut self) -> impl Iterator<Item = &mut Buffer> {
        self.layers.iter_mut().map(|layer| &mut layer.data)
    }

    /// Layers keep no counts of their own, so all are taken to be equally loaded.
    fn load(&self) -> f64 {
        (self.items as f64 / self.slots() as f64).min(1.0)
    }

    pub fn estimated_error(&self) -> f64 {
        let slots_seen = 2 * i32::from(self.settings.bucket_size) * self.layers.len() as i32;
        1.0 - (1.0 - self.load() / 255.0).powi(slots_seen)
    }

    pub fn summary(&self) -> Summary {
        let Settings { buckets, bucket_size, max_iterations, expansion } = self.settings;
        let load = self.load();
        let layers = self.buffers().map(|data| LayerSummary {
            bytes: data.size(),
            capacity: data.size(),
            items: (data.size() as f64 * load) as u64,
            bits_per_item: 8,
        });
        Summary {
            items: self.items,
            expansion: expansion.into(),
            cuckoo: Some(CuckooSummary {
                buckets,
                bucket_size,
                max_iterations,
                deletes: self.deletes,
            }),
            ..Summary::of(layers)
        }
    }
}

//! RedisBloom's cuckoo filter: a list of [layers](super::cuckoo_layer).
//!
//! Every fingerprint is placed where RedisBloom would place it, because a replica that answered
//! `ADDNX` differently from its primary could later lose an item.

use super::MAX_LAYERS;
use super::compaction::Extent;
use super::cuckoo_layer::{EMPTY, Hash, Layer};
use crate::filter::group::{Added, Deleted, Mask, PerItem, find_in, first, select};
use crate::filter::storage::{Buffer, size_class};
use crate::filter::{Compaction, Context, CuckooSpec, CuckooSummary, Encoding, Error, Footprint};
use crate::filter::{Forecast, Growth, LayerSummary, Layout, MAX_EXPANSION, Mover, Part, Request};
use crate::filter::{Resources, Result, ShortList, Summary, Writer, ensure};

/// Stored format: slots times layers that a compaction gets through in about half a millisecond.
const QUICK_COMPACTION: u64 = 1 << 17;

pub struct Cuckoo {
    /// Oldest first, and never empty.
    pub(super) layers: Vec<Layer>,
    pub(super) settings: Settings,
    pub(super) items: u64,
    pub(super) deletes: u64,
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
    pub fn new(spec: CuckooSpec, resources: &mut dyn Resources) -> Result<Self> {
        let factor = spec.expansion.factor();
        let settings = Settings {
            buckets: (spec.capacity / u64::from(spec.bucket_size)).next_power_of_two(),
            bucket_size: spec.bucket_size,
            max_iterations: spec.max_iterations,
            expansion: if factor == 0 { 0 } else { factor.next_power_of_two() },
        };
        Self::empty(settings, resources)
    }

    fn empty(settings: Settings, resources: &mut dyn Resources) -> Result<Self> {
        let bytes = settings.layer_bytes(0).ok_or(Error::CannotGrow)?;
        resources.grant(Request::new(0, size_class(bytes)))?;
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
        Ok(Self { layers, settings, items, deletes })
    }

    fn hash_and_prefetch(&self, items: &[&[u8]], hashes: &mut PerItem<Hash>) {
        hashes.extend(items.iter().map(|item| Hash::of(item)));
        for layer in self.layers.iter().rev().take(4) {
            layer.prefetch(hashes, first(items.len()));
        }
    }

    /// Replaces the first `old` for `hash`, in the newest layer that has one.
    #[inline(always)]
    fn replace_in_newest(&mut self, hash: Hash, old: u8, new: u8) -> bool {
        self.layers.iter_mut().rev().any(|layer| layer.replace(hash, old, new))
    }

    #[inline(always)]
    fn store(
        &mut self,
        hash: Hash,
        added: &mut Added,
        resources: &mut dyn Resources,
    ) -> Result<()> {
        while !self.replace_in_newest(hash, EMPTY, hash.fingerprint) {
            let newest = self.layers.len() - 1;
            if self.layers[newest].displace(hash, self.settings.max_iterations) {
                break;
            }
            self.grow(hash, resources)?;
            added.note_growth();
        }
        self.items = self.items.saturating_add(1);
        Ok(())
    }

    #[cold]
    fn grow(&mut self, cause: Hash, resources: &mut dyn Resources) -> Result<()> {
        if self.settings.expansion == 0 {
            return Err(Error::Full);
        }
        let tables = self.layers.len();
        let bytes = self.settings.layer_bytes(tables).ok_or(Error::CannotGrow)?;
        let held = self.footprint().taken;
        let only_copies =
            self.layers[tables - 1].count(cause) == 2 * usize::from(self.settings.bucket_size);
        let growth =
            Growth::ImportedTable { tables, for_one_item: only_copies && self.items < held / 16 };
        resources.grant(Request { held, wanted: size_class(bytes), growth })?;
        self.layers.push(Layer::new(Buffer::zeroed(bytes)?, self.settings.bucket_size));
        Ok(())
    }

    fn slots(&self) -> u64 {
        self.layers.iter().map(|layer| layer.data.size()).sum()
    }

    /// Layers keep no counts of their own, so all are taken to be equally loaded.
    fn load(&self) -> f64 {
        (self.items as f64 / self.slots() as f64).min(1.0)
    }
}

impl Layout for Cuckoo {
    fn contains(&self, items: &[&[u8]], _: Context) -> Mask {
        let mut hashes = PerItem::new();
        hashes.extend(items.iter().map(|item| Hash::of(item)));
        find_in(&self.layers, first(items.len()), |layer, candidates| {
            layer.prefetch(&hashes, candidates);
            select(candidates, |item| layer.find(hashes[item], hashes[item].fingerprint).is_some())
        })
    }

    fn copies(&self, item: &[u8], _: Context) -> u64 {
        let hash = Hash::of(item);
        self.layers.iter().map(|layer| layer.count(hash) as u64).sum()
    }

    fn add(
        &mut self,
        items: &[&[u8]],
        if_absent: Mask,
        _: Context,
        resources: &mut dyn Resources,
    ) -> Added {
        let (mut hashes, mut added) = (PerItem::new(), Added::default());
        self.hash_and_prefetch(items, &mut hashes);
        for (item, &hash) in hashes.iter().enumerate() {
            let is_held =
                || self.layers.iter().any(|layer| layer.find(hash, hash.fingerprint).is_some());
            if if_absent >> item & 1 == 1 && is_held() {
                continue;
            }
            match self.store(hash, &mut added, resources) {
                Ok(()) => added.accept(1 << item),
                Err(cause) => added.refuse(1 << item, cause),
            }
        }
        added
    }

    /// Removes one copy of each item, from the newest layer that has one.
    fn delete(
        &mut self,
        items: &[&[u8]],
        compaction: Compaction,
        _: Context,
        resources: &mut dyn Resources,
    ) -> Deleted {
        let (mut hashes, mut deleted) = (PerItem::new(), Deleted::default());
        self.hash_and_prefetch(items, &mut hashes);
        for (item, &hash) in hashes.iter().enumerate() {
            if !self.replace_in_newest(hash, hash.fingerprint, EMPTY) {
                continue;
            }
            deleted.removed |= 1 << item;
            self.items = self.items.saturating_sub(1);
            self.deletes = self.deletes.saturating_add(1);
            // RedisBloom compacts once a tenth of the items have been deleted.
            if self.layers.len() > 1 && self.deletes as f64 > self.items as f64 * 0.1 {
                let work = self.slots().saturating_mul(self.layers.len() as u64);
                if work <= QUICK_COMPACTION || compaction == Compaction::Always {
                    self.compact_layers(Extent::UntilOneStays, resources);
                    deleted.resized = true;
                } else {
                    self.deletes = 0;
                    deleted.skipped_compaction = true;
                }
            }
        }
        deleted
    }

    fn compact(&mut self, resources: &mut dyn Resources) -> bool {
        self.compact_layers(Extent::AllLayers, resources)
    }

    fn emptied(&self, resources: &mut dyn Resources) -> Result<Self> {
        Self::empty(self.settings, resources)
    }

    fn count(&self) -> u64 {
        self.items
    }

    fn estimated_error(&self) -> f64 {
        let slots_seen = 2 * i32::from(self.settings.bucket_size) * self.layers.len() as i32;
        1.0 - (1.0 - self.load() / 255.0).powi(slots_seen)
    }

    fn summary(&self) -> Summary {
        let Settings { buckets, bucket_size, max_iterations, expansion } = self.settings;
        let (load, deletes) = (self.load(), self.deletes);
        let layers = self.layers.iter().map(|Layer { data, .. }| LayerSummary {
            bytes: data.size(),
            capacity: data.size(),
            items: (data.size() as f64 * load) as u64,
            bits_per_item: 8,
        });
        Summary {
            encoding: Encoding::Tables,
            items: self.items,
            expansion: expansion.into(),
            cuckoo: Some(CuckooSummary { buckets, bucket_size, max_iterations, deletes }),
            ..Summary::of(layers)
        }
    }

    fn forecast(&self) -> Option<Forecast> {
        self.layers.last().map(Layer::forecast)
    }

    storage_methods!();
}

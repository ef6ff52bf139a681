//! The scalable Bloom filter: a list of layers that share one error rate between them.

mod block;
mod budget;
mod grow;
mod layer;
mod list;
mod merge;
mod search;
mod sizing;
mod stored;

use std::ops::Range;

use fearless_simd::{Simd, dispatch};

use self::layer::{Layer, MAX_LAYER_ITEMS};
use self::list::List;
pub use self::sizing::Plans;
use super::group::{Added, Mask, PerItem, first, positions, select};
use super::hash::Hash;
use super::scaling::Scalable;
use super::summary::any_of;
use super::{BloomSpec, Context, Encoding, Footprint, Forecast, Kernel, LayerSummary, Layout};
use super::{Mover, Part, Request, Resources, Result, ShortList, Sizing, Summary, Writer};

/// Far more layers than growth can reach before memory ends.
const MAX_LAYERS: usize = 1024;

pub struct Bloom {
    body: Body,
    seed: u64,
    error: f64,
    expansion: u16,
    sizing: Sizing,
}

/// Only the last layer takes items.
enum Body {
    Listed(List),
    /// Inline, so that a small filter needs no allocation for its list of layers.
    One(Layer),
    Many(Box<[Layer]>),
}

impl Bloom {
    pub fn spec(&self) -> BloomSpec {
        let Self { seed, error, expansion, sizing, .. } = *self;
        let capacity = match &self.body {
            Body::Listed(list) => list.capacity.into(),
            Body::One(_) | Body::Many(_) => self.layers()[0].capacity,
        };
        BloomSpec { capacity, error, expansion, seed, sizing }
    }

    pub fn seed(&self) -> u64 {
        self.seed
    }

    /// Oldest first; none while the filter is a list.
    #[inline(always)]
    fn layers(&self) -> &[Layer] {
        match &self.body {
            Body::Listed(_) => &[],
            Body::One(layer) => std::slice::from_ref(layer),
            Body::Many(layers) => layers,
        }
    }

    #[inline(always)]
    fn layers_mut(&mut self) -> &mut [Layer] {
        match &mut self.body {
            Body::Listed(_) => &mut [],
            Body::One(layer) => std::slice::from_mut(layer),
            Body::Many(layers) => layers,
        }
    }

    #[inline(always)]
    fn list(&self) -> Option<&List> {
        if let Body::Listed(list) = &self.body { Some(list) } else { None }
    }

    /// The `candidates` that the filter holds.
    pub(super) fn find(&self, hashes: &[Hash], candidates: Mask, kernel: Kernel) -> Mask {
        if let Some(list) = self.list() {
            return select(candidates, |item| list.holds(hashes[item]));
        }
        let layers = 0..self.layers().len();
        dispatch!(kernel.0, simd => self.find_in_layers(layers, (simd, hashes), candidates))
    }

    /// Adds the `pending` items of a group.
    pub(super) fn insert(
        &mut self,
        hashes: &[Hash],
        pending: Mask,
        kernel: Kernel,
        resources: &mut dyn Resources,
    ) -> Added {
        let mut added = Added::default();
        if self.list().is_some() {
            self.insert_listed(hashes, pending, &mut added, kernel, resources);
        } else {
            self.insert_layered(hashes, pending, &mut added, kernel, resources);
        }
        added
    }

    #[inline]
    fn insert_layered(
        &mut self,
        hashes: &[Hash],
        pending: Mask,
        added: &mut Added,
        kernel: Kernel,
        resources: &mut dyn Resources,
    ) {
        dispatch!(kernel.0, simd => {
            self.add_group((simd, hashes), hashes.len(), pending, added, resources)
        });
    }

    /// Lists `pending` items in order, and goes on with a layer from the first that does not fit.
    #[inline]
    fn insert_listed(
        &mut self,
        hashes: &[Hash],
        pending: Mask,
        added: &mut Added,
        kernel: Kernel,
        resources: &mut dyn Resources,
    ) {
        let Body::Listed(list) = &mut self.body else { return };
        for item in positions(pending) {
            if list.holds(hashes[item]) {
                continue;
            }
            if list.is_full() {
                return self.outgrow_list(hashes, pending & !first(item), added, kernel, resources);
            }
            let held = list.footprint().taken;
            if let Some(bytes) = list.bytes_for_one_more()
                && let Err(cause) = resources.grant(Request::new(held, bytes - held))
            {
                return added.refuse_from(item, hashes.len(), cause);
            }
            list.push(hashes[item]);
            added.accept(1 << item);
        }
    }

    /// Turns the list into a layer for the `pending` items, unless the first of them is refused:
    /// a replica never sees that item, and keeps its list.
    #[cold]
    fn outgrow_list(
        &mut self,
        hashes: &[Hash],
        pending: Mask,
        added: &mut Added,
        kernel: Kernel,
        resources: &mut dyn Resources,
    ) {
        let (item, listed_bytes) = (pending.trailing_zeros() as usize, self.footprint().taken);
        let layer = match self.first_layer(kernel, &mut resources.replacing(listed_bytes)) {
            Ok(layer) => layer,
            Err(cause) => return added.refuse_from(item, hashes.len(), cause),
        };
        let list = std::mem::replace(&mut self.body, Body::One(layer));
        self.insert_layered(hashes, pending, added, kernel, resources);
        if added.refused & (1 << item) != 0 {
            self.body = list;
        } else {
            added.changed = true;
            added.spoils_dumps = true;
        }
    }

    /// The count of the list or the newest layer. Short of growth, adds change nothing else in the
    /// header.
    pub(super) fn newest_count(&self) -> u64 {
        self.layers().last().map_or_else(|| self.count(), |layer| layer.count)
    }

    /// Catches up with adds that came between a dump's header and a piece. A list counts the hashes
    /// in its piece instead.
    pub(super) fn raise_newest_count(&mut self, count: u64) {
        if let Some(layer) = self.layers_mut().last_mut() {
            layer.count = layer.count.max(count.min(MAX_LAYER_ITEMS));
        }
    }

    /// A function that starts loading a hash's blocks in the `most` newest layers, as far as those
    /// are too large for the cache.
    pub(super) fn prefetcher(&self, most: usize) -> Option<impl Fn(Hash) + use<>> {
        let large = self.layers().iter().rev().take_while(|it| it.outgrows_cache()).take(most);
        let regions: Vec<_> = large.map(|layer| layer.blocks.view().regions()).collect();
        let newest_rounds = self.layers().last()?.geometry().rounds;
        (!regions.is_empty()).then_some(move |hash: Hash| {
            regions.iter().for_each(|regions| regions.prefetch(hash));
            // An add needs the newest layer's later rounds too, and half of all hits lie there.
            (1..newest_rounds).for_each(|round| regions[0].prefetch(hash.for_round(round)));
        })
    }
}

impl Layout for Bloom {
    #[inline]
    fn contains(&self, items: &[&[u8]], context: Context) -> Mask {
        let mut hashes = PerItem::new();
        Hash::each(items, self.seed, &mut hashes);
        self.find(&hashes, first(items.len()), context.kernel)
    }

    #[inline]
    fn add(
        &mut self,
        items: &[&[u8]],
        _: Mask,
        context: Context,
        resources: &mut dyn Resources,
    ) -> Added {
        let mut hashes = PerItem::new();
        Hash::each(items, self.seed, &mut hashes);
        self.insert(&hashes, first(items.len()), context.kernel, resources)
    }

    fn emptied(&self, resources: &mut dyn Resources) -> Result<Self> {
        Self::new(self.spec(), resources)
    }

    fn count(&self) -> u64 {
        match self.list() {
            Some(list) => list.count(),
            None => self.layers().iter().map(|layer| layer.count).sum(),
        }
    }

    fn estimated_error(&self) -> f64 {
        match self.list() {
            Some(list) => list.error(),
            None => any_of(self.layers().iter().map(Layer::estimated_error)),
        }
    }

    fn summary(&self) -> Summary {
        let list = self.list().map(|list| LayerSummary {
            bytes: list.count() * u64::from(list.hash_bytes()),
            capacity: list.capacity.into(),
            items: list.count(),
            bits_per_item: 8 * u32::from(list.hash_bytes()),
        });
        Summary {
            encoding: if list.is_some() { Encoding::List } else { Encoding::Layers },
            error: Some(self.error),
            expansion: self.expansion.into(),
            seed: Some(self.seed),
            ..Summary::of(list.into_iter().chain(self.layers().iter().map(Layer::summary)))
        }
    }

    fn forecast(&self) -> Option<Forecast> {
        const LAYERS: usize = 8;
        let (prefetch, seed) = (self.prefetcher(LAYERS)?, self.seed);
        Some(Box::new(move |item| prefetch(Hash::of(item, seed))))
    }

    fn footprint(&self) -> Footprint {
        match &self.body {
            Body::Listed(list) => list.footprint(),
            Body::One(layer) => layer.blocks.footprint(),
            Body::Many(layers) => {
                Footprint::of_boxed(&**layers)
                    + layers.iter().map(|layer| layer.blocks.footprint()).sum()
            }
        }
    }

    fn relocate(&mut self, mover: &mut impl Mover) {
        match &mut self.body {
            Body::Listed(list) => list.relocate(mover),
            Body::One(_) => {}
            Body::Many(layers) => mover.slice(layers),
        }
        self.layers_mut().iter_mut().for_each(|layer| layer.blocks.relocate(mover));
    }

    fn encode(&self, out: &mut Writer) {
        self.write_header(out);
    }

    fn parts(&self) -> ShortList<&dyn Part> {
        match self.list() {
            Some(list) => ShortList::from([list as &dyn Part]),
            None => self.layers().iter().map(|layer| &layer.blocks as _).collect(),
        }
    }

    fn parts_mut(&mut self) -> ShortList<&mut dyn Part> {
        match &mut self.body {
            Body::Listed(list) => ShortList::from([list as &mut dyn Part]),
            Body::One(layer) => ShortList::from([&mut layer.blocks as &mut dyn Part]),
            Body::Many(layers) => layers.iter_mut().map(|layer| &mut layer.blocks as _).collect(),
        }
    }
}

impl<S: Simd> Scalable<(S, &[Hash])> for Bloom {
    #[inline(always)]
    fn layer_count(&self) -> usize {
        self.layers().len()
    }

    #[inline(always)]
    fn is_full(&self) -> bool {
        self.layers().last().is_some_and(Layer::is_full)
    }

    #[inline(always)]
    fn find_in_layers(
        &self,
        layers: Range<usize>,
        (simd, hashes): (S, &[Hash]),
        candidates: Mask,
    ) -> Mask {
        search::search(simd, &self.layers()[layers], hashes, candidates)
    }

    #[inline(always)]
    fn fill(&mut self, (simd, hashes): (S, &[Hash]), pending: &mut Mask) -> Mask {
        self.layers_mut()
            .last_mut()
            .expect("the list has become a layer")
            .fill(simd, hashes, pending)
    }

    fn grow(&mut self, resources: &mut dyn Resources) -> Result<()> {
        self.append_layer(resources)
    }
}

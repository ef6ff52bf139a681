//! A Bloom filter with one exact bit for each integer of a range.
//!
//! Such an integer is parsed and never hashed. Every other item goes to an ordinary Bloom filter
//! beside the bits, so no answer depends on the range having been well chosen.

mod bitmap;
mod bounds;
#[cfg(test)]
mod tests;

use self::bitmap::Bitmap;
pub use self::bounds::Bounds;
use super::bloom::Bloom;
use super::group::{Added, Mask, PerItem, first, select};
use super::hash::Hash;
use super::{Context, Encoding, Error, Footprint, Forecast, Kernel, Layout, Mover, Part};
use super::{RangeSpec, RangeSummary, Reader, Request, Resources, Result, ShortList};
use super::{Summary, Writer};

pub struct IntegerRange {
    bounds: Bounds,
    bits: Bitmap,
    others: Bloom,
}

impl IntegerRange {
    pub fn new(spec: RangeSpec, resources: &mut dyn Resources) -> Result<Self> {
        let RangeSpec { bounds, others } = spec;
        let bytes = Bitmap::footprint_for(bounds.integers()).taken;
        resources.grant(Request::new(0, bytes))?;
        let others = Bloom::new(others, &mut resources.beside(|| bytes))?;
        Ok(Self { bounds, bits: Bitmap::zeroed(bounds.integers())?, others })
    }

    pub fn spec(&self) -> RangeSpec {
        RangeSpec { bounds: self.bounds, others: self.others.spec() }
    }

    pub fn decode(input: &mut Reader) -> Result<Self> {
        let bounds = Bounds::new(input.i64()?, input.i64()?).ok_or(Error::Corrupt("bad range"))?;
        input.reserve(Bitmap::footprint_for(bounds.integers()))?;
        let others = Bloom::decode(input)?;
        Ok(Self { bounds, bits: Bitmap::zeroed(bounds.integers())?, others })
    }

    /// The integers of the range that have been added.
    pub fn integers_held(&self) -> u64 {
        self.bits.ones
    }

    /// A filter with the settings of `self` and the items of `self` and all `sources`, and whether
    /// it differs from `self`.
    pub fn union(
        &self,
        sources: &[&Self],
        kernel: Kernel,
        resources: &mut dyn Resources,
    ) -> Result<(Self, bool)> {
        if sources.iter().any(|source| source.bounds != self.bounds) {
            return Err(Error::MergeRange);
        }
        let bytes = self.bits.blocks.footprint().taken;
        resources.grant(Request::new(0, bytes))?;
        let filters: Vec<_> = sources.iter().map(|source| &source.others).collect();
        let (others, others_differ) =
            self.others.union(&filters, kernel, &mut resources.beside(|| bytes))?;
        let mut bits = Bitmap::zeroed(self.bounds.integers())?;
        for source in sources.iter().chain([&self]) {
            bits.absorb(&source.bits);
        }
        let differs = others_differ || bits.ones > self.bits.ones;
        Ok((Self { bounds: self.bounds, bits, others }, differs))
    }

    /// Appends each item's offset in the range, and returns the items that have one. The rest get
    /// 0.
    #[inline(always)]
    fn locate(&self, items: &[&[u8]], offsets: &mut PerItem<u64>) -> Mask {
        let mut in_range = 0;
        for (position, item) in items.iter().enumerate() {
            let offset = self.bounds.offset_of(item);
            in_range |= Mask::from(offset.is_some()) << position;
            offsets.push(offset.unwrap_or(0));
        }
        if items.len() > 1 && self.bits.blocks.view().outgrows_cache() {
            offsets.iter().copied().for_each(self.bits.prefetcher());
        }
        in_range
    }

    /// A hash for each item, which is a placeholder unless the item is `wanted`.
    fn hashes(&self, items: &[&[u8]], wanted: Mask) -> PerItem<Hash> {
        let seed = self.others.seed();
        let hash = |(position, item): (usize, &&[u8])| {
            if wanted >> position & 1 == 1 { Hash::of(item, seed) } else { Hash::default() }
        };
        items.iter().enumerate().map(hash).collect()
    }

    /// Out of line, so that a lookup within the range does not set up for it.
    #[inline(never)]
    fn find_others(&self, items: &[&[u8]], others: Mask, kernel: Kernel) -> Mask {
        self.others.find(&self.hashes(items, others), others, kernel)
    }

    #[inline(never)]
    fn add_others(
        &mut self,
        items: &[&[u8]],
        others: Mask,
        kernel: Kernel,
        resources: &mut dyn Resources,
    ) -> Added {
        let hashes = self.hashes(items, others);
        let resources = &mut resources.beside(|| self.bits.blocks.footprint().taken);
        let added = self.others.insert(&hashes, others, kernel, resources);
        // A dump's progress follows the range, so it could not bring the count of these up to date.
        Added { spoils_dumps: added.spoils_dumps || added.changed, ..added }
    }
}

impl RangeSpec {
    /// About the memory that the filter takes once it has grown to hold `others`, if it can.
    pub fn bytes_when_grown_to(self, others: u64) -> Option<u64> {
        let bits = Bitmap::footprint_for(self.bounds.integers()).asked;
        Some(self.others.bytes_when_grown_to(others)?.saturating_add(bits))
    }
}

impl Layout for IntegerRange {
    fn contains(&self, items: &[&[u8]], context: Context) -> Mask {
        let mut offsets = PerItem::new();
        let in_range = self.locate(items, &mut offsets);
        let found = select(in_range, |item| self.bits.get(offsets[item]));
        match first(items.len()) & !in_range {
            0 => found,
            others => found | self.find_others(items, others, context.kernel),
        }
    }

    fn add(
        &mut self,
        items: &[&[u8]],
        _: Mask,
        context: Context,
        resources: &mut dyn Resources,
    ) -> Added {
        let mut offsets = PerItem::new();
        let in_range = self.locate(items, &mut offsets);
        // The others go first, because a refusal drops every later item, in the range or not.
        let mut added = match first(items.len()) & !in_range {
            0 => Added::default(),
            others => self.add_others(items, others, context.kernel, resources),
        };
        added.accept(select(in_range & !added.refused, |item| self.bits.set(offsets[item])));
        added
    }

    fn emptied(&self, resources: &mut dyn Resources) -> Result<Self> {
        Self::new(self.spec(), resources)
    }

    fn count(&self) -> u64 {
        self.bits.ones + self.others.count()
    }

    /// That of items outside the range. Within it there is no error.
    fn estimated_error(&self) -> f64 {
        self.others.estimated_error()
    }

    fn summary(&self) -> Summary {
        let (others, bounds) = (self.others.summary(), self.bounds);
        let top = self.bits.last_one.map(|offset| bounds.low() + offset as i64);
        Summary {
            encoding: Encoding::Range,
            capacity: others.capacity + bounds.integers(),
            items: self.count(),
            range: Some(RangeSummary { bounds, items: self.bits.ones, top }),
            ..others
        }
    }

    fn forecast(&self) -> Option<Forecast> {
        let (bounds, prefetch, others) =
            (self.bounds, self.bits.prefetcher(), self.others.forecast());
        Some(Box::new(move |item| match (bounds.offset_of(item), &others) {
            (Some(offset), _) => prefetch(offset),
            (None, Some(forecast)) => forecast(item),
            (None, None) => {}
        }))
    }

    fn footprint(&self) -> Footprint {
        self.bits.blocks.footprint() + self.others.footprint()
    }

    fn relocate(&mut self, mover: &mut impl Mover) {
        self.bits.blocks.relocate(mover);
        self.others.relocate(mover);
    }

    fn encode(&self, out: &mut Writer) {
        self.others.encode(out.i64(self.bounds.low()).i64(self.bounds.high()));
    }

    fn parts(&self) -> ShortList<&dyn Part> {
        std::iter::once(&self.bits as &dyn Part).chain(self.others.parts()).collect()
    }

    fn parts_mut(&mut self) -> ShortList<&mut dyn Part> {
        std::iter::once(&mut self.bits as &mut dyn Part).chain(self.others.parts_mut()).collect()
    }
}

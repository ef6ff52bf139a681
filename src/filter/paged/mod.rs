//! The paged table: a multiset of hash prefixes that grows and shrinks one small page at a time.
//!
//! The leading bits of an item's [key](place) choose a page and a bucket in it, and a slot there
//! holds the next bits. When a page splits, each slot gives its first bit to its position, so an
//! entry is always the same prefix of its item's key, and older entries have fewer bits left.
//!
//! Any entry that is a prefix of a key matches it. A delete takes a copy from the longest match. If
//! that was another item's, the deleted item's own entry is a prefix of it, and stands in for it.

mod directory;
mod page;
mod place;
mod reshape;
mod stored;
#[cfg(test)]
mod tests;

use fearless_simd::{Simd, dispatch};

use self::directory::Directory;
use self::page::{BUCKETS, Page};
use self::place::{Key, Spot, Width};
use super::group::{Added, Deleted, Mask, PerItem, first, select};
use super::hash::Hash;
use super::storage::outgrows_cache_for_one_item;
use super::{Compaction, Context, CuckooSpec, CuckooSummary, Encoding, Error, Footprint, Forecast};
use super::{LayerSummary, Layout, Mover, PagedSpec, Part, Request, Resources, Result, ShortList};
use super::{Summary, Writer};

/// Stored format: the mean entries in a page, at which the next one splits. It is the most at which
/// slots of two bytes keep an error rate of 1%.
const PAGE_LOAD: u64 = 252;
/// Stored format: room for 67 billion items, and within what the bits of a key can tell apart.
const MAX_PAGES: u64 = 1 << 28;
/// Stored format: a page gets counters once this many slots of one bucket only repeat others.
/// Distinct items hardly ever collide so often.
const REPEATS_BEFORE_COUNTERS: usize = 3;

pub struct Paged {
    directory: Directory,
    seed: u64,
    error: f64,
    /// Copies held.
    items: u64,
    deletes: u64,
    width: Width,
}

/// The rate of false positives with `pages` at full load. The entries made at each size are
/// prefixes of one length, and add `1 / pages` of the first page's error: a harmonic sum.
fn error_when_full(width: Width, pages: u64) -> f64 {
    // Pages differ in how many keys lead to them, and absent items meet the fuller ones more often.
    const UNEVEN_PAGES: f64 = 1.04;
    const EULER_GAMMA: f64 = 0.5773;
    let per_bucket = PAGE_LOAD as f64 / BUCKETS as f64;
    let first_page = UNEVEN_PAGES * per_bucket / f64::from(1_u32 << width.fingerprint_bits());
    first_page * (libm::log(pages as f64) + EULER_GAMMA + 0.5 / pages as f64)
}

/// The narrowest slots that keep `error` at any size.
fn width_for(error: f64) -> Option<Width> {
    // The first test only spares each new key a logarithm.
    let keeps = |width: &Width| error >= 0.01 || error_when_full(*width, MAX_PAGES) <= error;
    Width::ALL.into_iter().find(keeps)
}

impl Paged {
    pub fn new(
        PagedSpec { error, seed }: PagedSpec,
        resources: &mut dyn Resources,
    ) -> Result<Self> {
        let width = width_for(error).ok_or(Error::CannotGrow)?;
        resources.grant(Request::new(0, size_of::<Self>() as u64))?;
        Ok(Self { directory: Directory::default(), seed, error, items: 0, deletes: 0, width })
    }

    pub fn spec(&self) -> PagedSpec {
        PagedSpec { error: self.error, seed: self.seed }
    }

    #[inline(always)]
    fn spot(&self, key: Key) -> Spot {
        key.spot(self.directory.pages(), self.width)
    }

    /// Appends the key of each item, and starts loading what `prefetch` says that each will need.
    #[inline(always)]
    fn keys_of(&self, items: &[&[u8]], keys: &mut PerItem<Key>, prefetch: impl Fn(&Page, Spot)) {
        for item in items {
            keys.push(Key::of(Hash::of(item, self.seed)));
        }
        // One item overlaps only the lines of its own page, which pays later than it does for a
        // group.
        let is_worth_it = match items {
            [_] => outgrows_cache_for_one_item(self.directory.page_bytes()),
            _ => self.directory.outgrows_cache(),
        };
        if is_worth_it {
            // A page's address is in the directory, so all of those are loaded first.
            let mut spots = PerItem::new();
            for &key in keys.iter() {
                let spot = self.spot(key);
                self.directory.prefetch(spot.page);
                spots.push(spot);
            }
            for &spot in &spots {
                prefetch(self.directory.page(spot.page), spot);
            }
        }
    }

    /// Adds a copy and returns true, unless the key is known and to be added `only_if_absent`.
    #[inline(always)]
    fn store<S: Simd>(
        &mut self,
        simd: S,
        key: Key,
        only_if_absent: bool,
        resources: &mut dyn Resources,
    ) -> Result<bool> {
        let (mut spot, width) = (self.spot(key), self.width);
        if let Some(slot) = self.directory.page(spot.page).longest_match(simd, width, spot) {
            if only_if_absent {
                return Ok(false);
            } else if self.count_repeat(spot, slot, resources)? {
                return Ok(true);
            }
        }
        let page = self.directory.page(spot.page);
        // Only items chosen with knowledge of the seed can fill a bucket. A split fills none.
        if page.is_full(spot.bucket) {
            return Err(Error::CannotGrow);
        }
        if self.directory.entries() >= PAGE_LOAD * self.directory.pages() {
            // The slot below is not asked for as well: a refusal must change nothing.
            self.split(resources)?;
            spot = self.spot(key);
        } else if let Some(bytes) = page.growth_for_one_more(width) {
            self.ask_for(bytes, resources)?;
        }
        self.directory.edit(spot.page, |page| page.insert(width, spot));
        Ok(true)
    }

    fn ask_for(&self, bytes: u64, resources: &mut dyn Resources) -> Result<()> {
        resources.grant(Request::new(self.directory.footprint().taken, bytes))
    }

    /// Counts another copy in the matching `slot`, unless a slot of its own suits it better.
    #[inline(never)]
    fn count_repeat(
        &mut self,
        spot: Spot,
        slot: usize,
        resources: &mut dyn Resources,
    ) -> Result<bool> {
        let (page, width) = (self.directory.page(spot.page), self.width);
        if !width.takes_repeats(page.slot(width, slot)) {
            return Ok(false);
        }
        if page.can_count_one_more(width, slot) {
            self.directory.edit(spot.page, |page| page.count_one_more(width, slot));
            return Ok(true);
        }
        if !page.has_counters() && page.repeats_in(width, spot.bucket) < REPEATS_BEFORE_COUNTERS {
            return Ok(false);
        }
        let folded = page.folded_with_one_more(width, slot);
        self.ask_for(folded.bytes().saturating_sub(page.bytes()), resources)?;
        self.directory.edit(spot.page, |page| *page = folded);
        Ok(true)
    }

    #[cold]
    fn split(&mut self, resources: &mut dyn Resources) -> Result<()> {
        let pages = self.directory.pages();
        if pages == MAX_PAGES {
            return Err(Error::CannotGrow);
        }
        let place = place::of_page(pages);
        let (old, width) = (self.directory.page(place), self.width);
        let [low, high] = old.split(width);
        let growth = (low.bytes() + high.bytes()).saturating_sub(old.bytes());
        self.ask_for(growth + size_of::<Page>() as u64, resources)?;
        self.directory.edit(place, |page| *page = low);
        self.directory.push(high);
        Ok(())
    }

    #[inline(always)]
    fn remove<S: Simd>(&mut self, simd: S, key: Key) -> bool {
        let (spot, width) = (self.spot(key), self.width);
        let Some(slot) = self.directory.page(spot.page).longest_match(simd, width, spot) else {
            return false;
        };
        self.directory.edit(spot.page, |page| page.remove(width, spot.bucket, slot));
        self.items = self.items.saturating_sub(1);
        self.deletes = self.deletes.saturating_add(1);
        self.merge_if_sparse();
        true
    }

    /// Undoes the last split once the load has halved, and tells whether it did.
    #[inline(always)]
    fn merge_if_sparse(&mut self) -> bool {
        let pages = self.directory.pages() - 1;
        self.directory.entries() * 2 < PAGE_LOAD * pages && self.merge(pages)
    }

    #[cold]
    fn merge(&mut self, pages_after: u64) -> bool {
        let place = place::of_page(pages_after);
        let halves = [place, pages_after as usize].map(|place| self.directory.page(place));
        let Some(merged) = Page::merged(halves, self.width) else { return false };
        self.directory.edit(place, |page| *page = merged);
        self.directory.pop();
        true
    }
}

impl Layout for Paged {
    fn contains(&self, items: &[&[u8]], context: Context) -> Mask {
        let (mut keys, width) = (PerItem::new(), self.width);
        dispatch!(context.kernel.0, simd => {
            self.keys_of(items, &mut keys, #[inline(always)] |page, spot| page.prefetch_bucket(width, spot));
            select(first(keys.len()), #[inline(always)] |item| {
                let spot = self.spot(keys[item]);
                self.directory.page(spot.page).holds(simd, width, spot)
            })
        })
    }

    fn copies(&self, item: &[u8], context: Context) -> u64 {
        let spot = self.spot(Key::of(Hash::of(item, self.seed)));
        dispatch!(context.kernel.0, simd => self.directory.page(spot.page).copies(simd, self.width, spot))
    }

    fn add(
        &mut self,
        items: &[&[u8]],
        if_absent: Mask,
        context: Context,
        resources: &mut dyn Resources,
    ) -> Added {
        let (mut keys, mut added, width) = (PerItem::new(), Added::default(), self.width);
        dispatch!(context.kernel.0, simd => {
            self.keys_of(items, &mut keys, #[inline(always)] |page, spot| page.prefetch_from(width, spot));
            for (item, &key) in keys.iter().enumerate() {
                match self.store(simd, key, if_absent >> item & 1 == 1, resources) {
                    Ok(stored) => added.accept(Mask::from(stored) << item),
                    Err(cause) => added.refuse(1 << item, cause),
                }
            }
        });
        self.items = self.items.saturating_add(added.new.count_ones().into());
        added
    }

    fn delete(
        &mut self,
        items: &[&[u8]],
        _: Compaction,
        context: Context,
        resources: &mut dyn Resources,
    ) -> Deleted {
        let (mut keys, mut deleted, width) = (PerItem::new(), Deleted::default(), self.width);
        let size_before = (self.directory.pages(), self.directory.page_bytes());
        dispatch!(context.kernel.0, simd => {
            self.keys_of(items, &mut keys, #[inline(always)] |page, spot| page.prefetch_from(width, spot));
            for (item, &key) in keys.iter().enumerate() {
                if self.remove(simd, key) {
                    deleted.removed |= 1 << item;
                    // A split doubles an entry that has no bits left, and a delete removes only one
                    // of the two. What is left of those goes with the last item.
                    if self.items == 0 {
                        let bytes = self.directory.footprint().taken;
                        resources.discard(std::mem::take(&mut self.directory), bytes);
                    }
                }
            }
        });
        deleted.resized = size_before != (self.directory.pages(), self.directory.page_bytes());
        deleted
    }

    /// Deletes leave nothing to do, unless a merge had to wait for a crowded bucket.
    fn compact(&mut self, _: &mut dyn Resources) -> bool {
        let had_deletes = std::mem::take(&mut self.deletes) > 0;
        let has_merged = self.merge_if_sparse();
        had_deletes || has_merged
    }

    fn emptied(&self, resources: &mut dyn Resources) -> Result<Self> {
        Self::new(self.spec(), resources)
    }

    fn count(&self) -> u64 {
        self.items
    }

    fn estimated_error(&self) -> f64 {
        let pages = self.directory.pages();
        let load = self.directory.entries() as f64 / (PAGE_LOAD * pages) as f64;
        (error_when_full(self.width, pages) * load).min(1.0)
    }

    /// Clients expect a cuckoo filter's settings, so it shows the defaults.
    fn summary(&self) -> Summary {
        let CuckooSpec { bucket_size, max_iterations, expansion, .. } = CuckooSpec::DEFAULT;
        let (pages, deletes) = (self.directory.pages(), self.deletes);
        let buckets = pages * BUCKETS as u64;
        let whole = LayerSummary {
            bytes: self.directory.footprint().asked,
            capacity: PAGE_LOAD * pages,
            items: self.directory.entries(),
            bits_per_item: self.width.fingerprint_bits(),
        };
        Summary {
            encoding: Encoding::Pages,
            error: Some(self.error),
            items: self.items,
            expansion: expansion.factor().into(),
            seed: Some(self.seed),
            cuckoo: Some(CuckooSummary { buckets, bucket_size, max_iterations, deletes }),
            ..Summary::of(std::iter::once(whole))
        }
    }

    /// Only the directory can be loaded ahead, since it takes reading that to find the page.
    fn forecast(&self) -> Option<Forecast> {
        let prefetch = self.directory.prefetcher()?;
        let (seed, pages, width) = (self.seed, self.directory.pages(), self.width);
        Some(Box::new(move |item| prefetch(Key::of(Hash::of(item, seed)).spot(pages, width).page)))
    }

    fn footprint(&self) -> Footprint {
        self.directory.footprint()
    }

    fn relocate(&mut self, mover: &mut impl Mover) {
        self.directory.relocate(mover);
    }

    fn encode(&self, out: &mut Writer) {
        self.write_header(out);
    }

    fn parts(&self) -> ShortList<&dyn Part> {
        ShortList::from([self as &dyn Part])
    }

    fn parts_mut(&mut self) -> ShortList<&mut dyn Part> {
        ShortList::from([self as &mut dyn Part])
    }
}

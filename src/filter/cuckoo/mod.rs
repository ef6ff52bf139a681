//! The scalable cuckoo filter: a chain of [nested](shape) tables that grows and shrinks.

mod add;
mod counts;
mod delete;
mod displace;
mod shape;
mod slots;
mod stored;
mod table;
#[cfg(test)]
mod tests;

use fearless_simd::dispatch;

use self::shape::{Locator, Shape};
use self::table::Table;
use super::group::{Added, Deleted, Mask, PerItem, find_in, first};
use super::hash::Hash;
use super::storage::size_class;
use super::summary::any_of;
use super::{
    Compaction, Context, CuckooSpec, CuckooSummary, Encoding, Footprint, Forecast, Layout,
};
use super::{Mover, Part, Request, Resources, Result, ShortList, Summary, Writer};

/// Far more tables than growth can reach before memory ends.
const MAX_TABLES: usize = 1024;

pub struct Cuckoo {
    /// Oldest first, and never empty.
    tables: Vec<Table>,
    spec: CuckooSpec,
    /// Copies held.
    items: u64,
    deletes: u64,
    /// The next bucket of the newest table to move out.
    cursor: u64,
}

impl Cuckoo {
    pub fn new(spec: CuckooSpec, resources: &mut dyn Resources) -> Result<Self> {
        let shape = Shape::first(&spec)?;
        resources.grant(Request::new(0, size_class(shape.bytes())))?;
        Ok(Self { tables: vec![Table::new(shape)?], spec, items: 0, deletes: 0, cursor: 0 })
    }

    pub fn spec(&self) -> CuckooSpec {
        self.spec
    }

    #[inline(always)]
    fn locator(&self, item: &[u8]) -> Locator {
        self.tables[0].shape.locator(Hash::of(item, self.spec.seed))
    }

    #[inline(always)]
    fn locators_of(&self, items: &[&[u8]], locators: &mut PerItem<Locator>) {
        let (mut hashes, shape) = (PerItem::new(), self.tables[0].shape);
        Hash::each(items, self.spec.seed, &mut hashes);
        for &hash in &hashes {
            locators.push(shape.locator(hash));
        }
    }
}

// Nothing here uses vectors. The kernel is chosen all the same, for the shifts and bit counts that
// come with the vector instructions.
impl Layout for Cuckoo {
    fn contains(&self, items: &[&[u8]], context: Context) -> Mask {
        dispatch!(context.kernel.0, _ => {
            if let [item] = items {
                return find(&self.tables, &[self.locator(item)], 1);
            }
            let mut locators = PerItem::new();
            self.locators_of(items, &mut locators);
            find(&self.tables, &locators, first(items.len()))
        })
    }

    fn copies(&self, item: &[u8], context: Context) -> u64 {
        dispatch!(context.kernel.0, _ => {
            let (locator, mut copies) = (self.locator(item), 0_u64);
            for table in &self.tables {
                let address = table.shape.locate(&locator);
                if table.holds(&address) {
                    copies = copies.saturating_add(table.count(&address));
                }
            }
            copies
        })
    }

    fn add(
        &mut self,
        items: &[&[u8]],
        if_absent: Mask,
        context: Context,
        resources: &mut dyn Resources,
    ) -> Added {
        self.add_group(items, if_absent, context.kernel, resources)
    }

    fn delete(
        &mut self,
        items: &[&[u8]],
        _: Compaction,
        context: Context,
        resources: &mut dyn Resources,
    ) -> Deleted {
        let (may_shrink, mapped) = (self.tables.len() > 1, self.tables[0].mapped_counts());
        let removed = self.delete_group(items, context.kernel, resources);
        let resized = may_shrink || self.tables[0].mapped_counts() != mapped;
        Deleted { removed, resized, ..Deleted::default() }
    }

    fn compact(&mut self, resources: &mut dyn Resources) -> bool {
        self.shrink_further(resources)
    }

    fn emptied(&self, resources: &mut dyn Resources) -> Result<Self> {
        Self::new(self.spec, resources)
    }

    fn count(&self) -> u64 {
        self.items
    }

    fn estimated_error(&self) -> f64 {
        any_of(self.tables.iter().map(|table| table.shape.error(table.keys())))
    }

    fn summary(&self) -> Summary {
        let CuckooSpec { error, bucket_size, max_iterations, expansion, seed, .. } = self.spec;
        let (buckets, deletes) = (self.tables[0].shape.buckets(), self.deletes);
        Summary {
            encoding: Encoding::Tables,
            error: Some(error),
            items: self.items,
            expansion: expansion.factor().into(),
            seed: Some(seed),
            cuckoo: Some(CuckooSummary { buckets, bucket_size, max_iterations, deletes }),
            ..Summary::of(self.tables.iter().map(Table::summary))
        }
    }

    fn forecast(&self) -> Option<Forecast> {
        const TABLES: usize = 4;
        let large: Vec<_> =
            self.tables.iter().rev().map_while(Table::large_slots).take(TABLES).collect();
        let (seed, first) = (self.spec.seed, self.tables[0].shape);
        (!large.is_empty()).then(|| -> Forecast {
            Box::new(move |item| {
                let locator = first.locator(Hash::of(item, seed));
                for (shape, slots) in &large {
                    shape.prefetch(*slots, shape.locate(&locator).buckets);
                }
            })
        })
    }

    fn footprint(&self) -> Footprint {
        Footprint::of_boxed(&*self.tables) + self.tables.iter().map(Table::footprint).sum()
    }

    fn relocate(&mut self, mover: &mut impl Mover) {
        mover.vec(&mut self.tables);
        self.tables.iter_mut().for_each(|table| table.relocate(mover));
    }

    fn encode(&self, out: &mut Writer) {
        self.write_header(out);
    }

    fn parts(&self) -> ShortList<&dyn Part> {
        self.tables.iter().flat_map(Table::parts).collect()
    }

    fn parts_mut(&mut self) -> ShortList<&mut dyn Part> {
        self.tables.iter_mut().flat_map(Table::parts_mut).collect()
    }

    fn finish_loading(&mut self) {
        self.tables.iter_mut().for_each(Table::finish_loading);
    }
}

/// The `candidates` that any of `tables` holds.
#[inline(always)]
fn find(tables: &[Table], locators: &[Locator], candidates: Mask) -> Mask {
    if let [locator] = locators {
        // Branching lets the processor run ahead into the next table; a mask would not.
        for table in tables.iter().rev() {
            if table.holds(&table.shape.locate(locator)) {
                return 1;
            }
        }
        return 0;
    }
    find_in(
        tables,
        candidates,
        #[inline(always)]
        |table, candidates| table.find(locators, candidates),
    )
}

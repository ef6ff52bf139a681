//! Deleting, and the shrinking that deletes pay for.

use fearless_simd::dispatch;

use super::shape::Locator;
use super::{Cuckoo, find};
use crate::filter::group::{Mask, PerItem, first, positions};
use crate::filter::{Kernel, Resources};

/// Stored format: shrinking is paid for in buckets scanned. Moving an entry costs about this many.
const MOVE_COST: u32 = 64;
/// Stored format: the budget of one delete. It empties a table long before the next one is due to
/// go.
const SHRINK_PER_DELETE: u32 = 512;
/// Stored format: the budget of one compaction, which takes about half a millisecond.
const SHRINK_PER_COMPACT: u32 = 1 << 17;

impl Cuckoo {
    /// Removes one copy of each item from the newest table that has one.
    ///
    /// That copy may be a colliding item's. The deleted item's own copy then lies in the same
    /// table or an older one, where by nesting it stands for the other item too.
    pub(super) fn delete_group(
        &mut self,
        items: &[&[u8]],
        kernel: Kernel,
        resources: &mut dyn Resources,
    ) -> Mask {
        let (mut locators, mut removed) = (PerItem::new(), 0);
        dispatch!(kernel.0, _ => {
            self.locators_of(items, &mut locators);
            // Looking a group up first overlaps its cache misses. Deletes make no absent item
            // appear.
            let mut candidates = first(items.len());
            if items.len() > 1 {
                candidates = find(&self.tables, &locators, candidates);
            }
            for item in positions(candidates) {
                removed |= Mask::from(self.remove(&locators[item], resources)) << item;
            }
        });
        removed
    }

    #[inline(always)]
    fn remove(&mut self, locator: &Locator, resources: &mut dyn Resources) -> bool {
        for table in self.tables.iter_mut().rev() {
            let address = table.shape.locate(locator);
            if table.holds(&address) {
                table.remove(&address);
                self.items = self.items.saturating_sub(1);
                self.deletes = self.deletes.saturating_add(1);
                if self.tables.len() > 1 {
                    self.shrink(SHRINK_PER_DELETE, resources);
                }
                return true;
            }
        }
        false
    }

    /// Does a larger step of shrinking than a delete does, and tells whether anything changed.
    pub(super) fn shrink_further(&mut self, resources: &mut dyn Resources) -> bool {
        let changed = std::mem::take(&mut self.deletes) > 0 || self.is_oversized();
        self.shrink(SHRINK_PER_COMPACT, resources);
        changed
    }

    /// Whether the older tables could hold everything with a quarter to spare.
    fn is_oversized(&self) -> bool {
        let older = &self.tables[..self.tables.len() - 1];
        let keys = || self.tables.iter().map(|table| table.keys()).sum::<u64>();
        let room = || older.iter().map(|table| table.shape.capacity()).sum::<u64>();
        !older.is_empty() && keys() * 4 <= room() * 3
    }

    /// Moves entries from the newest table to older ones, and drops it once it is empty.
    fn shrink(&mut self, mut budget: u32, resources: &mut dyn Resources) {
        while budget > 0 && self.is_oversized() {
            let (newest, older) = self.tables.split_last_mut().expect("never empty");
            while budget > 0 && newest.keys() > 0 {
                if let Some((address, copies)) = newest.take(self.cursor) {
                    let open = older.iter_mut().find(|table| table.is_open());
                    let open = open.expect("the older tables have a quarter to spare");
                    let address = open.shape.narrow(&newest.shape, &address);
                    open.adopt(&address, copies, self.spec.max_iterations);
                    budget = budget.saturating_sub(MOVE_COST);
                } else {
                    self.cursor =
                        if self.cursor + 1 == newest.shape.buckets() { 0 } else { self.cursor + 1 };
                    budget = budget.saturating_sub(u32::from(self.spec.bucket_size).div_ceil(4));
                }
            }
            if let Some(empty) = self.tables.pop_if(|table| table.keys() == 0) {
                let bytes = empty.footprint().taken;
                resources.discard(empty, bytes);
                self.tables.shrink_to_fit();
                self.cursor = 0;
            }
        }
    }
}

//! Deleting, and the shrinking that deletes pay for.

use fearless_simd::dispatch;

use super::shape::Seat;
use super::{Cuckoo, find};
use crate::filter::group::{Mask, PerItem, first, positions};
use crate::filter::{cpu, discard};

/// Shrinking is paid for in buckets scanned. Moving an entry costs about this many.
const MOVE_COST: u32 = 64;
/// Several times what it takes to empty a table before the next one is due.
const SHRINK_PER_DELETE: u32 = 512;
/// About half a millisecond.
const SHRINK_PER_COMPACT: u32 = 1 << 17;

impl Cuckoo {
    /// Removes one copy of each item from the newest table that has one.
    ///
    /// That copy may be a colliding item's. The deleted item's own copy then lies in the same
    /// table or an older one, where by nesting it stands for the other item too.
    pub fn delete(&mut self, items: &[&[u8]]) -> Mask {
        let (mut seats, mut removed) = (PerItem::new(), 0);
        dispatch!(cpu::level(), _ => {
            self.seat_each(items, &mut seats);
            // A delete only ever takes entries away, and this lookup warms the cache for it.
            let all = first(items.len());
            for item in positions(if all == 1 { 1 } else { find(&self.tables, &seats, all) }) {
                removed |= Mask::from(self.remove(&seats[item])) << item;
            }
        });
        removed
    }

    #[inline(always)]
    fn remove(&mut self, seat: &Seat) -> bool {
        for table in self.tables.iter_mut().rev() {
            let address = table.shape.locate(seat);
            if table.holds(&address) {
                table.remove(&address);
                self.items = self.items.saturating_sub(1);
                self.deletes = self.deletes.saturating_add(1);
                self.revision = self.revision.wrapping_add(1);
                self.shrink(SHRINK_PER_DELETE);
                return true;
            }
        }
        false
    }

    /// Does a larger step of shrinking than a delete does, and tells whether anything changed.
    pub fn compact(&mut self) -> bool {
        let changed = std::mem::take(&mut self.deletes) > 0 || self.is_oversized();
        self.shrink(SHRINK_PER_COMPACT);
        self.revision = self.revision.wrapping_add(changed.into());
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
    fn shrink(&mut self, mut budget: u32) {
        while budget > 0 && self.is_oversized() {
            let (newest, older) = self.tables.split_last_mut().expect("never empty");
            while budget > 0 && newest.keys() > 0 {
                if let Some((address, copies)) = newest.take(self.cursor) {
                    let target =
                        older.iter_mut().find(|table| table.is_open()).expect("a quarter is spare");
                    target.adopt(
                        &target.shape.narrow(&newest.shape, &address),
                        copies,
                        self.spec.max_iterations,
                    );
                    budget = budget.saturating_sub(MOVE_COST);
                } else {
                    self.cursor =
                        if self.cursor + 1 == newest.shape.buckets() { 0 } else { self.cursor + 1 };
                    budget = budget.saturating_sub(u32::from(self.spec.bucket_size).div_ceil(4));
                }
            }
            if let Some(empty) = self.tables.pop_if(|table| table.keys() == 0) {
                let bytes = empty.bytes();
                discard(empty, bytes);
                self.tables.shrink_to_fit();
                self.cursor = 0;
            }
        }
    }
}

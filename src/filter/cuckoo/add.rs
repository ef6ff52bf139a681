//! Adding to the chain of tables, and making it longer.

use fearless_simd::dispatch;

use super::shape::{Address, Locator};
use super::table::Table;
use super::{Cuckoo, MAX_TABLES, find};
use crate::filter::group::{Added, Mask, PerItem, first, first_of};
use crate::filter::storage::size_class;
use crate::filter::{Error, Expansion, Growth, Kernel, Layout, Request, Resources, Result};

/// What became of one item that needed more than a free slot.
enum Outcome {
    Stored,
    /// It was to be added only if absent.
    Known,
    /// It is still to be added: the table has just filled up.
    TableFilled,
    /// It is still to be added: all tables were full, and now there is another.
    Grown,
}

impl Cuckoo {
    /// Adds a copy of each item, except of those in `if_absent` that the filter holds.
    #[inline]
    pub(super) fn add_group(
        &mut self,
        items: &[&[u8]],
        if_absent: Mask,
        kernel: Kernel,
        resources: &mut dyn Resources,
    ) -> Added {
        let (mut locators, mut added) = (PerItem::new(), Added::default());
        dispatch!(kernel.0, _ => {
            self.locators_of(items, &mut locators);
            let mut pending = first(items.len());
            while pending != 0 {
                self.fill_one_table(&locators, &mut pending, if_absent, &mut added, resources);
            }
        });
        self.items = self.items.saturating_add(added.new.count_ones().into());
        added
    }

    /// Adds `pending` items in order to the oldest table with room until that is full, and takes
    /// them out of `pending`. If all are full, the newest still takes repeats, and a new item adds
    /// a table.
    #[inline(always)]
    fn fill_one_table(
        &mut self,
        locators: &[Locator],
        pending: &mut Mask,
        if_absent: Mask,
        added: &mut Added,
        resources: &mut dyn Resources,
    ) {
        let open = self.tables.iter().position(Table::is_open);
        let index = open.unwrap_or(self.tables.len() - 1);
        if *pending & if_absent != 0 && self.tables.len() > 1 {
            *pending &= !find(&self.tables, locators, *pending & if_absent);
        }
        let mut addresses = PerItem::new();
        self.tables[index].locate(locators, *pending, &mut addresses);
        self.tables[index].prefetch_counters(&addresses);
        self.tables[index].prefetch_moves(&addresses);

        // Runs of items that only need a free slot alternate with single items that need more.
        let (mut addresses, is_fixed) = (&addresses[..], self.is_fixed());
        loop {
            let run_length = self.tables[index].insert_run(addresses, is_fixed);
            let run = first_of(*pending, run_length);
            added.accept(run);
            *pending &= !run;

            let [address, later @ ..] = &addresses[run_length..] else { return };
            let item = pending.isolate_lowest_one();
            match self.store(index, open.is_some(), address, if_absent & item != 0, resources) {
                Ok(Outcome::Stored) => added.accept(item),
                Ok(Outcome::Known) => {}
                Ok(Outcome::TableFilled) => return,
                Ok(Outcome::Grown) => return added.note_growth(),
                Err(cause) => added.refuse(item, cause),
            }
            *pending &= !item;
            addresses = later;
        }
    }

    /// Adds one address to table `index`, which `was_open` when the address was worked out.
    #[inline(always)]
    fn store(
        &mut self,
        index: usize,
        was_open: bool,
        address: &Address,
        only_if_absent: bool,
        resources: &mut dyn Resources,
    ) -> Result<Outcome> {
        let table = &self.tables[index];
        if was_open && !table.is_open() {
            return Ok(Outcome::TableFilled);
        }
        let is_known = table.holds(address);
        if is_known && only_if_absent {
            return Ok(Outcome::Known);
        }
        if self.is_fixed() && !table.admits_when_fixed(address) {
            return Err(Error::Full);
        }
        if is_known {
            self.store_repeat(index, address, resources)?;
        } else if was_open {
            self.tables[index].insert(address, self.spec.max_iterations);
        } else {
            self.grow(resources)?;
            return Ok(Outcome::Grown);
        }
        Ok(Outcome::Stored)
    }

    #[inline(always)]
    fn is_fixed(&self) -> bool {
        self.spec.expansion == Expansion::Factor(0)
    }

    #[inline(always)]
    fn store_repeat(
        &mut self,
        index: usize,
        address: &Address,
        resources: &mut dyn Resources,
    ) -> Result<()> {
        if let Some(wanted) = self.tables[index].bytes_for_repeat() {
            resources.grant(Request::new(self.footprint().taken, size_class(wanted)))?;
            self.tables[index].make_room_for_repeat()?;
        }
        self.tables[index].repeat(address, 1);
        Ok(())
    }

    #[cold]
    fn grow(&mut self, resources: &mut dyn Resources) -> Result<()> {
        let tables = self.tables.len();
        if tables == MAX_TABLES {
            return Err(Error::CannotGrow);
        }
        let spent: f64 =
            self.tables.iter().map(|table| table.shape.error(table.shape.capacity())).sum();
        let unspent = self.spec.error - spent;
        let shape = self.tables[tables - 1].shape.next(self.spec.expansion, tables, unspent)?;
        let request = Request::new(self.footprint().taken, size_class(shape.bytes()));
        resources.grant(Request { growth: Growth::Table { tables }, ..request })?;
        let table = Table::new(shape)?;
        self.tables.reserve_exact(1);
        self.tables.push(table);
        self.cursor = 0;
        Ok(())
    }
}

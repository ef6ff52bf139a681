//! The scalable cuckoo filter: a chain of [nested](shape) tables that grows and shrinks.

mod counts;
mod delete;
mod shape;
mod slots;
mod stored;
mod table;
#[cfg(test)]
mod tests;

use fearless_simd::dispatch;

pub(super) use self::shape::Shape;
use self::shape::{Address, Seat};
use self::table::Table;
use super::forecast::{Forecast, Placement};
use super::group::{Added, Mask, PerItem, find_in, first};
use super::hash::Hash;
use super::summary::any_of;
use super::{
    Allowance, Buffer, CuckooSpec, CuckooSummary, Error, Expansion, Request, Result, Summary, cpu,
};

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
    /// Counts changes, so that a dump notices entries moving under it.
    revision: u64,
}

impl Cuckoo {
    pub fn new(spec: CuckooSpec, allowance: Allowance) -> Result<Self> {
        let shape = Shape::first(&spec)?;
        allowance(Request::new(0, shape.bytes()))?;
        Ok(Self {
            tables: vec![Table::new(shape)?],
            spec,
            items: 0,
            deletes: 0,
            cursor: 0,
            revision: 0,
        })
    }

    pub fn spec(&self) -> CuckooSpec {
        self.spec
    }

    #[inline(always)]
    fn seat(&self, item: &[u8]) -> Seat {
        self.tables[0].shape.seat(Hash::of(item, self.spec.seed))
    }

    #[inline(always)]
    fn seat_each(&self, items: &[&[u8]], seats: &mut PerItem<Seat>) {
        let (mut hashes, shape) = (PerItem::new(), self.tables[0].shape);
        Hash::each(items, self.spec.seed, &mut hashes);
        for &hash in &hashes {
            seats.push(shape.seat(hash));
        }
    }

    // These are dispatched for the shifts and bit counts that come with the vector instructions.

    pub fn contains(&self, items: &[&[u8]]) -> Mask {
        dispatch!(cpu::level(), _ => {
            if let [item] = items {
                return find(&self.tables, &[self.seat(item)], 1);
            }
            let mut seats = PerItem::new();
            self.seat_each(items, &mut seats);
            find(&self.tables, &seats, first(items.len()))
        })
    }

    pub fn copies(&self, item: &[u8]) -> u64 {
        dispatch!(cpu::level(), _ => {
            let (seat, mut copies) = (self.seat(item), 0_u64);
            for table in &self.tables {
                let address = table.shape.locate(&seat);
                if table.holds(&address) {
                    copies = copies.saturating_add(table.count(&address));
                }
            }
            copies
        })
    }

    /// Adds a copy of each item, except of those in `if_absent` that the filter holds.
    pub fn add(&mut self, items: &[&[u8]], if_absent: Mask, allowance: Allowance) -> Added {
        let (mut seats, mut added) = (PerItem::new(), Added::default());
        dispatch!(cpu::level(), _ => {
            self.seat_each(items, &mut seats);
            let mut pending = first(items.len());
            while pending != 0 {
                pending = self.fill(&seats, pending, if_absent, &mut added, allowance);
            }
        });
        let stored = u64::from(added.new.count_ones());
        self.items = self.items.saturating_add(stored);
        self.revision = self.revision.wrapping_add(stored);
        added
    }

    /// Adds `pending` items in order to the oldest open table, and returns those that are left once
    /// another table is due. With none open, the newest still counts repeats.
    #[inline(always)]
    fn fill(
        &mut self,
        seats: &[Seat],
        mut pending: Mask,
        if_absent: Mask,
        added: &mut Added,
        allowance: Allowance,
    ) -> Mask {
        let open = self.tables.iter().position(Table::is_open);
        let index = open.unwrap_or(self.tables.len() - 1);
        if pending & if_absent != 0 && self.tables.len() > 1 {
            pending &= !find(&self.tables, seats, pending & if_absent);
        }
        let mut addresses = PerItem::new();
        self.tables[index].locate(seats, pending, &mut addresses);
        self.tables[index].prefetch_counters(&addresses);
        self.tables[index].prefetch_moves(&addresses);
        let is_fixed = self.spec.expansion == Expansion::Factor(0);
        let mut addresses = &addresses[..];
        loop {
            let count = self.tables[index].insert_run(addresses, is_fixed);
            let rest = (0..count).fold(pending, |rest, _| rest & (rest - 1));
            added.accept(std::mem::replace(&mut pending, rest) ^ rest);
            let [address, later @ ..] = &addresses[count..] else { break };
            addresses = later;

            let (table, item) = (&mut self.tables[index], pending & pending.wrapping_neg());
            let known = table.holds(address);
            if open.is_some() && !table.is_open() {
                break;
            } else if known && if_absent & item != 0 {
            } else if is_fixed && !table.admits_when_fixed(address) {
                added.refuse(item, Error::Full);
            } else if known {
                match self.store_repeat(index, address, allowance) {
                    Ok(()) => added.accept(item),
                    Err(cause) => added.refuse(item, cause),
                }
            } else if open.is_some() {
                table.insert(address, self.spec.max_iterations);
                added.accept(item);
            } else if let Err(cause) = self.grow(allowance) {
                added.refuse(item, cause);
            } else {
                added.growths += 1;
                break;
            }
            pending ^= item;
        }
        pending
    }

    #[inline(always)]
    fn store_repeat(
        &mut self,
        index: usize,
        address: &Address,
        allowance: Allowance,
    ) -> Result<()> {
        if let Some(wanted) = self.tables[index].bytes_for_repeat() {
            allowance(Request::new(self.heap_bytes(), wanted))?;
            self.tables[index].make_room_for_repeat()?;
        }
        self.tables[index].repeat(address, 1);
        Ok(())
    }

    #[cold]
    fn grow(&mut self, allowance: Allowance) -> Result<()> {
        let tables = self.tables.len();
        if tables == MAX_TABLES {
            return Err(Error::CannotGrow);
        }
        let spent: f64 =
            self.tables.iter().map(|table| table.shape.error(table.shape.capacity())).sum();
        let shape = self.tables[tables - 1].shape.next(
            self.spec.expansion,
            tables,
            self.spec.error - spent,
        )?;
        allowance(Request { tables, ..Request::new(self.heap_bytes(), shape.bytes()) })?;
        let table = Table::new(shape)?;
        self.tables.reserve_exact(1);
        self.tables.push(table);
        self.cursor = 0;
        Ok(())
    }

    #[inline]
    pub(super) fn forecast(&self) -> Option<Forecast> {
        let newest = self.tables.last()?;
        let placement = || Placement::Cuckoo { seed: self.spec.seed, shape: newest.shape };
        Forecast::of(newest.buffers().next()?, placement)
    }

    pub fn count(&self) -> u64 {
        self.items
    }

    pub fn heap_bytes(&self) -> u64 {
        size_of::<Self>() as u64 + self.tables.iter().map(Table::bytes).sum::<u64>()
    }

    pub fn buffers(&self) -> impl Iterator<Item = &Buffer> {
        self.tables.iter().flat_map(Table::buffers)
    }

    pub fn buffers_mut(&mut self) -> impl Iterator<Item = &mut Buffer> {
        self.tables.iter_mut().flat_map(Table::buffers_mut)
    }

    pub fn estimated_error(&self) -> f64 {
        any_of(self.tables.iter().map(|table| table.shape.error(table.keys())))
    }

    pub fn summary(&self) -> Summary {
        let CuckooSpec { error, bucket_size, max_iterations, expansion, seed, .. } = self.spec;
        let buckets = self.tables[0].shape.buckets();
        Summary {
            error: Some(error),
            items: self.items,
            expansion: expansion.factor().into(),
            seed: Some(seed),
            cuckoo: Some(CuckooSummary {
                buckets,
                bucket_size,
                max_iterations,
                deletes: self.deletes,
            }),
            ..Summary::of(self.tables.iter().map(Table::summary))
        }
    }
}

/// The `candidates` that any of `tables` holds.
#[inline(always)]
fn find(tables: &[Table], seats: &[Seat], candidates: Mask) -> Mask {
    if let [seat] = seats {
        // Branching lets the processor run ahead into the next table; a mask would not.
        for table in tables.iter().rev() {
            if table.holds(&table.shape.locate(seat)) {
                return 1;
            }
        }
        return 0;
    }
    find_in(
        tables,
        candidates,
        #[inline(always)]
        |table, candidates| table.sieve(seats, candidates),
    )
}

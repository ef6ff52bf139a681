//! One fixed-size cuckoo table.
//!
//! Each address is stored once, in a slot or else in the stash. Further copies are only counted,
//! so repeats never crowd the buckets: in a map while they are rare, and in four more bits a
//! slot once they are common.

use super::counts::Counts;
use super::shape::{Address, Locator, MAX_SLOTS, Shape};
use super::slots::{EMPTY, Slots};
use crate::filter::group::{Mask, PerItem, positions};
use crate::filter::storage::Region;
use crate::filter::{Footprint, LayerSummary, Mover, Part, Reader, Result, Writer, ensure};

/// Stored format: the bits of a slot's counter, which takes up to 15 extra copies.
const COUNTER_WIDTH: u8 = 4;
const COUNTER_MAX: u64 = (1 << COUNTER_WIDTH) - 1;
/// The map of repeats asks for memory in steps of this many entries.
const REPEATS_PER_REQUEST: u64 = 1024;

pub struct Table {
    pub shape: Shape,
    pub(super) slots: Slots,
    /// Slots in use.
    pub(super) occupied: u64,
    /// Addresses for which no slot could be freed, with their copies. Nearly always empty.
    pub(super) stash: Counts,
    /// Extra copies of the address in each slot.
    counters: Option<Slots>,
    /// Extra copies that no counter takes.
    repeats: Counts,
}

impl Table {
    pub fn new(shape: Shape) -> Result<Self> {
        Ok(Self {
            shape,
            occupied: 0,
            slots: Slots::zeroed(shape.slots(), shape.width, shape.bucket_size)?,
            stash: Counts::new(&shape),
            counters: None,
            repeats: Counts::new(&shape),
        })
    }

    /// Distinct addresses stored.
    #[inline(always)]
    pub fn keys(&self) -> u64 {
        self.occupied + self.stash.len()
    }

    /// Whether it has room for another address.
    #[inline(always)]
    pub fn is_open(&self) -> bool {
        self.keys() < self.shape.capacity()
    }

    /// The entries in the stash and the map of repeats, each of which takes memory of its own.
    #[inline(always)]
    pub fn mapped_counts(&self) -> [u64; 2] {
        [self.stash.len(), self.repeats.len()]
    }

    /// Whether the table takes `address`, in a filter that cannot grow. The map of repeats counts
    /// against the capacity, so that any delete from a table that has just filled up makes room.
    pub fn admits_when_fixed(&self, address: &Address) -> bool {
        self.keys() + self.repeats.len() < self.shape.capacity() || self.count(address) > 1
    }

    /// Appends the address of each of `items`, and starts loading its buckets.
    #[inline(always)]
    pub fn locate(&self, locators: &[Locator], items: Mask, addresses: &mut PerItem<Address>) {
        let prefetches = locators.len() > 1 && self.slots.data.outgrows_cache();
        let (shape, slots) = (self.shape, self.slots.data.region());
        for item in positions(items) {
            let address = shape.locate(&locators[item]);
            if prefetches {
                shape.prefetch(slots, address.buckets);
            }
            addresses.push(address);
        }
    }

    /// The `candidates` that this table holds.
    #[inline(always)]
    pub fn find(&self, locators: &[Locator], candidates: Mask) -> Mask {
        let mut addresses = PerItem::new();
        self.locate(locators, candidates, &mut addresses);
        let mut held = 0;
        for (address, item) in addresses.iter().zip(positions(candidates)) {
            held |= Mask::from(self.holds(address)) << item;
        }
        held
    }

    /// Starts loading the counters that repeats of `addresses` would raise.
    #[inline(always)]
    pub fn prefetch_counters(&self, addresses: &[Address]) {
        if let Some(counters) = &self.counters {
            let shape = Shape { width: COUNTER_WIDTH, ..self.shape };
            for address in addresses {
                shape.prefetch(counters.data.region(), address.buckets);
            }
        }
    }

    #[inline(always)]
    pub fn holds(&self, address: &Address) -> bool {
        let in_slot = self.slots.either_holds(address.buckets, address.fingerprint);
        in_slot | (!self.stash.is_empty() && self.stash.get(address.key()) > 0)
    }

    #[inline(always)]
    fn slot_of(&self, address: &Address) -> Option<u64> {
        self.slots.earliest(address.buckets, address.fingerprint)
    }

    fn counter(&self, slot: u64) -> u64 {
        self.counters.as_ref().map_or(0, |counters| counters.get(slot))
    }

    #[inline(always)]
    pub fn count(&self, address: &Address) -> u64 {
        let stored = match self.slot_of(address) {
            Some(slot) => 1 + self.counter(slot),
            None => self.stash.get(address.key()),
        };
        if stored == 0 { 0 } else { stored.saturating_add(self.repeats.get(address.key())) }
    }

    /// Stored format: whether there are far more repeats than collisions of distinct items would
    /// explain.
    fn needs_counters(&self) -> bool {
        self.counters.is_none() && self.repeats.len() >= (self.shape.capacity() / 128).max(16)
    }

    /// The memory to ask for, if any, before counting one more repeat.
    pub fn bytes_for_repeat(&self) -> Option<u64> {
        if self.needs_counters() {
            return Some(Slots::bytes_for(self.shape.slots(), COUNTER_WIDTH));
        }
        let starts_step = (self.repeats.len() + 1).is_multiple_of(REPEATS_PER_REQUEST);
        starts_step.then_some(Counts::footprint_for(REPEATS_PER_REQUEST).taken)
    }

    pub fn make_room_for_repeat(&mut self) -> Result<()> {
        if self.needs_counters() {
            self.counters =
                Some(Slots::zeroed(self.shape.slots(), COUNTER_WIDTH, self.shape.bucket_size)?);
        }
        Ok(())
    }

    /// Takes over `copies` of an address from a table that is being emptied.
    pub fn adopt(&mut self, address: &Address, mut copies: u64, max_iterations: u16) {
        // Only damaged data narrows to this, and it would never match an item.
        if address.fingerprint == EMPTY {
            return;
        }
        if !self.holds(address) {
            self.insert(address, max_iterations);
            copies -= 1;
        }
        if copies > 0 {
            // Without counters the map takes the copies, so nothing is lost if this fails.
            let _ = self.make_room_for_repeat();
            self.repeat(address, copies);
        }
    }

    /// Counts more `copies` of an address that the table holds.
    #[inline(always)]
    pub fn repeat(&mut self, address: &Address, mut copies: u64) {
        if let (Some(slot), Some(counters)) = (self.slot_of(address), &mut self.counters) {
            let counted = counters.get(slot);
            let taken = copies.min(COUNTER_MAX - counted);
            counters.replace(slot, counted + taken);
            copies -= taken;
        }
        self.repeats.add(address.key(), copies);
    }

    /// Stores an address that the table does not hold. This cannot fail, and uses no randomness.
    #[inline(always)]
    pub fn insert(&mut self, address: &Address, max_iterations: u16) {
        if self.slots.put(address.buckets, address.fingerprint) {
            self.occupied += 1;
        } else {
            self.displace(address, max_iterations);
        }
    }

    /// Inserts addresses while each is new, has a free slot and is sure to be admitted, and returns
    /// how many. This is most adds, in a loop that calls nothing.
    #[inline(always)]
    pub fn insert_run(&mut self, addresses: &[Address], is_fixed: bool) -> usize {
        let reserved = if is_fixed { self.repeats.len() } else { 0 };
        let room = self.shape.capacity().saturating_sub(self.keys() + reserved);
        let mut slots = self.slots.in_registers();
        if !slots.is_one_word() || !self.stash.is_empty() {
            return 0;
        }
        let mut count = 0;
        for &Address { buckets, fingerprint } in addresses.iter().take(room as usize) {
            if slots.either_holds(buckets, fingerprint) || !slots.put(buckets, fingerprint) {
                break;
            }
            count += 1;
        }
        self.occupied += count as u64;
        count
    }

    /// Puts a fingerprint and its counter into `slot`, and returns those that were there.
    #[inline(always)]
    pub(super) fn exchange(&mut self, slot: u64, (fingerprint, extra): (u64, u64)) -> (u64, u64) {
        let counter = self.counters.as_mut().map_or(0, |counters| counters.replace(slot, extra));
        (self.slots.replace(slot, fingerprint), counter)
    }

    #[inline(always)]
    fn vacate(&mut self, slot: u64) -> (u64, u64) {
        self.occupied = self.occupied.saturating_sub(1);
        self.exchange(slot, (EMPTY, 0))
    }

    /// Removes one copy of an address that the table holds.
    #[inline(always)]
    pub fn remove(&mut self, address: &Address) {
        let slot = self.slot_of(address);
        if let (Some(slot), Some(counters)) = (slot, &mut self.counters)
            && let Some(fewer) = counters.get(slot).checked_sub(1)
        {
            counters.replace(slot, fewer);
        } else if !self.repeats.decrement(address.key()) {
            match slot {
                Some(slot) => _ = self.vacate(slot),
                None => _ = self.stash.decrement(address.key()),
            }
        }
    }

    /// Takes out a stashed address, or else one from `bucket`, with all its copies.
    pub fn take(&mut self, bucket: u64) -> Option<(Address, u64)> {
        let ((bucket, fingerprint), copies) = self.stash.pop().or_else(|| {
            let mut slots = self.slots.first_of(bucket)..self.slots.first_of(bucket + 1);
            let slot = slots.find(|&slot| self.slots.get(slot) != EMPTY)?;
            let (fingerprint, extra) = self.vacate(slot);
            Some(((bucket, fingerprint), 1 + extra))
        })?;
        let address = self.shape.address(bucket, fingerprint);
        Some((address, copies.saturating_add(self.repeats.remove(address.key()))))
    }

    /// The shape and place of the slots, if they are too large for the cache.
    pub fn large_slots(&self) -> Option<(Shape, Region)> {
        self.slots.data.outgrows_cache().then(|| (self.shape, self.slots.data.region()))
    }

    pub fn footprint(&self) -> Footprint {
        let counters = self.counters.as_ref().map(|counters| counters.data.footprint());
        let maps = self.stash.footprint() + self.repeats.footprint();
        self.slots.data.footprint() + counters.unwrap_or_default() + maps
    }

    pub fn relocate(&mut self, mover: &mut impl Mover) {
        self.slots.data.relocate(mover);
        if let Some(counters) = &mut self.counters {
            counters.data.relocate(mover);
        }
    }

    pub fn parts(&self) -> impl Iterator<Item = &dyn Part> {
        let slots = std::iter::once(&self.slots).chain(&self.counters);
        slots.map(|slots| slots as &dyn Part).chain([&self.stash as _, &self.repeats as _])
    }

    pub fn parts_mut(&mut self) -> impl Iterator<Item = &mut dyn Part> {
        let slots = std::iter::once(&mut self.slots).chain(&mut self.counters);
        slots
            .map(|slots| slots as &mut dyn Part)
            .chain([&mut self.stash as _, &mut self.repeats as _])
    }

    pub fn finish_loading(&mut self) {
        self.occupied = self.slots.take_tally().unwrap_or(self.occupied);
    }

    #[cfg(test)]
    pub fn occupied_slots(&self) -> [u64; 2] {
        [self.occupied, self.slots.occupied_in(0..self.shape.buckets())]
    }

    pub fn summary(&self) -> LayerSummary {
        LayerSummary {
            bytes: self.footprint().asked,
            capacity: self.shape.capacity(),
            items: self.keys(),
            bits_per_item: self.shape.width.into(),
        }
    }

    pub fn encode(&self, out: &mut Writer) {
        out.u64(self.shape.scale)
            .u8(self.shape.width)
            .u64(self.occupied)
            .flag(self.counters.is_some());
        self.stash.encode(out);
        self.repeats.encode(out);
    }

    /// Reads the table that follows one of shape `older`. If it `recounts`, the slots that arrive
    /// decide how many are occupied, and not the header.
    pub fn decode(input: &mut Reader, older: &Shape, recounts: bool) -> Result<Self> {
        let shape = Shape { scale: input.u64()?, width: input.u8()?, ..*older };
        let nested = shape.scale.is_multiple_of(older.scale) && shape.width >= older.width;
        ensure(nested && shape.is_valid(), "bad table shape")?;
        let (occupied, has_counters) = (input.u64()?, input.flag()?);
        ensure(occupied <= MAX_SLOTS, "bad item count")?;
        let (stash, repeats) = (Counts::decode(input, &shape)?, Counts::decode(input, &shape)?);
        let mut slots_of = |width| {
            let data = input.buffer(Slots::bytes_for(shape.slots(), width))?;
            Ok(Slots::over(data, width, shape.bucket_size))
        };
        let mut slots = slots_of(shape.width)?;
        if recounts {
            slots.start_tally(shape.buckets());
        }
        let counters = has_counters.then(|| slots_of(COUNTER_WIDTH)).transpose()?;
        Ok(Self { shape, slots, occupied, stash, counters, repeats })
    }
}

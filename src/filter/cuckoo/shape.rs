//! The size of each table, and where an item lies in it.
//!
//! Tables are *nested*: a newer table's buckets reduce to an older one's modulo its size, and its
//! fingerprints extend the older ones. Items that collide in a newer table therefore collide in
//! every older one, which is what makes deleting and shrinking safe.

use super::slots::{MAX_WIDTH, Slots};
use crate::filter::hash::{Hash, mix, scale};
use crate::filter::storage::Region;
use crate::filter::{CuckooSpec, Error, Expansion, Result};

/// Stored format: narrower fingerprints would collide so often that counting the collisions ate the
/// saving.
const MIN_WIDTH: u8 = 12;
/// Stored format: the place of an item in a grown table draws on 32 bits of hash.
const MAX_SCALE: u64 = u32::MAX as u64;
/// No table can be allocated that has more, and arithmetic on its bits cannot overflow.
pub const MAX_SLOTS: u64 = 1 << 48;

#[derive(Clone, Copy, Debug)]
pub struct Shape {
    /// Buckets in the first table. Even, so that an item's two buckets always differ.
    pub base_buckets: u64,
    pub base_capacity: u64,
    /// How many times larger than the first table this one is.
    pub scale: u64,
    pub base_width: u8,
    pub width: u8,
    pub bucket_size: u8,
}

/// What an item's hash decides once for all tables of a filter.
#[derive(Clone, Copy)]
pub struct Locator {
    /// The item's first bucket.
    bucket: Place,
    /// The sum of its two buckets, modulo the size of the table. Subtracting either gives the
    /// other.
    sum: Place,
    /// Each table takes as many of the top bits as it has room for.
    fingerprint: u64,
}

/// A bucket number for tables of any size. A larger table is like several copies of the first one
/// laid end to end: `base` counts within a copy, and `copy` modulo their number chooses one.
#[derive(Clone, Copy)]
struct Place {
    base: u64,
    copy: u32,
}

/// A fingerprint and the two buckets where it may lie.
#[derive(Clone, Copy)]
pub struct Address {
    pub buckets: [u64; 2],
    pub fingerprint: u64,
}

/// An address in a form that does not depend on the order of its buckets.
pub type Key = (u64, u64);

impl Address {
    pub fn key(&self) -> Key {
        (self.buckets[0].min(self.buckets[1]), self.fingerprint)
    }
}

/// Stored format: the load that a table reaches, in simulation, before displacing residents starts
/// to fail. The default stops short of its 94%, since the last adds before that are by far the
/// slowest.
fn target_load(bucket_size: u8, max_iterations: u16) -> f64 {
    let by_iterations = match bucket_size {
        0..=1 => [0.03, 0.25, 0.40, 0.45],
        2 => [0.35, 0.60, 0.78, 0.85],
        3 => [0.55, 0.78, 0.88, 0.92],
        4..=7 => [0.68, 0.85, 0.92, 0.925],
        8.. => [0.80, 0.92, 0.95, 0.96],
    };
    by_iterations[[5, 20, 100].partition_point(|&step| step <= max_iterations)]
}

impl Shape {
    /// The first table. One that may be followed by others leaves them half the error rate.
    pub fn first(spec: &CuckooSpec) -> Result<Self> {
        let per_pair =
            2.0 * f64::from(spec.bucket_size) * target_load(spec.bucket_size, spec.max_iterations);
        let base_buckets = 2 * (spec.capacity as f64 / per_pair).ceil() as u64;
        let share = if spec.expansion.factor() == 0 { 1.0 } else { 0.5 };
        let with_width = |width| Self {
            base_buckets,
            base_capacity: spec.capacity,
            scale: 1,
            base_width: width,
            width,
            bucket_size: spec.bucket_size,
        };
        narrowest((MIN_WIDTH..=MAX_WIDTH).step_by(4).map(with_width), spec.error * share)
    }

    /// The table to follow this one, the last of `tables`, given the error rate still `unspent`.
    pub fn next(&self, expansion: Expansion, tables: usize, unspent: f64) -> Result<Self> {
        // Stored format: these ratios, and the part of the error rate that each table takes.
        let ratio = match expansion {
            Expansion::Auto if self.capacity() < 500_000 => 4,
            // Lookups visit every table, so even EXPANSION 1 has to double now and then.
            Expansion::Factor(1) if tables.is_multiple_of(8) => 2,
            _ => expansion.factor(),
        };
        let scale = self.scale * u64::from(ratio);
        let widths = (self.width..=MAX_WIDTH).step_by(4);
        narrowest(widths.map(|width| Self { scale, width, ..*self }), unspent / 32.0)
    }

    pub fn is_valid(&self) -> bool {
        let slots = [self.scale, self.bucket_size.into()]
            .into_iter()
            .try_fold(self.base_buckets, u64::checked_mul);
        slots.is_some_and(|slots| (1..=MAX_SLOTS).contains(&slots))
            && self.base_buckets.is_multiple_of(2)
            && self.scale <= MAX_SCALE
            && (1..=self.base_buckets * u64::from(self.bucket_size)).contains(&self.base_capacity)
            && (2..=self.width).contains(&self.base_width)
            && self.width <= MAX_WIDTH
    }

    #[inline(always)]
    pub fn buckets(&self) -> u64 {
        self.base_buckets * self.scale
    }

    pub fn slots(&self) -> u64 {
        self.buckets() * u64::from(self.bucket_size)
    }

    pub fn bytes(&self) -> u64 {
        Slots::bytes_for(self.slots(), self.width)
    }

    #[inline(always)]
    pub fn capacity(&self) -> u64 {
        self.base_capacity * self.scale
    }

    /// An upper bound on the rate of false positives with `keys` distinct entries.
    pub fn error(&self, keys: u64) -> f64 {
        let fingerprints = ((1_u64 << self.base_width) - 1) << self.extra_bits();
        (2.0 * keys as f64 / (self.buckets() as f64 * fingerprints as f64)).min(1.0)
    }

    #[inline(always)]
    fn extra_bits(&self) -> u32 {
        u32::from(self.width - self.base_width)
    }

    #[inline(always)]
    fn place(&self, hash: u64) -> Place {
        Place { base: scale(hash, self.base_buckets), copy: hash as u32 }
    }

    /// An item's two buckets add up to an odd number that depends on its fingerprint in the first
    /// table alone, so either leads to the other and nesting holds.
    #[inline(always)]
    fn sum_for(&self, base_fingerprint: u64) -> Place {
        let place = self.place(mix(base_fingerprint));
        Place { base: place.base | 1, ..place }
    }

    /// Any table of a filter gives the same locator.
    #[inline(always)]
    pub fn locator(&self, hash: Hash) -> Locator {
        // Never 0, which marks an empty slot.
        let base = 1 + scale(hash.mark, (1 << self.base_width) - 1);
        // Later tables add bits from the other end of the hash, which `base` does not depend on.
        let fingerprint =
            (base << (64 - self.base_width)) | (hash.mark.swap_bytes() >> self.base_width);
        Locator { bucket: self.place(hash.place), sum: self.sum_for(base), fingerprint }
    }

    /// The bucket of this table that a place stands for.
    #[inline(always)]
    fn resolve(&self, Place { base, copy }: Place) -> u64 {
        let scale = self.scale as u32;
        let copy = if scale.is_power_of_two() { copy & (scale - 1) } else { copy % scale };
        base + self.base_buckets * u64::from(copy)
    }

    /// The address with `bucket`, and the bucket that makes up `sum` with it.
    #[inline(always)]
    fn pair(&self, bucket: u64, sum: Place, fingerprint: u64) -> Address {
        let sum = self.resolve(sum);
        let wrap = std::hint::select_unpredictable(sum < bucket, self.buckets(), 0);
        Address { buckets: [bucket, sum + wrap - bucket], fingerprint }
    }

    #[inline(always)]
    pub fn locate(&self, locator: &Locator) -> Address {
        self.pair(
            self.resolve(locator.bucket),
            locator.sum,
            locator.fingerprint >> (64 - self.width),
        )
    }

    /// The address of a fingerprint that lies in `bucket`.
    #[inline(always)]
    pub fn address(&self, bucket: u64, fingerprint: u64) -> Address {
        self.pair(bucket, self.sum_for(fingerprint >> self.extra_bits()), fingerprint)
    }

    /// Starts loading `buckets` from the `slots` of a table of this shape.
    #[inline(always)]
    pub fn prefetch<const N: usize>(&self, slots: Region, buckets: [u64; N]) {
        for bucket in buckets {
            let byte = (bucket * u64::from(self.bucket_size) * u64::from(self.width) / 8) as usize;
            slots.prefetch(byte);
            // The word that is read may reach into the next cache line.
            slots.prefetch(byte + 7);
        }
    }

    /// Where the items at `address` of the `newer` table lie in this one.
    pub fn narrow(&self, newer: &Self, address: &Address) -> Address {
        self.address(
            address.buckets[0] % self.buckets(),
            address.fingerprint >> (newer.width - self.width),
        )
    }
}

/// The first of `shapes` that keeps `error` when it is full.
fn narrowest(shapes: impl Iterator<Item = Shape>, error: f64) -> Result<Shape> {
    let mut valid = shapes.filter(Shape::is_valid);
    valid.find(|shape| shape.error(shape.capacity()) <= error).ok_or(Error::CannotGrow)
}

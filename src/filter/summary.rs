//! What any filter can say about itself.

use super::{Bounds, ShortList};

/// A description of a filter. Making one reads no bits or slots.
#[derive(Clone, Debug, Default)]
pub struct Summary {
    /// The form that the filter has at present.
    pub encoding: Encoding,
    /// The promised error rate. RedisBloom's cuckoo layout promises none.
    pub error: Option<f64>,
    /// Items that the filter takes before it next grows, counting those it holds.
    pub capacity: u64,
    /// Items held.
    pub items: u64,
    /// The growth factor; 0 if the filter cannot grow.
    pub expansion: u64,
    /// The hash seed of a native filter.
    pub seed: Option<u64>,
    /// The length of the window in seconds.
    pub window: Option<u64>,
    /// What only a filter with a range has. Its `layers` are those for the other items.
    pub range: Option<RangeSummary>,
    /// What only cuckoo filters have.
    pub cuckoo: Option<CuckooSummary>,
    /// Oldest first.
    pub layers: ShortList<LayerSummary>,
}

/// The form of a filter's memory.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Encoding {
    /// The hashes of a few items.
    List,
    /// Bit arrays.
    #[default]
    Layers,
    /// A Bloom filter for each quarter of a window.
    Window,
    /// A bit for each integer of a range, and a Bloom filter for other items.
    Range,
    /// Cuckoo tables.
    Tables,
    /// A paged table.
    Pages,
}

/// A description of one layer or table.
#[derive(Clone, Copy, Debug)]
pub struct LayerSummary {
    /// The size of its bits or slots.
    pub bytes: u64,
    /// Items that it is sized for.
    pub capacity: u64,
    /// Distinct items that it holds.
    pub items: u64,
    /// Bits that each item sets, or the width of a fingerprint.
    pub bits_per_item: u32,
}

/// The range's part of a [`Summary`].
#[derive(Clone, Copy, Debug)]
pub struct RangeSummary {
    /// The integers that have a bit.
    pub bounds: Bounds,
    /// How many of them are held.
    pub items: u64,
    /// The highest that is held.
    pub top: Option<i64>,
}

/// The cuckoo-only part of a [`Summary`].
#[derive(Clone, Copy, Debug, Default)]
pub struct CuckooSummary {
    /// Buckets in the first table.
    pub buckets: u64,
    /// Slots in a bucket.
    pub bucket_size: u8,
    /// How many residents one add may displace.
    pub max_iterations: u16,
    /// Deletions since the last compaction.
    pub deletes: u64,
}

impl Summary {
    /// A summary whose capacity and items are the sums over `layers`.
    pub(super) fn of(layers: impl Iterator<Item = LayerSummary>) -> Self {
        let layers: ShortList<_> = layers.collect();
        let total =
            |field: fn(&LayerSummary) -> u64| layers.iter().map(field).fold(0, u64::saturating_add);
        Self {
            capacity: total(|layer| layer.capacity),
            items: total(|layer| layer.items),
            layers,
            ..Self::default()
        }
    }
}

/// The chance that some layer answers yes, given the chance for each.
pub(super) fn any_of(errors: impl Iterator<Item = f64>) -> f64 {
    errors.fold(0.0, |any, error| any + (1.0 - any) * error)
}

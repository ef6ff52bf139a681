//! Everything that determines a new filter. Equal specs give equal bytes on every platform.

use super::Bounds;

/// The largest capacity that can be asked for.
pub const MAX_CAPACITY: u64 = 1 << 40;
/// The largest growth factor.
pub const MAX_EXPANSION: u16 = 32768;
/// The smallest error rate that 56-bit fingerprints can keep through any growth.
pub const MIN_CUCKOO_ERROR: f64 = 1e-12;
/// The smallest error rate that a paged table's widest slots can keep.
pub const MIN_PAGED_ERROR: f64 = 2e-7;
/// The longest window, about a century.
pub const MAX_WINDOW_SECONDS: u64 = u32::MAX as u64;

/// Whether `rate` lies strictly between 0 and 1.
pub fn is_error_rate(rate: f64) -> bool {
    rate > 0.0 && rate < 1.0
}

/// The two kinds of filter that users know.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    /// Adds and looks up.
    Bloom,
    /// Also deletes and counts.
    Cuckoo,
}

impl Family {
    /// The one of two values that applies to this family.
    #[inline]
    pub fn pick<T>(self, for_bloom: T, for_cuckoo: T) -> T {
        match self {
            Self::Bloom => for_bloom,
            Self::Cuckoo => for_cuckoo,
        }
    }
}

/// A filter to create.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Spec {
    /// A scalable Bloom filter.
    Bloom(BloomSpec),
    /// A Bloom filter that forgets.
    Window(WindowSpec),
    /// A Bloom filter with exact bits for a range of integers.
    Range(RangeSpec),
    /// A chain of cuckoo tables.
    Cuckoo(CuckooSpec),
    /// A paged table.
    Paged(PagedSpec),
    /// A Bloom filter as RedisBloom would lay it out. The seed and sizing are unused.
    ImportedBloom(BloomSpec),
    /// A cuckoo filter as RedisBloom would lay it out. The seed and error rate are unused.
    ImportedCuckoo(CuckooSpec),
}

/// The rules by which a Bloom filter sizes its layers. A filter keeps its rules for good, since
/// every copy of it must grow alike. Stored format: the numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sizing {
    /// Those of format 1. Its small filters that cannot grow pass their rate for a tenth of seeds.
    Format1 = 0,
    /// For a capacity that the user chose, and so will probably keep to.
    Reserved = 1,
    /// For a small first capacity that says nothing of the items to come.
    Unreserved = 2,
    /// For one quarter of a window.
    Quarter = 3,
}

/// The parameters of a Bloom filter.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct BloomSpec {
    /// Items in the first layer, from 1 to [`MAX_CAPACITY`].
    pub capacity: u64,
    /// The upper bound on false positives.
    pub error: f64,
    /// The ratio between layers' capacities; 0 forbids growth.
    pub expansion: u16,
    /// The hash seed.
    pub seed: u64,
    /// How layers are sized.
    pub sizing: Sizing,
}

impl BloomSpec {
    /// RedisBloom's defaults, which are also ours.
    pub const DEFAULT: Self =
        Self { capacity: 100, error: 0.01, expansion: 2, seed: 0, sizing: Sizing::Reserved };

    /// What an add to a missing key creates.
    pub const UNRESERVED: Self = Self { sizing: Sizing::Unreserved, ..Self::DEFAULT };

    /// Whether [`Sizing::Unreserved`] suits these parameters.
    pub fn suits_unreserved_sizing(&self) -> bool {
        self.capacity <= 1024 && self.expansion >= 2
    }
}

/// The parameters of a window.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct WindowSpec {
    /// Its capacity is items per window, and it must be able to grow.
    pub bloom: BloomSpec,
    /// How long an item is remembered, at least 1.
    pub seconds: u32,
    /// Whether each add of an item renews it. Otherwise it is remembered from its first add.
    pub refreshes: bool,
    /// For how many seconds after its latest add the owner keeps the window; 0 for no such rule.
    pub idle_seconds: u32,
}

/// The parameters of a Bloom filter with a range.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RangeSpec {
    /// The integers that get a bit each.
    pub bounds: Bounds,
    /// The filter for all other items.
    pub others: BloomSpec,
}

/// The parameters of a paged table.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PagedSpec {
    /// The upper bound on false positives, at least [`MIN_PAGED_ERROR`].
    pub error: f64,
    /// The hash seed.
    pub seed: u64,
}

/// The parameters of a cuckoo filter.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CuckooSpec {
    /// Distinct items in the first table, from 1 to [`MAX_CAPACITY`].
    pub capacity: u64,
    /// The upper bound on false positives, at least [`MIN_CUCKOO_ERROR`].
    pub error: f64,
    /// Slots in a bucket, at least 1.
    pub bucket_size: u8,
    /// How many residents one add may displace, at least 1.
    pub max_iterations: u16,
    /// How the filter grows.
    pub expansion: Expansion,
    /// The hash seed.
    pub seed: u64,
}

impl CuckooSpec {
    /// The defaults of native filters.
    pub const DEFAULT: Self = Self {
        capacity: 256,
        error: 0.01,
        bucket_size: 4,
        max_iterations: 500,
        expansion: Expansion::Auto,
        seed: 0,
    };

    /// The defaults that commands written by RedisBloom rely on.
    pub const REDISBLOOM: Self = Self {
        capacity: 1024,
        bucket_size: 2,
        max_iterations: 20,
        expansion: Expansion::Factor(1),
        ..Self::DEFAULT
    };
}

/// The ratio between the capacities of a cuckoo filter's tables.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Expansion {
    /// Fourfold while tables are small, then twofold.
    Auto,
    /// This factor; 0 forbids growth.
    Factor(u16),
}

impl Expansion {
    /// The factor that applies in the long run.
    pub fn factor(self) -> u16 {
        match self {
            Self::Auto => 2,
            Self::Factor(factor) => factor,
        }
    }
}

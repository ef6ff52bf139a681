//! Why a filter refused.

/// The result of anything a filter can refuse.
pub type Result<T> = std::result::Result<T, Error>;

/// Why a filter refused. Sizes are in bytes.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs)]
pub enum Error {
    /// The filter was created unable to grow.
    Full,
    /// It would pass the limit for one filter.
    AboveSizeLimit { bytes: u64, limit: u64 },
    /// It would pass the limit for all memory by itself.
    AboveMemoryLimit { bytes: u64, limit: u64 },
    /// It would pass that limit together with what else is there.
    NoMemoryLeft { bytes: u64, left: u64, limit: u64 },
    /// It would pass the memory of the machine or container.
    AboveMachineMemory { bytes: u64, left: u64, limit: u64 },
    /// The allocator failed.
    OutOfMemory { bytes: u64 },
    /// A cuckoo filter has as many tables as it may.
    TableLimit,
    /// The same for an imported one, whose error grows with every table.
    ImportedTableLimit,
    /// The layout has no larger form.
    CannotGrow,
    /// An imported cuckoo filter would have to grow for one repeated item.
    TooManyCopies,
    /// The data has no known format.
    Unrecognised,
    /// A piece starts past the end of the filter.
    PastEnd,
    /// A piece runs over the end of its layer.
    Overrun,
    /// Stored data breaks this rule.
    Corrupt(&'static str),
    /// A write has moved or removed items since the dump began.
    ChangedDuringDump,
    /// Only native Bloom filters can be merged.
    MergeLayout,
    /// Only filters of one layer can be merged.
    MergeGrown,
    /// Filters to be merged differ in this.
    MergeMismatch(&'static str),
    /// Only filters with the same range, or with none, can be merged.
    MergeRange,
    /// The union would break the error rate.
    MergeOverfull { items: u64, capacity: u64 },
}

/// Refuses stored data that breaks a rule of its format.
#[inline]
pub fn ensure(rule_holds: bool, otherwise: &'static str) -> Result<()> {
    rule_holds.ok_or(Error::Corrupt(otherwise))
}

//! Why a filter refused.

/// The result of anything a filter can refuse.
pub type Result<T> = std::result::Result<T, Error>;

/// A cause, worded to follow the name of the operation that failed.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
#[allow(missing_docs)]
pub enum Error {
    #[error("the filter is full and may not grow")]
    Full,
    #[error("the filter would take {bytes} bytes, and bf-max-size is {limit}")]
    AboveSizeLimit { bytes: u64, limit: u64 },
    #[error("the filter would take {bytes} bytes, and maxmemory is {limit}")]
    AboveMaxMemory { bytes: u64, limit: u64 },
    #[error("it needs {bytes} more bytes, and only {left} are left under maxmemory {limit}")]
    NoMemoryLeft { bytes: u64, left: u64, limit: u64 },
    #[error("the allocator has no {bytes} bytes to give")]
    OutOfMemory { bytes: u64 },
    #[error("the filter has as many tables as cf-max-expansions allows")]
    TableLimit,
    #[error("the filter has reached the limits of its layout; rebuild it with a larger capacity")]
    CannotGrow,
    #[error("RedisBloom's layout cannot hold more copies of this item; rebuild the filter")]
    TooManyCopies,
    #[error("not a chunk of a filter of this family")]
    Unrecognised,
    #[error("the chunk lies past the end of the filter")]
    PastEnd,
    #[error("the chunk overruns its layer")]
    Overrun,
    #[error("{0}")]
    Corrupt(&'static str),
    #[error("the filter changed during the dump; start again, or dump a COPY of the key")]
    ChangedDuringDump,
    #[error(
        "only native Bloom filters without a window can be merged; \
         BF.REBUILD makes an imported filter native"
    )]
    MergeLayout,
    #[error("a filter that has grown cannot be merged; rebuild it with a larger capacity")]
    MergeGrown,
    #[error(
        "the filters differ in {0}; create them all with the same error rate, capacity and SEED"
    )]
    MergeMismatch(&'static str),
    #[error(
        "the union of about {items} items would break the error rate of a filter \
         for {capacity}; create the filters with a larger capacity"
    )]
    MergeOverfull { items: u64, capacity: u64 },
}

/// Refuses stored data that breaks a rule of its format.
pub(super) fn ensure(rule_holds: bool, otherwise: &'static str) -> Result<()> {
    rule_holds.then_some(()).ok_or(Error::Corrupt(otherwise))
}

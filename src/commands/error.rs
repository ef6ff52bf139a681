//! Every error text. Those that RedisBloom has are exactly as it words them.

use std::ffi::CStr;

use crate::filter::{
    self, Family, MAX_CAPACITY, MAX_EXPANSION, MAX_WINDOW_SECONDS, MIN_CUCKOO_ERROR,
};
use crate::host::WrongType;
use crate::node::names;
use crate::syntax::{self, Fault, Form, Keyword, LineFault, MAX_LAG};

/// Why a command failed.
#[derive(Debug, PartialEq)]
#[allow(missing_docs)]
pub enum Error {
    Syntax(syntax::Error),
    WrongType,
    NotFound,
    Exists,
    StillLoading,
    BadInfoField,
    BadScanCursor,
    BadLoadCursor,
    NoSuchCursor,
    NothingToDeleteFrom,
    NothingToCompact,
    RefusedByClient,
    TimeNotInMilliseconds,
    CannotScaleTo { items: u64, limit: u64 },
    NotAWindow,
    RebuildSyntax,
    RebuildRunning { seconds: u64 },
    JustPromoted { seconds: u64 },
    JustLostReplica { seconds: u64 },
    RebuildTooSmall { items: u64, items_before: u64 },
    NoRebuild,
    StaleToken,
    RebuildWindow,
    FreshSyntax,
    FreshInFuture { until: u64, now: u64 },
    NoLease,
    Gap { since: u64, as_of: u64 },
    GapBeforeLoad,
    UnknownReason,
    MergeIntoRebuild,
    Create(filter::Error),
    Add(filter::Error),
    BulkAdd { taken: u64, of: usize, cause: filter::Error },
    RebuildAdd(filter::Error),
    Load(filter::Error),
    Filter(filter::Error),
}

impl From<WrongType> for Error {
    fn from(_: WrongType) -> Self {
        Self::WrongType
    }
}

impl From<syntax::Error> for Error {
    fn from(error: syntax::Error) -> Self {
        Self::Syntax(error)
    }
}

impl Error {
    pub(super) const ARITY: Self = Self::Syntax(syntax::Error::Arity);

    /// The reply to `command` of `family`.
    pub fn text(&self, command: &CStr, family: Family) -> String {
        let prefix = || format!("{}{}", names::prefix().to_uppercase(), family.pick("BF", "CF"));
        match *self {
            Self::Syntax(ref error) => syntax_text(error).unwrap_or_else(|| {
                format!("ERR wrong number of arguments for '{}' command", command.to_string_lossy())
            }),
            Self::WrongType => {
                "WRONGTYPE Operation against a key holding the wrong kind of value".into()
            }
            Self::NotFound => "ERR not found".into(),
            Self::Exists => "ERR item exists".into(),
            Self::StillLoading => format!(
                "ERR the filter is still loading; send its remaining chunks with {}.LOADCHUNK, or DEL the key",
                prefix()
            ),
            Self::BadInfoField => "Invalid information value".into(),
            Self::BadScanCursor => {
                family.pick("Second argument must be numeric", "Invalid position").into()
            }
            Self::BadLoadCursor => {
                family.pick("ERR Second argument must be numeric", "Invalid position").into()
            }
            Self::NoSuchCursor => family
                .pick(
                    "ERR no chunk has this cursor; send each with the cursor that came with it",
                    "Invalid position",
                )
                .into(),
            Self::NothingToDeleteFrom => "Not found".into(),
            Self::NothingToCompact => "Cuckoo filter was not found".into(),
            Self::RefusedByClient => {
                "ERR REFUSED drops items, and is only for a primary's stream and the AOF".into()
            }
            Self::TimeNotInMilliseconds => {
                "ERR AT must be a Unix time in milliseconds, and this one looks like seconds".into()
            }
            Self::CannotScaleTo { items, limit } => format!(
                "ERR provided VALIDATESCALETO causes bloom object to exceed memory limit: \
                 {items} items do not fit in bf-max-size {limit}"
            ),
            Self::NotAWindow => "ERR the key holds a filter without a WINDOW, which never forgets, as \
                 when a plain add has re-created it; DEL the key, and add with INSERT and WINDOW"
                .into(),
            Self::RebuildSyntax => "ERR syntax error: expected BEGIN, ADD token item..., \
                 BULKADD token format data, COMMIT token, FRESH since until, ABORT [token] or DISTRUST"
                .into(),
            Self::RebuildRunning { seconds } => format!(
                "ERR a rebuild is already in progress; it can be taken over after {seconds} more \
                 seconds of silence, or ABORT it"
            ),
            Self::JustPromoted { seconds } => format!(
                "ERR this server has just become a primary, and the old one may still take adds; \
                 wait {seconds} seconds"
            ),
            Self::JustLostReplica { seconds } => format!(
                "ERR this server has just lost a replica, which may have been promoted and take adds; \
                 wait {seconds} seconds"
            ),
            Self::RebuildTooSmall { items, items_before } => format!(
                "ERR the new generation holds {items} items, and the old one held {items_before}; \
                 check the export, or add FORCE to commit it all the same"
            ),
            Self::NoRebuild => "ERR no rebuild is in progress; it has ended, or was lost with its \
                 key, to a refused add, or to a restart or failover"
                .into(),
            Self::StaleToken => "ERR stale token: the rebuild in progress has another".into(),
            Self::RebuildWindow => {
                "ERR a WINDOW filter forgets items, so it cannot be rebuilt or guard".into()
            }
            Self::FreshSyntax => "ERR since and until must be Unix times in milliseconds".into(),
            Self::FreshInFuture { until, now } => format!(
                "ERR until is {until}, and the server's clock shows {now}; read both times with TIME"
            ),
            Self::NoLease => "NOLEASE the key has no guard with a lease and this SOURCE that could \
                 come on; rebuild it with LAG"
                .into(),
            Self::Gap { since, as_of } => format!(
                "GAP the guard is complete until {as_of}, and this proof starts at {since}; rebuild it"
            ),
            Self::GapBeforeLoad => "GAP this proof starts before the server last loaded its data or \
                 changed its role; take a new since"
                .into(),
            Self::UnknownReason => {
                "ERR syntax error: expected nothing, or a reason such as restart or restored".into()
            }
            Self::MergeIntoRebuild => {
                "ERR the destination is being rebuilt; wait for that to end, or ABORT it".into()
            }
            Self::Create(cause) => {
                format!("ERR Insufficient memory to create filter: {}", cause_of(cause))
            }
            Self::Add(filter::Error::Full) => {
                family.pick("ERR non scaling filter is full", "Filter is full").into()
            }
            Self::Add(filter::Error::TableLimit) => "Maximum expansions reached".into(),
            Self::Add(cause @ filter::Error::ImportedTableLimit) => {
                format!("Maximum expansions reached: {}", cause_of(cause))
            }
            Self::Add(cause) => {
                let what =
                    family.pick("ERR problem inserting into filter", "ERR Insufficient memory");
                format!("{what}: {}", cause_of(cause))
            }
            Self::BulkAdd { taken, of, cause } => {
                format!("ERR only {taken} of {of} items were taken: {}", cause_of(cause))
            }
            Self::RebuildAdd(cause) => {
                format!("ERR the rebuild refused an item and was aborted: {}", cause_of(cause))
            }
            Self::Load(cause) => load_failure(family, cause),
            Self::Filter(cause) => format!("ERR {}", cause_of(cause)),
        }
    }
}

/// Why a filter refused, worded to follow the name of the operation that failed.
pub fn cause_of(error: filter::Error) -> String {
    use filter::Error::*;
    match error {
        Full => "the filter is full and may not grow".into(),
        AboveSizeLimit { bytes, limit } => {
            format!("the filter would take {bytes} bytes, and bf-max-size is {limit}")
        }
        AboveMemoryLimit { bytes, limit } => {
            format!("the filter would take {bytes} bytes, and maxmemory is {limit}")
        }
        NoMemoryLeft { bytes, left, limit } => {
            format!("it needs {bytes} more bytes, and only {left} are left under maxmemory {limit}")
        }
        AboveMachineMemory { bytes, left, limit } => format!(
            "it needs {bytes} more bytes, and only {left} are left of the {limit} that this machine \
             or container has; maxmemory sets another limit"
        ),
        OutOfMemory { bytes } => format!("the allocator has no {bytes} bytes to give"),
        TableLimit => "the filter has as many tables as cf-max-expansions allows".into(),
        ImportedTableLimit => "RedisBloom's layout errs more with each table, so it stops at \
             cf-max-expansions; CF.REBUILD makes the filter native"
            .into(),
        CannotGrow => {
            "the filter has reached the limits of its layout; rebuild it with a larger capacity"
                .into()
        }
        TooManyCopies => {
            "RedisBloom's layout cannot hold more copies of this item; rebuild the filter".into()
        }
        Unrecognised => "not a chunk of a filter of this family".into(),
        PastEnd => "the chunk lies past the end of the filter".into(),
        Overrun => "the chunk overruns its layer".into(),
        Corrupt(rule) => rule.into(),
        ChangedDuringDump => {
            "the filter changed during the dump; start again, or dump a COPY of the key".into()
        }
        MergeLayout => "only native Bloom filters without a window can be merged; \
             BF.REBUILD makes an imported filter native"
            .into(),
        MergeGrown => {
            "a filter that has grown cannot be merged; rebuild it with a larger capacity".into()
        }
        MergeMismatch(what) => format!(
            "the filters differ in {what}; create them all with the same error rate, capacity and SEED"
        ),
        MergeRange => {
            "the filters differ in RANGE; create them all with the same one, or none".into()
        }
        MergeOverfull { items, capacity } => format!(
            "the union of about {items} items would break the error rate of a filter \
             for {capacity}; create the filters with a larger capacity"
        ),
    }
}

/// Nothing where the usual arity error applies.
fn syntax_text(error: &syntax::Error) -> Option<String> {
    use syntax::Error::*;
    Some(match *error {
        Arity => return None,
        UnknownWord(Form::Insert(_), _) => "Unknown argument received".into(),
        UnknownWord(_, ref word) => format!("ERR syntax error: unknown option '{word}'"),
        BadValue(form, keyword, fault) => bad_value(form, keyword, fault)?,
        NonScalingExpansion => "Nonscaling filters cannot expand".into(),
        NonScalingWindow => {
            "ERR a WINDOW filter must be able to grow, so that a burst loses nothing".into()
        }
        NonScalingScaleTarget => {
            "ERR cannot use NONSCALING and VALIDATESCALETO options together".into()
        }
        RangeInWindow => "ERR a WINDOW filter forgets items, so it cannot have a RANGE".into(),
        RangeInCuckoo => "ERR only a Bloom filter can have a RANGE".into(),
        NoRefreshWithoutWindow => "ERR NOREFRESH needs a WINDOW".into(),
        ExpiresBeforeWindow { window } => {
            format!(
                "ERR EX must be at least the WINDOW of {window} seconds, or items would go with the key"
            )
        }
        FollowedWithoutLag => "ERR FOLLOWED needs a LAG".into(),
        FollowedCuckoo => "ERR FOLLOWED needs a Bloom filter, since a follower repeats adds".into(),
        BulkSyntax => {
            "ERR syntax error: expected LINES [TRIM | RAW] data, or WIDTH n data with n at least 1"
                .into()
        }
        RaggedData { len, width } => {
            format!("ERR the data has {len} bytes, which is not a multiple of WIDTH {width}")
        }
        BadLine(line, fault) => {
            let (cause, cure) = match fault {
                LineFault::NotUtf8 => {
                    ("is not UTF-8".into(), "save the data as UTF-8, uncompressed")
                }
                LineFault::Control(letter) => (
                    format!("has the control character U+{:04X}", u32::from(letter)),
                    "save the data as UTF-8, with one item a line and LF or CRLF after each",
                ),
                LineFault::ByteOrderMark => {
                    ("has a byte order mark, as where files were joined".into(), "remove it")
                }
                LineFault::WhiteSpace => {
                    ("starts or ends with white space".into(), "send LINES TRIM to drop that")
                }
            };
            format!("ERR line {line} {cause}; {cure}, or send LINES RAW to keep the exact bytes")
        }
    })
}

fn load_failure(family: Family, cause: filter::Error) -> String {
    use filter::Error::{Corrupt, Overrun, PastEnd, Unrecognised};
    match (family, cause) {
        (_, Unrecognised) => family.pick("ERR received bad data", "Invalid header").into(),
        (_, Corrupt(why)) => {
            format!("{}: {why}", family.pick("ERR received bad data", "Couldn't load chunk"))
        }
        (Family::Bloom, PastEnd) => "ERR invalid offset - no link found".into(),
        (Family::Bloom, Overrun) => "ERR invalid chunk - Too big for current filter".into(),
        (Family::Cuckoo, PastEnd | Overrun) => "Couldn't load chunk!".into(),
        _ => Error::Create(cause).text(c"", family),
    }
}

/// Nothing where the usual arity error applies.
fn bad_value(form: Form, keyword: Keyword, fault: Fault) -> Option<String> {
    use Family::{Bloom, Cuckoo};
    use Fault::{Missing, OutOfRange, Unparsable};
    use Keyword::*;

    let name = keyword.name();
    let in_range =
        |min: u64, max: u64| format!("{name}: value must be in the range [{min}, {max}]");
    let expected = |what: &str| format!("ERR {name} must be {what}");
    Some(match (form, keyword, fault) {
        (Form::Reserve(Bloom), Expansion, Missing) => "ERR no expansion".into(),
        (_, _, Missing) => return None,

        (Form::Insert(Bloom), ErrorRate, _) => "Bad error rate".into(),
        (_, ErrorRate, Unparsable) => "ERR bad error rate".into(),
        (_, ErrorRate, OutOfRange) if form.family() == Cuckoo => {
            format!("ERR error rate must be in the range [{MIN_CUCKOO_ERROR:e}, 1)")
        }
        (_, ErrorRate, OutOfRange) => {
            "ERR error rate must be in the range (0.000000, 1.000000)".into()
        }

        (Form::Insert(Bloom), Capacity, _) => "Bad capacity".into(),
        (_, Capacity, Unparsable) => form.family().pick("ERR bad capacity", "Bad capacity").into(),
        (_, Capacity, OutOfRange) if form.family() == Bloom => {
            format!("ERR capacity must be in the range [1, {MAX_CAPACITY}]")
        }
        (Form::Reserve(_), Capacity, OutOfRange) => {
            format!("Capacity must be in the range [2 * BUCKETSIZE, {MAX_CAPACITY}]")
        }
        (_, Capacity, OutOfRange) => {
            format!("Capacity must be in the range [cf-bucket-size * 2, {MAX_CAPACITY}]")
        }

        (Form::Insert(Bloom), Expansion, _) => "Bad expansion".into(),
        (Form::Reserve(Bloom), Expansion, Unparsable) => "ERR bad expansion".into(),
        (Form::Reserve(Bloom), Expansion, OutOfRange) => {
            format!("ERR expansion must be in the range [0, {MAX_EXPANSION}]")
        }
        (_, Expansion | BucketSize | MaxIterations, Unparsable) => format!("Couldn't parse {name}"),
        (_, Expansion, OutOfRange) => in_range(0, MAX_EXPANSION.into()),
        (_, BucketSize, OutOfRange) => in_range(1, u8::MAX.into()),
        (_, MaxIterations, OutOfRange) => in_range(1, u16::MAX.into()),

        (_, Window | Ex | Idle | Lease, _) => {
            expected(&format!("a number of seconds from 1 to {MAX_WINDOW_SECONDS}"))
        }
        (_, PxAt | At, _) => expected("a Unix time in milliseconds"),
        (_, Lag, _) => expected(&format!("a number of milliseconds from 1 to {MAX_LAG}")),
        (_, Source, _) => expected("1 to 64 printable ASCII characters"),
        (_, Range, _) => expected(&format!(
            "two signed 64-bit integers, low and high, that span from 1 to {MAX_CAPACITY} integers"
        )),
        (_, Tightening, _) => expected("a number between 0 and 1, exclusive"),
        (_, ValidateScaleTo, _) => expected("a positive integer"),
        (_, Sizing, _) => expected("1 or 2; a newer ironbloom wrote this command"),
        (
            _,
            Seed | Token | Items | NonScaling | NoScaling | NoCreate | NoRefresh | Force
            | Unreserved | Refused | LeastSize | Lead | Followed | Missed,
            _,
        ) => expected(&format!("an integer from 0 to {}", u64::MAX)),
    })
}

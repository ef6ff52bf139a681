//! Every error text. Those that RedisBloom has are exactly as it words them.

use std::ffi::CStr;

use super::options::{Fault, Form, Keyword};
use crate::filter::{
    self, Family, MAX_CAPACITY, MAX_EXPANSION, MAX_WINDOW_SECONDS, MIN_CUCKOO_ERROR,
};
use crate::host::WrongType;

/// Why a command failed.
#[derive(Debug, PartialEq)]
#[allow(missing_docs)]
pub enum Error {
    Arity,
    WrongType,
    NotFound,
    Exists,
    StillLoading,
    /// An unknown word, escaped and shortened.
    UnknownWord(Form, String),
    BadValue(Form, Keyword, Fault),
    NonScalingExpansion,
    NonScalingWindow,
    BadInfoField,
    BadScanCursor,
    BadLoadCursor,
    NothingToDeleteFrom,
    NothingToCompact,
    BulkSyntax,
    RaggedData {
        len: usize,
        width: usize,
    },
    Utf16,
    BareCarriageReturns,
    RebuildSyntax,
    RebuildRunning,
    NoRebuild,
    StaleToken,
    RebuildWindow,
    MergeIntoRebuild,
    Create(filter::Error),
    Add(filter::Error),
    BulkAdd {
        taken: u64,
        of: usize,
        cause: filter::Error,
    },
    RebuildAdd(filter::Error),
    Load(filter::Error),
    Filter(filter::Error),
}

impl From<WrongType> for Error {
    fn from(_: WrongType) -> Self {
        Self::WrongType
    }
}

impl Error {
    pub(super) fn unknown_word(form: Form, word: &[u8]) -> Self {
        Self::UnknownWord(form, word[..word.len().min(64)].escape_ascii().to_string())
    }

    /// The reply to `command` of `family`.
    pub fn text(&self, command: &CStr, family: Family) -> String {
        let prefix = family.pick("BF", "CF");
        let fixed = match *self {
            Self::Arity => {
                return format!(
                    "ERR wrong number of arguments for '{}' command",
                    command.to_string_lossy()
                );
            }
            Self::WrongType => "WRONGTYPE Operation against a key holding the wrong kind of value",
            Self::NotFound => "ERR not found",
            Self::Exists => "ERR item exists",
            Self::StillLoading => {
                return format!(
                    "ERR the filter is still loading; send its remaining chunks with {prefix}.LOADCHUNK, or DEL the key"
                );
            }
            Self::UnknownWord(Form::Insert(_), _) => "Unknown argument received",
            Self::UnknownWord(_, ref word) => {
                return format!("ERR syntax error: unknown option '{word}'");
            }
            Self::BadValue(form, keyword, fault) => {
                return bad_value(form, keyword, fault)
                    .unwrap_or_else(|| Self::Arity.text(command, family));
            }
            Self::NonScalingExpansion => "Nonscaling filters cannot expand",
            Self::NonScalingWindow => {
                "ERR a WINDOW filter must be able to grow, so that a burst loses nothing"
            }
            Self::BadInfoField => "Invalid information value",
            Self::BadScanCursor => {
                family.pick("Second argument must be numeric", "Invalid position")
            }
            Self::BadLoadCursor => {
                family.pick("ERR Second argument must be numeric", "Invalid position")
            }
            Self::NothingToDeleteFrom => "Not found",
            Self::NothingToCompact => "Cuckoo filter was not found",
            Self::BulkSyntax => {
                "ERR syntax error: expected LINES data, or WIDTH n data with n at least 1"
            }
            Self::RaggedData { len, width } => {
                return format!(
                    "ERR the data has {len} bytes, which is not a multiple of WIDTH {width}"
                );
            }
            Self::Utf16 => {
                "ERR the data is UTF-16; save it as UTF-8, or send binary items with WIDTH"
            }
            Self::BareCarriageReturns => {
                "ERR the lines end in CR alone; save the data with LF or CRLF"
            }
            Self::RebuildSyntax => {
                "ERR syntax error: expected BEGIN, ADD token item..., COMMIT token, ABORT or DISTRUST"
            }
            Self::RebuildRunning => {
                "ERR a rebuild is already in progress; wait for it to end, or ABORT it"
            }
            Self::NoRebuild => {
                "ERR no rebuild is in progress; it has ended, or was lost with its key or to a refused add"
            }
            Self::StaleToken => "ERR stale token: the rebuild in progress has another",
            Self::RebuildWindow => {
                "ERR a WINDOW filter forgets items, so it cannot be rebuilt or guard"
            }
            Self::MergeIntoRebuild => {
                "ERR the destination is being rebuilt; wait for that to end, or ABORT it"
            }
            Self::Create(cause) => {
                return format!("ERR Insufficient memory to create filter: {cause}");
            }
            Self::Add(filter::Error::Full) => {
                family.pick("ERR non scaling filter is full", "Filter is full")
            }
            Self::Add(filter::Error::TableLimit) => "Maximum expansions reached",
            Self::Add(cause) => {
                return format!(
                    "{}: {cause}",
                    family.pick("ERR problem inserting into filter", "ERR Insufficient memory")
                );
            }
            Self::BulkAdd { taken, of, cause } => {
                return format!("ERR only {taken} of {of} items were taken: {cause}");
            }
            Self::RebuildAdd(cause) => {
                return format!("ERR the rebuild refused an item and was aborted: {cause}");
            }
            Self::Load(cause) => return load_failure(family, cause),
            Self::Filter(cause) => return format!("ERR {cause}"),
        };
        fixed.into()
    }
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

        (_, Window | Ex, _) => {
            expected(&format!("a number of seconds from 1 to {MAX_WINDOW_SECONDS}"))
        }
        (_, PxAt | At, _) => expected("a Unix time in milliseconds"),
        _ => expected(&format!("an integer from 0 to {}", u64::MAX)),
    })
}

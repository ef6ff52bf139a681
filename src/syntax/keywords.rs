//! The options that each command takes. The parser and `COMMAND DOCS` both read these lists.

use std::ffi::CStr;

use self::Keyword::*;
use super::params::{keyword, plain, word};
use crate::filter::Family::{self, Bloom, Cuckoo};
use crate::host::{Param, Value};

/// Which command's options these are. Forms differ in their keywords and error texts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Form {
    Reserve(Family),
    Insert(Family),
    BulkAdd(Family),
    Begin(Family),
    Commit(Family),
    Fresh(Family),
}

/// The name of an option.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Keyword {
    Items,
    Capacity,
    ErrorRate,
    Expansion,
    NonScaling,
    /// How redis-modules-sdk-ts spells `NONSCALING`.
    NoScaling,
    NoCreate,
    BucketSize,
    MaxIterations,
    Seed,
    Window,
    NoRefresh,
    Range,
    Ex,
    PxAt,
    At,
    Lease,
    Token,
    Force,
    Lag,
    Followed,
    Source,
    Missed,
    // valkey-bloom's.
    Tightening,
    ValidateScaleTo,
    // The stream's.
    Sizing,
    Unreserved,
    Idle,
    Refused,
    LeastSize,
    Lead,
}

// The options for clients. Those that only the stream uses are in `Form::keyword`.
pub(super) const BF_RESERVE: [Keyword; 9] =
    [Expansion, NonScaling, NoScaling, Seed, Range, Window, NoRefresh, Ex, PxAt];
pub(super) const CF_RESERVE: [Keyword; 7] =
    [BucketSize, MaxIterations, Expansion, ErrorRate, Seed, Ex, PxAt];
pub(super) const BF_INSERT: [Keyword; 15] = [
    Capacity,
    ErrorRate,
    Expansion,
    NoCreate,
    NonScaling,
    NoScaling,
    Seed,
    Range,
    Window,
    NoRefresh,
    Ex,
    PxAt,
    At,
    Tightening,
    ValidateScaleTo,
];
pub(super) const CF_INSERT: [Keyword; 6] = [Capacity, NoCreate, ErrorRate, Seed, Ex, PxAt];
pub(super) const BF_BULKADD: [Keyword; 1] = [At];
pub(super) const BEGIN: [Keyword; 9] =
    [Capacity, ErrorRate, Seed, Range, Lease, Lag, Followed, Source, Token];
pub(super) const COMMIT: [Keyword; 2] = [Force, Missed];
pub(super) const FRESH: [Keyword; 1] = [Source];

impl Form {
    /// The family of the command.
    pub fn family(self) -> Family {
        let (Self::Reserve(family)
        | Self::Insert(family)
        | Self::BulkAdd(family)
        | Self::Begin(family)
        | Self::Commit(family)
        | Self::Fresh(family)) = self;
        family
    }

    /// The option that `word` names here, if any.
    pub(super) fn keyword(self, word: &[u8]) -> Option<Keyword> {
        let (for_clients, for_stream): (&[Keyword], &[Keyword]) = match self {
            Self::Insert(_) if word.eq_ignore_ascii_case(b"ITEMS") => return Some(Items),
            Self::Reserve(Bloom) => (&BF_RESERVE, &[Sizing, Unreserved, Idle]),
            Self::Reserve(Cuckoo) => (&CF_RESERVE, &[Sizing, Unreserved]),
            Self::Insert(Bloom) => (&BF_INSERT, &[Refused, LeastSize, Lead]),
            Self::Insert(Cuckoo) => (&CF_INSERT, &[Refused]),
            Self::BulkAdd(Bloom) => (&BF_BULKADD, &[Refused, LeastSize, Lead]),
            Self::BulkAdd(Cuckoo) => (&[], &[Refused]),
            Self::Begin(_) => (&BEGIN, &[At, Sizing, Unreserved]),
            Self::Commit(_) => (&COMMIT, &[At]),
            Self::Fresh(_) => (&FRESH, &[Seed, At, Lag, Followed]),
        };
        let mut known = for_clients.iter().chain(for_stream).copied();
        known.find(|keyword| word.eq_ignore_ascii_case(keyword.token().to_bytes()))
    }
}

impl Keyword {
    /// The keyword and its value, as `COMMAND DOCS` shows them.
    pub(super) const fn param(self) -> Param {
        const UNIX_TIME: &CStr = c"unix-time-milliseconds";
        const FACTOR_OR_AUTO: &[Param] = &[plain(c"factor", Value::Integer), word(c"AUTO")];
        const BOUNDS: &[Param] = &[plain(c"low", Value::Integer), plain(c"high", Value::Integer)];
        match self {
            Items => keyword(c"ITEMS", c"item", Value::Text),
            Capacity => keyword(c"CAPACITY", c"capacity", Value::Integer),
            ErrorRate => keyword(c"ERROR", c"error_rate", Value::Rate),
            Expansion => keyword(c"EXPANSION", c"expansion", Value::OneOf(FACTOR_OR_AUTO)),
            NonScaling => word(c"NONSCALING"),
            NoScaling => word(c"NOSCALING"),
            NoCreate => word(c"NOCREATE"),
            BucketSize => keyword(c"BUCKETSIZE", c"slots", Value::Integer),
            MaxIterations => keyword(c"MAXITERATIONS", c"iterations", Value::Integer),
            Seed => keyword(c"SEED", c"seed", Value::Integer),
            Window => keyword(c"WINDOW", c"seconds", Value::Integer),
            NoRefresh => word(c"NOREFRESH"),
            Range => keyword(c"RANGE", c"range", Value::All(BOUNDS)),
            Ex => keyword(c"EX", c"seconds", Value::Integer),
            PxAt => keyword(c"PXAT", UNIX_TIME, Value::Integer),
            At => keyword(c"AT", UNIX_TIME, Value::Integer),
            Lease => keyword(c"LEASE", c"seconds", Value::Integer),
            Force => word(c"FORCE"),
            Lag => keyword(c"LAG", c"milliseconds", Value::Integer),
            Followed => word(c"FOLLOWED"),
            Source => keyword(c"SOURCE", c"label", Value::Text),
            Missed => keyword(c"MISSED", c"rows", Value::Integer),
            Tightening => keyword(c"TIGHTENING", c"ratio", Value::Rate),
            ValidateScaleTo => keyword(c"VALIDATESCALETO", c"items", Value::Integer),
            Sizing => keyword(c"SIZING", c"version", Value::Integer),
            Unreserved => word(c"UNRESERVED"),
            Idle => keyword(c"IDLE", c"seconds", Value::Integer),
            Refused => keyword(c"REFUSED", c"bitmap", Value::Text),
            LeastSize => word(c"LEASTSIZE"),
            Lead => keyword(c"LEAD", c"milliseconds", Value::Integer),
            Token => keyword(c"TOKEN", c"token", Value::Text),
        }
    }

    const fn token(self) -> &'static CStr {
        self.param().token.expect("every option has a keyword")
    }

    /// As it is written in commands.
    pub const fn name(self) -> &'static str {
        match self.token().to_str() {
            Ok(name) => name,
            Err(_) => panic!("keywords are ASCII"),
        }
    }
}

//! The arguments of commands: options, bulk data, and how both are described to the server.

mod keywords;
mod lines;
mod options;
mod packed;
pub mod params;
pub mod specs;

pub use keywords::{Form, Keyword};
pub use lines::LineFault;
pub use options::{EARLIEST_TIME, Expiry, Fault, MAX_LAG, Options, parse};
pub use packed::{Bulk, Cleaning, Packed};

/// Why arguments were refused.
#[derive(Debug, PartialEq)]
#[allow(missing_docs)]
pub enum Error {
    Arity,
    /// An unknown word, escaped and shortened.
    UnknownWord(Form, String),
    BadValue(Form, Keyword, Fault),
    NonScalingExpansion,
    NonScalingWindow,
    NonScalingScaleTarget,
    NoRefreshWithoutWindow,
    RangeInWindow,
    RangeInCuckoo,
    ExpiresBeforeWindow {
        window: u32,
    },
    FollowedWithoutLag,
    FollowedCuckoo,
    BulkSyntax,
    RaggedData {
        len: usize,
        width: usize,
    },
    /// With the line's number, from 1.
    BadLine(usize, LineFault),
}

/// The result of reading arguments.
pub type Result<T = ()> = std::result::Result<T, Error>;

/// Whether `arg` is `word`, in any case.
#[inline]
pub fn is_word(arg: &impl AsRef<[u8]>, word: &str) -> bool {
    arg.as_ref().eq_ignore_ascii_case(word.as_bytes())
}

/// `arg` as a number, if it is one.
pub fn number<T: std::str::FromStr>(arg: &impl AsRef<[u8]>) -> Option<T> {
    str::from_utf8(arg.as_ref()).ok()?.parse().ok()
}

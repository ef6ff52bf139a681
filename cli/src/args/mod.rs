//! The command line. Its arguments become checked specs before any work starts.

mod format;

pub use self::format::FormatArgs;

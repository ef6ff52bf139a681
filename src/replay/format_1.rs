//! The stream that version 0.1 wrote, where it differs from today's.
//!
//! Its creations and rebuilds name no sizing, its `LINES` are raw, and its `BEGIN` and `COMMIT` have
//! no time. It passed a delete that had skipped a compaction on as
//! `CF.MDEL`, which still never compacts slowly.

use crate::filter::Format;
use crate::syntax::{Bulk, Cleaning, Options};

pub fn sized_as_written<'a>(options: &Options<'a>) -> Options<'a> {
    Options { sizing: Some(Format::One), ..*options }
}

/// The data of a `BULKADD` as its writer meant it. Today's stream has a bare `LINES` only where raw
/// lines are the same items.
pub fn bulk_data(bulk: Bulk, is_replayed: bool) -> Bulk {
    match bulk {
        Bulk::Lines(data, None) if is_replayed => Bulk::Lines(data, Some(Cleaning::Raw)),
        Bulk::Lines(..) | Bulk::Fixed(..) => bulk,
    }
}

//! The stored form of an entry, shared by RDB values, AOF rewrites, chunks, copies and digests.
//!
//! An entry is a *header*, which gives every size, and a *body*: its [`Part`]s end to end, cut
//! into pieces of about 1 MiB. Loading allocates from the header and writes each piece into
//! place. `docs/format.md` has the bytes.

mod body;
pub mod chunks;
mod fields;
mod load;
pub mod rdb;

pub(super) use body::{PIECE_BYTES, Part, Pieces, piece_at};
pub use chunks::Chunk;
pub(super) use fields::{Reader, Writer};
pub(super) use load::Loading;

use self::load::{Loader, Origin};
use super::error::ensure;
use super::{Allowance, Entry, Result};

/// The version of the stored format that is written, and the newest that is read.
pub const FORMAT_VERSION: u8 = 1;

fn encode_header(entry: &Entry) -> Vec<u8> {
    let mut out = Writer(Vec::with_capacity(160));
    entry.encode(out.u8(FORMAT_VERSION));
    out.0
}

/// The entry that `header` describes, with its body still zeroed.
fn decode_header(header: &[u8], allowance: Allowance) -> Result<Entry> {
    let mut input = Reader::new(header, allowance);
    ensure(
        input.u8()? == FORMAT_VERSION,
        "the filter was written by a newer version of ironbloom",
    )?;
    let entry = Entry::decode(&mut input)?;
    input.finish()?;
    Ok(entry)
}

/// An independent copy of `entry`.
pub fn copy(entry: &Entry, allowance: Allowance) -> Result<Entry> {
    let mut copy = decode_header(&encode_header(entry), allowance)?;
    let mut loader = Loader::start(&mut copy, Origin::of(entry));
    body::pieces(entry).try_for_each(|(offset, bytes)| loader.write(offset, bytes).map(drop))?;
    loader.pause();
    Ok(copy)
}

/// A hash of everything that is stored of `entry`.
pub fn digest(entry: &Entry) -> u128 {
    let mut hasher = xxhash_rust::xxh3::Xxh3Default::new();
    hasher.update(&encode_header(entry));
    body::pieces(entry).for_each(|(_, bytes)| hasher.update(&bytes));
    hasher.digest128()
}

//! An entry as chunks, for `SCANDUMP`, `LOADCHUNK` and AOF rewrites.
//!
//! Native chunks carry their own position, a checksum and the *stamp* of their dump: a hash of
//! the header. Part of the stamp rides in the cursor, so a change during a dump is noticed.
//! Plain imports use [RedisBloom's chunks](redisbloom) instead.

use std::borrow::Cow;

use xxhash_rust::xxh3::xxh3_64;

use super::load::{Loader, Origin};
use super::{Reader, Writer, body, decode_header, encode_header};
use crate::filter::error::ensure;
use crate::filter::redisbloom::chunks as redisbloom;
use crate::filter::{Allowance, Entry, Error, Family, Filter, Result};

const MAGIC: [u8; 8] = *b"ironblm\xff";
/// A cursor is the stamp above the next piece's number, in 52 bits so that doubles hold it.
const INDEX_BITS: u32 = 24;
const STAMP_BITS: u32 = 28;

/// Data, and the cursor that goes with it.
pub struct Chunk<'a> {
    /// What to pass to the next `SCANDUMP`, and to `LOADCHUNK` with this data.
    pub cursor: u64,
    /// The data.
    pub bytes: Cow<'a, [u8]>,
}

/// What all chunks of one dump have in common.
struct Dump {
    header: Vec<u8>,
    stamp: u64,
    /// Adds to a plain Bloom filter only set bits, so they may go on during a dump. The count
    /// that they raise is left out of the stamp and sent with each chunk. A guard is excepted,
    /// since its copy would vouch for the absence of items that it has counted.
    newest_count: u64,
}

impl Dump {
    fn of(entry: &Entry) -> Self {
        let header = encode_header(entry);
        let (stamped, newest_count) = match (entry.filter(), entry.rebuild()) {
            (Filter::Bloom(filter), None) if !entry.guards() => {
                (&header[..header.len() - 8], filter.newest_count())
            }
            _ => (&header[..], 0),
        };
        Self { stamp: xxh3_64(stamped), newest_count, header }
    }

    fn cursor(&self, next_piece: u64) -> u64 {
        (self.stamp >> (64 - STAMP_BITS) | 1) << INDEX_BITS | next_piece
    }

    /// `position` is 0 for the header, and otherwise one more than the offset in the body.
    fn chunk(&self, next_piece: u64, position: u64, payload: &[u8]) -> Chunk<'static> {
        let mut out = Writer(Vec::with_capacity(payload.len() + 40));
        out.0.extend(MAGIC);
        out.u64(self.stamp).u64(position).u64(self.newest_count).0.extend(payload);
        out.u64(xxh3_64(&out.0));
        Chunk { cursor: self.cursor(next_piece), bytes: out.0.into() }
    }
}

/// A native chunk that has passed its checksum.
struct Parsed<'a> {
    stamp: u64,
    position: u64,
    newest_count: u64,
    payload: &'a [u8],
}

impl<'a> Parsed<'a> {
    fn new(bytes: &'a [u8]) -> Result<Self> {
        const DAMAGED: Error = Error::Corrupt("the chunk is cut short or damaged");
        let (checked, checksum) = bytes.split_last_chunk().ok_or(DAMAGED)?;
        let (fields, payload) = checked.split_first_chunk::<32>().ok_or(DAMAGED)?;
        if xxh3_64(checked) != u64::from_le_bytes(*checksum) {
            return Err(DAMAGED);
        }
        let [_magic, stamp, position, newest_count] = bytemuck::cast::<_, [u64; 4]>(*fields);
        Ok(Self { stamp, position, newest_count, payload })
    }
}

/// The chunk that follows `cursor` in a complete entry; none at the end. Cursor 0 starts.
pub fn scan(entry: &Entry, cursor: u64) -> Result<Option<Chunk<'_>>> {
    if entry.is_plain_import() {
        return redisbloom::scan(entry.filter(), cursor);
    }
    let dump = Dump::of(entry);
    if cursor == 0 {
        return Ok(Some(dump.chunk(0, 0, &dump.header)));
    }
    let index = cursor % (1 << INDEX_BITS);
    if cursor != dump.cursor(index) {
        return Err(Error::ChangedDuringDump);
    }
    Ok(body::nth_piece(entry.parts(), index)
        .map(|(offset, bytes)| dump.chunk(index + 1, offset + 1, &bytes)))
}

/// The chunks that load into an entry like this one, whole or half loaded.
pub fn all(entry: &Entry) -> Box<dyn Iterator<Item = Chunk<'_>> + '_> {
    let pieces = body::pieces(entry);
    if Origin::of(entry) == Origin::RedisBloom {
        let data = pieces.map(|(offset, bytes)| redisbloom::data_chunk(offset, bytes));
        return Box::new(std::iter::once(redisbloom::header_chunk(entry.filter())).chain(data));
    }
    let dump = Dump::of(entry);
    let header = dump.chunk(0, 0, &dump.header);
    let data =
        (1..).zip(pieces).map(move |(next, (offset, bytes))| dump.chunk(next, offset + 1, &bytes));
    Box::new(std::iter::once(header).chain(data))
}

/// Starts an entry from its first chunk. Gives nothing for a chunk that is no header.
pub fn begin(
    family: Family,
    cursor: u64,
    bytes: &[u8],
    allowance: Allowance,
) -> Result<Option<Entry>> {
    let (mut entry, origin) = if bytes.starts_with(&MAGIC) {
        let chunk = Parsed::new(bytes)?;
        if chunk.position != 0 {
            return Ok(None);
        }
        let entry = decode_header(chunk.payload, allowance)?;
        ensure(entry.filter().family() == family, "the filter is of the other family")?;
        (entry, Origin::Native)
    } else if cursor == redisbloom::HEADER_CURSOR {
        let filter = redisbloom::decode_header(family, &mut Reader::new(bytes, allowance))?;
        (Entry::new(filter), Origin::RedisBloom)
    } else {
        return Ok(None);
    };
    Loader::start(&mut entry, origin).pause();
    Ok(Some(entry))
}

/// Writes a chunk into an entry that [is loading](Entry::is_loading), and tells whether it was
/// needed. A refused chunk changes nothing.
pub fn resume(entry: &mut Entry, cursor: u64, bytes: &[u8]) -> Result<bool> {
    let origin = Origin::of(entry);
    let (offset, payload, newest_count) = if origin == Origin::Native {
        ensure(bytes.starts_with(&MAGIC), "the chunk is cut short or damaged")?;
        let chunk = Parsed::new(bytes)?;
        ensure(chunk.stamp == Dump::of(entry).stamp, "the chunk belongs to another dump")?;
        let offset = chunk
            .position
            .checked_sub(1)
            .ok_or(Error::Corrupt("the key has its header already"))?;
        (offset, chunk.payload, chunk.newest_count)
    } else {
        let is_native = bytes.starts_with(&MAGIC) && Parsed::new(bytes).is_ok();
        ensure(!is_native, "the chunk belongs to another dump")?;
        (redisbloom::data_offset(cursor, bytes)?, bytes, 0)
    };
    let mut loader = Loader::start(entry, origin);
    let needed = loader.write(offset, payload.into());
    loader.pause();
    if let (Ok(true), Filter::Bloom(filter)) = (needed, entry.filter_mut()) {
        filter.raise_newest_count(newest_count);
    }
    needed
}

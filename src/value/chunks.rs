//! An entry as chunks, for `SCANDUMP`, `LOADCHUNK` and AOF rewrites.
//!
//! Chunks complete a key only if together they hold all that the source had when their dump began.
//! For that, each carries two numbers:
//!
//! - Its *stamp* names the source's [revision](Entry::revision), which any change that moves or
//!   removes items ends. Part of it rides in the cursor, so the dump itself notices too.
//! - Its *progress* rises with the adds that leave the revision alone. A chunk with less than the
//!   header was read before that, and may lack items.
//!
//! Imported filters use RedisBloom's chunks instead, which have room for neither.

use std::borrow::Cow;

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::load::{AwaitedChunks, write_pieces};
use super::{Arrival, Entry, View, body, header, imported_chunks};
use crate::filter::{Error, Family, Format, Reader, Resources, Result, Writer, ensure, imported};

/// Format: its last byte is not UTF-8, so that a conversion to text shows at once.
const MAGIC: [u8; 8] = *b"ironblm\xff";
/// A cursor is the stamp above the next piece's number, in 52 bits so that doubles hold it.
const INDEX_BITS: u32 = 24;
const STAMP_BITS: u32 = 28;
const OTHER_DUMP: &str = "the chunk belongs to another dump; start again from its first chunk";

/// Data, and the cursor that goes with it.
pub struct Chunk<'a> {
    /// What to pass to the next `SCANDUMP`, and to `LOADCHUNK` with this data.
    pub cursor: u64,
    /// The data.
    pub bytes: Cow<'a, [u8]>,
}

/// A native chunk without its magic and checksum.
struct Envelope<'a> {
    stamp: u64,
    /// 0 for the header, and otherwise one more than the offset in the body.
    position: u64,
    progress: u64,
    payload: &'a [u8],
}

fn cursor_for(stamp: u64, next_piece: u64) -> u64 {
    (stamp >> (64 - STAMP_BITS) | 1) << INDEX_BITS | next_piece
}

impl<'a> Envelope<'a> {
    fn seal(self, next_piece: u64) -> Chunk<'static> {
        let mut out = Writer(Vec::with_capacity(self.payload.len() + 40));
        out.0.extend(MAGIC);
        out.u64(self.stamp).u64(self.position).u64(self.progress).0.extend(self.payload);
        out.u64(xxh3_64(&out.0));
        Chunk { cursor: cursor_for(self.stamp, next_piece), bytes: out.0.into() }
    }

    /// Nothing if `bytes` do not even begin like a native chunk.
    fn open(bytes: &'a [u8]) -> Option<Result<Self>> {
        let open = || {
            const DAMAGED: Error = Error::Corrupt("the chunk is cut short or damaged");
            ensure(bytes.starts_with(&MAGIC), "the chunk was converted as text; keep it as bytes")?;
            let (checked, checksum) = bytes.split_last_chunk().ok_or(DAMAGED)?;
            let (fields, payload) = checked.split_first_chunk::<32>().ok_or(DAMAGED)?;
            if xxh3_64(checked) != u64::from_le_bytes(*checksum) {
                return Err(DAMAGED);
            }
            let [_magic, stamp, position, progress] = bytemuck::cast::<_, [u64; 4]>(*fields);
            Ok(Self { stamp, position, progress, payload })
        };
        bytes.starts_with(&MAGIC[..7]).then(open)
    }
}

/// The chunk that follows `cursor` in a complete entry; none at the end. Cursor 0 starts.
///
/// For an imported filter, the caller has to check the cursor against the entry's revision.
pub fn scan(entry: &Entry, cursor: u64, clock: impl FnOnce() -> u64) -> Result<Option<Chunk<'_>>> {
    // The revision does not cover a rebuild, so that is left out.
    let view = View { rebuild: None, ..entry.view(clock) };
    if view.is_plain_import() {
        return Ok(imported_chunks::scan(view, cursor));
    }
    let (stamp, progress) =
        (xxh3_64_with_seed(&MAGIC, entry.revision().into()), view.filter.progress());
    if cursor == 0 {
        return Ok(Some(
            Envelope { stamp, position: 0, progress, payload: &header::encode(view) }.seal(0),
        ));
    }
    let index = cursor % (1 << INDEX_BITS);
    if cursor != cursor_for(stamp, index) {
        return Err(Error::ChangedDuringDump);
    }
    Ok(body::layout(view).nth(index as usize).map(|piece| {
        Envelope { stamp, position: piece.offset + 1, progress, payload: &piece.bytes() }
            .seal(index + 1)
    }))
}

/// The chunks that load into an entry like this one, whole or half loaded.
pub fn all(view: View<'_>) -> Box<dyn Iterator<Item = Chunk<'_>> + '_> {
    let (header, pieces) = (header::encode(view), body::pieces(view));
    let awaited = match view.loading {
        Some(loading) => loading.awaited,
        None if view.is_plain_import() => AwaitedChunks::RedisBloom,
        None => AwaitedChunks::Native {
            stamp: xxh3_64(&header),
            least_progress: view.filter.progress(),
        },
    };
    let AwaitedChunks::Native { stamp, least_progress: progress } = awaited else {
        let data = pieces.map(|(offset, bytes)| imported_chunks::data_chunk(offset, bytes));
        return Box::new(std::iter::once(imported_chunks::header_chunk(view)).chain(data));
    };
    let header = Envelope { stamp, position: 0, progress, payload: &header }.seal(0);
    let data = (1..).zip(pieces).map(move |(next, (offset, bytes))| {
        Envelope { stamp, position: offset + 1, progress, payload: &bytes }.seal(next)
    });
    Box::new(std::iter::once(header).chain(data))
}

/// A chunk that a client or a stream has sent.
pub struct Offer<'a> {
    cursor: u64,
    bytes: &'a [u8],
    envelope: Option<Result<Envelope<'a>>>,
}

impl<'a> Offer<'a> {
    /// Checks the chunk once, for the steps below.
    pub fn new(cursor: u64, bytes: &'a [u8]) -> Self {
        Self { cursor, bytes, envelope: Envelope::open(bytes) }
    }

    /// Whether the chunk begins a dump.
    pub fn is_header(&self) -> bool {
        match &self.envelope {
            Some(opened) => opened.as_ref().is_ok_and(|envelope| envelope.position == 0),
            None => self.cursor == imported_chunks::HEADER_CURSOR,
        }
    }

    /// Refuses a chunk that was read before the dump began that `entry` is loading. Version 0.1 took
    /// those, so this is not for chunks that are replayed.
    pub fn check_not_older(&self, entry: &Entry) -> Result<()> {
        match (&self.envelope, entry.loading().map(|loading| loading.awaited)) {
            (Some(Ok(envelope)), Some(AwaitedChunks::Native { stamp, least_progress })) => ensure(
                envelope.stamp != stamp || envelope.progress >= least_progress,
                "the key is loading a newer dump; send that one's chunks, or DEL the key",
            ),
            _ => Ok(()),
        }
    }

    /// Starts an entry. Gives nothing for a chunk that is neither ours nor a header of RedisBloom's.
    pub fn begin(
        &self,
        family: Family,
        arrival: &dyn Arrival,
        resources: &mut dyn Resources,
    ) -> Result<Option<Entry>> {
        let (mut entry, awaited) = match &self.envelope {
            Some(Err(cause)) => return Err(*cause),
            Some(Ok(Envelope { stamp, position, progress, payload })) => {
                ensure(*position == 0, "the key has no header; start from the first chunk")?;
                let (entry, _) = header::decode(payload, arrival, resources)?;
                ensure(entry.filter().family() == family, "the filter is of the other family")?;
                (entry, AwaitedChunks::Native { stamp: *stamp, least_progress: *progress })
            }
            None if self.is_header() => {
                let header = &mut Reader::new(self.bytes, Format::CURRENT, resources);
                (Entry::new(imported::decode_header(family, header)?), AwaitedChunks::RedisBloom)
            }
            None => return Ok(None),
        };
        write_pieces(&mut entry, awaited, |_no_pieces_yet| {});
        Ok(Some(entry))
    }

    /// Writes data into an entry that [is loading](Entry::is_loading), and tells whether it was
    /// needed. A refused chunk changes nothing.
    pub fn resume(&self, entry: &mut Entry) -> Result<bool> {
        let awaited = entry.loading().map(|loading| loading.awaited).unwrap_or_default();
        let (offset, payload, progress) = match (awaited, &self.envelope) {
            (AwaitedChunks::Native { stamp, .. }, Some(Ok(envelope))) => {
                ensure(envelope.stamp == stamp && envelope.position > 0, OTHER_DUMP)?;
                (envelope.position - 1, envelope.payload, envelope.progress)
            }
            (AwaitedChunks::Native { .. }, Some(Err(cause))) => return Err(*cause),
            (AwaitedChunks::Native { .. }, None) => {
                return Err(Error::Corrupt("the chunk is cut short or damaged"));
            }
            (AwaitedChunks::RedisBloom, Some(Ok(_))) => return Err(Error::Corrupt(OTHER_DUMP)),
            (AwaitedChunks::RedisBloom, Some(Err(_)) | None) => {
                (imported_chunks::data_offset(self.cursor, self.bytes)?, self.bytes, 0)
            }
        };
        let needed = write_pieces(entry, awaited, |loader| loader.write(offset, payload.into()));
        if needed == Ok(true) {
            entry.live.raise_progress(progress);
        }
        needed
    }
}

//! An entry as a sequence of RDB values: its header, what it waits for, and each piece.

use super::load::{AwaitedChunks, write_pieces};
use super::{Arrival, Entry, View, body, header};
use crate::filter::{Error, Family, Format, Resources, Result, Sink, Source, ensure, imported};

/// Which module's type name a value is saved under.
#[derive(Clone, Copy, PartialEq)]
pub enum TypeName {
    /// Only ironbloom reads it.
    Own,
    /// RedisBloom may be asked to read it too.
    RedisBloom,
}

impl TypeName {
    /// The encoding version that the server stores with the name.
    pub fn encoding(self) -> i32 {
        match self {
            Self::Own => Format::CURRENT as i32,
            Self::RedisBloom => imported::ENCODING,
        }
    }
}

/// Format: `iron` above 32 zero bits, which begins a value of ours under RedisBloom's type name.
///
/// A reader cannot ask what kind of value comes next, so it has to be an integer as RedisBloom's
/// first is. RedisBloom takes it for a count, of which it keeps only zero bits, and then refuses the
/// string that follows.
const NATIVE_MARK: u64 = (u32::from_be_bytes(*b"iron") as u64) << 32;

/// Format: what an entry waits for. Format 1 wrote `NOTHING` for one that waits for our
/// chunks too, which then shows only by its missing pieces.
const NOTHING: u64 = 0;
const REDISBLOOM_CHUNKS: u64 = 1;
const NATIVE_CHUNKS: u64 = 2;
/// Format: comes in place of a piece's offset plus one.
const END: u64 = 0;

/// Writes any entry, whole or half loaded.
pub fn save(view: View, name: TypeName, out: &mut impl Sink) {
    if name == TypeName::RedisBloom {
        if view.is_plain_import() {
            return imported::save(view.filter, out);
        }
        out.unsigned(NATIVE_MARK);
    }
    out.bytes(&header::encode(view));
    match view.loading.map(|loading| loading.awaited) {
        None => out.unsigned(NOTHING),
        Some(AwaitedChunks::RedisBloom) => out.unsigned(REDISBLOOM_CHUNKS),
        Some(AwaitedChunks::Native { stamp, least_progress }) => {
            out.unsigned_each([NATIVE_CHUNKS, stamp, least_progress]);
        }
    }
    for (offset, bytes) in body::pieces(view) {
        out.unsigned(offset + 1);
        out.bytes(&bytes);
    }
    out.unsigned(END);
}

/// Reads what any release of ironbloom or RedisBloom saved for `family` with this type name and
/// encoding version.
pub fn load(
    family: Family,
    (name, encoding): (TypeName, i32),
    input: &mut impl Source,
    arrival: &dyn Arrival,
    resources: &mut dyn Resources,
) -> Result<Entry> {
    match name {
        TypeName::Own => {
            ensure(
                encoding <= name.encoding(),
                "the filter was written by a newer version of ironbloom",
            )?;
        }
        TypeName::RedisBloom => {
            let first = input.unsigned()?;
            if first != NATIVE_MARK {
                return imported::load(family, encoding, first, input, resources).map(Entry::new);
            }
        }
    }
    let header = input.bytes()?;
    let (mut entry, format) = header::decode(&header, arrival, resources)?;
    ensure(entry.filter().family() == family, "the filter is of the other family")?;
    let is_bare_import = entry.filter().is_imported() && entry.rebuild().is_none();
    let awaited = match (input.unsigned()?, format) {
        (NOTHING, Format::One) => Some(AwaitedChunks::Native {
            stamp: header::format_1_stamp(&header),
            least_progress: 0,
        }),
        (NOTHING, Format::Two | Format::Three) => None,
        (REDISBLOOM_CHUNKS, _) if is_bare_import => Some(AwaitedChunks::RedisBloom),
        (NATIVE_CHUNKS, Format::Two | Format::Three) => Some(AwaitedChunks::Native {
            stamp: input.unsigned()?,
            least_progress: input.unsigned()?,
        }),
        _ => return Err(Error::Corrupt("bad origin")),
    };
    write_pieces(&mut entry, awaited.unwrap_or_default(), |loader| {
        loop {
            let position = input.unsigned()?;
            if position == END {
                break;
            }
            loader.write(position - 1, input.bytes()?.into_vec().into())?;
        }
        ensure(awaited.is_some() || loader.is_complete(), "a piece is missing")
    })?;
    Ok(entry)
}

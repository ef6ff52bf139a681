//! The body of an entry, read as pieces that never span two parts.

use std::borrow::Cow;

use crate::filter::layout::List;
use crate::filter::{Buffer, Entry, Result};

/// Just under 1 MiB, and a whole number of both blocks and count records.
pub const PIECE_BYTES: usize = 192 * 5460;

pub type Pieces<'a> = Box<dyn Iterator<Item = Cow<'a, [u8]>> + 'a>;

/// One stretch of the body.
pub trait Part {
    fn stored_bytes(&self) -> u64;

    /// The contents in pieces of [`PIECE_BYTES`], but for the first `skip`.
    fn pieces(&self, skip: usize) -> Pieces<'_>;

    /// Takes `bytes`, which the caller has checked to lie within the part, or changes nothing.
    fn write(&mut self, offset: u64, bytes: Cow<[u8]>) -> Result<()>;
}

impl Part for Buffer {
    fn stored_bytes(&self) -> u64 {
        self.size()
    }

    fn pieces(&self, skip: usize) -> Pieces<'_> {
        Box::new(self.chunks(PIECE_BYTES).skip(skip).map(Cow::Borrowed))
    }

    fn write(&mut self, offset: u64, bytes: Cow<[u8]>) -> Result<()> {
        match bytes {
            Cow::Owned(whole) if whole.len() == self.len() => {
                *self = whole.into_boxed_slice().into()
            }
            _ => self[offset as usize..][..bytes.len()].copy_from_slice(&bytes),
        }
        Ok(())
    }
}

/// Each part that is not empty, with its offset in the body.
fn placed(parts: List<&dyn Part>) -> impl Iterator<Item = (u64, &dyn Part)> {
    let mut end = 0;
    parts.into_iter().filter(|part| part.stored_bytes() > 0).map(move |part| {
        end += part.stored_bytes();
        (end - part.stored_bytes(), part)
    })
}

/// Every piece that `entry` has received, with its offset.
pub fn pieces(entry: &Entry) -> impl Iterator<Item = (u64, Cow<'_, [u8]>)> {
    let whole = placed(entry.parts())
        .flat_map(|(start, part)| (start..).step_by(PIECE_BYTES).zip(part.pieces(0)));
    whole.flat_map(move |(offset, bytes)| -> List<_> {
        let Some(loading) = entry.loading() else { return smallvec::smallvec![(offset, bytes)] };
        let received = loading.received_within(offset..offset + bytes.len() as u64);
        let cut =
            |from: u64, to: u64| bytes[(from - offset) as usize..(to - offset) as usize].to_vec();
        received.map(|range| (range.start, cut(range.start, range.end).into())).collect()
    })
}

/// Piece number `index`, with its offset.
pub fn nth_piece(parts: List<&dyn Part>, mut index: u64) -> Option<(u64, Cow<'_, [u8]>)> {
    for (start, part) in placed(parts) {
        match index.checked_sub(part.stored_bytes().div_ceil(PIECE_BYTES as u64)) {
            Some(later) => index = later,
            None => {
                return Some((
                    start + index * PIECE_BYTES as u64,
                    part.pieces(index as usize).next()?,
                ));
            }
        }
    }
    None
}

/// The bytes from `offset` to the end of the piece that it falls in.
pub fn piece_at(parts: List<&dyn Part>, offset: u64) -> Option<Cow<'_, [u8]>> {
    let (start, part) = placed(parts).find(|(start, part)| offset < start + part.stored_bytes())?;
    let within = (offset - start) as usize;
    let piece = part.pieces(within / PIECE_BYTES).next()?;
    Some(if within.is_multiple_of(PIECE_BYTES) {
        piece
    } else {
        piece[within % PIECE_BYTES..].to_vec().into()
    })
}

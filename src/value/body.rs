//! The body of an entry, read as pieces that never span two parts.

use std::borrow::Cow;

use super::View;
use super::load::AwaitedChunks;
use crate::filter::{PIECE_BYTES, Part, ShortList};

/// Where a piece lies: its part, its number there, and its offset in the body.
#[derive(Clone, Copy)]
pub struct Piece<'a> {
    part: &'a dyn Part,
    index: usize,
    pub offset: u64,
}

impl<'a> Piece<'a> {
    pub fn bytes(self) -> Cow<'a, [u8]> {
        self.part.piece(self.index)
    }

    /// The offset of the next piece.
    pub fn end(self) -> u64 {
        self.offset + (self.part.span() - (self.index * PIECE_BYTES) as u64).min(PIECE_BYTES as u64)
    }
}

/// Every piece of the whole body, in order.
pub fn layout(view: View<'_>) -> impl Iterator<Item = Piece<'_>> {
    let mut end = 0;
    view.parts().into_iter().flat_map(move |part| {
        let start = end;
        end += part.span();
        (start..end).step_by(PIECE_BYTES).enumerate().map(move |(index, offset)| Piece {
            part,
            index,
            offset,
        })
    })
}

/// The bytes that the entry has received, with their offsets.
pub fn pieces(view: View<'_>) -> impl Iterator<Item = (u64, Cow<'_, [u8]>)> {
    layout(view).flat_map(move |piece| -> ShortList<_> {
        let Some(loading) = view.loading else {
            return ShortList::from([(piece.offset, piece.bytes())]);
        };
        let received = loading.received_within(piece.offset..piece.end());
        let bytes_of = |from: u64, to: u64| match loading.awaited {
            AwaitedChunks::Native { .. } => piece.bytes(),
            AwaitedChunks::RedisBloom => piece.bytes()
                [(from - piece.offset) as usize..(to - piece.offset) as usize]
                .to_vec()
                .into(),
        };
        received.map(|range| (range.start, bytes_of(range.start, range.end))).collect()
    })
}

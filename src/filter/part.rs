//! The bulk data of a filter, as it is read out and filled in piece by piece.

use std::borrow::Cow;

use super::Result;

/// Stored format: just under 1 MiB, and a whole number of both 64-byte blocks and 24-byte count
/// records.
pub const PIECE_BYTES: usize = 192 * 5460;

/// A list that allocates nothing for a small filter.
pub type ShortList<T> = smallvec::SmallVec<T, 4>;

/// One stretch of a filter's body. Its pieces start at the multiples of [`PIECE_BYTES`].
pub trait Part {
    /// How many offsets of the body it takes. That is its size in bytes, except for a list and a
    /// paged table: their pieces vary in length, and count as if they were full.
    fn span(&self) -> u64;

    /// A piece that starts within the span.
    fn piece(&self, index: usize) -> Cow<'_, [u8]>;

    /// How much of the span a piece of `len` bytes stands for.
    fn span_of_piece(&self, len: usize) -> u64 {
        len as u64
    }

    /// Takes `bytes`, which the caller has checked to lie within the span, or changes nothing.
    fn write(&mut self, offset: u64, bytes: Cow<[u8]>) -> Result<()>;
}

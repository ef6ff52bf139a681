//! RedisBloom's chunks: a header under cursor 1, then the layers' bare bytes, each chunk under one
//! more than the offset of its end.

use std::borrow::Cow;

use super::chunks::Chunk;
use super::{View, body};
use crate::filter::{Error, Layout, Result, Writer};

pub const HEADER_CURSOR: u64 = 1;

pub fn header_chunk(view: View) -> Chunk<'static> {
    let mut header = Writer::default();
    view.filter.encode(&mut header);
    Chunk { cursor: HEADER_CURSOR, bytes: header.0.into() }
}

pub fn data_chunk(offset: u64, bytes: Cow<'_, [u8]>) -> Chunk<'_> {
    Chunk { cursor: HEADER_CURSOR + offset + bytes.len() as u64, bytes }
}

/// Where the data that came with `cursor` belongs.
pub fn data_offset(cursor: u64, bytes: &[u8]) -> Result<u64> {
    cursor.checked_sub(HEADER_CURSOR + bytes.len() as u64).ok_or(Error::Unrecognised)
}

/// The chunk that follows `cursor`, if any. The caller has checked that it gave that cursor out.
pub fn scan(view: View<'_>, cursor: u64) -> Option<Chunk<'_>> {
    let Some(offset) = cursor.checked_sub(HEADER_CURSOR) else { return Some(header_chunk(view)) };
    let piece = body::layout(view).find(|piece| piece.offset == offset)?;
    Some(data_chunk(offset, piece.bytes()))
}

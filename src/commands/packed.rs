//! Many items in one argument, for the bulk commands.

use fearless_simd::{Level, dispatch, prelude::*, u8x64};

use super::{Error, Result, is_word, number};
use crate::filter::group::{PerItem, for_each_group, positions};

/// The data of a bulk command, checked so that it splits into whole items.
#[derive(Clone, Copy, Debug)]
pub enum Packed<'a> {
    /// Lines ending in LF or CRLF, the last one possibly in neither. An empty line is an item.
    Lines(&'a [u8]),
    /// Items of this many bytes each.
    Fixed(&'a [u8], usize),
}

impl<'a> Packed<'a> {
    /// Parses `LINES data` or `WIDTH n data`.
    pub fn parse(args: &'a [impl AsRef<[u8]>]) -> Result<Self> {
        match args {
            [format, data] if is_word(format, "LINES") => Self::lines(data.as_ref()),
            [format, width, data] if is_word(format, "WIDTH") => {
                let (len, width) = (
                    data.as_ref().len(),
                    number(width).filter(|&width| width > 0).ok_or(Error::BulkSyntax)?,
                );
                if len.is_multiple_of(width) {
                    Ok(Self::Fixed(data.as_ref(), width))
                } else {
                    Err(Error::RaggedData { len, width })
                }
            }
            _ => Err(Error::BulkSyntax),
        }
    }

    /// Refuses files whose real items would silently go missing.
    fn lines(data: &'a [u8]) -> Result<Self> {
        let data = data.strip_prefix("\u{feff}".as_bytes()).unwrap_or(data);
        let newline = memchr::memchr(b'\n', data);
        // Without a byte order mark, UTF-16 shows in the NULs on both sides of a newline.
        let is_wide = |at: usize| matches!(data[at.saturating_sub(1)..], [0, b'\n', 0, ..]);
        if matches!(data, [0xff, 0xfe, ..] | [0xfe, 0xff, ..]) || newline.is_some_and(is_wide) {
            return Err(Error::Utf16);
        }
        if newline.is_none() && memchr::memchr(b'\r', without_cr(data)).is_some() {
            return Err(Error::BareCarriageReturns);
        }
        Ok(Self::Lines(data))
    }

    /// Whether there are no items.
    pub fn is_empty(self) -> bool {
        let (Self::Lines(data) | Self::Fixed(data, _)) = self;
        data.is_empty()
    }

    /// Calls `visit` with each group of items.
    #[inline]
    pub fn for_each_group(self, visit: impl FnMut(&[&'a [u8]])) {
        match self {
            Self::Fixed(data, width) => for_each_group(data.chunks_exact(width), visit),
            Self::Lines(data) => {
                dispatch!(Level::baseline(), simd => split_lines(simd, data, visit))
            }
        }
    }
}

/// Finds the newlines of 64 bytes at once. Calling `memchr` for each short line would cost as much
/// as looking it up.
#[inline(always)]
fn split_lines<'a, S: Simd>(simd: S, data: &'a [u8], mut visit: impl FnMut(&[&'a [u8]])) {
    let (blocks, rest) = data.as_chunks::<64>();
    let mut last_block = [0; 64];
    last_block[..rest.len()].copy_from_slice(rest);
    if data.last().is_some_and(|&byte| byte != b'\n') {
        last_block[rest.len()] = b'\n';
    }
    let (mut group, mut start) = (PerItem::new(), 0);
    for (index, block) in blocks.iter().chain([&last_block]).enumerate() {
        for offset in positions(u8x64::load_array_ref(simd, block).simd_eq(b'\n').to_bitmask()) {
            let end = index * 64 + offset;
            group.push(without_cr(&data[start..end]));
            if group.is_full() {
                visit(&group);
                group.clear();
            }
            start = end + 1;
        }
    }
    if !group.is_empty() {
        visit(&group);
    }
}

#[inline(always)]
fn without_cr(line: &[u8]) -> &[u8] {
    &line[..line.len() - usize::from(line.last() == Some(&b'\r'))]
}

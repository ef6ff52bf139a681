//! Many items in one argument, for the bulk commands.

use super::{Error, Result, is_word, number};
use crate::filter::group::for_each_group;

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
        if data.starts_with(b"\xff\xfe") || data.starts_with(b"\xfe\xff") {
            return Err(Error::Utf16);
        }
        let data = data.strip_prefix("\u{feff}".as_bytes()).unwrap_or(data);
        if memchr::memchr(b'\n', data).is_none()
            && memchr::memchr(b'\r', without_cr(data)).is_some()
        {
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
                let unterminated =
                    data.last().is_some_and(|&byte| byte != b'\n').then_some(data.len());
                let mut start = 0;
                let lines = memchr::memchr_iter(b'\n', data).chain(unterminated);
                for_each_group(
                    lines.map(|end| without_cr(&data[std::mem::replace(&mut start, end + 1)..end])),
                    visit,
                );
            }
        }
    }
}

#[inline(always)]
fn without_cr(line: &[u8]) -> &[u8] {
    line.strip_suffix(b"\r").unwrap_or(line)
}

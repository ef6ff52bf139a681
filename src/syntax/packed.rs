//! Many items in one argument, for the bulk commands.

use super::{Error, Result, is_word, lines, number};
use crate::filter::group::for_each_group;

/// The arguments of a bulk command from its format on, before the data is checked.
#[derive(Clone, Copy, Debug)]
pub enum Bulk<'a> {
    /// `LINES`, with `TRIM` or `RAW` if the command says so.
    Lines(&'a [u8], Option<Cleaning>),
    /// `WIDTH n`.
    Fixed(&'a [u8], usize),
}

/// What is done to lines before they are items.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cleaning {
    /// Nothing: even a blank line is an item.
    Raw,
    /// White space around a line is dropped, and a blank line is not added.
    Trim,
}

/// Data that splits into whole items.
#[derive(Clone, Copy, Debug)]
pub enum Packed<'a> {
    /// Lines ending in LF or CRLF, the last one possibly in neither.
    Lines(&'a [u8], Cleaning),
    /// Items of this many bytes each.
    Fixed(&'a [u8], usize),
}

impl<'a> Bulk<'a> {
    /// Parses `LINES [TRIM | RAW] data`, in either order of the two words, or `WIDTH n data`.
    pub fn parse(args: &'a [impl AsRef<[u8]>]) -> Result<Self> {
        let cleaning = |word| {
            let mut known = [("TRIM", Cleaning::Trim), ("RAW", Cleaning::Raw)].into_iter();
            known.find(|(name, _)| is_word(word, name)).map(|(_, cleaning)| cleaning)
        };
        match args {
            [format, data] if is_word(format, "LINES") => Some(Self::Lines(data.as_ref(), None)),
            [format, word, data] | [word, format, data] if is_word(format, "LINES") => {
                cleaning(word).map(|cleaning| Self::Lines(data.as_ref(), Some(cleaning)))
            }
            [format, width, data] if is_word(format, "WIDTH") => number(width)
                .filter(|&width| width > 0)
                .map(|width| Self::Fixed(data.as_ref(), width)),
            _ => None,
        }
        .ok_or(Error::BulkSyntax)
    }

    /// Refuses data that would be taken as other items than its writer meant.
    pub fn check(self) -> Result<Packed<'a>> {
        let (data, asked) = match self {
            Self::Fixed(data, width) if data.len().is_multiple_of(width) => {
                return Ok(Packed::Fixed(data, width));
            }
            Self::Fixed(data, width) => return Err(Error::RaggedData { len: data.len(), width }),
            Self::Lines(data, asked) => (lines::without_mark(data), asked),
        };
        // Where cleaning would change nothing, the lines take the fast way of raw ones.
        if asked == Some(Cleaning::Raw) || lines::is_plain(data) {
            return Ok(Packed::Lines(data, Cleaning::Raw));
        }
        let trims = asked == Some(Cleaning::Trim);
        let has_blank =
            lines::check(data, trims).map_err(|(line, fault)| Error::BadLine(line, fault))?;
        Ok(Packed::Lines(data, if has_blank || trims { Cleaning::Trim } else { Cleaning::Raw }))
    }
}

impl<'a> Packed<'a> {
    /// Whether there is no item to add.
    pub fn is_empty(self) -> bool {
        match self {
            Self::Lines(data, Cleaning::Raw) | Self::Fixed(data, _) => data.is_empty(),
            Self::Lines(data, Cleaning::Trim) => {
                lines::each(data).all(|line| lines::trim(line).is_empty())
            }
        }
    }

    /// Calls `visit` with each group of items. A lookup `keeps_blank` lines, to answer for each.
    #[inline]
    pub fn for_each_group(self, keeps_blank: bool, visit: impl FnMut(&[&'a [u8]])) {
        match self {
            Self::Fixed(data, width) => for_each_group(data.chunks_exact(width), visit),
            Self::Lines(data, Cleaning::Raw) => lines::for_each_group(data, visit),
            Self::Lines(data, Cleaning::Trim) => {
                let items = lines::each(data).map(lines::trim);
                for_each_group(items.filter(|item| keeps_blank || !item.is_empty()), visit);
            }
        }
    }
}

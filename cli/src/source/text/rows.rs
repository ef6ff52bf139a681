//! Splits a table's rows into cells. CSV libraries accept any quoting, so that one stray quote
//! silently swallows the rows after it. This refuses that.

use std::borrow::Cow;
use std::{fmt, mem};

use anyhow::{Result, bail};
use memchr::memchr2;

use super::comments;
use super::marks::Marks;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Delimiter {
    Byte(u8),
    /// Any run of spaces and tabs. Quotes do not join words.
    Spaces,
}

impl fmt::Display for Delimiter {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Byte(byte) => write!(formatter, "{:?}", char::from(byte)),
            Self::Spaces => formatter.write_str("spaces"),
        }
    }
}

/// How a table is written.
#[derive(Clone, Copy)]
pub struct Dialect {
    pub delimiter: Delimiter,
    pub drops_comments: bool,
}

pub struct Rows<'a> {
    text: &'a [u8],
    dialect: Dialect,
    marks: Marks<'a>,
    /// The bytes of the rows that have been read.
    pub length: usize,
    /// Those of the last row that was read, quotes included.
    pub cells: Vec<&'a [u8]>,
}

impl<'a> Rows<'a> {
    pub fn new(text: &'a [u8], dialect: Dialect) -> Self {
        let delimiter = match dialect.delimiter {
            Delimiter::Byte(byte) => byte,
            Delimiter::Spaces => b' ',
        };
        Self { text, dialect, marks: Marks::new(text, delimiter), length: 0, cells: Vec::new() }
    }

    /// The next row with its line end, or nothing if the text ends before the row does.
    #[inline(always)]
    pub fn read(&mut self) -> Result<Option<&'a [u8]>> {
        self.cells.clear();
        let Dialect { delimiter, drops_comments } = self.dialect;
        let end = match delimiter {
            Delimiter::Byte(byte) if !(drops_comments && self.is_at_comment()) => {
                self.split_cells(byte)?
            }
            _ => self.split_words(),
        };
        if drops_comments
            && let Some(last) = self.cells.last_mut()
            && !matches!(last, [b'"' | b'#', ..])
        {
            *last = comments::strip(last);
        }
        let Some(next) = end.and_then(|end| after_line_end(self.text, end)) else {
            return Ok(None);
        };
        Ok(Some(&self.text[mem::replace(&mut self.length, next)..next]))
    }

    fn is_at_comment(&self) -> bool {
        self.text[self.length..].iter().find(|&&byte| byte != b' ') == Some(&b'#')
    }

    /// Returns where the row's line end starts.
    fn split_words(&mut self) -> Option<usize> {
        let rest = &self.text[self.length..];
        let line = &rest[..memchr2(b'\n', b'\r', rest)?];
        let kept = if self.dialect.drops_comments { comments::strip(line) } else { line };
        self.cells.extend(kept.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty()));
        Some(self.length + line.len())
    }

    /// Returns where the row's line end starts.
    #[inline(always)]
    fn split_cells(&mut self, delimiter: u8) -> Result<Option<usize>> {
        let mut start = self.length;
        while let Some(mark) = self.marks.next() {
            match self.text[mark] {
                // What is left of the row before: a comment, or the LF after a CR.
                _ if mark < start => {}
                b'"' if mark == start => self.skip_quoted(delimiter)?,
                // As in `5" nail`.
                b'"' => {}
                byte => {
                    self.cells.push(&self.text[start..mark]);
                    if byte != delimiter {
                        return Ok(Some(mark));
                    }
                    start = mark + 1;
                }
            }
        }
        Ok(None)
    }

    /// Passes the marks up to and including the closing quote.
    fn skip_quoted(&mut self, delimiter: u8) -> Result<()> {
        while let Some(quote) = self.marks.find(|&mark| self.text[mark] == b'"') {
            match self.text.get(quote + 1) {
                Some(b'"') => _ = self.marks.next(),
                Some(&next) if next != delimiter && next != b'\n' && next != b'\r' => {
                    bail!("text follows a closing quote; a quote in a cell is doubled")
                }
                _ => break,
            }
        }
        Ok(())
    }
}

fn after_line_end(text: &[u8], end: usize) -> Option<usize> {
    match text[end..] {
        [b'\r', b'\n', ..] => Some(end + 2),
        // Its LF may be in the next block.
        [b'\r'] => None,
        _ => Some(end + 1),
    }
}

/// The length of the first line with its line end, whatever quotes it has.
pub fn line_length(text: &[u8]) -> Option<usize> {
    after_line_end(text, memchr2(b'\n', b'\r', text)?)
}

/// A cell's value.
pub fn unquote(cell: &[u8]) -> Cow<'_, [u8]> {
    let [b'"', inside @ .., b'"'] = cell else { return cell.into() };
    if !inside.contains(&b'"') {
        return inside.into();
    }
    let mut value = inside.to_vec();
    let mut is_second_quote = false;
    value.retain(|&byte| {
        let keeps = !is_second_quote || byte != b'"';
        is_second_quote = keeps && byte == b'"';
        keeps
    });
    value.into()
}

pub fn is_blank(cells: &[&[u8]]) -> bool {
    cells.iter().all(|cell| unquote(cell).trim_ascii().is_empty())
}

//! Refuses text that would pass as a list of items, but is something else: a table, JSON, a list
//! with comments, or escaped text. None of its ids would be found, and `check` would agree.

use std::net::IpAddr;

use anyhow::{Result, bail, ensure};
use serde::de::IgnoredAny;

use super::comments;
use super::spreadsheet::{FORMATTED_NUMBER, is_formatted_number, is_whole_number};
use crate::report::printable::excerpt;
use crate::source::piece::lines;

const OR_WHOLE: &str = "or take each line as it is with --whole-lines";
pub const ESCAPED: &str = "is escaped, as by COPY or the mysql client; export CSV instead";

/// `start` may stop in the middle of a value.
pub fn refuse_json(start: &[u8]) -> Result<()> {
    let start = start.trim_ascii();
    let value = serde_json::Deserializer::from_slice(start).into_iter::<IgnoredAny>().next();
    let parses = value.is_some_and(|value| value.err().is_none_or(|error| error.is_eof()));
    ensure!(
        !(parses && matches!(start, [b'[' | b'{', ..])),
        "{} is JSON, and --column reads only CSV; list the ids with `jq -r`, {OR_WHOLE}",
        excerpt(start)
    );
    Ok(())
}

/// What to refuse in any line of a list, given how the list starts.
#[derive(Clone, Copy)]
pub struct LineChecks {
    may_be_escaped: bool,
    /// Among other items, `1.0` is no sign of a spreadsheet.
    pub holds_numbers: bool,
}

impl LineChecks {
    /// Refuses the first lines of a table. Returns nothing if they are all blank or comments.
    pub fn from_sample(sample: &[u8], drops_comments: bool) -> Result<Option<Self>> {
        let list: Vec<_> = lines(sample)
            .filter(|line| !comments::is_evident(line))
            .map(|line| if drops_comments { comments::strip(line) } else { line }.trim_ascii())
            .filter(|line| !line.is_empty())
            .collect();
        // The first line may be a heading.
        let Some((_, others)) = list.split_first() else {
            let has_comments = !drops_comments && !sample.trim_ascii().is_empty();
            return Ok(has_comments.then_some(Self { may_be_escaped: true, holds_numbers: false }));
        };
        refuse_table(&list)?;
        let is_number = |line: &&[u8]| is_whole_number(line) || is_formatted_number(line);
        let holds_numbers = !others.is_empty() && others.iter().all(is_number);
        Ok(Some(Self { may_be_escaped: may_be_escaped(sample), holds_numbers }))
    }

    pub fn refuse(self, line: &[u8]) -> Result<()> {
        let cause = match line {
            [b'"', .., b'"'] => "is quoted; read it as CSV with --column 1",
            [b'\'', .., b'\''] => "is quoted; remove the quotes",
            _ if self.holds_numbers && is_formatted_number(line) => FORMATTED_NUMBER,
            _ if memchr::memchr2(b'#', b'\\', line).is_none() => return Ok(()),
            _ if comments::has_evident(line) => "has a comment; drop comments with --comments",
            _ if self.may_be_escaped && is_escaped(line) => ESCAPED,
            _ => return Ok(()),
        };
        bail!("{} {cause}, {OR_WHOLE}", excerpt(line))
    }
}

/// Refuses a list in which most lines have columns.
fn refuse_table(list: &[&[u8]]) -> Result<()> {
    let are_most = |count: usize| count > list.len() / 2;
    for delimiter in *b",;|" {
        let rows = list.iter().filter(|line| line.contains(&delimiter));
        if are_most(rows.clone().count())
            && let Some(row) = rows.clone().find(|row| !is_url_or_prose(row, delimiter))
        {
            bail!(
                "{} is a row of a table; choose a column with --column, {OR_WHOLE}",
                excerpt(row)
            );
        }
    }
    let mut rows = list.iter().filter(|line| starts_with_address_or_number(line));
    if are_most(rows.clone().count())
        && let Some(row) = rows.next()
    {
        bail!(
            "{} has several columns; choose one with --delimiter space --column N, {OR_WHOLE}",
            excerpt(row)
        );
    }
    Ok(())
}

/// Whether the delimiter has an innocent reason, as in `https://maps.example/52.5,13.4` and
/// `Smith, Jane`, but not in `A-17, blue`.
fn is_url_or_prose(line: &[u8], delimiter: u8) -> bool {
    let mut cells = line.split(|&byte| byte == delimiter);
    let first = cells.next().unwrap_or_default();
    let is_code = !first.contains(&b' ') && first.iter().any(u8::is_ascii_digit);
    let is_prose = !is_code && cells.all(|cell| cell.starts_with(b" "));
    delimiter != b'|' && !first.ends_with(b" ") && (is_url(first) || is_prose)
}

/// With a scheme, as in `https://`, or with a host name and a path.
fn is_url(text: &[u8]) -> bool {
    match memchr::memchr(b'/', text).map(|slash| &text[..slash]) {
        Some([first, .., b':']) => first.is_ascii_alphabetic(),
        Some([first, middle @ .., last]) => {
            first.is_ascii_alphanumeric() && middle.contains(&b'.') && last.is_ascii_alphabetic()
        }
        _ => false,
    }
}

/// As in `127.0.0.1 ads.example` and `17 alice`, but not in `Jane Smith`.
fn starts_with_address_or_number(line: &[u8]) -> bool {
    let Some(gap) = memchr::memchr2(b' ', b'\t', line) else { return false };
    let is_address = str::from_utf8(&line[..gap]).is_ok_and(|word| word.parse::<IpAddr>().is_ok());
    is_address || (line[gap] == b' ' && is_whole_number(&line[..gap]))
}

/// One backslash that escapes nothing, as in `CORP\alice`, shows that the text is not escaped.
pub fn may_be_escaped(sample: &[u8]) -> bool {
    !sample.contains(&b'\\') || is_escaped(sample)
}

/// Whether the text has backslashes, and each starts an escape. `\N` stands for NULL.
pub fn is_escaped(text: &[u8]) -> bool {
    let mut rest = text;
    while let Some(backslash) = memchr::memchr(b'\\', rest) {
        match &rest[backslash + 1..] {
            [b'\\' | b'n' | b'r' | b't' | b'N', after @ ..] => rest = after,
            _ => return false,
        }
    }
    rest.len() < text.len()
}

//! Finds a table's delimiter, its first row and the wanted column, from the start of the file.

use std::num::NonZeroUsize;

use anyhow::{Context, Result, bail, ensure};
use csv::{ByteRecord, ReaderBuilder};

use crate::printable::excerpt;

const DELIMITERS: [u8; 4] = *b",;\t|";
/// A title and notes may take this many rows above the header.
const SAMPLE_ROWS: usize = 50;

#[derive(Clone, Debug)]
pub enum Column {
    Name(String),
    Number(NonZeroUsize),
}

impl Column {
    pub fn parse(text: &str) -> Result<Self> {
        match text.parse() {
            Ok(number) => {
                NonZeroUsize::new(number).map(Self::Number).context("columns count from 1")
            }
            Err(_) if text.trim().is_empty() => bail!("--column takes a name or a number"),
            Err(_) => Ok(Self::Name(text.trim().into())),
        }
    }
}

pub struct Layout {
    pub delimiter: u8,
    /// The rows above the data, not counting blank ones.
    pub leading_rows: usize,
    pub width: usize,
    pub index: usize,
}

pub fn is_blank(row: &ByteRecord) -> bool {
    row.as_slice().trim_ascii().is_empty()
}

pub fn reader(delimiter: u8) -> ReaderBuilder {
    let mut builder = ReaderBuilder::new();
    builder.delimiter(delimiter).has_headers(false).flexible(true);
    builder
}

/// The first rows, as one delimiter splits them.
struct Reading {
    delimiter: u8,
    rows: Vec<ByteRecord>,
}

impl Layout {
    /// `sample` is whole lines from the start of the file, not all of them blank.
    pub fn find(
        sample: &[u8],
        column: &Column,
        delimiter: Option<u8>,
        header: bool,
    ) -> Result<Self> {
        let read = |delimiter| {
            let rows = reader(delimiter).from_reader(sample).into_byte_records().flatten();
            Reading {
                delimiter,
                rows: rows.filter(|row| !is_blank(row)).take(SAMPLE_ROWS).collect(),
            }
        };
        let candidates = delimiter.map_or(DELIMITERS.to_vec(), |delimiter| vec![delimiter]);
        let readings: Vec<_> = candidates.into_iter().map(read).collect();
        match column {
            Column::Name(name) => by_name(&readings, name, sample),
            Column::Number(number) => by_number(&readings, number.get(), header),
        }
    }
}

/// The header is the first row that has the name. Case matters only where it tells two apart.
fn by_name(readings: &[Reading], name: &str, sample: &[u8]) -> Result<Layout> {
    let matching = |row: &ByteRecord, fold: fn(&str) -> String| -> Vec<usize> {
        let is_match =
            |&index: &usize| fold(String::from_utf8_lossy(&row[index]).trim()) == fold(name);
        (0..row.len()).filter(is_match).collect()
    };
    let headers = readings.iter().filter_map(|reading| {
        let position =
            reading.rows.iter().position(|row| !matching(row, str::to_lowercase).is_empty())?;
        Some((position, &reading.rows[position], reading.delimiter))
    });
    // A title that is just the name loses to a real header below it, which has more cells.
    let best = headers.min_by_key(|&(position, row, _)| (row.len() == 1, position));
    let Some((position, row, delimiter)) = best else {
        let first_line = sample.trim_ascii_start().split(|&byte| byte == b'\n').next();
        let is_text = str::from_utf8(sample).is_ok() && !sample.contains(&0);
        bail!(
            "no column is named {name:?}; the file starts with {}{}",
            excerpt(first_line.unwrap_or_default().trim_ascii_end()),
            if is_text { "" } else { ", and is not UTF-8: name the encoding with --encoding" }
        );
    };
    let exact = matching(row, str::to_owned);
    let indexes = if exact.is_empty() { matching(row, str::to_lowercase) } else { exact };
    ensure!(indexes.len() == 1, "several columns are named {name:?}; give --column a number");
    Ok(Layout { delimiter, leading_rows: position + 1, width: row.len(), index: indexes[0] })
}

/// The delimiter is the one that splits most rows. Nothing marks a title here, so the first row
/// sets the width, and a title is reported as a mismatch.
fn by_number(readings: &[Reading], number: usize, header: bool) -> Result<Layout> {
    let split_rows = |reading: &Reading| reading.rows.iter().filter(|row| row.len() > 1).count();
    let most = readings.iter().map(split_rows).max().unwrap_or(0);
    let best: Vec<_> = readings.iter().filter(|reading| split_rows(reading) == most).collect();
    if let [first, second, ..] = best[..]
        && most > 0
    {
        let [first, second] = [first, second].map(|reading| char::from(reading.delimiter));
        bail!("both {first:?} and {second:?} could separate the columns; choose with --delimiter");
    }
    let Reading { delimiter, rows } = best[0];
    let widest = rows.iter().map(ByteRecord::len).max().unwrap_or(number);
    ensure!(number <= widest, "there is no column {number}; the rows have {widest}");
    if let Some(first) = rows.first().filter(|_| header) {
        let empty_cells = first.iter().filter(|cell| cell.is_empty()).count();
        ensure!(
            empty_cells < 2.max(first.len() / 2),
            "the first row is a title rather than a header; remove it, or give --column a name"
        );
    }
    let width = rows.first().map_or(widest, ByteRecord::len);
    Ok(Layout { delimiter: *delimiter, leading_rows: header.into(), width, index: number - 1 })
}

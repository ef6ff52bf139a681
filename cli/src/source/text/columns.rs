//! Finds a table's delimiter, its first row and the wanted column, from the start of the file.

use std::num::NonZeroUsize;

use anyhow::{Context, Result, bail, ensure};

use super::rows::{Delimiter, Dialect, Rows, is_blank, line_length, unquote};
use super::{Table, comments};
use crate::report::printable::excerpt;

pub const DELIMITERS: [u8; 4] = *b",;\t|";
/// A title and notes may take this many rows above the header, besides lines that start with `#`.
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
    pub dialect: Dialect,
    /// The header's values, or none.
    pub header: Vec<Vec<u8>>,
    /// The bytes above the data.
    pub data_offset: usize,
    pub width: usize,
    pub index: usize,
}

/// The first rows that are not blank, as one delimiter splits them.
struct Reading<'a> {
    dialect: Dialect,
    rows: Vec<Row<'a>>,
}

struct Row<'a> {
    /// With its line end.
    text: &'a [u8],
    end: usize,
    cells: Vec<&'a [u8]>,
}

impl<'a> Reading<'a> {
    fn new(sample: &'a [u8], dialect: Dialect) -> Self {
        let (mut rows, mut end, mut counted) = (Vec::new(), 0, 0);
        while counted < SAMPLE_ROWS
            && let Some(line_length) = line_length(&sample[end..])
        {
            let rest = &sample[end..];
            let mut split = Rows::new(rest, dialect);
            // A title need not be valid CSV, and this may be the wrong delimiter.
            let (length, cells) = match split.read() {
                Ok(Some(row)) => (row.len(), split.cells),
                _ => (line_length, vec![&rest[..line_length]]),
            };
            end += length;
            if !is_blank(&cells) {
                counted += usize::from(!rest.starts_with(b"#"));
                rows.push(Row { text: &rest[..length], end, cells });
            }
        }
        Self { dialect, rows }
    }

    /// The number of cells that most rows have.
    fn usual_width(&self) -> usize {
        let rows = self.rows.iter().filter(|row| !row.is_comment());
        let widths: Vec<_> = rows.map(|row| row.cells.len()).collect();
        let frequency = |width: usize| widths.iter().filter(|&&other| other == width).count();
        widths.iter().copied().max_by_key(|&width| (frequency(width), width)).unwrap_or(0)
    }

    fn layout_below(&self, header: &Row, index: usize) -> Layout {
        Layout {
            dialect: self.dialect,
            header: header.cells.iter().map(|cell| unquote(cell).into_owned()).collect(),
            data_offset: header.end,
            width: header.cells.len(),
            index,
        }
    }
}

impl Row<'_> {
    fn is_comment(&self) -> bool {
        comments::is_evident(self.text.trim_ascii_end())
    }

    fn find(&self, name: &str, fold: fn(&str) -> String) -> Vec<usize> {
        let is_match = |&index: &usize| {
            fold(String::from_utf8_lossy(&unquote(self.cells[index])).trim()) == fold(name)
        };
        (0..self.cells.len()).filter(is_match).collect()
    }
}

impl Layout {
    /// Returns nothing if `sample`, the start of the file, has only blank rows.
    pub fn find(sample: &[u8], table: &Table, drops_comments: bool) -> Result<Option<Self>> {
        let usual = DELIMITERS.map(Delimiter::Byte);
        let candidates =
            if table.delimiter.is_some() { table.delimiter.as_slice() } else { &usual };
        let read = |&delimiter| Reading::new(sample, Dialect { delimiter, drops_comments });
        let readings: Vec<_> = candidates.iter().map(read).collect();
        if readings.iter().any(|reading| reading.rows.is_empty()) {
            return Ok(None);
        }
        let layout = match &table.column {
            Column::Name(name) => by_name(&readings, name)?,
            Column::Number(number) => by_number(&readings, number.get(), table.header)?,
        };
        Ok(Some(layout))
    }
}

/// The header is the first row that has the name. Case matters only where it tells two apart.
fn by_name(readings: &[Reading], name: &str) -> Result<Layout> {
    let rows =
        readings.iter().flat_map(|reading| reading.rows.iter().map(move |row| (reading, row)));
    let headers = rows.filter(|(_, row)| !row.find(name, str::to_lowercase).is_empty());
    // A comment that lists the names, or a title that is just the name, loses to a real header.
    let best = headers.min_by_key(|(_, row)| (row.is_comment(), row.cells.len() == 1, row.end));
    let Some((reading, header)) = best else {
        let first_row = readings[0].rows[0].text;
        bail!(
            "no column is named {name:?}; the file starts with {}{}",
            excerpt(first_row.trim_ascii_end()),
            if first_row.contains(&0) { "; if it is UTF-16, say so with --encoding" } else { "" }
        );
    };
    let exact = header.find(name, str::to_owned);
    let indexes = if exact.is_empty() { header.find(name, str::to_lowercase) } else { exact };
    ensure!(indexes.len() == 1, "several columns are named {name:?}; give --column a number");
    Ok(reading.layout_below(header, indexes[0]))
}

fn by_number(readings: &[Reading], number: usize, has_header: bool) -> Result<Layout> {
    let reading = best_split(readings)?;
    let width = reading.usual_width();
    // `# of items,id` could be the header, and `#ff0000,red` data.
    let is_preamble = |row: &Row| match row.text {
        [b'#', ..] if row.is_comment() => !has_header || row.cells.len() != width || width == 1,
        [b'#', ..] => row.cells.len() < width,
        text => text.starts_with(b"sep="),
    };
    let first =
        reading.rows.iter().find(|row| !is_preamble(row)).context("it has only comments")?;
    let widest = reading.rows.iter().map(|row| row.cells.len()).max().unwrap_or(0);
    ensure!(
        number <= widest,
        "there is no column {number}; the rows have {widest}. For columns between spaces, pass \
         --delimiter space"
    );
    let empty_cells = first.cells.iter().filter(|cell| cell.is_empty()).count();
    let is_title = (first.cells.len() == 1 && width > 1)
        || (has_header && empty_cells >= 2.max(first.cells.len() / 2));
    ensure!(
        !is_title,
        "the first row is a title, {}; remove it, or give --column a name",
        excerpt(first.text.trim_ascii_end())
    );
    if has_header {
        return Ok(reading.layout_below(first, number - 1));
    }
    Ok(Layout {
        dialect: reading.dialect,
        header: Vec::new(),
        data_offset: first.end - first.text.len(),
        width: width.max(first.cells.len()),
        index: number - 1,
    })
}

/// The delimiter is the one that splits most rows.
fn best_split<'a, 'b>(readings: &'a [Reading<'b>]) -> Result<&'a Reading<'b>> {
    let split_rows = |reading: &Reading| {
        reading.rows.iter().filter(|row| row.cells.len() > 1 && !row.is_comment()).count()
    };
    let most = readings.iter().map(split_rows).max().unwrap_or(0);
    let best: Vec<_> = readings.iter().filter(|reading| split_rows(reading) == most).collect();
    if let [first, second, ..] = best[..]
        && most > 0
    {
        let [first, second] = [first, second].map(|reading| reading.dialect.delimiter);
        bail!("both {first} and {second} could separate the columns; choose with --delimiter");
    }
    Ok(best[0])
}

//! One column of a table.

use std::io::Read;

use anyhow::{Context, Result, bail, ensure};

use super::blocks::{self, Block};
use super::columns::{DELIMITERS, Layout};
use super::lookalikes::{self, ESCAPED};
use super::rows::{Delimiter, Rows, is_blank, line_length, unquote};
use super::rule::{is_plain_numbers, is_plain_text};
use super::spreadsheet::{is_whole_number, refuse_artefact};
use super::{Format, Rule, Table, comments};
use crate::report::printable::excerpt;
use crate::source::Packer;
use crate::source::piece::{count_lines, lines};

/// Unlike a line, a cell holds these on purpose.
const CELL_CONTROLS: [char; 3] = ['\t', '\r', '\n'];

pub fn read(text: impl Read, table: &Table, format: &Format, packer: &mut Packer) -> Result<()> {
    let mut reader: Option<Reader> = None;
    blocks::read(text, |block| {
        if let Some(reader) = &reader {
            return reader.read_rows(block, 0, packer);
        }
        if format.refuses_lookalikes() {
            lookalikes::refuse_json(block.text)?;
        }
        let Some(layout) = Layout::find(block.text, table, format.drops_comments)? else {
            return Ok(length_of_whole_lines(block.text));
        };
        // Databases export escaped text with tabs between the columns.
        let has_tabs = layout.width == 1 || layout.dialect.delimiter == Delimiter::Byte(b'\t');
        let may_be_escaped = has_tabs && lookalikes::may_be_escaped(block.text);
        let start = layout.data_offset;
        reader
            .insert(Reader { layout, rule: format.rule, may_be_escaped })
            .read_rows(block, start, packer)
    })
}

fn length_of_whole_lines(text: &[u8]) -> usize {
    let mut length = 0;
    while let Some(line) = line_length(&text[length..]) {
        length += line;
    }
    length
}

struct Reader {
    layout: Layout,
    rule: Rule,
    may_be_escaped: bool,
}

struct PlainColumn {
    lines: Vec<u8>,
    empty_cells: usize,
    length_of_rows: usize,
}

impl Reader {
    /// Returns where the first row that is not whole starts.
    fn read_rows(&self, block: &Block, start: usize, packer: &mut Packer) -> Result<usize> {
        if let Some(column) = self.plain_column(&block.text[start..]) {
            packer.push_lines(&column.lines)?;
            (0..column.empty_cells).for_each(|_| packer.skip());
            return Ok(start + column.length_of_rows);
        }
        let mut rows = Rows::new(&block.text[start..], self.layout.dialect);
        loop {
            let offset = start + rows.length;
            let line = || format!("line {}", block.line_at(offset));
            let Some(row) = rows.read().with_context(line)? else { return Ok(offset) };
            self.take_row(row, &rows.cells, packer).with_context(line)?;
        }
    }

    /// The quick way, for rows that `take_row` would all take as they stand. It checks the column
    /// as a whole, and returns nothing on any doubt.
    fn plain_column(&self, text: &[u8]) -> Option<PlainColumn> {
        let mut rows = Rows::new(text, self.layout.dialect);
        let (mut column, mut items, mut empty_cells) = (Vec::with_capacity(text.len()), 0, 0);
        while let Some(row) = rows.read().ok()? {
            if !self.is_regular(row, &rows.cells) {
                return None;
            }
            match rows.cells[self.layout.index] {
                b"" if self.rule != Rule::Raw => empty_cells += 1,
                [b'"', value @ .., b'"'] | value => {
                    column.extend_from_slice(value);
                    column.push(b'\n');
                    items += 1;
                }
            }
        }
        let name = self.layout.header.get(self.layout.index).map(|name| name.as_slice());
        let is_id = |value| Some(value) != name && refuse_artefact(value, || true).is_ok();
        let are_numbers = is_plain_numbers(&column) && !name.is_some_and(is_whole_number);
        let are_ids = are_numbers || (is_plain_text(&column) && lines(&column).all(is_id));
        let length_of_rows = rows.length;
        (are_ids && count_lines(&column) == items).then_some(PlainColumn {
            lines: column,
            empty_cells,
            length_of_rows,
        })
    }

    /// Whether the row has all its cells, and can be neither a comment nor a footer.
    fn is_regular(&self, row: &[u8], cells: &[&[u8]]) -> bool {
        let Layout { width, index, .. } = self.layout;
        cells.len() == width
            && index < width
            && !matches!(row, [b'#' | b'(', ..])
            && !self.has_commented_word(cells)
    }

    /// Between spaces, as in a hosts file, any `#` that starts a word starts a comment.
    fn has_commented_word(&self, cells: &[&[u8]]) -> bool {
        self.layout.dialect.delimiter == Delimiter::Spaces
            && cells.iter().any(|word| word.starts_with(b"#"))
    }

    fn take_row(&self, row: &[u8], cells: &[&[u8]], packer: &mut Packer) -> Result<()> {
        if !self.is_regular(row, cells) && !self.is_data(row.trim_ascii(), cells)? {
            packer.skip();
            return Ok(());
        }
        let value = unquote(cells[self.layout.index]);
        if self.repeats_header(&value, cells) {
            return Ok(());
        }
        if self.rule == Rule::Raw {
            return packer.push(&value);
        }
        match self.item(&value, cells)? {
            Some(item) => packer.push(item)?,
            None => packer.skip(),
        }
        Ok(())
    }

    /// Whether an irregular row has the wanted cell in its place. Cells after it may be left off.
    fn is_data(&self, row: &[u8], cells: &[&[u8]]) -> Result<bool> {
        let Layout { width, index, dialect, .. } = self.layout;
        if is_blank(cells) || is_psql_footer(row) || (width > 1 && is_psql_rule(row)) {
            return Ok(false);
        }
        ensure!(
            self.rule == Rule::Raw
                || !(comments::is_evident(row) || self.has_commented_word(cells)),
            "{} has a comment; drop comments with --comments, or keep it with --raw",
            excerpt(row)
        );
        let is_split_otherwise = matches!(cells, [only] if width > 1 && !only.starts_with(b"\""))
            && DELIMITERS.iter().any(|delimiter| row.contains(delimiter));
        if cells.len() <= index || is_split_otherwise {
            bail!(
                "{} lacks column {} of {width} when split at {}; remove any note, or set \
                 --delimiter",
                excerpt(row),
                (index + 1).max(cells.len() + 1),
                dialect.delimiter
            );
        }
        ensure!(
            is_blank(cells.get(width..).unwrap_or_default()),
            "the row has {} cells, but the table has {width}; quote cells that hold {}, or set \
             --delimiter",
            cells.len(),
            dialect.delimiter
        );
        Ok(true)
    }

    /// Joined exports repeat their header. In a single column it could be an item.
    fn repeats_header(&self, value: &[u8], cells: &[&[u8]]) -> bool {
        let Layout { header, index, .. } = &self.layout;
        header.len() > 1
            && header.get(*index).is_some_and(|name| name == value)
            && cells.iter().map(|cell| unquote(cell)).eq(header.iter().map(Vec::as_slice))
    }

    fn item<'a>(&self, value: &'a [u8], cells: &[&[u8]]) -> Result<Option<&'a [u8]>> {
        if value.trim_ascii().is_empty() && is_blank(cells) {
            return Ok(None);
        }
        let has_gaps = || cells.len() < self.layout.width || cells.iter().any(|it| is_blank(&[it]));
        refuse_artefact(value, has_gaps)?;
        ensure!(
            !(self.may_be_escaped && lookalikes::is_escaped(value)),
            "{} {ESCAPED}, or keep it with --raw",
            excerpt(value)
        );
        self.rule.apply(value, &CELL_CONTROLS)
    }
}

/// `(9 rows)`
fn is_psql_footer(row: &[u8]) -> bool {
    let count = row.strip_prefix(b"(").and_then(|rest| rest.strip_suffix(b" rows)"));
    count.is_some_and(is_whole_number) || row == b"(1 row)"
}

/// `----+------`
fn is_psql_rule(row: &[u8]) -> bool {
    row.starts_with(b"---") && row.iter().all(|byte| b"-+".contains(byte))
}

//! One column of a CSV file.

use std::io::{Cursor, Read};

use anyhow::{Context, Result, ensure};
use csv::ByteRecord;

use super::columns::{self, Layout, is_blank};
use super::quoting::StrictQuoting;
use super::spreadsheet::refuse_artefact;
use super::{Rule, Table};
use crate::source::Packer;
use crate::source::piece::count_lines;

const SAMPLE_BYTES: usize = 256 << 10;
/// Unlike a line, a cell holds these on purpose.
const CELL_CONTROLS: [char; 3] = ['\t', '\r', '\n'];

pub fn read(mut text: impl Read, table: &Table, rule: Rule, packer: &mut Packer) -> Result<()> {
    let mut start = Vec::new();
    let sampled = text.by_ref().take(SAMPLE_BYTES as u64).read_to_end(&mut start);
    sampled.with_context(|| format!("line {}", count_lines(&start) + 1))?;
    if start.trim_ascii().is_empty() && start.len() < SAMPLE_BYTES {
        return Ok(());
    }
    let last_line_end = memchr::memrchr(b'\n', &start).filter(|_| start.len() == SAMPLE_BYTES);
    let sample = &start[..last_line_end.unwrap_or(start.len())];
    let layout = Layout::find(sample, &table.column, table.delimiter, table.header)?;

    let text = StrictQuoting::new(Cursor::new(start).chain(text), layout.delimiter);
    let mut rows = columns::reader(layout.delimiter).from_reader(text);
    let (mut row, mut header, mut leading_rows) = (ByteRecord::new(), None, layout.leading_rows);
    while rows.read_byte_record(&mut row)? {
        if leading_rows > 0 {
            leading_rows -= usize::from(!is_blank(&row));
            header = Some(row.clone());
        // Joined exports repeat their header. In a single column it could be an item.
        } else if layout.width == 1 || header.as_ref() != Some(&row) {
            let line = || rows.position().line() - 1 - count_lines(row.as_slice()) as u64;
            match item(&row, &layout, rule).with_context(|| format!("line {}", line()))? {
                Some(item) => packer.push(item)?,
                None => packer.skip(),
            }
        }
    }
    Ok(())
}

fn item<'a>(row: &'a ByteRecord, layout: &Layout, rule: Rule) -> Result<Option<&'a [u8]>> {
    let is_aligned = row.len() >= layout.width.max(layout.index + 1)
        && row.iter().skip(layout.width).all(<[u8]>::is_empty);
    if !is_aligned {
        ensure!(
            is_blank(row),
            "the row has {} cells, but the first has {}; remove any title or note, quote cells \
             that hold {:?}, or set --delimiter",
            row.len(),
            layout.width,
            char::from(layout.delimiter)
        );
        return Ok(None);
    }
    let cell = &row[layout.index];
    if rule != Rule::Raw {
        if is_blank(row) {
            return Ok(None);
        }
        refuse_artefact(cell, row)?;
    }
    rule.apply(cell, &CELL_CONTROLS)
}

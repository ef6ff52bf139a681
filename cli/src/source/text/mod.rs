//! Turns the bytes of a file into items.

mod columns;
mod lines;
mod quoting;
mod rule;
mod spreadsheet;
mod table;

use std::io::{BufReader, Cursor, Read};
use std::path::Path;

use anyhow::{Result, bail, ensure};
use encoding_rs::Encoding;
use encoding_rs_rw::DecodingReader;
use flate2::read::MultiGzDecoder;

pub use self::columns::Column;
pub use self::rule::Rule;
use super::Packer;
use super::piece::BYTE_ORDER_MARK;

/// Bounds the memory that a file without line ends can take.
const LONGEST_LINE: usize = 1 << 20;

#[derive(Clone, Debug)]
pub struct Format {
    /// Without one, each line is an item.
    pub table: Option<Table>,
    /// Without one, the text is UTF-8.
    pub encoding: Option<&'static Encoding>,
    pub rule: Rule,
}

#[derive(Clone, Debug)]
pub struct Table {
    pub column: Column,
    pub header: bool,
    /// Without one, it is found from the first rows.
    pub delimiter: Option<u8>,
}

impl Format {
    /// Read as lines, a table would silently give whole rows as items.
    pub fn suit_name(&self, path: &Path) -> Result<()> {
        let name = path.to_string_lossy().to_lowercase();
        let name = name.trim_end_matches(".gz").trim_end_matches(".zst");
        let is_table = name.ends_with(".csv") || name.ends_with(".tsv");
        ensure!(
            !is_table || self.table.is_some() || self.rule == Rule::Raw,
            "{path:?} is a table: choose a column with --column, or take whole rows with --raw"
        );
        Ok(())
    }

    pub fn skipped_kind(&self) -> &'static str {
        if self.table.is_some() { "empty cells" } else { "blank lines" }
    }

    pub fn read(&self, bytes: impl Read, packer: &mut Packer) -> Result<()> {
        let mut text = decompress(bytes)?;
        if let Some(encoding) = self.encoding {
            text = Box::new(DecodingReader::new(BufReader::new(text), encoding.new_decoder()));
        }
        let (start, mut text) = peek(text, BYTE_ORDER_MARK.len())?;
        if start == BYTE_ORDER_MARK {
            text.read_exact(&mut [0; BYTE_ORDER_MARK.len()])?;
        }
        match &self.table {
            Some(table) => table::read(text, table, self.rule, packer),
            None => lines::read(text, self.rule, packer),
        }
    }
}

fn decompress<'a>(bytes: impl Read + 'a) -> Result<Box<dyn Read + 'a>> {
    let (magic, bytes) = peek(bytes, 4)?;
    Ok(match magic[..] {
        [0x1f, 0x8b, 8, ..] => Box::new(MultiGzDecoder::new(bytes)),
        // The second form is a skippable frame, which `pzstd` starts with.
        [0x28, 0xb5, 0x2f, 0xfd] | [0x50..=0x5f, 0x2a, 0x4d, 0x18] => {
            Box::new(zstd::Decoder::new(bytes)?)
        }
        [b'P', b'K', 3, 4] => bail!(
            "it is a zip archive or a workbook: use --command 'unzip -p FILE', or save it as CSV"
        ),
        _ => Box::new(bytes),
    })
}

/// Up to `length` bytes from the start, and a reader that still has them.
fn peek<R: Read>(mut reader: R, length: usize) -> Result<(Vec<u8>, impl Read + use<R>)> {
    let mut start = Vec::new();
    reader.by_ref().take(length as u64).read_to_end(&mut start)?;
    Ok((start.clone(), Cursor::new(start).chain(reader)))
}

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
use clap::Args;
use encoding_rs::Encoding;
use encoding_rs_rw::DecodingReader;
use flate2::read::MultiGzDecoder;

use self::columns::Column;
use self::rule::Rule;
use super::Packer;
use super::piece::BYTE_ORDER_MARK;

/// Bounds the memory that a file without line ends can take.
const LONGEST_LINE: usize = 1 << 20;

#[derive(Args, Clone)]
pub struct Format {
    /// Read CSV, and take the column with this name, or this number from 1
    #[arg(long, value_name = "NAME|N", value_parser = Column::parse)]
    column: Option<Column>,
    /// With a column number: the first row is a header
    #[arg(long, requires = "column")]
    header: bool,
    /// What separates the columns, or `tab` [default: whichever of , ; | and tab the file uses]
    #[arg(long, value_name = "CHAR", requires = "column", value_parser = parse_delimiter)]
    delimiter: Option<u8>,
    /// The text's encoding, such as gb18030, utf-16 or windows-1252 [default: utf-8]
    #[arg(long, value_name = "NAME", value_parser = parse_encoding)]
    encoding: Option<&'static Encoding>,
    /// Drop white space around each item
    #[arg(long, conflicts_with = "raw")]
    trim: bool,
    /// Take any bytes as they are, and a blank line or cell as the empty item
    #[arg(long)]
    raw: bool,
}

fn parse_delimiter(text: &str) -> Result<u8, &'static str> {
    match text.as_bytes() {
        b"tab" | b"\\t" => Ok(b'\t'),
        &[byte] if !b"\"\r\n".contains(&byte) => Ok(byte),
        _ => Err("expected one ASCII character, or `tab`"),
    }
}

fn parse_encoding(label: &str) -> Result<&'static Encoding, &'static str> {
    Encoding::for_label_no_replacement(label.as_bytes())
        .ok_or("expected a name such as gb18030, big5, shift_jis, utf-16 or windows-1252")
}

impl Format {
    /// Read as lines, a table would silently give whole rows as items.
    pub fn suit_name(&self, path: &Path) -> Result<()> {
        let name = path.to_string_lossy().to_lowercase();
        let name = name.trim_end_matches(".gz").trim_end_matches(".zst");
        let is_table = name.ends_with(".csv") || name.ends_with(".tsv");
        ensure!(
            !is_table || self.column.is_some() || self.raw,
            "{path:?} is a table: choose a column with --column, or take whole rows with --raw"
        );
        Ok(())
    }

    pub fn skipped_kind(&self) -> &'static str {
        if self.column.is_some() { "empty cells" } else { "blank lines" }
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
        let rule = match (self.trim, self.raw) {
            (true, _) => Rule::Trim,
            (_, true) => Rule::Raw,
            _ => Rule::Strict,
        };
        match &self.column {
            Some(column) => table::read(text, column, self, rule, packer),
            None => lines::read(text, rule, packer),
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

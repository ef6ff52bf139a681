//! Turns the bytes of a file into items. `docs/files.md` has the rules.

mod blocks;
mod columns;
mod comments;
mod lines;
mod lookalikes;
mod marks;
mod rows;
mod rule;
mod spreadsheet;
mod table;

use std::io::{BufReader, Cursor, Read};
use std::path::Path;

use anyhow::{Result, bail, ensure};
use encoding_rs::{Encoding, UTF_8};
use encoding_rs_rw::DecodingReader;
use flate2::read::MultiGzDecoder;

pub use self::columns::Column;
pub use self::rows::Delimiter;
pub use self::rule::Rule;
use super::Packer;
use super::piece::BYTE_ORDER_MARK;

/// The largest that `zstd --long` writes. The decoder's default stops at 27.
const ZSTD_WINDOW_LOG: u32 = 31;

#[derive(Clone, Debug)]
pub struct Format {
    /// Without one, each line is an item.
    pub table: Option<Table>,
    /// Without one, the text is UTF-8.
    pub encoding: Option<&'static Encoding>,
    pub rule: Rule,
    pub drops_comments: bool,
    /// The user says that each line is one item, whatever it looks like.
    pub whole_lines: bool,
}

#[derive(Clone, Debug)]
pub struct Table {
    pub column: Column,
    pub header: bool,
    /// Without one, it is found from the first rows.
    pub delimiter: Option<Delimiter>,
}

impl Format {
    /// Read as lines, a table would silently give whole rows as items.
    pub fn suit_name(&self, path: &Path) -> Result<()> {
        let name = path.to_string_lossy().to_lowercase();
        let name = name.trim_end_matches(".gz").trim_end_matches(".zst");
        let is_table = name.ends_with(".csv") || name.ends_with(".tsv");
        ensure!(
            !is_table || self.table.is_some() || !self.refuses_lookalikes(),
            "{path:?} is a table: choose a column with --column, or take whole rows with \
             --whole-lines"
        );
        Ok(())
    }

    pub fn skipped_kind(&self) -> &'static str {
        if self.table.is_some() { "empty cells" } else { "blank lines" }
    }

    pub fn read(&self, bytes: impl Read, packer: &mut Packer) -> Result<()> {
        let text = self.decode(decompress(bytes)?)?;
        match &self.table {
            Some(table) => table::read(text, table, self, packer),
            None => lines::read(text, self, packer),
        }
    }

    fn refuses_lookalikes(&self) -> bool {
        !self.whole_lines && self.rule != Rule::Raw
    }

    /// UTF-8, or any bytes if they are raw, without a byte order mark.
    fn decode<'a>(&self, bytes: impl Read + 'a) -> Result<Box<dyn Read + 'a>> {
        if self.rule == Rule::Raw && self.encoding.is_none() {
            let (start, mut bytes) = peek(bytes, BYTE_ORDER_MARK.len())?;
            if start == BYTE_ORDER_MARK {
                bytes.read_exact(&mut [0; BYTE_ORDER_MARK.len()])?;
            }
            return Ok(Box::new(bytes));
        }
        let decoder = self.encoding.unwrap_or(UTF_8).new_decoder();
        Ok(Box::new(DecodingReader::new(BufReader::new(bytes), decoder)))
    }
}

fn decompress<'a>(bytes: impl Read + 'a) -> Result<Box<dyn Read + 'a>> {
    let (magic, bytes) = peek(bytes, 6)?;
    let (kind, unpack) = match magic[..] {
        [0x1f, 0x8b, 8, ..] => return Ok(Box::new(MultiGzDecoder::new(bytes))),
        // The second form is a skippable frame, which `pzstd` starts with.
        [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
            let mut decoder = zstd::Decoder::new(bytes)?;
            decoder.window_log_max(ZSTD_WINDOW_LOG)?;
            return Ok(Box::new(decoder));
        }
        [b'P', b'K', 3, 4, ..] => ("a zip archive, or a workbook to save as CSV", "unzip -p"),
        [0xfd, b'7', b'z', b'X', b'Z', 0] => ("compressed with xz", "xz -dc"),
        [b'B', b'Z', b'h', b'1'..=b'9', b'1', b'A'] => ("compressed with bzip2", "bzip2 -dc"),
        [0x04, 0x22, 0x4d, 0x18, ..] => ("compressed with LZ4", "lz4 -dc"),
        [b'7', b'z', 0xbc, 0xaf, ..] => ("a 7z archive", "7z x -so"),
        _ => return Ok(Box::new(bytes)),
    };
    bail!("it is {kind}; unpack it with --command '{unpack} FILE'")
}

/// Up to `length` bytes from the start, and a reader that still has them.
fn peek<R: Read>(mut reader: R, length: usize) -> Result<(Vec<u8>, impl Read + use<R>)> {
    let mut start = Vec::new();
    reader.by_ref().take(length as u64).read_to_end(&mut start)?;
    Ok((start.clone(), Cursor::new(start).chain(reader)))
}

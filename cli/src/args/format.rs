//! The arguments that say how to read a file, a pipe or a command's output.

use anyhow::{Result, ensure};
use clap::Args;
use encoding_rs::Encoding;

use crate::source::text::{Column, Delimiter, Format, Rule, Table};

#[derive(Args, Clone)]
pub struct FormatArgs {
    /// With a column number: the first row is a header
    #[arg(long)]
    header: bool,
    /// What separates the columns: a character, `tab` or `space` [default: whichever of , ; | and tab the file uses]
    #[arg(long, value_name = "CHAR", value_parser = parse_delimiter)]
    delimiter: Option<Delimiter>,
    /// The text's encoding, such as gb18030, utf-16 or windows-1252 [default: utf-8]
    #[arg(long, value_name = "NAME", value_parser = parse_encoding)]
    encoding: Option<&'static Encoding>,
    /// Drop comments, from a # at the start of a word to the end of its line
    #[arg(long, conflicts_with = "raw")]
    comments: bool,
    /// Each line is one item, even if it looks like a row, JSON or a comment
    #[arg(long)]
    whole_lines: bool,
    /// Drop white space around each item
    #[arg(long, conflicts_with = "raw")]
    trim: bool,
    /// Take any bytes as they are, and a blank line or cell as the empty item
    #[arg(long)]
    raw: bool,
}

impl FormatArgs {
    /// With a `column`, which is a name or a number from 1, the text is a table.
    pub fn spec(self, column: Option<&str>) -> Result<Format> {
        let Self { header, delimiter, encoding, comments, whole_lines, trim, raw } = self;
        ensure!(
            column.is_some() || (!header && delimiter.is_none()),
            "--header and --delimiter need --column"
        );
        ensure!(column.is_none() || !whole_lines, "--whole-lines cannot be used with --column");
        let column = column.map(Column::parse).transpose()?;
        let table = column.map(|column| Table { column, header, delimiter });
        let rule = match (trim, raw) {
            (true, _) => Rule::Trim,
            (_, true) => Rule::Raw,
            _ => Rule::Strict,
        };
        Ok(Format { table, encoding, rule, drops_comments: comments, whole_lines })
    }
}

fn parse_delimiter(text: &str) -> Result<Delimiter, &'static str> {
    match text.as_bytes() {
        b"tab" | b"\\t" => Ok(Delimiter::Byte(b'\t')),
        b"space" => Ok(Delimiter::Spaces),
        &[byte] if !b"\"\r\n".contains(&byte) => Ok(Delimiter::Byte(byte)),
        _ => Err("expected one ASCII character, `tab` or `space`"),
    }
}

fn parse_encoding(label: &str) -> Result<&'static Encoding, &'static str> {
    Encoding::for_label_no_replacement(label.as_bytes())
        .ok_or("expected a name such as gb18030, big5, shift_jis, utf-16 or windows-1252")
}

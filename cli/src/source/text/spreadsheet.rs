//! Refuses what a spreadsheet or a careless export leaves in place of an id. The filter would
//! otherwise hold something that the application never looks up.

use std::sync::LazyLock;

use anyhow::{Result, bail};
use csv::ByteRecord;
use regex_lite::Regex;

use crate::printable::excerpt;

const ERROR_VALUES: [&str; 6] = ["#N/A", "#REF!", "#VALUE!", "#NAME?", "#NUM!", "#DIV/0!"];
const TOTAL_LABELS: [&str; 5] = ["total", "totals", "grand total", "合计", "总计"];
/// `1.2E+17`, `12.0`, `1,234`, `1 234` and `1.234.567`. One more point could be an IP address.
const FORMATTED_NUMBER: &str =
    r"^-?(\d([.,]\d+)?[Ee]\+\d+|\d+[.,]0+|\d{1,3}(([,'\xa0\u202f]\d{3})+|(\.\d{3}){2}))$";

pub fn refuse_artefact(cell: &[u8], row: &ByteRecord) -> Result<()> {
    let text = cell.trim_ascii();
    let is_among =
        |words: &[&str]| words.iter().any(|word| text.eq_ignore_ascii_case(word.as_bytes()));
    let cause = match text {
        [b'=', b'"', .., b'"'] => "is a spreadsheet's formula; export the values",
        [b'"', .., b'"'] if cell[0] != b'"' => "has a space before its quote; remove the space",
        _ if is_among(&ERROR_VALUES) => "is a spreadsheet's error; repair the cell",
        _ if is_among(&TOTAL_LABELS) && row.iter().any(<[u8]>::is_empty) => {
            "labels a row of totals; remove the row"
        }
        _ if is_formatted_number(text) => {
            "is a number that was rounded or formatted; export the column as text"
        }
        _ => return Ok(()),
    };
    bail!("{} {cause}, or keep it with --raw", excerpt(cell))
}

fn is_formatted_number(text: &[u8]) -> bool {
    static PATTERN: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(FORMATTED_NUMBER).expect("the pattern is valid"));
    // The pattern is slow, and few ids get this far.
    text.last().is_some_and(u8::is_ascii_digit)
        && text.iter().any(|byte| b"+.,'".contains(byte) || !byte.is_ascii())
        && PATTERN.is_match(&String::from_utf8_lossy(text))
}

//! Refuses what a spreadsheet or a careless export leaves in place of an id. The filter would
//! otherwise hold something that the application never looks up.

use std::net::Ipv4Addr;

use anyhow::{Result, bail};

use crate::report::printable::excerpt;

const ERROR_VALUES: [&str; 6] = ["#N/A", "#REF!", "#VALUE!", "#NAME?", "#NUM!", "#DIV/0!"];
const TOTAL_LABELS: [&str; 5] = ["total", "totals", "grand total", "合计", "总计"];
const THOUSANDS_SEPARATORS: [char; 6] = [',', '.', '\'', '’', '\u{a0}', '\u{202f}'];
pub const FORMATTED_NUMBER: &str =
    "is a number that was rounded or formatted; export the column as text";

/// `row_has_gaps` tells a row of totals from a row whose id is `total`.
pub fn refuse_artefact(value: &[u8], row_has_gaps: impl Fn() -> bool) -> Result<()> {
    let text = value.trim_ascii();
    let is_among =
        |words: &[&str]| words.iter().any(|word| text.eq_ignore_ascii_case(word.as_bytes()));
    let cause = match text {
        [b'=', b'"', .., b'"'] => "is a spreadsheet's formula; export the values",
        [b'"', .., b'"'] if value[0] != b'"' => "has a space before its quote; remove the space",
        [b'#', ..] if is_among(&ERROR_VALUES) => "is a spreadsheet's error; repair the cell",
        _ if is_formatted_number(text) => FORMATTED_NUMBER,
        _ if is_among(&TOTAL_LABELS) && row_has_gaps() => "labels a row of totals; remove the row",
        _ => return Ok(()),
    };
    bail!("{} {cause}, or keep it with --raw", excerpt(value))
}

pub fn is_whole_number(text: &[u8]) -> bool {
    let digits = text.strip_prefix(b"-").unwrap_or(text);
    !digits.is_empty() && digits.iter().all(u8::is_ascii_digit)
}

/// `1.2E+17`, `12.0`, `1,234` or `1.234.567`, but not `1.5` or an IP address.
pub fn is_formatted_number(text: &[u8]) -> bool {
    let text = text.strip_prefix(b"-").unwrap_or(text);
    let digits = text.iter().take_while(|byte| byte.is_ascii_digit()).count();
    if digits == 0 || !matches!(text.get(digits), Some(b'.' | b',' | b'\'' | b'E' | b'e' | 0x80..))
    {
        return false;
    }
    let Ok(text) = str::from_utf8(text) else { return false };
    let rest = &text[digits..];
    let fraction = rest.strip_prefix(['.', ',']).unwrap_or(rest);
    let after_fraction = fraction.trim_start_matches(|c: char| c.is_ascii_digit());
    let is_scientific = digits == 1
        && matches!(after_fraction.as_bytes(), [b'E' | b'e', b'+', power @ ..] if is_whole_number(power));
    let has_zero_fraction = !fraction.is_empty() && fraction.bytes().all(|byte| byte == b'0');
    let is_group = |group: &str| group.len() == 3 && group.bytes().all(|it| it.is_ascii_digit());
    let is_grouped = digits <= 3
        && !text.starts_with('0')
        && rest
            .strip_prefix(THOUSANDS_SEPARATORS)
            .is_some_and(|groups| groups.split(THOUSANDS_SEPARATORS).all(is_group))
        && text.parse::<Ipv4Addr>().is_err();
    is_scientific || has_zero_fraction || is_grouped
}

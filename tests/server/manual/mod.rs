//! The pages on guards and on the stored format, held to real servers.

mod clients;
mod format;

const GUARD_PAGE: &str = include_str!("../../../docs/guarding-a-cache.md");
const FORMAT_PAGE: &str = include_str!("../../../docs/format.md");

/// The cells of each row, without their backticks, of every table whose header starts so.
fn rows_of(page: &'static str, header: &str) -> Vec<Vec<&'static str>> {
    let tables = page.split("\n\n").filter(|paragraph| paragraph.starts_with(header));
    let cells = |row: &'static str| {
        row.trim_matches('|').split('|').map(|cell| cell.trim().trim_matches('`')).collect()
    };
    let rows: Vec<_> = tables.flat_map(|table| table.lines().skip(2).map(cells)).collect();
    assert!(!rows.is_empty(), "no table starts with `{header}`");
    rows
}

//! The pages on guards and on the stored format, held to real servers.

mod clients;
mod format;

use regex_lite::Regex;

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

#[test]
fn every_reason_why_a_guard_is_off_is_in_the_rules() {
    let name = Regex::new(r#"Self::\w+ => "([a-z-]+)""#).unwrap();
    let reasons: Vec<_> = name.captures_iter(include_str!("../../../src/value/guard.rs")).collect();
    assert!(reasons.len() >= 15);
    for reason in reasons {
        let rules = include_str!("../../../docs/operations.md");
        assert!(rules.contains(&format!("`{}`", &reason[1])), "{}", &reason[1]);
    }
}

//! `BULKADD` and `BULKEXISTS`.

use crate::support::each_family;
use testkit::{Family, item};

#[test]
fn a_file_loads_the_same_however_it_was_saved() {
    let files = ["a\nb c\né", "a\nb c\né\n", "a\r\nb c\r\né\r\n", "\u{feff}a\r\nb c\né"];
    each_family(|client| {
        client.script("XF.INSERT expected CAPACITY 100 SEED 1 ITEMS a 'b c' é");
        for file in files {
            client.reserve("k", 100, "");
            assert_eq!(client.run_on_data("XF.BULKADD k LINES", file), "3", "{file:?}");
            assert_eq!(client.run_on_data("XF.BULKEXISTS k LINES", file), "111", "{file:?}");
            assert_eq!(client.digest_of("k"), client.digest_of("expected"), "{file:?}");
            client.script("DEL k");
        }
    });
}

#[test]
fn an_empty_line_is_an_item_only_in_raw_lines_and_empty_data_is_none() {
    each_family(|client| {
        client.script_changes_nothing("XF.BULKADD k LINES '' => 0 \n XF.BULKADD k WIDTH 4 '' => 0");
        assert_eq!(client.run_on_data("XF.BULKEXISTS k LINES", ""), "");
        assert_eq!(client.run_on_data("XF.BULKADD k LINES", "a\n\nb\n"), "2");
        client.script("XF.EXISTS k '' => 0");
        assert_eq!(client.run_on_data("XF.BULKADD k LINES RAW", "c\n\nd\n"), "3");
        client.script("XF.EXISTS k '' => 1");
    });
}

#[test]
fn fixed_width_items_are_taken_byte_for_byte() {
    each_family(|client| {
        client.reserve("k", 100, "");
        assert_eq!(client.run_on_data("XF.BULKADD k WIDTH 2", b"\xff\xfe\r\n\0\0ab"), "4");
        assert_eq!(client.run_on_data("XF.EXISTS k", b"\r\n"), "1");
        assert_eq!(client.run_on_data("XF.BULKEXISTS k WIDTH 2", b"abba\0\0\xff\xfe"), "1011");
        client.script("XF.BULKEXISTS missing WIDTH 1 abc => 000");
    });
}

#[test]
fn a_repeat_is_not_new_to_a_bloom_filter_and_is_a_copy_in_a_cuckoo_filter() {
    each_family(|client| {
        let stored = if client.family == Family::Bloom { 2 } else { 4 };
        client.script(&format!("XF.BULKADD k WIDTH 1 abab => {stored} \n XF.CARD k => {stored}"));
    });
}

#[test]
fn bulk_commands_agree_with_the_ordinary_ones_through_growth() {
    let lines = |count| (0..count).map(item).collect::<Vec<_>>().join("\n");
    each_family(|client| {
        client.reserve("bulk", 100, "");
        client.reserve("plain", 100, "");
        let new = client.run_on_data("XF.BULKADD bulk LINES", lines(5001));
        client.fill("plain", 0..5001);
        assert_eq!(client.digest_of("bulk"), client.digest_of("plain"));
        client.script(&format!("XF.CARD plain => {new}"));
        let answers = client.run_on_items("XF.MEXISTS plain", 0..10_001);
        let digits = answers.replace(['[', ']', ',', ' '], "");
        assert_eq!(client.run_on_data("XF.BULKEXISTS bulk LINES", lines(10_001)), digits);
    });
}

#[test]
fn data_that_would_load_as_the_wrong_items_is_refused_whole() {
    let cases: [(&str, &[u8], &str); 8] = [
        ("WIDTH 2", b"abcde", "5 bytes, which is not a multiple of WIDTH 2"),
        ("WIDTH 0", b"ab", "syntax error"),
        ("WIDTH", b"2", "syntax error"),
        ("WORDS", b"a b", "syntax error"),
        ("LINES", b"\xff\xfea\0\n\0", "line 1 is not UTF-8"),
        ("LINES", b"a\0\r\0\n\0b\0", "line 1 has the control character U+0000"),
        ("LINES", b"\0a\0\n\0b\0\n", "line 1 has the control character U+0000"),
        ("LINES", b"a\rb\r", "line 1 has the control character U+000D"),
    ];
    each_family(|client| {
        for (format, data, cause) in cases {
            for name in ["BULKADD", "BULKEXISTS"] {
                let reply = client.run_on_data(&format!("XF.{name} k {format}"), data);
                assert!(reply.starts_with("-ERR") && reply.contains(cause), "{format}: {reply}");
            }
        }
        client.script("DBSIZE => 0");
    });
}

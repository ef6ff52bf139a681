//! `LINES` takes text, and refuses whole whatever it might misread.

use super::layouts::{Layout, each_layout};
use super::replaying;
use crate::support::{assert_replica_and_replay_agree, each_family};
use testkit::{Family, Server, Talk, command};

/// Data, and parts of the error: the line with its cause, and the cure.
const AMBIGUOUS: [(&[u8], &str, &str); 11] = [
    (b"a\nb \n", "line 2 starts or ends with white space", "TRIM"),
    (b" id \n----\n a\n", "line 1 starts or ends with white space", "TRIM"),
    (b"a\r\n\r\n\tb\r\n", "line 3 starts or ends with white space", "TRIM"),
    (b"a\xc2\xa0\n", "line 1 starts or ends with white space", "TRIM"),
    (b"\xef\xbb\xbfa\n\xef\xbb\xbfb\n", "line 2 has a byte order mark", "remove it"),
    (b"a\n\xd6\xd0\xce\xc4\n", "line 2 is not UTF-8", "UTF-8"),
    (b"a\0\n\0b\0\n\0", "line 1 has the control character U+0000", "UTF-8"),
    (b"\0a\0\n\0b\0\n", "line 1 has the control character U+0000", "UTF-8"),
    (b"\xff\xfea\0\n\0", "line 1 is not UTF-8", "UTF-8"),
    (b"\x1f\x8b\x08\0\0\0\0\0\0\x03K\xe4\x02\0", "line 1 is not UTF-8", "uncompressed"),
    (b"a\rb\r", "line 1 has the control character U+000D", "LF or CRLF"),
];

#[test]
fn ambiguous_data_is_refused_whole_with_its_line_cause_and_cure() {
    each_family(|client| {
        client.script("XF.REBUILD k BEGIN TOKEN 1");
        let before = client.digest();
        for start in ["XF.BULKADD k", "XF.BULKADD new", "XF.BULKEXISTS k", "XF.REBUILD k BULKADD 1"]
        {
            for (data, cause, cure) in AMBIGUOUS {
                let formats =
                    if cure == "TRIM" { &["LINES"][..] } else { &["LINES", "LINES TRIM"] };
                for format in formats {
                    let reply = client.run_on_data(&format!("{start} {format}"), data);
                    let says_all = [cause, cure, "RAW"].iter().all(|part| reply.contains(part));
                    assert!(says_all, "`{start} {format}` on {data:?} replied `{reply}`");
                }
            }
        }
        assert_eq!(client.digest(), before);
    });
}

/// Each format with data, the items that it adds, and some that it might have added by mistake.
const TAKEN: [(&str, &str, &str, &str); 4] = [
    ("LINES", "\u{feff}a b\r\nnaïve\r\nc", "'a b' naïve c", "'\u{feff}a b' 'naïve\r'"),
    ("LINES", "\nd\n\r\n\ne\n\n", "d e", "'' '\r'"),
    ("LINES TRIM", " f \n\tg\t\r\n  \nh\u{a0}", "f g h", "' f ' '' '  '"),
    ("LINES RAW", " i \n\nj\tk\n", "' i ' '' 'j\tk'", "i"),
];

#[test]
fn lines_become_the_same_items_on_primary_replica_and_replay() {
    let mut server = Server::builder().args("--appendonly yes").start();
    let replica = server.replica();
    for layout in Layout::ALL {
        let client = &mut layout.client(&server);
        for (case, (format, data, items, mistakes)) in TAKEN.into_iter().enumerate() {
            let (old, new) = (format!("{layout:?}{case}"), format!("new{layout:?}{case}"));
            layout.create(client, &old, 1000);
            for key in [old, new] {
                let added = client.run_on_data(&format!("XF.BULKADD {key} {format}"), data);
                let mut look_up = |items| -> Vec<bool> {
                    client.ask(&format!("{}.MEXISTS {key} {items}", layout.family()))
                };
                assert_eq!(look_up(items), vec![true; added.parse().unwrap()], "{data:?}");
                assert!(!look_up(mistakes).contains(&true), "{data:?}");
            }
        }
    }
    assert_replica_and_replay_agree(&mut server, &replica, |same| same);
}

#[test]
fn a_lookup_answers_for_blank_lines_and_an_add_skips_them() {
    each_layout(&Server::start(), |layout, client| {
        assert_eq!(client.run_on_data("XF.BULKADD k LINES", "\n\r\n"), "0");
        client.check("EXISTS k", "0");
        layout.create(client, "k", 1000);
        client.script("XF.INSERT k ITEMS a b");
        assert_eq!(client.run_on_data("XF.BULKEXISTS k LINES", "a\n\nz\nb\n\n"), "10010");
        assert_eq!(client.run_on_data("XF.BULKEXISTS k LINES TRIM", " a\n \nb "), "101");
    });
}

#[test]
fn raw_lines_in_a_log_of_version_0_1_replay_as_they_did() {
    let lines: [&[u8]; 5] = [b" a ", b"", b"b\tc", b"\xef\xbb\xbfd", b"\xd6\xd0"];
    for family in Family::ALL {
        let mut add = command(&format!("{family}.BULKADD k LINES"));
        add.arg(lines.join(&b'\n'));
        let reserve = command(&format!("{} SEED 1", family.reserve("k", 1000)));
        let server = replaying([reserve, add]).start();
        let mut con = server.connect();
        let found = command(&format!("{family}.MEXISTS k")).arg(&lines).query(&mut con);
        assert_eq!(found, Ok(vec![true; lines.len()]));
        con.check(&format!("{family}.MEXISTS k a d"), "[0, 0]");
    }
}

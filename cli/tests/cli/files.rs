//! Files as people and programs save them: each gives the right items, or a clear error.

use std::fmt::Display;
use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use rand::prelude::*;

use crate::tool::{Tool, assert_holds_exactly, lines};
use testkit::{Family, Server, Talk};

type Accepted<'a> = (&'a [u8], &'a str, &'a [&'a [u8]]);
type Refused<'a> = (&'a [u8], &'a str, &'a str);

fn try_files(accepted: &[Accepted], refused: &[Refused]) {
    let server = Server::start();
    let (tool, mut con) = (Tool::on(&server), server.connect());
    for (file, options, cause) in refused {
        println!("{} {options}", excerpt(file));
        tool.pipe(file, &format!("load key {options}")).fails(cause);
        con.check("DBSIZE", "0");
    }
    for (number, (file, options, items)) in accepted.iter().enumerate() {
        println!("{} {options}", excerpt(file));
        let key = format!("case{number}");
        tool.pipe(file, &format!("load {key} --error-rate 1e-12 {options}")).succeeds("");
        assert_holds_exactly(&mut con, &key, items);
    }
}

fn excerpt(file: &[u8]) -> impl Display {
    file[..file.len().min(80)].escape_ascii()
}

fn gzip(text: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(text).and_then(|()| encoder.finish()).expect("memory is writable")
}

const AB: &[&[u8]] = &[b"a", b"b"];

#[test]
fn lines_follow_the_rule_of_the_module() {
    let long_line = vec![b'x'; 2 << 20];
    try_files(
        &[
            (b"a\nb", "", AB),
            (b"\xef\xbb\xbfa\r\n\r\n\nb\r\n\r\n", "", AB),
            (b"a\n  \n\t\r\nb\n ", "", AB),
            (b"a b\n\"c\",d\n", "", &[b"a b", b"\"c\",d"]),
            (" a\t\n \n\u{a0}b\u{3000}\n".as_bytes(), "--trim", AB),
            (
                b" a\n\n\xff\0\r\r\n\xef\xbb\xbfb",
                "--raw",
                &[b" a", b"", b"\xff\0\r", b"\xef\xbb\xbfb"],
            ),
        ],
        &[
            (b"a\n\nb \n", "", "line 3: 'b ' starts or ends with white space; drop it with --trim"),
            (b"a\n b\n", "", "line 2"),
            ("a\u{a0}\n".as_bytes(), "", "white space"),
            (b"a\tb\n", "--trim", "has a tab; choose a column with --column"),
            (b"a\rb\r", "", "has a CR without an LF"),
            (b"a\n\xef\xbb\xbfb\n", "", "line 2: '\\xef\\xbb\\xbfb' has a byte order mark"),
            (b"a\ncaf\xe9\n", "", "line 2 is in another encoding; name it with --encoding"),
            (b"a\0\n\0b\0\n\0", "", "UTF-16"),
            (&long_line, "", "line 1 is longer than 1 MiB"),
        ],
    );
}

#[test]
fn what_only_looks_like_a_list_is_refused_with_its_option() {
    let table = "is a row of a table; choose a column with --column, or take each line as it is \
        with --whole-lines";
    let long_array = format!("[{}0]", "12345,".repeat(200_000));
    let late_comment = lines(0..20_000) + "a #why\n";
    let late_number = "1\n".repeat(40_000) + "1.001\n";
    let hosts = b"# title\n\n127.0.0.1  a #why\r\n  #0.0.0.0 c\n::1\tb\n";
    try_files(
        &[
            (b"id,name\n\n\"1\" # a\n", "--whole-lines", &[b"id,name", b"\"1\" # a"]),
            (b"# title\na #why\n #c\nb\n", "--comments", AB),
            (b"http://a/#top # why\n", "--comments", &[b"http://a/#top"]),
            (hosts, "--comments --delimiter space --column 2", AB),
            (b"\"a\"\n\"b\"\n", "--column 1", AB),
        ],
        &[
            (b"id,name\n1,a\n", "", table),
            (b"1|a\n2|b\n", "", table),
            (b"Report\n\n1;a\n2;b\n", "", table),
            (b"sku, colour\nA-17, blue\n", "", table),
            (b"url,status\nhttps://a.example/,200\n", "", table),
            (b"10.0.0.0/8,US\n", "", table),
            (b"a.example/ ; spam\n", "", table),
            (b"'a'\n", "", "is quoted"),
            (b"\"a\"\n\"b\"\n", "", "line 1: '\"a\"' is quoted; read it as CSV with --column 1"),
            (b"a\nb\n\"c,d\"\n", "", "line 3"),
            (b"[\"a\", \"b\"]\n", "", "is JSON"),
            (b"[\n  1,\n  2\n]\n", "--trim", "is JSON"),
            (b"{\"id\":1}\n{\"id\":2}\n", "", "is JSON"),
            (long_array.as_bytes(), "", "is JSON"),
            (b"# title\na\n", "", "line 1: '# title' has a comment; drop comments with --comments"),
            (b"# title\n", "", "has a comment"),
            (late_comment.as_bytes(), "", "line 20001: 'a #why' has a comment"),
            (hosts, "--comments", "choose one with --delimiter space --column N"),
            (hosts, "--delimiter space --column 2", "--comments"),
            (b"17 alice\n18 bob\n", "", "has several columns"),
            (b"a\nb\\\\c\n", "", "line 2: 'b\\\\\\\\c' is escaped, as by COPY"),
            (b"a\n\\N\n", "", "is escaped"),
            (b"id\n999\n1.23457E+17\n", "", "line 3: '1.23457E+17' is a number that was rounded"),
            (late_number.as_bytes(), "", "line 40001"),
        ],
    );
}

#[test]
fn lists_with_punctuation_in_their_items_load() {
    let lists = [
        "https://maps.example/@52.5,13.4,9z\nhttps://a.example/x;s=1?q=a,b#top\na.example/1,2",
        "https://a.example/?q=a|b\nhttps://b.example/",
        "Smith, Jane\nDoe, John, Jr.\n\"Weird Al\" Yankovic",
        "Jane Smith\nSeán O'Brien\nStore #12\n7 Eleven",
        "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko)",
        "#rust\n#ff0000\nC#",
        "CORP\\alice\nCORP\\tom\n\\\\server\\share",
        "[::1]:80\n[::2]:80",
        "{3f2504e0-4f89-11d3-9a0c-0305e82c3301}",
        "1.0\n1.1\n2.0",
        "10.100.100.100\n10.100.100.101",
    ];
    let items = lists.map(|list| Vec::from_iter(list.lines().map(str::as_bytes)));
    let cases = lists.iter().zip(&items).map(|(list, items)| (list.as_bytes(), "", &items[..]));
    try_files(&Vec::from_iter(cases), &[]);
}

#[test]
fn a_command_fails_if_any_part_does_whose_status_it_does_not_test() {
    let server = Server::start();
    let (tool, mut con) = (Tool::on(&server), server.connect());
    for line in [
        "sort -u <(echo a) <(false)",
        "sort -u <(echo a; exit 3) <(echo b) | cat",
        "cat < <(cat missing | sort)",
        "echo a$(false)",
    ] {
        tool.run(&format!("load key --command '{line}'")).fails("--command failed");
        con.check("DBSIZE", "0");
    }
    let tested = "sort -u <(echo a; exit 0) <(false || echo b); if (exit 3); then echo c; fi";
    tool.run(&format!("load key --error-rate 1e-12 --command '{tested}'")).succeeds("");
    assert_holds_exactly(&mut con, "key", AB);
}

#[test]
fn the_tool_and_the_module_take_the_same_lines() {
    let server = Server::start();
    let (tool, mut con) = (Tool::on(&server), server.connect());
    let oddities = ["", " ", "\t", "\r", "\0", "\x7f", "\u{85}", "\u{a0}", "\u{200b}", "\u{feff}"];
    let files = oddities
        .map(|odd| [format!("a\n{odd}b\n"), format!("a{odd}b"), format!("a\n{odd}\nb{odd}")]);
    for file in files.as_flattened() {
        for (option, word) in [("", None), ("--trim", Some("TRIM")), ("--raw", Some("RAW"))] {
            con.check("FLUSHALL", "OK");
            con.check("BF.RESERVE key 1e-12 100", "OK");
            let mut add = redis::cmd("BF.BULKADD");
            let added = add.arg(("key", "LINES", word, file)).query::<u64>(&mut con);
            let checked = tool.pipe(file, &format!("check key {option}"));
            let expected = if added.is_ok() { 0 } else { 1 };
            assert_eq!(
                checked.status,
                Some(expected),
                "{file:?} {option}: {added:?} {}",
                checked.log
            );
        }
    }
}

#[test]
fn compressed_and_encoded_files_are_read_whole_or_not_at_all() {
    let joined = [gzip(b"a\n"), gzip(b"b\n")].concat();
    let zstd = zstd::encode_all(&b"a\nb\n"[..], 0).expect("memory is writable");
    let mut long_window = zstd::Encoder::new(Vec::new(), 0).expect("memory is writable");
    long_window.window_log(30).and_then(|()| long_window.write_all(b"a\nb\n")).unwrap();
    let long_window = long_window.finish().expect("memory is writable");
    let chinese = gzip(b"\xb1\xe0\xba\xc5,n\r\n\xc9\xcc\xc6\xb7,1\r\n");
    try_files(
        &[
            (&joined, "", AB),
            (&zstd, "", AB),
            (&long_window, "", AB),
            (b"\xff\xfea\0\n\0b\0", "", AB),
            (b"BZh9\n", "", &[b"BZh9"]),
            (&chinese, "--encoding gb18030 --column 编号", &["商品".as_bytes()]),
            (b"\xff\xfea\0\r\0\n\0b\0", "--encoding utf-16", AB),
            (b"\xfe\xff\0a\0\n\0b", "--encoding utf-16", AB),
        ],
        &[
            (&joined[..joined.len() - 3], "", "cannot read standard input"),
            (&zstd[..zstd.len() - 3], "", "cannot read standard input"),
            (&chinese, "--column 编号", "line 1 is in another encoding"),
            (b"a\nb\n\x81 \n", "--encoding gb18030", "line 3"),
            (b"PK\x03\x04", "", "unzip -p"),
            (b"\xfd7zXZ\0\0\x04", "", "compressed with xz; unpack it with --command 'xz -dc FILE'"),
            (b"BZh91AY&SY\x81", "--column id", "compressed with bzip2"),
        ],
    );
}

#[test]
fn a_table_loads_as_a_spreadsheet_saves_it() {
    try_files(
        &[
            (b"n,id\n1,a\n2,b", "--column id", AB),
            (b"\xef\xbb\xbf\"ID\";price\r\na;1,5\r\n;\r\n;2\r\nb;2,5\r\n", "--column id", AB),
            (b"Report, May\n\nsep=\t\nn\t id \n1\ta\n2\tb\t\t\n", "--column id", AB),
            (b"id|n\ra|1\rid|n\rb|2\r", "--column id", AB),
            (b"ID,id\n1,a\n2,b\n", "--column id", AB),
            (b"id\na\nid\n", "--column id", &[b"a", b"id"]),
            (b"1;a\n2;b\n", "--column 2", AB),
            (b"n,id,m\n1,a\n  \n2,b,x\n", "--column id", AB),
            (b"1,a\n2,b,x\n3,,y\n", "--column 2", AB),
            (b"id|n\na|1\nb|2\n(2 rows)\n", "--column id", AB),
            (b"id\na\nb\n(2 rows)\n", "--column id", AB),
            (b" n | id \n---+----\n 1 | a\n 2 | b\n(2 rows)\n\n", "--column id --trim", AB),
            (b"# \"Feed\n# has: n,m,id\n#\nid,n\na,1\nb,2\n", "--column id", AB),
            (b"# title\n# n,id\n1,a\n2,b\n", "--column id", AB),
            (b"# title, long\n#more\n1\ta\n2\tb\n", "--column 2", AB),
            (b"# title\nsep=;\nn;id\n1;a\n2;b\n", "--column 2 --header", AB),
            (b"# of rows,id\n1,a\n2,b\n", "--column 2 --header", AB),
            (b"#f00,a\n#00f,b\n", "--column 2", AB),
            (b"n,id\n1,a #why\n#2,\"c\n3,b\n", "--column id --comments", AB),
            (b"n,id\n1,a\\\\b\n", "--column id", &[br"a\\b"]),
            (b",id\n0,a\n1,b\n", "--column 2 --header", AB),
            (
                b"id\ntotal\n1.5\n192.168.100.200\n",
                "--column id",
                &[b"total", b"1.5", b"192.168.100.200"],
            ),
            (b"n,id\n1, a\n2,b \n", "--column 2 --header --trim", AB),
            (b"1,5:a\n2,5:b\n", "--column 2 --delimiter :", AB),
            (
                b"id,n\n\"a,\"\"b\"\"\",1\n\"c\r\nd\",2\n5\" nail,3\n",
                "--column id",
                &[b"a,\"b\"", b"c\r\nd", b"5\" nail"],
            ),
            (b"id,n\n1E+5,1\n,2\n\"\r\",3\n", "--column id --raw", &[b"1E+5", b"", b"\r"]),
        ],
        &[
            (
                b"sku,n\na,1\n",
                "--column id",
                "no column is named \"id\"; the file starts with 'sku,n'",
            ),
            (b"Report,,\nid,n,m\na,1,2\n", "--column 1 --header", "the first row is a title"),
            (b"id\n1001.0\n", "--column id", "line 2: '1001.0' is a number that was rounded"),
            (b"id\n\"1,001\"\n", "--column id", "rounded or formatted"),
            ("id\n1\u{202f}001\n".as_bytes(), "--column id", "rounded or formatted"),
            (b"id\n#REF!\n", "--column id", "a spreadsheet's error"),
            (b"id,n,m\na,x,1\nTotal,,1\n", "--column id", "line 3: 'Total' labels a row of totals"),
            (b"id,id\na,b\n", "--column id", "several columns"),
            (b"a,b\n", "--column 3", "there is no column 3"),
            (b"1,5;a\n2,5;b\n", "--column 2", "choose with --delimiter"),
            (b"Report\n1;a\n2;b\n", "--column 1", "the first row is a title, 'Report'"),
            (b"id\n999\n1.001\n", "--column id", "line 3: '1.001' is a number that"),
            (b"id\n1.234.567.890\n", "--column id", "rounded or formatted"),
            (b"id,n\na,1\nTotal\n", "--column id", "labels a row of totals"),
            (b"id,n\na,1\nb;2\n", "--column id", "line 3: 'b;2' lacks column 2 of 2"),
            (b"n,id\r1,a\r2\r", "--column id", "line 3: '2' lacks column 2"),
            (b"id,n\na,1\n# b, c\n", "--column id", "line 3: '# b, c' has a comment"),
            (b"1\ta\\\\b\n", "--column 2", "is escaped"),
            (b"[1,2,3]", "--column 1", "is JSON"),
            (
                b"n,id\r\n\r\n\"x\r\ny\",a\r\n1,5,b\r\n",
                "--column id",
                "line 5: the row has 3 cells",
            ),
            (b"id,n\na,\"1\nb,2\n", "--column id", "line 2: a quote is never closed"),
            (b"id,n\na,\"1\nb,\"2\nc,3\n", "--column id", "line 2: text follows a closing quote"),
            (b"id\n1\n1.23457E+17\n", "--column id", "line 3: '1.23457E+17' is a number that"),
            (b"id\n=\"007\"\n", "--column id", "formula"),
            (b"n,id\n1, \"a\"\n", "--column id --trim", "a space before its quote"),
            (b"n,id\n1, a\n", "--column id", "line 2: ' a' starts or ends with white space"),
        ],
    );
}

#[test]
fn long_files_lose_nothing_between_blocks_and_count_what_they_skip() {
    let server = Server::start();
    let (tool, mut con) = (Tool::on(&server), server.connect());
    tool.write("crlf.txt", lines(0..50_000).replace('\n', "\r\n\r\n"));
    tool.run("load lines crlf.txt").succeeds("blank lines skipped: 50000");
    con.assert_holds(Family::Bloom, "lines", 0..50_000);

    let table = format!("id,note\r\n{},x", lines(0..50_000).replace('\n', ",\"x\ny\"\r\n"));
    tool.write("ids.CSV.gz", gzip(table.as_bytes()));
    tool.run("load table ids.CSV.gz").fails("is a table: choose a column with --column");
    tool.run("load table ids.CSV.gz --column id").succeeds("empty cells skipped: 1");
    con.assert_holds(Family::Bloom, "table", 0..50_000);

    // With 13 bytes a row, a block ends at each place in a row.
    let rows = "\"a\"\"\",\"\r\nb\"\r\n".repeat(70_000);
    tool.pipe(&rows, "load rows --column 1 --error-rate 1e-12").succeeds("70000 items");
    assert_holds_exactly(&mut con, "rows", &[b"a\""]);
    tool.pipe(rows + "a,b,c", "load rows --column 1").fails("line 140001: the row has 3 cells");
}

/// Some stretches are plain and others are not, so that both ways of reading a block take turns.
#[test]
fn random_tables_give_back_the_column_that_was_written() {
    let server = Server::start();
    let tool = Tool::on(&server);
    server.connect().check("BF.RESERVE empty 0.01 100", "OK");
    let mut random = StdRng::seed_from_u64(1);
    for (delimiter, line_end) in [(",", "\n"), (";", "\r\n"), ("\t", "\r"), ("|", "\n")] {
        let (mut file, mut expected) = (["n", "id", "m"].join(delimiter) + line_end, Vec::new());
        for alphabet in ["0123456789", "ab-_", "ab\"',;|\t\r\né #", "0123456789"] {
            let alphabet = Vec::from_iter(alphabet.chars());
            for _ in 0..8000 {
                let values: [String; 3] = std::array::from_fn(|_| {
                    let length = random.random_range(0..12);
                    let text = String::from_iter(alphabet.sample(&mut random, length));
                    if alphabet.contains(&'"') { format!("x{text}x") } else { text }
                });
                let cells = values.each_ref().map(|value| {
                    let is_quoted = value.contains(delimiter)
                        || value.contains(['\r', '\n'])
                        || random.random_ratio(1, 4);
                    if is_quoted {
                        format!("\"{}\"", value.replace('"', "\"\""))
                    } else {
                        value.clone()
                    }
                });
                file += &(cells.join(delimiter) + line_end);
                expected.extend(values.into_iter().nth(1).filter(|id| !id.is_empty()));
            }
        }
        let output = tool.pipe(file, "check empty --column id --print0").exits(3, "");
        let mut items = Vec::from_iter(output.split_terminator('\0'));
        items.sort();
        expected.sort();
        assert!(items == expected, "the items differ with {delimiter:?} and {line_end:?}");
    }
}

//! Files of each stored format, with every kind of filter in every state. Every later version must
//! open them whole, so neither they nor the expected answers may ever change.

mod format_1;
mod format_2;
mod format_3;
mod mid_rebuild;
mod recipe;
mod upgrade;

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use base64::prelude::*;
use redis::Connection;

use testkit::{Builder, Server, Talk, command, item, skip};

/// Each key's cursors and chunks, in Base64. A key starts with its family.
type Chunks = BTreeMap<String, Vec<(u64, String)>>;

const FILES: [&str; 3] = ["dump.rdb", "rewritten.aof", "commands.aof"];
const HALF: &str = ":half";

/// The variables that name the libraries of versions 0.1.0 and 0.2.0.
const RELEASES: [&str; 2] = ["IRONBLOOM_FORMAT_1_SO", "IRONBLOOM_FORMAT_2_SO"];

fn released(variable: &str) -> Option<Builder> {
    let builder = std::env::var_os(variable).map(|path| Server::builder().module(path));
    if builder.is_none() {
        skip(&format!("needs {variable}, which `make test` builds"));
    }
    builder
}

/// The words for lines of any bytes, which version 0.1.0 took unasked.
fn raw_lines(con: &mut Connection) -> &'static str {
    if con.run("MODULE LIST").contains("ver, 100") { "LINES" } else { "LINES RAW" }
}

/// A line for every key, with its count and a hash of its answers, false positives included.
fn answers(server: &Server) -> Vec<String> {
    let mut probes: Vec<u8> =
        (0..3000).flat_map(|number| (item(number) + "\n").into_bytes()).collect();
    probes.extend(b" a \n\n\xff\na\n");
    let con = &mut server.connect();
    let (format, mut keys) = (raw_lines(con), con.ask::<Vec<String>>("KEYS *"));
    keys.sort();
    let describe = |key: String| {
        let count = con.run(&format!("{}.CARD {key}", &key[..2]));
        let mut lookup = command(&format!("{}.BULKEXISTS {key} {format}", &key[..2]));
        let found: Vec<u8> = lookup.arg(&probes).query(con).unwrap();
        format!("{key} items={count} answers={:016x}", xxhash_rust::xxh3::xxh3_64(&found))
    };
    keys.into_iter().map(describe).collect()
}

/// The name of a folder in `tests/fixtures`.
#[derive(Clone, Copy)]
struct Fixtures(&'static str);

impl Fixtures {
    fn path(self, name: &str) -> PathBuf {
        [env!("CARGO_MANIFEST_DIR"), "tests/fixtures", self.0, name].iter().collect()
    }

    fn chunks(self) -> Chunks {
        serde_json::from_slice(&fs::read(self.path("chunks.json")).unwrap()).unwrap()
    }

    /// What [`observe`] gave when the files were written.
    fn expected(self) -> Vec<String> {
        fs::read_to_string(self.path("expected.txt")).unwrap().lines().map(String::from).collect()
    }

    fn server_from(self, file: &str) -> Builder {
        let (name, aof) =
            if file.ends_with(".aof") { ("appendonly.aof", "yes") } else { (file, "no") };
        Server::builder()
            .file(name, fs::read(self.path(file)).unwrap())
            .args(&format!("--appendonly {aof}"))
    }

    /// Asserts that the server answers as expected, once each line has been `adjusted`.
    #[track_caller]
    fn assert_answers(self, con: &mut Connection, adjusted: impl Fn(Vec<String>) -> Vec<String>) {
        let expected = self.expected();
        let mut keys: Vec<_> = expected.iter().map(|line| key_of(line)).collect();
        keys.dedup();
        assert_eq!(observe(con, &keys, &self.chunks()), adjusted(expected.clone()));
    }

    /// The files hold every item and rebuild, and nothing in them guards.
    fn assert_files_open_whole(self) {
        for file in FILES {
            let server = self.server_from(file).start();
            let con = &mut server.connect();
            assert!(
                con.ask::<i64>("TTL BF:grown") > 0 && con.ask::<i64>("TTL CF:grown") > 0,
                "{file}"
            );
            self.assert_answers(con, unguarded);
        }
    }

    fn load_chunks(self, con: &mut Connection) {
        let chunks = self.chunks();
        chunks.iter().for_each(|(key, chunks)| load(con, key, chunks));
        let expected = self.expected();
        load_halves(
            con,
            &chunks,
            expected.iter().filter_map(|line| key_of(line).strip_suffix(HALF)),
        );
    }
}

fn key_of(line: &str) -> &str {
    line.split(' ').next().unwrap()
}

fn unguarded(lines: Vec<String>) -> Vec<String> {
    lines.iter().map(|line| line.replace("guard=on", "guard=off")).collect()
}

/// A key that is being rebuilt has a second line, for after its commit.
fn without_rebuilds(mut lines: Vec<String>) -> Vec<String> {
    lines.dedup_by(|second, first| key_of(first) == key_of(second));
    let count = regex_lite::Regex::new(r"rebuild_items=\d+").unwrap();
    lines.iter().map(|line| count.replace(line, "rebuild_items=none").into()).collect()
}

fn load(con: &mut Connection, key: &str, chunks: &[(u64, String)]) {
    for (cursor, data) in chunks {
        let data = BASE64_STANDARD.decode(data).unwrap();
        command(&format!("{}.LOADCHUNK {key} {cursor}", &key[..2])).arg(data).exec(con).unwrap();
    }
}

/// Gives each of `keys` a copy that lacks its last chunk.
fn load_halves<'a>(con: &mut Connection, chunks: &Chunks, keys: impl IntoIterator<Item = &'a str>) {
    for key in keys {
        load(con, &format!("{key}{HALF}"), &chunks[key][..chunks[key].len() - 1]);
    }
}

/// A line for each key that covers its counts, its state and its every answer, false positives
/// included. Finishes the loads and rebuilds on the way.
fn observe(con: &mut Connection, keys: &[&str], chunks: &Chunks) -> Vec<String> {
    let probes = (0..20_000).map(item).collect::<Vec<_>>().join("\n");
    let mut report = Vec::new();
    for key in keys {
        let family = &key[..2];
        if let Some(whole) = key.strip_suffix(HALF) {
            con.check_error(&format!("{family}.EXISTS {key} x"), "still loading");
            load(con, key, &chunks[whole][chunks[whole].len() - 1..]);
        }
        report.push(describe(con, key, &probes));
        if con.run(&format!("{family}.REBUILD {key} COMMIT 7 AT 1700000001000")) == "OK" {
            report.push(describe(con, key, &probes));
        }
    }
    report
}

fn describe(con: &mut Connection, key: &str, probes: &str) -> String {
    let family = &key[..2];
    let stats: BTreeMap<String, Option<String>> = con.ask(&format!("{family}.STATS {key}"));
    let fields = ["items", "capacity", "layers", "layout", "window", "guard", "rebuild_items"];
    let state = fields
        .map(|field| format!("{field}={}", stats[field].as_deref().unwrap_or("none")))
        .join(" ");
    let answers: String =
        command(&format!("{family}.BULKEXISTS {key} LINES")).arg(probes).query(con).unwrap();
    let copies = if family == "CF" {
        con.run(&format!("CF.COUNT {key} item:0"))
    } else {
        answers[..1].into()
    };
    let (found, hash) =
        (answers.matches('1').count(), xxhash_rust::xxh3::xxh3_64(answers.as_bytes()));
    let line = format!("{key} {state} first={copies} found={found} answers={hash:016x}");
    if stats["range_low"].is_none() {
        return line;
    }
    let range = ["range_low", "range_high", "range_items", "range_top"]
        .map(|field| format!("{field}={}", stats[field].as_deref().unwrap_or("none")));
    let integers: String = (-1000..5000).map(|integer| format!("{integer}\n")).collect();
    let answers: Vec<u8> =
        command(&format!("BF.BULKEXISTS {key} LINES")).arg(integers).query(con).unwrap();
    format!("{line} {} integers={:016x}", range.join(" "), xxhash_rust::xxh3::xxh3_64(&answers))
}

//! Files of stored format 1, with every kind of filter in every state. Every later version must
//! open them whole, so neither they nor the expected answers may ever change.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use base64::prelude::*;
use ironbloom::filter::{BloomSpec, CuckooSpec, Spec};
use redis::Connection;

use crate::harness::{Family, Server, Talk, command, item, version};

/// Each key's cursors and chunks, in Base64.
type Chunks = BTreeMap<String, Vec<(u64, String)>>;

/// Keys, which start with their family, and the steps that make them. `ADD n` adds the first `n`
/// items, `DEL n` deletes them, and `$` stands for the key.
const KEYS: &[(&str, &[&str])] = &[
    ("BF:empty", &["RESERVE $ 0.01 100 SEED 1"]),
    ("BF:list", &["RESERVE $ 0.01 100 SEED 12", "ADD 5"]),
    ("BF:grown", &["RESERVE $ 0.01 100 SEED 2 PXAT 4102444800000", "ADD 2000"]),
    ("BF:gentle", &["RESERVE $ 1e-9 10 EXPANSION 1 SEED 3", "ADD 400"]),
    ("BF:coarse", &["RESERVE $ 0.5 1000 SEED 4", "ADD 3000"]),
    ("BF:fixed", &["RESERVE $ 0.001 500 NONSCALING SEED 5", "ADD 500"]),
    ("BF:merged", &["MERGE $ BF:fixed"]),
    ("BF:cleared", &["RESERVE $ 0.01 100 SEED 6", "ADD 300", "CLEAR $"]),
    (
        "BF:window",
        &[
            "RESERVE $ 0.01 400 WINDOW 4000000000 SEED 7",
            "INSERT $ AT 1 ITEMS item:0 item:1",
            "INSERT $ AT 1700000000000 ITEMS item:1 item:2",
        ],
    ),
    ("BF:idle-window", &["RESERVE $ 0.01 400 WINDOW 60 SEED 8"]),
    ("BF:guarding", &["RESERVE $ 0.01 100 SEED 9", BEGIN, "ADD 300", "REBUILD $ COMMIT 7"]),
    ("BF:rebuilding", &["RESERVE $ 0.01 100 SEED 10", "ADD 50", BEGIN, "ADD 300"]),
    ("BF:imported", &["IMPORT", "ADD 500"]),
    ("BF:imported-rebuilding", &["IMPORT", BEGIN, "ADD 300"]),
    ("CF:empty", &["RESERVE $ 100 SEED 1"]),
    ("CF:grown", &["RESERVE $ 100 SEED 2 PXAT 4102444800000", "ADD 2000"]),
    (
        "CF:stashed",
        &["RESERVE $ 400 BUCKETSIZE 2 MAXITERATIONS 1 EXPANSION 1 ERROR 1e-9 SEED 3", "ADD 3900"],
    ),
    ("CF:fixed", &["RESERVE $ 500 BUCKETSIZE 7 EXPANSION 0 SEED 4", "ADD 500"]),
    ("CF:repeats", &["RESERVE $ 500 SEED 5", "ADD 400", "ADD 400", "ADD 100"]),
    ("CF:shrinking", &["RESERVE $ 400 EXPANSION 3 SEED 6", "ADD 1500", "DEL 1205"]),
    ("CF:guarding", &["RESERVE $ 100 SEED 9", BEGIN, "ADD 300", "REBUILD $ COMMIT 7"]),
    ("CF:rebuilding", &["RESERVE $ 100 SEED 10", "ADD 50", BEGIN, "ADD 300"]),
    ("CF:imported", &["IMPORT", "ADD 2000", "DEL 100"]),
    ("CF:imported-rebuilding", &["IMPORT", BEGIN, "ADD 300"]),
];
const BEGIN: &str = "REBUILD $ BEGIN CAPACITY 200 SEED 11 TOKEN 7";
/// Each of these also has a copy named `KEY:half`, which lacks its last chunk.
const HALF_LOADED: [&str; 4] = ["BF:grown", "BF:imported", "CF:repeats", "CF:imported"];

fn fixture(name: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "tests/fixtures/format-1", name].iter().collect()
}

fn saved_chunks() -> Chunks {
    serde_json::from_slice(&fs::read(fixture("chunks.json")).unwrap()).unwrap()
}

fn load(con: &mut Connection, key: &str, chunks: &[(u64, String)]) {
    for (cursor, data) in chunks {
        let data = BASE64_STANDARD.decode(data).unwrap();
        command(&format!("{}.LOADCHUNK {key} {cursor}", &key[..2])).arg(data).exec(con).unwrap();
    }
}

/// A line for each key that covers its counts, its state and its every answer, false positives
/// included. Finishes the loads and rebuilds on the way.
fn observe(con: &mut Connection, chunks: &Chunks) -> String {
    for key in HALF_LOADED {
        con.check_error(&format!("{}.EXISTS {key}:half x", &key[..2]), "still loading");
        load(con, &format!("{key}:half"), &chunks[key][chunks[key].len() - 1..]);
    }
    let probes = (0..20_000).map(item).collect::<Vec<_>>().join("\n");
    let mut report = String::new();
    for key in KEYS
        .iter()
        .map(|(key, _)| key.to_string())
        .chain(HALF_LOADED.map(|key| format!("{key}:half")))
    {
        let family = &key[..2];
        loop {
            let stats: BTreeMap<String, Option<String>> = con.ask(&format!("{family}.STATS {key}"));
            let fields =
                ["items", "capacity", "layers", "layout", "window", "guard", "rebuild_items"];
            let state = fields
                .map(|field| format!("{field}={}", stats[field].as_deref().unwrap_or("none")))
                .join(" ");
            let answers: String = command(&format!("{family}.BULKEXISTS {key} LINES"))
                .arg(&probes)
                .query(con)
                .unwrap();
            let copies = if family == "CF" {
                con.run(&format!("CF.COUNT {key} item:0"))
            } else {
                answers[..1].into()
            };
            let (found, hash) =
                (answers.matches('1').count(), xxhash_rust::xxh3::xxh3_64(answers.as_bytes()));
            report += &format!("{key} {state} first={copies} found={found} answers={hash:016x}\n");
            if con.run(&format!("{family}.REBUILD {key} COMMIT 7")) != "OK" {
                break;
            }
        }
    }
    report
}

fn assert_whole(con: &mut Connection) {
    let (observed, expected) =
        (observe(con, &saved_chunks()), fs::read_to_string(fixture("expected.txt")).unwrap());
    assert_eq!(observed.lines().collect::<Vec<_>>(), expected.lines().collect::<Vec<_>>());
}

fn load_halves(con: &mut Connection, chunks: &Chunks) {
    for key in HALF_LOADED {
        load(con, &format!("{key}:half"), &chunks[key][..chunks[key].len() - 1]);
    }
}

#[test]
fn format_1_opens_from_an_rdb_a_rewritten_aof_and_a_command_log() {
    for (file, name, aof) in [
        ("dump.rdb", "dump.rdb", "no"),
        ("rewritten.aof", "appendonly.aof", "yes"),
        ("commands.aof", "appendonly.aof", "yes"),
    ] {
        let builder = Server::builder().file(name, fs::read(fixture(file)).unwrap());
        let server = builder.args(&format!("--appendonly {aof}")).start();
        let mut con = server.connect();
        assert!(con.ask::<i64>("TTL BF:grown") > 0 && con.ask::<i64>("TTL CF:grown") > 0, "{file}");
        assert_whole(&mut con);
    }
}

#[test]
fn format_1_opens_from_chunks() {
    let (server, chunks) = (Server::start(), saved_chunks());
    let mut con = server.connect();
    chunks.iter().for_each(|(key, chunks)| load(&mut con, key, chunks));
    load_halves(&mut con, &chunks);
    assert_whole(&mut con);
}

/// Replicas and replay rely on this, whatever their platform or version.
#[test]
fn the_same_commands_give_the_same_bytes() {
    let server = Server::start();
    let (made, saved) = (make_keys(&mut server.connect()), saved_chunks());
    saved.iter().for_each(|(key, chunks)| assert!(made[key] == *chunks, "{key} differs"));
}

fn make_keys(con: &mut Connection) -> Chunks {
    let mut dumps = Chunks::new();
    for &(key, steps) in KEYS {
        let family = if key.starts_with("BF") { Family::Bloom } else { Family::Cuckoo };
        for step in steps {
            let first = |count: &str| 0..count.parse().unwrap();
            match step.split_once(' ') {
                Some(("ADD", count)) => con.add_all(family, key, first(count)),
                Some(("DEL", count)) => command(&format!("CF.MDEL {key}"))
                    .arg(first(count).map(item).collect::<Vec<_>>())
                    .exec(con)
                    .unwrap(),
                Some(_) => {
                    command(&format!("{family}.{}", step.replace('$', key))).exec(con).unwrap()
                }
                None => load(con, key, &empty_import(family)),
            }
        }
        let (dump, mut cursor) = (dumps.entry(key.into()).or_default(), 0);
        while let (next @ 1.., Some(data)) =
            con.ask::<(u64, Option<Vec<u8>>)>(&format!("{family}.SCANDUMP {key} {cursor}"))
        {
            dump.push((next, BASE64_STANDARD.encode(data)));
            cursor = next;
        }
    }
    dumps
}

fn empty_import(family: Family) -> Vec<(u64, String)> {
    let spec = match family {
        Family::Bloom => Spec::ImportedBloom(BloomSpec::DEFAULT),
        Family::Cuckoo => Spec::ImportedCuckoo(CuckooSpec::REDISBLOOM),
    };
    let chunks = crate::support::imported::empty_chunks(spec).into_iter();
    chunks.map(|(cursor, data)| (cursor, BASE64_STANDARD.encode(data))).collect()
}

/// The recipe for the fixtures of a new format, in a new folder. It needs Redis 6.2, whose files
/// every supported server reads.
#[test]
#[ignore = "writes fixtures"]
fn write_fixtures() {
    assert!(!version().at_least(7, 0), "use Redis 6.2");
    fs::create_dir(fixture("")).expect("released fixtures are never rewritten");
    let server = Server::builder()
        .args("--appendonly yes --appendfsync always --aof-use-rdb-preamble no")
        .start();
    let mut con = server.connect();
    let keep = |from: &str, to: &str| fs::copy(server.dir().join(from), fixture(to)).unwrap();

    let chunks = make_keys(&mut con);
    load_halves(&mut con, &chunks);
    keep("appendonly.aof", "commands.aof");
    con.rewrite_aof();
    keep("appendonly.aof", "rewritten.aof");
    con.check("SAVE", "OK");
    keep("dump.rdb", "dump.rdb");
    fs::write(fixture("chunks.json"), serde_json::to_string(&chunks).unwrap()).unwrap();
    fs::write(fixture("expected.txt"), observe(&mut con, &chunks)).unwrap();
}

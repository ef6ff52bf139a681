//! What version 0.2.0 wrote.

use std::fs;

use base64::prelude::*;
use ironbloom::filter::{BloomSpec, CuckooSpec, Spec};
use redis::Connection;

use super::{Chunks, Fixtures, HALF, load, load_halves, observe, unguarded, without_rebuilds};
use crate::support::imported::empty_chunks;
use testkit::{Family, Server, Talk, command, item, version};

const FIXTURES: Fixtures = Fixtures("format-2");

/// Keys, and the steps that make them. `ADD n` adds the first `n` items, `DEL n` deletes them, and
/// `$` stands for the key.
const KEYS: &[(&str, &[&str])] = &[
    ("BF:empty", &["INSERT $ SEED 1"]),
    ("BF:short-list", &["INSERT $ SEED 2", "ADD 40"]),
    ("BF:longer-list", &["INSERT $ ERROR 1e-6 SEED 3", "ADD 9"]),
    ("BF:whole-list", &["RESERVE $ 0.01 100 SEED 4", "ADD 5"]),
    ("BF:grown", &["INSERT $ SEED 5 PXAT 4102444800000", "ADD 14000"]),
    ("BF:gentle", &["RESERVE $ 1e-9 10 EXPANSION 1 SEED 6", "ADD 400"]),
    ("BF:coarse", &["RESERVE $ 0.5 1000 SEED 7", "ADD 3000"]),
    ("BF:fixed", &["RESERVE $ 0.001 500 NONSCALING SEED 8", "ADD 500"]),
    ("BF:old-sizing", &["RESERVE $ 0.01 100 NONSCALING SEED 9 SIZING 1", "ADD 100"]),
    ("BF:merged", &["MERGE $ BF:fixed"]),
    ("BF:cleared", &["INSERT $ SEED 10", "ADD 300", "CLEAR $"]),
    ("BF:window", &["RESERVE $ 0.01 400 WINDOW 4000000000 SEED 11", EARLY_ADD, LATE_ADD]),
    (
        "BF:first-adds",
        &["RESERVE $ 0.01 40000 WINDOW 4000000000 NOREFRESH SEED 12", EARLY_ADD, LATE_ADD],
    ),
    ("BF:idle-window", &["RESERVE $ 0.01 400 WINDOW 60 IDLE 90 SEED 13"]),
    ("BF:guarding", &["INSERT $ SEED 14", BEGIN, "ADD 300", COMMIT]),
    ("BF:distrusted", &["INSERT $ SEED 15", BEGIN, "ADD 30", COMMIT, "REBUILD $ DISTRUST"]),
    ("BF:rebuilding", &["INSERT $ SEED 16", "ADD 50", BEGIN, "ADD 300"]),
    ("BF:imported", &["IMPORT", "ADD 500"]),
    ("BF:imported-rebuilding", &["IMPORT", BEGIN, "ADD 300"]),
    ("CF:empty", &["RESERVE $ 100 SEED 1"]),
    ("CF:grown", &["RESERVE $ 100 SEED 2 PXAT 4102444800000", "ADD 2000"]),
    (
        "CF:stashed",
        &["RESERVE $ 400 BUCKETSIZE 2 MAXITERATIONS 1 EXPANSION 1 ERROR 1e-9 SEED 3", "ADD 3900"],
    ),
    ("CF:repeats", &["RESERVE $ 500 SEED 4", "ADD 400", "ADD 400", "ADD 100"]),
    ("CF:shrinking", &["RESERVE $ 400 EXPANSION 3 SEED 5", "ADD 1500", "DEL 1205"]),
    ("CF:one-page", &["INSERT $ SEED 6 ITEMS first", "ADD 100"]),
    ("CF:emptied-page", &["INSERT $ SEED 7 ITEMS item:0", "DEL 1"]),
    ("CF:pages", &["INSERT $ SEED 8 ITEMS first", "ADD 3000"]),
    (
        "CF:counted-pages",
        &["INSERT $ ERROR 0.001 SEED 9 ITEMS first", "ADD 900", "ADD 900", "ADD 300"],
    ),
    ("CF:merged-pages", &["INSERT $ ERROR 1e-6 SEED 10 ITEMS first", "ADD 2500", "DEL 1900"]),
    ("CF:guarding", &["INSERT $ SEED 11 ITEMS first", BEGIN, "ADD 300", COMMIT]),
    ("CF:rebuilding", &["RESERVE $ 100 SEED 12", "ADD 50", BEGIN, "ADD 300"]),
    ("CF:imported", &["IMPORT", "ADD 2000", "DEL 100"]),
    ("CF:imported-rebuilding", &["IMPORT", BEGIN, "ADD 300"]),
];
const BEGIN: &str = "REBUILD $ BEGIN CAPACITY 200 SEED 99 TOKEN 7 LEASE 60 AT 1700000000000";
const COMMIT: &str = "REBUILD $ COMMIT 7 AT 1700000001000";
const EARLY_ADD: &str = "INSERT $ AT 100000000000 ITEMS item:0 item:1";
const LATE_ADD: &str = "INSERT $ AT 1700000000000 ITEMS item:1 item:2";
const HALF_LOADED: [&str; 5] = ["BF:grown", "BF:imported", "CF:repeats", "CF:pages", "CF:imported"];

#[test]
fn it_opens_from_an_rdb_a_rewritten_aof_and_a_command_log() {
    FIXTURES.assert_files_open_whole();
}

#[test]
fn it_opens_from_chunks() {
    let server = Server::start();
    FIXTURES.load_chunks(&mut server.connect());
    FIXTURES.assert_answers(&mut server.connect(), |lines| unguarded(without_rebuilds(lines)));
}

/// Replicas and replay rely on this, whatever their platform or version.
#[test]
fn the_same_commands_give_the_same_bytes() {
    let (made, saved) = (Server::start(), Server::start());
    let chunks = make_keys(&mut made.connect());
    FIXTURES.load_chunks(&mut saved.connect());
    for (key, chunks) in chunks {
        load(&mut made.connect(), &format!("{key}:copy"), &chunks);
        let digest = |server: &Server, suffix| {
            server.connect().run(&format!("DEBUG DIGEST-VALUE {key}{suffix}"))
        };
        assert_eq!(digest(&made, ":copy"), digest(&saved, ""), "{key}");
    }
}

fn make_keys(con: &mut Connection) -> Chunks {
    let mut dumps = Chunks::new();
    for &(key, steps) in KEYS {
        let family = if key.starts_with("BF") { Family::Bloom } else { Family::Cuckoo };
        steps.iter().for_each(|step| take_step(con, family, key, step));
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

fn take_step(con: &mut Connection, family: Family, key: &str, step: &str) {
    let first = |count: &str| 0..count.parse().unwrap();
    match step.split_once(' ') {
        Some(("ADD", count)) => con.add_all(family, key, first(count)),
        Some(("DEL", count)) => {
            let items: Vec<_> = first(count).map(item).collect();
            command(&format!("CF.MDEL {key}")).arg(items).exec(con).unwrap();
        }
        Some(_) => con.ask(&format!("{family}.{}", step.replace('$', key))),
        None => {
            let spec = match family {
                Family::Bloom => Spec::ImportedBloom(BloomSpec::DEFAULT),
                Family::Cuckoo => Spec::ImportedCuckoo(CuckooSpec::REDISBLOOM),
            };
            for (cursor, data) in empty_chunks(spec) {
                load(con, key, &[(cursor, BASE64_STANDARD.encode(data))]);
            }
        }
    }
}

/// The recipe for the fixtures of a new format, in a new folder. It needs Redis 6.2, whose files
/// every supported server reads.
#[test]
#[ignore = "writes fixtures"]
fn write_fixtures() {
    assert!(!version().at_least(7, 0), "use Redis 6.2");
    fs::create_dir(FIXTURES.path("")).expect("released fixtures are never rewritten");
    let server = Server::builder()
        .args("--appendonly yes --appendfsync always --aof-use-rdb-preamble no")
        .start();
    let con = &mut server.connect();
    let keep = |from: &str, to: &str| fs::copy(server.dir().join(from), FIXTURES.path(to)).unwrap();

    let chunks = make_keys(con);
    load_halves(con, &chunks, HALF_LOADED);
    keep("appendonly.aof", "commands.aof");
    con.rewrite_aof();
    keep("appendonly.aof", "rewritten.aof");
    con.check("SAVE", "OK");
    keep("dump.rdb", "dump.rdb");
    fs::write(FIXTURES.path("chunks.json"), serde_json::to_string(&chunks).unwrap()).unwrap();
    let halves = HALF_LOADED.map(|key| format!("{key}{HALF}"));
    let keys: Vec<_> =
        KEYS.iter().map(|(key, _)| *key).chain(halves.iter().map(String::as_str)).collect();
    fs::write(FIXTURES.path("expected.txt"), observe(con, &keys, &chunks).join("\n") + "\n")
        .unwrap();
}

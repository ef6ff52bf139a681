//! What version 0.2.0 wrote.

use super::recipe::{BEGIN, COMMIT, Recipe};
use super::{Fixtures, unguarded, without_rebuilds};
use testkit::Server;

const FIXTURES: Fixtures = Fixtures("format-2");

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
const EARLY_ADD: &str = "INSERT $ AT 100000000000 ITEMS item:0 item:1";
const LATE_ADD: &str = "INSERT $ AT 1700000000000 ITEMS item:1 item:2";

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

#[test]
fn the_same_commands_give_the_same_bytes() {
    Recipe { fixtures: FIXTURES, keys: KEYS }.assert_gives_the_same_bytes();
}

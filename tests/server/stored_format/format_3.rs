//! What version 0.3.0 wrote: ranges, and one filter of each layout that format 2 has too.

use super::recipe::{BEGIN, COMMIT, Recipe};
use super::{Fixtures, unguarded, without_rebuilds};
use testkit::Server;

const FIXTURES: Fixtures = Fixtures("format-3");

const KEYS: &[(&str, &[&str])] = &[
    ("BF:empty-range", &["INSERT $ RANGE 5 5 SEED 1"]),
    ("BF:range", &["RESERVE $ 0.01 100 RANGE -700 4000 SEED 2", "IDS 1300", "MADD $ -700 -1 007"]),
    ("BF:outgrown-range", &["INSERT $ RANGE 0 511 SEED 3", "IDS 900", "ADD 300"]),
    ("BF:two-pieces", &["INSERT $ RANGE -8386000 999 SEED 4", "IDS 334", "MADD $ -8386000"]),
    ("BF:merged-range", &["MERGE $ BF:range"]),
    ("BF:cleared-range", &["INSERT $ RANGE 1 99 SEED 5", "IDS 200", "CLEAR $"]),
    ("BF:guarding-range", &["INSERT $ SEED 6", BEGIN_RANGE, "IDS 700", COMMIT]),
    ("BF:gaining-range", &["INSERT $ SEED 7", "IDS 50", BEGIN_RANGE, "IDS 700"]),
    ("BF:losing-range", &["INSERT $ RANGE 0 999 SEED 8", "IDS 50", BEGIN, "IDS 100"]),
    ("BF:grown", &["INSERT $ SEED 9 PXAT 4102444800000", "ADD 500"]),
    ("BF:window", &["INSERT $ WINDOW 4000000000 SEED 10 AT 1700000000000 ITEMS item:0"]),
    ("BF:imported-rebuilding", &["IMPORT", BEGIN_RANGE, "IDS 90"]),
    ("CF:grown", &["RESERVE $ 100 SEED 1 PXAT 4102444800000", "ADD 300"]),
    ("CF:guarding", &["INSERT $ SEED 2 ITEMS first", BEGIN, "ADD 100", COMMIT]),
    ("CF:pages", &["INSERT $ SEED 3 ITEMS first", "ADD 400"]),
];
const BEGIN_RANGE: &str = "REBUILD $ BEGIN RANGE 1 1999 SEED 99 TOKEN 7 LEASE 60 AT 1700000000000";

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

#[test]
#[ignore = "writes fixtures"]
fn write_fixtures() {
    Recipe { fixtures: FIXTURES, keys: KEYS }.write(&["BF:range", "BF:outgrown-range"]);
}

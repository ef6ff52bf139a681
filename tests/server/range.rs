//! Bloom filters with `RANGE`: exact for its integers, and ordinary for everything else.

use std::ops::RangeInclusive;

use crate::support::with_contrary_settings;
use crate::support::{Client, assert_replica_and_replay_agree, with_client};
use testkit::{Family, Server, Talk};

fn with_bloom(test: impl FnOnce(&mut Client)) {
    with_client(Family::Bloom, test);
}

fn lines(integers: impl Iterator<Item = i64>) -> String {
    integers.map(|integer| format!("{integer}\n")).collect()
}

/// Whether a table with 15% of its rows deleted still has this id.
fn is_live(id: &i64) -> bool {
    id.rem_euclid(20) >= 3
}

#[track_caller]
fn assert_holds_exactly_the_live(client: &mut Client, key: &str, ids: RangeInclusive<i64>) {
    let answers = client.run_on_data(&format!("BF.BULKEXISTS {key} LINES"), lines(ids.clone()));
    let expected: String = ids.map(|id| if is_live(&id) { '1' } else { '0' }).collect();
    assert!(answers == expected, "`{key}` gives a wrong answer");
}

/// `range_low`, `range_high`, `range_items` and `range_top`.
fn range_stats(client: &mut Client, key: &str) -> String {
    let fields = ["range_low", "range_high", "range_items", "range_top"];
    fields.map(|field| client.stat::<String>(key, field)).join(" ")
}

#[test]
fn integers_of_the_range_are_exact_at_one_bit_each() {
    with_bloom(|client| {
        client.script("BF.RESERVE ids 0.5 100 RANGE -1000 299999 => OK");
        let ids = -1000..=299_999;
        let live = lines(ids.clone().filter(is_live));
        assert_eq!(client.run_on_data("BF.BULKADD ids LINES", &live), "255850");
        assert_eq!(client.run_on_data("BF.BULKADD ids LINES", &live), "0");
        assert_holds_exactly_the_live(client, "ids", ids);
        let bits = client.ask::<u64>("MEMORY USAGE ids") as f64 * 8.0 / 301_000.0;
        assert!((1.0..1.04).contains(&bits), "{bits} bits an integer");
    });
}

#[test]
fn other_spellings_and_other_items_go_to_the_filter_beside_it() {
    with_bloom(|client| {
        client.script(
            "BF.INSERT ids RANGE -7 7 SEED 1 ITEMS 007 +7 -0 7.0 ' 7' '' 8 -8 a => [1, 1, 1, 1, 1, 1, 1, 1, 1]
             BF.MEXISTS ids 7 0 -7 007 +7 -0 8 -8 a 9 => [0, 0, 0, 1, 1, 1, 1, 1, 1, 0]",
        );
        assert_eq!(range_stats(client, "ids"), "-7 7 0 nil");
        client.script(
            "BF.MADD ids -7 -7 b -2 a => [1, 0, 1, 1, 0]
             BF.BULKADD ids WIDTH 2 -307 => 2
             BF.ADD ids -3 => 0
             BF.EXISTS ids -3 => 1
             BF.EXISTS ids 3 => 0
             BF.CARD ids => 14",
        );
        assert_eq!(range_stats(client, "ids"), "-7 7 3 -2");
        client.fill("ids", 0..5000);
        client.assert_finds("ids", 0..5000);
        assert!(client.count_found("ids", 5000..25_000) <= 200);
        client.script("BF.MEXISTS ids -7 -6 -3 -2 007 => [1, 0, 1, 1, 1]");
    });
}

#[test]
fn a_range_may_touch_either_end_of_the_64_bit_integers() {
    with_bloom(|client| {
        let (min, max) = (i64::MIN, i64::MAX);
        client.script(&format!(
            "BF.INSERT low RANGE {min} {min} ITEMS {min} {max} -9223372036854775809 => [1, 1, 1]
             BF.INSERT high RANGE {} {max} ITEMS {min} {max} 9223372036854775808 => [1, 1, 1]",
            max - 9
        ));
        assert_eq!(range_stats(client, "low"), format!("{min} {min} 1 {min}"));
        assert_eq!(range_stats(client, "high"), format!("{} {max} 1 {max}", max - 9));
    });
}

#[test]
fn descriptions_count_the_range_and_list_the_layers_beside_it() {
    with_bloom(|client| {
        client.script(
            "BF.RESERVE ids 0.01 1000 SEED 5 RANGE 1 80000
             BF.MADD ids 5 9 x
             BF.INFO ids CAPACITY => [81000]
             BF.INFO ids ITEMS => [3]
             BF.INFO ids FILTERS => [1]
             BF.INFO ids ERROR => [0.01]
             BF.DEBUG ids => [size:3 seed:5 range_low:1 range_high:80000 range_size:2, bytes:1408 bits:11264 hashes:7 capacity:1000 size:1]
             BF.ADD plain 5",
        );
        assert!((11_408..12_000).contains(&client.stat("ids", "bytes")));
        let fields = ["items", "capacity", "layers", "encoding"];
        assert_eq!(fields.map(|it| client.stat::<String>("ids", it)), ["3", "81000", "1", "range"]);
        assert_eq!(range_stats(client, "ids"), "1 80000 2 9");
        assert_eq!(range_stats(client, "plain"), "nil nil nil nil");
        client.script("BF.CLEAR ids => OK \n BF.MEXISTS ids 5 9 x => [0, 0, 0]");
        assert_eq!(range_stats(client, "ids"), "1 80000 0 nil");
    });
}

#[test]
fn a_range_that_makes_no_sense_is_refused() {
    with_bloom(|client| {
        client.script_changes_nothing(
            "BF.RESERVE ids 0.01 100 RANGE 5 4 => -RANGE must be two
             BF.RESERVE ids 0.01 100 RANGE 0 1099511627776 => -RANGE must be two
             BF.RESERVE ids 0.01 100 RANGE -9223372036854775808 9223372036854775807 => -RANGE must be two
             BF.RESERVE ids 0.01 100 RANGE 0 9223372036854775808 => -RANGE must be two
             BF.RESERVE ids 0.01 100 RANGE a 4 => -RANGE must be two
             BF.RESERVE ids 0.01 100 RANGE 4 => -wrong number of arguments
             BF.INSERT ids RANGE 4 ITEMS a => -RANGE must be two
             BF.RESERVE ids 0.01 100 RANGE 0 1099511627775 => -bf-max-size
             BF.REBUILD ids BEGIN RANGE 0 1099511627775 => -bf-max-size
             BF.INSERT ids RANGE 1 9 VALIDATESCALETO 100000000000 => -do not fit
             BF.RESERVE ids 0.01 100 RANGE 1 9 WINDOW 60 => -cannot have a RANGE
             BF.INSERT ids WINDOW 60 RANGE 1 9 ITEMS 1 => -cannot have a RANGE
             CF.RESERVE ids 100 RANGE 1 9 => -unknown option
             CF.REBUILD ids BEGIN RANGE 1 9 => -only a Bloom filter",
        );
    });
}

#[test]
fn the_size_limit_counts_the_range_and_the_filter_beside_it_together() {
    let server = Server::builder().module_args("bf-max-size 100000").start();
    let client = &mut Client::new(&server, Family::Bloom);
    client.script(
        "BF.RESERVE both 0.01 40000 RANGE 1 480000 => -bf-max-size
         BF.RESERVE plain 0.01 1000 EXPANSION 30
         BF.RESERVE ids 0.01 1000 EXPANSION 30 RANGE 1 480000",
    );
    client.fill("plain", 0..1100);
    assert!(client.run_on_items("BF.MADD ids", 0..1100).contains("bf-max-size"));
    client.script("BF.ADD ids 480000 => 1");
}

#[test]
fn a_refusal_drops_the_later_integers_too_and_the_range_itself_is_never_full() {
    with_bloom(|client| {
        client.script(
            "BF.RESERVE ids 0.01 1 NONSCALING SEED 1 RANGE 1 9
             BF.MADD ids 1 a 2 b 3 => [1, 1, 1, -ERR non scaling filter is full]
             BF.MEXISTS ids 1 a 2 b 3 => [1, 1, 1, 0, 0]
             BF.MADD ids 3 4 a => [1, 1, 0]",
        );
    });
}

#[test]
fn filters_with_the_same_range_merge() {
    with_bloom(|client| {
        client.script(
            "BF.INSERT one RANGE 1 9999 SEED 1 ITEMS 1 2 a
             BF.INSERT two RANGE 1 9999 SEED 1 ITEMS 2 9000
             BF.INSERT three RANGE 1 9999 SEED 1 ITEMS b
             BF.INSERT wider RANGE 0 9999 SEED 1 ITEMS 5
             BF.INSERT reseeded RANGE 1 9999 SEED 2 ITEMS 5
             BF.INSERT plain SEED 1 ITEMS 5
             BF.MERGE all one two three => OK
             BF.MEXISTS all 1 2 3 9000 a b c => [1, 1, 0, 1, 1, 1, 0]
             BF.CARD all => 5
             BF.MERGE one two => OK
             BF.MEXISTS one 1 9000 a b => [1, 1, 1, 0]",
        );
        assert_eq!(range_stats(client, "one"), "1 9999 3 9000");
        client.script_changes_nothing(
            "BF.MERGE all one two => OK
             BF.MERGE one wider => -differ in RANGE
             BF.MERGE one plain => -differ in RANGE
             BF.MERGE plain one => -differ in RANGE
             BF.MERGE one reseeded => -differ in seed",
        );
    });
}

#[test]
fn a_rebuild_gives_a_range_and_takes_it_away() {
    with_bloom(|client| {
        client.run_on_data("BF.BULKADD ids LINES", lines(1..=5000));
        client.script("BF.REBUILD ids BEGIN TOKEN 1 RANGE 1 6000 => 1");
        client.run_on_data("BF.REBUILD ids BULKADD 1 LINES", lines((1..=5000).filter(is_live)));
        client.script(
            "BF.MADD ids 5999 -1
             BF.REBUILD ids COMMIT 1 => OK
             BF.GUARD ids 3 20 5999 5998 -1 -2 => [1, 0, 1, 0, 1, 0]",
        );
        assert_holds_exactly_the_live(client, "ids", 1..=5000);
        assert_eq!(range_stats(client, "ids"), "1 6000 4251 5999");
        assert_eq!(client.stat::<u64>("ids", "capacity"), 6100, "the others start small");

        client.script(
            "BF.REBUILD ids BEGIN TOKEN 2
             BF.REBUILD ids ADD 2 3
             BF.REBUILD ids COMMIT 2 FORCE
             BF.INFO ids CAPACITY => [6378]",
        );
        assert_eq!(range_stats(client, "ids"), "nil nil nil nil");
    });
}

/// Three pieces of bits, the last of them short.
const LARGE: &str = "BF.RESERVE ids 0.01 100 RANGE -5 19999999";

#[test]
fn copies_dumps_and_chunks_have_the_same_bits_and_counts() {
    with_bloom(|client| {
        client.script(&format!("{LARGE} \n BF.MADD ids -5 8386555 18000000 a \n COPY ids copied"));
        let chunks = client.dump("ids");
        client.load("loaded", &chunks);
        client.load("half", &chunks[..2]);
        client.script("BF.EXISTS half -5 => -still loading \n COPY half resumed");
        client.load("resumed", &chunks[2..]);
        let payload: Vec<u8> = client.ask("DUMP ids");
        assert_eq!(client.run_on_data("RESTORE restored 0", payload), "OK");
        for key in ["copied", "loaded", "resumed", "restored"] {
            assert_eq!(client.digest_of(key), client.digest_of("ids"), "{key}");
            assert_eq!(range_stats(client, key), "-5 19999999 3 18000000", "{key}");
            client.check(&format!("BF.MEXISTS {key} 8386555 8386554 a"), "[1, 0, 1]");
        }
        client.script("BF.ADD copied 1");
        assert_ne!(client.digest_of("copied"), client.digest_of("ids"));
    });
}

#[test]
fn a_dump_goes_on_through_adds_to_the_range_and_takes_no_older_chunk() {
    with_bloom(|client| {
        client.script(&format!("{LARGE} \n BF.ADD ids 1"));
        let older = client.dump("ids");
        client.script("BF.ADD ids 2");
        let mut chunks = vec![client.scan("ids", 0).unwrap().unwrap()];
        while let Some(chunk) = client.scan("ids", chunks[chunks.len() - 1].0).unwrap() {
            client.script(&format!("BF.ADD ids {}", 19_999_990 + chunks.len()));
            chunks.push(chunk);
        }
        client.load("copy", &chunks[..1]);
        assert!(client.offer("copy", &older[1]).contains("newer dump"));
        client.load("copy", &chunks[1..]);
        client.script("BF.MEXISTS copy 1 2 19999992 19999993 => [1, 1, 1, 0]");
        assert_eq!(range_stats(client, "copy"), "-5 19999999 4 19999992");

        client.script("BF.ADD ids other");
        assert!(client.scan("ids", chunks[0].0).unwrap_err().contains("changed during the dump"));
    });
}

#[test]
fn replicas_logs_and_snapshots_agree_whatever_their_settings() {
    let mut primary = Server::builder().args("--appendonly yes --aof-use-rdb-preamble no").start();
    let replica = primary.replica_with(with_contrary_settings(Server::builder()));
    let client = &mut Client::new(&primary, Family::Bloom);
    client.script(
        "BF.RESERVE reserved 0.01 100 RANGE -9 99999 EX 5000
         BF.INSERT inserted RANGE -9223372036854775808 -9223372036854775800 ITEMS -9223372036854775807 a
         BF.RESERVE full 0.01 1 NONSCALING SEED 1 RANGE 1 9
         BF.MADD full 1 a 2 b 3 => [1, 1, 1, -ERR non scaling filter is full]
         BF.REBUILD rebuilt BEGIN TOKEN 1 RANGE -3 500
         BF.REBUILD rebuilt ADD 1 -3 500 501
         BF.REBUILD rebuilt COMMIT 1
         BF.INSERT cleared RANGE 1 9 ITEMS 1 a
         BF.CLEAR cleared
         BF.MERGE merged inserted",
    );
    client.run_on_data("BF.BULKADD reserved LINES", lines((-9..=110_000).filter(is_live)));
    assert_holds_exactly_the_live(client, "reserved", -9..=99_999);
    let keys = ["reserved", "inserted", "full", "rebuilt", "cleared", "merged"];
    let describe = |server: &Server| {
        let client = &mut Client::new(server, Family::Bloom);
        keys.map(|key| (range_stats(client, key), client.run(&format!("BF.DEBUG {key}"))))
    };
    let expected = describe(&primary);
    assert_eq!(expected[3].0, "-3 500 2 500");
    primary.sync(&replica);
    assert_eq!(describe(&replica), expected);

    assert_replica_and_replay_agree(&mut primary, &replica, with_contrary_settings);
    let digest = primary.connect().digest();
    primary.connect().rewrite_aof();
    primary.connect().check("SAVE", "OK");
    for appendonly in ["yes", "no"] {
        primary.restart_with(|settings| settings.args(&format!("--appendonly {appendonly}")));
        assert_eq!(
            (primary.connect().digest(), describe(&primary)),
            (digest.clone(), expected.clone())
        );
    }
}

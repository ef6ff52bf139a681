//! Imported filters work behind the same commands, limits and protection as native ones.

use std::collections::HashMap;

use redis::Connection;

use super::manifest::{Manifest, State};
use super::transfer::{dump, fixture_chunks, load, offer, restore};
use super::{redisbloom_type, with_fixture_rdb};
use testkit::{Family, Server, Talk, command, item};

/// A fixture of each family with several layers.
fn grown() -> Manifest {
    Manifest::current().only(|key| ["bf:expansion4", "cf:expansion2"].contains(&key))
}

#[test]
fn imported_filters_take_adds_and_deletes_and_keep_their_layout() {
    let server = with_fixture_rdb().module_args("cf-max-expansions 65536").start();
    let replica = server.replica();
    let con = &mut server.connect();
    for (key, state) in Manifest::current().states().filter(|(_, state)| state.can_grow()) {
        con.add_all(state.family, key, 0..1000);
        if state.family == Family::Cuckoo {
            let doomed: Vec<_> = (500..1000).map(item).collect();
            let removed = command(&format!("CF.MDEL {key}")).arg(doomed).query(con);
            assert_eq!(removed, Ok(vec![true; 500]), "{key}");
            con.check(&format!("CF.COMPACT {key}"), "OK");
        }
        con.assert_holds(state.family, key, 0..500);
        state.assert_members(con, key);
        con.check(&format!("TYPE {key}"), redisbloom_type(state.family));
    }
    server.sync(&replica);
    assert_eq!(replica.connect().digest(), con.digest());
}

#[test]
fn a_delete_that_skips_a_long_compaction_skips_it_on_the_replica_too() {
    let server = Server::start();
    let replica = server.replica();
    let con = &mut server.connect();
    // Items, buckets, deletes and layers; then bucket size, iterations and expansion.
    let (counts, settings) = ([0_u64, 1 << 19, 0, 2], [2_u16, 20, 1]);
    let header = [counts.map(u64::to_le_bytes).concat(), settings.map(u16::to_le_bytes).concat()];
    let layer = |number: u64| (1 + (number << 20), vec![0; 1 << 20]);
    load(con, Family::Cuckoo, "big", &[(1, header.concat()), layer(1), layer(2)]);
    let layers =
        |con: &mut Connection| con.ask::<HashMap<String, u64>>("CF.INFO big")["Number of filters"];

    con.check("CF.INSERT big ITEMS a b", "[1, 1]");
    con.check("CF.DEL big a", "1");
    assert_eq!(layers(con), 2);
    server.sync(&replica);
    assert_eq!(replica.connect().digest(), con.digest());

    con.check("CF.COMPACT big", "OK");
    assert_eq!(layers(con), 1);
    con.check("CF.MEXISTS big a b", "[0, 1]");
}

fn assert_half_loaded(con: &mut Connection, family: Family, key: &str) {
    con.check(&format!("TYPE {key}"), redisbloom_type(family));
    for (name, args) in [("EXISTS", "a"), ("ADD", "a"), ("INFO", ""), ("SCANDUMP", "0")] {
        con.check_error(&format!("{family}.{name} {key} {args}"), "still loading");
    }
}

#[test]
fn a_half_loaded_filter_answers_nothing_until_its_last_chunk_even_across_saves() {
    let mut server = Server::builder().args("--appendonly yes --aof-use-rdb-preamble no").start();
    let chunks = fixture_chunks();
    let con = &mut server.connect();
    for (key, &State { family, .. }) in grown().states() {
        // RedisBloom takes chunks in any order, so the gap is in the middle.
        load(con, family, key, &[&chunks[key][..2], &chunks[key][3..]].concat());
        assert_half_loaded(con, family, key);
    }
    con.check("DEBUG RELOAD", "OK");
    con.rewrite_aof();
    server.restart();

    let con = &mut server.connect();
    for (key, &State { family, .. }) in grown().states() {
        assert_half_loaded(con, family, key);
        load(con, family, key, &chunks[key][2..3]);
    }
    grown().assert_answers(con);
}

#[test]
fn the_size_limit_spares_files_but_holds_for_growth_chunks_and_restore() {
    let server = with_fixture_rdb().module_args("bf-max-size 4kb").start();
    let con = &mut server.connect();
    let chunks = fixture_chunks();
    for (key, state) in grown().states() {
        let refusal = offer(con, state.family, "copy", &chunks[key][0]);
        assert!(refusal.contains("bf-max-size is 4096"), "{refusal}");
        let payload = dump(con, key);
        assert_eq!(restore(con, "copy", &payload), "-ERR Bad data format");
        con.check("EXISTS copy", "0");

        let flood = (0..20_000).map(item).collect::<Vec<_>>().join("\n");
        let flood = format!("{}.BULKADD {key} LINES '{flood}'", state.family);
        con.check_error(&flood, "bf-max-size is 4096");
        state.assert_members(con, key);
    }
}

#[test]
fn an_aborted_rebuild_changes_nothing_and_a_committed_one_makes_the_filter_native() {
    let server = with_fixture_rdb().start();
    let con = &mut server.connect();
    for (key, state) in grown().states() {
        let family = state.family;
        let rebuild = format!("{family}.REBUILD {key}");
        let assert_layout_and_ttl = |con: &mut Connection, layout| {
            assert!(
                con.run(&format!("{family}.STATS {key}")).contains(&format!("layout, {layout},"))
            );
            assert!((900..=1000).contains(&con.ask::<i64>(&format!("TTL {key}"))));
        };
        con.check(&format!("EXPIRE {key} 1000"), "1");
        let before = dump(con, key);

        con.check(&format!("{rebuild} BEGIN TOKEN 1"), "1");
        assert_layout_and_ttl(con, "redisbloom");
        con.check("DEBUG RELOAD", "OK");
        state.assert_members(con, key);
        con.check(&format!("{rebuild} ABORT"), "OK");
        assert_layout_and_ttl(con, "redisbloom");
        assert!(dump(con, key) == before, "ABORT changed {key}");
        con.check(&format!("{family}.GUARD {key} absent"), "[1]");

        con.check(&format!("{rebuild} BEGIN SEED 1 TOKEN 2"), "2");
        command(&format!("{rebuild} ADD 2")).arg(state.members()).exec(con).unwrap();
        con.check(&format!("{rebuild} COMMIT 2"), "OK");
        assert_layout_and_ttl(con, "native");
        state.assert_members(con, key);
        con.check(&format!("{family}.GUARD {key} absent"), "[0]");
    }
}

#[test]
fn info_gives_the_error_rate_that_was_asked_for() {
    let server = with_fixture_rdb().start();
    let con = &mut server.connect();
    con.check("BF.RESERVE native 0.125 100", "OK");
    for (key, rate) in [("native", 0.125), ("bf:expansion1", 0.05), ("bf:nonscaling", 0.01)] {
        assert_eq!(con.ask::<[f64; 1]>(&format!("BF.INFO {key} ERROR")), [rate], "{key}");
    }
}

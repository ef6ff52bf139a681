//! `CLEAR`, `STATS` and `INFO bf`.

use crate::support::{Client, each_family, with_client};
use testkit::{Family, Talk, wait_until};

#[test]
fn clear_makes_a_grown_filter_as_new_and_keeps_its_ttl() {
    each_family(|client| {
        client.reserve("k", 500, "EXPANSION 3 EX 5000");
        let new = client.digest_of("k");
        client.fill("k", 0..5000);
        client.script(
            "XF.CLEAR k => OK
             XF.CARD k => 0
             XF.CLEAR missing => -not found",
        );
        assert_eq!(client.digest_of("k"), new);
        assert_eq!(client.count_found("k", 0..5000), 0);
        assert!((4000..=5000).contains(&client.ask::<i64>("TTL k")));
    });
}

#[test]
fn a_cleared_window_is_still_a_window() {
    with_client(Family::Bloom, |client| {
        client.script(
            "BF.INSERT k WINDOW 600 ITEMS a
             BF.CLEAR k => OK
             BF.EXISTS k a => 0",
        );
        assert_eq!(client.stat::<u64>("k", "window"), 600);
    });
}

#[track_caller]
fn assert_stats(client: &mut Client, expected: &str) {
    for (field, value) in expected.split(' ').filter_map(|pair| pair.split_once('=')) {
        assert_eq!(client.stat::<String>("k", field), value, "{} {field}", client.family);
    }
}

#[test]
fn stats_follow_a_filter_through_a_rebuild() {
    each_family(|client| {
        client.script("XF.STATS k => -not found \n XF.INSERT k CAPACITY 1000 SEED 1 ITEMS a b");
        assert_stats(client, "error_rate=0.01 items=2 capacity=1000 layers=1 layout=native");
        assert_stats(
            client,
            "window=nil guard=off guard_reason=never-built rebuild=none rebuild_items=nil",
        );
        let bytes: u64 = client.stat("k", "bytes");
        client.script("XF.REBUILD k BEGIN CAPACITY 1000 TOKEN 1 \n XF.REBUILD k ADD 1 a");
        assert_stats(client, "items=2 guard=off rebuild=running rebuild_items=1");
        assert!(client.stat::<u64>("k", "bytes") > bytes + 1000);
        client.script("XF.REBUILD k COMMIT 1");
        assert_stats(client, "items=1 guard=on guard_reason=nil rebuild=none");
        assert!((bytes..bytes + 300).contains(&client.stat("k", "bytes")));
    });
}

#[test]
fn the_estimated_error_is_close_to_the_measured_one() {
    const PROBES: u64 = 100_000;
    each_family(|client| {
        client.reserve("k", 10_000, "");
        assert_eq!(client.stat::<f64>("k", "estimated_error_rate"), 0.0);
        for numbers in [0..9000, 9000..30_000] {
            client.fill("k", numbers);
            let estimated: f64 = client.stat("k", "estimated_error_rate");
            let measured = client.count_found("k", PROBES..2 * PROBES) as f64 / PROBES as f64;
            assert!((0.75..1.33).contains(&(estimated / measured)), "{estimated} for {measured}");
        }
    });
}

/// Asserts how far a script moves the counters of adds, lookups, misses, growths and refusals.
#[track_caller]
fn assert_counted(client: &mut Client, script: &str, expected: [u64; 5]) {
    let names = ["bf_adds", "bf_lookups", "bf_definite_misses", "bf_growths", "bf_refusals"];
    let before = names.map(|name| client.info::<u64>(name));
    client.script(script);
    let moved = std::array::from_fn(|index| client.info::<u64>(names[index]) - before[index]);
    assert_eq!(moved, expected, "{names:?} after {} `{script}`", client.family);
}

#[test]
fn info_counts_items_not_commands() {
    each_family(|client| {
        client.reserve("k", 8, "");
        client.reserve("fixed", 8, "EXPANSION 0");
        client.run_on_items("XF.INSERT fixed ITEMS", 0..100);
        assert_counted(client, "XF.INSERT k ITEMS a b c", [3, 0, 0, 0, 0]);
        assert_counted(client, "XF.MEXISTS k a y z \n XF.EXISTS k b", [0, 4, 2, 0, 0]);
        assert_counted(client, "XF.BULKEXISTS k WIDTH 1 az \n XF.GUARD k z", [0, 3, 1, 0, 0]);
        assert_counted(client, "XF.BULKADD k WIDTH 1 defghijklm", [10, 0, 0, 1, 0]);
        assert_counted(client, "XF.ADD fixed z => -full", [1, 0, 0, 0, 1]);
    });
}

#[test]
fn info_shows_how_many_filters_there_are_and_their_bytes() {
    each_family(|client| {
        wait_until("earlier filters are freed", || client.info::<u64>("bf_bytes") == 0);
        client.reserve("k", 100_000, "");
        client.check("COPY k twin", "1");
        assert!(client.run("INFO bf").contains("bf_filters:2\r\n"));
        let bytes: u64 = client.ask("MEMORY USAGE k");
        assert!(client.info::<u64>("bf_bytes").abs_diff(2 * bytes) < bytes / 50);
        client.check("DEL k", "1");
        wait_until("one filter is left", || client.info::<u64>("bf_filters") == 1);
    });
}

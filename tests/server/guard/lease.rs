//! Leases on one server: `LAG`, `FRESH`, `MISSED`, and what they mean for deletes.

use super::{LONG_LAG, begin, renew, state, warm_up, with_lease};
use crate::support::{Client, each_family, with_client};
use testkit::{Family, Server, Talk, wait_until};

#[test]
fn a_lease_runs_out_and_a_renewal_brings_the_guard_back() {
    each_family(|client| {
        with_lease(client, "LAG 1");
        wait_until("the lease runs out", || state(client) == "lagging lagging");
        client.script("XF.GUARD k a z => [1, 1]");
        assert_eq!(
            ["on", "lagging", "lost"].map(|it| client.info::<u64>(&format!("bf_guards_{it}"))),
            [0, 1, 0]
        );

        with_lease(client, "LAG 300");
        wait_until("the lease runs out", || state(client) == "lagging lagging");
        assert!(client.stat::<u64>("k", "guard_lag") > 300);
        let guard = client.expand("XF.GUARD k a z");
        wait_until("a renewal is in time", || {
            renew(client, 0, "") == "OK" && client.run(&guard) == "[1, 0]"
        });
    });
}

#[test]
fn a_renewal_must_leave_no_gap_and_name_the_source() {
    each_family(|client| {
        let before = client.now();
        with_lease(client, &format!("{LONG_LAG} SOURCE 'shop ids'"));
        let as_of: u64 = client.stat("k", "guard_as_of");
        assert!((before..=client.now()).contains(&as_of));
        wait_until("time passes", || client.now() > as_of + 2);
        let (next, later, future) = (as_of + 1, as_of + 2, as_of + 3_600_000);
        client.script_changes_nothing(&format!(
            "XF.REBUILD k FRESH {next} {later} SOURCE 'shop ids' => -GAP
             XF.REBUILD k FRESH 0 {future} SOURCE 'shop ids' => -server's clock
             XF.REBUILD k FRESH 0 {later} => -NOLEASE
             XF.REBUILD k FRESH 0 {later} SOURCE other => -NOLEASE
             XF.REBUILD missing FRESH 0 {later} => -NOLEASE
             XF.REBUILD k FRESH 0 soon => -Unix times
             XF.REBUILD k FRESH 0 {later} SEED 1 LAG 5 AT {later} SOURCE 'shop ids' => OK"
        ));
        assert_eq!(client.stat::<u64>("k", "guard_as_of"), as_of);
        client.script_changes_nothing(&format!(
            "XF.REBUILD k FRESH {as_of} {next} SOURCE 'shop ids' => OK
             XF.REBUILD k FRESH {next} {later} SOURCE 'shop ids' => OK
             XF.REBUILD k FRESH 0 {as_of} SOURCE 'shop ids' => OK"
        ));
        let fields = ["as_of", "source", "max_lag", "followed", "missed"];
        assert_eq!(
            fields.map(|it| client.stat::<String>("k", &format!("guard_{it}"))),
            [&later.to_string(), "shop ids", "3600000", "0", "0"]
        );

        client.script(
            "XF.REBUILD k DISTRUST \n XF.REBUILD k FRESH 0 0 SOURCE 'shop ids' => -NOLEASE",
        );
        assert_eq!(fields.map(|it| client.stat::<String>("k", &format!("guard_{it}"))), ["nil"; 5]);
        warm_up(client);
        client.script("XF.REBUILD k FRESH 0 0 => -NOLEASE");
    });
}

#[test]
fn bad_terms_are_refused() {
    with_client(Family::Bloom, |client| {
        client.script_changes_nothing(&format!(
            "BF.REBUILD k BEGIN FOLLOWED => -needs a LAG
             CF.REBUILD k BEGIN FOLLOWED LAG 5 => -needs a Bloom filter
             BF.REBUILD k BEGIN LAG 0 => -milliseconds from 1
             BF.REBUILD k BEGIN SOURCE '' => -printable ASCII
             BF.REBUILD k BEGIN SOURCE é => -printable ASCII
             BF.REBUILD k BEGIN SOURCE {} => -printable ASCII
             BF.REBUILD k COMMIT 1 MISSED -1 => -MISSED must be",
            "x".repeat(65)
        ));
    });
}

#[test]
fn a_commit_keeps_a_later_renewal_only_from_a_guard_of_its_own_kind() {
    with_client(Family::Bloom, |client| {
        for (terms, is_kept) in [("", true), ("SOURCE other", false), ("FOLLOWED", false)] {
            with_lease(client, LONG_LAG);
            begin(client, &format!("{LONG_LAG} {terms}"));
            let begun = client.now();
            wait_until("time passes", || client.now() > begun);
            assert_eq!(renew(client, 0, ""), "OK");
            client.script("BF.REBUILD k COMMIT 1");
            assert_eq!(client.stat::<u64>("k", "guard_as_of") > begun, is_kept, "{terms}");
        }
    });
}

#[test]
fn missed_rows_keep_the_guard_off_until_a_rebuild_finds_none() {
    with_client(Family::Bloom, |client| {
        for (ending, reason) in [("BF.DISTRUST", "distrusted"), ("BF.CLEAR k", "cleared")] {
            begin(client, LONG_LAG);
            client.script(
                "BF.REBUILD k COMMIT 1 MISSED 3 \n BF.GUARD k z => [1] \n BF.EXISTS k a => 1",
            );
            assert_eq!(renew(client, 0, ""), "OK");
            assert_eq!(
                (state(client), client.stat("k", "guard_missed")),
                ("off missed-rows".into(), 3)
            );
            client.script(ending);
            assert_eq!(state(client), format!("off {reason}"));
        }
        begin(client, LONG_LAG);
        client.script("BF.REBUILD k COMMIT 1 MISSED 0 \n BF.GUARD k a z => [1, 0]");
    });
}

#[test]
fn a_renewal_is_a_write_that_changes_no_key_and_reaches_no_aof() {
    let primary = Server::builder().args("--appendonly yes --appendfsync always").start();
    let client = &mut Client::new(&primary, Family::Bloom);
    with_lease(client, LONG_LAG);
    let changes: u64 = client.info("rdb_changes_since_last_save");
    assert_eq!(renew(client, 0, ""), "OK");
    assert_eq!(client.info::<u64>("rdb_changes_since_last_save"), changes);

    // A full server refuses adds and takes renewals, which is why a keeper waits for its adds.
    client.script("CONFIG SET maxmemory 1 \n BF.ADD k c => -OOM");
    assert_eq!(renew(client, 0, ""), "OK");
    client.script("CONFIG SET maxmemory 0");

    let replica = primary.replica();
    with_lease(client, LONG_LAG);
    client.script("WATCH k");
    let (other, size) =
        (&mut Client::new(&primary, Family::Bloom), client.info::<u64>("aof_current_size"));
    assert_eq!(renew(other, 0, ""), "OK");
    client.script("MULTI \n PING \n EXEC => [PONG]");
    // Redis 6.2 logs an empty transaction.
    assert!(
        client.info::<u64>("aof_current_size") - size
            <= "*1\r\n$5\r\nMULTI\r\n*1\r\n$4\r\nEXEC\r\n".len() as u64
    );
    primary.sync(&replica);
    replica.connect().check("BF.GUARD k a z", "[1, 0]");

    client.script("CONFIG SET min-replicas-to-write 2");
    assert!(renew(client, 0, "").starts_with("-NOREPLICAS"));
}

#[test]
fn deletes_that_are_delivered_twice_reject_no_live_row() {
    const ROWS: u64 = 60_000;
    with_client(Family::Cuckoo, |client| {
        for (terms, expected) in [(LONG_LAG, "on nil"), ("", "off stray-delete")] {
            client.script(&format!(
                "DEL k \n CF.REBUILD k BEGIN CAPACITY {ROWS} SEED 1 TOKEN 1 {terms}"
            ));
            client.run_on_items("CF.REBUILD k ADD 1", 0..ROWS);
            client.script("CF.REBUILD k COMMIT 1");
            assert!(!client.run_on_items("CF.MDEL k", 0..20_000).contains('0'));
            assert_eq!(state(client), "on nil");
            client.run_on_items("CF.MDEL k", 0..20_000);
            assert_eq!(state(client), expected);
            assert!(!client.run_on_items("CF.GUARD k", 20_000..ROWS).contains('0'));
        }
        assert!(client.count_found("k", 20_000..ROWS) < ROWS - 20_000, "the deletes did no harm");
    });
}

#[test]
fn a_lapsed_lease_also_leaves_deletes_to_the_next_rebuild() {
    with_client(Family::Cuckoo, |client| {
        with_lease(client, "LAG 1");
        wait_until("the lease runs out", || state(client) == "lagging lagging");
        client.script_changes_nothing("CF.DEL k a => 1 \n CF.MDEL k a z => [1, 0]");
        client.script("CF.REBUILD k DISTRUST \n CF.DEL k a => 1 \n CF.EXISTS k a => 0");
    });
}

#[test]
fn each_key_counts_its_lookups_across_rebuilds() {
    each_family(|client| {
        client.script("XF.ADD plain a \n XF.GUARD plain a");
        warm_up(client);
        client.script("XF.REBUILD k DISTRUST \n XF.GUARD k y z \n XF.EXISTS k z");
        warm_up(client);
        let counts = |client: &mut Client, key| {
            ["lookups", "rejections", "unguarded"]
                .map(|it| client.stat::<u64>(key, &format!("guard_{it}")))
        };
        assert_eq!([counts(client, "k"), counts(client, "plain")], [[8, 2, 2], [0, 0, 0]]);
    });
}

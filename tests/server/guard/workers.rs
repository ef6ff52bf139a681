//! Rebuilds by workers that fail, stall or overlap.

use super::warm_up;
use crate::support::{Client, assert_replica_and_replay_agree, each_family};
use testkit::{Server, Talk, wait_until};

#[test]
fn a_commit_refuses_a_generation_that_is_empty_or_under_a_quarter() {
    each_family(|client| {
        client.script("XF.REBUILD k BEGIN CAPACITY 1000 ERROR 1e-6 TOKEN 1");
        client.script_changes_nothing(
            "XF.REBUILD k COMMIT 1 => -holds 0 items, and the old one held 0",
        );
        client.run_on_items("XF.REBUILD k ADD 1", 0..100);
        client.script("XF.REBUILD k COMMIT 1 => OK \n XF.REBUILD k BEGIN TOKEN 2");
        client.run_on_items("XF.REBUILD k ADD 2", 0..24);
        client.script_changes_nothing(
            "XF.REBUILD k COMMIT 2 => -holds 24 items, and the old one held 100",
        );
        client.script(
            "XF.REBUILD k ADD 2 one-more
             XF.REBUILD k COMMIT 2 => OK
             XF.REBUILD k BEGIN TOKEN 3
             XF.REBUILD k COMMIT 3 FORCE => OK
             XF.GUARD k one-more => [0]",
        );
    });
}

#[test]
fn a_table_with_turnover_is_compared_with_its_last_scan() {
    each_family(|client| {
        client.script("XF.REBUILD k BEGIN TOKEN 1 \n XF.REBUILD k ADD 1 a a \n XF.REBUILD k BULKADD 1 WIDTH 1 bbb");
        assert_eq!(client.stat::<String>("k", "guard_rows"), "nil");
        client.script("XF.REBUILD k COMMIT 1");
        assert_eq!(client.stat::<u64>("k", "guard_rows"), 5);
        client.fill("k", 0..1000);
        client.script(
            "XF.REBUILD k BEGIN TOKEN 2
             XF.REBUILD k ADD 2 c
             XF.REBUILD k COMMIT 2 => -holds 1 items, and the old one held 5
             XF.REBUILD k ADD 2 d
             XF.REBUILD k COMMIT 2 => OK",
        );
    });
}

#[test]
fn a_silent_worker_is_taken_over_and_cannot_disturb_its_successor() {
    let mut primary = Server::builder().args("--appendonly yes").start();
    let replica = primary.replica();
    for family in testkit::Family::ALL {
        let client = &mut Client::new(&primary, family);
        client.script("DEL k \n XF.REBUILD k BEGIN TOKEN 1");
        assert_eq!(client.stat::<u64>("k", "rebuild_lease"), 600);
        client.script(
            "XF.REBUILD k BEGIN => -more seconds of silence
             XF.REBUILD k ABORT 1 => OK
             XF.REBUILD k BEGIN TOKEN 2 LEASE 1
             XF.REBUILD k ADD 2 stale",
        );
        let begin = client.expand("XF.REBUILD k BEGIN SEED 1 TOKEN 3");
        wait_until("the lease ends", || client.run(&begin) == "3");
        client.script_changes_nothing(
            "XF.REBUILD k ADD 2 a => -stale token
             XF.REBUILD k BULKADD 2 LINES a => -stale token
             XF.REBUILD k ABORT 2 => -stale token
             XF.REBUILD k COMMIT 2 FORCE => -stale token",
        );
        client.script(
            "XF.REBUILD k ADD 3 a \n XF.REBUILD k COMMIT 3 \n XF.GUARD k a stale => [1, 0]",
        );
    }
    assert_eq!(primary.log().matches("'k': a rebuild took over from a silent one").count(), 2);
    assert_replica_and_replay_agree(&mut primary, &replica, |same| same);
}

#[test]
fn stats_give_ages_and_any_feed_ends_the_silence() {
    each_family(|client| {
        let hour_ago = client.now() - 3_600_000;
        client.script(&format!("XF.REBUILD k BEGIN TOKEN 1 AT {hour_ago}"));
        assert!((3600..3700).contains(&client.stat::<u64>("k", "rebuild_age")));
        wait_until("the worker has been idle", || client.stat::<u64>("k", "rebuild_idle") >= 1);
        let (idle, heartbeat) = (
            client.stat::<u64>("k", "rebuild_idle"),
            client.expand("XF.REBUILD k BULKADD 1 LINES ''"),
        );
        wait_until("a heartbeat is heard", || {
            client.run(&heartbeat) == "0" && client.stat::<u64>("k", "rebuild_idle") < idle
        });
        client.script_changes_nothing(
            "XF.REBUILD k COMMIT 1 FORCE AT 1700000000 => -milliseconds
             XF.REBUILD other BEGIN AT 1700000000 => -milliseconds",
        );
        warm_up(client);
        assert!(client.stat::<u64>("k", "guard_age") < 100);
        assert_eq!(client.stat::<String>("k", "rebuild_age"), "nil");
    });
}

#[test]
fn a_bulk_feed_leaves_the_old_generation_alone() {
    each_family(|client| {
        warm_up(client);
        client.script("XF.REBUILD k BEGIN SEED 2 TOKEN 2");
        assert_eq!(client.run_on_data("XF.REBUILD k BULKADD 2 LINES", "c\r\n\r\nd"), "2");
        client.script(
            "XF.REBUILD k BULKADD 2 LINES ' e' => -line 1 starts or ends with white space
             XF.REBUILD k BULKADD 2 LINES TRIM ' e' => 1
             XF.REBUILD k BULKADD 2 WIDTH 1 fg => 2
             XF.CARD k => 2
             XF.REBUILD k COMMIT 2
             XF.GUARD k a c d e f g => [0, 1, 1, 1, 1, 1]",
        );
    });
}

//! `GUARD` and `REBUILD`.

mod copies;
mod failover;
mod lease;
mod link;
mod replicas;
mod restart;
mod workers;

use std::collections::HashMap;

use redis::Value;

use crate::support::{Client, each_family, specimens, with_client};
use testkit::{Family, Server, Talk, render, wait_until};

/// A lease that no test outlasts.
const LONG_LAG: &str = "LAG 3600000";

fn bloom(server: &Server) -> Client {
    Client::new(server, Family::Bloom)
}

fn follow(replica: &Server, port: u16) {
    replica.connect().check(&format!("REPLICAOF 127.0.0.1 {port}"), "OK");
}

fn promote(replica: &Server) {
    replica.connect().check("REPLICAOF NO ONE", "OK");
}

/// A `since` that is later than all that the server has done so far.
fn since_now(client: &mut Client) -> u64 {
    let since = client.now() + 1;
    wait_until("that time has come", || client.now() >= since);
    since
}

/// Begins a rebuild of `k` on these terms, with the token 1, and sends it `a` and `b`.
#[track_caller]
fn begin(client: &mut Client, terms: &str) {
    client.script(&format!(
        "XF.REBUILD k BEGIN SEED 1 TOKEN 1 {terms} => 1 \n XF.REBUILD k ADD 1 a b => 2"
    ));
}

/// The same, and commits it.
#[track_caller]
fn with_lease(client: &mut Client, terms: &str) {
    begin(client, terms);
    client.script("XF.REBUILD k COMMIT 1 FORCE => OK");
}

/// The reply to a renewal of `k` from `since` until now.
fn renew(client: &mut Client, since: u64, options: &str) -> String {
    let until = client.now();
    let line = client.expand(&format!("XF.REBUILD k FRESH {since} {until} {options}"));
    client.run(&line)
}

/// The `guard` and `guard_reason` of `k`.
fn state(client: &mut Client) -> String {
    let line = client.expand("XF.STATS k");
    let stats: HashMap<String, Value> = client.ask(&line);
    ["guard", "guard_reason"].map(|field| render(&stats[field])).join(" ")
}

/// Makes `k` a guard that holds `a` and `b`.
fn warm_up(client: &mut Client) {
    with_lease(client, "");
    client.script("XF.GUARD k a b z => [1, 1, 0]");
}

/// Gives each family, in a database of its own, a guard `k` with a rebuild that has the token 2.
fn guard_and_rebuild(server: &Server) {
    for family in Family::ALL {
        let client = &mut specimens::client(server, family);
        client.script("DEL k");
        warm_up(client);
        client.script("XF.REBUILD k BEGIN SEED 2 TOKEN 2 \n XF.REBUILD k ADD 2 a b");
    }
}

/// Asserts that those guards are on and those rebuilds run.
#[track_caller]
fn assert_on(server: &Server) {
    for family in Family::ALL {
        let client = &mut specimens::client(server, family);
        client.script("XF.GUARD k a b z => [1, 1, 0]");
        assert_eq!(
            ["guard", "guard_reason", "rebuild"].map(|it| client.stat::<String>("k", it)),
            ["on", "nil", "running"]
        );
    }
}

/// Asserts that they let everything through, for this reason.
#[track_caller]
fn assert_off(server: &Server, reason: &str) {
    let rebuild = if reason == "replica" { "running" } else { "dead" };
    for family in Family::ALL {
        let client = &mut specimens::client(server, family);
        client.script("XF.GUARD k a b z => [1, 1, 1] \n XF.MEXISTS k a b z => [1, 1, 0]");
        assert_eq!(
            ["guard", "guard_reason", "rebuild"].map(|it| client.stat::<String>("k", it)),
            ["off", reason, rebuild]
        );
    }
}

#[track_caller]
fn wait_for_reason(server: &Server, reason: &str) {
    let client = &mut specimens::client(server, Family::Bloom);
    wait_until(&format!("the reason is {reason}"), || {
        client.stat::<String>("k", "guard_reason") == reason
    });
}

#[test]
fn only_a_committed_filter_rules_anything_out() {
    each_family(|client| {
        client.script_changes_nothing("XF.GUARD k a z => [1, 1]");
        client.script("XF.ADD plain a \n XF.GUARD plain a z => [1, 1]");
        let begin = client.expand("XF.REBUILD k BEGIN SEED 1");
        let token: String = client.ask(&begin);
        client.script(&format!(
            "XF.REBUILD k ADD {token} a => 1
             XF.GUARD k a z => [1, 1]
             XF.REBUILD k COMMIT {token} => OK
             XF.GUARD k a z => [1, 0]
             XF.ADD k z => 1
             XF.GUARD k a z y => [1, 1, 0]"
        ));
    });
}

#[test]
fn a_lost_cleared_or_distrusted_filter_stops_guarding_even_after_new_adds() {
    each_family(|client| {
        for loss in ["DEL k", "PEXPIREAT k 1", "XF.CLEAR k", "XF.REBUILD k DISTRUST"] {
            warm_up(client);
            client.script(&format!(
                "{loss}
                 XF.GUARD k a z => [1, 1]
                 XF.ADD k c
                 XF.GUARD k a z => [1, 1]"
            ));
        }
    });
}

#[test]
fn distrust_also_drops_a_rebuild_that_began_earlier() {
    each_family(|client| {
        client.script(
            "XF.REBUILD k BEGIN TOKEN 1
             XF.REBUILD k DISTRUST => OK
             XF.REBUILD missing DISTRUST => OK
             XF.REBUILD k COMMIT 1 => -no rebuild
             XF.GUARD k z => [1]",
        );
    });
}

#[test]
fn a_refused_add_ends_the_guard_until_the_next_rebuild() {
    each_family(|client| {
        client.reserve("k", 10, "EXPANSION 0");
        warm_up(client);
        client.run_on_items("XF.INSERT k ITEMS", 0..100);
        client.script("XF.ADD k z => -full \n XF.GUARD k z => [1]");
        warm_up(client);
    });
}

#[test]
fn during_a_rebuild_reads_use_the_old_generation_and_adds_reach_both() {
    each_family(|client| {
        warm_up(client);
        let add_known = if client.family == Family::Bloom { "BF.ADD" } else { "CF.ADDNX" };
        client.script(&format!(
            "XF.REBUILD k BEGIN SEED 2 TOKEN 2
             XF.REBUILD k ADD 2 fed
             {add_known} k a => 0
             XF.ADD k new => 1
             XF.BULKADD k LINES bulk => 1
             XF.GUARD k a b new bulk fed => [1, 1, 1, 1, 0]
             XF.MEXISTS k b fed => [1, 0]
             XF.REBUILD k COMMIT 2
             XF.GUARD k a b new bulk fed => [1, 0, 1, 1, 1]"
        ));
    });
}

#[test]
fn a_delete_during_a_rebuild_leaves_the_new_generation_alone() {
    with_client(Family::Cuckoo, |client| {
        warm_up(client);
        client.script(
            "CF.REBUILD k BEGIN SEED 2 TOKEN 2
             CF.REBUILD k ADD 2 a fed
             CF.DEL k a => 1
             CF.GUARD k a => [0]
             CF.DEL k fed => 0
             CF.REBUILD k COMMIT 2
             CF.GUARD k a fed => [1, 1]",
        );
    });
}

#[test]
fn an_abort_restores_the_key_and_a_commit_keeps_its_ttl() {
    each_family(|client| {
        warm_up(client);
        client.check("EXPIRE k 5000", "1");
        client.script_changes_nothing(
            "XF.REBUILD k BEGIN TOKEN 2
             XF.REBUILD k ADD 2 z
             XF.REBUILD k ABORT => OK",
        );
        warm_up(client);
        assert!((4000..=5000).contains(&client.ask::<i64>("TTL k")));
    });
}

#[test]
fn a_second_begin_a_stale_token_and_a_lost_key_are_errors() {
    each_family(|client| {
        let begin = client.expand("XF.REBUILD k BEGIN");
        let stale: String = client.ask(&begin);
        client.script("XF.REBUILD k ABORT");
        let token: String = client.ask(&begin);
        client.script_changes_nothing(&format!(
            "{begin} => -already in progress
             XF.REBUILD k ADD {stale} a => -stale token
             XF.REBUILD k COMMIT {stale} => -stale token
             XF.REBUILD k COMMIT nonsense => -stale token"
        ));
        for loss in ["XF.CLEAR k", "DEL k", "XF.ADD k recreated"] {
            client.script(loss);
            client.script_changes_nothing(&format!(
                "XF.REBUILD k ADD {token} a => -no rebuild
                 XF.REBUILD k COMMIT {token} => -no rebuild
                 XF.REBUILD k ABORT => -no rebuild"
            ));
        }
    });
}

#[test]
fn a_rebuild_is_sized_for_what_the_filter_holds_unless_told_otherwise() {
    each_family(|client| {
        client.reserve("oversized", 1_000_000, "");
        for key in ["oversized", "grown"] {
            client.fill(key, 0..5000);
            client.script(&format!("XF.REBUILD {key} BEGIN TOKEN 1"));
            client.run_on_items(&format!("XF.REBUILD {key} ADD 1"), 0..5000);
            client.script(&format!("XF.REBUILD {key} COMMIT 1"));
            client.assert_finds(key, 0..5000);
            assert!((6000..=10_000).contains(&client.stat::<u64>(key, "capacity")));
            assert!(client.stat::<u64>(key, "bytes") < 20_000);
            assert_eq!(client.stat::<u64>(key, "layers"), 1);
        }
        client.script(
            "XF.REBUILD grown BEGIN CAPACITY 123456 ERROR 0.001 TOKEN 1
             XF.REBUILD grown COMMIT 1 FORCE",
        );
        assert_eq!(client.stat::<u64>("grown", "capacity"), 123_456);
        assert_eq!(client.stat::<f64>("grown", "error_rate"), 0.001);
    });
}

#[test]
fn a_window_can_neither_be_rebuilt_nor_guard() {
    with_client(Family::Bloom, |client| {
        client.reserve("k", 100, "WINDOW 60");
        client.script_changes_nothing("BF.REBUILD k BEGIN => -WINDOW \n BF.GUARD k z => [1]");
    });
}

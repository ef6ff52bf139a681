//! Filters behave like the server's own types.

use std::collections::HashMap;
use std::sync::mpsc;

use redis::{PushKind, Value};

use crate::parsing::calls;
use crate::support::{Client, each_family, with_client};
use testkit::{Family, Server, Talk, render, skip, version};

#[test]
fn a_copy_is_independent_and_one_item_changes_the_digest() {
    each_family(|client| {
        client.script("XF.INSERT k SEED 1 ITEMS a \n COPY k twin => 1");
        assert_eq!(client.digest_of("k"), client.digest_of("twin"));
        client.script("XF.ADD k b \n XF.ADD twin c");
        assert_ne!(client.digest_of("k"), client.digest_of("twin"));
        client.script(
            "XF.MEXISTS k a b c => [1, 1, 0]
             DEL k => 1
             XF.MEXISTS twin a b c => [1, 0, 1]",
        );
    });
}

#[test]
fn seeds_are_random_unless_given() {
    each_family(|client| {
        client.script("XF.ADD one a \n XF.ADD two a");
        assert_ne!(client.digest_of("one"), client.digest_of("two"));
    });
}

#[test]
fn commands_work_in_transactions_and_scripts() {
    each_family(|client| {
        client.script(
            r#"MULTI
               XF.INSERT k SEED 1 ITEMS a
               XF.RESERVE k $RATE 100
               XF.MEXISTS k a b
               EXEC => [[1], -ERR item exists, [1, 0]]
               EVAL "return redis.call('XF.ADD', KEYS[1], 'b')" 1 k => 1
               EVAL "return redis.call('XF.MEXISTS', KEYS[1], 'b', 'c')" 1 k => [1, 0]"#,
        );
    });
}

/// Calls on the key `k` in order, and whether each changes it.
fn changes(family: Family) -> Vec<(&'static str, bool)> {
    let own: &[_] = match family {
        Family::Bloom => &[
            ("BF.ADD k a", false),
            ("BF.MADD k a a", false),
            ("BF.BULKADD k LINES a", false),
            ("BF.MERGE k k", false),
            ("BF.MADD k a b c", true),
        ],
        Family::Cuckoo => &[
            ("CF.ADDNX k a", false),
            ("CF.INSERTNX k ITEMS a", false),
            ("CF.DEL k z", false),
            ("CF.MDEL k y z", false),
            ("CF.COMPACT k", false),
            ("CF.ADD k a", true),
            ("CF.DEL k a", true),
            ("CF.COMPACT k", true),
            ("CF.MDEL k a z", true),
        ],
    };
    let before = [
        ("XF.INSERT k NOCREATE ITEMS a", false),
        ("XF.RESERVE k $RATE 4 EXPANSION 0 SEED 1", true),
        ("XF.RESERVE k $RATE 100", false),
        ("XF.CLEAR k", false),
        ("XF.ADD k a", true),
        ("XF.MEXISTS k a b", false),
        ("XF.BULKADD k WIDTH 2 abc", false),
        ("XF.LOADCHUNK k 1 data", false),
    ];
    let after = [
        ("XF.INSERT k ITEMS d e f g h i j k l m", true),
        ("XF.ADD k refused", false),
        ("XF.REBUILD k DISTRUST", false),
        ("XF.REBUILD k BEGIN TOKEN 1", true),
        ("XF.REBUILD k ADD 1 a", true),
        ("XF.REBUILD k COMMIT 2", false),
        ("XF.REBUILD k COMMIT 1 FORCE", true),
        ("XF.REBUILD k ABORT", false),
        ("XF.CLEAR k", true),
        ("DEL k", true),
        ("XF.INSERT k EX 500 ITEMS a b", true),
        ("DEL k", true),
    ];
    [&before, own, &after].concat()
}

#[test]
fn only_real_changes_reach_watchers_caches_subscribers_and_the_aof() {
    let server = Server::builder().args("--appendonly yes --notify-keyspace-events Kdg").start();
    let (mut con, mut subscriber) = (server.connect(), server.connect());
    let mut events = subscriber.as_pubsub();
    events.subscribe("__keyspace@0__:k").unwrap();
    let (mut watcher, (sender, pushes)) = (server.connect_resp3(), mpsc::channel());
    watcher.set_push_sender(sender);
    watcher.check("CLIENT TRACKING ON", "OK");

    for family in Family::ALL {
        let client = &mut Client::new(&server, family);
        for (call, is_change) in changes(family) {
            let call = client.expand(call);
            watcher.ask::<Value>(&format!("{family}.EXISTS k a"));
            watcher.check("WATCH k", "OK");
            let logged: u64 = con.info("aof_current_size");
            client.run(&call);

            assert_eq!(con.info::<u64>("aof_current_size") > logged, is_change, "AOF: {call}");
            watcher.check("MULTI", "OK");
            assert_eq!(watcher.run("EXEC") == "nil", is_change, "WATCH: {call}");
            let invalidations = pushes.try_iter().filter(|push| push.kind == PushKind::Invalidate);
            assert_eq!(invalidations.count(), usize::from(is_change), "tracking: {call}");

            con.check("PUBLISH __keyspace@0__:k end", "1");
            let next = || events.get_message().unwrap().get_payload::<String>().unwrap();
            let seen: Vec<_> = std::iter::repeat_with(next).take_while(|e| e != "end").collect();
            let name = call.split(' ').next().unwrap().to_lowercase();
            assert_eq!(seen, Vec::from_iter(is_change.then_some(name)), "events: {call}");
        }
    }
}

#[test]
fn acl_categories_and_key_patterns_apply() {
    if !version().at_least(7, 2) {
        return skip("modules have ACL categories from Redis 7.2");
    }
    with_client(Family::Bloom, |client| {
        let mut allows = |rules: &str, call: &str| {
            client.check(&format!("ACL SETUSER tested reset on ~k {rules}"), "OK");
            let verdict = client.run(&format!("ACL DRYRUN tested {call}"));
            client.check("ACL DELUSER tested", "1");
            verdict == "OK"
        };
        for call in ["BF.EXISTS k a", "CF.GUARD k a", "BF.STATS k", "CF.SCANDUMP k 0"] {
            assert!(allows("+@read", call) && !allows("+@write", call), "{call}");
        }
        for call in ["BF.ADD k a", "CF.COMPACT k", "BF.CLEAR k", "CF.REBUILD k ABORT"] {
            assert!(allows("+@write", call) && !allows("+@read", call), "{call}");
        }
        for call in
            ["BF.RESERVE w 0.01 100", "BF.MADD w a", "CF.RESERVE w 100", "CF.INSERT w ITEMS a"]
        {
            assert!(allows("+@all %W~w", call), "{call}");
        }
        assert!(!allows("+@all %W~w", "BF.EXISTS w a") && !allows("+@all %R~r", "BF.ADD r a"));
        assert!(!allows("+@all", "BF.MERGE k secret"));
        assert!(allows("+@all %R~source", "BF.MERGE k source"));
        if version().at_least(7, 4) || version().is_valkey_at_least(8, 0) {
            assert!(allows("+@bloom", "BF.ADD k a") && !allows("+@bloom", "CF.ADD k a"));
            assert!(allows("+@cuckoo", "CF.ADD k a") && !allows("+@cuckoo", "BF.ADD k a"));
        }
    });
}

#[test]
fn every_command_names_its_keys_and_has_docs() {
    each_family(|client| {
        for call in calls(client.family) {
            let call = client.expand(call);
            let words: Vec<_> = call.split(' ').collect();
            let keys = if words[0] == "BF.MERGE" { &words[1..] } else { &words[1..2] };
            client.check(&format!("COMMAND GETKEYS {call}"), &format!("[{}]", keys.join(", ")));
            if version().at_least(7, 0) {
                let (_, docs): (String, HashMap<String, Value>) =
                    client.ask(&format!("COMMAND DOCS {}", words[0]));
                assert!(docs.contains_key("summary") && docs.contains_key("complexity"), "{call}");
                let is_uncachable =
                    ["INFO", "DEBUG", "STATS", "GUARD", "SCANDUMP"].contains(&&words[0][3..]);
                let info = client.run(&format!("COMMAND INFO {}", words[0]));
                assert_eq!(info.contains("dont_cache"), is_uncachable, "{call}");
                assert!(render(&docs["arguments"]).starts_with("[[name, key, type, key"), "{call}");
            }
        }
    });
}

#[test]
fn resp3_clients_get_booleans_and_maps() {
    if !version().at_least(7, 0) {
        return skip("modules have RESP3 types from Redis 7.0");
    }
    each_family(|client| {
        client.switch_to_resp3();
        client.script(
            "XF.INSERT k SEED 1 ITEMS a => [true]
             XF.MEXISTS k a b => [true, false]
             XF.GUARD k a b => [1, 1]",
        );
        let stats = client.expand("XF.STATS k");
        assert!(client.run(&stats).starts_with("{error_rate: 0.01, "));
    });
}

//! Replicas and replay end up with the primary's bytes, whatever their own settings and limits.

use crate::support::specimens::{self, Specimens};
use crate::support::{Client, assert_replica_and_replay_agree, forward, with_contrary_settings};
use testkit::{Family, Server, Talk, item};

#[test]
fn a_replica_with_other_settings_follows_the_stream_and_a_full_sync() {
    let primary = Server::start();
    let contrary = || with_contrary_settings(Server::builder()).args("--maxmemory 1");
    let streamed = primary.replica_with(contrary());
    let specimens = Specimens::create(&primary);
    let synced = primary.replica_with(contrary());
    for replica in [&streamed, &synced] {
        primary.sync(replica);
        specimens.check(replica);
    }

    specimens.finish(&primary);
    for family in Family::ALL {
        let client = &mut specimens::client(&primary, family);
        client.fill("grown", 3000..20_000);
        client.script(
            r#"MULTI
               XF.ADD transaction a
               XF.REBUILD transaction BEGIN
               EXEC
               EVAL "return redis.call('XF.INSERT', KEYS[1], 'EX', 500, 'ITEMS', 'a')" 1 lua"#,
        );
    }
    for replica in [&streamed, &synced] {
        primary.sync(replica);
        assert_eq!(replica.connect().digest(), primary.connect().digest());
    }
    Client::new(&synced, Family::Bloom).script("BF.ADD grown a => -READONLY");
}

#[test]
fn the_stream_can_be_forwarded_by_an_ordinary_client() {
    let primary = Server::builder().args("--appendonly yes --aof-use-rdb-preamble no").start();
    let specimens = Specimens::create(&primary);
    let mut con = primary.connect();
    let digest = con.digest();
    let log = ["appendonly.aof", "appendonlydir/appendonly.aof.1.incr.aof"]
        .into_iter()
        .find_map(|name| std::fs::read(primary.dir().join(name)).ok())
        .expect("the AOF is where the server puts it");

    con.check("FLUSHALL", "OK");
    forward(&mut con, &log);
    assert_eq!(con.digest(), digest);
    specimens.check(&primary);
}

/// The options that make a filter for 1000 items refuse more, and what the refusal says.
/// The factors ask for about 10 MB, which `maxmemory` lacks, and for more than `bf-max-size`.
const LIMITS: [(&str, &str); 3] =
    [("EXPANSION 0", "full"), ("EXPANSION 5000", "maxmemory"), ("EXPANSION 32768", "bf-max-size")];
const OFFERED: u64 = 1500;

#[test]
fn refusals_part_way_through_a_command_leave_every_copy_the_same() {
    let settings = Server::builder().args("--appendonly yes").module_args("bf-max-size 20mb");
    let mut primary = settings.start();
    let replica = primary.replica();
    let mut con = primary.connect();
    let room = con.info::<u64>("used_memory") + 6_000_000;
    con.check(&format!("CONFIG SET maxmemory {room}"), "OK");

    for family in Family::ALL {
        let client = &mut Client::new(&primary, family);
        for (option, cause) in LIMITS {
            for refuse in [in_the_filter, in_bulk, beside_a_rebuild, in_a_rebuild, while_fed] {
                let key = &client.run("INCR keys");
                client.reserve(key, 1000, option);
                refuse(client, key, cause);
            }
        }
        let key = format!("created-{family}");
        let creation = format!("XF.INSERT {key} CAPACITY 1000000000 ITEMS a => -bf-max-size");
        client.script_changes_nothing(&creation);
    }
    assert_replica_and_replay_agree(&mut primary, &replica, |same| same.module_args(""));
}

fn commit_empty(client: &mut Client, key: &str, capacity: u64) {
    client.script(&format!(
        "XF.REBUILD {key} BEGIN CAPACITY {capacity} SEED 1 TOKEN 1
         XF.REBUILD {key} COMMIT 1 FORCE"
    ));
}

fn overfill(client: &mut Client, key: &str, cause: &str) {
    let reply = client.run_on_items(&format!("XF.INSERT {key} ITEMS"), 0..OFFERED);
    let is_merely_full = client.family == Family::Cuckoo && cause == "full";
    assert!(reply.contains(if is_merely_full { "-1" } else { cause }), "{cause}: {reply}");
    client.assert_finds(key, 0..1000);
}

fn in_the_filter(client: &mut Client, key: &str, cause: &str) {
    commit_empty(client, key, 1000);
    overfill(client, key, cause);
    assert!(!client.run_on_items(&format!("XF.GUARD {key}"), 0..2 * OFFERED).contains('0'));
}

fn in_bulk(client: &mut Client, key: &str, cause: &str) {
    let lines: Vec<_> = (0..OFFERED).map(item).collect();
    let reply = client.run_on_data(&format!("XF.BULKADD {key} LINES"), lines.join("\n"));
    assert!(reply.contains("of 1500 items were taken") && reply.contains(cause), "{reply}");
    client.assert_finds(key, 0..1000);
}

/// The new generation has room, so it must get even the items that the old one refused.
fn beside_a_rebuild(client: &mut Client, key: &str, cause: &str) {
    client.script(&format!("XF.REBUILD {key} BEGIN CAPACITY 5000 TOKEN 2"));
    overfill(client, key, cause);
    client.script(&format!("XF.REBUILD {key} COMMIT 2"));
    client.assert_finds(key, 0..OFFERED);
}

fn in_a_rebuild(client: &mut Client, key: &str, _cause: &str) {
    commit_empty(client, key, 5000);
    client.script(&format!("XF.REBUILD {key} BEGIN CAPACITY 1000 TOKEN 2"));
    client.fill(key, 0..OFFERED);
    client.script(&format!("XF.REBUILD {key} COMMIT 2 => -no rebuild"));
    client.assert_finds(key, 0..OFFERED);
    assert_eq!(client.stat::<String>(key, "guard"), "on");
}

fn while_fed(client: &mut Client, key: &str, cause: &str) {
    client.script(&format!("XF.REBUILD {key} BEGIN CAPACITY 1000 TOKEN 2"));
    let reply = client.run_on_items(&format!("XF.REBUILD {key} ADD 2"), 0..OFFERED);
    assert!(reply.contains("was aborted") && reply.contains(cause), "{reply}");
    client.script(&format!("XF.REBUILD {key} COMMIT 2 => -no rebuild"));
}

/// The seventh item turns a list of hashes into bits, among which it is already a false positive.
#[test]
fn an_add_that_is_not_new_but_changes_the_filter_is_replicated() {
    let mut primary = Server::builder().args("--appendonly yes").start();
    let replica = primary.replica();
    Client::new(&primary, Family::Bloom).script(
        "BF.INSERT live CAPACITY 500 ERROR 0.3 SEED 1 ITEMS a b c d e f
         BF.ADD live 64097 => 0
         BF.REBUILD next BEGIN CAPACITY 500 ERROR 0.3 SEED 1 TOKEN 1
         BF.REBUILD next ADD 1 a b c d e f
         BF.REBUILD next ADD 1 64097 => 0",
    );
    assert_replica_and_replay_agree(&mut primary, &replica, |same| same);
}

#[test]
fn a_refused_bulk_add_is_replicated_in_about_its_own_size() {
    let primary = Server::start();
    let replica = primary.replica();
    let data = "a".repeat(1_000_000) + "bcdefghijklmnop";
    for family in Family::ALL {
        let (client, key) = (&mut Client::new(&primary, family), &family.to_string());
        client.reserve(key, 8, "EXPANSION 0");
        let before: usize = client.info("master_repl_offset");
        let reply = client.run_on_data(&format!("XF.BULKADD {key} WIDTH 1"), &data);
        assert!(reply.contains("items were taken"), "{reply}");
        assert!(client.info::<usize>("master_repl_offset") - before < data.len() * 6 / 5);
    }
    primary.sync(&replica);
    assert_eq!(replica.connect().digest(), primary.connect().digest());
}

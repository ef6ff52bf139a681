//! Rolling upgrades from earlier releases, replicas first, with those releases really running.

use super::{RELEASES, answers, mid_rebuild, raw_lines, released};
use crate::support::Client;
use testkit::{Builder, Family, Server, Talk, module_path};

/// Uses each of the old version's ways to write, on keys whose names end in `round`.
fn write_in_every_way(primary: &Server, round: u64) {
    for family in Family::ALL {
        let client = &mut Client::new(primary, family);
        let key = |name: &str| format!("{family}:{name}{round}");
        let [bare, fixed, raw, guard] = ["bare", "fixed", "raw", "guard"].map(key);
        client.fill(&bare, 0..2000);
        client.fill(&format!("{family}:lasting"), round * 1500..(round + 1) * 1500);
        client.reserve(&fixed, 100, "EXPANSION 0");
        client.run_on_items(&format!("XF.INSERT {fixed} ITEMS"), 0..150);
        let lines = raw_lines(client);
        assert_eq!(client.run_on_data(&format!("XF.BULKADD {raw} {lines}"), b" a \n\n\xff\n"), "3");
        client.script(&format!(
            "XF.REBUILD {guard} BEGIN TOKEN 1
             XF.REBUILD {guard} ADD 1 item:1
             XF.REBUILD {guard} COMMIT 1
             XF.REBUILD {guard} BEGIN TOKEN 3
             XF.REBUILD {guard} ADD 3 item:1 item:4"
        ));
        if round > 0 {
            client.script(&format!("XF.REBUILD {family}:guard{} COMMIT 3", round - 1));
        }
        let chunks = client.dump(&bare);
        client.load(&key("chunks"), &chunks);
        let payload: Vec<u8> = client.ask(&format!("DUMP {bare}"));
        assert_eq!(client.run_on_data(&format!("RESTORE {} 0", key("restored")), payload), "OK");
    }
    let client = &mut Client::new(primary, Family::Cuckoo);
    client.run_on_items(&format!("CF.MDEL CF:bare{round}"), 100..1900);
    client.script(&format!("BF.INSERT BF:window{round} WINDOW 3600 ITEMS item:5 item:6"));
}

#[test]
fn from_0_1_replicas_go_first_then_one_takes_over_and_nothing_is_lost() {
    upgrade_from(RELEASES[0]);
}

#[test]
fn from_0_2_replicas_go_first_then_one_takes_over_and_nothing_is_lost() {
    upgrade_from(RELEASES[1]);
}

fn upgrade_from(release: &str) {
    let Some(released) = released(release) else { return };
    let released = released.args("--repl-backlog-size 16mb");
    let upgraded =
        |settings: Builder| settings.module(module_path()).module_args("bf-failover-grace 0");
    let mut old_primary = released.clone().start();

    // One replica restarts on its own files with the new module, and another is new.
    let mut restarted = old_primary.replica_with(released);
    mid_rebuild::take_trips(&old_primary);
    write_in_every_way(&old_primary, 0);
    old_primary.sync(&restarted);
    let follow_old = format!("--replicaof 127.0.0.1 {}", old_primary.port());
    restarted.restart_with(|settings| upgraded(settings).args(&follow_old));
    old_primary.sync(&restarted);
    let fresh = old_primary.replica();
    mid_rebuild::take_endings(&old_primary);
    write_in_every_way(&old_primary, 1);
    let before = answers(&old_primary);
    for replica in [&restarted, &fresh] {
        old_primary.sync(replica);
        assert_eq!(answers(replica), before);
        assert_eq!(replica.connect().info::<u64>("bf_guards_on"), 0);
    }

    old_primary.stop();
    restarted.connect().check("REPLICAOF NO ONE", "OK");
    assert_eq!(answers(&restarted), before);
    let follow_new = format!("replicaof 127.0.0.1 {}", restarted.port());
    old_primary.restart_with(|settings| upgraded(settings).args(&format!("--{follow_new}")));
    fresh.connect().check(&follow_new, "OK");
    [&old_primary, &fresh].into_iter().for_each(|replica| restarted.sync(replica));
    for family in Family::ALL {
        let client = &mut Client::new(&restarted, family);
        client.fill(&format!("{family}:lasting"), 3000..8000);
        client.assert_finds(&format!("{family}:lasting"), 0..8000);
        client.script(&format!(
            "XF.GUARD {family}:guard0 item:4 absent => [1, 1]
             XF.REBUILD {family}:guard1 COMMIT 3 => -no rebuild
             XF.REBUILD {family}:guard1 BEGIN TOKEN 4 LAG 3600000
             XF.REBUILD {family}:guard1 ADD 4 item:4
             XF.REBUILD {family}:guard1 COMMIT 4"
        ));
    }
    let con = &mut restarted.connect();
    con.check("BF.REBUILD BF:bare0 DISTRUST", "OK");
    // Which dead rebuilds a node has depends on whether it read the old stream or an old snapshot.
    for key in con.ask::<Vec<String>>("KEYS *") {
        con.run(&format!("{}.REBUILD {key} ABORT", &key[..2]));
    }
    con.check("BF.REBUILD BF:guard1 FRESH 0 0", "OK");
    for replica in [&old_primary, &fresh] {
        restarted.sync(replica);
        replica.connect().check("TYPE BF:bare0", "MBbloom--");
        replica.connect().check("BF.GUARD BF:guard1 item:4 absent", "[1, 0]");
        for key in con.ask::<Vec<String>>("KEYS *") {
            let line = format!("DEBUG DIGEST-VALUE {key}");
            assert_eq!(con.run(&line), replica.connect().run(&line), "{key}");
        }
    }
}

#[test]
fn their_dump_payloads_restore_whole_but_do_not_guard() {
    for released in RELEASES.into_iter().filter_map(released) {
        let (old, new) = (released.start(), Server::start());
        write_in_every_way(&old, 0);
        let (from, to) = (&mut old.connect(), &mut Client::new(&new, Family::Bloom));
        for key in from.ask::<Vec<String>>("KEYS *") {
            let payload: Vec<u8> = from.ask(&format!("DUMP {key}"));
            assert_eq!(to.run_on_data(&format!("RESTORE {key} 0"), payload), "OK", "{key}");
        }
        assert_eq!(answers(&old), answers(&new));
        to.script(
            "BF.GUARD BF:guard0 absent => [1] \n BF.REBUILD BF:guard0 COMMIT 3 => -no rebuild",
        );
        assert_eq!(to.stat::<String>("BF:guard0", "guard_reason"), "copied");
    }
}

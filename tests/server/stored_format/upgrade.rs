//! A rolling upgrade from version 0.1.0, replicas first, with that version really running.

use crate::support::Client;
use testkit::{Builder, Family, Server, Talk, item, module_path, skip};

fn released() -> Option<Builder> {
    let builder =
        std::env::var_os("IRONBLOOM_FORMAT_1_SO").map(|path| Server::builder().module(path));
    if builder.is_none() {
        skip("needs IRONBLOOM_FORMAT_1_SO, which `make test` builds");
    }
    builder.map(|builder| builder.args("--repl-backlog-size 16mb"))
}

/// Uses each of the old version's ways to write, on keys whose names end in `round`.
fn write_as_version_1(primary: &Server, round: u64) {
    for family in Family::ALL {
        let client = &mut Client::new(primary, family);
        let key = |name: &str| format!("{family}:{name}{round}");
        let [bare, fixed, raw, guard, built, moved, copy] =
            ["bare", "fixed", "raw", "guard", "built", "moved", "copy"].map(key);
        client.fill(&bare, 0..2000);
        client.fill(&format!("{family}:lasting"), round * 1500..(round + 1) * 1500);
        client.reserve(&fixed, 100, "EXPANSION 0");
        client.run_on_items(&format!("XF.INSERT {fixed} ITEMS"), 0..150);
        assert_eq!(client.run_on_data(&format!("XF.BULKADD {raw} LINES"), b" a \n\n\xff\n"), "3");
        client.script(&format!(
            "XF.REBUILD {guard} BEGIN TOKEN 1
             XF.REBUILD {guard} ADD 1 item:1
             XF.REBUILD {guard} COMMIT 1
             XF.REBUILD {built} BEGIN TOKEN 2
             XF.REBUILD {built} ADD 2 item:2
             COPY {built} {copy}
             RENAME {built} {moved}
             XF.ADD {moved} item:3
             XF.REBUILD {moved} COMMIT 2
             XF.REBUILD {copy} COMMIT 2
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

/// Every key with its count and its every answer, false positives included.
fn answers(server: &Server) -> Vec<(String, String, String)> {
    let mut probes: Vec<u8> =
        (0..8000).flat_map(|number| (item(number) + "\n").into_bytes()).collect();
    probes.extend(b" a \n\n\xff\na\n");
    let con = &mut server.connect();
    let format = if con.run("MODULE LIST").contains("ver, 100") { "LINES" } else { "LINES RAW" };
    let mut keys: Vec<String> = con.ask("KEYS *");
    keys.sort();
    let describe = |key: String| {
        let count = con.run(&format!("{}.CARD {key}", &key[..2]));
        let mut lookup = testkit::command(&format!("{}.BULKEXISTS {key} {format}", &key[..2]));
        (key, count, lookup.arg(&probes).query(con).unwrap())
    };
    keys.into_iter().map(describe).collect()
}

#[track_caller]
fn assert_follows(primary: &Server, replica: &Server) {
    primary.sync(replica);
    let (expected, found) = (answers(primary), answers(replica));
    assert_eq!(expected.len(), found.len());
    expected
        .iter()
        .zip(found)
        .for_each(|(expected, found)| assert!(*expected == found, "{} differs", found.0));
}

#[test]
fn replicas_go_first_then_one_takes_over_and_nothing_is_lost() {
    let Some(released) = released() else { return };
    let upgraded =
        |settings: Builder| settings.module(module_path()).module_args("bf-failover-grace 0");
    let mut old_primary = released.clone().start();
    write_as_version_1(&old_primary, 0);

    // One replica restarts on its own files with the new module, and another is new.
    let mut restarted = old_primary.replica_with(released);
    let follow_old = format!("--replicaof 127.0.0.1 {}", old_primary.port());
    restarted.restart_with(|settings| upgraded(settings).args(&follow_old));
    let fresh = old_primary.replica();
    write_as_version_1(&old_primary, 1);
    for replica in [&restarted, &fresh] {
        assert_follows(&old_primary, replica);
        for family in Family::ALL {
            replica
                .connect()
                .check(&format!("{family}.GUARD {family}:guard0 item:4 absent"), "[1, 0]");
        }
    }

    let before = answers(&old_primary);
    old_primary.stop();
    restarted.connect().check("REPLICAOF NO ONE", "OK");
    assert!(answers(&restarted) == before);
    let follow_new = format!("replicaof 127.0.0.1 {}", restarted.port());
    old_primary.restart_with(|settings| upgraded(settings).args(&format!("--{follow_new}")));
    fresh.connect().check(&follow_new, "OK");
    for family in Family::ALL {
        let client = &mut Client::new(&restarted, family);
        client.fill(&format!("{family}:lasting"), 3000..8000);
        client.assert_finds(&format!("{family}:lasting"), 0..8000);
        client.script(&format!(
            "XF.GUARD {family}:guard0 absent => [1]
             XF.REBUILD {family}:guard1 COMMIT 3 => -no rebuild
             XF.REBUILD {family}:bare0 DISTRUST"
        ));
    }
    for replica in [&old_primary, &fresh] {
        assert_follows(&restarted, replica);
        replica.connect().check("TYPE BF:bare0", "MBbloom--");
        // Version 0.1.0 stored that its moved rebuilds guard, so their guards end for another
        // reason in a node that starts from its snapshot than in one that followed its stream.
        for key in restarted.connect().ask::<Vec<String>>("KEYS *") {
            let ask = |line: &str| [&restarted, replica].map(|server| server.connect().run(line));
            if key.contains("moved") || key.contains("copy") {
                assert_eq!(ask(&format!("{}.GUARD {key} absent", &key[..2])), ["[1]"; 2]);
            } else {
                let [expected, found] = ask(&format!("DEBUG DIGEST-VALUE {key}"));
                assert_eq!(expected, found, "{key}");
            }
        }
    }
}

#[test]
fn its_dump_payloads_restore_whole_but_do_not_guard() {
    let Some(released) = released() else { return };
    let (old, new) = (released.start(), Server::start());
    write_as_version_1(&old, 0);
    let (from, to) = (&mut old.connect(), &mut Client::new(&new, Family::Bloom));
    for key in from.ask::<Vec<String>>("KEYS *") {
        let payload: Vec<u8> = from.ask(&format!("DUMP {key}"));
        assert_eq!(to.run_on_data(&format!("RESTORE {key} 0"), payload), "OK", "{key}");
    }
    assert!(answers(&old) == answers(&new));
    to.script(
        "BF.GUARD BF:guard0 absent => [1]
         BF.REBUILD BF:guard0 COMMIT 3 => OK
         BF.EXISTS BF:guard0 item:4 => 1
         BF.GUARD BF:guard0 absent => [1]",
    );
    assert_eq!(to.stat::<String>("BF:guard0", "guard_reason"), "upgrade");
}

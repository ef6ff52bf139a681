//! A guard vouches only for the key that its adds were sent to.

use super::{assert_off, assert_on, guard_and_rebuild};
use crate::support::{Client, assert_replica_and_replay_agree, specimens};
use testkit::{Family, Server, Talk};

#[track_caller]
fn assert_whole_but_no_guard(client: &mut Client, key: &str, reason: &str) {
    client.script(&format!(
        "XF.MEXISTS {key} a b z => [1, 1, 0]
         XF.GUARD {key} z => [1]
         XF.REBUILD {key} COMMIT 2 => -no rebuild"
    ));
    assert_eq!(client.stat::<String>(key, "guard_reason"), reason);
}

#[test]
fn no_copy_guards_on_any_server_and_the_original_goes_on() {
    let mut primary = Server::builder().args("--appendonly yes").start();
    let replica = primary.replica();
    guard_and_rebuild(&primary);
    for family in Family::ALL {
        let client = &mut specimens::client(&primary, family);
        client.script(
            "COPY k copied \n EXPIRE k 5000 \n PERSIST k \n RENAME k k \n RENAMENX k copied => 0",
        );
        let (payload, chunks) = (client.ask::<Vec<u8>>("DUMP k"), client.dump("k"));
        assert_eq!(client.run_on_data("RESTORE restored 0", payload), "OK");
        client.load("loaded", &chunks);
        for key in ["copied", "restored", "loaded"] {
            assert_whole_but_no_guard(client, key, "copied");
        }
    }
    assert_on(&primary);
    assert_replica_and_replay_agree(&mut primary, &replica, |same| same);
}

#[test]
fn a_key_that_was_away_has_missed_adds() {
    let mut primary = Server::builder().args("--appendonly yes").start();
    let replica = primary.replica();
    for trip in [
        "RENAME k away \n RENAME away k",
        "MOVE k 5 \n SELECT 5 \n MOVE k $DB",
        "SWAPDB $DB 5 \n SWAPDB $DB 5",
    ] {
        guard_and_rebuild(&primary);
        for family in Family::ALL {
            specimens::client(&primary, family)
                .script(&trip.replace("$DB", &(family as u8).to_string()));
        }
        assert_off(&primary, "moved");
    }
    assert_replica_and_replay_agree(&mut primary, &replica, |same| same);
}

#[test]
fn a_rewritten_aof_that_a_client_sends_does_not_guard() {
    let source = Server::builder().args("--appendonly yes --aof-use-rdb-preamble no").start();
    guard_and_rebuild(&source);
    source.connect().rewrite_aof();
    let log = ["appendonly.aof", "appendonlydir/appendonly.aof.2.base.aof"]
        .into_iter()
        .find_map(|name| std::fs::read(source.dir().join(name)).ok());

    let target = Server::start();
    let replica = target.replica();
    crate::support::forward(
        &mut target.connect(),
        &log.expect("the AOF is where the server puts it"),
    );
    assert_off(&target, "copied");
    for family in Family::ALL {
        // What would follow in the log. Its items must arrive, and prove nothing.
        specimens::client(&target, family).script(
            "XF.REBUILD k ADD 2 c => 1
             XF.REBUILD k COMMIT 2 FORCE AT 1700000000000 => OK
             XF.MEXISTS k c z => [1, 0]
             XF.GUARD k z => [1]
             XF.REBUILD k BEGIN TOKEN 3 AT 1700000000000
             XF.REBUILD k COMMIT 3 FORCE => OK
             XF.GUARD k z => [1]",
        );
    }
    target.sync(&replica);
    assert_eq!(replica.connect().digest(), target.connect().digest());
}

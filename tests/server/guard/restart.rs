//! Nothing that a server loads guards.

use super::{assert_off, assert_on, bloom, guard_and_rebuild};
use crate::support::assert_replica_and_replay_agree;
use testkit::{Server, Talk, command, wait_until};

#[test]
fn every_start_keeps_the_data_and_costs_one_rebuild() {
    let aof = "--appendonly yes --appendfsync always";
    for args in ["", aof, &format!("{aof} --aof-use-rdb-preamble no")] {
        let mut server = Server::builder().args(args).start();
        for end in [Server::stop, Server::kill] {
            guard_and_rebuild(&server);
            assert_on(&server);
            server.connect().check("SAVE", "OK");
            let digest = server.connect().digest();
            end(&mut server);
            server.resume();
            assert_off(&server, "restart");
            assert_eq!(server.connect().digest(), digest);
            server.connect().rewrite_aof();
        }
    }
}

#[test]
fn a_clean_stop_does_not_vouch_for_an_old_snapshot() {
    let mut server = Server::builder()
        .args(if testkit::version().at_least(7, 0) { "--enable-protected-configs yes" } else { "" })
        .start();
    guard_and_rebuild(&server);
    let client = &mut bloom(&server);
    client.script("SAVE \n BF.ADD k late \n CONFIG SET dbfilename other.rdb \n BGSAVE");
    wait_until("the save is done", || client.info::<u64>("rdb_bgsave_in_progress") == 0);
    client.script("CONFIG SET dbfilename dump.rdb");
    assert!(command("SHUTDOWN").exec(&mut server.connect()).is_err());
    server.wait_for_exit();
    server.resume();
    bloom(&server).script("BF.EXISTS k late => 0 \n BF.GUARD k late => [1]");
}

#[test]
fn a_dead_rebuild_takes_adds_on_every_node_until_a_merge_or_a_new_one_drops_it() {
    let mut primary =
        Server::builder().args("--appendonly yes").module_args("bf-failover-grace 0").start();
    let replica = primary.replica();
    let client = &mut bloom(&primary);
    client.reserve("other", 100, "");
    client.reserve("k", 100, "");
    client.script(
        "BF.ADD other merged
         BF.REBUILD k BEGIN TOKEN 1
         COPY k copy
         BF.MERGE k other => -being rebuilt
         BF.DISTRUST
         BF.ADD k added
         BF.ADD copy added",
    );
    assert_eq!(
        ["rebuild", "rebuild_items"].map(|it| client.stat::<String>("k", it)),
        ["dead", "1"]
    );
    client.script(
        "BF.MERGE k other => OK
         BF.REBUILD k COMMIT 1 FORCE AT 1700000000000 => -no rebuild
         BF.MEXISTS k added merged => [1, 1]
         BF.REBUILD copy BEGIN TOKEN 2 => 2",
    );
    assert_replica_and_replay_agree(&mut primary, &replica, |same| same);
}

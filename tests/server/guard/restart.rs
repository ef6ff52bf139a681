//! Guards survive a clean restart, and no other.

use std::fs;

use super::{assert_off, assert_on, guard_and_rebuild, warm_up};
use crate::support::{Client, assert_replica_and_replay_agree, specimens};
use testkit::{Family, Server, Talk, command};

const PERSISTENCE: [&str; 3] = [
    "",
    "--appendonly yes --appendfsync always",
    "--appendonly yes --appendfsync always --aof-use-rdb-preamble no",
];

fn shut_down_without_saving(server: &mut Server) {
    assert!(command("SHUTDOWN NOSAVE").exec(&mut server.connect()).is_err());
    server.wait_for_exit();
}

#[test]
fn clean_restarts_keep_guards_and_rebuilds_and_the_next_crash_ends_them() {
    for args in PERSISTENCE {
        let mut server = Server::builder().args(args).start();
        guard_and_rebuild(&server);
        server.restart();
        assert_on(&server);
        server.connect().rewrite_aof();
        server.restart();
        assert_on(&server);

        // The files are still those of a clean shutdown, but that has vouched for one start only.
        server.kill();
        server.resume();
        assert_off(&server, "restart");
        assert_eq!(
            server.log().matches("all guards are off (restart): 2 guards and 2 rebuilds").count(),
            1
        );
        server.restart();
        assert_off(&server, "restart");
    }
}

#[test]
fn an_aof_needs_no_snapshot_for_a_clean_shutdown_but_a_snapshot_must_be_the_last() {
    for (args, is_clean) in [("--appendonly yes", true), ("", false)] {
        let mut server = Server::builder().args(args).start();
        guard_and_rebuild(&server);
        Client::new(&server, Family::Bloom).script("SAVE \n BF.ADD k late");
        shut_down_without_saving(&mut server);
        server.resume();
        if is_clean { assert_on(&server) } else { assert_off(&server, "restart") }
    }
}

#[test]
fn an_older_backup_does_not_guard_whenever_it_is_put_in_place() {
    for while_running in [false, true] {
        let mut server = Server::start();
        guard_and_rebuild(&server);
        let (con, file) = (&mut server.connect(), server.dir().join("dump.rdb"));
        con.check("SAVE", "OK");
        let backup = fs::read(&file).unwrap();
        con.check("BF.ADD k late", "1");
        con.check("SAVE", "OK");
        if !while_running {
            server.stop();
        }
        fs::write(&file, backup).unwrap();
        if while_running {
            shut_down_without_saving(&mut server);
        }
        server.resume();
        assert_off(&server, "restart");
    }
}

#[test]
fn reloading_keeps_guards_only_if_the_file_is_current() {
    let server = Server::start();
    guard_and_rebuild(&server);
    let con = &mut server.connect();
    con.check("DEBUG RELOAD", "OK");
    assert_on(&server);
    con.check("BF.ADD k late", "1");
    con.check("DEBUG RELOAD NOSAVE", "OK");
    assert_off(&server, "restart");
}

#[test]
fn after_a_crash_the_replica_and_the_aof_agree_and_a_new_guard_lasts() {
    let mut primary = Server::builder().args("--appendonly yes --appendfsync always").start();
    let replica = primary.replica();
    guard_and_rebuild(&primary);
    primary.kill();
    primary.resume();
    // The same token again, which the AOF's replay must not take for the lost rebuild.
    let client = &mut specimens::client(&primary, Family::Cuckoo);
    client.script("CF.ADD k c \n CF.REBUILD k COMMIT 2 => -no rebuild");
    warm_up(client);
    assert_replica_and_replay_agree(&mut primary, &replica, |same| same);
    primary.sync(&replica);
    for server in [&primary, &replica] {
        let [bloom, cuckoo] = &mut Family::ALL.map(|family| specimens::client(server, family));
        testkit::wait_until("the new guard answers", || cuckoo.run("CF.GUARD k a z") == "[1, 0]");
        assert_eq!(bloom.stat::<String>("k", "guard_reason"), "restart");
    }
}

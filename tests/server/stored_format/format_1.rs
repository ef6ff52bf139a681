//! What version 0.1.0 wrote. Its `commands.aof` shows how each key was made.

use super::{Fixtures, unguarded};
use testkit::{Server, Talk};

const FIXTURES: Fixtures = Fixtures("format-1");

#[test]
fn it_opens_from_an_rdb_a_rewritten_aof_and_a_command_log() {
    FIXTURES.assert_files_open_whole();
}

#[test]
fn it_opens_from_chunks() {
    let server = Server::start();
    FIXTURES.load_chunks(&mut server.connect());
    FIXTURES.assert_answers(&mut server.connect(), unguarded);
}

#[test]
fn its_half_loaded_keys_still_take_their_chunks_after_being_saved_in_todays_format() {
    for args in ["", "--appendonly yes --aof-use-rdb-preamble no"] {
        let mut server = Server::builder().args(args).start();
        FIXTURES.load_chunks(&mut server.connect());
        server.connect().rewrite_aof();
        server.restart();
        FIXTURES.assert_answers(&mut server.connect(), unguarded);
    }
}

/// Replicas of version 0.1.0 rely on this.
#[test]
fn its_commands_still_give_the_bytes_that_it_saved() {
    let servers = ["commands.aof", "dump.rdb"].map(|file| FIXTURES.server_from(file).start());
    // Its files do not say what a filter held when its rebuild began.
    for key in FIXTURES.chunks().keys().filter(|key| !key.ends_with("rebuilding")) {
        let digest = |server: &Server| server.connect().run(&format!("DEBUG DIGEST-VALUE {key}"));
        assert_eq!(digest(&servers[0]), digest(&servers[1]), "{key}");
    }
}

#[test]
fn its_keys_take_the_new_type_name_with_their_first_write() {
    let server = FIXTURES.server_from("dump.rdb").start();
    let con = &mut server.connect();
    for (family, old, new) in [("BF", "ironbloom", "MBbloom--"), ("CF", "ironbl-CF", "MBbloomCF")] {
        con.check(&format!("TYPE {family}:grown"), old);
        con.check(&format!("{family}.REBUILD {family}:grown DISTRUST"), "OK");
        con.check(&format!("TYPE {family}:grown"), new);
        assert!(con.ask::<i64>(&format!("TTL {family}:grown")) > 0);
    }
}

//! With `appendfsync always`, `kill -9` loses no add that was answered.

use super::writer::Writer;
use testkit::{Server, Talk, skip, version};

/// Runs `prepare` while a writer works, kills the server, and checks what it recovers.
fn survives_kill(args: &str, prepare: impl FnOnce(&Server, &Writer)) {
    let durable = Server::builder().args("--appendonly yes --appendfsync always");
    let mut server = durable.args(args).start();
    let writer = Writer::to(&server);
    prepare(&server, &writer);
    server.kill();
    server.resume();
    writer.finish(&mut server.connect());
}

/// Starts a background job that is too slow to end before the kill.
fn hold_open(start: &str, progress_field: &str) -> impl FnOnce(&Server, &Writer) {
    move |server, writer| {
        let mut con = server.connect();
        con.check("CONFIG SET rdb-key-save-delay 600000000", "OK");
        con.ask::<()>(start);
        writer.make_progress();
        assert_eq!(con.info::<u8>(progress_field), 1);
    }
}

fn finish_rewrite(server: &Server, writer: &Writer) {
    server.connect().rewrite_aof();
    writer.make_progress();
}

#[test]
fn kill_during_writes() {
    survives_kill("", |_, writer| writer.make_progress());
}

#[test]
fn kill_during_a_background_save() {
    survives_kill("", hold_open("BGSAVE", "rdb_bgsave_in_progress"));
}

#[test]
fn kill_during_a_rewrite_to_rdb() {
    survives_kill("", hold_open("BGREWRITEAOF", "aof_rewrite_in_progress"));
}

#[test]
fn kill_during_a_rewrite_to_commands() {
    if !version().at_least(7, 0) {
        return skip("this server cannot slow such a rewrite down");
    }
    let hold_rewrite = hold_open("BGREWRITEAOF", "aof_rewrite_in_progress");
    survives_kill("--aof-use-rdb-preamble no", hold_rewrite);
}

#[test]
fn kill_after_a_rewrite_to_rdb() {
    survives_kill("", finish_rewrite);
}

#[test]
fn kill_after_a_rewrite_to_commands() {
    survives_kill("--aof-use-rdb-preamble no", finish_rewrite);
}

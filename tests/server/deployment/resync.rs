//! A replica that joins or rejoins while a writer works ends up identical to its primary.

use super::writer::Writer;
use testkit::{Server, Talk, wait_until};

fn assert_converges(primary: &Server, replica: &Server, writer: Writer) {
    writer.finish(&mut primary.connect());
    primary.sync(replica);
    assert_eq!(replica.connect().digest(), primary.connect().digest());
}

/// Returns the replica's log.
fn full_resync(primary_args: &str, replica_args: &str) -> String {
    let primary = Server::builder().args(primary_args).start();
    let writer = Writer::to(&primary);
    let replica = primary.replica_with(Server::builder().args(replica_args));
    assert_converges(&primary, &replica, writer);
    assert_eq!(primary.connect().info::<u8>("sync_full"), 1);
    replica.log()
}

#[test]
fn full_resync_through_disk() {
    let log = full_resync("--repl-diskless-sync no", "--repl-diskless-load disabled");
    assert!(log.contains("to disk"), "{log}");
}

#[test]
fn full_resync_without_disk() {
    let log = full_resync("--repl-diskless-sync yes", "--repl-diskless-load swapdb");
    assert!(log.contains("to parser"), "the replica fell back to its disk:\n{log}");
}

#[test]
fn partial_resync_after_a_broken_link() {
    let primary = Server::builder().args("--repl-backlog-size 64mb").start();
    let replica = primary.replica();
    let writer = Writer::to(&primary);
    let mut con = primary.connect();

    // A wrong password keeps the link down while the writer opens a gap.
    replica.connect().check("CONFIG SET masterauth wrong", "OK");
    con.check("CLIENT KILL TYPE replica", "1");
    writer.make_progress();
    replica.connect().check("CONFIG SET masterauth ''", "OK");
    wait_until("the replica resumes", || con.info::<u8>("sync_partial_ok") == 1);

    assert_converges(&primary, &replica, writer);
    assert_eq!(con.info::<u8>("sync_full"), 1);
}

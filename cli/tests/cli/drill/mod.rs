//! The failover drill: whatever happens to the server, no guard rejects a committed row, and each
//! comes back. Writers and readers run throughout, over a real PostgreSQL.
//!
//! In these scenes the application adds its ids. Each has guards of both families, under two keepers
//! and under a plain loop. In those of `followed`, the writers know nothing of Redis.

mod application;
mod followed;
mod route;
mod watchers;

use std::fs;

use redis::Value;

use self::application::Drill;
use self::route::{Route, SERVICE};
use testkit::cluster::Cluster;
use testkit::{Builder, Server, Talk, command, render, wait_until};

/// A primary that is dead takes no more writes, so these scenes need not sit out the full grace.
fn with_short_grace() -> Builder {
    Server::builder().module_args("bf-failover-grace 2")
}

fn start_sentinel(primary: &Server) -> Server {
    let config = format!("sentinel monitor {SERVICE} 127.0.0.1 {} 1\n", primary.port());
    let sentinel = Server::builder().sentinel(&config).start();
    let mut con = sentinel.connect();
    wait_until("Sentinel knows the replica", || {
        con.run(&format!("SENTINEL REPLICAS {SERVICE}")).contains("master-link-status, ok")
    });
    sentinel
}

/// Sentinel closes a server's connections when it changes its role, so asking may fail.
#[track_caller]
fn wait_for_role(server: &Server, role: &str) {
    wait_until(&format!("the server is a {role}"), || {
        let reply = command("ROLE").query::<Vec<Value>>(&mut server.connect());
        reply.is_ok_and(|reply| render(&reply[0]) == role)
    });
}

/// From now on the replica misses every add, so that a failover is sure to lose some.
fn cut_off(replica: &Server, primary: &Server) {
    replica.connect().check("CONFIG SET masterauth wrong", "OK");
    primary.connect().check("CLIENT KILL TYPE replica", "1");
}

/// With default settings, since the old primary goes on taking adds for over ten seconds.
#[test]
fn a_planned_failover_in_mid_rebuild() {
    let primary = Server::start();
    let replica = primary.replica();
    let sentinel = start_sentinel(&primary);
    let drill = Drill::start(Route::Sentinel(sentinel.url()), 20);

    let stalled = drill.stall_rebuilds();
    primary.sync(&replica);
    sentinel.connect().check(&format!("SENTINEL FAILOVER {SERVICE}"), "OK");
    wait_for_role(&replica, "master");
    drill.make_progress();
    drop(stalled);
    wait_for_role(&primary, "slave");
    drill.recover();
}

#[test]
fn a_killed_primary_whose_replica_is_behind() {
    let mut primary = with_short_grace().start();
    let replica = primary.replica_with(with_short_grace());
    let sentinel = start_sentinel(&primary);
    let drill = Drill::start(Route::Sentinel(sentinel.url()), 20);

    cut_off(&replica, &primary);
    drill.make_progress();
    primary.kill();
    // Lowered only now, so that a busy machine causes no failover of its own.
    let timeouts = "down-after-milliseconds 2000 failover-timeout 5000";
    sentinel.connect().check(&format!("SENTINEL SET {SERVICE} {timeouts}"), "OK");
    wait_for_role(&replica, "master");
    drill.recover();
}

#[test]
fn a_cluster_failover() {
    let mut cluster = Cluster::start();
    let (_, primary) = cluster.locate(application::HASH_TAG);
    let replica = cluster.add_replica(primary);
    let drill = Drill::start(Route::Cluster(cluster.nodes.iter().map(Server::url).collect()), 2);

    cut_off(&cluster.nodes[replica], &cluster.nodes[primary]);
    drill.make_progress();
    cluster.nodes[primary].kill();
    wait_for_role(&cluster.nodes[replica], "master");
    drill.recover();
}

#[test]
fn a_crash_and_then_an_older_backup() {
    let mut server = Server::start();
    let drill = Drill::start(Route::Direct(server.url()), 2);
    let snapshot = server.dir().join("dump.rdb");

    server.connect().check("SAVE", "OK");
    drill.make_progress();
    server.kill();
    server.resume();
    drill.recover();

    // The backup is that of a clean shutdown, and so is the stop before it is put back.
    server.stop();
    let backup = fs::read(&snapshot).expect("the server has saved");
    server.resume();
    drill.recover();
    server.stop();
    fs::write(&snapshot, backup).expect("the data directory is writable");
    server.resume();
    drill.recover();
}

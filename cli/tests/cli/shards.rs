//! Cluster, and sets that are spread over several keys.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;

use rustix::process::Signal;

use crate::backup::assert_saves_while_busy;
use crate::monitoring::listed;
use crate::tool::{GATE, Tool, family_option, lines, stat, wait_for_stat};
use testkit::cluster::{Cluster, is_healthy};
use testkit::{Family, Server, Talk, item, wait_until};

const SHARDS: u32 = 16;

/// The recipe of the manual, as an application follows it.
fn assert_spread(con: &mut impl Talk, family: Family, name: &str, items: u64) {
    for shard in 0..SHARDS {
        let belongs = |&number: &u64| crc32fast::hash(item(number).as_bytes()) % SHARDS == shard;
        let key = format!("{name}:{shard}");
        con.assert_holds(family, &key, (0..items).filter(belongs));
        assert_eq!(
            stat(con, family, &key, "items"),
            (0..items).filter(belongs).count().to_string()
        );
        assert_eq!(stat(con, family, &key, "layers"), "1");
    }
}

#[test]
fn every_command_works_on_shards_in_a_cluster() {
    let cluster = Cluster::start();
    let (tool, mut con) = (Tool::on(&cluster.nodes[0]), cluster.connect());
    tool.write("ids", lines(0..30_000));
    let mut keepers = Vec::new();
    for family in Family::ALL {
        let options = format!("--shards {SHARDS} --error-rate 1e-11 {}", family_option(family));
        tool.run(&format!("load {family}set ids {options}")).succeeds("loaded 30000 items");
        assert_spread(&mut con, family, &format!("{family}set"), 30_000);

        let keeper = tool.start(&format!("keep {family} --frozen --command 'cat ids' {options}"));
        keeper.wait_for(": the guard is on");
        keepers.push(keeper);
        assert_spread(&mut con, family, &family.to_string(), 30_000);
        let check = tool.pipe(lines(0..30_001), &format!("check {family} --shards {SHARDS}"));
        assert_eq!(check.exits(3, "1 of 30001"), lines(30_000..30_001));

        tool.run(&format!("save {family} backup --shards {SHARDS}")).succeeds("");
        assert!(tool.read("backup.15").starts_with(b"IRONBLM1"));
        tool.run(&format!("restore {family}copy backup --shards {SHARDS}")).succeeds("");
        assert_spread(&mut con, family, &format!("{family}copy"), 30_000);
    }
    assert_eq!(listed(&tool, "").len(), 6 * SHARDS as usize);
    let page = tool.run(&format!("metrics BF --shards {SHARDS}")).succeeds("");
    assert_eq!(page.matches("\nironbloom_filters{node=").count(), 3);
    wait_until("the last shard is reported on", || {
        let page = tool.run(&format!("metrics BF --shards {SHARDS}")).succeeds("");
        page.contains("ironbloom_filter_guard_on{key=\"BF:15\"} 1")
    });

    // No hash tag can put another key in the slot of this one.
    con.check(&Family::Cuckoo.reserve("odd}key", 3_000_000), "OK");
    con.add_all(Family::Cuckoo, "odd}key", 0..10_000);
    assert_saves_while_busy(&tool, || cluster.connect(), "odd}key");
    assert_eq!(listed(&tool, "odd*").len(), 2);
}

#[test]
fn a_command_follows_a_slot_that_has_moved() {
    let cluster = Cluster::start();
    let tool = Tool::on(&cluster.nodes[0]);
    tool.write("ids", lines(0..50_000));
    tool.run("load key ids").succeeds("");
    let source = format!("echo started >&2; {GATE}; cat ids");
    let check = tool.start(&format!("check key --command '{source}'"));
    check.wait_for("started");
    cluster.migrate_slot("key", || ());
    tool.write("open", "");
    check.finish().succeeds("0 of 50000 items are absent");
}

#[test]
fn shards_are_judged_and_aborted_together() {
    let server = Server::start();
    let (tool, mut con) = (Tool::on(&server), server.connect());
    // Most shards of so small a set are empty, and they guard all the same.
    tool.pipe("a\nb\n", "rebuild few --frozen --shards 8").succeeds("from 2 items");
    assert_eq!(con.info::<u32>("bf_guards_on"), 8);
    tool.pipe(lines(0..1000), "rebuild key --frozen --shards 8").succeeds("");

    let before = con.digest();
    tool.pipe(lines(0..200), "rebuild key --frozen --shards 8").fails("the source has 200 items");
    let rebuild = tool.start(&format!(
        "rebuild key --fence true --shards 8 --command 'echo started >&2; {GATE}'"
    ));
    rebuild.wait_for("started");
    assert_eq!(con.info::<u32>("bf_rebuilds_running"), 8);
    rebuild.signal(Signal::INT).exits(130, "");
    assert_eq!(con.digest(), before);

    con.ask::<String>("BF.REBUILD key:5 BEGIN");
    tool.pipe(lines(0..1000), "rebuild key --frozen --shards 8").fails("already in progress");
    assert_eq!(con.info::<u32>("bf_rebuilds_running"), 1);
    tool.pipe("a", "check key --shards 9").fails("there is no filter key:8");
}

#[test]
fn every_command_refuses_another_number_of_shards() {
    let server = Server::start();
    let (tool, mut con) = (Tool::on(&server), server.connect());
    tool.write("ids", lines(0..1000));
    tool.run("load key ids --shards 4").succeeds("");
    tool.run("save key backup --shards 4").succeeds("");
    let before = con.digest();
    for (shards, cause) in [(3, "has more shards than --shards 3"), (5, "the set has 4 shards")] {
        for line in [
            "load key ids",
            "rebuild key ids --frozen",
            "check key ids",
            "save key other",
            "restore key backup --replace",
            "metrics key",
        ] {
            tool.run(&format!("{line} --shards {shards}")).fails(cause);
        }
        tool.start(&format!("keep key ids --frozen --shards {shards}")).wait_for(cause);
    }
    tool.run("restore new backup --shards 3").fails("has more shards");
    assert_eq!(con.digest(), before);

    let keeper = tool.start("keep key ids --frozen --shards 4");
    keeper.wait_for("the guard is on");
    let mut loss = redis::pipe();
    loss.atomic().del("key:3").cmd("BF.DISTRUST").exec(&mut con).expect("the transaction succeeds");
    wait_for_stat(&server, Family::Bloom, "key:3", "guard", "on");
    // The application has moved to five shards.
    con.check("BF.ADD key:4 item", "1");
    wait_for_stat(&server, Family::Bloom, "key:0", "guard", "lagging");
}

/// Passes a client's bytes on, and closes the connection in place of the reply to the first command
/// that holds `word`.
fn lose_a_reply(listener: TcpListener, port: u16, word: &'static [u8]) {
    let is_due = Arc::new(AtomicBool::new(true));
    thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let Ok(mut server) = TcpStream::connect(("127.0.0.1", port)) else { return };
            let (mut replies, mut back) =
                (server.try_clone().unwrap(), client.try_clone().unwrap());
            thread::spawn(move || io::copy(&mut replies, &mut back));
            let is_due = Arc::clone(&is_due);
            thread::spawn(move || {
                let mut buffer = [0; 1 << 16];
                while let Ok(length @ 1..) = client.read(&mut buffer) {
                    if memchr::memmem::find(&buffer[..length], word).is_some()
                        && is_due.swap(false, SeqCst)
                    {
                        client.shutdown(Shutdown::Both)?;
                    }
                    server.write_all(&buffer[..length])?;
                }
                io::Result::Ok(())
            });
        }
    });
}

#[test]
fn a_command_whose_reply_is_lost_is_not_sent_again() {
    let behind_relay = |word| {
        let relay = TcpListener::bind("127.0.0.1:0").unwrap();
        let relay_port = relay.local_addr().unwrap().port();
        let node = Server::builder()
            .args(&format!("--cluster-enabled yes --cluster-announce-ip 127.0.0.1 --cluster-announce-port {relay_port}"))
            .start();
        let mut con = node.connect();
        redis::cmd("CLUSTER")
            .arg("ADDSLOTS")
            .arg(Vec::from_iter(0..16_384))
            .exec(&mut con)
            .unwrap();
        wait_until("the Cluster is up", || is_healthy(&mut con));
        lose_a_reply(relay, node.port(), word);
        (node, Tool::at(&format!("redis://127.0.0.1:{relay_port}")))
    };

    let (node, tool) = behind_relay(b"BULKADD");
    tool.pipe(lines(0..100), "load key --family cuckoo").fails("lost the connection");
    wait_for_stat(&node, Family::Cuckoo, "key", "items", "100");

    let (node, tool) = behind_relay(b"BEGIN");
    tool.pipe("a", "rebuild key --frozen").fails("lost the connection");
    tool.pipe("a", "rebuild key --frozen").succeeds("its guard is on");
    node.connect().check("BF.GUARD key a b", "[1, 0]");
}

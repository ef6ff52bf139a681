//! Windows and leases on machines whose clocks differ, or are corrected.

use super::fake_primary::FakePrimary;
use super::replaying;
use crate::support::Client;
use testkit::{Family, Server, Talk, command, wait_until};

const HOUR: u64 = 3_600_000;

/// A snapshot with `synced` just added to the window `w`, and the time then, from a primary whose
/// clock is an hour behind.
fn snapshot_of_slow_primary() -> (Vec<u8>, u64) {
    let server = Server::builder().args("--rdbcompression no --rdbchecksum no").start();
    let client = &mut Client::new(&server, Family::Bloom);
    let before = client.now();
    let slow_time = before - HOUR;
    client.script(&format!("BF.INSERT w WINDOW 600 AT {slow_time} ITEMS synced\nSAVE"));
    let while_saving = before..=client.now();
    let mut rdb = std::fs::read(server.dir().join("dump.rdb")).unwrap();
    let is_clock = |it: &[u8]| while_saving.contains(&u64::from_le_bytes(it.try_into().unwrap()));
    let clock = rdb.windows(8).rposition(is_clock).expect("a window is saved with its time");
    rdb[clock..][..8].copy_from_slice(&slow_time.to_le_bytes());
    (rdb, slow_time)
}

#[test]
fn a_replica_whose_clock_is_ahead_keeps_fresh_items() {
    let (rdb, slow_time) = snapshot_of_slow_primary();
    let mut replica = Server::start();
    let mut con = replica.connect();
    let mut primary = FakePrimary::lead(&replica, &rdb);
    con.check("BF.EXISTS w synced", "1");
    primary.send("BF.RESERVE new 0.01 100 SEED 1 SIZING 2 WINDOW 600");
    primary.send(&format!("BF.INSERT new AT {slow_time} ITEMS streamed"));
    primary.send("COPY new copy");
    let assert_has_all = |server: &Server| {
        Client::new(server, Family::Bloom).script(
            "BF.EXISTS w synced => 1
             BF.EXISTS new streamed => 1
             BF.EXISTS copy streamed => 1",
        );
    };
    assert_has_all(&replica);
    assert_has_all(&replica.replica());

    con.check("REPLICAOF NO ONE", "OK");
    for key in ["w", "new", "copy"] {
        con.check(&format!("BF.ADD {key} promoted"), "1");
    }
    assert_has_all(&replica);
    replica.restart();
    assert_has_all(&replica);
}

#[test]
fn a_window_goes_on_rotating_after_the_clock_is_set_back() {
    let tomorrow = Client::new(&Server::start(), Family::Bloom).now() + 24 * HOUR;
    let log = [
        "BF.RESERVE w 0.0001 1000 SEED 1 SIZING 2 WINDOW 1".into(),
        format!("BF.INSERT w AT {tomorrow} ITEMS early"),
    ];
    let server = replaying(log.map(|line: String| command(&line))).start();
    let replica = server.replica();
    let mut con = server.connect();
    con.check("BF.EXISTS w early", "1");
    con.check("BF.ADD w late", "1");
    wait_until("both items age out", || con.run("BF.MEXISTS w early late") == "[0, 0]");
    con.check("BF.ADD w last", "1");
    server.sync(&replica);
    assert_eq!(replica.connect().digest(), con.digest());
}

#[test]
fn a_replica_whose_clock_is_behind_does_not_lengthen_a_lease() {
    let (rdb, slow_time) = snapshot_of_slow_primary();
    let (replica, tomorrow) = (Server::start(), slow_time + 24 * HOUR);
    let (mut con, mut primary) = (replica.connect(), FakePrimary::lead(&replica, &rdb));
    primary.send("BF.REBUILD k BEGIN SEED 1 SIZING 2 TOKEN 1");
    primary.send("BF.REBUILD k COMMIT 1 FORCE");
    let mut relay = |seed, age| {
        primary.send(&format!(
            "BF.REBUILD k FRESH 1 {} SEED {seed} AT {tomorrow} LAG {HOUR}",
            tomorrow - age
        ));
    };
    relay(2, 0);
    con.check("BF.GUARD k absent", "[1]");
    relay(1, 0);
    con.check("BF.GUARD k absent", "[0]");
    relay(1, HOUR - 50);
    wait_until("the lease runs out", || con.run("BF.GUARD k absent") == "[1]");
}

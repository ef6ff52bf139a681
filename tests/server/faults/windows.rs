//! A window's `AT`, `EX` and `NOREFRESH`, and what it does at a limit.

use super::layouts::Numbers;
use crate::support::{Client, assert_replica_and_replay_agree, each_family, with_client};
use testkit::{Family, Server, Talk, command, render, wait_until};

/// Of `WINDOW 3600`, in milliseconds.
pub const QUARTER: u64 = 900_000;

fn add_at(client: &mut Client, key: &str, time: u64, numbers: std::ops::Range<u64>) -> String {
    let data: Vec<_> = numbers.flat_map(u64::to_le_bytes).collect();
    render(&client.send(command(&format!("BF.BULKADD {key} AT {time} WIDTH 8")).arg(data)))
}

#[test]
fn a_time_in_seconds_is_refused() {
    with_client(Family::Bloom, |client| {
        let seconds = client.now() / 1000;
        client.script("BF.INSERT live WINDOW 600 ITEMS a");
        client.script_changes_nothing(&format!(
            "BF.INSERT new WINDOW 600 AT {seconds} ITEMS b => -milliseconds
             BF.INSERT live AT {seconds} ITEMS b => -milliseconds
             BF.BULKADD live AT {seconds} LINES b => -milliseconds"
        ));
    });
}

#[test]
fn a_deadline_in_seconds_is_refused() {
    each_family(|client| {
        let seconds = client.now() / 1000 + 3600;
        client.script_changes_nothing(&format!(
            "XF.INSERT k PXAT {seconds} ITEMS a => -milliseconds
             XF.RESERVE k $RATE 100 PXAT {seconds} => -milliseconds"
        ));
    });
}

#[test]
fn a_time_before_the_latest_add_counts_as_that_of_the_add() {
    with_client(Family::Bloom, |client| {
        let (now, hour) = (client.now(), 4 * QUARTER);
        let (hour_ago, tomorrow) = (now - hour, now + 24 * hour);
        client.script(&format!(
            "BF.INSERT w WINDOW 600 AT {hour_ago} ITEMS expired
             BF.ADD w live
             BF.INSERT w AT {hour_ago} ITEMS late => [1]
             BF.INSERT w AT {tomorrow} ITEMS early => [1]
             BF.MEXISTS w expired live late early => [0, 1, 1, 1]"
        ));
    });
}

#[test]
fn ex_counts_from_the_latest_add() {
    let mut server = Server::builder().args("--appendonly yes").start();
    let replica = server.replica();
    let client = &mut Client::new(&server, Family::Bloom);
    client.script_changes_nothing(
        "BF.INSERT w WINDOW 600 EX 599 ITEMS x => -at least the WINDOW
         BF.RESERVE w 0.01 100 WINDOW 600 EX 599 => -at least the WINDOW",
    );
    client.script("BF.INSERT w WINDOW 600 EX 900 ITEMS x");
    let adds = [
        "BF.INSERT w WINDOW 600 EX 900 ITEMS x",
        "BF.ADD w x",
        "BF.MADD w x y",
        "BF.BULKADD w LINES z",
    ];
    for add in adds {
        client.script(&format!("EXPIRE w 300\n{add}"));
        server.sync(&replica);
        for node in [&server, &replica] {
            assert!(node.connect().ask::<i64>("TTL w") > 600, "after `{add}`");
        }
    }
    client.script("BF.INSERT idle WINDOW 1 EX 1 ITEMS x");
    wait_until("the idle window goes", || client.run("EXISTS idle") == "0");
    assert_replica_and_replay_agree(&mut server, &replica, |same| same);
    assert!(server.connect().ask::<i64>("TTL w") > 600);
}

#[test]
fn norefresh_remembers_an_item_from_its_first_add() {
    let mut server = Server::builder().args("--appendonly yes").start();
    let replica = server.replica();
    let client = &mut Client::new(&server, Family::Bloom);
    client.script(
        "BF.RESERVE plain 0.01 100 NOREFRESH => -needs a WINDOW
         BF.RESERVE renewing 0.01 100 WINDOW 3600
         BF.RESERVE once 0.01 100 WINDOW 3600 NOREFRESH
         COPY once copied",
    );
    let chunks = client.dump("once");
    client.load("loaded", &chunks);
    let start = client.now() - 12 * QUARTER;
    let mut quarters_when_new = |key| {
        let is_new = |quarter: &u64| add_at(client, key, start + quarter * QUARTER, 0..1) == "1";
        (0..12).filter(is_new).collect::<Vec<_>>()
    };
    assert_eq!(quarters_when_new("renewing"), [0]);
    for key in ["once", "copied", "loaded"] {
        assert_eq!(quarters_when_new(key), [0, 5, 10], "in `{key}`");
    }
    assert_replica_and_replay_agree(&mut server, &replica, |same| same);
}

#[test]
fn the_generation_after_a_burst_takes_a_size_that_fits() {
    let settings = Server::builder().args("--appendonly yes").module_args("bf-max-size 1mb");
    let mut server = settings.start();
    let replica = server.replica();
    let client = &mut Client::new(&server, Family::Bloom);
    client.reserve("w", 2000, "WINDOW 3600");
    let burst = client.now() - QUARTER;
    assert!(!add_at(client, "w", burst, 0..240_000).starts_with('-'));
    add_at(client, "w", burst + QUARTER, 240_000..240_100).parse::<u64>().expect("a count");
    client.assert_has("w", 0..240_100);
    assert_replica_and_replay_agree(&mut server, &replica, |same| same);
}

#[test]
fn a_refused_add_starts_no_generation() {
    let mut server = Server::builder().args("--appendonly yes").start();
    let earlier = Client::new(&server, Family::Bloom).now() - QUARTER;
    server.connect().check(&format!("BF.INSERT w WINDOW 3600 AT {earlier} ITEMS a"), "[1]");
    server.restart_with(|settings| settings.module_args("bf-max-size 1"));
    let replica = server.replica();
    Client::new(&server, Family::Bloom).script_changes_nothing("BF.ADD w b => -bf-max-size");
    server.connect().check("DEBUG RELOAD", "OK");
    assert_replica_and_replay_agree(&mut server, &replica, |same| same);
}

/// An `AT` of an hour ago stands in for a primary whose clock is an hour behind.
#[test]
fn a_promoted_replica_keeps_the_windows_time_through_a_restart() {
    let primary = Server::start();
    let mut replica = primary.replica_with(Server::builder().args("--appendonly yes"));
    wait_until("the log is written", || {
        replica.connect().info::<u64>("aof_rewrite_in_progress") == 0
    });
    let client = &mut Client::new(&primary, Family::Bloom);
    let behind = client.now() - 3_600_000;
    client.script(&format!("BF.INSERT w WINDOW 600 AT {behind} ITEMS a"));
    primary.sync(&replica);
    drop(primary);
    Client::new(&replica, Family::Bloom).script("REPLICAOF NO ONE\nBF.ADD w b => 1");
    replica.restart_with(|settings| settings);
    replica.connect().check("BF.MEXISTS w a b", "[1, 1]");
}

#[test]
fn an_add_that_is_refused_leaves_a_full_list_a_list() {
    let server = Server::builder().module_args("bf-max-size 100").start();
    let client = &mut Client::new(&server, Family::Bloom);
    client.script("BF.RESERVE k 0.01 10 SEED 1 UNRESERVED");
    client.fill("k", 0..10);
    client.script_changes_nothing("BF.ADD k more => -bf-max-size");
    assert_eq!(client.stat::<String>("k", "encoding"), "list");
}

#[test]
fn a_window_that_a_plain_add_has_replaced_refuses_the_next_insert() {
    with_client(Family::Bloom, |client| {
        client.script("BF.INSERT w WINDOW 600 EX 900 ITEMS a");
        assert_eq!(client.stat::<u64>("w", "window_idle"), 900);
        client.script("PEXPIREAT w 1 \n BF.ADD w b");
        assert_eq!(client.stat::<String>("w", "window_idle"), "nil");
        client.script_changes_nothing(
            "BF.INSERT w WINDOW 600 EX 900 ITEMS c => -without a WINDOW
             BF.INSERT w WINDOW 600 => -without a WINDOW",
        );
    });
    let logged_by_0_2 = ["BF.RESERVE w 0.01 100 SEED 1 SIZING 2", "BF.INSERT w WINDOW 600 ITEMS c"];
    super::replaying(logged_by_0_2.map(command)).start().connect().check("BF.EXISTS w c", "1");
}

#[test]
fn norefresh_counts_from_the_add_that_answered_1() {
    with_client(Family::Bloom, |client| {
        client.script("BF.RESERVE w 0.5 1000 SEED 1 WINDOW 3600 NOREFRESH");
        let start = client.now() - 6 * QUARTER;
        add_at(client, "w", start, 0..1000);
        let mut adds = (1000..3000)
            .map(|number| (number, add_at(client, "w", start + 3 * QUARTER, number..number + 1)));
        let [stored, taken_for_old] =
            ["1", "0"].map(|reply| adds.find(|it| it.1 == reply).unwrap().0);
        let replies = [stored, taken_for_old]
            .map(|number| add_at(client, "w", start + 6 * QUARTER, number..number + 1));
        assert_eq!(replies, ["0", "1"]);
    });
}

//! A replica guards only under a lease, wherever it sits.

use super::link::Link;
use super::{LONG_LAG, assert_off, assert_on, bloom, follow, guard_and_rebuild, promote};
use super::{renew, since_now, state, wait_for_reason, with_lease};
use crate::support::{Client, specimens};
use testkit::{Family, Port, Server, Talk, wait_until};

const LAG: u64 = 400;

/// Renews `k` until each of the `replicas` has been seen to guard.
fn renew_until_on(keeper: &mut Client, since: u64, replicas: &[&Server]) {
    for replica in replicas {
        let con = &mut replica.connect();
        wait_until("the replica guards", || {
            renew(keeper, since, "") == "OK" && con.run("BF.GUARD k a new") == "[1, 0]"
        });
    }
}

/// Renews `k` for as long as a lease lasts. The `replicas` must then let the row `new` through,
/// although they lack it.
fn assert_lapse(keeper: &mut Client, since: u64, replicas: &[&Server]) {
    let start = keeper.now();
    wait_until("a lease has had time to run out", || {
        renew(keeper, since, "");
        keeper.now() > start + LAG
    });
    for replica in replicas {
        bloom(replica).script("BF.EXISTS k new => 0 \n BF.GUARD k new => [1]");
    }
}

#[test]
fn a_replica_guards_only_while_its_primary_relays_a_lease() {
    let primary = Server::start();
    let replica = primary.replica();
    guard_and_rebuild(&primary);
    primary.sync(&replica);
    assert_on(&primary);
    assert_off(&replica, "replica");

    for family in Family::ALL {
        let [keeper, reader] = &mut [&primary, &replica].map(|it| specimens::client(it, family));
        for ending in [
            "XF.REBUILD k DISTRUST",
            "BF.DISTRUST",
            "XF.REBUILD k BEGIN TOKEN 3 \n XF.REBUILD k COMMIT 3 FORCE",
        ] {
            keeper.script("DEL k");
            with_lease(keeper, &format!("{LONG_LAG} SOURCE ids"));
            primary.sync(&replica);
            assert_eq!(state(reader), "off replica");
            assert_eq!(renew(keeper, 0, "SOURCE ids"), "OK");
            primary.sync(&replica);
            reader.script("XF.GUARD k a z => [1, 0]");
            for field in ["guard_as_of", "guard_max_lag", "guard_source"] {
                assert_eq!(reader.stat::<String>("k", field), keeper.stat::<String>("k", field));
            }
            keeper.script(ending);
            primary.sync(&replica);
            assert_eq!(state(reader), "off replica", "after {ending}");
        }
    }

    let keeper = &mut bloom(&primary);
    super::begin(keeper, LONG_LAG);
    keeper.script("BF.REBUILD k COMMIT 1 MISSED 1");
    assert_eq!(renew(keeper, 0, ""), "OK");
    primary.sync(&replica);
    assert_eq!(state(&mut bloom(&replica)), "off replica");
}

#[test]
fn the_end_of_a_chain_lapses_when_its_start_is_cut() {
    let a = Server::start();
    let b = a.replica();
    let c = b.replica();
    let keeper = &mut bloom(&a);
    let since = since_now(keeper);
    with_lease(keeper, &format!("LAG {LAG} FOLLOWED"));
    renew_until_on(keeper, since, &[&b, &c]);

    let nobody = Port::reserve();
    follow(&b, nobody.number);
    keeper.script("BF.ADD k new");
    assert_lapse(keeper, since, &[&b, &c]);
    assert_eq!(state(&mut bloom(&c)), "lagging lagging");
    // A followed guard ignores other nodes.
    wait_until("it guards", || renew(keeper, since, "") == "OK" && state(keeper) == "on nil");
}

#[test]
fn a_replica_lapses_when_its_sibling_is_promoted() {
    let old = Server::start();
    let [new, sibling] = [old.replica(), old.replica()];
    let keeper = &mut bloom(&old);
    with_lease(keeper, &format!("LAG {LAG}"));
    renew_until_on(keeper, 0, &[&new, &sibling]);

    promote(&new);
    bloom(&new).script("BF.ADD k new");
    wait_for_reason(&old, "replica-lost");
    assert!(renew(keeper, 0, "").starts_with("-NOLEASE"));
    assert_lapse(keeper, 0, &[&old, &sibling]);
}

#[test]
fn a_silent_link_lapses_the_replica_and_suspends_the_primary_and_the_sibling() {
    let (primary, cut_off) = (Server::start(), Server::start());
    let (link, sibling) = (Link::between(&primary, &cut_off), primary.replica());
    let keeper = &mut bloom(&primary);
    keeper.script("BF.REBUILD plain BEGIN TOKEN 1 \n BF.REBUILD plain COMMIT 1 FORCE");
    with_lease(keeper, &format!("LAG {LAG}"));
    renew_until_on(keeper, 0, &[&cut_off, &sibling]);

    link.set_silent(true);
    assert_lapse(keeper, 0, &[&cut_off]);
    wait_until("the guard is suspended", || {
        renew(keeper, 0, "") == "OK" && state(keeper) == "off replica-lag"
    });
    keeper.script("BF.GUARD plain new => [1]");
    assert_lapse(keeper, 0, &[&primary, &sibling]);
    keeper.script(&format!(
        "BF.REBUILD followed BEGIN TOKEN 1 FOLLOWED {LONG_LAG}
         BF.REBUILD followed COMMIT 1 FORCE
         BF.GUARD followed new => [0]"
    ));

    link.set_silent(false);
    renew_until_on(keeper, 0, &[&primary, &cut_off, &sibling]);
    wait_until("the other guard is back too", || keeper.run("BF.GUARD plain new") == "[0]");
}

#[test]
fn a_primary_that_wakes_from_a_stall_does_not_reject_its_successors_row() {
    let old = Server::start();
    let new = old.replica();
    let client = &mut bloom(&old);
    with_lease(client, "");
    old.freeze();
    // It is first in line when the server wakes.
    client.send_packed_command(b"BF.GUARD k new\r\n").unwrap();
    let successor = &mut bloom(&new);
    let frozen_at = successor.now();
    wait_until("the stall is long", || successor.now() > frozen_at + 2000);
    promote(&new);
    successor.script("BF.ADD k new");
    old.thaw();
    assert_eq!(testkit::render(&client.recv_response().unwrap()), "[1]");
    wait_for_reason(&old, "replica-lost");
}

#[test]
fn a_tool_that_takes_a_snapshot_is_no_replica() {
    let server = Server::start();
    guard_and_rebuild(&server);
    let (mut tool, con) = (server.connect(), &mut server.connect());
    tool.send_packed_command(b"SYNC\r\n").unwrap();
    wait_until("it has its snapshot", || con.run("INFO replication").contains("state=online"));
    drop(tool);
    wait_until("it has gone", || con.info::<u64>("connected_slaves") == 0);
    assert_on(&server);
}

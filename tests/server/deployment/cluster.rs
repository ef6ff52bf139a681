//! Slot migration and failover, seen through a cluster-aware client.

use redis::cluster::{ClusterClient, ClusterConnection};
use redis::cluster_routing::{Route, RoutingInfo, SingleNodeRoutingInfo, SlotAddr};
use redis::{ConnectionLike, RedisResult, Value};

use super::writer::{HASH_TAG, WAIT_FOR_REPLICA, Writer, on_reply};
use crate::support::Client;
use testkit::cluster::{Cluster, node_id};
use testkit::{Family, Talk, command, skip, version, wait_until};

pub fn writer_through(client: ClusterClient) -> Writer {
    Writer::start(move || client.get_connection(), on_reply)
}

#[test]
fn slot_migration_keeps_every_item() {
    let cluster = Cluster::start();
    let writer = writer_through(cluster.client());
    cluster.migrate_slot(HASH_TAG, || writer.make_progress());
    writer.finish(&mut cluster.connect());
    cluster.plan_move(HASH_TAG).2.connect().check("DBSIZE", "2");
}

#[test]
fn atomic_slot_migration_keeps_every_item_and_brings_no_guard() {
    if !version().is_valkey_at_least(9, 0) && !version().at_least(8, 4) {
        return skip("needs Valkey 9 or Redis 8.4");
    }
    let mut cluster = Cluster::start();
    // With a replica, the source puts its leases in the stream, which the target reads too.
    cluster.add_replica(cluster.locate(HASH_TAG).1);
    let writer = writer_through(cluster.client());
    let (slot, source, target) = cluster.plan_move(HASH_TAG);
    let scripted = |node, script: &str| {
        for family in Family::ALL {
            Client::new(node, family)
                .script(&script.replace("$KEY", &format!("{HASH_TAG}:guard:{family}")));
        }
    };
    scripted(source, GUARD_AND_REBUILD);
    if version().is_valkey() {
        let line =
            format!("CLUSTER MIGRATESLOTS SLOTSRANGE {slot} {slot} NODE {}", node_id(target));
        source.connect().check(&line, "OK");
    } else {
        target.connect().ask::<()>(&format!("CLUSTER MIGRATION IMPORT {slot} {slot}"));
    }
    let mut new_owner = target.connect();
    let mut keeper = source.connect();
    wait_until("the slot has moved", || {
        keeper.run(&format!("BF.REBUILD {HASH_TAG}:guard:BF FRESH 0 0"));
        new_owner.run(&format!("EXISTS {HASH_TAG}")) == "0"
    });
    writer.finish(&mut new_owner);
    scripted(
        target,
        "XF.MEXISTS $KEY old new => [1, 0]
         XF.GUARD $KEY old new => [1, 1]
         XF.REBUILD $KEY COMMIT 2 => -no rebuild
         XF.REBUILD $KEY BEGIN TOKEN 3 => 3",
    );
}

const GUARD_AND_REBUILD: &str = "XF.REBUILD $KEY BEGIN SEED 1 TOKEN 1 LAG 3600000
    XF.REBUILD $KEY ADD 1 old
    XF.REBUILD $KEY COMMIT 1
    XF.REBUILD $KEY BEGIN SEED 2 TOKEN 2
    XF.REBUILD $KEY ADD 2 new";

#[test]
fn a_replica_that_restarts_keeps_its_primarys_rebuilds() {
    let mut cluster = Cluster::start();
    let (_, primary) = cluster.locate(HASH_TAG);
    let replica = cluster.add_replica(primary);
    let client = &mut Client::new(&cluster.nodes[primary], Family::Bloom);
    client.script(&GUARD_AND_REBUILD.replace("$KEY", HASH_TAG));
    cluster.nodes[primary].sync(&cluster.nodes[replica]);
    cluster.nodes[replica].restart();

    let con = &mut cluster.nodes[replica].connect();
    wait_until("it is a replica", || con.info::<String>("role") == "slave");
    cluster.nodes[primary].sync(&cluster.nodes[replica]);
    assert_eq!(con.digest(), client.digest());
}

/// The client would send WAIT to every primary, and only the one with the filters has a replica.
fn on_replica_of_slot(con: &mut ClusterConnection) -> RedisResult<bool> {
    let owner = SingleNodeRoutingInfo::SpecificNode(Route::with_key(HASH_TAG, SlotAddr::Master));
    let reply = con.route_command(&command(WAIT_FOR_REPLICA), RoutingInfo::SingleNode(owner))?;
    Ok(reply == Value::Int(1))
}

#[test]
fn failover_keeps_confirmed_items() {
    let mut cluster = Cluster::start();
    let (_, primary) = cluster.locate(HASH_TAG);
    let replica = cluster.add_replica(primary);
    let client = cluster.client();
    let writer = Writer::start(move || client.get_connection(), on_replica_of_slot);

    cluster.nodes[primary].kill();
    let mut promoted = cluster.nodes[replica].connect();
    wait_until("the replica takes over", || promoted.info::<String>("role") == "master");
    // It comes back as a replica, which lets WAIT succeed again.
    cluster.nodes[primary].resume();

    writer.finish(&mut promoted);
}

#[test]
fn guards_windows_and_merges_work_in_a_cluster_and_only_guards_end_with_a_reshard() {
    let cluster = Cluster::start();
    let mut con = cluster.connect();
    let tokens = Family::ALL.map(|family| {
        let key = format!("{{shop}}:{family}");
        let first: String = con.ask(&format!("{family}.REBUILD {key} BEGIN CAPACITY 10000"));
        con.check(&format!("{family}.BULKADD {key} WIDTH 3 oldtwo"), "2");
        con.check(&format!("{family}.REBUILD {key} COMMIT {first}"), "OK");
        let second: String = con.ask(&format!("{family}.REBUILD {key} BEGIN"));
        con.ask::<()>(&format!("{family}.REBUILD {key} ADD {second} new"));
        second
    });
    con.check("BF.INSERT {shop}:recent WINDOW 3600 ITEMS seen", "[1]");
    con.check("BF.INSERT {shop}:left SEED 7 ITEMS a", "[1]");
    con.check("BF.INSERT {shop}:right SEED 7 ITEMS b", "[1]");
    con.check("BF.MERGE {shop}:both {shop}:left {shop}:right", "OK");
    let (_, source, _) = cluster.plan_move("{shop}");
    source.connect().check_error("BF.MERGE {shop}:both {elsewhere}:left", "CROSSSLOT");
    con.check("BF.GUARD {shop}:BF old new", "[1, 0]");

    cluster.migrate_slot("{shop}", || ());

    con.check("BF.MEXISTS {shop}:recent seen unseen", "[1, 0]");
    con.check("BF.MEXISTS {shop}:both a b c", "[1, 1, 0]");
    for (family, token) in Family::ALL.into_iter().zip(tokens) {
        let key = format!("{{shop}}:{family}");
        let guard = format!("{family}.GUARD {key} old new");
        con.check(&format!("{family}.MEXISTS {key} old new"), "[1, 0]");
        con.check(&guard, "[1, 1]");
        let commit = con.req_command(&command(&format!("{family}.REBUILD {key} COMMIT {token}")));
        assert!(format!("{commit:?}").contains("no rebuild"));
        con.check(&format!("{family}.CLEAR {key}"), "OK");
        con.check(&guard, "[1, 1]");
        con.check(&format!("{family}.BULKEXISTS {key} WIDTH 3 oldnew"), "00");
    }
}

//! Guards on replicas, and while there may be two primaries.

use super::{assert_off, assert_on, guard_and_rebuild, wait_for_reason, warm_up};
use crate::support::{Client, specimens};
use testkit::{Family, Port, Server, Talk, wait_until};

fn follow(replica: &Server, port: u16) {
    replica.connect().check(&format!("REPLICAOF 127.0.0.1 {port}"), "OK");
}

fn promote(replica: &Server) {
    replica.connect().check("REPLICAOF NO ONE", "OK");
}

#[test]
fn a_replica_guards_exactly_while_its_link_is_up() {
    let primary = Server::start();
    let streamed = primary.replica();
    guard_and_rebuild(&primary);
    let mut synced = primary.replica();
    primary.sync(&streamed);
    // A replica's link is up a moment before its primary counts it.
    wait_until("both are online", || {
        primary.connect().run("INFO replication").matches("state=online").count() == 2
    });
    [&primary, &streamed, &synced].into_iter().for_each(assert_on);

    let nobody = Port::reserve();
    follow(&streamed, nobody.number);
    assert_off(&streamed, "link-down");
    wait_for_reason(&primary, "replica-lost");
    assert_off(&primary, "replica-lost");
    follow(&streamed, primary.port());
    primary.sync(&streamed);
    wait_for_reason(&primary, "nil");
    [&primary, &streamed].into_iter().for_each(assert_on);

    let as_replica = format!("--replicaof 127.0.0.1 {}", primary.port());
    synced.restart_with(|settings| settings.args(&as_replica));
    primary.sync(&synced);
    wait_for_reason(&primary, "nil");
    [&primary, &synced].into_iter().for_each(assert_on);
    let log = primary.log();
    assert_eq!(
        [log.matches("for now (replica-lost)").count(), log.matches("answer again").count()],
        [2, 2]
    );
}

#[test]
fn a_promotion_ends_guards_everywhere_and_neither_primary_rejects_the_others_row() {
    let old = Server::start();
    let new = old.replica_with(Server::builder().args("--appendonly yes"));
    let below = new.replica();
    guard_and_rebuild(&old);
    old.sync(&new);
    promote(&new);

    assert_off(&new, "promotion");
    wait_for_reason(&below, "promotion");
    assert_off(&below, "promotion");
    wait_for_reason(&old, "replica-lost");
    assert_off(&old, "replica-lost");
    for family in Family::ALL {
        let client = &mut specimens::client(&new, family);
        client.script_changes_nothing(
            "XF.REBUILD k COMMIT 2 => -no rebuild
             XF.REBUILD k BEGIN => -has just become a primary
             XF.REBUILD other BEGIN => -; wait ",
        );
    }
    let digest = new.connect().digest();
    assert_eq!(below.connect().digest(), digest);
    new.connect().rewrite_aof();
    new.connect().check("DEBUG LOADAOF", "OK");
    assert_eq!(new.connect().digest(), digest);
    assert!(new.log().contains("all guards are off (promotion): 2 guards and 2 rebuilds"));
}

#[test]
fn after_the_grace_period_both_go_on_until_one_comes_back_with_its_own_history() {
    let brief = || Server::builder().module_args("bf-failover-grace 1");
    let old = brief().start();
    let new = old.replica_with(brief());
    guard_and_rebuild(&old);
    old.sync(&new);
    promote(&new);

    let con = &mut new.connect();
    wait_until("a rebuild may begin", || con.run("BF.REBUILD probe BEGIN TOKEN 9") == "9");
    guard_and_rebuild(&new);
    wait_for_reason(&old, "nil");
    old.connect().check("BF.ADD k taken-by-the-old-one", "1");
    assert_on(&new);

    follow(&old, new.port());
    new.sync(&old);
    [&new, &old].into_iter().for_each(|server| wait_for_reason(server, "diverged"));
    assert_off(&new, "diverged");
}

#[test]
fn a_promotion_under_a_pause_is_told_once_that_ends() {
    let old = Server::start();
    let new = old.replica();
    let below = new.replica();
    guard_and_rebuild(&old);
    old.sync(&new);
    let con = &mut new.connect();
    con.check("CLIENT PAUSE 60000 WRITE", "OK");
    promote(&new);
    assert_off(&new, "promotion");
    wait_until("its replica is back", || {
        below.connect().info::<String>("master_link_status") == "up"
    });
    con.check("CLIENT UNPAUSE", "OK");
    wait_for_reason(&below, "promotion");
}

#[test]
fn a_primary_that_restarts_cleanly_guards_once_its_replica_is_back() {
    let mut primary = Server::builder().args("--appendonly yes").start();
    let replica = primary.replica();
    guard_and_rebuild(&primary);
    // With a wrong password it stays linked, and cannot come back.
    replica.connect().check("CONFIG SET masterauth wrong", "OK");
    primary.restart();
    assert_off(&primary, "replica-lost");
    replica.connect().check("CONFIG SET masterauth ''", "OK");
    wait_for_reason(&primary, "nil");
    primary.sync(&replica);
    [&primary, &replica].into_iter().for_each(assert_on);
}

#[test]
fn info_counts_guards_rebuilds_and_what_was_let_through() {
    let server = Server::start();
    let client = &mut Client::new(&server, Family::Bloom);
    let counts = |client: &mut Client| {
        ["guards_on", "guards_lost", "rebuilds_running", "unguarded_lookups"]
            .map(|it| client.info::<u64>(&format!("bf_{it}")))
    };
    guard_and_rebuild(&server);
    client.script("COPY k copy \n BF.GUARD copy a z \n BF.GUARD missing a");
    assert_eq!(counts(client), [2, 0, 2, 3]);
    client.script("BF.DISTRUST nonsense => -syntax error \n BF.DISTRUST => OK");
    assert_eq!(counts(client), [0, 2, 0, 3]);
    assert_off(&server, "distrusted");
    warm_up(client);
    assert_eq!(counts(client)[..3], [1, 1, 0]);
    client.check("FLUSHALL SYNC", "OK");
    assert_eq!(counts(client)[..3], [0, 0, 0]);
}

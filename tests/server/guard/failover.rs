//! Guards while there may be two primaries.

use super::{LONG_LAG, assert_off, bloom, follow, guard_and_rebuild, promote, renew};
use super::{since_now, state, wait_for_reason, warm_up, with_lease};
use crate::support::specimens;
use testkit::{Builder, Family, Server, Talk, module_path, wait_until};

fn without_grace() -> Builder {
    Server::builder().module_args("bf-failover-grace 0")
}

#[test]
fn a_promotion_ends_guards_on_both_primaries_and_neither_may_begin_another() {
    let old = Server::start();
    let new = old.replica();
    guard_and_rebuild(&old);
    old.sync(&new);
    promote(&new);

    assert_off(&new, "promotion");
    wait_for_reason(&old, "replica-lost");
    assert_off(&old, "replica-lost");
    for (server, cause) in [(&new, "become a primary"), (&old, "lost a replica")] {
        for family in Family::ALL {
            specimens::client(server, family).script_changes_nothing(&format!(
                "XF.REBUILD k COMMIT 2 => -no rebuild
                 XF.REBUILD k BEGIN => -has just {cause}
                 XF.REBUILD other BEGIN {LONG_LAG} => -; wait "
            ));
        }
    }
    bloom(&old).script("BF.REBUILD k ADD 2 c => -no rebuild");
    assert!(old.log().contains("2 guards and 2 rebuilds have ended (replica-lost)"));
}

#[test]
fn a_followed_guard_needs_no_grace_but_a_stream_that_opened_after_the_promotion() {
    let old = Server::start();
    let new = old.replica();
    let (keeper, terms) = (&mut bloom(&old), format!("{LONG_LAG} FOLLOWED"));
    let before = since_now(keeper);
    with_lease(keeper, &terms);
    assert!(renew(keeper, 0, "").starts_with("-GAP"));
    assert_eq!(renew(keeper, before, ""), "OK");
    old.sync(&new);
    let keeper = &mut bloom(&new);
    assert_eq!(state(keeper), "on nil");

    promote(&new);
    assert_eq!(state(keeper), "off promotion");
    assert!(renew(keeper, before, "").starts_with("-NOLEASE"));
    let after = since_now(keeper);
    with_lease(keeper, &terms);
    assert!(renew(keeper, before, "").starts_with("-GAP"));
    assert_eq!(renew(keeper, after, ""), "OK");

    keeper.script("DEBUG RELOAD");
    with_lease(keeper, &terms);
    assert!(renew(keeper, after, "").starts_with("-GAP"));
}

/// With an AOF it asks for a full sync, so nothing shows that it has a history of its own.
#[test]
fn an_old_primary_that_took_adds_ends_the_guards_when_it_comes_back() {
    let brief = || Server::builder().module_args("bf-failover-grace 1");
    let mut old = brief().args("--appendonly yes").start();
    let new = old.replica_with(brief());
    promote(&new);
    let con = &mut new.connect();
    wait_until("a rebuild may begin", || con.run("BF.REBUILD probe BEGIN TOKEN 9") == "9");
    guard_and_rebuild(&new);
    old.connect().check("BF.ADD k taken-by-the-old-one", "1");

    old.restart_with(|settings| settings.args(&format!("--replicaof 127.0.0.1 {}", new.port())));
    new.sync(&old);
    assert_off(&new, "replica-joined");
    assert_off(&old, "replica");
}

#[test]
fn a_replica_that_was_promoted_during_a_clean_restart_ends_the_guards_when_it_comes_back() {
    let mut primary = without_grace().start();
    let replica = primary.replica();
    guard_and_rebuild(&primary);
    primary.stop();
    promote(&replica);
    bloom(&replica).script("BF.ADD k z");
    primary.resume();
    assert_off(&primary, "restart");

    guard_and_rebuild(&primary);
    follow(&replica, primary.port());
    primary.sync(&replica);
    assert_off(&primary, "replica-joined");
}

#[test]
fn nothing_is_proved_between_the_loss_of_a_replica_that_was_not_online_and_the_next_tick() {
    let slow = "--hz 1 --repl-diskless-sync yes --repl-diskless-sync-delay 600";
    for renews in [true, false] {
        let (primary, replica) = (Server::builder().args(slow).start(), Server::start());
        let client = &mut bloom(&primary);
        follow(&replica, primary.port());
        wait_until("it waits for its snapshot", || client.info::<u64>("connected_slaves") == 1);
        with_lease(client, LONG_LAG);
        promote(&replica);
        wait_until("it has gone", || client.info::<u64>("connected_slaves") == 0);
        if renews {
            assert!(renew(client, 0, "").starts_with("-NOLEASE"));
        } else {
            client.script("BF.REBUILD k BEGIN => -has just lost a replica");
        }
    }
}

#[test]
fn a_module_that_is_loaded_late_knows_the_replicas_that_were_there() {
    let primary = without_grace().without_own_load().start();
    let replica = primary.replica();
    primary.connect().check(&format!("MODULE LOAD '{}'", module_path().display()), "OK");
    guard_and_rebuild(&primary);
    promote(&replica);
    wait_for_reason(&primary, "replica-lost");
}

#[test]
fn a_primary_that_was_a_replica_for_a_moment_has_lost_its_guards() {
    let (server, nobody) = (Server::start(), testkit::Port::reserve());
    guard_and_rebuild(&server);
    follow(&server, nobody.number);
    promote(&server);
    assert_off(&server, "promotion");
}

#[test]
fn info_counts_guards_rebuilds_and_what_was_let_through() {
    let server = Server::start();
    let client = &mut bloom(&server);
    let counts = |client: &mut crate::support::Client| {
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

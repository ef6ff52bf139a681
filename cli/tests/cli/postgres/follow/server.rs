//! Slots, outages and the server's role.

use rustix::process::{Pid, Signal, kill_process};
use testkit::wait_until;

use crate::postgres::connections::demote;
use crate::postgres::{Shop, postgres};

fn shop_with_items() -> Shop {
    let shop = Shop::open(postgres().followable());
    shop.database.run("CREATE TABLE items (id int PRIMARY KEY)");
    shop.publish("items");
    shop
}

#[test]
fn a_slot_holds_no_old_log_and_ends_with_its_keeper() {
    let shop = shop_with_items();
    let (first, second) = (shop.keep(&["items"]), shop.tool.start("keep --config keeper.toml"));
    wait_until("both follow", || shop.slots().len() == 2);
    let mut elsewhere = shop.database.administrator();
    let end = elsewhere
        .run("CREATE TABLE other AS SELECT generate_series(1, 9999); SELECT pg_current_wal_lsn()");
    let passed =
        format!("SELECT 1 FROM pg_replication_slots WHERE confirmed_flush_lsn >= '{}'", end[0]);
    wait_until("both acknowledge it", || elsewhere.run(&passed).len() == 2);
    drop(first);
    wait_until("a slot is gone", || shop.slots().len() == 1);
    shop.database.run("INSERT INTO items VALUES (1)");
    shop.assert_proved("items", "1");
    second.signal(Signal::TERM).succeeds("");
    wait_until("no slot is left", || shop.slots().is_empty());
}

#[test]
fn a_writer_that_holds_up_the_slot_is_named() {
    let shop = shop_with_items();
    let mut writer = shop.database.session();
    let pid = writer.run("BEGIN; INSERT INTO items VALUES (1); SELECT pg_backend_pid()").remove(0);
    let killed = shop.keep(&["items"]);
    killed.wait_for(&format!("the change log waits for an open writer: process {pid} of shop"));
    drop(killed);
    wait_until("no slot is left", || shop.slots().is_empty());

    let _keeper = shop.keep(&["items"]);
    wait_until("it asks for a slot", || shop.slots().len() == 1);
    writer.run("COMMIT");
    shop.assert_proved("items", "1");
}

#[test]
fn a_silent_stream_proves_nothing_and_is_replaced() {
    let shop = shop_with_items();
    let keeper = shop.keep(&["items"]);
    shop.wait_for_proof("items");
    let sender = shop.slots()[0].parse().ok().and_then(Pid::from_raw).expect("a process id");
    kill_process(sender, Signal::STOP).expect("the server is ours");
    shop.database.run("INSERT INTO items VALUES (1)");
    wait_until("the lease lapses", || shop.stat("items", "guard") != "on");
    keeper.wait_for("the database has been silent");
    shop.assert_proved("items", "1");
    kill_process(sender, Signal::CONT).expect("the server is ours");
    wait_until("the old slot is gone", || shop.slots().len() == 1);
}

#[test]
fn a_restart_is_survived_and_a_standby_is_refused() {
    let mut shop = shop_with_items();
    let keeper = shop.keep(&["items"]);
    shop.wait_for_proof("items");
    // A shutdown waits until the stream has acknowledged the whole log.
    shop.database.stop();
    shop.database.resume();
    shop.database.run("INSERT INTO items VALUES (1)");
    shop.assert_proved("items", "1");
    demote(&mut shop.database);
    keeper.wait_for("use the primary");
    wait_until("the lease lapses", || shop.stat("items", "guard") != "on");
}

#[test]
fn the_keeper_neither_waits_for_a_synchronous_standby_nor_becomes_one() {
    let shop = shop_with_items();
    let wait_for = |names: &str| {
        shop.administer(&format!(
            "ALTER SYSTEM SET synchronous_standby_names = '{names}'; SELECT pg_reload_conf()"
        ));
        wait_until("it is set", || shop.administer("SHOW synchronous_standby_names") == [names]);
    };
    wait_for("absent");
    let keeper = shop.keep(&["items"]);
    shop.assert_streams(
        "items",
        "SET synchronous_commit = local; INSERT INTO items VALUES (1)",
        "1",
    );
    wait_for("ANY 1 (absent, *)");
    keeper.wait_for("synchronous_standby_names matches the keeper");
    wait_until("no slot is left", || shop.slots().is_empty());
}

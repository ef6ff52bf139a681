//! Servers that are not set up for following, or that stop being fit for it.

use rustix::process::{Pid, Signal, kill_process};
use testkit::databases::Database;

use super::{Shop, advice, engine, is_mariadb};

#[test]
fn a_server_without_a_whole_log_is_refused() {
    let filter = "--log-bin=binlog --binlog-format=ROW --binlog-ignore-db=other";
    for (arguments, cause) in [
        ("--skip-log-bin", "the binary log is off"),
        (filter, "remove binlog-do-db and binlog-ignore-db"),
    ] {
        let shop = Shop::on(Database::builder(engine()).followable().args(arguments).start());
        shop.database.run("CREATE TABLE products (id int)");
        let keeper = shop.keep(&["products"]);
        keeper.wait_for(cause);
        assert_ne!(shop.stat("products", "guard"), "on");
    }
}

#[test]
fn the_keeper_says_what_to_run_and_goes_on_once_that_is_done() {
    let arguments = "--log-bin=binlog --binlog-format=MIXED --lower-case-table-names=0";
    let shop = Shop::on(Database::builder(engine()).args(arguments).start());
    shop.database.run("CREATE TABLE products (id int); CREATE TABLE Products (a int, id int)");
    let keeper = shop.keep(&["products"]);
    keeper.wait_for(if is_mariadb() {
        "run: SET GLOBAL binlog_format = ROW"
    } else {
        "run: SET PERSIST binlog_format = ROW"
    });
    shop.administer("SET GLOBAL binlog_format = ROW");
    keeper.wait_for("run: GRANT PROCESS");
    shop.administer(&advice(&keeper.log(), "GRANT PROCESS"));
    let inserts = "INSERT INTO Products VALUES (1, 2); INSERT INTO products VALUES (-1)";
    shop.assert_streams_sql(&keeper, "products", inserts, &["-1"]);
}

#[test]
fn the_guard_lapses_while_the_server_is_unfit_and_comes_back() {
    let mut shop = Shop::followable();
    shop.database.run("CREATE TABLE products (id int)");
    let keeper = shop.follow(&["products"]);
    let assert_recovers = |shop: &Shop, id: i32| {
        shop.database.run(&format!("INSERT INTO products VALUES ({id})"));
        shop.assert_guards("products", &[id.to_string()]);
    };

    shop.administer("SET GLOBAL read_only = ON");
    keeper.wait_for("use the primary");
    shop.wait_until_unguarded("products");
    shop.administer("SET GLOBAL read_only = OFF");
    assert_recovers(&shop, -1);

    let is_recent_mysql =
        !is_mariadb() && !shop.administer("SELECT @@version")[0].starts_with("8.0");
    shop.administer(if is_recent_mysql { "RESET BINARY LOGS AND GTIDS" } else { "RESET MASTER" });
    assert_recovers(&shop, -2);

    let pid = Pid::from_raw(shop.database.pid().cast_signed()).expect("it is not 0");
    kill_process(pid, Signal::STOP).expect("the server is running");
    keeper.wait_for("the database has stopped answering");
    kill_process(pid, Signal::CONT).expect("the server is running");
    assert_recovers(&shop, -3);

    shop.database.stop();
    shop.database.resume();
    assert_recovers(&shop, -4);
}

//! A scan for a guard is whole, or it is refused.

use rustix::process::Signal;
use testkit::{Talk, wait_until};

use super::{Shop, postgres, quote};
use crate::tool::assert_holds_exactly;

impl Shop {
    fn query(&self, sql: &str) -> String {
        format!("--database {} --query {}", self.database.url(), quote(sql))
    }

    fn wait_for_sessions(&self, condition: &str, count: usize) {
        let mut administrator = self.database.administrator();
        let sessions = format!(
            "SELECT pid FROM pg_stat_activity WHERE application_name = 'ironbloom-cli' AND {condition}"
        );
        wait_until(condition, || administrator.run(&sessions).len() == count);
    }
}

#[test]
fn a_partition_that_is_being_reloaded_is_read_whole() {
    let shop = Shop::open(postgres());
    shop.database.run(
        "CREATE TABLE parts (id int) PARTITION BY RANGE (id);
         CREATE TABLE low PARTITION OF parts FOR VALUES FROM (0) TO (10);
         CREATE TABLE high PARTITION OF parts DEFAULT;
         INSERT INTO parts VALUES (1), (11)",
    );
    for isolation in ["read committed", "repeatable read"] {
        shop.database
            .run(&format!("ALTER USER shop SET default_transaction_isolation = '{isolation}'"));
        let mut loader = shop.database.session();
        loader.run("BEGIN; TRUNCATE high; INSERT INTO high VALUES (11)");
        let load = shop.tool.start(&format!("load parts {}", shop.query("SELECT id FROM parts")));
        shop.wait_for_sessions("wait_event_type = 'Lock'", 1);
        loader.run("COMMIT");
        load.finish().succeeds("loaded 2 items");
    }
}

#[test]
fn only_this_databases_writers_are_waited_for_and_they_are_named() {
    let shop = Shop::open(postgres().args("-c max_prepared_transactions=2"));
    shop.database.run("CREATE TABLE products AS SELECT 'old' AS id");
    let mut elsewhere = shop.database.administrator();
    elsewhere.run(
        "BEGIN; CREATE TABLE other (); PREPARE TRANSACTION 'forgotten';
         BEGIN; CREATE TEMPORARY TABLE scratch ()",
    );
    let rebuild = format!("rebuild key {}", shop.query("SELECT id FROM products"));
    shop.tool.run(&rebuild).succeeds("its guard is on");

    shop.server.connect().check("BF.REBUILD key DISTRUST", "OK");
    let mut writer = shop.database.session();
    let pid = writer.run("BEGIN; INSERT INTO products VALUES ('new'); SELECT pg_backend_pid()");
    let running = shop.tool.start(&rebuild);
    running.wait_for(&format!("process {} of shop (psql)", pid[0]));
    writer.run("PREPARE TRANSACTION 'order 7'");
    running.wait_for("prepared transaction 'order 7' of shop");
    writer.run("COMMIT PREPARED 'order 7'");
    running.finish().succeeds("its guard is on");
    shop.server.connect().check("BF.GUARD key old new other", "[1, 1, 0]");
}

#[test]
fn a_subscribers_tables_are_refused_for_guards() {
    let shop = Shop::open(postgres().followable());
    let (port, sockets) = (shop.database.port(), shop.administer("SHOW unix_socket_directories"));
    shop.database.administrator().run(
        "CREATE TABLE copied (id int PRIMARY KEY); INSERT INTO copied VALUES (1);
         CREATE PUBLICATION everything FOR ALL TABLES;
         SELECT pg_create_logical_replication_slot('mirror', 'pgoutput')",
    );
    shop.database.run(
        "CREATE TABLE copied (id int PRIMARY KEY) PARTITION BY RANGE (id);
         CREATE TABLE piece PARTITION OF copied DEFAULT;
         CREATE VIEW shown AS SELECT id FROM copied;
         CREATE TABLE own AS SELECT 1 AS id",
    );
    shop.administer(&format!(
        "CREATE SUBSCRIPTION mirror CONNECTION 'host={} port={port} user=postgres dbname=postgres'
         PUBLICATION everything WITH (create_slot = false)",
        sockets[0]
    ));
    let source = |table| shop.query(&format!("SELECT id FROM {table}"));
    for table in ["copied", "piece", "shown"] {
        let outcome = shop.tool.run(&format!("rebuild key {}", source(table)));
        outcome.fails("copied is filled by a subscription");
    }
    let keep = format!("keep key --database {} --table piece --column id", shop.database.url());
    shop.tool.start(&keep).wait_for("public.copied is filled by a subscription");
    shop.tool.run(&format!("rebuild key {}", source("own"))).succeeds("its guard is on");
    shop.tool.run(&format!("load other --capacity 9 {}", source("copied"))).succeeds("loaded");
}

#[test]
fn columns_that_find_other_spellings_need_exact_spelling() {
    let shop = Shop::open(postgres());
    shop.database.run(
        "CREATE EXTENSION citext; CREATE DOMAIN email AS citext;
         CREATE COLLATION loose (provider = icu, locale = 'und-u-ks-level1', deterministic = false);
         CREATE TABLE users (a citext, b email, c text COLLATE loose, d text COLLATE \"und-x-icu\");
         INSERT INTO users VALUES ('José', 'José', 'José', 'José')",
    );
    let source = |column| shop.query(&format!("SELECT {column} FROM users"));
    for (column, cause) in
        [("a", "citext"), ("b", "citext"), ("c", "loose"), ("lower(c)", "nondeterministic")]
    {
        let refusal = shop.tool.run(&format!("rebuild key {}", source(column)));
        refusal.fails(cause);
        refusal.fails("--exact-spelling");
        shop.tool.run(&format!("load plain {}", source(column))).succeeds("loaded 1 items");
    }
    for options in
        [source("d"), source("a") + " --exact-spelling", source("c") + " --exact-spelling"]
    {
        shop.tool.run(&format!("rebuild key --error-rate 1e-12 {options}")).succeeds("guard is on");
        assert_holds_exactly(&mut shop.server.connect(), "key", &["José".as_bytes()]);
    }
}

#[test]
fn the_names_of_a_table_and_a_column_are_data() {
    let shop = Shop::open(postgres());
    shop.database.run(
        r#"CREATE SCHEMA "My Shop"; CREATE TABLE "My Shop"."a.b""; --" ("it's \" int);
           INSERT INTO "My Shop"."a.b""; --" VALUES (7); CREATE TABLE "order" AS SELECT 8 AS "select""#,
    );
    let rebuild = |table: &str, column: &str| {
        let (url, table, column) = (shop.database.url(), quote(table), quote(column));
        let source = format!("--database {url} --table {table} --column {column}");
        shop.tool.run(&format!("rebuild key --frozen --error-rate 1e-12 {source}"))
    };
    rebuild(r#"My Shop.a.b"; --"#, r"it's \").succeeds("its guard is on");
    assert_holds_exactly(&mut shop.server.connect(), "key", &[b"7"]);
    rebuild("order", "select").succeeds("its guard is on");
    assert_holds_exactly(&mut shop.server.connect(), "key", &[b"8"]);
    rebuild("order", "1").fails(r#"column "1" does not exist"#);
    rebuild("Order", "select").fails(r#"relation "Order" does not exist"#);
}

#[test]
fn an_abandoned_scan_is_cancelled_on_the_server() {
    let shop = Shop::open(postgres());
    let slow = shop.query("SELECT 1 FROM pg_sleep(600)");
    let keeper = shop.tool.start(&format!("keep key --timeout 1s {slow}"));
    shop.wait_for_sessions("wait_event = 'PgSleep'", 1);
    let first = shop.administer("SELECT pid FROM pg_stat_activity WHERE wait_event = 'PgSleep'");
    shop.wait_for_sessions(&format!("pid = {}", first[0]), 0);
    keeper.signal(Signal::TERM).succeeds("gave up after 1s");
}

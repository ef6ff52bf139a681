//! Scans give every committed row as the application would send it, or fail.

use testkit::Talk;
use testkit::databases::Database;

use super::{Shop, engine, is_mariadb, numbers};
use crate::tool::assert_holds_exactly;

#[test]
fn the_servers_settings_do_not_change_a_scan() {
    let shop = Shop::on(Database::start(engine()));
    shop.database.run(
        "CREATE TABLE products (id char(5) COLLATE utf8mb4_bin);
         INSERT INTO products VALUES ('a'), ('b')",
    );
    shop.administer("SET GLOBAL sql_mode = 'ANSI,PAD_CHAR_TO_FULL_LENGTH', sql_select_limit = 1");
    let mut deleter = shop.database.session();
    deleter.run("BEGIN; DELETE FROM products");
    for (key, level) in [("lowest", "READ UNCOMMITTED"), ("highest", "SERIALIZABLE")] {
        shop.administer(&format!("SET GLOBAL TRANSACTION ISOLATION LEVEL {level}"));
        let source =
            format!("--database {} --query 'SELECT id FROM products'", shop.database.url());
        shop.tool.run(&format!("load {key} {source}")).succeeds("loaded 2 items");
        assert_holds_exactly(&mut shop.server.connect(), key, &[b"a", b"b"]);
    }

    let connection_id = deleter.run("SELECT CONNECTION_ID()").remove(0);
    let source = format!("--database {} --query 'SELECT id FROM products'", shop.database.url());
    let rebuild = shop.tool.start(&format!("rebuild key {source}"));
    rebuild.wait_for(&format!("the transaction of connection {connection_id},"));
    deleter.run("ROLLBACK");
    rebuild.finish().succeeds("guard is on");
    shop.server.connect().check("BF.GUARD key a b", "[1, 1]");
}

#[test]
fn a_source_that_would_make_a_wrong_guard_is_refused() {
    let shop = Shop::on(Database::start(engine()));
    shop.database.run(
        "CREATE TABLE users (n int, name varchar(20), bio longtext, kind enum('a'),
             exact varchar(20) COLLATE utf8mb4_bin, raw varbinary(20), born date);
         INSERT INTO users VALUES (1, 'José', 'a', 'a', 'José', 'a', '2000-01-01');
         CREATE TABLE archive (n int) ENGINE = MyISAM; INSERT INTO archive VALUES (1);
         CREATE VIEW inner_view AS SELECT n FROM archive;
         CREATE VIEW outer_view AS SELECT n FROM inner_view;
         CREATE TABLE `a``b` (`c`` FROM users --` int); INSERT INTO `a``b` VALUES (7)",
    );
    for column in ["name", "lower(name)", "bio", "concat(bio, 'x')", "kind"] {
        let query = format!("SELECT {column} FROM users");
        shop.rebuild_from("key", &query).fails("--exact-spelling");
    }
    shop.rebuild("key", "--frozen --table users --column name").fails("--exact-spelling");
    shop.rebuild("key", "--frozen --table shop.users --column name --exact-spelling")
        .succeeds("guard is on");
    let mut exact = vec!["n", "exact", "raw", "born", "concat('user:', n)", "lower(exact)"];
    if is_mariadb() {
        shop.database.run("ALTER TABLE users ADD u uuid; UPDATE users SET u = uuid()");
        exact.push("u");
    }
    for column in exact {
        shop.rebuild_from("key", &format!("SELECT {column} FROM users")).succeeds("guard is on");
    }

    for query in ["SELECT n + 1 FROM users JOIN archive USING (n)", "SELECT n FROM outer_view"] {
        shop.rebuild_from("key", query).fails("`shop`.`archive` uses the engine MyISAM");
    }
    let source = format!("--database {} --query 'SELECT n FROM archive'", shop.database.url());
    shop.tool.run(&format!("load plain {source}")).succeeds("loaded 1 items");

    let recursive = "WITH RECURSIVE r (n) AS (SELECT 1 UNION SELECT n + 1 FROM r WHERE n < 10000)
        SELECT n FROM r";
    let cause = if is_mariadb() { "may be incomplete" } else { "Recursive query aborted" };
    shop.rebuild_from("key", recursive).fails(cause);
    shop.administer("SET GLOBAL group_concat_max_len = 8");
    let cut = format!("SELECT CAST(group_concat(n) AS BINARY) FROM {}", numbers(2));
    shop.rebuild_from("key", &cut).fails("was cut by");
    shop.rebuild_from("key", "SELECT BINARY name FROM users").succeeds("guard is on");
    shop.administer("SET GLOBAL max_error_count = 0");
    shop.rebuild_from("key", &cut).fails("may be incomplete");
    shop.rebuild_from("key", "SELECT n FROM users WHERE n = ?").fails("has a `?`");
    shop.rebuild_from("key", "DROP TABLE users").fails("");
    assert_eq!(shop.database.run("SELECT n FROM users"), ["1"]);

    let url = shop.database.url();
    let url = url.strip_suffix("/shop").expect("it names the database");
    shop.tool
        .run(&format!("check key --database {url} --table users --column n"))
        .fails("DATABASE.TABLE");
    shop.rebuild("odd", "--frozen --table 'a`b' --column 'c` FROM users -- x'")
        .fails("Unknown column");
    shop.rebuild("odd", "--frozen --table 'a`b' --column 'c` FROM users --'")
        .succeeds("guard is on");
    assert_holds_exactly(&mut shop.server.connect(), "odd", &[b"7"]);
}

#[test]
fn a_writable_replica_is_refused_even_while_it_is_stopped() {
    let shop = Shop::on(Database::start(engine()));
    let rebuild = || shop.rebuild_from("key", "SELECT 1");
    rebuild().succeeds("guard is on");

    let (port, source) = (shop.database.port(), if is_mariadb() { "MASTER" } else { "SOURCE" });
    let subject = if is_mariadb() { "MASTER" } else { "REPLICATION SOURCE" };
    shop.administer(&format!(
        "CHANGE {subject} TO {source}_HOST = '127.0.0.1', {source}_PORT = {port}"
    ));
    if !is_mariadb() {
        shop.administer("REVOKE REPLICATION CLIENT ON *.* FROM shop");
    }
    let denied = rebuild();
    denied.fails("run: GRANT PROCESS");
    shop.administer(&super::advice(&denied.log, "GRANT"));

    let refused = rebuild();
    refused.fails("use the primary");
    shop.administer(&super::advice(&refused.log, "RESET"));
    rebuild().succeeds("guard is on");
}

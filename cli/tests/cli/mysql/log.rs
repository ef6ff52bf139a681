//! The ways in which a row can be written to the binary log.

use std::fs;

use super::{Shop, is_mariadb, numbers};

const PRODUCTS: &str = "CREATE TABLE products
    (pk int AUTO_INCREMENT PRIMARY KEY, details json, id varchar(40), n int)";

fn compression() -> &'static str {
    if is_mariadb() {
        "SET GLOBAL log_bin_compress = ON, log_bin_compress_min_len = 10"
    } else {
        "SET binlog_transaction_compression = ON"
    }
}

#[test]
fn rows_come_however_they_are_written() {
    let shop = Shop::followable();
    shop.administer(&format!(
        "{PRODUCTS}; CREATE TABLE orders (id varchar(40));
         CREATE TRIGGER copy AFTER INSERT ON orders FOR EACH ROW
             INSERT INTO products (id) VALUES (NEW.id);
         CREATE VIEW listed AS SELECT id FROM products;
         CREATE TABLE parts (id int) PARTITION BY HASH (id) PARTITIONS 2"
    ));
    let (keeper, second_keeper) = (shop.follow(&["products", "parts"]), shop.follow(&["orders"]));
    let streams = |sql: &str, items: &[&str]| {
        shop.assert_streams_sql(&keeper, "products", sql, items);
    };
    let insert = |id: &str| format!("INSERT INTO products (id) VALUES ('{id}')");

    streams("INSERT INTO products VALUES (1, '[1, \"a long text\"]', 'a', 0)", &["a"]);
    streams("UPDATE products SET id = 'renamed'", &["renamed"]);
    streams(
        "INSERT INTO products (pk) VALUES (1) ON DUPLICATE KEY UPDATE id = 'upsert'",
        &["upsert"],
    );
    streams("REPLACE INTO products (pk, id) VALUES (2, 'b'), (2, 'replaced')", &["replaced"]);
    streams(
        "INSERT INTO listed VALUES ('view'); INSERT INTO orders VALUES ('trigger')",
        &["view", "trigger"],
    );
    shop.assert_streams_sql(&keeper, "parts", "INSERT INTO parts VALUES (-1), (-2)", &["-1", "-2"]);
    if is_mariadb() {
        shop.tool.write("rows", "loaded\n");
        let file = shop.tool.dir().join("rows").display().to_string();
        streams(&format!("LOAD DATA INFILE '{file}' INTO TABLE products (id)"), &["loaded"]);
    }

    let minimal = "SET binlog_row_image = MINIMAL";
    streams(&format!("{minimal}; {}; UPDATE products SET n = 1", insert("minimal")), &["minimal"]);
    streams(&format!("{minimal}; UPDATE products SET id = 'shifted' WHERE pk = 2"), &["shifted"]);
    if !is_mariadb() {
        let update = "SET binlog_row_value_options = PARTIAL_JSON; UPDATE products
            SET details = JSON_SET(details, '$[0]', 2), id = concat('partial', pk) WHERE pk < 3";
        streams(update, &["partial1", "partial2"]);
    }

    let (xa, savepoint) = (insert("xa"), insert("savepoint"));
    streams(&format!("XA START 'x'; {xa}; XA END 'x'; XA PREPARE 'x'; XA COMMIT 'x'"), &["xa"]);
    streams(
        &format!("BEGIN; {savepoint}; SAVEPOINT s; {xa}; ROLLBACK TO s; COMMIT"),
        &["savepoint"],
    );
    for (id, before) in [
        ("rotated", "FLUSH BINARY LOGS; FLUSH BINARY LOGS"),
        ("reopened", "FLUSH TABLES; ANALYZE TABLE products; GRANT SELECT ON products TO shop"),
        ("no checksum", "SET GLOBAL binlog_checksum = NONE"),
        ("checksum", "SET GLOBAL binlog_checksum = CRC32"),
        ("unrelated", "CREATE DATABASE other; USE other; CREATE TABLE products (id int); USE shop"),
        (
            "heartbeat",
            "CREATE TABLE mysql.rds_heartbeat2 (id int PRIMARY KEY, value bigint);
             SET binlog_format = STATEMENT;
             INSERT INTO mysql.rds_heartbeat2(id, value) values (1,2) ON DUPLICATE KEY UPDATE value = 2;
             SET binlog_format = ROW",
        ),
        ("compressed", compression()),
    ] {
        streams(&format!("{before}; {}", insert(id)), &[id]);
    }
    let update = "UPDATE products SET id = concat('compressed', pk)";
    streams(&format!("{}; {update}", compression()), &["compressed1", "compressed2"]);

    // An event that is longer than one of the protocol's packets.
    shop.administer("SET GLOBAL max_allowed_packet = 67108864");
    if is_mariadb() {
        shop.administer("SET GLOBAL log_bin_compress = OFF");
    }
    let details = "JSON_QUOTE(repeat('x', 17000000))";
    streams(&format!("INSERT INTO products (details, id) VALUES ({details}, 'huge')"), &["huge"]);

    // The keepers did not evict each other.
    shop.assert_streams_sql(
        &second_keeper,
        "orders",
        "INSERT INTO orders VALUES ('second')",
        &["second"],
    );
}

#[test]
fn writes_without_logged_rows_are_found_by_a_scan() {
    let shop = Shop::followable();
    shop.administer(&format!(
        "{PRODUCTS}; CREATE TABLE orders (id varchar(40));
         CREATE TRIGGER copy AFTER INSERT ON orders FOR EACH ROW
             INSERT INTO products (id) VALUES (NEW.id)"
    ));
    let keeper = shop.follow(&["products"]);

    shop.administer("SET binlog_format = STATEMENT; INSERT INTO orders VALUES ('secret')");
    shop.assert_guards("products", &["secret"]);
    keeper.wait_for("every connection needs binlog_format = ROW");

    shop.administer(&format!(
        "{}; SET binlog_format = STATEMENT; INSERT INTO orders VALUES ('compressed')",
        compression()
    ));
    shop.assert_guards("products", &["compressed"]);

    // Nothing shows such a row until the next scan.
    drop(keeper);
    let source = format!("--database {} --table orders --column id", shop.database.url());
    let keeper = shop.tool.start(&format!("keep orders {source} --exact-spelling --every 2s"));
    shop.wait_for_proof("orders");
    shop.administer("SET sql_log_bin = 0; INSERT INTO orders VALUES ('unlogged')");
    keeper.wait_for("'unlogged'");
    shop.assert_guards("orders", &["unlogged"]);
}

#[test]
fn a_minimal_row_image_hides_no_value() {
    let shop = Shop::followable();
    // Each table has a row whose id is 7, and none of these writes names that column.
    let (insert, replace) =
        ("INSERT INTO # (pk) VALUES (2)", "REPLACE INTO # (pk, n) VALUES (1, -1)");
    let cases = [
        ("inserted", "int DEFAULT -1", insert, "-1"),
        ("replaced", "varchar(9) DEFAULT 'NULL'", replace, "NULL"),
        ("computed", "int DEFAULT (pk - 2)", replace, "-1"),
        ("lenient", "decimal(12,2) NOT NULL", replace, "0.00"),
        ("blank", "varchar(9) NOT NULL", insert, ""),
        ("updated", "int", "UPDATE # SET n = -1", "-1"),
        ("replacing", "int", replace, "-1"),
    ];
    let mut session = shop.database.administrator();
    session.run("USE shop; SET sql_mode = '', binlog_row_image = MINIMAL");
    for (table, column, ..) in cases {
        session.run(&format!(
            "CREATE TABLE {table} (pk int PRIMARY KEY, n int, id {column});
             INSERT INTO {table} VALUES (1, 1, 7)"
        ));
    }
    session.run(
        "CREATE TRIGGER a BEFORE UPDATE ON updated FOR EACH ROW SET NEW.id = NEW.n;
         CREATE TRIGGER b BEFORE INSERT ON replacing FOR EACH ROW SET NEW.id = NEW.n",
    );
    let keeper = shop.follow(&cases.map(|(table, ..)| table));
    for (table, column, write, item) in cases {
        let mut write = || drop(session.run(&write.replace('#', table)));
        if column.contains("DEFAULT") {
            write();
            shop.assert_guards(table, &[item]);
        } else {
            shop.assert_streams(&keeper, table, write, &[item]);
        }
    }
    keeper.wait_for("run: SET GLOBAL binlog_row_image = FULL");
}

#[test]
fn a_transaction_that_was_prepared_before_the_keeper_started_is_waited_for() {
    let mut shop = Shop::followable();
    shop.database.run(&format!(
        "{PRODUCTS}; XA START 'x'; INSERT INTO products (id) VALUES ('prepared');
         XA END 'x'; XA PREPARE 'x'"
    ));
    shop.database.stop();
    shop.database.resume();
    let keeper = shop.keep(&["products"]);
    keeper.wait_for("a transaction that XA RECOVER lists");
    shop.administer("XA COMMIT 'x'");
    shop.assert_guards("products", &["prepared"]);
}

#[test]
fn serial_ids_are_let_through_before_they_are_committed() {
    let shop = Shop::followable();
    shop.database
        .run("CREATE TABLE orders (id bigint AUTO_INCREMENT PRIMARY KEY) AUTO_INCREMENT = 5000");
    let _keeper = shop.follow(&["orders"]);
    shop.assert_guards("orders", &["5000"]);

    // Numbers that are used up without a row.
    shop.database.run("BEGIN; INSERT INTO orders VALUES (900000); ROLLBACK");
    let mut con = shop.server.connect();
    testkit::wait_until("the next id is let through", || {
        redis::cmd("BF.EXISTS").arg("orders").arg(900_001).query(&mut con) == Ok(true)
    });
}

#[test]
#[cfg(target_os = "linux")]
fn memory_does_not_grow_with_a_transaction() {
    let shop = Shop::followable();
    shop.database.run("CREATE TABLE products (filler varbinary(255), id int)");
    let keeper = shop.follow(&["products"]);
    let peak_kilobytes = || -> u64 {
        let status = fs::read_to_string(format!("/proc/{}/status", keeper.pid())).unwrap();
        let line = status.lines().find(|line| line.starts_with("VmHWM")).unwrap();
        line.split_whitespace().nth(1).unwrap().parse().unwrap()
    };
    let before = peak_kilobytes();

    // 25 MB that cannot be compressed, and so are several packets of one event on MySQL.
    shop.administer("FLUSH BINARY LOGS");
    let rows = format!("SELECT random_bytes(250), -n - 1 FROM {}", numbers(5));
    shop.administer(&format!("{}; INSERT INTO products {rows}", compression()));
    shop.assert_guards("products", &["-1", "-100000"]);
    let last_log = shop.administer("SHOW BINARY LOGS").pop().unwrap();
    let file = last_log.split('\t').next().unwrap();
    let events = shop.administer(&format!("SHOW BINLOG EVENTS IN '{file}' LIMIT 9")).join("\n");
    assert!(events.contains("Transaction_payload") || events.contains("Write_rows_compressed"));
    let growth = peak_kilobytes() - before;
    assert!(growth < 16_000, "it grew by {growth} kB");
    assert!(!keeper.log().contains("cannot"), "{}", keeper.log());
}

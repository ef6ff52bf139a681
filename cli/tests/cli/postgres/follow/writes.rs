//! Whoever writes a row and however, its id comes through the stream as a scan would give it.

use testkit::wait_until;

use crate::certificates::Certificates;
use crate::postgres::connections::shop_with_tls;
use crate::postgres::{Shop, postgres};

#[test]
fn every_kind_of_write_is_followed() {
    let shop = Shop::open(postgres().followable().args("-c max_prepared_transactions=1"));
    shop.database.run(
        "CREATE TABLE items (gone int, note text, id text PRIMARY KEY, slug text);
         ALTER TABLE items DROP gone, ALTER note SET STORAGE EXTERNAL;
         INSERT INTO items VALUES (repeat('x', 9000), 'first');
         CREATE TABLE keyless (id text); ALTER TABLE keyless REPLICA IDENTITY FULL;
         INSERT INTO keyless VALUES ('first')",
    );
    shop.publish("items, keyless");
    let _keeper = shop.keep(&["items", "items:slug", "keyless"]);
    let insert = |id| format!("INSERT INTO items (id) VALUES ('{id}')");
    for (id, sql) in [
        ("inserted", insert("inserted")),
        ("copied", "\\copy items (id) FROM PROGRAM 'echo copied'\nSELECT 1".into()),
        ("renamed", "UPDATE items SET id = 'renamed' WHERE id = 'first'".into()),
        ("upserted", insert("copied") + " ON CONFLICT (id) DO UPDATE SET id = 'upserted'"),
        ("unflushed", format!("SET synchronous_commit = off; {}", insert("unflushed"))),
        (
            "two-phase",
            format!("BEGIN; {}; PREPARE TRANSACTION 'a'; COMMIT PREPARED 'a'", insert("two-phase")),
        ),
        (
            "kept",
            format!(
                "BEGIN; SAVEPOINT a; {}; ROLLBACK TO a; {}; COMMIT",
                insert("undone"),
                insert("kept")
            ),
        ),
    ] {
        shop.assert_streams("items", &sql, id);
    }
    assert!(!shop.holds("items", "undone"));
    shop.assert_streams("items:slug", "UPDATE items SET slug = 'tea' WHERE id = 'renamed'", "tea");
    shop.assert_streams("keyless", "UPDATE keyless SET id = 'second'", "second");
    shop.database.run("INSERT INTO items (id) SELECT generate_series(1, 20000)");
    shop.assert_proved("items", "20000");
    let check = format!("check items --database {} --table items --column id", shop.database.url());
    shop.tool.run(&check).succeeds("0 of");
    assert_eq!(shop.slots().len(), 1);
}

#[test]
fn the_stream_and_the_scan_give_the_same_bytes() {
    let uuid = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11";
    let cases: &[(&str, &str, &[u8])] = &[
        ("smallint", "-7", b"-7"),
        ("integer", "007", b"7"),
        ("bigint", "9223372036854775807", b"9223372036854775807"),
        ("numeric(9, 2)", "1.5", b"1.50"),
        ("uuid", &format!("'{}'", uuid.to_uppercase()), uuid.as_bytes()),
        ("date", "'2024-02-01'", b"2024-02-01"),
        ("char(5)", "' a'", b" a"),
        ("varchar(5)", "'é '", "é ".as_bytes()),
        ("text", r"E'a\nb\t\\N\r'", b"a\nb\t\\N\r"),
        ("text", "''", b""),
        ("bytea", r"'\x00ff5c0a'", b"\0\xff\\\n"),
        ("inet", "'10.0.0.1'", b"10.0.0.1"),
        ("size", "'large'", b"large"),
        ("short_hash", r"'\x0001'", b"\0\x01"),
        ("citext", "'José'", "José".as_bytes()),
    ];
    let shop = Shop::open(postgres().followable());
    shop.administer(
        "\\connect postgres
         DROP DATABASE shop; CREATE DATABASE shop OWNER shop ENCODING LATIN1 TEMPLATE template0;
         ALTER USER shop SET DateStyle = German; ALTER USER shop SET bytea_output = escape",
    );
    let columns = cases.iter().enumerate().map(|(number, (kind, ..))| format!("c{number} {kind}"));
    shop.database.run(&format!(
        "CREATE EXTENSION citext; CREATE TYPE size AS ENUM ('large');
         CREATE DOMAIN hash AS bytea; CREATE DOMAIN short_hash AS hash; CREATE TABLE types ({})",
        Vec::from_iter(columns).join(", ")
    ));
    shop.publish("types");
    let keys = Vec::from_iter((0..cases.len()).map(|number| format!("types:c{number}")));
    let url = shop.database.url();
    let settings = format!("database = {url:?}\nexact-spelling = true");
    let _keeper = shop.keep_with(&settings, &Vec::from_iter(keys.iter().map(String::as_str)));
    keys.iter().for_each(|key| shop.wait_for_proof(key));
    let values = Vec::from_iter(cases.iter().map(|case| case.1)).join(", ");
    let insert = format!(
        "SET client_encoding = UTF8; INSERT INTO types VALUES ({values}); INSERT INTO types DEFAULT VALUES"
    );
    shop.assert_streams(&keys[0], &insert, cases[0].2);
    for (number, (key, (.., item))) in keys.iter().zip(cases).enumerate() {
        assert!(shop.holds(key, item), "{key}");
        let source = format!("--database {url} --table types --column c{number} --exact-spelling");
        shop.tool.run(&format!("check {key} {source}")).succeeds("0 of 1");
    }
}

#[test]
fn partitions_children_and_odd_names_are_followed() {
    let shop = Shop::open(postgres().followable());
    shop.database.run(
        r#"CREATE TABLE parts (id int PRIMARY KEY, note text) PARTITION BY RANGE (id);
           CREATE TABLE low PARTITION OF parts FOR VALUES FROM (0) TO (10);
           CREATE TABLE high (note text, id int NOT NULL); ALTER TABLE parts ATTACH PARTITION high DEFAULT;
           CREATE TABLE parent (id int PRIMARY KEY);
           CREATE TABLE child (extra int, PRIMARY KEY (id)) INHERITS (parent);
           CREATE SCHEMA "It's"; CREATE TABLE "It's"."a.""b" ("c\D" int PRIMARY KEY);
           CREATE PUBLICATION "O'""Brien\" FOR TABLE parts, parent, "It's"."a.""b""#,
    );
    let odd = r#"It's.a."b:c\D"#;
    let settings =
        format!("database = {:?}\npublication = {:?}", shop.database.url(), r#"O'"Brien\"#);
    let _keeper = shop.keep_with(&settings, &["parts", "high", "parent", odd]);
    shop.assert_streams("parent", "INSERT INTO child VALUES (5, 6)", "5");
    shop.assert_streams(odd, r#"INSERT INTO "It's"."a.""b" VALUES (1)"#, "1");
    for (via_root, id) in [(false, 1), (true, 2)] {
        shop.database.run(&format!(
            r#"ALTER PUBLICATION "O'""Brien\" SET (publish_via_partition_root = {via_root})"#
        ));
        shop.assert_streams("parts", &format!("INSERT INTO parts VALUES ({id})"), id.to_string());
        let moved = (id + 10).to_string();
        shop.assert_streams(
            "high",
            &format!("UPDATE parts SET id = {moved} WHERE id = {id}"),
            &moved,
        );
        assert!(shop.holds("parts", moved));
    }
}

#[test]
fn a_serial_id_is_let_through_before_its_commit() {
    let shop = Shop::open(postgres().followable());
    shop.database.run(
        "CREATE TABLE fresh (id serial PRIMARY KEY);
         CREATE TABLE late (id bigint GENERATED ALWAYS AS IDENTITY (START 50000) PRIMARY KEY)",
    );
    // The user may use the first sequence, and not even that the second.
    shop.administer(
        "CREATE TABLE usable (id serial PRIMARY KEY); CREATE TABLE hidden (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY);
         SELECT setval('usable_id_seq', 70000), setval('hidden_id_seq', 90000);
         INSERT INTO hidden DEFAULT VALUES;
         GRANT ALL ON usable, hidden TO shop; GRANT USAGE ON usable_id_seq TO shop;
         CREATE PUBLICATION ironbloom FOR ALL TABLES",
    );
    let tables = ["fresh", "late", "usable", "hidden"];
    let _keeper = shop.keep(&tables);
    tables.iter().for_each(|table| shop.wait_for_proof(table));
    let mut writer = shop.database.session();
    for table in tables {
        let id = writer.run(&format!("BEGIN; INSERT INTO {table} DEFAULT VALUES RETURNING id"));
        assert!(shop.holds(table, &id[0]), "{table} lacks {id:?}");
        writer.run("ROLLBACK");
    }
    // Only the sequence tells of numbers that were handed out and never committed.
    writer.run("SELECT setval('fresh_id_seq', 3000)");
    wait_until("the next id is let through", || shop.holds("fresh", "3001"));
}

#[test]
fn the_stream_logs_in_as_a_scan_does() {
    let certificates = Certificates::new();
    let shop = shop_with_tls(&certificates);
    shop.database.run("CREATE TABLE items (id text PRIMARY KEY, note text)");
    shop.publish("items");
    let [authority, certificate, key] =
        ["ca.crt", "leaf.crt", "leaf.key"].map(|name| certificates.path(name));
    let url = format!(
        "postgres://leaf@127.0.0.1:{}/shop?sslrootcert={authority}&sslcert={certificate}&sslkey={key}",
        shop.database.port()
    );
    let _keeper = shop.keep_with(&format!("database = {url:?}"), &["items"]);
    // It spans many TLS records and reads.
    shop.assert_streams(
        "items",
        "INSERT INTO items VALUES ('large', repeat('x', 1000000))",
        "large",
    );
    let encrypted = "SELECT client_dn FROM pg_stat_ssl JOIN pg_stat_replication USING (pid)";
    assert_eq!(shop.administer(encrypted), ["/CN=leaf"]);
}

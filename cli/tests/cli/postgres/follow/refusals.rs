//! What cannot be followed is refused, and the statements that the keeper prints mend it.

use super::advice;
use crate::postgres::{Shop, postgres};

#[test]
fn the_printed_statements_set_a_server_up_and_break_no_update() {
    let mut shop = Shop::open(postgres());
    shop.database.run(
        r#"CREATE TABLE "Keyless" (id int, twice int GENERATED ALWAYS AS (id * 2) STORED);
           INSERT INTO "Keyless" VALUES (1)"#,
    );
    let keeper = shop.keep(&["Keyless"]);
    shop.administer(&advice(&keeper, "wal_level is replica"));
    shop.database.stop();
    shop.database.resume();
    shop.database.run(&advice(&keeper, "there is no publication"));
    shop.administer(&advice(&keeper, "cannot open the change log"));
    shop.assert_proved("Keyless", "1");
    shop.assert_streams("Keyless", r#"UPDATE "Keyless" SET id = 2; DELETE FROM "Keyless""#, "2");
}

#[test]
fn the_printed_statements_mend_each_table() {
    let shop = Shop::open(postgres().followable());
    shop.database.run(
        "CREATE TABLE unlisted (id int) PARTITION BY RANGE (id);
         CREATE TABLE unlisted_all PARTITION OF unlisted DEFAULT;
         CREATE TABLE deferred (id int PRIMARY KEY DEFERRABLE);
         CREATE TABLE filtered (id int PRIMARY KEY); CREATE TABLE narrow (id int, key serial PRIMARY KEY);
         CREATE TABLE parent (id int PRIMARY KEY); CREATE UNLOGGED TABLE unlogged (id int PRIMARY KEY);
         CREATE TABLE mixed (id int PRIMARY KEY) PARTITION BY RANGE (id);
         CREATE UNLOGGED TABLE mixed_all PARTITION OF mixed DEFAULT;
         CREATE PUBLICATION ironbloom FOR TABLE filtered WHERE (id > 9), narrow (key), parent, mixed
            WITH (publish = 'insert, delete');
         CREATE TABLE child () INHERITS (parent)",
    );
    shop.administer("CREATE SCHEMA vault; CREATE TABLE vault.secret (id int PRIMARY KEY)");
    let tables = [
        "unlisted",
        "deferred",
        "filtered",
        "narrow",
        "parent",
        "unlogged",
        "mixed",
        "vault.secret",
    ];
    let keeper = shop.keep(&tables);
    for problem in [
        "leaves out inserts or updates",
        "public.unlisted_all is not in publication",
        "public.deferred is not in publication",
        "can hide ids of public.filtered",
        "can hide ids of public.narrow",
        "public.child is not in publication",
        "public.unlogged is not logged",
        "public.unlogged is not in publication",
        "public.mixed_all is not logged",
        "GRANT USAGE",
        "GRANT SELECT",
        "vault.secret is not in publication",
    ] {
        shop.administer(&advice(&keeper, problem));
    }
    assert_eq!(shop.database.run("SELECT pubdelete FROM pg_publication"), ["t"]);
    shop.administer("GRANT INSERT, UPDATE ON vault.secret TO shop");
    for table in tables {
        let writes = format!("INSERT INTO {table} VALUES (1); UPDATE {table} SET id = 2");
        shop.assert_streams(table, &writes, "2");
    }
    shop.assert_streams("parent", "INSERT INTO child VALUES (3); UPDATE child SET id = 4", "4");
}

#[test]
fn what_is_not_in_the_log_is_refused() {
    let shop = Shop::open(postgres().followable());
    shop.administer(
        "CREATE TABLE sound (id int PRIMARY KEY, twice int GENERATED ALWAYS AS (id * 2) STORED,
            price float8, tags int[]);
         CREATE VIEW shown AS SELECT id FROM sound;
         CREATE MATERIALIZED VIEW stored AS SELECT id FROM sound;
         CREATE FOREIGN DATA WRAPPER nothing; CREATE SERVER far FOREIGN DATA WRAPPER nothing;
         CREATE TABLE spread (id int) PARTITION BY RANGE (id);
         CREATE FOREIGN TABLE remote PARTITION OF spread DEFAULT SERVER far;
         CREATE TABLE tenants (id int PRIMARY KEY); ALTER TABLE tenants ENABLE ROW LEVEL SECURITY;
         GRANT ALL ON ALL TABLES IN SCHEMA public TO shop;
         CREATE PUBLICATION ironbloom FOR ALL TABLES",
    );
    let cases = [
        ("sound:twice", "the column is generated in public.sound"),
        ("sound:price", "float8, has no single text form"),
        ("sound:tags", "_int4, has no single text form"),
        ("sound:ctid", r#"public.sound has no column "ctid""#),
        ("Sound", r#"there is no table "Sound""#),
        ("shown", "public.shown is not a table"),
        ("stored", "public.stored is not a table"),
        ("spread", "public.remote is a foreign table"),
        ("tenants", "row-level security"),
    ];
    let keeper = shop.keep(&Vec::from_iter(cases.iter().map(|case| case.0).chain(["sound"])));
    shop.assert_streams("sound", "INSERT INTO sound VALUES (1)", "1");
    for (key, cause) in cases {
        keeper.wait_for(cause);
        assert_ne!(shop.stat(key, "guard"), "on", "{key}");
    }
}

/// From version 18, `REPLICA IDENTITY FULL` with a virtual column makes updates fail.
#[test]
fn no_statement_is_printed_that_a_virtual_column_would_make_harmful() {
    let shop = Shop::open(postgres().followable());
    let is_virtual = shop.major_version() >= 18;
    let kind = if is_virtual { "VIRTUAL" } else { "STORED" };
    shop.database
        .run(&format!("CREATE TABLE items (id int, one int GENERATED ALWAYS AS (1) {kind})"));
    let keeper = shop.keep(&["items"]);
    if is_virtual {
        keeper.wait_for("first give public.items a primary key");
        assert!(!keeper.log().contains("run: "), "{}", keeper.log());
        shop.database.run("ALTER TABLE items ADD PRIMARY KEY (id)");
    }
    shop.database.run(&advice(&keeper, "there is no publication \"ironbloom\"; as the owner"));
    shop.assert_streams("items", "INSERT INTO items VALUES (1); UPDATE items SET id = 2", "2");
}

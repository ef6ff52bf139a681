//! Changes of definition that give a column values which are not in the log.

use crate::postgres::{Shop, postgres};

const PLAIN: &str = "CREATE TABLE @ (id int PRIMARY KEY, other int); INSERT INTO @ VALUES (1, 77)";
const PARTITIONED: &str = "CREATE TABLE @ (id int PRIMARY KEY) PARTITION BY RANGE (id);
    CREATE TABLE @_rest PARTITION OF @ FOR VALUES FROM (100) TO (999); CREATE TABLE @_new (id int PRIMARY KEY)";

/// A table's name, which stands for `@`; how it is made; and a transaction that gives it the id 77.
const CASES: &[(&str, &str, &str)] = &[
    (
        "attached",
        PARTITIONED,
        "INSERT INTO @_new VALUES (77); ALTER TABLE @ ATTACH PARTITION @_new DEFAULT",
    ),
    (
        "reattached",
        "CREATE TABLE @ (id int PRIMARY KEY) PARTITION BY RANGE (id); CREATE TABLE @_all PARTITION OF @ DEFAULT",
        "ALTER TABLE @ DETACH PARTITION @_all; INSERT INTO @_all VALUES (77);
         ALTER TABLE @ ATTACH PARTITION @_all DEFAULT",
    ),
    (
        "inherited",
        PLAIN,
        "CREATE TABLE @_child (LIKE @ INCLUDING ALL); INSERT INTO @_child VALUES (77);
         ALTER TABLE @_child INHERIT @; ALTER PUBLICATION ironbloom ADD TABLE @_child",
    ),
    ("converted", PLAIN, "ALTER TABLE @ ALTER id TYPE int USING id + 76"),
    ("column_swapped", PLAIN, "ALTER TABLE @ RENAME id TO old; ALTER TABLE @ RENAME other TO id"),
    (
        "column_swapped_back",
        PLAIN,
        "ALTER TABLE @ RENAME id TO away; ALTER TABLE @ RENAME other TO id; INSERT INTO @ VALUES (77, 5);
         ALTER TABLE @ RENAME id TO other; ALTER TABLE @ RENAME away TO id",
    ),
    ("column_replaced", PLAIN, "ALTER TABLE @ RENAME id TO old; ALTER TABLE @ ADD id int DEFAULT 77"),
    (
        "table_swapped",
        PLAIN,
        "CREATE TABLE @_next (id int PRIMARY KEY); INSERT INTO @_next VALUES (77);
         ALTER PUBLICATION ironbloom ADD TABLE @_next; DROP TABLE @; ALTER TABLE @_next RENAME TO @",
    ),
    (
        "rejoined",
        PLAIN,
        "ALTER PUBLICATION ironbloom DROP TABLE @; INSERT INTO @ VALUES (77);
         ALTER PUBLICATION ironbloom ADD TABLE @",
    ),
    (
        "relabelled",
        "CREATE TYPE @_id AS ENUM ('1'); CREATE TABLE @ (id @_id PRIMARY KEY); INSERT INTO @ VALUES ('1')",
        "ALTER TYPE @_id RENAME VALUE '1' TO '77'",
    ),
    (
        "muted",
        PLAIN,
        "ALTER PUBLICATION ironbloom SET (publish = 'update'); INSERT INTO @ VALUES (77);
         ALTER PUBLICATION ironbloom SET (publish = 'insert, update')",
    ),
];

#[test]
fn no_proof_passes_over_a_change_that_hides_ids() {
    let shop = Shop::open(postgres().followable());
    let mut session = shop.database.session();
    let tables = Vec::from_iter(CASES.iter().map(|case| case.0));
    for (table, definition, _) in CASES {
        session.run(&definition.replace('@', table));
    }
    shop.publish(&tables.join(", "));
    let _keeper = shop.keep(&tables);
    tables.iter().for_each(|table| shop.wait_for_proof(table));
    for (table, _, change) in CASES {
        session.run(&format!("BEGIN; {}; COMMIT", change.replace('@', table)));
        shop.assert_proved(table, "77");
    }
    shop.assert_streams("column_swapped", "INSERT INTO column_swapped VALUES (4, 5)", "5");
    shop.assert_streams("table_swapped", "INSERT INTO table_swapped VALUES (5)", "5");
    shop.assert_streams("attached", "INSERT INTO attached_new VALUES (5)", "5");
}

#[test]
fn a_schemas_publication_is_followed_also_when_a_table_leaves_and_returns() {
    let shop = Shop::open(postgres().followable());
    shop.database.run("CREATE SCHEMA away; CREATE TABLE items (id int PRIMARY KEY)");
    shop.administer("CREATE PUBLICATION ironbloom FOR TABLES IN SCHEMA public");
    let keeper = shop.keep(&["items"]);
    shop.assert_streams("items", "INSERT INTO items VALUES (1)", "1");
    for (id, sql) in [
        (
            "2",
            "ALTER TABLE items SET SCHEMA away; INSERT INTO away.items VALUES (2); ALTER TABLE away.items SET SCHEMA public",
        ),
        (
            "3",
            "ALTER TABLE items SET UNLOGGED; INSERT INTO items VALUES (3); ALTER TABLE items SET LOGGED",
        ),
    ] {
        shop.database.run(&format!("BEGIN; {sql}; COMMIT"));
        shop.assert_proved("items", id);
    }

    // Version 18 skips a missing publication without an error.
    shop.administer("DROP PUBLICATION ironbloom; INSERT INTO items VALUES (4)");
    keeper.wait_for("there is no publication");
    shop.administer("CREATE PUBLICATION ironbloom FOR ALL TABLES");
    shop.assert_proved("items", "4");
    shop.assert_streams("items", "INSERT INTO items VALUES (5)", "5");
}

#[test]
fn harmless_changes_and_other_tables_troubles_cost_no_rebuild() {
    let shop = Shop::open(postgres().followable());
    shop.database.run(
        "CREATE TABLE items (first int, id int PRIMARY KEY); CREATE TABLE extra (id int PRIMARY KEY);
         CREATE TABLE other (id serial PRIMARY KEY) PARTITION BY RANGE (id);
         CREATE TABLE other_all PARTITION OF other DEFAULT",
    );
    shop.publish("items, other");
    let keeper = shop.keep(&["items", "other", "absent"]);
    let insert = |id| format!("INSERT INTO items (id) VALUES ({id})");
    shop.wait_for_proof("other");
    for (id, change) in (1..).zip([
        "ALTER TABLE items ADD note text DEFAULT 'none', DROP first; CREATE INDEX ON items (note)",
        "VACUUM (ANALYZE, FREEZE) items; GRANT SELECT ON items TO PUBLIC; DELETE FROM items",
        "ALTER PUBLICATION ironbloom ADD TABLE extra",
    ]) {
        shop.assert_streams("items", &format!("{change}; {}", insert(id)), id.to_string());
    }

    // This locks the table, its partition and its sequence.
    let mut migration = shop.database.session();
    migration.run("BEGIN; DROP TABLE other");
    shop.assert_streams("items", &insert(10), "10");
    shop.wait_for_proof("other");
    migration.run("COMMIT");
    keeper.wait_for(r#"there is no table "other""#);
    shop.assert_streams("items", &insert(11), "11");
    assert_eq!(keeper.log().matches(r#"there is no table "absent""#).count(), 1);
}

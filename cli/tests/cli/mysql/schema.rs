//! Tables that change, and columns that cannot be followed.

use super::{Shop, advice, is_mariadb};

#[test]
fn a_changed_table_is_scanned_again_and_followed_in_its_new_form() {
    let shop = Shop::followable();
    // Each table starts with the row -1. The change brings the item without a logged row for it.
    let changes = [
        ("shifted", "ALTER TABLE shifted ADD extra int FIRST", "-1"),
        ("retyped", "ALTER TABLE retyped MODIFY id decimal(9,0), ALGORITHM = COPY", "-1"),
        (
            "swapped_column",
            "ALTER TABLE swapped_column ADD new int DEFAULT -2;
             ALTER TABLE swapped_column DROP id, RENAME COLUMN new TO id",
            "-2",
        ),
        (
            "swapped",
            "CREATE TABLE _swapped_gho (id int); INSERT INTO _swapped_gho VALUES (-2);
             USE mysql; rename /* gh-ost */ table `shop`.`swapped` to `shop`.`_swapped_del`,
                 `shop`.`_swapped_gho` to `shop`.`swapped`",
            "-2",
        ),
        (
            "exchanged",
            "CREATE TABLE parts (id int) PARTITION BY HASH (id) PARTITIONS 1;
             INSERT INTO parts VALUES (-2);
             ALTER TABLE parts EXCHANGE PARTITION p0 WITH TABLE exchanged",
            "-2",
        ),
        ("recreated", "DROP TABLE recreated; CREATE TABLE recreated AS SELECT -2 AS id", "-2"),
    ];
    let tables = changes.map(|(table, ..)| table);
    for table in tables.iter().chain(&["unlogged", "steady"]) {
        shop.database
            .run(&format!("CREATE TABLE {table} (id int); INSERT INTO {table} VALUES (-1)"));
    }
    let keeper = shop.follow(&[&tables[..], &["unlogged", "steady"]].concat());

    let change_all = || {
        changes.iter().for_each(|(_, change, _)| drop(shop.administer(change)));
        shop.administer("SET sql_log_bin = 0; ALTER TABLE unlogged ADD extra int FIRST");
        keeper.wait_for("the table's definition has changed");
        shop.database.run("INSERT INTO steady VALUES (-3)");
    };
    shop.assert_streams(&keeper, "steady", change_all, &["-3"]);
    for (table, _, item) in changes {
        shop.assert_guards(table, &[item]);
    }
    for table in tables.iter().chain(&["unlogged"]) {
        shop.assert_streams_sql(
            &keeper,
            table,
            &format!("INSERT INTO {table} (id) VALUES (-3)"),
            &["-3"],
        );
    }
}

#[test]
fn one_column_in_trouble_says_why_and_leaves_the_others_alone() {
    let shop = Shop::followable();
    shop.administer(
        "CREATE TABLE steady (id int PRIMARY KEY); CREATE TABLE locked (id int AUTO_INCREMENT KEY);
         CREATE TABLE `odd``; name` (id int);
         CREATE VIEW a_view AS SELECT id FROM steady;
         CREATE TABLE nameless (other int);
         CREATE TABLE myisam (id int) ENGINE = MyISAM;
         CREATE TABLE choices (id enum('a'));
         CREATE TABLE wide_text (id varchar(9) CHARACTER SET utf16);
         CREATE TABLE computed (a int, id int AS (a) VIRTUAL);
         CREATE DATABASE other; CREATE TABLE other.parent (id int PRIMARY KEY);
         CREATE TABLE other.private (id int);
         CREATE TABLE other.child (id int, CONSTRAINT up FOREIGN KEY (id)
             REFERENCES other.parent (id) ON UPDATE CASCADE);
         GRANT SELECT ON other.child TO shop",
    );
    let mut troubles = vec![
        ("missing", "`shop`.`missing` does not exist"),
        ("a_view", "`shop`.`a_view` is a view"),
        ("nameless", "has no column `id`"),
        ("myisam", "run: ALTER TABLE `shop`.`myisam` ENGINE = InnoDB"),
        ("choices", "its type is enum"),
        ("wide_text", "its character set is utf16"),
        ("computed", "`id` is virtual"),
        ("other.private", "run: GRANT SELECT ON `other`.`private` TO `shop`@`%`"),
        ("other.child", "run: ALTER TABLE `other`.`child` DROP FOREIGN KEY `up`"),
    ];
    if is_mariadb() {
        shop.administer(
            "SET GLOBAL mysql56_temporal_format = OFF; CREATE TABLE old (at time(3), id int);
             SET GLOBAL mysql56_temporal_format = ON; CREATE TABLE packed (id text COMPRESSED)",
        );
        troubles.extend([("old", "run: ALTER TABLE `shop`.`old` FORCE"), ("packed", "compressed")]);
    }
    let mut locker = shop.database.session();
    locker.run("LOCK TABLES locked WRITE");
    let mut tables: Vec<_> = troubles.iter().map(|(table, _)| *table).collect();
    tables.extend(["locked", "steady", "odd`; name"]);
    let keeper = shop.keep(&tables);

    for (table, cause) in troubles {
        keeper.wait_for(cause);
        assert_ne!(shop.stat(table, "guard"), "on", "{table}");
    }
    shop.assert_streams_sql(&keeper, "steady", "INSERT INTO steady VALUES (-1)", &["-1"]);
    shop.assert_streams_sql(
        &keeper,
        "odd`; name",
        "INSERT INTO `odd``; name` VALUES (-1)",
        &["-1"],
    );

    let mended = ["missing", "myisam", "other.private", "locked"];
    let mend = || {
        locker.run("UNLOCK TABLES");
        shop.administer("CREATE TABLE missing (id int)");
        shop.administer(&advice(&keeper.log(), "ALTER TABLE `shop`.`myisam`"));
        shop.administer(&advice(&keeper.log(), "GRANT SELECT ON `other`.`private`"));
        mended.iter().for_each(|table| shop.wait_for_proof(table));
    };
    shop.assert_streams(&keeper, "steady", mend, &["-1"]);
    for table in mended {
        let insert = format!("INSERT INTO {table} VALUES (-1)");
        shop.assert_streams_sql(&keeper, table, &insert, &["-1"]);
    }

    shop.administer("DROP DATABASE other");
    shop.wait_until_unguarded("other.private");
}

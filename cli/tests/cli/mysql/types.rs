//! The log and a scan must give the same item for each value.

use super::{Shop, is_mariadb};

/// A column's type, its values in SQL, and the items that they must become.
type Case = (&'static str, &'static str, &'static [&'static [u8]]);

const CASES: &[Case] = &[
    ("tinyint", "(-128), (127)", &[b"-128", b"127"]),
    ("smallint unsigned", "(65535)", &[b"65535"]),
    ("mediumint", "(-8388608), (-1)", &[b"-8388608", b"-1"]),
    ("int unsigned", "(4294967295)", &[b"4294967295"]),
    ("int(6) zerofill", "(0), (40)", &[b"0", b"40"]),
    ("bigint", "(-9223372036854775808)", &[b"-9223372036854775808"]),
    ("bigint unsigned", "(18446744073709551615)", &[b"18446744073709551615"]),
    ("decimal(30)", "(0), (-7), (100000000000000000001)", &[b"0", b"-7", b"100000000000000000001"]),
    (
        "decimal(22,11)",
        "(-0.5), (12345678901.00000000001)",
        &[b"-0.50000000000", b"12345678901.00000000001"],
    ),
    ("decimal(2,2)", "(0.07)", &[b"0.07"]),
    ("decimal(6,2) zerofill", "(0.5), (10)", &[b"0.50", b"10.00"]),
    ("date", "('2024-02-01'), ('0999-12-31')", &[b"2024-02-01", b"0999-12-31"]),
    ("char(5)", "('a  '), (' b'), ('')", &[b"a", b" b", b""]),
    ("char(255)", "('🛒')", &["🛒".as_bytes()]),
    ("varchar(9)", "('a '), ('商品')", &[b"a ", "商品".as_bytes()]),
    ("varchar(300) CHARACTER SET ascii", "(repeat('x', 300))", &[&[b'x'; 300]]),
    ("char(9) CHARACTER SET latin1", "('café €'), (0x81)", &["café €".as_bytes(), b"\xc2\x81"]),
    ("mediumtext CHARACTER SET utf8mb3", r"('a\nb')", &[b"a\nb"]),
    ("binary(4)", "(0x01), (0x00), (0x20)", &[b"\x01\0\0\0", b"\0\0\0\0", b" \0\0\0"]),
    ("varbinary(9)", "(0xff0a00)", &[b"\xff\n\0"]),
    ("tinyblob", "(0x00)", &[b"\0"]),
];
const MARIADB_CASES: &[Case] = &[(
    "uuid",
    "('A0EEBC99-9C0B-1EF8-BB6D-6BB9BD380A11'), ('018f4e2a-9c0b-7ef8-bb6d-6bb9bd380000')",
    &[b"a0eebc99-9c0b-1ef8-bb6d-6bb9bd380a11", b"018f4e2a-9c0b-7ef8-bb6d-6bb9bd380000"],
)];

#[test]
fn every_type_gives_the_same_items_in_the_log_as_in_a_scan() {
    let shop = Shop::followable();
    let cases: Vec<_> = CASES.iter().chain(MARIADB_CASES.iter().filter(|_| is_mariadb())).collect();
    let tables: Vec<_> = (0..cases.len()).map(|number| format!("case{number}")).collect();
    let mut session = shop.database.session();
    for (table, (column_type, ..)) in tables.iter().zip(&cases) {
        session.run(&format!("CREATE TABLE {table} (id {column_type})"));
    }
    let keeper = shop.follow(&tables.iter().map(String::as_str).collect::<Vec<_>>());

    session.run("SET sql_mode = 'PAD_CHAR_TO_FULL_LENGTH'");
    for (table, (_, values, items)) in tables.iter().zip(&cases) {
        let insert = format!("INSERT INTO {table} VALUES (NULL), {values}");
        shop.assert_streams(&keeper, table, || drop(session.run(&insert)), items);
        let source = format!("--database {} --table {table} --column id", shop.database.url());
        shop.tool
            .run(&format!("check {table} {source}"))
            .succeeds(&format!("0 of {}", items.len()));
    }
}

#[test]
fn the_column_is_found_among_others_of_every_type() {
    let shop = Shop::followable();
    let mut neighbours = vec![
        ("float", "1"),
        ("double", "1"),
        ("bit(8)", "1"),
        ("bit(11)", "1"),
        ("year", "2024"),
        ("time", "'1:2:3'"),
        ("time(3)", "'1:2:3'"),
        ("datetime(6)", "now()"),
        ("timestamp(1) NULL", "now()"),
        ("enum('a')", "'a'"),
        ("set('a','b','c','d','e','f','g','h','i')", "'i'"),
        ("json", "'[1, 2]'"),
        ("point", "point(1, 2)"),
        ("longblob", "repeat('x', 70000)"),
        ("char(100)", "'x'"),
        ("decimal(65,30)", "1"),
        ("int", "NULL"),
    ];
    let version = shop.database.run("SELECT @@version").remove(0);
    if is_mariadb() {
        let compressed = "repeat('x', 200)";
        neighbours
            .extend([("varchar(300) COMPRESSED", compressed), ("blob COMPRESSED", compressed)]);
        neighbours.push(("inet6", "'::1'"));
    } else if !version.starts_with("8.") {
        neighbours.push(("vector(2)", "string_to_vector('[1, 2]')"));
    }
    let (mut columns, mut names, mut values) = (String::new(), String::new(), String::new());
    for (number, (column_type, value)) in neighbours.iter().enumerate() {
        columns += &format!("c{number} {column_type}, ");
        names += &format!("c{number}, ");
        values += &format!("{value}, ");
    }
    // Columns that the catalogue hides, before and after one that is added later.
    let hidden = if is_mariadb() {
        "CREATE TABLE hidden (a text UNIQUE) WITH SYSTEM VERSIONING;
         SET system_versioning_alter_history = KEEP"
    } else {
        shop.administer(
            "SET GLOBAL sql_generate_invisible_primary_key = ON;
             SET GLOBAL show_gipk_in_create_table_and_information_schema = OFF",
        );
        "CREATE TABLE hidden (a json, b int, INDEX ((b + 1)), INDEX ((CAST(a AS CHAR(9) ARRAY))))"
    };
    shop.database.run(&format!(
        "CREATE TABLE wide ({columns} v int AS (c16 + 1) VIRTUAL, i int INVISIBLE, ID int, z text);
         {hidden}; ALTER TABLE hidden ADD id bigint;
         CREATE TABLE derived (a int, id int AS (a * 2) STORED)"
    ));
    let keeper = shop.follow(&["wide", "hidden", "derived"]);

    let insert = format!("INSERT INTO wide ({names} id) VALUES ({values} -1), ({values} -2)");
    shop.assert_streams_sql(&keeper, "wide", &insert, &["-1", "-2"]);
    shop.assert_streams_sql(&keeper, "wide", "UPDATE wide SET id = id - 2, z = 'z'", &["-3", "-4"]);
    let insert = r#"INSERT INTO hidden (a, id) VALUES ('["a"]', -5), ('["b"]', -6)"#;
    shop.assert_streams_sql(&keeper, "hidden", insert, &["-5", "-6"]);
    shop.assert_streams_sql(&keeper, "hidden", "UPDATE hidden SET id = id - 2", &["-7", "-8"]);
    shop.assert_streams_sql(&keeper, "derived", "INSERT INTO derived (a) VALUES (-1)", &["-2"]);
    shop.administer("SET binlog_row_image = MINIMAL; UPDATE derived SET a = -2");
    shop.assert_guards("derived", &["-4"]);
}

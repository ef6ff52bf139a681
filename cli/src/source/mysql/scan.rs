//! Reads one column of a query or a table.

use anyhow::{Result, bail, ensure};
use mysql_common::constants::ColumnFlags;
use mysql_common::constants::ColumnType::*;
use mysql_common::packets::Column;

use super::binlog::mentions;
use super::client::{Address, Connection, quote};
use super::role;
use super::table::{Storage, Table};
use crate::source::Packer;
use crate::source::database::{Rows, Scan, ambiguous_type, only_column};

const SETTINGS: [&str; 3] = [
    // A lower level misses rows whose deletion is rolled back, and the highest blocks writers.
    // This one takes its snapshot only once the query has opened its tables.
    "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED, READ ONLY",
    "SET sql_mode = REPLACE(@@sql_mode, 'PAD_CHAR_TO_FULL_LENGTH', ''),
         sql_notes = 0, net_write_timeout = 3600",
    "START TRANSACTION",
];
/// Warnings that a syntax or a feature is deprecated.
const HARMLESS_WARNINGS: [&str; 2] = ["1287", "1681"];

pub fn run(address: &Address, scan: &Scan, packer: &mut Packer) -> Result<()> {
    // The second text has the names of the tables that are read.
    let (sql, sources) = match &scan.rows {
        Rows::Query(sql) => (sql.clone(), sql.clone()),
        Rows::Table(source) => {
            let table = Table::parse(&source.table, address);
            table.require_schema()?;
            (format!("SELECT {} FROM {table}", quote(&source.column)), table.to_string())
        }
    };
    let mut connection = Connection::open(address, None)?;
    SETTINGS.iter().try_for_each(|setting| connection.execute(setting))?;
    if scan.needs_primary {
        role::require_only_primary(&mut connection)
            .map_err(|error| role::explain_denial(error, &connection, false))?;
    }
    let column = describe(&mut connection, &sql)?;
    if scan.needs_primary {
        require_innodb(&mut connection, address, sources)?;
        ensure!(
            scan.exact_spelling || compares_bytes(&column),
            "the column's collation lets the database find a row by another spelling, such as \
             jose for José, which the guard would reject; give the column a _bin collation, or \
             pass --exact-spelling if the application looks up ids only as they are stored"
        );
    }

    // An application would not send these zeros.
    let is_zero_filled = column.flags().contains(ColumnFlags::ZEROFILL_FLAG);
    let is_padding = |pair: &&[u8]| is_zero_filled && matches!(pair, [b'0', b'0'..=b'9']);
    let warning_count = connection.stream(&sql, |mut row| {
        match row.next_value()? {
            Some(text) => packer.push(&text[text.windows(2).take_while(is_padding).count()..])?,
            None => packer.skip(),
        }
        Ok(())
    })?;
    refuse_warnings(&mut connection, warning_count)
}

fn describe(connection: &mut Connection, sql: &str) -> Result<Column> {
    // Text that is built from numbers and literals takes this collation, and so counts as exact.
    connection.execute("SET collation_connection = utf8mb4_bin")?;
    let column = only_column(&connection.describe(sql)?)?.clone();
    connection.execute("SET NAMES utf8mb4")?;
    match column.column_type() {
        MYSQL_TYPE_FLOAT | MYSQL_TYPE_DOUBLE | MYSQL_TYPE_BIT | MYSQL_TYPE_TIME
        | MYSQL_TYPE_DATETIME | MYSQL_TYPE_TIMESTAMP | MYSQL_TYPE_JSON | MYSQL_TYPE_GEOMETRY
        | MYSQL_TYPE_VECTOR => {
            let name = format!("{:?}", column.column_type());
            Err(ambiguous_type(name.trim_start_matches("MYSQL_TYPE_")))
        }
        _ => Ok(column),
    }
}

/// The flag marks binary strings and `_bin` collations.
fn compares_bytes(column: &Column) -> bool {
    let is_text = column.column_type().is_character_type()
        || matches!(
            column.column_type(),
            MYSQL_TYPE_TINY_BLOB | MYSQL_TYPE_MEDIUM_BLOB | MYSQL_TYPE_LONG_BLOB
        );
    !is_text || column.flags().contains(ColumnFlags::BINARY_FLAG)
}

/// Checks each table whose name is in the text, or in the definition of a view that is.
fn require_innodb(connection: &mut Connection, address: &Address, text: String) -> Result<()> {
    const TABLES: &str = "SELECT table_schema, table_name FROM information_schema.tables";
    const OTHER_ENGINES: &str = "SELECT engine FROM information_schema.engines
        WHERE transactions = 'YES' AND support IN ('YES', 'DEFAULT')
        AND engine NOT IN ('InnoDB', 'SEQUENCE')";

    let tables = connection.rows(TABLES)?.into_iter();
    let mut unchecked: Vec<Table> = tables.map(|[schema, name]| Table { schema, name }).collect();
    let mut texts = vec![text];
    while let Some(text) = texts.pop() {
        let is_named = |table: &mut Table| {
            (address.schema.as_ref() == Some(&table.schema) || has_name(&text, &table.schema))
                && has_name(&text, &table.name)
        };
        for table in unchecked.extract_if(.., is_named) {
            match table.storage(connection)? {
                Some(Storage::Engine(engine)) => table.require_innodb(&engine)?,
                Some(Storage::View) => {
                    let [definition] =
                        connection.row(&table.look_up("view_definition", "views"))?;
                    if definition.is_empty()
                        && let Some([engine]) = connection.rows(OTHER_ENGINES)?.pop()
                    {
                        bail!(
                            "the view {table} may read a table of the engine {engine}, whose open \
                             writes cannot be waited for; run: GRANT SHOW VIEW ON {table} TO {}",
                            connection.account
                        );
                    }
                    texts.push(definition);
                }
                None => {}
            }
        }
    }
    Ok(())
}

/// Unlike a logged statement, this text is known to be UTF-8.
fn has_name(text: &str, name: &str) -> bool {
    if name.is_ascii() {
        mentions(text.as_bytes(), name)
    } else {
        text.to_lowercase().contains(&name.to_lowercase().replace('`', "``"))
    }
}

/// The server only warns when it cuts a result or a value short.
fn refuse_warnings(connection: &mut Connection, count: u64) -> Result<()> {
    if count == 0 {
        return Ok(());
    }
    let warnings = connection.rows("SHOW WARNINGS")?;
    for [_level, code, message] in &warnings {
        ensure!(
            HARMLESS_WARNINGS.contains(&code.as_str()),
            "the result may be incomplete, since the database warns: {message}"
        );
    }
    ensure!(
        warnings.len() as u64 >= count,
        "the result may be incomplete, since the database has more warnings than max_error_count"
    );
    Ok(())
}

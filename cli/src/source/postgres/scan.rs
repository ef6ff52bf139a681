//! Reads a query's or a table's rows with `COPY`.

use anyhow::{Context, Result, bail, ensure};
use postgres_protocol::escape::escape_identifier;

use super::connection::Connection;
use super::values::{Form, Type, output_settings};
use super::{refuse_standby, split_schema, subscribed};
use crate::source::Packer;
use crate::source::database::{Rows, Scan, only_column};

/// With `row_security` off, a policy that would hide rows is an error instead.
const BEGIN: &str = "BEGIN ISOLATION LEVEL READ COMMITTED, READ ONLY; SET LOCAL row_security = off";
/// Planning has locked every table that the query reads.
const SUBSCRIBED_TABLE: &str = "
    SELECT srrelid::regclass FROM pg_locks JOIN pg_subscription_rel
        ON srrelid = relation OR srrelid IN (SELECT pg_partition_ancestors(relation))
    WHERE pid = pg_backend_pid() AND locktype = 'relation' LIMIT 1";

pub fn scan(connection: &mut Connection, scan: &Scan, packer: &mut Packer) -> Result<()> {
    let query = select(&scan.rows);
    connection.execute(&format!("{BEGIN}; {}", output_settings("LOCAL")))?;
    let oid = *only_column(&connection.describe(&query)?)?;
    let column: Type = connection.value(&format!("SELECT t FROM pg_type t WHERE oid = {oid}"))?;
    let form = Form::of(&column)?;
    // `COPY` takes its snapshot before it locks partitions, and so would see one as empty that is
    // being truncated and filled again. Planning the query takes the locks first.
    connection.execute(&format!("EXPLAIN {query}"))?;
    if scan.needs_primary {
        refuse_standby(connection)?;
        if let Some(table) = connection.value::<Option<String>>(SUBSCRIBED_TABLE)? {
            return Err(subscribed(&table));
        }
        if !scan.exact_spelling {
            refuse_other_spellings(connection, &query, &column)?;
        }
    }
    connection.start(&format!("COPY ({query}) TO STDOUT"))?;
    // The protocol has one message for each row.
    while let Some(row) = connection.next_copy_data()? {
        match row.strip_suffix(b"\n").context("a row is cut short")? {
            br"\N" => packer.skip(),
            text if text.contains(&b'\\') => packer.push(&form.item(&unescape(text))?)?,
            text => packer.push(&form.item(text)?)?,
        }
    }
    connection.execute("COMMIT")
}

fn select(rows: &Rows) -> String {
    match rows {
        Rows::Query(sql) => sql.clone(),
        Rows::Table(wanted) => {
            let (schema, table) = split_schema(&wanted.table);
            let path = Vec::from_iter(schema.into_iter().chain([table]).map(escape_identifier));
            format!("SELECT {} FROM {}", escape_identifier(&wanted.column), path.join("."))
        }
    }
}

fn refuse_other_spellings(connection: &mut Connection, query: &str, column: &Type) -> Result<()> {
    const ADVICE: &str = "so the database finds rows by spellings that the guard would reject; \
        if the application looks up only what is stored, say so with --exact-spelling";
    ensure!(column.typname != "citext", "the column's type, citext, ignores case, {ADVICE}");
    // The cast keeps a collation, and gives the default one to a type that has none.
    let collation: Option<String> = connection.value(&format!(
        "SELECT collname FROM pg_collation WHERE NOT collisdeterministic AND oid =
            pg_collation_for((SELECT id::text FROM ({query}) AS source (id) LIMIT 0))::regcollation"
    ))?;
    if let Some(name) = collation {
        bail!("the column's collation, {name}, is nondeterministic, {ADVICE}");
    }
    Ok(())
}

/// Undoes the escapes that `COPY TO` writes in its text format.
fn unescape(value: &[u8]) -> Vec<u8> {
    let mut bytes = value.iter().copied();
    let next = || {
        Some(match bytes.next()? {
            b'\\' => match bytes.next()? {
                b'b' => 0x08,
                b'f' => 0x0c,
                b'n' => b'\n',
                b'r' => b'\r',
                b't' => b'\t',
                b'v' => 0x0b,
                itself => itself,
            },
            plain => plain,
        })
    };
    std::iter::from_fn(next).collect()
}

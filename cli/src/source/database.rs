//! What PostgreSQL, MySQL and MariaDB have in common.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use super::changes::{Subscription, TableColumn};
use super::mysql::MySql;
use super::postgres::Postgres;
use super::{Packer, Worker};

pub(super) const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
pub(super) const KEEPALIVE: Duration = Duration::from_secs(60);
pub(super) const REPLICA: &str =
    "it is a replica or read-only, and so may lack new rows; use the primary";

/// Each call has a connection of its own, so a scan's snapshot is later than the wait before it.
pub trait Database: Send + Sync {
    /// Waits until the transactions that have already written have ended.
    fn wait_for_writers(&self, worker: &Worker) -> Result<()>;
    fn scan(&self, scan: &Scan, packer: &mut Packer) -> Result<()>;
    /// Reads the change log from now on. It fails on any doubt about the whole stream.
    fn follow(&self, _subscription: Subscription) -> Result<()> {
        bail!("this database cannot be followed")
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Rows {
    /// A `SELECT` of one column, which ends in a line break.
    Query(String),
    /// All rows, which the change log can keep up to date.
    Table(TableColumn),
}

impl Rows {
    pub fn query(sql: &str) -> Self {
        let sql = sql.trim_end_matches(|c: char| c == ';' || c.is_whitespace());
        // The line break ends a final comment, which would hide whatever is appended.
        Self::Query(format!("{sql}\n"))
    }
}

#[derive(Clone, Debug)]
pub struct Scan {
    pub rows: Rows,
    /// Checked in the scan's own transaction, since a proxy may send each to another server.
    pub needs_primary: bool,
    /// The application looks up only what is stored, so the column may ignore case or accents.
    pub exact_spelling: bool,
}

/// Reads the URL, without connecting. Its own password comes before `password`.
pub fn database(url: &str, password: Option<&str>) -> Result<Box<dyn Database>> {
    let database: Result<Box<dyn Database>> = match url.split_once("://") {
        Some(("postgres" | "postgresql", _)) => {
            Postgres::new(url, password).map(|it| Box::new(it) as _)
        }
        Some(("mysql" | "mariadb", _)) => MySql::new(url, password).map(|it| Box::new(it) as _),
        _ => bail!("--database must start with postgres:// or mysql://"),
    };
    database.context("--database is not valid")
}

pub(super) fn only_column<T>(columns: &[T]) -> Result<&T> {
    ensure!(columns.len() == 1, "the query must return one column, not {}", columns.len());
    Ok(&columns[0])
}

/// For types that each language prints in its own way, such as `t`, `true`, `True` and `1`.
pub(super) fn ambiguous_type(name: &str) -> anyhow::Error {
    anyhow::anyhow!(
        "the column's type, {name}, has no single text form; \
         make the query return the text that the application sends"
    )
}

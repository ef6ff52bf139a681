//! One column of a query, from PostgreSQL, MySQL or MariaDB.

mod encryption;
mod mysql;
mod postgres;

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use self::encryption::Encryption;
use self::mysql::MySql;
use self::postgres::Postgres;
use super::{Packer, Purpose, Worker};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const KEEPALIVE: Duration = Duration::from_secs(60);
const REPLICA: &str = "it is a replica or read-only, and so may lack new rows; use the primary";

/// Each call has a connection of its own, so a scan's snapshot is later than the wait before it.
trait Engine: Send + Sync {
    fn wait_for_writers(&self, worker: &Worker) -> Result<()>;
    fn count(&self, query: &Query, worker: &Worker) -> Result<u64>;
    fn scan(&self, query: &Query, packer: &mut Packer) -> Result<()>;
}

struct Query {
    sql: String,
    /// Checked in the query's own transaction, since a proxy may send each to another server.
    needs_primary: bool,
}

impl Query {
    fn counting(&self) -> String {
        format!("SELECT count(*) FROM ({}) AS source", self.sql)
    }
}

pub struct Database {
    engine: Box<dyn Engine>,
    query: Query,
}

impl Database {
    pub fn new(url: &str, query: &str, purpose: Purpose) -> Result<Self> {
        let engine = engine(url).context("--database is not valid")?;
        let query = query.trim_end_matches(|c: char| c == ';' || c.is_whitespace());
        // The line break ends a final comment, which would hide whatever is appended.
        let sql = format!("{query}\n");
        Ok(Self { engine, query: Query { sql, needs_primary: purpose == Purpose::Guard } })
    }

    pub fn wait_for_writers(&self, worker: &Worker) -> Result<()> {
        self.engine.wait_for_writers(worker)
    }

    pub fn count(&self, worker: &Worker) -> Result<u64> {
        self.engine.count(&self.query, worker).context("cannot query the database")
    }

    pub fn scan(&self, packer: &mut Packer) -> Result<()> {
        self.engine.scan(&self.query, packer).context("cannot query the database")
    }
}

fn engine(url: &str) -> Result<Box<dyn Engine>> {
    let (url, encryption) = Encryption::take_from(url)?;
    Ok(match url.split_once("://") {
        Some(("postgres" | "postgresql", _)) => Box::new(Postgres::new(&url, &encryption)?),
        Some(("mysql" | "mariadb", rest)) => {
            Box::new(MySql::new(&format!("mysql://{rest}"), encryption)?)
        }
        _ => bail!("it must start with postgres:// or mysql://"),
    })
}

fn only_column<T>(columns: &[T]) -> Result<&T> {
    ensure!(columns.len() == 1, "the query must return one column, not {}", columns.len());
    Ok(&columns[0])
}

/// For types that each language prints in its own way, such as `t`, `true`, `True` and `1`.
fn ambiguous_type(name: &str) -> anyhow::Error {
    anyhow::anyhow!(
        "the column's type, {name}, has no single text form; \
         make the query return the text that the application sends"
    )
}

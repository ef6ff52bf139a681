//! MySQL and MariaDB.

use std::collections::HashSet;
use std::time::Duration;
use std::{env, mem, thread};

use anyhow::{Context, Result, anyhow, bail, ensure};
use mysql::consts::{ColumnFlags, ColumnType};
use mysql::prelude::Queryable;
use mysql::{Column, Conn, DriverError, Opts, OptsBuilder, Row, SslOpts, Value};

use super::database::{
    CONNECT_TIMEOUT, Database, KEEPALIVE, REPLICA, Rows, Scan, ambiguous_type, only_column,
};
use super::encryption::{Encryption, Use};
use crate::source::{Packer, Worker};

/// A server-wide `sql_select_limit` would silently cut the scan short.
const SETTINGS: [&str; 2] = ["SET NAMES utf8mb4", "SET sql_select_limit = 18446744073709551615"];
const TRANSACTIONS: &str = "SELECT trx_id, trx_mysql_thread_id = CONNECTION_ID(),
    trx_rows_modified > 0 FROM information_schema.innodb_trx";

pub struct MySql {
    options: OptsBuilder,
    encryption: Encryption,
}

impl MySql {
    pub fn new(url: &str, password: Option<&str>) -> Result<Self> {
        let (url, encryption) = Encryption::take_from(url)?;
        let parsed = Opts::from_url(&url.replacen("mariadb://", "mysql://", 1))?;
        let password =
            parsed.get_pass().or(password).map(String::from).or_else(|| env::var("MYSQL_PWD").ok());
        let connect_timeout = parsed.get_tcp_connect_timeout().unwrap_or(CONNECT_TIMEOUT);
        let options = OptsBuilder::from_opts(parsed)
            .pass(password)
            // Otherwise it would leave a local TCP connection for a socket, as another account.
            .prefer_socket(false)
            .tcp_connect_timeout(Some(connect_timeout))
            .tcp_keepalive_time_ms(Some(KEEPALIVE.as_millis() as u32))
            .init(SETTINGS.to_vec());
        Ok(Self { options, encryption })
    }

    fn connect(&self) -> Result<Conn> {
        let Encryption { usage, verifies, ref authorities, .. } = self.encryption;
        let tls = SslOpts::default()
            .with_root_cert_path(authorities.clone())
            .with_danger_accept_invalid_certs(!verifies)
            .with_danger_skip_domain_validation(!verifies);
        let open = |tls: Option<SslOpts>| Conn::new(self.options.clone().ssl_opts(tls));
        let connection = match open((usage != Use::Never).then_some(tls)) {
            Err(mysql::Error::DriverError(DriverError::TlsNotSupported))
                if usage != Use::Always =>
            {
                open(None)
            }
            other => other,
        };
        connection.map_err(explain).context("cannot connect to MySQL")
    }

    /// Also returns whether the column is padded with zeros, which an application would not send.
    fn begin_reading(&self, scan: &Scan) -> Result<(Conn, bool)> {
        let mut connection = self.connect()?;
        connection.query_drop("START TRANSACTION READ ONLY").map_err(explain)?;
        if scan.needs_primary {
            refuse_replica(&mut connection)?;
        }
        // Preparing also refuses a second statement, whose rows the scan would not see.
        let statement = connection.prep(&select(scan)).map_err(explain)?;
        let is_zero_filled = is_zero_filled(only_column(&statement.columns())?)?;
        Ok((connection, is_zero_filled))
    }
}

impl Database for MySql {
    /// `innodb_trx` is a cache, refreshed only once nobody has read it for 0.1 s. A listing that
    /// shows this connection's own transaction is certain to be recent enough.
    fn wait_for_writers(&self, worker: &Worker) -> Result<()> {
        let mut connection = self.connect()?;
        refuse_replica(&mut connection)?;
        connection
            .query_drop("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
            .map_err(explain)?;
        connection.query_drop("START TRANSACTION WITH CONSISTENT SNAPSHOT").map_err(explain)?;
        let mut awaited: Option<HashSet<String>> = None;
        loop {
            let listing: Vec<(String, bool, bool)> =
                connection.query(TRANSACTIONS).map_err(explain)?;
            let is_recent = listing.iter().any(|&(_, is_ours, _)| is_ours);
            if let Some(awaited) = &mut awaited {
                let running: HashSet<_> = listing.into_iter().map(|(id, ..)| id).collect();
                awaited.retain(|id| running.contains(id));
            } else if is_recent {
                let writers = listing.into_iter().filter(|&(_, _, has_written)| has_written);
                awaited = Some(writers.map(|(id, ..)| id).collect());
                // An open snapshot would hold up the purge of old rows.
                connection.query_drop("COMMIT").map_err(explain)?;
            }
            if awaited.as_ref().is_some_and(HashSet::is_empty) {
                return Ok(());
            }
            worker.check()?;
            // Uneven pauses leave the cache its 0.1 s, even while others wait in the same way.
            thread::sleep(Duration::from_millis(rand::random_range(150..450)));
        }
    }

    fn scan(&self, scan: &Scan, packer: &mut Packer) -> Result<()> {
        let (mut connection, is_zero_filled) = self.begin_reading(scan)?;
        let mut rows = connection.query_iter(&select(scan)).map_err(explain)?;
        let outcome =
            rows.try_for_each(|row| push_row(&row.map_err(explain)?, is_zero_filled, packer));
        if outcome.is_err() {
            // Dropping the result would read all of its remaining rows.
            mem::forget(rows);
        }
        outcome
    }
}

fn refuse_replica(connection: &mut Conn) -> Result<()> {
    let is_writable = connection.query_first("SELECT @@read_only IN ('0', 'OFF')");
    ensure!(is_writable.map_err(explain)? == Some(true), REPLICA);
    Ok(())
}

fn is_zero_filled(column: &Column) -> Result<bool> {
    use ColumnType::*;
    match column.column_type() {
        MYSQL_TYPE_FLOAT | MYSQL_TYPE_DOUBLE | MYSQL_TYPE_BIT | MYSQL_TYPE_TIME
        | MYSQL_TYPE_DATETIME | MYSQL_TYPE_TIMESTAMP | MYSQL_TYPE_JSON | MYSQL_TYPE_GEOMETRY => {
            let name = format!("{:?}", column.column_type());
            Err(ambiguous_type(name.trim_start_matches("MYSQL_TYPE_")))
        }
        _ => Ok(column.flags().contains(ColumnFlags::ZEROFILL_FLAG)),
    }
}

fn push_row(row: &Row, is_zero_filled: bool, packer: &mut Packer) -> Result<()> {
    match row.as_ref(0) {
        Some(Value::NULL) => packer.skip(),
        Some(Value::Bytes(text)) => {
            let is_padding = |pair: &&[u8]| is_zero_filled && matches!(pair, [b'0', b'0'..=b'9']);
            packer.push(&text[text.windows(2).take_while(is_padding).count()..])?;
        }
        _ => bail!("the database sent a value that is not text"),
    }
    Ok(())
}

/// The driver wraps each message in the name of a Rust type, and then repeats it as a cause.
fn explain(error: mysql::Error) -> anyhow::Error {
    match error {
        mysql::Error::MySqlError(error) => anyhow!("{error}"),
        mysql::Error::DriverError(error) => anyhow!("{error}"),
        mysql::Error::IoError(error) => anyhow!("{error}"),
        other => anyhow!("{other}"),
    }
}

fn select(scan: &Scan) -> String {
    match &scan.rows {
        Rows::Query(sql) => sql.clone(),
        Rows::Table(it) => format!("SELECT {} FROM {}", it.column, it.table),
    }
}

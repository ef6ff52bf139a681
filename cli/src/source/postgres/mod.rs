//! PostgreSQL.

use std::env;
use std::pin::pin;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures_util::TryStreamExt;
use tokio::time::{sleep, timeout};
use tokio_postgres::config::SslMode;
use tokio_postgres::types::{Kind, Type};
use tokio_postgres::{Client, Config, SimpleQueryMessage};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::database::{
    CONNECT_TIMEOUT, Database, KEEPALIVE, REPLICA, Rows, Scan, ambiguous_type, only_column,
};
use super::encryption::{Encryption, Use};
use crate::interrupt::TICK;
use crate::source::{Packer, Worker};

const FENCE_POLL: Duration = Duration::from_millis(20);
/// With `row_security` off, a policy that would hide rows is an error instead.
const BEGIN_READING: &str = "BEGIN READ ONLY; SET LOCAL row_security = off;
    SET LOCAL DateStyle = ISO; SET LOCAL bytea_output = hex";

pub struct Postgres {
    config: Config,
    tls: MakeRustlsConnect,
}

impl Postgres {
    pub fn new(url: &str, password: Option<&str>) -> Result<Self> {
        let (url, encryption) = Encryption::take_from(url)?;
        let mut config: Config = url.parse()?;
        let password = password.map(String::from).or_else(|| env::var("PGPASSWORD").ok());
        if let (None, Some(password)) = (config.get_password(), password) {
            config.password(password);
        }
        if config.get_application_name().is_none() {
            config.application_name("ironbloom-cli");
        }
        if config.get_connect_timeout().is_none() {
            config.connect_timeout(CONNECT_TIMEOUT);
        }
        config.keepalives_idle(KEEPALIVE).ssl_mode(match encryption.usage {
            Use::Never => SslMode::Disable,
            Use::IfOffered => SslMode::Prefer,
            Use::Always => SslMode::Require,
        });
        Ok(Self { config, tls: MakeRustlsConnect::new(encryption.client_config()?) })
    }

    /// The blocking client would enter its runtime once for every row.
    fn session<T>(
        &self,
        worker: &Worker,
        work: impl AsyncFnOnce(&Client) -> Result<T>,
    ) -> Result<T> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        runtime.block_on(async {
            let connected = self.config.connect(self.tls.clone()).await;
            let (client, connection) = connected.context("cannot connect to PostgreSQL")?;
            tokio::spawn(connection);
            let mut work = pin!(work(&client));
            loop {
                if let Ok(outcome) = timeout(TICK, &mut work).await {
                    return outcome;
                }
                if let Err(abandoned) = worker.check() {
                    client.cancel_token().cancel_query(self.tls.clone()).await?;
                    return Err(abandoned);
                }
            }
        })
    }
}

impl Database for Postgres {
    /// A transaction gets its id at its first write. So this takes a new id, and waits until no
    /// lower one is running. That needs no lock and no privilege.
    fn wait_for_writers(&self, worker: &Worker) -> Result<()> {
        self.session(worker, async |client| {
            refuse_standby(client).await?;
            let barrier = number(client, "SELECT txid_current()").await?;
            let oldest_running = "SELECT txid_snapshot_xmin(txid_current_snapshot())";
            while number(client, oldest_running).await? <= barrier {
                sleep(FENCE_POLL).await;
            }
            Ok(())
        })
    }

    fn scan(&self, scan: &Scan, packer: &mut Packer) -> Result<()> {
        self.session(packer.worker, async |client| {
            let form = begin_reading(client, scan).await?;
            let mut rows =
                pin!(client.copy_out(&format!("COPY ({}) TO STDOUT", select(scan))).await?);
            // The protocol has one message for each row.
            while let Some(row) = rows.try_next().await? {
                push_row(row.strip_suffix(b"\n").context("a row is cut short")?, form, packer)?;
            }
            Ok(())
        })
    }
}

async fn refuse_standby(client: &Client) -> Result<()> {
    ensure!(number(client, "SELECT pg_is_in_recovery()::int").await? == 0, REPLICA);
    Ok(())
}

async fn number(client: &Client, query: &str) -> Result<u64> {
    let messages = client.simple_query(query).await?;
    let value = messages.iter().find_map(|message| match message {
        SimpleQueryMessage::Row(row) => row.get(0),
        _ => None,
    });
    Ok(value.context("the database sent no value")?.parse()?)
}

/// How a column's text differs from what an application would send.
#[derive(Clone, Copy)]
enum Form {
    Same,
    /// `char(n)` is padded with spaces, which comparisons ignore.
    Padded,
    /// `bytea` is `\x` and hexadecimal digits.
    Hexadecimal,
}

async fn begin_reading(client: &Client, scan: &Scan) -> Result<Form> {
    client.batch_execute(BEGIN_READING).await?;
    if scan.needs_primary {
        refuse_standby(client).await?;
    }
    let statement = client.prepare(&select(scan)).await?;
    let column = only_column(statement.columns())?.type_();
    let is_scalar = matches!(column.kind(), Kind::Simple | Kind::Enum(_) | Kind::Domain(_));
    match *column {
        Type::BPCHAR => Ok(Form::Padded),
        Type::BYTEA => Ok(Form::Hexadecimal),
        Type::BOOL
        | Type::FLOAT4
        | Type::FLOAT8
        | Type::MONEY
        | Type::JSON
        | Type::JSONB
        | Type::TIMESTAMP
        | Type::TIMESTAMPTZ
        | Type::TIME
        | Type::TIMETZ
        | Type::INTERVAL => Err(ambiguous_type(column.name())),
        _ if is_scalar => Ok(Form::Same),
        _ => Err(ambiguous_type(column.name())),
    }
}

fn push_row(row: &[u8], form: Form, packer: &mut Packer) -> Result<()> {
    if row == br"\N" {
        packer.skip();
        return Ok(());
    }
    let value = match form {
        Form::Same => row,
        Form::Padded => &row[..row.iter().rposition(|&byte| byte != b' ').map_or(0, |at| at + 1)],
        Form::Hexadecimal => {
            let digits = row.strip_prefix(br"\\x").context("a bytea is not in hexadecimal")?;
            return packer.push(&hex::decode(digits)?);
        }
    };
    if value.contains(&b'\\') { packer.push(&unescape(value)) } else { packer.push(value) }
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

fn select(scan: &Scan) -> String {
    match &scan.rows {
        Rows::Query(sql) => sql.clone(),
        Rows::Table(it) => format!("SELECT {} FROM {}", it.column, it.table),
    }
}

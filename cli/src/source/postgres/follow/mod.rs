//! Follows columns by logical replication, on a temporary slot that ends with its connection.

mod columns;
mod inspection;
mod pgoutput;
mod prover;
mod serials;
mod server;
mod stream;

use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use postgres_protocol::escape::escape_identifier;
use postgres_protocol::message::backend::Message;

use self::columns::Columns;
use self::inspection::Inspector;
use self::prover::Prover;
use self::server::Server;
use self::stream::Stream;
use super::connection::{Connection, Patience, ServerError, Settings};
use super::values::output_settings;
use super::writers::{Scope, Writers};
use crate::source::changes::Subscription;

const LONGEST_SILENCE: Duration = Duration::from_secs(8);
/// The timeout frees the slot of a frozen keeper. A server that is busy with a large transaction
/// speaks only after half of it, so that must be less than [`LONGEST_SILENCE`].
const STREAM_SETTINGS: &str =
    "SET wal_sender_timeout = '10s'; SET lock_timeout = 0; SET statement_timeout = 0";
/// A proof must be flushed to reach the stream, but need not wait for a standby.
const PROVER_SETTINGS: &str = "SET synchronous_commit = local;
    SET default_transaction_isolation = 'read committed'";
/// A shorter wait for a slot is not worth a report.
const USUAL_WAIT: Duration = Duration::from_secs(2);

pub fn follow(settings: &Arc<Settings>, subscription: Subscription) -> Result<()> {
    let Subscription { columns: wanted, publication, proof_requests, changes } = subscription;
    let mut connection = Connection::open(settings, Patience::Silence(LONGEST_SILENCE))?;
    connection.execute(PROVER_SETTINGS)?;
    let mut columns = Columns::new(wanted.len(), changes);
    columns.must_begin_at_once = Server::check(&mut connection)?.may_skip_new_tables();
    let inspector = Inspector::prepare(&mut connection, wanted, &publication)?;
    let mut prover = Prover { connection, inspector, requests: proof_requests };

    // Before version 18, a stream fails if its publication is younger than its slot.
    while report_troubles(&mut prover, &mut columns)?.is_empty() {
        prover.next_request()?;
    }
    let slot = format!("ironbloom_{:016x}", rand::random::<u64>());
    let mut replication = open_slot(&slot, &mut prover, &mut columns)
        .map_err(|error| advise(error, settings))
        .context("cannot open the change log")?;
    // Replication commands have no backslash escapes.
    let publication = escape_identifier(&publication).replace('\'', "''");
    replication.start(&format!(
        "START_REPLICATION SLOT {slot} LOGICAL 0/0 \
         (proto_version '1', publication_names '{publication}', messages 'true')"
    ))?;

    let (sender, proofs) = mpsc::channel();
    // If the stream fails, the prover ends by itself at its next proof.
    let prover = thread::spawn(move || prover.run(&slot, &sender));
    Stream::new(replication, columns, proofs).run()?;
    prover.join().map_err(|_| anyhow!("the prover crashed"))?
}

/// Returns the columns that have none.
fn report_troubles(prover: &mut Prover, columns: &mut Columns) -> Result<Vec<usize>> {
    let mut sound = Vec::new();
    for (column, verdict) in prover.inspect()?.into_iter().enumerate() {
        match verdict {
            Ok(_) => sound.push(column),
            Err(cause) => columns.end(column, &cause)?,
        }
    }
    Ok(sound)
}

fn open_slot(
    slot: &str,
    prover: &mut Prover,
    columns: &mut Columns,
) -> Result<Connection<'static>> {
    let mut replication = prover.connection.open_for_replication()?;
    replication.execute(&format!("{STREAM_SETTINGS}; {}", output_settings("SESSION")))?;
    // This frees the slot if the keeper ends while it waits. Only SQL, such as the `SELECT`, starts
    // the check's timer. Servers on Windows refuse the setting.
    let _ = replication.execute("SET client_connection_check_interval = '1s'; SELECT");
    replication.start(&format!(
        "CREATE_REPLICATION_SLOT {slot} TEMPORARY LOGICAL pgoutput (SNAPSHOT 'nothing')"
    ))?;
    let mut next_report = Instant::now() + USUAL_WAIT;
    loop {
        match replication.buffered()? {
            Some(Message::ReadyForQuery(_)) => return Ok(replication),
            Some(_) => continue,
            None => replication.read()?,
        };
        // A new slot waits for the open writers of all databases.
        if Instant::now() >= next_report {
            prover.next_request()?;
            let writers = Writers::now(&mut prover.connection, Scope::Server)?;
            if let Some(writer) = writers.oldest(&mut prover.connection)? {
                replication.excuse_silence();
                let cause = format!("the change log waits for an open writer: {writer}");
                for column in report_troubles(prover, columns)? {
                    columns.end(column, &cause)?;
                }
            }
            next_report = Instant::now() + USUAL_WAIT;
        }
    }
}

fn advise(error: anyhow::Error, settings: &Settings) -> anyhow::Error {
    let raise = |setting| format!("raise {setting}, and restart the server");
    let advice = match ServerError::code_of(&error) {
        Some(ServerError::NO_PRIVILEGE) => format!(
            "grant rds_replication on Amazon RDS, or else as a superuser, run: \
             ALTER ROLE {} REPLICATION;",
            escape_identifier(&settings.user)
        ),
        Some(ServerError::TOO_MANY_CONNECTIONS) => raise("max_wal_senders"),
        Some(ServerError::LIMIT_EXCEEDED) => raise("max_replication_slots"),
        _ => return error,
    };
    anyhow!("{error:#}; {advice}")
}

//! The wait for transactions that have written and not yet ended.

use std::thread;
use std::time::Duration;

use anyhow::Result;

use super::client::{Address, Connection};
use super::role;
use crate::source::Worker;
use crate::source::database::CONNECT_TIMEOUT;

/// It does not say which tables they wrote to, so every schema's writers count.
const TRANSACTIONS: &str = "SELECT trx_id, trx_mysql_thread_id, trx_started, trx_rows_modified > 0,
    trx_mysql_thread_id = CONNECTION_ID() FROM information_schema.innodb_trx ORDER BY trx_started";

struct Transaction {
    id: String,
    connection_id: String,
    started: String,
    has_written: bool,
    is_ours: bool,
}

pub fn wait(address: &Address, worker: &Worker) -> Result<()> {
    let mut connection = Connection::open(address, Some(CONNECT_TIMEOUT))?;
    wait_on(&mut connection, worker)
        .map_err(|error| role::explain_denial(error, &connection, false))
}

fn wait_on(connection: &mut Connection, worker: &Worker) -> Result<()> {
    role::require_only_primary(connection)?;
    let mut writers = current_writers(connection, worker)?;
    while let Some(oldest) = writers.first() {
        worker.waits_for(describe(oldest, writers.len() - 1));
        pause(worker)?;
        let running = list(connection)?;
        writers.retain(|writer| running.iter().any(|transaction| transaction.id == writer.id));
    }
    Ok(())
}

/// `innodb_trx` is a cache, refreshed only once nobody has read it for 0.1 s. A listing that shows
/// this connection's own transaction is certain to be recent enough.
fn current_writers(connection: &mut Connection, worker: &Worker) -> Result<Vec<Transaction>> {
    connection.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")?;
    connection.execute("START TRANSACTION WITH CONSISTENT SNAPSHOT")?;
    let mut listing = list(connection)?;
    while !listing.iter().any(|transaction| transaction.is_ours) {
        worker.waits_for("a pause in the polling of information_schema.innodb_trx".into());
        pause(worker)?;
        listing = list(connection)?;
    }
    // An open snapshot would hold up the purge of old rows.
    connection.execute("COMMIT")?;
    listing.retain(|transaction| transaction.has_written);
    Ok(listing)
}

fn list(connection: &mut Connection) -> Result<Vec<Transaction>> {
    let rows = connection.rows(TRANSACTIONS)?.into_iter();
    let transactions = rows.map(|[id, connection_id, started, has_written, is_ours]| Transaction {
        id,
        connection_id,
        started,
        has_written: has_written == "1",
        is_ours: is_ours == "1",
    });
    Ok(transactions.collect())
}

/// Uneven pauses leave the cache its 0.1 s, even while others wait in the same way.
fn pause(worker: &Worker) -> Result<()> {
    thread::sleep(Duration::from_millis(rand::random_range(150..450)));
    worker.check()
}

fn describe(writer: &Transaction, other_count: usize) -> String {
    let owner = match &*writer.connection_id {
        "0" => "a transaction that XA RECOVER lists".into(),
        id => format!("the transaction of connection {id}"),
    };
    let others = if other_count > 0 { format!(", and {other_count} more") } else { String::new() };
    format!("{owner}, open since {}{others}", writer.started)
}

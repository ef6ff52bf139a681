//! Follows columns through the binary log, with three threads that each have a connection:
//!
//! - The reader decodes the log.
//! - The prover asks where the log ends. The proof holds once the reader has got there.
//! - The inspector checks each table once a second. It alone can be held up by a lock.

mod definition;
mod inspector;
mod pace;
mod server;
mod tracker;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{Mutex, MutexGuard};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use self::inspector::Inspector;
use self::pace::Pace;
use self::tracker::{Milestone, Tracker};
use super::binlog::{Decoder, Event, Position};
use super::client::{Address, Connection};
use super::role;
use super::table::Table;
use crate::source::changes::Subscription;

/// A connection that says nothing for this long is given up.
const SILENCE: Duration = Duration::from_secs(5);
const INSPECTION_PERIOD: Duration = Duration::from_secs(1);

struct Shared {
    tracker: Mutex<Tracker>,
    identity: [String; 3],
    is_over: AtomicBool,
}

impl Shared {
    fn tracker(&self) -> MutexGuard<'_, Tracker> {
        self.tracker.lock().expect("no thread panics while it holds the tracker")
    }

    fn is_over(&self) -> bool {
        self.is_over.load(Ordering::Relaxed)
    }

    /// However one thread's work ends, the others end too.
    fn work(&self, work: impl FnOnce() -> Result<()>) -> Result<()> {
        struct SetOnDrop<'a>(&'a AtomicBool);
        impl Drop for SetOnDrop<'_> {
            fn drop(&mut self) {
                self.0.store(true, Ordering::Relaxed);
            }
        }
        let _is_over = SetOnDrop(&self.is_over);
        work()
    }

    fn require_same_server(&self, connection: &mut Connection) -> Result<()> {
        ensure!(
            server::identity(connection)? == self.identity,
            "the database's address leads to more than one server; use the primary's own"
        );
        Ok(())
    }
}

pub fn run(address: &Address, subscription: Subscription) -> Result<()> {
    let mut connection = Connection::open(address, Some(SILENCE))?;
    follow(address, &mut connection, subscription)
        .map_err(|error| role::explain_denial(error, &connection, true))
}

fn follow(address: &Address, log: &mut Connection, subscription: Subscription) -> Result<()> {
    let Subscription { columns, proof_requests, changes, .. } = subscription;
    let tables = Vec::from_iter(columns.iter().map(|column| Table::parse(&column.table, address)));
    role::require_only_primary(log)?;
    server::require_row_log(log)?;
    let names_ignore_case = log.variable("lower_case_table_names")? != "0";
    let identity = server::identity(log)?;
    let mut proving = Connection::open(address, Some(SILENCE))?;
    let mut inspecting = Connection::open(address, Some(SILENCE))?;

    let start = server::request_log(log)?;
    let mut decoder = Decoder::default();
    // The first event only shows that the server has agreed, and nothing may begin before that.
    decoder.decode(&mut log.next_event()?, &mut |_| Ok(()))?;

    let tracker = Mutex::new(Tracker::new(changes, &tables, names_ignore_case, start));
    let shared = &Shared { tracker, identity, is_over: AtomicBool::new(false) };
    let inspectors = tables.iter().zip(&columns).enumerate();
    let inspectors =
        inspectors.map(|(index, (table, it))| Inspector::new(index, table, &it.column));
    let inspectors = inspectors.collect();
    thread::scope(|scope| {
        let (reader_is_running, reader) = mpsc::channel();
        let prover = move || prove(&mut proving, &proof_requests, start, shared);
        let inspector = move || inspect(&mut inspecting, inspectors, &reader, shared);
        let threads = [scope.spawn(|| shared.work(prover)), scope.spawn(|| shared.work(inspector))];
        let outcome = shared.work(|| read(log, decoder, shared));
        drop(reader_is_running);
        let others = threads.map(|thread| thread.join().expect("the thread does not panic"));
        others.into_iter().fold(outcome, Result::and)
    })
}

fn read(connection: &mut Connection, mut decoder: Decoder, shared: &Shared) -> Result<()> {
    let mut pace = Pace::new();
    let mut stuck_since = None;
    while !shared.is_over() {
        decoder.decode(&mut connection.next_event()?, &mut |event| {
            let mut tracker = shared.tracker();
            match event {
                Event::TableMap(map) => tracker.map_table(&map)?,
                Event::Rows(rows) => tracker.add_rows(&rows)?,
                Event::Statement(statement) => tracker.apply(&statement)?,
                Event::Commit => pace.count_commit(),
                Event::Rotated(position) => tracker.rotate(position)?,
                Event::Passed(offset) => {
                    stuck_since = None;
                    tracker.pass(offset)?;
                }
                Event::Heartbeat if tracker.is_behind() => ensure!(
                    stuck_since.get_or_insert_with(Instant::now).elapsed() < SILENCE,
                    "the database does not send the end of its binary log"
                ),
                Event::Heartbeat => {}
            }
            Ok(())
        })?;
        if connection.is_drained() {
            shared.tracker().flush()?;
            pace.rest();
        }
    }
    Ok(())
}

fn prove(
    connection: &mut Connection,
    requests: &Receiver<u64>,
    mut last_end: Position,
    shared: &Shared,
) -> Result<()> {
    while !shared.is_over() {
        let request = match requests.recv_timeout(server::HEARTBEAT) {
            Ok(oldest) => requests.try_iter().last().unwrap_or(oldest),
            Err(RecvTimeoutError::Timeout) => continue,
            Err(RecvTimeoutError::Disconnected) => break,
        };
        let (end, _) = server::log_end(connection)?;
        ensure!(end >= last_end, "the binary log has been reset");
        last_end = end;
        shared.require_same_server(connection)?;
        role::require_primary(connection)?;
        shared.tracker().expect(end, Milestone::Proof { request })?;
    }
    Ok(())
}

/// Nothing is sent on `reader`. It closes when the reader has ended.
fn inspect(
    connection: &mut Connection,
    mut inspectors: Vec<Inspector>,
    reader: &Receiver<()>,
    shared: &Shared,
) -> Result<()> {
    shared.require_same_server(connection)?;
    inspector::prepare(connection)?;
    loop {
        for inspector in inspectors.iter_mut().take_while(|_| !shared.is_over()) {
            inspector.inspect(connection, shared)?;
        }
        if reader.recv_timeout(INSPECTION_PERIOD) != Err(RecvTimeoutError::Timeout) {
            return Ok(());
        }
    }
}

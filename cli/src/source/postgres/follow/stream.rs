//! Reads the replication stream, and keeps the server from holding on to its log.

use std::collections::VecDeque;
use std::sync::mpsc::{Receiver, TryRecvError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use postgres_protocol::message::backend::Message;

use super::columns::Columns;
use super::pgoutput::{self, Event, Position};
use super::prover::{MESSAGE_PREFIX, Proof};
use crate::source::postgres::connection::{Connection, READ_BYTES};

const ACKNOWLEDGE_EVERY: Duration = Duration::from_secs(1);

pub struct Stream {
    connection: Connection<'static>,
    columns: Columns,
    proofs: Receiver<Proof>,
    /// Those whose messages are still to come.
    awaited: VecDeque<Proof>,
    position: Position,
    acknowledged: Instant,
    pace: Pace,
}

impl Stream {
    pub fn new(connection: Connection<'static>, columns: Columns, proofs: Receiver<Proof>) -> Self {
        let (awaited, now) = (VecDeque::new(), Instant::now());
        let pace = Pace { window_start: now, events: 0, is_busy: false };
        Self { connection, columns, proofs, awaited, position: 0, acknowledged: now, pace }
    }

    /// Runs until it fails, or the prover has ended.
    pub fn run(mut self) -> Result<()> {
        while self.take_proofs() {
            let size = self.connection.read()?;
            while let Some(message) = self.connection.buffered()? {
                let Message::CopyData(data) = message else {
                    bail!("the database ended the change log")
                };
                self.handle(pgoutput::parse(data.data())?)?;
            }
            self.columns.flush()?;
            if self.acknowledged.elapsed() >= ACKNOWLEDGE_EVERY {
                // The reply shows that an idle connection is alive.
                self.acknowledge(true)?;
            }
            if self.pace.is_busy() && size < READ_BYTES / 2 {
                thread::sleep(Pace::PAUSE);
            }
        }
        Ok(())
    }

    fn handle(&mut self, event: Event) -> Result<()> {
        match event {
            Event::Keepalive { position, wants_reply } => {
                // The server reports each commit to a table that is not published, too.
                self.pace.events += u32::from(position > self.position);
                self.position = self.position.max(position);
                if wants_reply {
                    self.acknowledge(false)?;
                }
            }
            Event::Commit { end } => self.position = self.position.max(end),
            Event::Relation { oid, columns } => self.columns.describe(oid, &columns),
            Event::Row { relation, values } => {
                self.pace.events += 1;
                self.columns.add_row(relation, &values)?;
            }
            Event::Message { prefix, content } if prefix == MESSAGE_PREFIX.as_bytes() => {
                self.take_proofs();
                if let Some(proof) = self.awaited.pop_front_if(|it| it.token.as_bytes() == content)
                {
                    self.columns.prove(proof)?;
                }
            }
            Event::Message { .. } | Event::Other => {}
        }
        Ok(())
    }

    /// Returns whether the prover is still running.
    fn take_proofs(&mut self) -> bool {
        loop {
            match self.proofs.try_recv() {
                Ok(proof) => self.awaited.push_back(proof),
                Err(error) => return error == TryRecvError::Empty,
            }
        }
    }

    /// Nothing resumes from the slot, so what has been read is done with.
    fn acknowledge(&mut self, wants_reply: bool) -> Result<()> {
        self.acknowledged = Instant::now();
        self.connection.send_copy_data(&pgoutput::acknowledgement(self.position, wants_reply))
    }
}

/// Waking for each commit costs more than handling it. So under load the stream pauses between
/// reads, and passes on many commits at once.
struct Pace {
    window_start: Instant,
    events: u32,
    is_busy: bool,
}

impl Pace {
    const PAUSE: Duration = Duration::from_millis(2);
    const WINDOW: Duration = Duration::from_millis(10);
    const BUSY_EVENTS_A_PAUSE: u32 = 4;

    fn is_busy(&mut self) -> bool {
        let elapsed = self.window_start.elapsed();
        if elapsed >= Self::WINDOW {
            let is_busy = Self::PAUSE * self.events >= elapsed * Self::BUSY_EVENTS_A_PAUSE;
            *self = Self { window_start: Instant::now(), events: 0, is_busy };
        }
        self.is_busy
    }
}

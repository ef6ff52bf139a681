//! Answers requests for proofs, on a thread and a connection of its own so that ids never wait.
//!
//! A proof inspects the columns, and then commits a message to the log. Once the stream has
//! reached that message, it has brought every commit from before the request. Comparing log
//! positions instead would miss asynchronous commits that have not been flushed yet.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender};
use std::time::Duration;

use anyhow::{Context, Result, bail};

use super::inspection::{Inspector, Verdict};
use super::serials::Serials;
use super::server::Server;
use crate::source::postgres::connection::Connection;

pub const MESSAGE_PREFIX: &str = "ironbloom";
/// Without requests, columns must still begin and end.
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

/// What the stream must know when it reaches a message. It is sent before that is committed.
pub struct Proof {
    /// The message's content. Other keepers' messages are in the same log.
    pub token: String,
    pub request: Option<u64>,
    /// Shared while they stay the same, since proofs queue up behind a large transaction.
    pub verdicts: Arc<[Verdict]>,
    pub issued: Vec<Option<i64>>,
}

pub struct Prover {
    pub connection: Connection<'static>,
    pub inspector: Inspector,
    pub requests: Receiver<u64>,
}

impl Prover {
    pub fn inspect(&mut self) -> Result<Vec<Verdict>> {
        Server::check(&mut self.connection)?;
        self.inspector.inspect(&mut self.connection)
    }

    /// Waits for a request, though not for long, and returns the latest.
    pub fn next_request(&self) -> Result<Option<u64>> {
        match self.requests.recv_timeout(LONGEST_PAUSE) {
            Ok(first) => Ok(Some(self.requests.try_iter().last().unwrap_or(first))),
            Err(RecvTimeoutError::Timeout) => Ok(None),
            Err(RecvTimeoutError::Disconnected) => bail!("the follower has stopped"),
        }
    }

    /// Runs until it fails, or the stream is gone.
    pub fn run(mut self, slot: &str, proofs: &Sender<Proof>) -> Result<()> {
        let (mut serials, mut verdicts) = (Serials::default(), Arc::<[Verdict]>::default());
        let mut request = None;
        for number in 0_u64.. {
            let latest = self.inspect()?;
            if *verdicts != *latest {
                verdicts = latest.into();
            }
            let issued = serials.read(&mut self.connection, &verdicts)?;
            let token = format!("{slot} {number}");
            let emit =
                format!("SELECT pg_logical_emit_message(true, '{MESSAGE_PREFIX}', '{token}')");
            if proofs.send(Proof { token, request, verdicts: verdicts.clone(), issued }).is_err() {
                break;
            }
            self.connection.execute(&emit).context("cannot write a proof to the log")?;
            request = self.next_request()?;
        }
        Ok(())
    }
}

//! Adds a followed table's ids to its guard, and turns the database's proofs into a lease.
//!
//! It reads the server's clock, and notes the next request for a proof. When the stream has passed
//! that request and every id before it is acknowledged, the guard is complete up to that time.

use std::collections::VecDeque;
use std::time::Instant;

use anyhow::Result;

use super::census::natural_number;
use super::inbox::{Delivery, Flow};
use super::look_ahead::LookAhead;
use super::status::{Coverage, KeptGuard};
use super::stream::Tap;
use crate::client::{Family, Refusal, Server};
use crate::feed::Feed;
use crate::source::Piece;

/// Each shard's clock, read before a request for a proof was made.
struct Reading {
    clocks: Vec<u64>,
    request: u64,
}

pub struct Follower<'a> {
    guard: &'a KeptGuard,
    server: Server,
    tap: Tap,
    readings: VecDeque<Reading>,
    next_reading: Instant,
    look_ahead: LookAhead,
    /// While there is coverage: where ids go, and the server's reroutings when it began.
    covering: Option<(Feed, u64)>,
}

impl<'a> Follower<'a> {
    pub fn new(guard: &'a KeptGuard, server: Server, tap: Tap) -> Self {
        let (readings, look_ahead) = (VecDeque::new(), LookAhead::new());
        Self {
            guard,
            server,
            tap,
            readings,
            next_reading: Instant::now(),
            look_ahead,
            covering: None,
        }
    }

    /// Returns when the guard is cancelled.
    pub fn run(mut self) {
        let guard = self.guard;
        while guard.context.cancel.check().is_ok() {
            let timeout = match self.covering {
                Some(_) => self.next_reading.saturating_duration_since(Instant::now()),
                None => guard.proof_interval(),
            };
            let (flow, delivery) = self.tap.inbox.take(timeout);
            if delivery.is_after_break {
                self.end_coverage();
            }
            match flow {
                Flow::Starting => {}
                Flow::Flowing if !guard.spec.guard.set.is_confirmed() => {}
                Flow::Stopped(_) if guard.context.cancel.check().is_err() => {}
                Flow::Stopped(cause) => {
                    guard.set_lease_trouble(Some(format!("cannot follow the table: {cause}")))
                }
                Flow::Flowing => {
                    if let Err(error) = self.step(delivery) {
                        self.end_coverage();
                        guard.set_lease_trouble(Some(format!(
                            "cannot add the table's changes: {error:#}"
                        )));
                        // The loop's condition notices a cancellation.
                        let _ = guard.context.cancel.sleep(guard.proof_interval());
                    }
                }
            }
        }
    }

    fn step(&mut self, Delivery { ids, counter, proved, .. }: Delivery) -> Result<()> {
        let set = &self.guard.spec.guard.set;
        if self.covering.is_none() {
            self.begin_coverage()?;
        }
        let guesses = self.guess(&ids, counter);
        let pieces = Piece::pack(ids.iter().chain(&guesses), set.shards);
        if let Some((feed, _)) = &mut self.covering {
            feed.add(&mut self.server, pieces)?;
        }
        self.tap.inbox.note_progress();
        if Instant::now() >= self.next_reading {
            self.read_clocks()?;
        }
        // The earlier adds may have gone to a process that no longer holds the key.
        if self
            .covering
            .as_ref()
            .is_some_and(|&(_, reroutings)| reroutings != self.server.reroutings())
        {
            self.end_coverage();
            return self.begin_coverage();
        }
        proved.map_or(Ok(()), |request| self.prove(request))
    }

    fn begin_coverage(&mut self) -> Result<()> {
        let keys = &self.guard.spec.guard.set.keys;
        // Rounded up, since rows from earlier in this millisecond may have been lost.
        let since = self.server.clocks(keys)?.into_iter().map(|now| now + 1).collect();
        // To end the coverage for a full filter would cancel the very rebuild that replaces it.
        let feed = Feed::to_filters(&mut self.server, Family::Bloom, keys)?
            .tolerating(Refusal::FilterFull);
        self.covering = Some((feed, self.server.reroutings()));
        self.guard.status().coverage =
            Some(Coverage { since, cancel: self.guard.context.cancel.child() });
        Ok(())
    }

    fn end_coverage(&mut self) {
        self.covering = None;
        self.readings.clear();
        // Its guesses may have been lost too.
        self.look_ahead.forget_guesses();
        if let Some(coverage) = self.guard.status().coverage.take() {
            coverage.cancel.cancel();
        }
    }

    fn guess(&mut self, ids: &[Vec<u8>], counter: Option<i64>) -> Vec<Vec<u8>> {
        if let Some(counter) = counter {
            self.look_ahead.note_counter(counter);
        }
        if self.look_ahead.highest.is_none() {
            return Vec::new();
        }
        for id in ids.iter().filter_map(|id| natural_number(id)) {
            self.look_ahead.note_id(id);
        }
        self.guard.status().highest_serial = self.look_ahead.highest;
        self.look_ahead.guesses().map(|id| id.to_string().into_bytes()).collect()
    }

    fn read_clocks(&mut self) -> Result<()> {
        self.next_reading = Instant::now() + self.guard.proof_interval();
        // A followed guard is right on any server that it is fed on, so silent Sentinels stop nothing.
        let _ = self.server.follow_failover();
        let clocks = self.server.clocks(&self.guard.spec.guard.set.keys)?;
        self.readings.push_back(Reading { clocks, request: self.tap.next_request() });
        Ok(())
    }

    fn prove(&mut self, request: u64) -> Result<()> {
        let passed = self.readings.iter().take_while(|reading| reading.request <= request).count();
        let Some(Reading { clocks: until, .. }) = self.readings.drain(..passed).next_back() else {
            return Ok(());
        };
        let status = self.guard.status();
        let since = status
            .coverage
            .as_ref()
            .filter(|_| status.renewable().is_some())
            .map(|coverage| coverage.since.clone());
        drop(status);
        // A rebuild may have moved `since` past this reading.
        if let Some(since) =
            since.filter(|since| since.iter().zip(&until).all(|(since, until)| since <= until))
        {
            self.send_proof(&since, &until)?;
        }
        self.guard.set_lease_trouble(None);
        Ok(())
    }

    fn send_proof(&mut self, since: &[u64], until: &[u64]) -> Result<()> {
        let spec = &self.guard.spec.guard;
        let outcomes =
            self.server.prove(Family::Bloom, &spec.set.keys, &spec.label, since, until)?;
        for outcome in outcomes {
            let Err(error) = outcome else { continue };
            match Refusal::of(&error) {
                // The keeper mends these with a rebuild.
                Some(Refusal::Gap | Refusal::NoLease) => {}
                Some(Refusal::ProofPredatesData) => {
                    self.end_coverage();
                    return self.begin_coverage();
                }
                _ => return Err(error),
            }
        }
        Ok(())
    }
}

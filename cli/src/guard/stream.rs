//! Runs one database's change log for all of its guards, and starts again after any failure.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};

use super::inbox::{Flow, Inbox};
use crate::cancel::Cancel;
use crate::source::changes::{Change, Changes, Subscription, TableColumn};
use crate::spec::FollowSpec;

const SHORTEST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

pub struct Stream {
    /// That of its first guard, whose column is nothing special.
    spec: FollowSpec,
    /// Each with the inboxes of its guards.
    columns: Vec<(TableColumn, Vec<Arc<Inbox>>)>,
    proof_interval: Duration,
    requests: Arc<AtomicU64>,
}

/// A follower's end of a stream.
pub struct Tap {
    pub inbox: Arc<Inbox>,
    requests: Arc<AtomicU64>,
}

impl Tap {
    /// The number of a request for a proof that has not been made yet.
    pub fn next_request(&self) -> u64 {
        self.requests.load(SeqCst) + 1
    }
}

impl Stream {
    pub fn new(spec: FollowSpec) -> Self {
        Self { spec, columns: Vec::new(), proof_interval: Duration::MAX, requests: Arc::default() }
    }

    pub fn tap(&mut self, column: &TableColumn, proof_interval: Duration) -> Tap {
        self.proof_interval = self.proof_interval.min(proof_interval);
        let inbox = Arc::<Inbox>::default();
        match self.columns.iter_mut().find(|(known, _)| known == column) {
            Some((_, inboxes)) => inboxes.push(Arc::clone(&inbox)),
            None => self.columns.push((column.clone(), vec![Arc::clone(&inbox)])),
        }
        Tap { inbox, requests: Arc::clone(&self.requests) }
    }

    /// Returns when it is cancelled.
    pub fn run(self, cancel: &Cancel) {
        let mut pause = SHORTEST_PAUSE;
        while cancel.check().is_ok() {
            let began = Instant::now();
            let attempt = cancel.child();
            let error = self.follow(&attempt).err().unwrap_or_else(|| anyhow!("the stream ended"));
            attempt.cancel();
            for inbox in self.columns.iter().flat_map(|(_, inboxes)| inboxes) {
                inbox.set_flow(Flow::Stopped(format!("{error:#}")));
            }
            pause = if began.elapsed() > LONGEST_PAUSE {
                SHORTEST_PAUSE
            } else {
                LONGEST_PAUSE.min(2 * pause)
            };
            // The loop's condition notices a cancellation.
            let _ = cancel.sleep(pause);
        }
    }

    /// Once `attempt` is cancelled, nothing that is left of it reaches a guard.
    fn follow(&self, attempt: &Cancel) -> Result<()> {
        let (requester, proof_requests) = mpsc::sync_channel(1);
        let (columns, inboxes): (_, Vec<_>) = self.columns.iter().cloned().unzip();
        let (cancel, patience) = (attempt.clone(), self.proof_interval);
        let changes = Changes(Arc::new(move |change| {
            cancel.check()?;
            deliver(change, &inboxes, patience);
            Ok(())
        }));
        let subscription = Subscription {
            columns,
            publication: self.spec.publication.clone(),
            proof_requests,
            changes,
        };
        let database = Arc::clone(&self.spec.database);
        // A thread of its own, since it may be blocked on a silent database when the keeper stops.
        let reader = thread::spawn(move || database.follow(subscription));
        while !reader.is_finished() {
            // While an earlier request is unread, the database has no use for another.
            let _ = requester.try_send(self.requests.fetch_add(1, SeqCst) + 1);
            attempt.sleep(self.proof_interval)?;
        }
        reader.join().map_err(|_| anyhow!("the reader crashed"))?
    }
}

fn deliver(change: Change, columns: &[Vec<Arc<Inbox>>], patience: Duration) {
    match change {
        Change::Began { column } => {
            columns[column].iter().for_each(|inbox| inbox.set_flow(Flow::Flowing))
        }
        Change::Ended { column, cause } => {
            columns[column]
                .iter()
                .for_each(|inbox| inbox.set_flow(Flow::Stopped(format!("{cause:#}"))));
        }
        Change::Ids { column, ids } => {
            let copies = std::iter::repeat_n(ids, columns[column].len());
            columns[column]
                .iter()
                .zip(copies)
                .for_each(|(inbox, ids)| inbox.put_ids(ids, patience));
        }
        Change::Issued { column, highest } => {
            columns[column].iter().for_each(|inbox| inbox.put_counter(highest))
        }
        Change::Proved { request } => {
            columns.iter().flatten().for_each(|inbox| inbox.put_proof(request))
        }
    }
}

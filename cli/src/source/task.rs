//! Reads a source on a thread of its own. That overlaps the reading with the sending, and leaves
//! the sending thread free to keep its rebuild alive or to abort, however long the source blocks.

use std::process::Child;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{iter, thread};

use anyhow::{Result, anyhow, ensure};
use humantime::format_duration;
use rustix::process::{Pid, Signal, kill_process_group};

use super::Piece;
use crate::cancel::{Cancel, TICK};
use crate::lock;

const QUEUED_PIECES: usize = 16;
const BATCH_PIECES: usize = 8;
const ABANDONED: &str = "the work was abandoned";

#[derive(Default)]
struct Shared {
    is_abandoned: bool,
    process_group: Option<Pid>,
    awaited: Option<String>,
}

impl Shared {
    fn end_children(&mut self) {
        if let Some(group) = self.process_group.take() {
            // They may have ended just now.
            let _ = kill_process_group(group, Signal::TERM);
        }
    }
}

/// The sending thread's side. Dropping it stops the work.
pub struct Task<T> {
    pieces: Receiver<Piece>,
    outcome: Receiver<Result<T>>,
    shared: Arc<Mutex<Shared>>,
    cancel: Cancel,
    patience: Duration,
    /// How long it has been waited for since its last piece.
    silence: Duration,
}

impl<T: Send + 'static> Task<T> {
    /// The task fails if it yields nothing for as long as `patience`.
    pub(super) fn spawn(
        cancel: &Cancel,
        patience: Duration,
        work: impl FnOnce(&Worker) -> Result<T> + Send + 'static,
    ) -> Self {
        let (piece_sender, pieces) = mpsc::sync_channel(QUEUED_PIECES);
        let (outcome_sender, outcome) = mpsc::channel();
        let shared = Arc::default();
        let worker = Worker { pieces: piece_sender, shared: Arc::clone(&shared) };
        thread::spawn(move || outcome_sender.send(work(&worker)).is_ok());
        Self { pieces, outcome, shared, cancel: cancel.clone(), patience, silence: Duration::ZERO }
    }

    /// The pieces that are ready, or nothing at the end. While the source is slow, the batch is
    /// empty, so that the caller can attend to other things.
    pub fn next_batch(&mut self) -> Result<Option<Vec<Piece>>> {
        let received = self.pieces.recv_timeout(TICK);
        self.cancel.check()?;
        match received {
            Ok(piece) => {
                self.silence = Duration::ZERO;
                Ok(Some(
                    iter::once(piece).chain(self.pieces.try_iter()).take(BATCH_PIECES).collect(),
                ))
            }
            Err(RecvTimeoutError::Timeout) => {
                self.silence += TICK;
                let patience = format_duration(self.patience);
                ensure!(
                    self.silence <= self.patience,
                    "gave up after {patience}{}; see --timeout",
                    self.awaited()
                );
                Ok(Some(Vec::new()))
            }
            Err(RecvTimeoutError::Disconnected) => Ok(None),
        }
    }

    /// What the work is waiting for, in brackets, if it has said so.
    pub fn awaited(&self) -> String {
        lock(&self.shared).awaited.as_ref().map(|what| format!(" ({what})")).unwrap_or_default()
    }

    /// For after the last batch.
    pub fn finish(self) -> Result<T> {
        self.outcome.recv().map_err(|_| anyhow!("the reader crashed"))?
    }
}

impl<T> Drop for Task<T> {
    fn drop(&mut self) {
        let mut shared = lock(&self.shared);
        shared.is_abandoned = true;
        shared.end_children();
    }
}

/// The reading thread's side.
pub struct Worker {
    pieces: SyncSender<Piece>,
    shared: Arc<Mutex<Shared>>,
}

impl Worker {
    pub fn send(&self, piece: Piece) -> Result<()> {
        self.pieces.send(piece).map_err(|_| anyhow!(ABANDONED))
    }

    /// Fails once nobody waits for the result.
    pub fn check(&self) -> Result<()> {
        ensure!(!lock(&self.shared).is_abandoned, ABANDONED);
        Ok(())
    }

    /// Names what a long wait is for, so that the log can.
    pub fn waits_for(&self, what: String) {
        lock(&self.shared).awaited = Some(what);
    }

    /// Starts a child that leads a process group, which is ended if the task is abandoned.
    pub fn adopt(&self, spawn: impl FnOnce() -> Result<Child>) -> Result<Child> {
        let mut shared = lock(&self.shared);
        ensure!(!shared.is_abandoned, ABANDONED);
        let child = spawn()?;
        shared.process_group = Some(Pid::from_child(&child));
        Ok(child)
    }

    pub fn end_children(&self) {
        lock(&self.shared).end_children();
    }

    /// Call this once the child has ended, since its id may then be reused.
    pub fn forget_children(&self) {
        lock(&self.shared).process_group = None;
    }
}

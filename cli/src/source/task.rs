//! Reads a source on a thread of its own. That overlaps the reading with the sending, and leaves
//! the main thread free to renew a lease or to abort, however long the source blocks.

use std::process::Child;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, bail, ensure};
use humantime::format_duration;
use rustix::process::{Pid, Signal, kill_process_group};

use super::Piece;
use crate::interrupt::{self, TICK};

const QUEUED_PIECES: usize = 16;
const ABANDONED: &str = "the work was abandoned";

#[derive(Default)]
struct Shared {
    is_abandoned: bool,
    process_group: Option<Pid>,
}

impl Shared {
    fn end_children(&mut self) {
        if let Some(group) = self.process_group.take() {
            // They may have ended just now.
            let _ = kill_process_group(group, Signal::TERM);
        }
    }
}

fn lock(shared: &Mutex<Shared>) -> MutexGuard<'_, Shared> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The main thread's side. Dropping it stops the work.
pub struct Task<T> {
    pieces: Receiver<Piece>,
    outcome: Receiver<Result<T>>,
    shared: Arc<Mutex<Shared>>,
    patience: Duration,
}

impl<T: Send + 'static> Task<T> {
    /// The task fails if it yields nothing for as long as `patience`.
    pub(super) fn spawn(
        patience: Duration,
        work: impl FnOnce(&Worker) -> Result<T> + Send + 'static,
    ) -> Self {
        let (piece_sender, pieces) = mpsc::sync_channel(QUEUED_PIECES);
        let (outcome_sender, outcome) = mpsc::channel();
        let shared = Arc::default();
        let worker = Worker { pieces: piece_sender, shared: Arc::clone(&shared) };
        thread::spawn(move || outcome_sender.send(work(&worker)).is_ok());
        Self { pieces, outcome, shared, patience }
    }

    /// Runs the task to its end. `visit` gets each piece, and is called while there is none too.
    pub fn drive(self, mut visit: impl FnMut(Option<Piece>) -> Result<()>) -> Result<T> {
        let mut last_piece = Instant::now();
        loop {
            let received = self.pieces.recv_timeout(TICK);
            interrupt::check()?;
            match received {
                Ok(piece) => {
                    visit(Some(piece))?;
                    last_piece = Instant::now();
                }
                Err(RecvTimeoutError::Timeout) if last_piece.elapsed() > self.patience => {
                    bail!("gave up after {}; see --timeout", format_duration(self.patience))
                }
                Err(RecvTimeoutError::Timeout) => visit(None)?,
                Err(RecvTimeoutError::Disconnected) => {
                    return self.outcome.recv().map_err(|_| anyhow!("the reader crashed"))?;
                }
            }
        }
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

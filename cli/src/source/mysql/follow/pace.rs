//! Waking for each transaction gives the least lag, but on a busy database it would cost more than
//! all the decoding. So the reader pauses, for as long as that gathers several at a time.

use std::thread;
use std::time::{Duration, Instant};

const PAUSE: Duration = Duration::from_millis(1);
/// After this many single transactions in quick succession, a pause is tried.
const STREAK_BEFORE_PAUSE: u32 = 16;

pub struct Pace {
    commits: u32,
    streak: u32,
    last_drained: Instant,
}

impl Pace {
    pub fn new() -> Self {
        Self { commits: 0, streak: 0, last_drained: Instant::now() }
    }

    pub fn count_commit(&mut self) {
        self.commits += 1;
    }

    /// Call this when all that has arrived has been passed on.
    pub fn rest(&mut self) {
        let now = Instant::now();
        self.streak = if now - self.last_drained < PAUSE { self.streak + self.commits } else { 0 };
        if self.commits > 1 || self.streak >= STREAK_BEFORE_PAUSE {
            thread::sleep(PAUSE);
        }
        (self.commits, self.last_drained) = (0, now);
    }
}

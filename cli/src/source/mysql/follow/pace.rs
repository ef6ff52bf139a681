//! Waking for each transaction gives the least lag, but on a busy database it would cost more than
//! all the decoding. So the reader pauses, for as long as that gathers several at a time.

use std::thread;
use std::time::{Duration, Instant};

const SHORT_PAUSE: Duration = Duration::from_millis(1);
const LONG_PAUSE: Duration = Duration::from_millis(3);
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
        let was_quick = now - self.last_drained < SHORT_PAUSE;
        self.streak = if was_quick { self.streak + self.commits } else { 0 };
        match self.commits {
            4.. => thread::sleep(LONG_PAUSE),
            2.. => thread::sleep(SHORT_PAUSE),
            _ if self.streak >= STREAK_BEFORE_PAUSE => thread::sleep(SHORT_PAUSE),
            _ => {}
        }
        (self.commits, self.last_drained) = (0, now);
    }
}

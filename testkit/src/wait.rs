//! Polling with a deadline.

use std::thread::sleep;
use std::time::{Duration, Instant};

use crate::backend::wrapper;

/// How long anything may take. Only failing tests wait this long.
pub fn timeout() -> Duration {
    Duration::from_secs(if wrapper().is_empty() { 60 } else { 900 })
}

/// Polls `condition`, and fails the test with `what` after [`timeout`].
#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    const LONGEST_PAUSE: Duration = Duration::from_millis(50);
    let deadline = Instant::now() + timeout();
    let mut pause = Duration::from_millis(1);
    while !condition() {
        assert!(Instant::now() < deadline, "timed out waiting until {what}");
        sleep(pause);
        pause = LONGEST_PAUSE.min(pause * 3 / 2);
    }
}

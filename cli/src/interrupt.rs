//! Turns SIGINT, SIGTERM and SIGHUP into an error, so that unfinished work is cleaned up.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};
use std::{fmt, process, thread};

/// The longest that any wait goes without looking for a signal.
pub const TICK: Duration = Duration::from_millis(50);

static RECEIVED: AtomicBool = AtomicBool::new(false);

#[derive(Debug)]
pub struct Interrupted;

impl fmt::Display for Interrupted {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("interrupted")
    }
}

impl std::error::Error for Interrupted {}

/// A second signal exits at once with `status`, in case the clean-up hangs.
pub fn listen(status: u8) -> Result<(), ctrlc::Error> {
    ctrlc::set_handler(move || {
        if RECEIVED.swap(true, Relaxed) {
            process::exit(status.into());
        }
    })
}

pub fn check() -> Result<(), Interrupted> {
    if RECEIVED.load(Relaxed) { Err(Interrupted) } else { Ok(()) }
}

pub fn sleep(duration: Duration) -> Result<(), Interrupted> {
    let start = Instant::now();
    while let Some(left) = duration.checked_sub(start.elapsed()) {
        check()?;
        thread::sleep(left.min(TICK));
    }
    check()
}

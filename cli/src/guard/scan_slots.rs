//! Limits the scans at a time. After a failover, every guard wants one at once.

use std::sync::{Condvar, Mutex, PoisonError};

use crate::cancel::{Cancel, Cancelled, TICK};
use crate::lock;

pub struct ScanSlots {
    free: Mutex<usize>,
    freed: Condvar,
}

/// Dropping it frees the slot.
pub struct Slot<'a>(&'a ScanSlots);

impl ScanSlots {
    pub fn new(count: usize) -> Self {
        Self { free: Mutex::new(count), freed: Condvar::new() }
    }

    /// Nothing if none comes free within a few ticks, so that the caller can look at its guard again.
    pub fn take(&self, cancel: &Cancel) -> Result<Option<Slot<'_>>, Cancelled> {
        let waited = self.freed.wait_timeout_while(lock(&self.free), 10 * TICK, |free| *free == 0);
        let (mut free, _) = waited.unwrap_or_else(PoisonError::into_inner);
        cancel.check()?;
        let Some(left) = free.checked_sub(1) else { return Ok(None) };
        *free = left;
        Ok(Some(Slot(self)))
    }
}

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        *lock(&self.0.free) += 1;
        self.0.freed.notify_one();
    }
}

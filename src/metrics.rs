//! The figures in `INFO bf`.

use std::ffi::CStr;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// A total that only the server's main thread raises.
pub struct Counter(AtomicU64);

impl Counter {
    #[inline]
    pub fn add(&self, amount: impl Into<u64>) {
        // With one writer there is no need for a locked instruction on every command.
        self.0.store(self.0.load(Relaxed).wrapping_add(amount.into()), Relaxed);
    }
}

pub static ADDS: Counter = Counter(AtomicU64::new(0));
pub static LOOKUPS: Counter = Counter(AtomicU64::new(0));
pub static DEFINITE_MISSES: Counter = Counter(AtomicU64::new(0));
pub static GROWTHS: Counter = Counter(AtomicU64::new(0));
pub static REFUSALS: Counter = Counter(AtomicU64::new(0));
/// Keys are also freed in the background, so this one needs atomic updates.
pub static FILTERS: AtomicU64 = AtomicU64::new(0);

pub fn snapshot() -> [(&'static CStr, u64); 7] {
    [
        (c"filters", FILTERS.load(Relaxed)),
        (c"bytes", crate::filter::allocated_bytes()),
        (c"adds", ADDS.0.load(Relaxed)),
        (c"lookups", LOOKUPS.0.load(Relaxed)),
        (c"definite_misses", DEFINITE_MISSES.0.load(Relaxed)),
        (c"growths", GROWTHS.0.load(Relaxed)),
        (c"refusals", REFUSALS.0.load(Relaxed)),
    ]
}

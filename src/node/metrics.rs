//! The figures in `INFO`.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::value::Entry;

/// A total that is only raised under the server's lock.
pub struct Counter(AtomicU64);

impl Counter {
    pub const fn new() -> Self {
        Self(AtomicU64::new(0))
    }

    #[inline]
    pub fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }

    #[inline]
    pub fn add(&self, amount: impl Into<u64>) {
        // With one writer at a time there is no need for a locked instruction on every command.
        self.0.store(self.get().wrapping_add(amount.into()), Relaxed);
    }
}

pub static ADDS: Counter = Counter::new();
pub static LOOKUPS: Counter = Counter::new();
pub static DEFINITE_MISSES: Counter = Counter::new();
pub static UNGUARDED_LOOKUPS: Counter = Counter::new();
pub static GROWTHS: Counter = Counter::new();
pub static REFUSALS: Counter = Counter::new();

// Keys are also freed in the background, so those totals are apart, and updated atomically.
static FILTERS_MADE: Counter = Counter::new();
static BYTES_TAKEN: Counter = Counter::new();
static FILTERS_FREED: AtomicU64 = AtomicU64::new(0);
static BYTES_FREED: AtomicU64 = AtomicU64::new(0);

/// Counts an entry that the server is about to own.
#[inline]
pub fn count_in(entry: &mut Entry) {
    FILTERS_MADE.add(1_u64);
    recount(entry);
}

/// Counts what an entry has gained or lost in size.
#[inline]
pub fn recount(entry: &mut Entry) {
    let before = entry.counted_bytes();
    entry.recount();
    BYTES_TAKEN.add(entry.counted_bytes().wrapping_sub(before));
}

/// Counts an entry that the server frees.
pub fn count_out(entry: &Entry) {
    BYTES_FREED.fetch_add(entry.counted_bytes(), Relaxed);
    FILTERS_FREED.fetch_add(1, Relaxed);
}

pub fn filters() -> u64 {
    FILTERS_MADE.get() - FILTERS_FREED.load(Relaxed)
}

pub fn bytes() -> u64 {
    BYTES_TAKEN.get().wrapping_sub(BYTES_FREED.load(Relaxed))
}

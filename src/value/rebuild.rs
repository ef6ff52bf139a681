//! A new generation of a filter, filled beside the live one.

use std::sync::Arc;

use super::Claim;
use crate::filter::Filter;

/// What is settled when a rebuild begins.
#[derive(Clone, Copy, Debug)]
pub struct Terms {
    /// Names the rebuild, so that a stale worker cannot feed or commit another.
    pub token: u64,
    /// In Unix milliseconds; 0 if version 0.1 began it.
    pub began_at: u64,
    /// For how many seconds its worker may be silent before another can take over.
    pub worker_timeout_seconds: u32,
}

impl Terms {
    /// Unless BEGIN asks for another: longer than most scans take to their first row.
    pub const DEFAULT_WORKER_TIMEOUT_SECONDS: u32 = 600;
}

/// The generation that will replace the live filter.
///
/// It takes adds and is saved even after its claim has ended: a log or a primary may yet commit it.
pub struct Rebuild {
    /// Always a native filter that forgets nothing.
    pub next: Filter,
    /// What was settled at its beginning.
    pub terms: Terms,
    /// What the live filter held then.
    pub items_before: u64,
    /// What it will prove once it is committed. This and the rest are not stored.
    pub claim: Arc<Claim>,
    /// When this process last heard from the worker, in Unix milliseconds.
    pub heard_at: u64,
    /// The items that the worker has sent, repeats included.
    pub rows: u64,
}

impl Rebuild {
    pub(super) fn new(next: Filter, terms: Terms, items_before: u64, now: u64) -> Self {
        Self { next, terms, items_before, claim: Claim::already_ended(), heard_at: now, rows: 0 }
    }
}

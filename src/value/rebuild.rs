//! A new generation of a filter, filled beside the live one.

use super::guard::{Claim, Epoch, Reason};
use crate::filter::Filter;

/// Whose rules a rebuild follows. Format: the numbers.
///
/// Version 0.1 let a rebuild go on in a copy of its key, or under another name. Its logs and its
/// stream may commit such a rebuild, and the items in it must not be lost.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lineage {
    /// It ends if its key is copied or moved.
    Current = 0,
    /// It was begun by version 0.1.
    Format1 = 1,
    /// The same, and may have missed adds since. It can be committed, but will not guard.
    Format1Moved = 2,
}

/// What is settled when a rebuild begins.
#[derive(Clone, Copy, Debug)]
pub struct Terms {
    /// Names the rebuild, so that a stale worker cannot feed or commit another.
    pub token: u64,
    /// In Unix milliseconds.
    pub began_at: u64,
    /// For how many seconds its worker may be silent before another can take over.
    pub lease_seconds: u32,
    /// Whose rules it follows.
    pub lineage: Lineage,
}

impl Terms {
    /// Unless BEGIN asks for another: longer than most scans take to their first row.
    pub const DEFAULT_LEASE_SECONDS: u32 = 600;
}

/// The generation that will replace the live filter.
pub struct Rebuild {
    /// Always a native filter that forgets nothing.
    pub next: Filter,
    /// What was settled at its beginning.
    pub terms: Terms,
    /// What the live filter held then.
    pub items_before: u64,
    /// When this machine last heard from the worker, in Unix milliseconds. Not stored.
    pub heard_at: u64,
    pub(super) claim: Option<Claim>,
}

impl Rebuild {
    pub(super) fn new(next: Filter, terms: Terms, items_before: u64, epoch: &Epoch) -> Self {
        let claim = Some(epoch.claim_for_rebuild());
        Self { next, terms, items_before, heard_at: terms.began_at, claim }
    }

    /// Its lineage as things stand, or nothing if it has ended and only waits to be freed.
    #[inline]
    pub(super) fn standing(&self) -> Option<Lineage> {
        match self.claim.as_ref()?.ended() {
            None => Some(self.terms.lineage),
            Some(Reason::Moved) => self.terms.lineage.when_moved(),
            Some(_other) => None,
        }
    }

    pub(super) fn note_moved(&mut self) {
        match self.standing().and_then(Lineage::when_moved) {
            Some(lineage) => self.terms.lineage = lineage,
            None => self.claim = None,
        }
    }
}

impl Lineage {
    /// What becomes of the rebuild in a key that is copied or moved.
    pub(super) fn when_moved(self) -> Option<Self> {
        match self {
            Self::Current => None,
            Self::Format1 | Self::Format1Moved => Some(Self::Format1Moved),
        }
    }
}

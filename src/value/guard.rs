//! Whether a key may guard. Proofs are never stored, and only `FRESH` passes one to replicas.

use std::cell::Cell;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use arrayvec::ArrayString;

/// Why a key lets every lookup through.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    /// No rebuild has been committed.
    NeverBuilt,
    /// The filter was loaded with the server's data.
    Restart,
    /// The filter was built elsewhere: under another key, or on another server.
    Copied,
    /// This is a replica, and its primary has passed on no lease.
    Replica,
    /// The server became a primary, and may lack the old one's last writes.
    Promotion,
    /// A replica joined, which may have taken adds of its own.
    ReplicaJoined,
    /// A replica left, and may have been promoted.
    ReplicaLost,
    /// The key has another name or database than the one that adds were sent to.
    Moved,
    /// The filter was emptied.
    Cleared,
    /// The filter refused an item.
    RefusedAdd,
    /// A delete found nothing, so others like it may have removed the wrong items.
    StrayDelete,
    /// A client said so.
    Distrusted,
    /// The last rebuild found rows that no writer had added.
    MissedRows,
    /// The lease has run out.
    Lagging,
    /// A replica is behind with its acknowledgements, and may have been promoted.
    ReplicaLag,
}

impl Reason {
    /// The word for it in replies and logs.
    pub fn name(self) -> &'static str {
        match self {
            Self::NeverBuilt => "never-built",
            Self::Restart => "restart",
            Self::Copied => "copied",
            Self::Replica => "replica",
            Self::Promotion => "promotion",
            Self::ReplicaJoined => "replica-joined",
            Self::ReplicaLost => "replica-lost",
            Self::Moved => "moved",
            Self::Cleared => "cleared",
            Self::RefusedAdd => "refused-add",
            Self::StrayDelete => "stray-delete",
            Self::Distrusted => "distrusted",
            Self::MissedRows => "missed-rows",
            Self::Lagging => "lagging",
            Self::ReplicaLag => "replica-lag",
        }
    }
}

/// A time by two clocks, so that setting the wall clock back cannot lengthen a lease.
#[derive(Clone, Copy, Debug)]
pub struct Moment {
    /// By the wall clock.
    pub unix_ms: u64,
    /// By the monotonic clock.
    pub instant: Instant,
}

impl Moment {
    /// The clocks are read one after the other, so they can disagree by this much for no reason.
    const JITTER_MS: u64 = 250;

    /// The earlier moment at which the wall clock showed `unix_ms`.
    pub fn back_to(self, unix_ms: u64) -> Self {
        let age = Duration::from_millis(self.unix_ms.saturating_sub(unix_ms));
        Self { unix_ms, instant: self.instant - age }
    }

    /// How many milliseconds ago this was, by whichever clock says more.
    #[inline]
    pub fn age(self, now: Self) -> u64 {
        let monotonic = now.instant.duration_since(self.instant).as_millis() as u64;
        now.unix_ms.saturating_sub(self.unix_ms).max(monotonic)
    }

    /// This moment on the wall clock as that is set `now`: earlier, if it has been set back since.
    pub fn on_clock(self, now: Self) -> u64 {
        let earliest = now.unix_ms.saturating_sub(self.age(now));
        if earliest + Self::JITTER_MS < self.unix_ms { earliest } else { self.unix_ms }
    }
}

/// A client's name for what a guard is built from.
pub type Label = ArrayString<64>;

/// Where a guard's items come from.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Feed {
    /// From the database's change log. Otherwise the application adds them.
    pub is_followed: bool,
    /// `FRESH` has to name it, so that nobody vouches for what another query built.
    pub source: Option<Label>,
}

/// The grounds on which a filter is taken to hold every row.
#[derive(Clone, Copy, Debug)]
pub struct Proof {
    /// How new rows get in.
    pub feed: Feed,
    /// Every row that was committed before this is in the filter.
    pub as_of: Moment,
    /// The lease: for how many milliseconds after `as_of` the guard may answer.
    pub max_lag: Option<u64>,
    /// In Unix milliseconds.
    pub committed_at: u64,
    /// Rows that the rebuild found missing from the generation before it.
    pub missed: u64,
}

/// A guard's or a rebuild's [`Proof`], or the reason why it has none.
///
/// It is shared with the server's list of all claims, which can so end one without opening its key.
///
/// | A rebuild's claim | With a proof | Without one |
/// |---|---|---|
/// | Open | It will guard | It can be committed, but will not guard |
/// | Ended | Clients can neither add to it nor commit it | It takes items, but only the stream can commit it |
pub struct Claim {
    proof: Result<Proof, Reason>,
    ended: OnceLock<Reason>,
}

impl Claim {
    /// A claim that has not ended.
    pub fn new(proof: Result<Proof, Reason>) -> Arc<Self> {
        Arc::new(Self { proof, ended: OnceLock::new() })
    }

    /// The claim of something that was loaded or replayed.
    pub fn already_ended() -> Arc<Self> {
        Arc::new(Self { proof: Err(Reason::Copied), ended: Reason::Copied.into() })
    }

    /// The proof, unless the claim has ended or never had one.
    #[inline]
    pub fn proof(&self) -> Result<&Proof, Reason> {
        match (self.ended.get(), &self.proof) {
            (Some(&reason), _) | (None, &Err(reason)) => Err(reason),
            (None, Ok(proof)) => Ok(proof),
        }
    }

    /// Whether it has ended.
    pub fn has_ended(&self) -> bool {
        self.ended.get().is_some()
    }

    /// Whether it had a proof until it ended.
    pub fn has_lost_proof(&self) -> bool {
        self.proof.is_ok() && self.has_ended()
    }

    /// Ends the claim, and tells whether it had a proof. The first reason stays.
    pub fn end(&self, reason: Reason) -> bool {
        self.ended.set(reason).is_ok() && self.proof.is_ok()
    }
}

/// What a key has once a rebuild has been committed. Only the fact that it has one is stored.
pub struct Guard {
    /// Replaced by each commit and renewal.
    pub claim: Arc<Claim>,
    /// The items that were sent to the last rebuild, if this process committed it.
    pub rows: Option<u64>,
    /// Items asked of `GUARD`.
    pub lookups: Cell<u64>,
    /// Those that were answered 0.
    pub rejections: Cell<u64>,
    /// Those that were let through unchecked.
    pub unguarded: Cell<u64>,
}

impl Guard {
    pub(super) fn new() -> Self {
        let [lookups, rejections, unguarded] = Default::default();
        Self { claim: Claim::already_ended(), rows: None, lookups, rejections, unguarded }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_clock_that_is_set_back_neither_lengthens_a_lease_nor_hides_a_gap() {
        let proven = Moment { unix_ms: 100_000, instant: Instant::now() };
        let instant = proven.instant + Duration::from_secs(3);
        for (clock, age, on_clock) in
            [(103_000, 3000, 100_000), (93_000, 3000, 90_000), (110_000, 10_000, 100_000)]
        {
            let now = Moment { unix_ms: clock, instant };
            assert_eq!((proven.age(now), proven.on_clock(now)), (age, on_clock));
        }
    }
}

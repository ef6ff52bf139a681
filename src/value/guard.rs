//! A guard's claim to have seen every add, and the epochs that end all such claims at once.

use std::sync::{Arc, OnceLock};

/// Why a filter that guarded no longer does. Format: the numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    /// The server started from files that may lack its last writes.
    Restart = 1,
    /// The server became a primary, and may lack the old one's last writes.
    Promotion = 2,
    /// A node came back that may have taken writes of its own.
    Diverged = 3,
    /// A client loaded data that was meant for a replica or a restart.
    Restored = 4,
    /// This is a copy, and adds go to the original.
    Copied = 5,
    /// The key has another name or database than the one that adds were sent to.
    Moved = 6,
    /// The filter was emptied.
    Cleared = 7,
    /// The filter refused an item.
    RefusedAdd = 8,
    /// A client said so.
    Distrusted = 9,
    /// It was stored by version 0.1, whose guards noticed none of the above.
    Upgrade = 10,
}

impl Reason {
    /// Every reason.
    pub const ALL: [Self; 10] = [
        Self::Restart,
        Self::Promotion,
        Self::Diverged,
        Self::Restored,
        Self::Copied,
        Self::Moved,
        Self::Cleared,
        Self::RefusedAdd,
        Self::Distrusted,
        Self::Upgrade,
    ];

    /// The word for it in replies, logs and commands.
    pub fn name(self) -> &'static str {
        match self {
            Self::Restart => "restart",
            Self::Promotion => "promotion",
            Self::Diverged => "diverged",
            Self::Restored => "restored",
            Self::Copied => "copied",
            Self::Moved => "moved",
            Self::Cleared => "cleared",
            Self::RefusedAdd => "refused-add",
            Self::Distrusted => "distrusted",
            Self::Upgrade => "upgrade",
        }
    }
}

/// Whether a key's "absent" can be believed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum GuardState {
    /// No rebuild has been committed.
    NeverBuilt,
    /// It has taken every add since it was committed.
    On {
        /// In Unix milliseconds.
        since: u64,
    },
    /// It may have missed some.
    Off(Reason),
}

/// A guard's or a rebuild's hold on the epoch in which it began.
#[derive(Clone, Default)]
pub(super) struct Claim(Arc<OnceLock<Reason>>);

impl Claim {
    #[inline]
    pub fn ended(&self) -> Option<Reason> {
        self.0.get().copied()
    }
}

/// A stretch of time in which the server is known to have lost no write.
///
/// Values are freed on other threads too, so they are counted by the references that they hold.
#[derive(Default)]
pub struct Epoch {
    guards: Claim,
    rebuilds: Claim,
    /// Held by each guard of any epoch, whether it is on or was lost.
    built: Arc<()>,
}

impl Epoch {
    /// Ends every guard and rebuild in constant time, and begins the next epoch.
    pub fn end(&mut self, reason: Reason) {
        for claim in [&mut self.guards, &mut self.rebuilds] {
            std::mem::take(claim).0.get_or_init(|| reason);
        }
    }

    /// How many guards are on.
    pub fn guards(&self) -> u64 {
        Arc::strong_count(&self.guards.0) as u64 - 1
    }

    /// How many keys have guarded, and wait for a rebuild.
    pub fn lost_guards(&self) -> u64 {
        (Arc::strong_count(&self.built) as u64 - 1).saturating_sub(self.guards())
    }

    /// How many rebuilds are running.
    pub fn rebuilds(&self) -> u64 {
        Arc::strong_count(&self.rebuilds.0) as u64 - 1
    }

    pub(super) fn claim_for_rebuild(&self) -> Claim {
        self.rebuilds.clone()
    }
}

/// What a key that has been rebuilt remembers of that.
pub(super) struct Guard {
    claim: Result<Claim, Reason>,
    since: u64,
    /// A copy has lost nothing, so it is not counted.
    _counted: Option<Arc<()>>,
}

impl Guard {
    pub fn new(state: GuardState, epoch: &Epoch) -> Option<Self> {
        let (claim, since) = match state {
            GuardState::NeverBuilt => return None,
            GuardState::On { since } => (Ok(epoch.guards.clone()), since),
            GuardState::Off(reason) => (Err(reason), 0),
        };
        let is_counted = state != GuardState::Off(Reason::Copied);
        Some(Self { claim, since, _counted: is_counted.then(|| epoch.built.clone()) })
    }

    #[inline]
    pub fn state(&self) -> GuardState {
        match self.claim.as_ref().map(Claim::ended) {
            Ok(None) => GuardState::On { since: self.since },
            Ok(Some(reason)) | Err(&reason) => GuardState::Off(reason),
        }
    }

    pub fn end(&mut self, reason: Reason) {
        self.claim = Err(reason);
    }
}

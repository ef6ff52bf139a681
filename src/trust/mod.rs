//! Whether a key may answer 0 to `GUARD`.
//!
//! It may only on a [`Proof`], which a client's `COMMIT` on a primary gives, and `FRESH` renews and
//! passes on to replicas. No proof is ever loaded, so only what happens in this process can end one.

pub mod replicas;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::{Duration, Instant};

use crate::host::{Event, Server};
use crate::node::settings::FAILOVER_GRACE;
use crate::value::{Claim, Entry, Moment, Proof, Reason};

/// The one decision: `Ok` if the key with this claim may answer 0 now.
#[inline]
pub fn verdict(claim: &Claim, server: Server) -> Result<(), Reason> {
    let proof = claim.proof()?;
    if proof.missed > 0 {
        Err(Reason::MissedRows)
    } else if proof.max_lag.is_some_and(|max_lag| proof.as_of.age(now(server)) > max_lag) {
        Err(Reason::Lagging)
    } else if !proof.feed.is_followed && replicas::are_behind(server) {
        Err(Reason::ReplicaLag)
    } else {
        Ok(())
    }
}

/// What `STATS` and the log call a guard with this verdict.
pub fn state_name(verdict: Result<(), Reason>) -> &'static str {
    match verdict {
        Ok(()) => "on",
        Err(Reason::Lagging) => "lagging",
        Err(_) => "off",
    }
}

/// Later than [`now`], and slower to find out.
pub fn read_clocks(server: Server) -> Moment {
    Moment { unix_ms: server.now(), instant: Instant::now() }
}

/// The time of the running command, as the server has cached it.
#[inline]
pub fn now(server: Server) -> Moment {
    Moment { unix_ms: server.command_time(), instant: Instant::now() }
}

/// Claims that may still belong to a key. Keys are also freed on other threads, which only drop
/// their reference.
struct Claims(Vec<Weak<Claim>>);

impl Claims {
    fn add(&mut self, proof: Result<Proof, Reason>) -> Arc<Claim> {
        if self.0.len() == self.0.capacity() {
            self.0.retain(|claim| claim.strong_count() > 0);
            self.0.reserve(self.0.len());
        }
        let claim = Claim::new(proof);
        self.0.push(Arc::downgrade(&claim));
        claim
    }

    fn iter(&self) -> impl Iterator<Item = Arc<Claim>> {
        self.0.iter().filter_map(Weak::upgrade)
    }
}

struct Trust {
    guards: Claims,
    rebuilds: Claims,
    /// The last load of the data set or change of role. Adds from before may be lost.
    last_break: Option<Moment>,
    /// When, and why, another primary last became possible.
    last_failover: Option<(Instant, Reason)>,
}

static TRUST: Mutex<Trust> = Mutex::new(Trust {
    guards: Claims(Vec::new()),
    rebuilds: Claims(Vec::new()),
    last_break: None,
    last_failover: None,
});

fn trust() -> MutexGuard<'static, Trust> {
    TRUST.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn claim_for_guard(proof: Result<Proof, Reason>) -> Arc<Claim> {
    trust().guards.add(proof)
}

pub fn claim_for_rebuild(proof: Result<Proof, Reason>) -> Arc<Claim> {
    trust().rebuilds.add(proof)
}

/// Why a generation that was loaded or replayed does not guard.
pub fn reason_for_foreign(server: Server) -> Reason {
    if server.flags().is_loading() { Reason::Restart } else { Reason::Copied }
}

/// Puts the guard of an entry that has been loaded, if it has one, on the list.
pub fn note_loaded(server: Server, entry: &mut Entry) {
    if let Some(guard) = entry.guard_mut() {
        guard.claim = claim_for_guard(Err(reason_for_foreign(server)));
    }
}

/// Whether this process has had the same data and role ever since `unix_ms`.
pub fn is_unbroken_since(unix_ms: u64, now: Moment) -> bool {
    trust().last_break.is_none_or(|last| unix_ms > last.on_clock(now))
}

/// For how much longer, and why, the application's adds may be going to another primary.
pub fn failover_grace() -> Option<(Duration, Reason)> {
    let (at, reason) = trust().last_failover?;
    let left = Duration::from_secs(FAILOVER_GRACE.get()).checked_sub(at.elapsed())?;
    Some((left, reason))
}

/// The figures in `INFO`.
#[derive(Default)]
pub struct Counts {
    pub guards_on: u64,
    /// Those that can come on again without a rebuild.
    pub guards_lagging: u64,
    /// Those that wait for a rebuild.
    pub guards_lost: u64,
    pub rebuilds_running: u64,
}

pub fn counts(server: Server) -> Counts {
    let mut counts = Counts::default();
    // A crash report asks too, possibly from under the lock.
    let Ok(trust) = TRUST.try_lock() else { return counts };
    let is_replica = server.flags().is_replica();
    for claim in trust.guards.iter() {
        match verdict(&claim, server) {
            Ok(()) => counts.guards_on += 1,
            Err(Reason::Lagging | Reason::ReplicaLag) => counts.guards_lagging += 1,
            Err(reason) if reason == Reason::Copied || is_replica => {}
            Err(_) => counts.guards_lost += 1,
        }
    }
    counts.rebuilds_running = trust.rebuilds.iter().filter(|it| !it.has_ended()).count() as u64;
    counts
}

/// Ends every guard and rebuild that has a proof, and tells whether there was any.
pub fn end_all(server: Server, reason: Reason) -> bool {
    end_where(server, reason, |claim| claim.proof().is_ok())
}

fn end_where(server: Server, reason: Reason, is_affected: impl Fn(&Claim) -> bool) -> bool {
    let trust = trust();
    let [guards, rebuilds] = [&trust.guards, &trust.rebuilds]
        .map(|claims| claims.iter().filter(|it| is_affected(it) && it.end(reason)).count());
    let any = guards + rebuilds > 0;
    if any {
        let is_replica = server.flags().is_replica();
        let reason = if is_replica { Reason::Replica } else { reason }.name();
        server.warn(&format!("{guards} guards and {rebuilds} rebuilds have ended ({reason})"));
    }
    any
}

/// Called when the module has loaded.
pub fn start(server: Server) {
    note_break(server);
    replicas::refresh(server);
}

pub fn on_event(server: Server, event: Event) {
    match event {
        Event::RoleChanged { is_primary } => {
            // A replica gives a reason of its own, so this one shows only after a promotion.
            end_where(server, Reason::Promotion, |_| true);
            note_break(server);
            replicas::refresh(server);
            trust().last_failover = is_primary.then(|| (Instant::now(), Reason::Promotion));
        }
        // A fork may be for a replica that is gone again before the next tick.
        Event::Tick | Event::ReplicasChanged | Event::Forked => check_replicas(server),
        Event::LoadingEnded => note_break(server),
        Event::DatabasesSwapped => _ = end_all(server, Reason::Moved),
        Event::LoadingStarted { .. } | Event::SavingStarted | Event::SlotImport { .. } => {}
    }
}

fn note_break(server: Server) {
    trust().last_break = Some(read_clocks(server));
}

/// Ends the guards that depend on where the application writes, if a replica has come or gone. A
/// followed guard's adds come from its follower, whose `FRESH` vouches for them.
///
/// No event tells of a replica that leaves before it is online, so a new proof must not wait for a tick.
pub fn check_replicas(server: Server) {
    let replicas::Turnover { joined, left } = replicas::refresh(server);
    if left {
        trust().last_failover = Some((Instant::now(), Reason::ReplicaLost));
    }
    if joined || left {
        let reason = if left { Reason::ReplicaLost } else { Reason::ReplicaJoined };
        end_where(server, reason, |claim| claim.proof().is_ok_and(|it| !it.feed.is_followed));
    }
}

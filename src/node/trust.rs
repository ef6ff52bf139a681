//! Whether guards can be believed on this server.
//!
//! A guard claims that its key has seen every acknowledged add. Where the server may have lost
//! writes, the [`Epoch`] ends, and with it every guard and rebuild. Where it only may be missing them
//! for now, guards are *suspended*. Only a primary ends an epoch; the stream tells the others.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use super::data_files::DataFiles;
use super::peers::Peers;
use crate::host::{Event, Load, Server};
use crate::value::{Epoch, Reason};

/// Why guards answer 1 for now, though they are whole.
#[derive(Clone, Copy, PartialEq)]
pub enum Suspension {
    /// This replica does not hear its primary.
    LinkDown,
    /// This primary has just lost a replica, which may have been promoted.
    ReplicaLost,
}

impl Suspension {
    pub fn name(self) -> &'static str {
        match self {
            Self::LinkDown => "link-down",
            Self::ReplicaLost => "replica-lost",
        }
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Role {
    #[default]
    Primary,
    Replica {
        is_linked: bool,
    },
}

#[derive(Default)]
struct Trust {
    epoch: Epoch,
    /// Why the epoch ended, until the stream has been told.
    untold: Option<Reason>,
    suspension: Option<Suspension>,
    role: Role,
    peers: Peers,
    files: DataFiles,
    /// The data set has been loaded, or there was none.
    has_started: bool,
    is_saving_rdb: bool,
    /// The files that are being loaded may lack writes.
    loads_old_files: bool,
}

static TRUST: LazyLock<Mutex<Trust>> = LazyLock::new(Mutex::default);
// Copies of two of its fields, for commands that have no time to lock.
static IS_SUSPENDED: AtomicBool = AtomicBool::new(false);
static HAS_UNTOLD: AtomicBool = AtomicBool::new(false);

fn trust() -> MutexGuard<'static, Trust> {
    TRUST.lock().unwrap_or_else(PoisonError::into_inner)
}

#[inline]
pub fn is_suspended() -> bool {
    IS_SUSPENDED.load(Relaxed)
}

pub fn suspension() -> Option<Suspension> {
    trust().suspension
}

pub fn is_replica() -> bool {
    trust().role != Role::Primary
}

/// For how much longer no rebuild may begin, because the old primary may still take adds.
pub fn promotion_grace() -> Option<Duration> {
    let trust = trust();
    trust.peers.promotion_grace().filter(|_| trust.role == Role::Primary)
}

pub fn with_epoch<T>(visit: impl FnOnce(&Epoch) -> T) -> T {
    visit(&trust().epoch)
}

/// Guards that are on, guards that were lost, and running rebuilds.
pub fn counts() -> [u64; 3] {
    // A crash report asks too, possibly from under the lock.
    let Ok(trust) = TRUST.try_lock() else { return [0; 3] };
    let epoch = &trust.epoch;
    [if is_suspended() { 0 } else { epoch.guards() }, epoch.lost_guards(), epoch.rebuilds()]
}

/// Ends every guard and rebuild by this server's own decision.
pub fn end_all(server: Server, reason: Reason) {
    trust().decide_end(server, reason);
}

/// The same by a command, which goes into the stream itself. Tells whether there were any.
pub fn end_all_as_told(server: Server, reason: Reason) -> bool {
    trust().end_epoch(server, reason)
}

#[inline]
pub fn has_untold() -> bool {
    HAS_UNTOLD.load(Relaxed)
}

/// The reason that the stream has yet to be told.
pub fn take_untold() -> Option<Reason> {
    HAS_UNTOLD.store(false, Relaxed);
    trust().untold.take()
}

/// Called when the module has loaded.
pub fn start(server: Server) {
    let mut trust = trust();
    trust.files.take_marker();
    let flags = server.flags();
    if flags.is_replica() {
        trust.role = Role::Replica { is_linked: flags.is_linked() };
    }
    trust.update_suspension(server);
}

pub fn hear(server: Server, event: Event) {
    // Nothing that a forked child learns would reach the server.
    if matches!(event, Event::SavingEnded { .. }) && server.flags().is_child() {
        return;
    }
    let mut trust = trust();
    trust.hear(server, event);
    trust.update_suspension(server);
}

fn is_configured_as_replica(server: Server) -> bool {
    server.flags().is_replica() || server.is_cluster_replica()
}

impl Trust {
    fn has_claims(&self) -> bool {
        self.epoch.guards() + self.epoch.rebuilds() > 0
    }

    fn hear(&mut self, server: Server, event: Event) {
        match event {
            Event::Tick => self.tick(server),
            Event::BecamePrimary => self.promote(server),
            Event::BecameReplica => {
                // Its primary's data and decisions replace whatever this one has.
                (self.role, self.peers) = (Role::Replica { is_linked: false }, Peers::default());
                self.set_untold(None);
            }
            Event::Link { is_up } if self.role != Role::Primary => {
                self.role = Role::Replica { is_linked: is_up };
            }
            Event::ReplicaJoined if self.role == Role::Primary => {
                self.check_peers(server);
                self.peers.note_joined();
            }
            Event::ReplicaLeft if self.role == Role::Primary => self.peers.note_left(server),
            Event::LoadingStarted(load) => {
                self.loads_old_files = !self.files_are_current(server, load)
            }
            Event::LoadingEnded => {
                self.has_started = true;
                if self.loads_old_files {
                    self.decide_end(server, Reason::Restart);
                }
            }
            Event::SavingStarted { is_rdb } => self.is_saving_rdb = is_rdb,
            Event::SavingEnded { succeeded } => {
                if std::mem::take(&mut self.is_saving_rdb) && succeeded && self.has_claims() {
                    self.files.note_saved(server);
                }
            }
            // Replicas and replay see the swap for themselves.
            Event::DatabasesSwapped => _ = self.end_epoch(server, Reason::Moved),
            Event::Shutdown => self.shut_down(server),
            Event::Link { .. }
            | Event::ReplicaJoined
            | Event::ReplicaLeft
            | Event::Forked
            | Event::SlotImport { .. } => {}
        }
    }

    fn tick(&mut self, server: Server) {
        self.has_started = true;
        match self.role {
            Role::Primary => self.check_peers(server),
            // No event tells of a Cluster's replica that takes over before its first tick.
            Role::Replica { .. } if !is_configured_as_replica(server) => self.promote(server),
            Role::Replica { .. } => {}
        }
    }

    fn promote(&mut self, server: Server) {
        self.role = Role::Primary;
        self.peers.note_promotion(server);
        self.decide_end(server, Reason::Promotion);
    }

    fn check_peers(&mut self, server: Server) {
        if self.peers.one_has_diverged(server) {
            self.decide_end(server, Reason::Diverged);
        }
    }

    fn files_are_current(&mut self, server: Server, load: Load) -> bool {
        if self.has_started {
            // Only DEBUG loads the server's own files again. It flushes the AOF first.
            return load != Load::Rdb || self.files.current_rdb(server).is_some();
        }
        if is_configured_as_replica(server) {
            self.role = Role::Replica { is_linked: false };
        }
        let replicas = self.files.check_at_start(server, load);
        replicas.inspect(|&replicas| self.peers.expect_replicas(replicas)).is_some()
    }

    fn shut_down(&mut self, server: Server) {
        if self.role == Role::Primary
            && self.untold.is_none()
            && self.has_claims()
            && let Err(cause) = self.files.leave_marker(server, self.peers.replicas())
        {
            server.warn(&format!("guards will be off after the next start: {cause}"));
        }
    }

    fn decide_end(&mut self, server: Server, reason: Reason) {
        if self.role == Role::Primary && self.end_epoch(server, reason) {
            self.set_untold(Some(reason));
        }
    }

    fn set_untold(&mut self, reason: Option<Reason>) {
        self.untold = reason;
        HAS_UNTOLD.store(reason.is_some(), Relaxed);
    }

    fn end_epoch(&mut self, server: Server, reason: Reason) -> bool {
        let (had_claims, guards, rebuilds) =
            (self.has_claims(), self.epoch.guards(), self.epoch.rebuilds());
        self.epoch.end(reason);
        // What the AOF repeats was logged when it happened.
        if had_claims && self.has_started {
            let reason = reason.name();
            server.warn(&format!(
                "all guards are off ({reason}): {guards} guards and {rebuilds} rebuilds ended"
            ));
        }
        had_claims
    }

    fn update_suspension(&mut self, server: Server) {
        let suspension = match self.role {
            Role::Primary => (self.peers.missing_replicas() > 0).then_some(Suspension::ReplicaLost),
            Role::Replica { is_linked } => (!is_linked).then_some(Suspension::LinkDown),
        };
        IS_SUSPENDED.store(suspension.is_some(), Relaxed);
        if std::mem::replace(&mut self.suspension, suspension) != suspension
            && self.epoch.guards() > 0
        {
            server.notice(&match suspension {
                Some(cause) => format!("guards let everything through for now ({})", cause.name()),
                None => "guards answer again".into(),
            });
        }
    }
}

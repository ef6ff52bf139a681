//! Where a value that is being saved goes, and where one that is being loaded comes from.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use super::trust;
use crate::host::{Arg, Event, Load, Server};
use crate::value::{Arrival, Audience, Entry, Epoch, Reason};

static IS_SAVING: AtomicBool = AtomicBool::new(false);
static IS_SYNCING: AtomicBool = AtomicBool::new(false);
static IS_LOADING: AtomicBool = AtomicBool::new(false);
static VALKEY_IMPORTS: AtomicU64 = AtomicU64::new(0);

pub fn hear(event: Event) {
    match event {
        Event::SavingStarted { .. } => IS_SAVING.store(true, Relaxed),
        Event::SavingEnded { .. } => IS_SAVING.store(false, Relaxed),
        Event::LoadingStarted(load) => {
            IS_LOADING.store(true, Relaxed);
            IS_SYNCING.store(load == Load::Primary, Relaxed);
        }
        Event::LoadingEnded => {
            IS_LOADING.store(false, Relaxed);
            IS_SYNCING.store(false, Relaxed);
        }
        Event::SlotImport { is_running } => {
            let imports = VALKEY_IMPORTS.load(Relaxed);
            VALKEY_IMPORTS
                .store(if is_running { imports + 1 } else { imports.saturating_sub(1) }, Relaxed);
        }
        _ => {}
    }
}

/// Whom the server is saving `entry` for. A snapshot, a full sync and a slot's migration are written
/// by a forked child or between the events of a save; anything else is `DUMP` or `MIGRATE`.
#[inline]
pub fn audience_for(entry: &Entry) -> Audience {
    let is_whole_data_set =
        || IS_SAVING.load(Relaxed) || Server::without_client().flags().is_child();
    if entry.is_same_for_everyone() || is_whole_data_set() {
        Audience::Successor
    } else {
        Audience::Client
    }
}

/// Whether `key` may belong to a slot that is moving here as a whole. Its last owner will drop it,
/// whatever this server answers. Valkey tells which slots those are only to a command.
pub fn is_importing(key: &Arg) -> bool {
    VALKEY_IMPORTS.load(Relaxed) > 0 || Server::without_client().is_importing(key)
}

/// An entry on its way to a key, by a command of ours or of the server's.
pub struct Incoming<'a> {
    pub server: Server<'a>,
    pub key: Option<&'a Arg>,
}

impl Incoming<'_> {
    fn is_import(&self) -> bool {
        self.key.is_some_and(is_importing)
    }

    /// Ends all guards if a client has brought one, as by feeding us an AOF or part of an RDB file.
    /// It cannot be just this one, since replicas believe what they are sent and nothing can be
    /// added to the stream from inside `RESTORE`.
    pub fn check(&self, entry: &Entry) {
        if entry.claims_trust() && !self.server.flags().must_obey && !self.is_import() {
            trust::end_all(self.server, Reason::Restored);
        }
    }
}

impl Arrival for Incoming<'_> {
    fn with_epoch(&self, visit: &mut dyn FnMut(&Epoch)) {
        trust::with_epoch(visit);
    }

    fn clock(&self) -> u64 {
        self.server.now()
    }

    fn is_fresh(&self) -> bool {
        IS_SYNCING.load(Relaxed) || (!IS_LOADING.load(Relaxed) && self.is_import())
    }

    fn is_replicas_data_set(&self) -> bool {
        IS_LOADING.load(Relaxed) && trust::is_replica()
    }
}

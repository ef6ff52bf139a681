//! Where a value that is being loaded comes from.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use crate::host::{Arg, Event, Server};
use crate::value::Arrival;

static IS_LOADING: AtomicBool = AtomicBool::new(false);
/// Whether the data set that is loading, or last did, is a primary's.
static IS_FULL_SYNC: AtomicBool = AtomicBool::new(false);
static VALKEY_IMPORTS: AtomicU64 = AtomicU64::new(0);

pub fn on_event(event: Event) {
    match event {
        Event::LoadingStarted { is_full_sync } => {
            IS_LOADING.store(true, Relaxed);
            IS_FULL_SYNC.store(is_full_sync, Relaxed);
        }
        Event::LoadingEnded => IS_LOADING.store(false, Relaxed),
        Event::SlotImport { is_running } => {
            let imports = VALKEY_IMPORTS.load(Relaxed);
            VALKEY_IMPORTS
                .store(if is_running { imports + 1 } else { imports.saturating_sub(1) }, Relaxed);
        }
        _ => {}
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

impl Arrival for Incoming<'_> {
    fn clock(&self) -> u64 {
        self.server.now()
    }

    fn is_live_transfer(&self) -> bool {
        if IS_LOADING.load(Relaxed) {
            IS_FULL_SYNC.load(Relaxed)
        } else {
            self.key.is_some_and(is_importing)
        }
    }
}

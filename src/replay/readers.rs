//! Whether anyone reads the stream, and how far each client has moved it.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use crate::host::{Event, Server};
use crate::node::metrics::Counter;

static MAY_HAVE_READERS: AtomicBool = AtomicBool::new(true);
static TICKS: Counter = Counter::new();
/// Anything that may have brought an item into a filter.
static CHANGES: Counter = Counter::new();
/// A client's id, and [`CHANGES`] when it last wrote to the stream, at the id modulo 256. A client
/// whose place another has taken counts as behind, which only costs a `PING`.
static CAUGHT_UP: [[AtomicU64; 2]; 256] = [const { [AtomicU64::new(0), AtomicU64::new(0)] }; 256];

/// False only while no replica, backlog, AOF or migration can get what is written now.
#[inline(always)]
pub fn may_have_readers() -> bool {
    MAY_HAVE_READERS.load(Relaxed)
}

/// A new reader always starts from a snapshot, so a fork or a save comes before its first command.
pub fn on_event(server: Server, event: Event) {
    if event != Event::Tick {
        MAY_HAVE_READERS.store(true, Relaxed);
        return;
    }
    if may_have_readers() && TICKS.get().is_multiple_of(10) {
        let flags = server.flags();
        let has_backlog = || server.info(c"replication").text("repl_backlog_active") != Some("0");
        let may_have =
            flags.has_aof() || flags.is_cluster() || flags.is_replica() || flags.has_child();
        MAY_HAVE_READERS.store(may_have || has_backlog(), Relaxed);
    }
    TICKS.add(1_u64);
}

/// Notes that a filter was changed, loaded, copied or moved.
#[inline]
pub fn note_change() {
    CHANGES.add(1_u64);
}

/// Notes that the running command writes to the stream, and tells whether its client has not done so
/// since the last change.
#[inline]
pub(super) fn mark_client_current(server: Server) -> bool {
    let id = server.client_id();
    let [known_id, changes] = &CAUGHT_UP[id as usize % CAUGHT_UP.len()];
    let was_behind = known_id.load(Relaxed) != id || changes.load(Relaxed) != CHANGES.get();
    known_id.store(id, Relaxed);
    changes.store(CHANGES.get(), Relaxed);
    was_behind
}

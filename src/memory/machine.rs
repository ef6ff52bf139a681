//! The limit on a server without `maxmemory`: the memory of its machine or container.
//!
//! The kernel grants any reservation whose pages are not touched, and kills the server once adds
//! touch too many.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

use super::background;
use crate::filter::{Error, Result};
use crate::host::Server;
use crate::node::metrics;

/// A smaller request that fits by the last measurement is granted without a new one.
const LARGE_BYTES: u64 = 16 << 20;
/// Measuring reads several files, which is too slow for each of a run of refused adds.
const LEAST_INTERVAL: Duration = Duration::from_secs(1);

struct Measurement {
    limit: u64,
    limit_read_at: Option<Instant>,
    /// What the server has allocated for anything but filters.
    other_bytes: u64,
}

static LAST: Mutex<Measurement> =
    Mutex::new(Measurement { limit: 0, limit_read_at: None, other_bytes: 0 });

/// Refuses `wanted` more bytes if they do not fit. The running command has been `granted` some already.
pub fn check(server: Server, wanted: u64, granted: u64) -> Result<()> {
    let mut last = LAST.lock().unwrap_or_else(PoisonError::into_inner);
    let filter_bytes = metrics::bytes().saturating_add(granted);
    let left =
        |it: &Measurement| it.limit.saturating_sub(it.other_bytes).saturating_sub(filter_bytes);
    if wanted >= LARGE_BYTES || wanted > left(&last) {
        if last.limit_read_at.is_none_or(|at| at.elapsed() >= LEAST_INTERVAL) {
            (last.limit, last.limit_read_at) =
                (read_limit().unwrap_or(u64::MAX), Some(Instant::now()));
        }
        if wanted > left(&last) {
            background::wait_until_freed();
        }
        last.other_bytes =
            server.info(c"memory").number("used_memory").saturating_sub(filter_bytes);
    }
    let left = left(&last);
    (wanted <= left).ok_or(Error::AboveMachineMemory { bytes: wanted, left, limit: last.limit })
}

/// The machine's memory, or less where the process's control group says so.
fn read_limit() -> Option<u64> {
    let (mut system, id) = (System::new().ok()?, sysinfo::get_current_pid().ok()?);
    system.refresh_memory();
    let nothing = ProcessRefreshKind::nothing().without_tasks();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[id]), false, nothing);
    // A container may see its own group only as the root of them all.
    let group =
        system.process(id).and_then(|it| it.cgroup_limits()).or_else(|| system.cgroup_limits());
    Some(group.map_or(system.total_memory(), |it| it.total_memory)).filter(|&bytes| bytes > 0)
}

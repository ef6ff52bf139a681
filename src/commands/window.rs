//! What an add to a window does besides adding: keeping its time, and its key alive.

use super::call::Writing;
use super::{Error, Result};
use crate::filter::Window;
use crate::host::Server;
use crate::node::Limits;
use crate::syntax::{EARLIEST_TIME, Options};

/// Refuses a client's `AT` that cannot be in milliseconds, before anything is changed.
#[inline(always)]
pub fn check_unit(options: &Options, limits: &mut Limits) -> Result {
    match options.at {
        Some(at) if at < EARLIEST_TIME && !limits.must_obey() => Err(Error::TimeNotInMilliseconds),
        _ => Ok(()),
    }
}

/// The window's time for an add. Time never runs back, so an earlier one counts as the last add's.
#[inline(never)]
pub fn time_for_add(
    window: &mut Window,
    options: &Options,
    clock: u64,
    limits: &mut Limits,
) -> Result<u64> {
    let Some(at) = options.at.filter(|_| limits.must_obey()) else {
        window.allow_for_clock_reset(clock);
        // A time in the future would expire the window's other items early.
        return Ok(window.time_at(options.at.map_or(clock, |at| at.min(clock))));
    };
    // A replica learns here how its clock differs. The AOF's times are simply past, so there the
    // writer says so; of two leads, the greater keeps items longer.
    if !limits.flags().is_loading() {
        window.set_time(clock, at);
    } else if let Some(lead) = options.lead {
        window.clock_lead = window.clock_lead.max(lead);
    }
    if options.least_size {
        window.rotate_to_least_size(at, limits).map_err(Error::Add)?;
    }
    Ok(at)
}

/// Makes a window's `EX` count from this add, and returns the new deadline if that moved it.
#[inline(never)]
pub fn keep_alive(key: &mut Writing, options: &Options, server: Server) -> Option<u64> {
    let spec = key.key.value()?.filter().as_window()?.spec();
    let idle = options.idle_seconds().or(Some(spec.idle_seconds).filter(|&seconds| seconds > 0))?;
    let deadline = server.now() + u64::from(idle.max(spec.seconds)) * 1000;
    // A key that was made to last stays so, and the stream brings its primary's deadlines.
    if key.key.deadline()? >= deadline || key.limits.must_obey() {
        return None;
    }
    key.key.set_deadline(deadline);
    Some(deadline)
}

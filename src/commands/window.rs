//! What an add to a window does besides adding: keeping its time, and its key alive.

use super::call::OpenKey;
use super::{Error, Result};
use crate::filter::Window;
use crate::memory::Limits;
use crate::node::Sender;
use crate::syntax::{EARLIEST_TIME, Options};
use crate::value::Entry;

/// Refuses a client's `AT` that cannot be in milliseconds, before anything is changed.
#[inline(always)]
pub fn check_unit(options: &Options, sender: &Sender) -> Result {
    match options.at {
        Some(at) if at < EARLIEST_TIME && !sender.is_replayed() => {
            Err(Error::TimeNotInMilliseconds)
        }
        _ => Ok(()),
    }
}

/// Refuses `WINDOW` on a filter that never forgets, as one that a plain add has put in place of an
/// expired window. Version 0.2 took such adds, and logged them as they came.
#[inline(always)]
pub fn check_is_window(entry: &Entry, options: &Options, sender: &Sender) -> Result {
    let is_mistaken = options.window.is_some() && entry.filter().as_window().is_none();
    (!is_mistaken || sender.is_replayed()).ok_or(Error::NotAWindow)
}

/// The window's time for an add. Time never runs back, so an earlier one counts as the last add's.
#[inline(never)]
pub fn time_for_add(
    window: &mut Window,
    options: &Options,
    sender: &Sender,
    limits: &mut Limits,
) -> Result<u64> {
    let clock = sender.server.now();
    let Some(at) = options.at.filter(|_| sender.is_replayed()) else {
        window.allow_for_clock_reset(clock);
        // A time in the future would expire the window's other items early.
        return Ok(window.time_at(options.at.map_or(clock, |at| at.min(clock))));
    };
    // A replica learns from `at` how far its clock is ahead of its primary's. An AOF's times are
    // simply old, so its writer logs that lead instead. The greater lead keeps items longer.
    if !sender.flags().is_loading() {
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
pub fn keep_alive(key: &mut OpenKey, options: &Options, sender: &Sender) -> Option<u64> {
    let spec = key.handle.value()?.filter().as_window()?.spec();
    let idle = options.idle_seconds().or(Some(spec.idle_seconds).filter(|&seconds| seconds > 0))?;
    let deadline = sender.server.now() + u64::from(idle.max(spec.seconds)) * 1000;
    // A key without a TTL gets none, and the stream brings its primary's deadlines.
    if key.handle.deadline()? >= deadline || sender.is_replayed() {
        return None;
    }
    key.handle.set_deadline(deadline);
    Some(deadline)
}

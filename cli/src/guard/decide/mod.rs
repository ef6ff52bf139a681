//! What a keeper does next. Nothing here reads a clock or a server.

use std::fmt;
use std::time::Duration;

use super::sizing::NEARLY_FULL;
use crate::client::{GuardState, GuardStats, Stats};

/// How soon a guard that is new to its keeper, or was found wrong, is audited.
const FIRST_PAUSE: Duration = Duration::from_secs(60);
/// Early audits keep the database scanning for at most one part in this many of the time.
const SCAN_PARTS: u32 = 10;
/// A keeper proves its guard at least once a second, so after this long it is gone.
const LONGEST_SILENCE: Duration = Duration::from_secs(3);

/// What a keeper sees in one look.
pub struct Look<'a> {
    pub filters: &'a [Option<Stats>],
    pub stream: &'a Stream,
    /// How long the keeper has run.
    pub now: Duration,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Stream {
    /// The application adds the ids.
    NotNeeded,
    Down,
    /// Every change since these times, one for each shard, is being added.
    UpSince(Vec<u64>),
}

#[derive(Debug, PartialEq)]
pub enum Verdict {
    Healthy,
    Wait(Obstacle),
    Rebuild(Cause),
}

#[derive(Debug, PartialEq)]
pub enum Obstacle {
    AnotherRebuild,
    AnotherKeeper,
    StreamDown,
    Lagging,
    Suspended,
    MissedRows,
}

#[derive(Debug, PartialEq)]
pub enum Cause {
    Missing,
    Off(String),
    /// It may be rejecting this keeper's rows, and nothing would make it lapse.
    OtherSettings,
    Gap,
    Abandoned,
    NearlyFull,
    Due,
}

/// The keeper's settings, and what it has learnt from earlier looks and rebuilds.
pub struct Policy {
    label: String,
    every: Duration,
    /// The age at which the guard is next audited. It doubles up to `every`.
    pause: Duration,
    scan_time: Duration,
    last_age: Option<Duration>,
    failing_since: Option<Duration>,
    /// A range's upper end, and its highest integer when it was first seen.
    range_at_first: Option<(i64, i64)>,
}

impl Policy {
    pub fn new(label: String, every: Duration) -> Self {
        Self {
            label,
            every,
            pause: FIRST_PAUSE,
            scan_time: Duration::ZERO,
            last_age: None,
            failing_since: None,
            range_at_first: None,
        }
    }

    pub fn note_rebuild(&mut self, scan_time: Duration) {
        (self.scan_time, self.failing_since) = (scan_time, None);
    }

    pub fn note_failure(&mut self, now: Duration) {
        self.failing_since.get_or_insert(now);
    }

    pub fn is_failing(&self) -> bool {
        self.failing_since.is_some()
    }

    /// A guard that cannot be audited is vouched for only so long. Its age counts too, since a
    /// keeper that is restarted forgets its failures.
    pub fn may_renew(&self, now: Duration) -> bool {
        self.failing_since.is_none_or(|since| {
            now - since < 2 * self.every && self.last_age.is_none_or(|age| age < 3 * self.every)
        })
    }

    /// Takes note of a look. A new generation counts whichever keeper built it, so that two keepers
    /// share one schedule.
    pub fn observe(&mut self, filters: &[Option<Stats>]) {
        let guards = Vec::from_iter(self.own_guards(filters));
        let age = guards.iter().map(|guard| guard.age).max();
        if age.zip(self.last_age).is_some_and(|(age, last_age)| age < last_age) {
            self.pause = (2 * self.pause()).min(self.every);
            self.failing_since = None;
        } else if age.is_some() && self.last_age.is_none() {
            self.failing_since = None;
        }
        if guards.iter().any(|guard| guard.missed > 0) {
            self.pause = FIRST_PAUSE;
        }
        self.last_age = age;
        let range = range_end_and_top(filters);
        if range.map(|(end, _)| end) != self.range_at_first.map(|(end, _)| end) {
            self.range_at_first = range;
        }
    }

    pub fn judge(&self, look: &Look) -> Verdict {
        let existing = || look.filters.iter().flatten();
        let guards = || existing().filter_map(|stats| stats.guard.as_ref());
        let rebuilds = || existing().filter_map(|stats| stats.rebuild.as_ref());
        let any_is = |state: GuardState| existing().any(|stats| stats.state == state);
        let foreign = || guards().filter(|guard| !self.is_own(guard));
        let is_due =
            |guard: &GuardStats| guard.age >= self.every || guard.age.min(look.now) >= self.pause();

        if rebuilds().any(|rebuild| rebuild.idle <= rebuild.lease) {
            Verdict::Wait(Obstacle::AnotherRebuild)
        } else if foreign().any(is_being_renewed) {
            Verdict::Wait(Obstacle::AnotherKeeper)
        } else if foreign().next().is_some() {
            Verdict::Rebuild(Cause::OtherSettings)
        } else if *look.stream == Stream::Down {
            Verdict::Wait(Obstacle::StreamDown)
        } else if look.filters.iter().any(Option::is_none) {
            Verdict::Rebuild(Cause::Missing)
        } else if let Some(stats) = existing().find(|stats| stats.guard.is_none()) {
            Verdict::Rebuild(Cause::Off(stats.state.reason().unwrap_or_default().into()))
        } else if has_gap(look) {
            Verdict::Rebuild(Cause::Gap)
        } else if rebuilds().next().is_some() {
            Verdict::Rebuild(Cause::Abandoned)
        } else if existing().any(is_nearly_full) || self.range_is_running_out(look.filters) {
            Verdict::Rebuild(Cause::NearlyFull)
        } else if guards().any(is_due) {
            Verdict::Rebuild(Cause::Due)
        } else if any_is(GuardState::MissedRows) {
            Verdict::Wait(Obstacle::MissedRows)
        } else if any_is(GuardState::Suspended) {
            Verdict::Wait(Obstacle::Suspended)
        } else if any_is(GuardState::Lagging) {
            Verdict::Wait(Obstacle::Lagging)
        } else {
            Verdict::Healthy
        }
    }

    pub fn own_guards<'a>(
        &self,
        filters: &'a [Option<Stats>],
    ) -> impl Iterator<Item = &'a GuardStats> {
        filters
            .iter()
            .flatten()
            .filter_map(|stats| stats.guard.as_ref())
            .filter(|guard| self.is_own(guard))
    }

    fn is_own(&self, guard: &GuardStats) -> bool {
        guard.label.as_ref() == Some(&self.label)
    }

    fn pause(&self) -> Duration {
        self.pause.max(SCAN_PARTS * self.scan_time)
    }

    /// Stray ids near the end of a range are no reason to rebuild, so its top must also be rising.
    fn range_is_running_out(&self, filters: &[Option<Stats>]) -> bool {
        let (Some((end, top)), Some((_, first_top))) =
            (range_end_and_top(filters), self.range_at_first)
        else {
            return false;
        };
        let low =
            filters.iter().flatten().find_map(|stats| stats.range).map_or(0, |range| range.low);
        top > first_top && top.abs_diff(low) as f64 > end.abs_diff(low) as f64 * NEARLY_FULL
    }
}

/// Whether changes went unseen between a shard's latest proof and the start of this keeper's
/// stream, and no other keeper is closing that gap.
pub fn has_gap(look: &Look) -> bool {
    let Stream::UpSince(since) = look.stream else { return false };
    look.filters.iter().zip(since).any(|(stats, &since)| {
        let guard = stats.as_ref().and_then(|stats| stats.guard.as_ref());
        guard.is_none_or(|guard| guard.as_of < since && !is_being_renewed(guard))
    })
}

fn is_being_renewed(guard: &GuardStats) -> bool {
    guard.max_lag.is_some_and(|max_lag| guard.lag <= max_lag.min(LONGEST_SILENCE))
}

fn is_nearly_full(stats: &Stats) -> bool {
    let (items, capacity) = stats.hashed();
    stats.layers > 1 || items as f64 > capacity as f64 * NEARLY_FULL
}

fn range_end_and_top(filters: &[Option<Stats>]) -> Option<(i64, i64)> {
    let ranges = filters.iter().flatten().filter_map(|stats| stats.range);
    ranges.map(|range| (range.high, range.top.unwrap_or(range.low))).max()
}

impl fmt::Display for Verdict {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Healthy => "the guard is on",
            Self::Wait(Obstacle::AnotherRebuild) => "waiting, since another rebuild is running",
            Self::Wait(Obstacle::AnotherKeeper) => {
                "waiting, since a keeper with other settings keeps it"
            }
            Self::Wait(Obstacle::StreamDown) => "waiting, since the table is not being followed",
            Self::Wait(Obstacle::Lagging) => "the guard is lagging",
            Self::Wait(Obstacle::Suspended) => "the guard is off while a replica is behind",
            Self::Wait(Obstacle::MissedRows) => {
                "the guard is off until a rebuild finds no row missing"
            }
            Self::Rebuild(Cause::Missing) => "rebuilding, since the key is missing",
            Self::Rebuild(Cause::Off(reason)) => {
                return write!(formatter, "rebuilding, since the guard is off ({reason})");
            }
            Self::Rebuild(Cause::OtherSettings) => {
                "rebuilding, since it was built with other settings"
            }
            Self::Rebuild(Cause::Gap) => "rebuilding, since changes may have gone unseen",
            Self::Rebuild(Cause::Abandoned) => {
                "rebuilding, since another worker abandoned its rebuild"
            }
            Self::Rebuild(Cause::NearlyFull) => {
                "rebuilding, since the filter is outgrowing its size"
            }
            Self::Rebuild(Cause::Due) => "rebuilding, since it is time",
        })
    }
}

#[cfg(test)]
mod tests;

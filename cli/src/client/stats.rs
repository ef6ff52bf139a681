//! What a key holds, according to `TYPE` and `STATS`.

use std::fmt;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use redis::{FromRedisValue, Value};

use super::{Refusal, Request, Server, parse};
use crate::report::printable::Escaped;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Family {
    #[default]
    Bloom,
    Cuckoo,
}

impl fmt::Display for Family {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Bloom => "bloom",
            Self::Cuckoo => "cuckoo",
        })
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum GuardState {
    On,
    /// Its lease has run out.
    Lagging,
    /// It comes back by itself once the server's replicas have caught up.
    Suspended,
    /// Its last rebuild found rows that nobody had added.
    MissedRows,
    #[default]
    NeverBuilt,
    /// For this reason, and until it is rebuilt.
    Off(String),
}

impl GuardState {
    fn new(reason: Option<String>) -> Self {
        let named = [Self::Lagging, Self::Suspended, Self::MissedRows, Self::NeverBuilt];
        let Some(reason) = reason else { return Self::On };
        named.into_iter().find(|state| state.reason() == Some(&reason)).unwrap_or(Self::Off(reason))
    }

    /// The module's word for why the guard lets everything through.
    pub fn reason(&self) -> Option<&str> {
        match self {
            Self::On => None,
            Self::Lagging => Some("lagging"),
            Self::Suspended => Some("replica-lag"),
            Self::MissedRows => Some("missed-rows"),
            Self::NeverBuilt => Some("never-built"),
            Self::Off(reason) => Some(reason),
        }
    }
}

#[derive(Clone, Default)]
pub struct Stats {
    pub family: Family,
    pub layout: String,
    pub encoding: String,
    pub items: u64,
    pub capacity: u64,
    pub layers: u64,
    pub bytes: u64,
    pub error_rate: Option<f64>,
    pub estimated_error_rate: f64,
    pub window: Option<Duration>,
    /// How long a window's key outlasts its latest add.
    pub window_idle: Option<Duration>,
    pub range: Option<RangeStats>,
    pub state: GuardState,
    /// Set while the server knows of no add that the filter has lost since its rebuild.
    pub guard: Option<GuardStats>,
    /// What the last rebuild was sent, if this server process saw it.
    pub rows: Option<u64>,
    pub lookups: u64,
    pub rejections: u64,
    pub unguarded: u64,
    /// Not one that can no longer be committed.
    pub rebuild: Option<RebuildStats>,
}

#[derive(Clone, Copy)]
pub struct RangeStats {
    pub low: i64,
    pub high: i64,
    pub items: u64,
    /// The highest integer that it holds.
    pub top: Option<i64>,
}

#[derive(Clone, Default)]
pub struct GuardStats {
    pub age: Duration,
    pub label: Option<String>,
    pub max_lag: Option<Duration>,
    /// Up to when it is proved complete, in Unix milliseconds of its server.
    pub as_of: u64,
    pub lag: Duration,
    pub missed: u64,
}

/// Times are in seconds.
#[derive(Clone)]
pub struct RebuildStats {
    pub items: u64,
    pub age: u64,
    pub idle: u64,
    pub lease: u64,
}

/// So few that to search them is faster than to hash them.
struct Fields(Vec<(String, Value)>);

impl Fields {
    fn take<T: FromRedisValue>(&mut self, name: &str) -> Result<T> {
        let missing = || format!("STATS has no {name}: the module is older than this tool");
        let position = self.0.iter().position(|(known, _)| known == name).with_context(missing)?;
        parse(self.0.swap_remove(position).1)
    }

    fn seconds(&mut self, name: &str) -> Result<Option<Duration>> {
        Ok(self.take::<Option<u64>>(name)?.map(Duration::from_secs))
    }

    fn range(&mut self) -> Result<Option<RangeStats>> {
        let Some(low) = self.take("range_low")? else { return Ok(None) };
        let (high, items, top) =
            (self.take("range_high")?, self.take("range_items")?, self.take("range_top")?);
        Ok(Some(RangeStats { low, high, items, top }))
    }

    fn guard(&mut self) -> Result<Option<GuardStats>> {
        let Some(age) = self.seconds("guard_age")? else { return Ok(None) };
        Ok(Some(GuardStats {
            age,
            label: self.take("guard_source")?,
            max_lag: self.take::<Option<u64>>("guard_max_lag")?.map(Duration::from_millis),
            as_of: self.take::<Option<u64>>("guard_as_of")?.unwrap_or(0),
            lag: Duration::from_millis(self.take::<Option<u64>>("guard_lag")?.unwrap_or(0)),
            missed: self.take("guard_missed")?,
        }))
    }

    fn rebuild(&mut self) -> Result<Option<RebuildStats>> {
        if self.take::<String>("rebuild")? != "running" {
            return Ok(None);
        }
        Ok(Some(RebuildStats {
            items: self.take("rebuild_items")?,
            age: self.take("rebuild_age")?,
            idle: self.take("rebuild_idle")?,
            lease: self.take("rebuild_lease")?,
        }))
    }
}

impl Stats {
    /// The reply does not name the family, so the caller sets that.
    fn from_reply(reply: Value) -> Result<Self> {
        let mut fields = Fields(parse(reply)?);
        Ok(Self {
            family: Family::default(),
            layout: fields.take("layout")?,
            encoding: fields.take("encoding")?,
            items: fields.take("items")?,
            capacity: fields.take("capacity")?,
            layers: fields.take("layers")?,
            bytes: fields.take("bytes")?,
            error_rate: fields.take("error_rate")?,
            estimated_error_rate: fields.take("estimated_error_rate")?,
            window: fields.seconds("window")?,
            window_idle: fields.seconds("window_idle")?,
            range: fields.range()?,
            state: GuardState::new(fields.take("guard_reason")?),
            guard: fields.guard()?,
            rows: fields.take("guard_rows")?,
            lookups: fields.take("guard_lookups")?,
            rejections: fields.take("guard_rejections")?,
            unguarded: fields.take("guard_unguarded")?,
            rebuild: fields.rebuild()?,
        })
    }

    pub fn fill(&self) -> f64 {
        self.items as f64 / self.capacity.max(1) as f64
    }

    /// The items and the capacity outside any range.
    pub fn hashed(&self) -> (u64, u64) {
        let Some(range) = self.range else { return (self.items, self.capacity) };
        let span = range.high.abs_diff(range.low) + 1;
        (self.items.saturating_sub(range.items), self.capacity.saturating_sub(span))
    }
}

impl Server {
    /// Nothing for a missing key, and an error for a key that is no filter.
    pub fn stats(&mut self, keys: &[Vec<u8>]) -> Result<Vec<Option<Stats>>> {
        let key_types = self.mode()?.key_types();
        let requests = keys.iter().map(|key| Request::new(key, &[redis::cmd("TYPE").arg(key)]));
        let types = self.call_all::<String>(&Vec::from_iter(requests))?;
        let mut filters = Vec::new();
        for (key, key_type) in keys.iter().zip(types) {
            let family = match key_types.iter().find(|(name, _)| *name == key_type) {
                Some(&(_, family)) => family,
                // Either family's STATS says that the key is missing.
                None if key_type == "none" => Family::Bloom,
                None => bail!("{} holds a {key_type}, not an ironbloom filter", Escaped(key)),
            };
            filters.push((&key[..], family));
        }
        self.stats_of_filters(&filters)?.into_iter().collect()
    }

    /// For keys whose family is known. One may have gone meanwhile.
    pub fn stats_of_filters(
        &mut self,
        filters: &[(&[u8], Family)],
    ) -> Result<Vec<Result<Option<Stats>>>> {
        let mut requests = Vec::new();
        for &(key, family) in filters {
            requests.push(Request::new(key, &[&self.command(family, "STATS", key)?]));
        }
        let outcome = |(&(key, family), reply): (&(&[u8], Family), _)| {
            let stats = Refusal::KeyMissing
                .tolerate(reply)
                .with_context(|| format!("cannot inspect {}", Escaped(key)))?;
            Ok(stats.map(|stats| Stats { family, ..stats }))
        };
        let replies = self.call_and_convert(&requests, Stats::from_reply)?;
        Ok(filters.iter().zip(replies).map(outcome).collect())
    }
}

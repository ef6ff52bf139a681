//! The module's commands that create filters and run guards, with typed arguments.

use std::ops::RangeInclusive;
use std::time::Duration;

use anyhow::Result;
use redis::Cmd;

use super::{Family, Refusal, Request, Server};

/// `RESERVE` has no default of its own for a Bloom filter.
const DEFAULT_ERROR_RATE: f64 = 0.01;

/// The guard answers 0 only while its latest proof is at most `max_lag` old.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Lease {
    pub max_lag: Duration,
    pub is_followed: bool,
}

/// What `REBUILD BEGIN` is told, apart from the capacity.
pub struct NewGeneration<'a> {
    pub family: Family,
    /// The tool chooses it, so that it can abort a rebuild whose `BEGIN` got no reply.
    pub token: u64,
    pub error_rate: Option<f64>,
    pub range: Option<RangeInclusive<i64>>,
    /// How long this worker may be silent before another takes over.
    pub takeover: Duration,
    pub lease: Option<Lease>,
    pub label: &'a str,
}

impl Server {
    /// Does nothing if the key exists, as when the application got there first.
    pub fn reserve(
        &mut self,
        family: Family,
        key: &[u8],
        capacity: u64,
        error_rate: Option<f64>,
    ) -> Result<()> {
        let mut command = self.command(family, "RESERVE", key)?;
        match family {
            Family::Bloom => command.arg(error_rate.unwrap_or(DEFAULT_ERROR_RATE)).arg(capacity),
            Family::Cuckoo => command.arg(capacity).arg(error_rate.map(|rate| ("ERROR", rate))),
        };
        Refusal::KeyExists.tolerate(self.call::<()>(key, &command)).map(drop)
    }

    pub fn begin_rebuild(&mut self, key: &[u8], capacity: u64, new: &NewGeneration) -> Result<()> {
        let mut command = self.rebuild(new.family, key, "BEGIN")?;
        command.arg(("TOKEN", new.token, "CAPACITY", capacity, "LEASE", new.takeover.as_secs()));
        command.arg(("SOURCE", new.label)).arg(new.error_rate.map(|rate| ("ERROR", rate)));
        command.arg(new.range.as_ref().map(|range| ("RANGE", range.start(), range.end())));
        if let Some(Lease { max_lag, is_followed }) = new.lease {
            command.arg(("LAG", max_lag.as_millis() as u64)).arg(is_followed.then_some("FOLLOWED"));
        }
        self.call(key, &command)
    }

    /// With any `missed` rows the guard stays off. The caller has judged the generation's size,
    /// which the module could only do for one shard at a time.
    pub fn commit_rebuild(
        &mut self,
        family: Family,
        key: &[u8],
        token: u64,
        missed: u64,
    ) -> Result<()> {
        let mut command = self.rebuild(family, key, "COMMIT")?;
        command.arg((token, "FORCE")).arg((missed > 0).then_some(("MISSED", missed)));
        self.call(key, &command)
    }

    pub fn abort_rebuild(&mut self, family: Family, key: &[u8], token: u64) -> Result<()> {
        let mut command = self.rebuild(family, key, "ABORT")?;
        Refusal::RebuildGone.tolerate(self.call::<()>(key, command.arg(token))).map(drop)
    }

    pub fn distrust(&mut self, family: Family, key: &[u8]) -> Result<()> {
        let command = self.rebuild(family, key, "DISTRUST")?;
        self.call(key, &command)
    }

    /// Says that each key has every row that was committed between its `since` and its `until`.
    pub fn prove(
        &mut self,
        family: Family,
        keys: &[Vec<u8>],
        label: &str,
        since: &[u64],
        until: &[u64],
    ) -> Result<Vec<Result<()>>> {
        let mut requests = Vec::new();
        for (shard, key) in keys.iter().enumerate() {
            let mut command = self.rebuild(family, key, "FRESH")?;
            command.arg((since[shard], until[shard], "SOURCE", label));
            requests.push(Request::new(key, &[&command]));
        }
        self.call_each(&requests)
    }

    /// The time on the server of each key, in Unix milliseconds.
    pub fn clocks(&mut self, keys: &[Vec<u8>]) -> Result<Vec<u64>> {
        // TIME has no key, so a Cluster redirects the command in front of it.
        let request =
            |key: &Vec<u8>| Request::new(key, &[redis::cmd("TYPE").arg(key), &redis::cmd("TIME")]);
        let times: Vec<(u64, u64)> = self.call_all(&Vec::from_iter(keys.iter().map(request)))?;
        Ok(times.into_iter().map(|(seconds, micros)| seconds * 1000 + micros / 1000).collect())
    }

    fn rebuild(&mut self, family: Family, key: &[u8], action: &str) -> Result<Cmd> {
        let mut command = self.command(family, "REBUILD", key)?;
        command.arg(action);
        Ok(command)
    }
}

//! What a key holds, according to `TYPE` and `STATS`.

use std::collections::HashMap;
use std::fmt;

use anyhow::{Context, Result, bail};
use clap::ValueEnum;
use redis::{FromRedisValue, Value};

use super::{Server, parse, says};
use crate::printable::Escaped;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Family {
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

/// Times are in seconds.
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
    /// Why the guard is off, or nothing while it is on.
    pub guard_reason: Option<String>,
    pub guard_age: Option<u64>,
    pub rebuild: Option<RebuildStats>,
}

pub struct RebuildStats {
    pub items: u64,
    pub age: u64,
    pub idle: u64,
    pub lease: u64,
}

struct Fields(HashMap<String, Value>);

impl Fields {
    fn take<T: FromRedisValue>(&mut self, name: &str) -> Result<T> {
        let missing = || format!("STATS has no {name}: the module is older than this tool");
        parse(self.0.remove(name).with_context(missing)?)
    }
}

impl Stats {
    fn new(family: Family, mut fields: Fields) -> Result<Self> {
        let rebuild = match fields.take("rebuild_items")? {
            Some(items) => Some(RebuildStats {
                items,
                age: fields.take("rebuild_age")?,
                idle: fields.take("rebuild_idle")?,
                lease: fields.take("rebuild_lease")?,
            }),
            None => None,
        };
        Ok(Self {
            family,
            layout: fields.take("layout")?,
            encoding: fields.take("encoding")?,
            items: fields.take("items")?,
            capacity: fields.take("capacity")?,
            layers: fields.take("layers")?,
            bytes: fields.take("bytes")?,
            error_rate: fields.take("error_rate")?,
            estimated_error_rate: fields.take("estimated_error_rate")?,
            guard_reason: fields.take("guard_reason")?,
            guard_age: fields.take("guard_age")?,
            rebuild,
        })
    }

    pub fn fill(&self) -> f64 {
        self.items as f64 / self.capacity.max(1) as f64
    }
}

impl Server {
    /// Nothing for a missing key, and an error for a key that is no filter.
    pub fn stats(&mut self, key: &[u8]) -> Result<Option<Stats>> {
        let key_type: String = self.call(key, redis::cmd("TYPE").arg(key))?;
        match self.mode()?.key_types().iter().find(|(name, _)| *name == key_type) {
            Some(&(_, family)) => self.stats_of_family(family, key),
            None if key_type == "none" => Ok(None),
            None => bail!("{} holds a {key_type}, not an ironbloom filter", Escaped(key)),
        }
    }

    pub fn stats_of_family(&mut self, family: Family, key: &[u8]) -> Result<Option<Stats>> {
        let command = self.command(family, "STATS", key)?;
        match self.call(key, &command) {
            Err(error) if says(&error, "not found") => Ok(None),
            reply => {
                let fields = reply.with_context(|| format!("cannot inspect {}", Escaped(key)))?;
                Stats::new(family, Fields(fields)).map(Some)
            }
        }
    }

    pub fn stats_of_each(&mut self, keys: &[Vec<u8>]) -> Result<Vec<Option<Stats>>> {
        keys.iter().map(|key| self.stats(key)).collect()
    }

    pub fn existing(&mut self, key: &[u8]) -> Result<Stats> {
        self.stats(key)?.with_context(|| format!("there is no filter {}", Escaped(key)))
    }
}

//! The keys that hold one set: a key by itself, or `KEY:0` to `KEY:N-1`.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anyhow::{Context, Result, bail, ensure};

use crate::client::{Refusal, Server, Stats};
use crate::report::printable::Escaped;

/// How many there are, if the set is spread at all.
#[derive(Clone, Copy, Debug)]
pub struct Shards(pub Option<u32>);

impl Shards {
    pub fn count(self) -> usize {
        self.0.map_or(1, |number| number as usize)
    }

    pub fn of_item(self, item: &[u8]) -> usize {
        self.0.map_or(0, |number| (crc32fast::hash(item) % number) as usize)
    }

    /// `name` by itself, or once for each shard with `separator` and the shard's number.
    pub fn names(self, name: &[u8], separator: char) -> Vec<Vec<u8>> {
        match self.0 {
            Some(count) => (0..count).map(|shard| numbered(name, separator, shard)).collect(),
            None => vec![name.to_vec()],
        }
    }

    /// How the label of a guard's source ends.
    pub fn label_suffix(self) -> String {
        format!("/{}", self.count())
    }
}

pub fn numbered(name: &[u8], separator: char, shard: u32) -> Vec<u8> {
    [name, format!("{separator}{shard}").as_bytes()].concat()
}

#[derive(Clone)]
pub struct Set {
    name: Vec<u8>,
    pub shards: Shards,
    pub keys: Vec<Vec<u8>>,
    /// Whether an inspection has found nothing against the number of shards.
    is_confirmed: Arc<AtomicBool>,
}

impl Set {
    pub fn new(name: Vec<u8>, shards: Shards) -> Self {
        Self { keys: shards.names(&name, ':'), name, shards, is_confirmed: Arc::default() }
    }

    /// Describes each shard that exists. Fails if the keys look like a set of another number, since
    /// most items would then go to the wrong shard.
    pub fn inspect(&self, server: &mut Server) -> Result<Vec<Option<Stats>>> {
        let filters = server.stats(&self.keys)?;
        if let Some(count) = self.shards.0 {
            self.check_count(server, count, &filters)?;
        }
        self.is_confirmed.store(true, Relaxed);
        Ok(filters)
    }

    /// Until then, an add could create a shard that makes a wrong number look right.
    pub fn is_confirmed(&self) -> bool {
        self.is_confirmed.load(Relaxed)
    }

    fn check_count(
        &self,
        server: &mut Server,
        count: u32,
        filters: &[Option<Stats>],
    ) -> Result<()> {
        let beyond = numbered(&self.name, ':', count);
        let exists = server.call::<bool>(&beyond, redis::cmd("EXISTS").arg(&beyond));
        if Refusal::KeyForbidden.tolerate(exists)? == Some(true) {
            bail!("{} exists, so the set has more shards than --shards {count}", Escaped(&beyond));
        }
        let existing = filters.iter().flatten().count();
        let are_only_the_last_missing = (1..filters.len()).contains(&existing)
            && filters[..existing].iter().all(Option::is_some);
        let was_built_with_count = filters.iter().flatten().any(|stats| {
            let label = stats.guard.as_ref().and_then(|guard| guard.label.as_ref());
            label.is_some_and(|label| label.ends_with(&self.shards.label_suffix()))
        });
        ensure!(
            !are_only_the_last_missing || was_built_with_count || self.is_confirmed(),
            "there is no filter {}, so the set has {existing} shards and not --shards {count}; \
             to change the number, or if that key was lost, delete the others",
            Escaped(&self.keys[existing])
        );
        Ok(())
    }

    /// Like [`Set::inspect`], for a set that must be whole.
    pub fn existing(&self, server: &mut Server) -> Result<Vec<Stats>> {
        let filters = self.keys.iter().zip(self.inspect(server)?);
        filters
            .map(|(key, stats)| {
                stats.with_context(|| format!("there is no filter {}", Escaped(key)))
            })
            .collect()
    }
}

impl fmt::Display for Set {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        Escaped(&self.name).fmt(formatter)
    }
}

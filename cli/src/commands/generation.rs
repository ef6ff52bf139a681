//! The new generation of every shard, from `BEGIN` to `COMMIT`.

use std::time::{Duration, Instant};

use anyhow::Result;
use redis::Cmd;

use crate::progress::{Progress, warn};
use crate::server::{Family, Pipeline, Server, says};
use crate::source::{Piece, Skipped, Task};

/// Far more often than a lease needs, so that a rebuild that the server dropped is soon noticed.
const HEARTBEAT: Duration = Duration::from_secs(1);

pub struct Settings {
    pub family: Family,
    pub error_rate: Option<f64>,
    pub lease: Duration,
}

struct Shard {
    key: Vec<u8>,
    token: String,
    capacity: u64,
    /// `REBUILD key BULKADD token`, ready for a piece.
    feed: Cmd,
}

/// What became of a source.
pub struct Fed {
    pub items: u64,
    pub skipped: Skipped,
    /// For each shard, the items that it needs room for. Repeats take none in a Bloom filter.
    pub needed: Vec<u64>,
    /// If not, the generation is incomplete.
    pub fitted: bool,
}

/// Dropping it aborts whatever has not been committed.
///
/// Shards begin in order and end in reverse. The first one thus acts as a lock, and two workers
/// never each hold a part.
pub struct Generation<'a> {
    server: &'a mut Server,
    family: Family,
    shards: Vec<Shard>,
    heartbeat: Heartbeat,
}

struct Heartbeat {
    interval: Duration,
    last: Instant,
}

impl Heartbeat {
    /// An empty piece for each shard, if it is time.
    fn due(&mut self, shards: usize) -> impl Iterator<Item = Piece> + use<> {
        let is_due = self.last.elapsed() >= self.interval;
        if is_due {
            self.last = Instant::now();
        }
        let shards = if is_due { 0..shards } else { 0..0 };
        shards.map(|shard| Piece { shard, width: None, data: Vec::new() })
    }
}

impl<'a> Generation<'a> {
    pub fn begin(
        server: &'a mut Server,
        keys: &[Vec<u8>],
        capacities: &[u64],
        settings: &Settings,
    ) -> Result<Self> {
        let Settings { family, error_rate, lease } = *settings;
        let heartbeat = Heartbeat { interval: HEARTBEAT.min(lease / 4), last: Instant::now() };
        let mut generation = Self { server, family, shards: Vec::new(), heartbeat };
        for (key, &capacity) in keys.iter().zip(capacities) {
            let mut feed = generation.server.command(family, "REBUILD", key)?;
            let mut begin = feed.clone();
            begin.arg(("BEGIN", "CAPACITY", capacity, "LEASE", lease.as_secs()));
            begin.arg(error_rate.map(|rate| ("ERROR", rate)));
            let token: String = generation.server.call(key, &begin)?;
            feed.arg("BULKADD").arg(&token);
            generation.shards.push(Shard { key: key.clone(), token, capacity, feed });
        }
        Ok(generation)
    }

    /// Keeps the lease while a task without items runs.
    pub fn outlast(&mut self, task: Task<()>, stage: &str) -> Result<()> {
        let mut progress = Progress::waiting(stage);
        task.drive(|_| {
            progress.advance(0);
            self.heartbeat.due(self.shards.len()).try_for_each(|beat| {
                let shard = &self.shards[beat.shard];
                self.server.call(&shard.key, &beat.complete(&shard.feed))
            })
        })
    }

    /// Once a shard is over its capacity, the rest of the source is only counted.
    pub fn feed(&mut self, source: Task<Skipped>, mut progress: Progress) -> Result<Fed> {
        let Self { server, shards, heartbeat, .. } = self;
        let mut pipeline = Pipeline::new(server);
        let (mut items, mut needed, mut fitted) = (0, vec![0; shards.len()], true);
        let skipped = source.drive(|piece| {
            let is_idle = piece.is_none();
            let pieces = piece.map_or_else(Vec::new, |piece| {
                let (held, capacity) = (needed[piece.shard], shards[piece.shard].capacity);
                piece.split_if_cold(held, capacity)
            });
            for piece in pieces.into_iter().chain(heartbeat.due(shards.len())) {
                let (shard, count) = (&shards[piece.shard], piece.count());
                items += count;
                progress.advance(count);
                let stored = match fitted || count == 0 {
                    true => pipeline.send(&shard.key, &piece.complete(&shard.feed), piece.shard)?,
                    false => Some((piece.shard, count)),
                };
                if let Some((index, count)) = stored {
                    needed[index] += count;
                    fitted &= needed[index] <= shards[index].capacity;
                }
            }
            while is_idle && let Some((index, count)) = pipeline.receive::<u64>()? {
                needed[index] += count;
            }
            Ok(())
        })?;
        while let Some((index, count)) = pipeline.receive::<u64>()? {
            needed[index] += count;
        }
        fitted &= needed.iter().zip(shards.iter()).all(|(&needed, shard)| needed <= shard.capacity);
        Ok(Fed { items, skipped, needed, fitted })
    }

    pub fn commit(mut self, force: bool) -> Result<()> {
        // A deposed primary would accept the commit, and then lose it.
        self.server.follow_failover();
        while let Some(shard) = self.shards.last() {
            let mut commit = self.server.command(self.family, "REBUILD", &shard.key)?;
            commit.arg("COMMIT").arg(&shard.token).arg(force.then_some("FORCE"));
            self.server.call::<()>(&shard.key, &commit)?;
            self.shards.pop();
        }
        Ok(())
    }

    fn abort(&mut self, shard: &Shard) -> Result<()> {
        let mut abort = self.server.command(self.family, "REBUILD", &shard.key)?;
        match self.server.call(&shard.key, abort.arg("ABORT").arg(&shard.token)) {
            Err(error) if says(&error, "no rebuild") || says(&error, "stale token") => Ok(()),
            outcome => outcome,
        }
    }
}

impl Drop for Generation<'_> {
    fn drop(&mut self) {
        while let Some(shard) = self.shards.pop() {
            if let Err(error) = self.abort(&shard) {
                // Each further shard could take as long to fail.
                return warn(format_args!(
                    "cannot abort the rebuild, so the next must wait out its lease: {error:#}"
                ));
            }
        }
    }
}

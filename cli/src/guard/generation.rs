//! The new generation of every shard, from `BEGIN` to `COMMIT`.

use std::time::Duration;

use anyhow::Result;

use crate::client::{Family, NewGeneration, Server};
use crate::feed::Feed;
use crate::report::Log;
use crate::source::Piece;

/// Far more often than a takeover needs, so that a rebuild that the server dropped is soon noticed.
const HEARTBEAT: Duration = Duration::from_secs(1);

/// Dropping it aborts whatever has not been committed.
///
/// The last shard begins first and ends last. It thus acts as a lock, so that two workers never
/// each hold a part, and a set that is half created does not pass for one of fewer shards.
pub struct Generation<'a> {
    pub server: &'a mut Server,
    pub feed: Feed,
    family: Family,
    token: u64,
    /// The keys that may have begun, in that order.
    open: Vec<&'a [u8]>,
    log: &'a Log,
}

impl<'a> Generation<'a> {
    pub fn begin(
        server: &'a mut Server,
        keys: &'a [Vec<u8>],
        capacities: &[u64],
        new: &NewGeneration,
        log: &'a Log,
    ) -> Result<Self> {
        let NewGeneration { family, token, takeover, .. } = *new;
        let feed = Feed::to_rebuilds(server, family, keys, token, HEARTBEAT.min(takeover / 4))?
            .start_gently(capacities);
        let mut generation = Self { server, feed, family, token, open: Vec::new(), log };
        for (key, &capacity) in keys.iter().zip(capacities).rev() {
            // Listed first, since a BEGIN whose reply is lost may have run.
            generation.open.push(key);
            generation.server.begin_rebuild(key, capacity, new)?;
        }
        Ok(generation)
    }

    /// Without pieces, this keeps the rebuild alive.
    pub fn add(&mut self, pieces: Vec<Piece>) -> Result<()> {
        self.feed.add(self.server, pieces)
    }

    pub fn commit(mut self, missed: u64) -> Result<()> {
        // A deposed primary would accept the commit, and then lose it.
        self.server.follow_failover()?;
        while let Some(key) = self.open.last() {
            self.server.commit_rebuild(self.family, key, self.token, missed)?;
            self.open.pop();
        }
        Ok(())
    }
}

impl Drop for Generation<'_> {
    fn drop(&mut self) {
        // It stops at the first failure, since each further shard could take as long to fail.
        let abort = |key: &&[u8]| self.server.abort_rebuild(self.family, key, self.token);
        if let Err(error) = self.open.iter().rev().try_for_each(abort) {
            self.log.warn(format_args!(
                "cannot abort the rebuild, so the next may have to wait out its --lease: {error:#}"
            ));
        }
    }
}

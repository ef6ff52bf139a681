//! What a primary can tell about a second primary, from the comings and goings of its replicas.

use std::time::{Duration, Instant};

use super::settings::FAILOVER_GRACE;
use crate::host::Server;

#[derive(Default)]
pub struct Peers {
    online: u64,
    /// Replicas that have lately gone, and when the last did. One of them may have been promoted.
    missing: Option<(u64, Instant)>,
    /// Nodes that shared this history and have not come back, however long ago they left.
    away: u64,
    /// The server's count of refused partial resyncs, as last seen.
    refused_resyncs: u64,
    promoted_at: Option<Instant>,
}

/// What is left of the time that a failover may take to settle.
fn grace_left(since: Instant) -> Option<Duration> {
    Duration::from_secs(FAILOVER_GRACE.get())
        .checked_sub(since.elapsed())
        .filter(|left| !left.is_zero())
}

fn refused_resyncs(server: Server) -> u64 {
    server.info(c"stats").number("sync_partial_err")
}

impl Peers {
    pub fn note_promotion(&mut self, server: Server) {
        *self = Self { promoted_at: Some(Instant::now()), ..Self::default() };
        self.note_away(server);
    }

    /// After a clean restart, the replicas may have moved on to one of their own.
    pub fn expect_replicas(&mut self, replicas: u64) {
        self.missing = (replicas > 0).then(|| (replicas, Instant::now()));
    }

    pub fn note_joined(&mut self) {
        self.online += 1;
        self.away = self.away.saturating_sub(1);
        self.missing =
            self.missing.filter(|&(count, _)| count > 1).map(|(count, at)| (count - 1, at));
    }

    pub fn note_left(&mut self, server: Server) {
        // Redis 6.2 also reports the end of `redis-cli --rdb`, whose start it does not.
        if self.online > 0 {
            self.online -= 1;
            self.missing = Some((self.missing_replicas() + 1, Instant::now()));
            self.note_away(server);
        }
    }

    fn note_away(&mut self, server: Server) {
        if self.away == 0 {
            self.refused_resyncs = refused_resyncs(server);
        }
        self.away += 1;
    }

    /// While there are any, this server may have been deposed without knowing.
    pub fn missing_replicas(&self) -> u64 {
        self.missing.filter(|&(_, since)| grace_left(since).is_some()).map_or(0, |(count, _)| count)
    }

    pub fn replicas(&self) -> u64 {
        self.online + self.missing_replicas()
    }

    /// For how long the old primary may still take writes.
    pub fn promotion_grace(&self) -> Option<Duration> {
        grace_left(self.promoted_at?)
    }

    /// Whether a node that was away has just asked to go on from a history that this one lacks.
    pub fn one_has_diverged(&mut self, server: Server) -> bool {
        self.away > 0 && {
            let before = std::mem::replace(&mut self.refused_resyncs, refused_resyncs(server));
            self.refused_resyncs > before
        }
    }
}

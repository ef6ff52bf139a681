//! How much memory a filter can take under `maxmemory` without getting a filter evicted.

use crate::filter::{Error, Result};
use crate::host::Server;
use crate::node::metrics;

/// Client buffers and the replication backlog come and go, and a server that evicts pays for them
/// with keys. A sixteenth of `maxmemory`, up to this, is kept from filters for that.
const MOST_HEADROOM: u64 = 64 << 20;
/// Keys in later databases are left out of the estimate, which then errs on the safe side.
const DATABASES: u32 = 64;
/// The server counts as its data set all that it cannot name, such as its latency histograms.
const KEYLESS_BYTES: u64 = 1 << 20;
/// About what the server spends on a filter's name and handle.
const KEY_BYTES: u64 = 64;

pub struct Room {
    limit: u64,
    /// Under the limit now; negative above it.
    free: i64,
    /// What the server can add to that by evicting keys other than filters, less the headroom.
    obtainable: i64,
}

impl Room {
    /// Takes `allocated` bytes of the memory in use as not yet granted.
    pub fn measure(server: Server, key_expires: bool, allocated: u64) -> Self {
        let memory = server.info(c"memory");
        let limit = memory.number("maxmemory");
        let not_counted = memory.number("mem_not_counted_for_evict") + allocated;
        let free = limit as i64 - memory.number("used_memory").saturating_sub(not_counted) as i64;
        let policy = memory.text("maxmemory_policy").unwrap_or_default();
        let Some((pool, order)) = policy.split_once('-') else {
            return Self { limit, free, obtainable: 0 };
        };

        let not_evictable =
            metrics::bytes() + metrics::filters() * KEY_BYTES + allocated + KEYLESS_BYTES;
        let others = memory.number("used_memory_dataset").saturating_sub(not_evictable);
        let (evictable_share, may_be_evicted) = match pool {
            "volatile" => (share_of_other_keys(server, "expires="), key_expires),
            _allkeys => (share_of_other_keys(server, "keys="), true),
        };
        let safe_share = match order {
            _ if !may_be_evicted => 1.0,
            // A key that has just been used goes last, but the server only samples.
            "lru" | "lfu" | "lrm" => 0.5,
            // By chance or by its deadline, the filter itself may be the first to go.
            _ => 0.0,
        };
        let evictable = (others as f64 * evictable_share * safe_share) as i64;
        Self { limit, free, obtainable: evictable - (limit / 16).min(MOST_HEADROOM) as i64 }
    }

    pub fn left(&self) -> u64 {
        (self.free + self.obtainable).max(0) as u64
    }

    pub fn is_overdrawn(&self) -> bool {
        self.free < 0
    }

    /// Takes `wanted` more bytes for a filter that will then have `bytes`.
    pub fn take(&mut self, bytes: u64, wanted: u64) -> Result<()> {
        let (limit, left) = (self.limit, self.left());
        if bytes > limit {
            Err(Error::AboveMemoryLimit { bytes, limit })
        } else if wanted > left {
            Err(Error::NoMemoryLeft { bytes: wanted, left, limit })
        } else {
            self.free -= wanted as i64;
            Ok(())
        }
    }
}

/// The least share of the keys other than filters that the keyspace's `counter` includes. It may
/// include every filter too.
fn share_of_other_keys(server: Server, counter: &str) -> f64 {
    let keyspace = server.info(c"keyspace");
    let others = |name: &str| -> u64 {
        let lines = (0..DATABASES).filter_map(|number| keyspace.text(&format!("db{number}")));
        let fields = lines.flat_map(|line| line.split(','));
        let counts = fields.filter_map(|field| field.strip_prefix(name)?.parse::<u64>().ok());
        counts.sum::<u64>().saturating_sub(metrics::filters())
    };
    others(counter) as f64 / others("keys=").max(1) as f64
}

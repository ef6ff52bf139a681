//! A primary's replicas. Any of them may be promoted and take an application's adds.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use crate::host::Server;

/// Replicas acknowledge once a second, so this means that one acknowledgement is overdue.
const MOST_LAG: Duration = Duration::from_secs(2);
/// After a stall, the news that a replica has gone may wait in a socket for a few turns of the loop.
const RECOVERY: Duration = Duration::from_millis(500);
const ALREADY_BEHIND: u64 = 0;
const NO_REPLICAS: u64 = u64::MAX;

/// Until when all of them count as keeping up, in Unix milliseconds. It is a time and not a flag,
/// because a primary that wakes from a stall may run commands before it looks at its replicas again.
static KEEP_UP_UNTIL: AtomicU64 = AtomicU64::new(NO_REPLICAS);
static SEEN: Mutex<Seen> = Mutex::new(Seen { addresses: Vec::new(), at: None, stalled_at: None });

/// What the last [`refresh`] found.
struct Seen {
    /// The host and port of each replica.
    addresses: Vec<String>,
    /// Nothing if there were none.
    at: Option<Instant>,
    stalled_at: Option<Instant>,
}

/// How the replicas differ from those at the last [`refresh`].
pub struct Turnover {
    pub joined: bool,
    pub left: bool,
}

pub fn any() -> bool {
    KEEP_UP_UNTIL.load(Relaxed) != NO_REPLICAS
}

#[inline]
pub fn are_behind(server: Server) -> bool {
    let until = KEEP_UP_UNTIL.load(Relaxed);
    until != NO_REPLICAS && server.command_time() >= until
}

/// Reads the replicas from `INFO`. The server's events would miss those that were there before the
/// module, and those that leave in the moment before they count as online.
pub fn refresh(server: Server) -> Turnover {
    let (mut addresses, mut lag) = (Vec::new(), 0);
    if !server.flags().is_replica() {
        let report = server.info(c"replication");
        for line in (0..).map_while(|number| report.text(&format!("slave{number}"))) {
            let field = |name| line.split(',').find_map(|it| it.strip_prefix(name)).unwrap_or("0");
            // Tools such as `redis-cli --rdb` listen on no port, so nobody can write to them.
            // Valkey can list a replica's connection for its snapshot beside the replica itself.
            if field("port=") != "0" && field("type=") != "rdb-channel" {
                addresses.push(format!("{}:{}", field("ip="), field("port=")));
                lag = lag.max(field("lag=").parse().unwrap_or(0));
            }
        }
    }
    let mut seen = SEEN.lock().unwrap_or_else(PoisonError::into_inner);
    if seen.at.is_some_and(|at| at.elapsed() >= MOST_LAG) {
        seen.stalled_at = Some(Instant::now());
    }
    let until = if addresses.is_empty() {
        NO_REPLICAS
    } else if lag >= MOST_LAG.as_secs() || seen.stalled_at.is_some_and(|at| at.elapsed() < RECOVERY)
    {
        ALREADY_BEHIND
    } else {
        server.now() + MOST_LAG.as_millis() as u64
    };
    KEEP_UP_UNTIL.store(until, Relaxed);

    // A replica that reconnects can be listed twice, so the lengths count too.
    let has_more = |these: &[String], those: &[String]| {
        these.len() > those.len() || these.iter().any(|it| !those.contains(it))
    };
    let known = &seen.addresses;
    let turnover =
        Turnover { joined: has_more(&addresses, known), left: has_more(known, &addresses) };
    seen.at = (!addresses.is_empty()).then(Instant::now);
    seen.addresses = addresses;
    turnover
}

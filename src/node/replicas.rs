//! A primary's replicas. Any of them may be promoted and take an application's adds.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

use crate::host::Server;

/// Replicas acknowledge once a second, so this means that one acknowledgement is overdue.
const MOST_LAG_SECONDS: u64 = 2;
const NO_REPLICAS: u64 = u64::MAX;

/// The host and port of each, sorted.
static ADDRESSES: Mutex<Vec<String>> = Mutex::new(Vec::new());
/// Until when all of them count as keeping up, in Unix milliseconds. It is a time and not a flag,
/// because a primary that wakes from a stall runs commands before it looks at its replicas again.
static KEEP_UP_UNTIL: AtomicU64 = AtomicU64::new(NO_REPLICAS);

/// How the replicas differ from those at the last [`look`].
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
pub fn look(server: Server) -> Turnover {
    let (mut addresses, mut lag) = (Vec::new(), 0);
    if !server.flags().is_replica() {
        let report = server.info(c"replication");
        for line in (0..).map_while(|number| report.text(&format!("slave{number}"))) {
            let field = |name| line.split(',').find_map(|it| it.strip_prefix(name)).unwrap_or("0");
            // Tools such as `redis-cli --rdb` listen on no port, so nobody can write to them.
            if field("port=") != "0" {
                addresses.push(format!("{}:{}", field("ip="), field("port=")));
                lag = lag.max(field("lag=").parse().unwrap_or(0));
            }
        }
    }
    let until = match lag {
        _ if addresses.is_empty() => NO_REPLICAS,
        ..MOST_LAG_SECONDS => server.now() + MOST_LAG_SECONDS * 1000,
        MOST_LAG_SECONDS.. => 0,
    };
    KEEP_UP_UNTIL.store(until, Relaxed);

    addresses.sort();
    let mut known = ADDRESSES.lock().unwrap_or_else(PoisonError::into_inner);
    // A replica that reconnects can be listed twice, so the lengths count too.
    let has_more = |these: &[String], those: &[String]| {
        these.len() > those.len() || these.iter().any(|it| !those.contains(it))
    };
    let turnover =
        Turnover { joined: has_more(&addresses, &known), left: has_more(&known, &addresses) };
    *known = addresses;
    turnover
}

//! Random commands on filters that together would pass `maxmemory`, under each policy.

use std::collections::BTreeMap;
use std::ops::Range;

use rand::{RngExt, SeedableRng, rngs::StdRng};
use redis::Connection;

use testkit::{Server, Talk, command, render};

const POLICIES: [&str; 8] = [
    "noeviction",
    "allkeys-lru",
    "allkeys-lfu",
    "allkeys-random",
    "volatile-lru",
    "volatile-lfu",
    "volatile-random",
    "volatile-ttl",
];
/// What the filters may take of `maxmemory`, and then some.
const ROOM: u64 = 8 << 20;
const BATCH: u32 = 10_000;

fn packed(numbers: Range<u32>) -> Vec<u8> {
    numbers.flat_map(u32::to_le_bytes).collect()
}

struct Crowd {
    random: StdRng,
    con: Connection,
    /// The batches of items that each key has acknowledged.
    keys: BTreeMap<String, Vec<u32>>,
    refusals: u32,
}

impl Crowd {
    fn send(&mut self, line: &str, data: Option<Vec<u8>>) -> bool {
        let reply = render(&self.con.send(command(line).arg(data)));
        self.refusals += u32::from(reply.contains("maxmemory"));
        !reply.starts_with('-')
    }

    fn step(&mut self) {
        let family = ["BF", "CF"][self.random.random_range(0..2)];
        let key = format!("{family}{}", self.random.random_range(0..2));
        let capacity = [1_500_000, 2_500_000, 5_000_000][self.random.random_range(0..3)];
        let rate = if family == "BF" { "0.01" } else { "" };
        match self.random.random_range(0..14) {
            0..3 => {
                let options =
                    ["", "EX 9000", "EX 9000 WINDOW 9000"][self.random.random_range(0..3)];
                self.send(
                    &format!("{family}.RESERVE {key} {rate} {capacity} SEED 1 {options}"),
                    None,
                );
            }
            3 => _ = self.send(&format!("{family}.REBUILD {key} BEGIN CAPACITY {capacity}"), None),
            4 => _ = self.send(&format!("{family}.REBUILD {key} ABORT"), None),
            5 => _ = self.send("BF.MERGE BF0 BF1", None),
            6 => _ = self.send(&format!("COPY {key} copy"), None) && self.send("DEL copy", None),
            7 => {
                let forget = [format!("DEL {key}"), format!("{family}.CLEAR {key}")];
                let line = &forget[self.random.random_range(0..2)];
                assert!(self.send(line, None) || !self.keys.contains_key(&key), "{line} failed");
                self.keys.remove(&key);
            }
            _ => (0..8).for_each(|_| self.add(family, &key)),
        }
    }

    fn add(&mut self, family: &str, key: &str) {
        let first = self.random.random_range(0..100_000) * BATCH;
        if self.send(&format!("{family}.BULKADD {key} WIDTH 4"), Some(packed(first..first + BATCH)))
        {
            self.keys.entry(key.into()).or_default().push(first);
        }
    }

    fn assert_nothing_is_lost(&mut self, policy: &str) {
        for (key, batches) in &self.keys {
            for &first in [batches.first(), batches.last()].into_iter().flatten() {
                let mut lookup = command(&format!("{}.BULKEXISTS {key} WIDTH 4", &key[..2]));
                let answers = render(&self.con.send(lookup.arg(packed(first..first + 100))));
                assert_eq!(answers, "1".repeat(100), "{key} under {policy}");
            }
        }
    }
}

#[test]
fn under_no_policy_does_a_filter_evict_one_or_pass_the_limit() {
    let server =
        Server::builder().args("--slowlog-log-slower-than -1 --lazyfree-lazy-user-del no").start();
    let limit = server.connect().info::<u64>("used_memory") + ROOM;
    for (seed, policy) in (0..).zip(POLICIES) {
        let mut con = server.connect();
        con.check("FLUSHALL SYNC", "OK");
        con.check(&format!("CONFIG SET maxmemory-policy {policy}"), "OK");
        con.check(&format!("CONFIG SET maxmemory {limit}"), "OK");
        let mut crowd =
            Crowd { random: StdRng::seed_from_u64(seed), con, keys: BTreeMap::new(), refusals: 0 };
        // Each run goes on until it has met the limit often.
        for step in 0.. {
            if step >= 80 && crowd.refusals >= 10 {
                break;
            }
            assert!(step < 2000, "the filters never came near the limit under {policy}");
            crowd.step();
            crowd.assert_nothing_is_lost(policy);
            assert!(crowd.con.info::<u64>("bf_bytes") < ROOM + (256 << 10), "{policy}");
        }
        assert_eq!(crowd.con.info::<u64>("evicted_keys"), 0, "{policy}");
    }
}

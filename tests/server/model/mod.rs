//! Random mixes of every command on a real primary and replica, checked against exact sets.
//!
//! `IRONBLOOM_SOAK_SECONDS` keeps it running on further seeds for that long.

mod actions;
mod failures;
mod guards;
mod maxmemory;
mod transfers;

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use rand::{RngExt, SeedableRng, rngs::StdRng};
use redis::{Connection, Value};

use crate::support::config_name;
use testkit::{Family, Server, Talk, announce, version};

const BRIEF_SEEDS: u64 = 6;
const STEPS: u32 = 400;

/// Item numbers, each with the copies that were acknowledged.
type Items = BTreeMap<u64, u64>;

/// What a key must hold.
#[derive(Clone, Default)]
struct Model {
    live: Items,
    /// The token and contents of a rebuild.
    next: Option<(String, Items)>,
}

struct Run {
    random: StdRng,
    con: Connection,
    keys: BTreeMap<String, Model>,
    /// Items that were acknowledged under a key's name and went with its value. They stand for
    /// real rows, so no guard may reject one before the next commit.
    lost: BTreeMap<String, BTreeSet<u64>>,
}

fn end_of_soak() -> Instant {
    let soak =
        std::env::var("IRONBLOOM_SOAK_SECONDS").map_or(0, |seconds| seconds.parse().unwrap());
    Instant::now() + Duration::from_secs(soak)
}

/// Every other item is an integer, which a range may have a bit for.
fn item(number: u64) -> String {
    if number.is_multiple_of(2) { number.to_string() } else { testkit::item(number) }
}

fn is_error(reply: &Value) -> bool {
    matches!(reply, Value::ServerError(_))
}

impl Run {
    fn pick_key(&mut self, family: Family) -> String {
        format!("{family}{}", self.random.random_range(0..3))
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.random_range(0..choices.len())]
    }

    /// Notes that `key` now holds what `model` says, or nothing.
    fn replace(&mut self, key: &str, model: Option<Model>) {
        let old = self.keys.remove(key).unwrap_or_default();
        self.lost.entry(key.into()).or_default().extend(old.live.into_keys());
        self.keys.extend(model.map(|model| (key.into(), model)));
    }

    fn assert_no_row_is_rejected(&self, con: &mut Connection) {
        for (key, rows) in self.lost.iter().filter(|(_, rows)| !rows.is_empty()) {
            let rows = rows.iter().copied().map(item).collect::<Vec<_>>().join(" ");
            let answers = con.run(&format!("{}.GUARD {key} {rows}", &key[..2]));
            assert!(answers.starts_with("[1") && !answers.contains('0'), "{key} rejects a row");
        }
    }

    fn step(&mut self) {
        let family = self.pick(&Family::ALL);
        let key = self.pick_key(family);
        match self.random.random_range(0..100) {
            0..38 => self.add(family, &key),
            38..56 if family == Family::Cuckoo => self.delete(&key),
            38..44 => self.merge(&key),
            44..64 => self.reserve(family, &key),
            64..76 => self.rebuild(family, &key),
            76..80 => self.forget(family, &key),
            80..90 => self.transfer(family, &key),
            90..92 => {
                let limit = self.pick(&["3kb", "1gb", "1gb"]);
                self.set_size_limit(limit);
            }
            92 => self.reload(),
            _ => {
                for command in ["INFO", "STATS", "DEBUG", "CARD"] {
                    let reply = self.con.run(&format!("{family}.{command} {key}"));
                    assert!(!reply.starts_with('-') || !self.keys.contains_key(&key), "{reply}");
                }
            }
        }
        // A command can create its key and then refuse, and a rebuild ends when it refuses.
        match self.con.run(&format!("{family}.STATS {key}")) {
            stats if stats == "-ERR not found" => {
                assert!(!self.keys.contains_key(&key), "{key} is gone")
            }
            stats => {
                let model = self.keys.entry(key.clone()).or_default();
                model.next.take_if(|_| stats.contains("rebuild, none"));
            }
        }
        if let Some(model) = self.keys.get(&key) {
            assert_holds(&mut self.con, &mut self.random, &key, &model.live);
        }
    }

    /// A low limit makes the primary refuse adds part-way, where the replica would not.
    fn set_size_limit(&mut self, limit: &str) {
        let name = config_name("bf-max-size");
        if version().at_least(7, 0) {
            self.con.check(&format!("CONFIG SET {name} {limit}"), "OK");
        }
    }
}

fn assert_holds(con: &mut Connection, random: &mut StdRng, key: &str, items: &Items) {
    let family = &key[..2];
    let names: Vec<_> = items.keys().copied().map(item).collect();
    let Some((name, copies)) =
        names.iter().zip(items.values()).nth(random.random_range(0..=items.len()))
    else {
        return;
    };
    let all = names.join(" ");
    let answers = match random.random_range(0..3) {
        0 => con.run(&format!("{family}.MEXISTS {key} {all}")),
        1 => con.run(&format!("{family}.GUARD {key} {all}")),
        _ => con.run(&format!("{family}.BULKEXISTS {key} LINES '{}'", names.join("\n"))),
    };
    assert_eq!(answers.matches('1').count(), names.len(), "{key} lost an item: {answers}");
    con.check(&format!("{family}.EXISTS {key} {name}"), "1");
    if family == "CF" {
        assert!(con.ask::<u64>(&format!("CF.COUNT {key} {name}")) >= *copies, "{key} lost a copy");
    }
}

#[test]
fn random_commands_lose_nothing_and_leave_the_replica_identical() {
    let settings = Server::builder().args("--appendonly yes");
    let mut primary = settings.module_args("bf-failover-grace 0").start();
    let contrary = "bf-expansion-factor 0 bf-initial-size 7 cf-bucket-size 1 cf-max-expansions 1 bf-max-size 1kb bf-portable yes";
    let replica = primary.replica_with(Server::builder().module_args(contrary));
    let mut on_replica = replica.connect();
    let end = end_of_soak();

    let mut seed = 0;
    while seed < BRIEF_SEEDS || Instant::now() < end {
        let mut run = Run {
            random: StdRng::seed_from_u64(seed),
            con: primary.connect(),
            keys: BTreeMap::new(),
            lost: BTreeMap::new(),
        };
        let checked = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
            run.con.check("FLUSHALL", "OK");
            for _ in 0..STEPS / 50 {
                (0..50).for_each(|_| run.step());
                run.maybe_fail(&mut primary, &replica);
                primary.sync(&replica);
                assert_eq!(run.con.digest(), on_replica.digest(), "the replica differs");
                run.keys.iter().for_each(|(key, model)| {
                    assert_holds(&mut on_replica, &mut run.random, key, &model.live)
                });
                run.assert_no_row_is_rejected(&mut primary.connect());
                run.assert_no_row_is_rejected(&mut on_replica);
            }
            // Also keeps the log from growing through a long run.
            run.replay_aof(true);
        }));
        assert!(checked.is_ok(), "seed {seed} failed");
        seed += 1;
    }
    if seed > BRIEF_SEEDS {
        announce(&format!("{seed} seeds of {STEPS} steps passed"));
    }
}

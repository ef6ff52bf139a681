//! Every command on one scene: adds while it fills, then lookups, saving and deletes.

use std::ops::Range;

use ironbloom::filter::Family;

use crate::harness::Talk;
use crate::load::{Contest, Load, Side, typical};
use crate::report::Report;
use crate::scene::{Layout, Scene};

const ROUNDS: u64 = 40;
/// Each way of adding gets this many turns, spread evenly from empty to full.
const TURNS: u64 = 50;
/// The most items that are encoded ahead of sending.
const MAX_TURN: u64 = 100_000;

/// A command, the keyword before its items, and how many items it takes.
#[derive(Clone, Copy)]
struct Op(&'static str, Option<&'static str>, u64);

const fn plain(command: &'static str, batch: u64) -> Op {
    Op(command, None, batch)
}

const fn insert(command: &'static str, batch: u64) -> Op {
    Op(command, Some("ITEMS"), batch)
}

const fn bulk(command: &'static str) -> Op {
    Op(command, Some("LINES"), 1000)
}

const BLOOM_ADDS: &[Op] = &[
    plain("ADD", 1),
    plain("MADD", 10),
    plain("MADD", 100),
    plain("MADD", 1000),
    insert("INSERT", 100),
    bulk("BULKADD"),
];
const CUCKOO_ADDS: &[Op] = &[
    plain("ADD", 1),
    plain("ADDNX", 1),
    insert("INSERT", 10),
    insert("INSERT", 100),
    insert("INSERT", 1000),
    insert("INSERTNX", 100),
    bulk("BULKADD"),
];
const LOOKUPS: &[Op] = &[
    plain("EXISTS", 1),
    plain("MEXISTS", 10),
    plain("MEXISTS", 100),
    plain("MEXISTS", 1000),
    bulk("BULKEXISTS"),
];

impl Op {
    /// The nearest command that the peer has.
    fn for_peer(self, family: Family, has_redisbloom: bool) -> Self {
        let Self(command, _, batch) = self;
        match (command, has_redisbloom) {
            ("BULKADD", true) => family.pick(plain("MADD", batch), insert("INSERT", batch)),
            ("BULKEXISTS" | "GUARD", true) => plain("MEXISTS", batch),
            ("MDEL", true) => plain("DEL", 1),
            (_, true) => self,
            ("EXISTS" | "COUNT", false) => plain("SISMEMBER", 1),
            ("MEXISTS" | "BULKEXISTS" | "GUARD", false) => plain("SMISMEMBER", batch),
            ("DEL" | "MDEL", false) => plain("SREM", batch),
            (_, false) => plain("SADD", batch),
        }
    }

    fn load(self, scene: &Scene, numbers: Range<u64>, key_prefix: &str) -> Load {
        let Self(command, keyword, batch) = self;
        let prefix = if command.starts_with('S') { "" } else { scene.family.pick("BF.", "CF.") };
        let (command, mut load) = (format!("{prefix}{command}"), Load::default());
        for first in numbers.step_by(batch as usize) {
            let (key, lines) =
                (format!("{key_prefix}{}", scene.key_of(first)), scene.lines(first..first + batch));
            let head = [command.as_str(), &key].into_iter().chain(keyword).map(str::as_bytes);
            if keyword == Some("LINES") {
                load.push(head.chain([&lines[..]]));
            } else {
                load.push(head.chain(scene.items(&lines)));
            }
        }
        load
    }

    fn both(self, contest: &mut Contest, scene: &Scene, numbers: Range<u64>) -> [f64; 2] {
        let theirs = self.for_peer(scene.family, contest.has_redisbloom);
        [
            contest.ours.run(self.load(scene, numbers.clone(), "")),
            contest.peer.run(theirs.load(scene, numbers, "")),
        ]
    }

    /// Enough items to take some milliseconds.
    fn sample(self) -> u64 {
        if self.2 == 1 { 10_000 } else { 50_000 }
    }

    fn label(self) -> String {
        if self.2 == 1 { self.0.into() } else { format!("{} ×{}", self.0, self.2) }
    }
}

pub fn run(contest: &mut Contest, scene: &Scene, report: &mut Report) {
    if scene.size > 10_000_000 && !contest.has_redisbloom {
        return println!("\nSkipping {scene}: a set of that size takes gigabytes");
    }
    report.section(&scene.to_string(), "ns an item");
    scene.prepare(contest);
    fill(contest, scene, report);
    look_up(contest, scene, report);
    if contest.has_redisbloom {
        count_false_positives(contest, scene, report);
    }
    save_and_load(contest, scene.total_items(), report);
    if scene.family == Family::Cuckoo {
        delete(contest, scene, report);
    }
}

fn fill(contest: &mut Contest, scene: &Scene, report: &mut Report) {
    let ops = scene.family.pick(BLOOM_ADDS, CUCKOO_ADDS).iter().filter(|op| op.2 <= scene.size);
    // A single add costs ten times as much, so it gets a smaller share.
    let share = |op: &Op| if op.2 == 1 { 1 } else { 4 };
    let shares: u64 = ops.clone().map(share).sum();
    let unit = (scene.total_items() / TURNS / shares).min(MAX_TURN / 4) / 1000 * 1000;
    let mut totals: Vec<_> = ops.map(|&op| (op, [0.0; 2], 0)).collect();
    let mut next = 0;
    while next < scene.total_items() {
        for (op, nanos, items) in &mut totals {
            let end = (next + unit * share(op)).min(scene.total_items());
            if end > next {
                let [ours, theirs] = op.both(contest, scene, next..end);
                (*nanos, *items) = ([nanos[0] + ours, nanos[1] + theirs], *items + end - next);
            }
            next = end;
        }
    }
    for (op, nanos, items) in totals {
        report.row(&op.label(), nanos.map(|nanos| nanos / items as f64), None);
    }
}

fn look_up(contest: &mut Contest, scene: &Scene, report: &mut Report) {
    let count = (scene.family == Family::Cuckoo).then_some(plain("COUNT", 1));
    let guard = (scene.layout == Layout::Rebuilding).then_some(plain("GUARD", 100));
    for op in LOOKUPS.iter().copied().chain(count).chain(guard).filter(|op| op.2 <= scene.size) {
        for (kind, base) in [("hit", 0), ("miss", scene.total_items())] {
            let [ours, theirs, floor] = typical(ROUNDS, |round| {
                let first = base + scene.total_items() / ROUNDS / 1000 * 1000 * round;
                let numbers = first..first + op.sample();
                let [ours, theirs] = op.both(contest, scene, numbers.clone());
                [ours, theirs, contest.ours.run(op.load(scene, numbers, "missing"))]
                    .map(|nanos| nanos / op.sample() as f64)
            });
            report.row(&format!("{} {kind}", op.label()), [ours, theirs], Some(floor));
        }
    }
}

fn count_false_positives(contest: &mut Contest, scene: &Scene, report: &mut Report) {
    let strangers = scene.total_items()..scene.total_items() + 2_000_000;
    let per_million = contest.both(|side| {
        side.run(plain("MEXISTS", 100).load(scene, strangers.clone(), ""));
        side.ones as f64 / 2.0
    });
    report.row("false positives a million", per_million, None);
}

/// Reports the cost for each of `units`, which are items or keys.
pub fn save_and_load(contest: &mut Contest, units: u64, report: &mut Report) {
    for (label, command) in [("save", "SAVE"), ("load", "DEBUG RELOAD NOSAVE")] {
        let run =
            |side: &mut Side| side.time(|side| side.control.check(command, "OK")) / units as f64;
        report.row(label, typical(4, |_| contest.both(run)), None);
    }
    let bytes = contest.both(|side| side.control.info::<f64>("used_memory_dataset"));
    report.row("memory, bits", bytes.map(|bytes| bytes * 8.0 / units as f64), None);
}

/// Stays under the tenth of the items at which RedisBloom compacts; the pauses cover that.
fn delete(contest: &mut Contest, scene: &Scene, report: &mut Report) {
    const ITEMS: u64 = 4000;
    for (offset, op) in [(0, plain("DEL", 1)), (ITEMS, plain("MDEL", 100))] {
        let nanos = typical(ROUNDS, |round| {
            let first = scene.total_items() / ROUNDS / 1000 * 1000 * round + offset;
            op.both(contest, scene, first..first + ITEMS).map(|nanos| nanos / ITEMS as f64)
        });
        report.row(&op.label(), nanos, None);
    }
}

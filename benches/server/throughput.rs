//! Every command on one scene: adds while it fills, then lookups, saving and deletes.

use std::ops::Range;

use ironbloom::filter::Family;

use crate::contest::Contest;
use crate::costs::{Costs, ROUNDS, Turns, in_rounds, once, once_a_run};
use crate::op::{Op, bulk, insert, plain};
use crate::report::Table;
use crate::scene::{Layout, Scene};
use crate::side::Store;
use testkit::Talk;

/// Each way of adding gets this many turns, spread evenly from empty to full.
const TURNS: u64 = 50;
/// The most items that are encoded ahead of sending.
const MAX_TURN: u64 = 100_000;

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

pub fn run(contest: &mut Contest, scene: &Scene, table: &mut Table) {
    let has_sets = contest.peer.store == Store::Sets;
    if scene.size > 10_000_000 && has_sets {
        return eprintln!("Skipping {scene}: a set of that size takes gigabytes");
    }
    table.columns = contest.columns();
    contest.sides().for_each(|side| scene.prepare(side));
    fill(contest, scene, table);
    look_up(contest, scene, table);
    if !has_sets {
        count_false_positives(contest, scene, table);
    }
    save_and_load(contest, scene.total_items, table);
    table.row("memory, bits", || {
        let bytes = contest.each(|side| side.control.info("used_memory_dataset"));
        once(bytes.per(scene.total_items as f64 / 8.0))
    });
    if scene.family == Family::Cuckoo {
        delete(contest, scene, table);
    }
}

/// What `op` costs each side for these items, with the floor.
fn time(contest: &mut Contest, op: Op, scene: &Scene, numbers: Range<u64>) -> Costs {
    let costs = contest.each(|side| op.run(side, scene, numbers.clone()));
    Costs { floor: Some(op.floor(&mut contest.ours, scene, numbers)), ..costs }
}

fn fill(contest: &mut Contest, scene: &Scene, table: &mut Table) {
    let ops = scene.family.pick(BLOOM_ADDS, CUCKOO_ADDS).iter().filter(|op| op.batch <= scene.size);
    // A single add costs ten times as much, so it gets a smaller share.
    let share = |op: &Op| if op.batch == 1 { 1 } else { 4 };
    let shares: u64 = ops.clone().map(share).sum();
    let unit = (scene.total_items / TURNS / shares).clamp(1000, MAX_TURN / 4) / 1000 * 1000;
    let quickest = if scene.size < 1000 { insert("INSERT", 100) } else { bulk("BULKADD") };
    let mut totals: Vec<_> = ops.map(|&op| (op, Turns::default())).collect();
    let mut next = 0;
    while next < scene.total_items {
        for (op, turns) in &mut totals {
            let end = (next + unit * share(op)).min(scene.total_items);
            if !table.wants(&op.label()) {
                contest.each(|side| quickest.run(side, scene, next..end));
            } else if end > next {
                turns.push(time(contest, *op, scene, next..end), end - next);
            }
            next = end;
        }
    }
    for (op, turns) in totals {
        table.row(&op.label(), || turns.runs());
    }
}

fn look_up(contest: &mut Contest, scene: &Scene, table: &mut Table) {
    let count = (scene.family == Family::Cuckoo).then_some(plain("COUNT", 1));
    let mut ops: Vec<_> = LOOKUPS.iter().copied().chain(count).collect();
    if matches!(scene.layout, Layout::Rebuilding | Layout::Range) {
        scene.assert_guards(&mut contest.ours);
        ops.extend([plain("GUARD", 1), plain("GUARD", 100)]);
    }
    for op in ops.into_iter().filter(|op| op.batch <= scene.size) {
        lookup_rows(op, scene, table, |numbers| time(contest, op, scene, numbers));
    }
}

/// A row for items that the full scene holds and one for others. `time` looks them up by `op`.
pub fn lookup_rows(
    op: Op,
    scene: &Scene,
    table: &mut Table,
    mut time: impl FnMut(Range<u64>) -> Costs,
) {
    // Enough to take some milliseconds.
    let items = if op.batch == 1 { 5000 } else { 50_000 };
    let stride = (scene.total_items - items) / ROUNDS / 1000 * 1000;
    for (kind, base) in [("hit", 0), ("miss", scene.total_items)] {
        table.row(&format!("{} {kind}", op.label()), || {
            in_rounds(|round| {
                let first = base + stride * round;
                time(first..first + items).per(items as f64)
            })
        });
    }
}

fn count_false_positives(contest: &mut Contest, scene: &Scene, table: &mut Table) {
    let count = scene.total_items.min(2_000_000);
    let strangers = scene.total_items..scene.total_items + count;
    table.row("false positives a million", || {
        let found = contest.each(|side| {
            plain("MEXISTS", 100).run(side, scene, strangers.clone());
            side.ones as f64
        });
        once(found.per(count as f64 / 1e6))
    });
}

/// Reports the cost for each of `units`, which are items or keys.
pub fn save_and_load(contest: &mut Contest, units: u64, table: &mut Table) {
    if table.wants("load") && !table.wants("save") {
        contest.sides().for_each(|side| side.control.check("SAVE", "OK"));
    }
    for (label, command) in [("save", "SAVE"), ("load", "DEBUG RELOAD NOSAVE")] {
        table.row(label, || {
            once_a_run(|| {
                let nanos =
                    contest.each(|side| side.time(|side| side.control.check(command, "OK")));
                nanos.per(units as f64)
            })
        });
    }
}

/// Stays under the tenth of the items at which RedisBloom compacts; the pauses cover that.
fn delete(contest: &mut Contest, scene: &Scene, table: &mut Table) {
    let stride = scene.total_items / ROUNDS / 1000 * 1000;
    let items = (stride / 25).clamp(100, 5000) / 100 * 100;
    for (offset, op) in [(0, plain("DEL", 1)), (items, plain("MDEL", 100))] {
        table.row(&op.label(), || {
            in_rounds(|round| {
                let first = stride * round + offset;
                time(contest, op, scene, first..first + items).per(items as f64)
            })
        });
    }
}

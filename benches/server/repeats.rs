//! What it costs a cuckoo filter to be given every item more than once.

use crate::contest::Contest;
use crate::costs::{Turns, once};
use crate::load::Load;
use crate::report::Table;
use crate::scene::short;
use crate::side::Store;
use testkit::Talk;

const BATCH: u64 = 100;
const TURN: u64 = 50_000;

pub fn run(contest: &mut Contest, items: u64, table: &mut Table) {
    if contest.peer.store == Store::Sets {
        return eprintln!("Skipping repeats: sets do not count them");
    }
    table.columns = contest.columns();
    let turn = |start: u64| {
        Load::of_lines((start..start + TURN).step_by(BATCH as usize).map(|first| {
            let items: String = (first..first + BATCH).map(|item| format!(" {item}")).collect();
            format!("CF.INSERT k ITEMS{items}")
        }))
    };
    contest.each(|side| side.run(Load::of_lines([format!("CF.RESERVE k {items}")])));
    for copy in 1..=3 {
        let mut turns = Turns::default();
        for start in (0..items).step_by(TURN as usize) {
            let load = turn(start);
            turns.push(contest.each(|side| side.run(load.clone())), TURN);
        }
        table.row(&format!("INSERT ×{BATCH}, copy {copy} of {}", short(items)), || turns.runs());
        table.row(&format!("memory, bits an item after copy {copy}"), || {
            once(contest.each(|side| side.control.ask("MEMORY USAGE k")).per(items as f64 / 8.0))
        });
    }
}

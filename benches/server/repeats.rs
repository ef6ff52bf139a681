//! What it costs a cuckoo filter to be given every item more than once.

use crate::harness::Talk;
use crate::load::{Contest, Load, Side};
use crate::report::Report;

const ITEMS: u64 = 4_000_000;
const BATCH: u64 = 100;

pub fn run(contest: &mut Contest, report: &mut Report) {
    if !contest.has_redisbloom {
        return println!("\nSkipping repeats: sets do not count them");
    }
    report.section("CF 4M reserved with repeats", "ns an add");
    let pass = || {
        Load::of_lines((0..ITEMS).step_by(BATCH as usize).map(|first| {
            let items: String = (first..first + BATCH).map(|item| format!(" {item}")).collect();
            format!("CF.INSERT k ITEMS{items}")
        }))
    };
    let bits = |side: &mut Side| side.control.ask::<f64>("MEMORY USAGE k") * 8.0 / ITEMS as f64;
    contest.both(|side| side.run(Load::of_lines([format!("CF.RESERVE k {ITEMS}")])));
    for copy in 1..=3 {
        let nanos = contest.both(|side| side.run(pass()) / ITEMS as f64);
        report.row(&format!("INSERT ×{BATCH}, copy {copy}"), nanos, None);
        report.row("memory, bits an item", contest.both(bits), None);
    }
}

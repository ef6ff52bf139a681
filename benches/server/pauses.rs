//! The longest single command during growth, deletion and freeing, from the server's slow log.

use redis::Value;

use crate::harness::Talk;
use crate::load::{Contest, Load, Side};
use crate::report::Report;

/// In microseconds. The slow log also sees the scheduler's pauses, so small figures are noise.
fn longest(side: &mut Side, lines: impl Iterator<Item = String>) -> f64 {
    for setup in [
        "CONFIG SET slowlog-log-slower-than 10",
        "CONFIG SET slowlog-max-len 1000000",
        "SLOWLOG RESET",
    ] {
        side.control.check(setup, "OK");
    }
    side.run(Load::of_lines(lines));
    let entries: Vec<Vec<Value>> = side.control.ask("SLOWLOG GET 1000000");
    let ours =
        entries.iter().filter(|entry| !crate::harness::render(&entry[3]).starts_with("[INFO"));
    ours.map(|entry| if let Value::Int(micros) = entry[2] { micros as f64 } else { 0.0 })
        .fold(0.0, f64::max)
}

pub fn run(contest: &mut Contest, full: bool, report: &mut Report) {
    if !contest.has_redisbloom {
        return println!("\nSkipping pauses: they are compared with RedisBloom's");
    }
    let items: u64 = if full { 10_000_000 } else { 2_000_000 };
    report.section(&format!("Pauses with {}M items", items / 1_000_000), "longest command, µs");
    contest.peer.control.check("CF.RESERVE cf 1024 EXPANSION 2", "OK");
    for (label, command) in [
        ("BF.ADD, growing", "BF.ADD bf"),
        ("CF.ADD, growing", "CF.ADD cf"),
        ("CF.DEL, emptying", "CF.DEL cf"),
    ] {
        report.row(
            label,
            contest.both(|side| longest(side, (0..items).map(|item| format!("{command} {item}")))),
            None,
        );
    }
    for command in ["UNLINK", "DEL"] {
        let free = |side: &mut Side| {
            // These adds touch nearly every page, so that there is something to give back.
            let adds = (0..200_000).map(|item| format!("BF.ADD big {item}"));
            side.run(Load::of_lines(
                ["BF.RESERVE big 0.01 100000000".into()].into_iter().chain(adds),
            ));
            longest(side, [format!("{command} big")].into_iter())
        };
        report.row(&format!("{command} of a filter for 100M"), contest.both(free), None);
    }
}

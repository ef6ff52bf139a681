//! The longest single command during growth, deletion and freeing, from the server's slow log.

use std::collections::HashMap;

use redis::Value;

use crate::contest::Contest;
use crate::costs::{Costs, once};
use crate::load::Load;
use crate::report::Table;
use crate::side::{Side, Store};
use testkit::{Talk, render};

/// The microseconds of each slow command.
type SlowLog = HashMap<String, i64>;

fn slow_log(side: &mut Side, lines: impl IntoIterator<Item = String>) -> SlowLog {
    for setup in [
        "CONFIG SET slowlog-log-slower-than 10",
        "CONFIG SET slowlog-max-len 1000000",
        "SLOWLOG RESET",
    ] {
        side.control.check(setup, "OK");
    }
    side.run(Load::of_lines(lines));
    let entries: Vec<Vec<Value>> = side.control.ask("SLOWLOG GET 1000000");
    let commands = entries.iter().map(|entry| (render(&entry[3]), render(&entry[2])));
    let timed = commands
        .filter(|(command, _)| !["[INFO", "[SLOWLOG"].iter().any(|own| command.starts_with(own)));
    timed.map(|(command, micros)| (command, micros.parse().expect("a number"))).collect()
}

/// The slow log also sees the scheduler's pauses. Those do not hit the same command twice, so each
/// command counts with the shorter of its times in two identical runs.
fn longest(first: &SlowLog, second: &SlowLog) -> f64 {
    let in_both =
        first.iter().filter_map(|(command, micros)| Some(*micros.min(second.get(command)?)));
    in_both.max().unwrap_or(10) as f64
}

fn scenario(side: &mut Side, setup: [&str; 2], items: u64) -> [SlowLog; 5] {
    side.control.check("FLUSHALL SYNC", "OK");
    setup.into_iter().for_each(|command| side.control.check(command, "OK"));
    let [bloom_adds, cuckoo_adds, deletes] = ["BF.ADD bf", "CF.ADD cf", "CF.DEL cf"]
        .map(|command| slow_log(side, (0..items).map(|item| format!("{command} {item}"))));
    let [unlink, del] = ["UNLINK", "DEL"].map(|command| {
        side.control.check("BF.RESERVE big 0.01 100000000", "OK");
        // These adds touch nearly every page, so that there is something to give back.
        side.run(Load::of_lines((0..200_000).map(|item| format!("BF.ADD big {item}"))));
        slow_log(side, [format!("{command} big")])
    });
    [bloom_adds, cuckoo_adds, deletes, unlink, del]
}

pub fn run(contest: &mut Contest, items: u64, table: &mut Table) {
    if contest.peer.store == Store::Sets {
        return eprintln!("Skipping pauses: they are compared with RedisBloom's");
    }
    table.columns = contest.columns();
    let [ours, theirs] = [
        (&mut contest.ours, ["BF.RESERVE bf 0.01 100 SEED 1", "CF.RESERVE cf 256 SEED 1"]),
        (&mut contest.peer, ["BF.RESERVE bf 0.01 100", "CF.RESERVE cf 1024 EXPANSION 2"]),
    ]
    .map(|(side, setup)| [(); 2].map(|()| scenario(side, setup, items)));
    let labels = [
        "BF.ADD, growing",
        "CF.ADD, growing",
        "CF.DEL, emptying",
        "UNLINK of a filter for 100M",
        "DEL of a filter for 100M",
    ];
    for (step, label) in labels.into_iter().enumerate() {
        let [ours, peer] =
            [&ours, &theirs].map(|[first, second]| longest(&first[step], &second[step]));
        table.row(label, || once(Costs { ours, peer, baseline: None, floor: None }));
    }
}

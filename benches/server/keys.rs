//! Commands whose cost is per key: creating, describing, dumping, saving and loading small filters.

use ironbloom::filter::Family;

use crate::contest::Contest;
use crate::costs::{in_rounds, once, once_a_run};
use crate::load::Load;
use crate::report::Table;
use crate::side::{Side, Store};
use crate::throughput::save_and_load;
use testkit::Talk;

const KEYS: u64 = 10_000;

pub fn run(contest: &mut Contest, family: Family, table: &mut Table) {
    if contest.peer.store == Store::Sets {
        return eprintln!("Skipping small keys: sets have no such commands");
    }
    table.columns = contest.columns();
    let prefix = family.pick("BF", "CF");
    let for_each_key = |side: &mut Side, command: &str, args: &str| {
        let lines = (0..KEYS).map(|key| format!("{prefix}.{command} k{key}{args}"));
        side.run(Load::of_lines(lines)) / KEYS as f64
    };
    let create = |side: &mut Side, command: &str, args: &str| {
        side.control.check("FLUSHALL SYNC", "OK");
        for_each_key(side, command, args)
    };
    let reserve = family.pick(" 0.01 1000", " 1000");
    for (command, args) in [("RESERVE", reserve), ("INSERT", " ITEMS a b c d e"), ("ADD", " a")] {
        table.row(&format!("create by {command}"), || {
            in_rounds(|_| contest.each(|side| create(side, command, args)))
        });
    }

    contest.each(|side| create(side, "ADD", " a"));
    for command in ["INFO", "DEBUG", family.pick("CARD", "COMPACT")] {
        table.row(command, || in_rounds(|_| contest.each(|side| for_each_key(side, command, ""))));
    }
    save_and_load(contest, KEYS, table);
    table.row("memory, bytes", || {
        once(contest.each(|side| side.control.info("used_memory_dataset")).per(KEYS as f64))
    });

    table.row("SCANDUMP and LOADCHUNK of 10M, µs", || {
        let setup = [format!("{prefix}.RESERVE big{reserve}0000"), format!("{prefix}.ADD big a")];
        contest.each(|side| side.run(Load::of_lines(setup.clone())));
        once_a_run(|| contest.each(|side| copy_in_chunks(side, prefix, "big") / 1e3))
    });
}

/// The cost of copying `key` to the key `copy`.
pub fn copy_in_chunks(side: &mut Side, prefix: &str, key: &str) -> f64 {
    side.control.run("DEL copy");
    side.time(|side| {
        let mut cursor = 0;
        while let (next @ 1.., Some(data)) =
            side.control.ask::<(u64, Option<Vec<u8>>)>(&format!("{prefix}.SCANDUMP {key} {cursor}"))
        {
            let load = redis::cmd(&format!("{prefix}.LOADCHUNK"))
                .arg("copy")
                .arg(next)
                .arg(data)
                .exec(&mut side.control);
            load.expect("the chunk loads");
            cursor = next;
        }
    })
}

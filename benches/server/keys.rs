//! Commands whose cost is per key: creating, describing, dumping, saving and loading small filters.

use ironbloom::filter::Family;

use crate::harness::Talk;
use crate::load::{Contest, Load, Side, typical};
use crate::report::Report;
use crate::throughput::save_and_load;

const KEYS: u64 = 20_000;

pub fn run(contest: &mut Contest, report: &mut Report) {
    if !contest.has_redisbloom {
        return println!("\nSkipping small keys: sets have no such commands");
    }
    for family in [Family::Bloom, Family::Cuckoo] {
        let prefix = family.pick("BF", "CF");
        report.section(&format!("{prefix} small keys"), "ns a key");
        let for_each_key = |side: &mut Side, command: &str, args: &str| {
            side.run(Load::of_lines(
                (0..KEYS).map(|key| format!("{prefix}.{command} k{key}{args}")),
            )) / KEYS as f64
        };
        let reserve = family.pick(" 0.01 1000", " 1000");
        for (command, args) in [("RESERVE", reserve), ("INSERT", " ITEMS a b c d e"), ("ADD", " a")]
        {
            let create = |side: &mut Side| {
                side.control.check("FLUSHALL SYNC", "OK");
                for_each_key(side, command, args)
            };
            report.row(
                &format!("create by {command}"),
                typical(30, |_| contest.both(create)),
                None,
            );
        }
        let family_only = family.pick("CARD", "COMPACT");
        for (command, args) in [("INFO", ""), ("DEBUG", ""), (family_only, "")] {
            report.row(
                command,
                typical(30, |_| contest.both(|side| for_each_key(side, command, args))),
                None,
            );
        }
        save_and_load(contest, KEYS, report);

        contest.both(|side| {
            side.run(Load::of_lines([
                format!("{prefix}.RESERVE big{reserve}0000"),
                format!("{prefix}.ADD big a"),
            ]))
        });
        report.row(
            "SCANDUMP and LOADCHUNK of 10M, µs",
            typical(5, |_| contest.both(|side| copy_in_chunks(side, prefix) / 1e3)),
            None,
        );
    }
}

fn copy_in_chunks(side: &mut Side, prefix: &str) -> f64 {
    side.control.run("DEL copy");
    side.time(|side| {
        let mut cursor = 0;
        while let (next @ 1.., Some(data)) =
            side.control.ask::<(u64, Option<Vec<u8>>)>(&format!("{prefix}.SCANDUMP big {cursor}"))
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

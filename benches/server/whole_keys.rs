//! Commands whose cost is per key, on a range and on a plain Bloom filter of the same ids.

use crate::contest::Contest;
use crate::costs::once_a_run;
use crate::keys::copy_in_chunks;
use crate::load::Load;
use crate::report::Table;
use crate::scene::Scene;
use testkit::Talk;

pub fn run(scene: &Scene, table: &mut Table) {
    let contest = &mut Contest::with_plain_filter();
    table.columns = ["With `RANGE`", "Without"];
    for side in contest.sides() {
        scene.prepare(side);
        scene.fill_in_bulk(side);
    }
    // A label, what comes before the clock starts, the command, and how often it is sent.
    let rows = [
        ("CARD", "PING", "BF.CARD k0", 5000),
        ("INFO", "PING", "BF.INFO k0", 5000),
        ("DEBUG", "PING", "BF.DEBUG k0", 5000),
        ("STATS", "PING", "BF.STATS k0", 5000),
        ("COPY", "DEL copy", "COPY k0 copy", 1),
        ("MERGE", "DEL copy", "BF.MERGE copy k0 k0", 1),
        ("CLEAR", "COPY k0 copy REPLACE", "BF.CLEAR copy", 1),
    ];
    for (label, setup, command, times) in rows {
        table.row(label, || {
            once_a_run(|| {
                let nanos = contest.each(|side| {
                    side.control.run(setup);
                    side.run(Load::of_lines(vec![command.to_string(); times]))
                });
                nanos.per(times as f64 * 1e3)
            })
        });
    }
    table.row("SCANDUMP and LOADCHUNK", || {
        once_a_run(|| contest.each(|side| copy_in_chunks(side, "BF", "k0")).per(1e3))
    });
    table.row("RESERVE", || {
        once_a_run(|| {
            let nanos = contest.each(|side| {
                side.control.run("DEL copy");
                let size = scene.capacity_and_range(side);
                side.run(Load::of_lines([format!("BF.RESERVE copy 0.01 {size}")]))
            });
            nanos.per(1e3)
        })
    });
}

//! Cluster, and sets that are spread over several keys.

use rustix::process::Signal;

use crate::backup::assert_saves_while_busy;
use crate::monitoring::listed;
use crate::tool::{GATE, Tool, family_option, lines, stat};
use testkit::cluster::Cluster;
use testkit::{Family, Server, Talk, item};

const SHARDS: u32 = 16;

/// The recipe of the manual, as an application follows it.
fn assert_spread(con: &mut impl Talk, family: Family, name: &str, items: u64) {
    for shard in 0..SHARDS {
        let belongs = |&number: &u64| crc32fast::hash(item(number).as_bytes()) % SHARDS == shard;
        let key = format!("{name}:{shard}");
        con.assert_holds(family, &key, (0..items).filter(belongs));
        assert_eq!(
            stat(con, family, &key, "items"),
            (0..items).filter(belongs).count().to_string()
        );
        assert_eq!(stat(con, family, &key, "layers"), "1");
    }
}

#[test]
fn every_command_works_on_shards_in_a_cluster() {
    let cluster = Cluster::start();
    let (tool, mut con) = (Tool::on(&cluster.nodes[0]), cluster.connect());
    tool.write("ids", lines(0..30_000));
    for family in Family::ALL {
        let options = format!("--shards {SHARDS} --error-rate 1e-11 {}", family_option(family));
        tool.run(&format!("load {family}set ids {options}")).succeeds("loaded 30000 items");
        assert_spread(&mut con, family, &format!("{family}set"), 30_000);

        let keeper = tool.start(&format!("keep {family} --command 'cat ids' {options}"));
        keeper.wait_for(": the guard is on");
        assert_spread(&mut con, family, &family.to_string(), 30_000);
        let check = tool.pipe(lines(0..30_001), &format!("check {family} --shards {SHARDS}"));
        assert_eq!(check.exits(3, "1 of 30001"), lines(30_000..30_001));

        tool.run(&format!("save {family} backup --shards {SHARDS}")).succeeds("");
        assert!(tool.read("backup.15").starts_with(b"IRONBLM1"));
        tool.run(&format!("restore {family}copy backup --shards {SHARDS}")).succeeds("");
        assert_spread(&mut con, family, &format!("{family}copy"), 30_000);
    }
    assert_eq!(listed(&tool, "").len(), 6 * SHARDS as usize);
    let page = tool.run(&format!("metrics BF --shards {SHARDS}")).succeeds("");
    assert_eq!(page.matches("\nironbloom_filters{node=").count(), 3);
    assert!(page.contains("ironbloom_filter_guard_on{key=\"BF:15\"} 1"), "{page}");

    // No hash tag can put another key in the slot of this one.
    con.check(&Family::Cuckoo.reserve("odd}key", 3_000_000), "OK");
    con.add_all(Family::Cuckoo, "odd}key", 0..10_000);
    assert_saves_while_busy(&tool, || cluster.connect(), "odd}key");
    assert_eq!(listed(&tool, "odd*").len(), 2);
}

#[test]
fn a_command_follows_a_slot_that_has_moved() {
    let cluster = Cluster::start();
    let tool = Tool::on(&cluster.nodes[0]);
    tool.write("ids", lines(0..50_000));
    tool.run("load key ids").succeeds("");
    let source = format!("echo started >&2; {GATE}; cat ids");
    let check = tool.start(&format!("check key --command '{source}'"));
    check.wait_for("started");
    cluster.migrate_slot("key", || ());
    tool.write("open", "");
    check.finish().succeeds("0 of 50000 items are absent");
}

#[test]
fn shards_are_judged_and_aborted_together() {
    let server = Server::start();
    let (tool, mut con) = (Tool::on(&server), server.connect());
    // Most shards of so small a set are empty, and they guard all the same.
    tool.pipe("a\nb\n", "rebuild few --shards 8").succeeds("from 2 items");
    assert_eq!(con.info::<u32>("bf_guards_on"), 8);
    tool.pipe(lines(0..1000), "rebuild key --shards 8").succeeds("");

    let before = con.digest();
    tool.pipe(lines(0..200), "rebuild key --shards 8").fails("the source has 200 items");
    let rebuild =
        tool.start(&format!("rebuild key --shards 8 --command 'echo started >&2; {GATE}'"));
    rebuild.wait_for("started");
    assert_eq!(con.info::<u32>("bf_rebuilds_running"), 8);
    rebuild.signal(Signal::INT).exits(130, "");
    assert_eq!(con.digest(), before);

    con.ask::<String>("BF.REBUILD key:5 BEGIN");
    tool.pipe(lines(0..1000), "rebuild key --shards 8").fails("already in progress");
    assert_eq!(con.info::<u32>("bf_rebuilds_running"), 1);
    tool.pipe("a", "check key --shards 9").fails("there is no filter key:8");
}

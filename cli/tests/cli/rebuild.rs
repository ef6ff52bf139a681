//! `rebuild`, from files and commands.

use rustix::process::{Pid, Signal, test_kill_process};

use crate::tool::{GATE, Tool, family_option, lines, stat, wait_for_stat};
use testkit::{Family, Server, Talk, wait_until};

/// A server whose Bloom filter `key` guards the items from 0 to 1000.
fn guarded() -> (Server, Tool) {
    let server = Server::start();
    let tool = Tool::on(&server);
    tool.pipe(lines(0..1000), "rebuild key --frozen --error-rate 1e-9").succeeds("its guard is on");
    (server, tool)
}

#[track_caller]
fn assert_untouched(server: &Server) {
    let mut con = server.connect();
    con.check("BF.GUARD key item:0 item:999 item:1000", "[1, 1, 0]");
    assert_eq!(stat(&mut con, Family::Bloom, "key", "rebuild"), "none");
}

#[test]
fn a_first_rebuild_ends_as_one_layer_that_guards() {
    let server = Server::start();
    let (tool, mut con) = (Tool::on(&server), server.connect());
    tool.write("ids", lines(0..100_000));
    let sources = [
        "ids --frozen",
        "- --frozen",
        "--command 'cat ids' --fence true",
        "ids --frozen --capacity 10",
        "new --fence 'cp ids new'",
    ];
    for family in Family::ALL {
        for source in sources {
            con.check("FLUSHALL", "OK");
            let line = format!("rebuild key {source} --error-rate 1e-9 {}", family_option(family));
            tool.pipe(lines(0..100_000), &line).succeeds("rebuilt key from 100000 items");
            con.assert_holds(family, "key", 0..100_000);
            con.check(&format!("{family}.GUARD key item:7 other"), "[1, 0]");
            assert_eq!(stat(&mut con, family, "key", "layers"), "1", "{family} from {source}");
        }
    }
}

#[test]
fn a_filter_that_may_not_grow_is_rebuilt_large_enough() {
    let server = Server::start();
    let (tool, mut con) = (Tool::on(&server), server.connect());
    tool.write("ids", lines(0..100_000));
    for family in Family::ALL {
        con.check(&(family.reserve(&family.to_string(), 1000) + " EXPANSION 0"), "OK");
        tool.run(&format!("rebuild {family} --fence true --command 'cat ids'"))
            .succeeds("its guard is on");
        con.assert_holds(family, &family.to_string(), 0..100_000);
    }
    tool.pipe("a", "rebuild tiny --frozen --family cuckoo --capacity 1")
        .succeeds("its guard is on");
}

#[test]
fn a_rebuild_drops_old_items_and_keeps_the_settings() {
    let (server, tool) = guarded();
    let mut con = server.connect();
    tool.pipe(lines(0..1000), "rebuild key --frozen --capacity 50000").succeeds("");
    assert_eq!(stat(&mut con, Family::Bloom, "key", "capacity"), "50000");
    tool.pipe(lines(500..1500), "rebuild key --frozen").succeeds("the first item is 'item:500'");
    con.check("BF.GUARD key item:0 item:1499", "[0, 1]");
    assert_eq!(stat(&mut con, Family::Bloom, "key", "capacity"), "1100");
    assert_eq!(stat(&mut con, Family::Bloom, "key", "error_rate").parse(), Ok(1e-9));

    con.check("BF.RESERVE reserved 0.01 70000", "OK");
    tool.pipe(lines(0..1000), "rebuild reserved --frozen").succeeds("");
    assert_eq!(stat(&mut con, Family::Bloom, "reserved", "capacity"), "70000");
}

#[test]
fn repeated_items_do_not_make_a_rebuild_start_again() {
    let (_server, tool) = guarded();
    tool.write("ids", lines(0..1000).repeat(200));
    let outcome = tool.run("rebuild key --fence true --command 'echo >>runs; cat ids'");
    outcome.succeeds("from 200000 items");
    assert_eq!(tool.read("runs"), b"\n");
}

#[test]
fn any_failure_leaves_the_old_guard() {
    let (server, tool) = guarded();
    tool.write("ids", lines(1000..1400));
    for (source, cause) in [
        ("--command 'cat ids; exit 9' --fence true", "--command failed with exit status: 9"),
        ("--command 'cat ids; echo \" x\"' --fence true", "line 401"),
        ("--command 'cat ids' --fence false", "--fence failed"),
        (&format!("--command 'cat ids' --timeout 1s --fence '{GATE}'"), "see --timeout"),
        ("--command true --frozen", "the source is empty; if that is right, pass --force"),
        ("--command 'head -9 ids' --frozen", "the source has 9 items, and had 1000"),
        ("- --fence true", "give its command to --command"),
    ] {
        tool.run(&format!("rebuild key {source}")).fails(cause);
        assert_untouched(&server);
    }
    tool.run("rebuild key --frozen --command true --force").succeeds("from 0 items");
    server.connect().check("BF.GUARD key item:0", "[0]");
}

#[test]
fn an_empty_source_is_refused_however_much_the_application_adds() {
    let (server, tool) = guarded();
    let rebuild = tool.start(&format!("rebuild key --fence true --command '{GATE}'"));
    wait_for_stat(&server, Family::Bloom, "key", "rebuild", "running");
    server.connect().add_all(Family::Bloom, "key", 2000..2500);
    tool.write("open", "");
    rebuild.finish().fails("the source is empty");
    assert_untouched(&server);
}

#[test]
fn a_signal_aborts_the_rebuild_and_ends_the_command() {
    let (server, tool) = guarded();
    for signal in [Signal::INT, Signal::TERM, Signal::HUP] {
        let source = format!("echo new; echo $$ >pid; echo started >&2; {GATE}");
        let rebuild = tool.start(&format!("rebuild key --fence true --command '{source}'"));
        rebuild.wait_for("started");
        rebuild.signal(signal).exits(130, "interrupted");
        assert_untouched(&server);
        let pid: i32 = String::from_utf8(tool.read("pid")).unwrap().trim().parse().unwrap();
        // An orphan stays a zombie where nothing reaps it, as in a container.
        let is_zombie = || {
            std::fs::read_to_string(format!("/proc/{pid}/stat"))
                .is_ok_and(|stat| stat.contains(") Z"))
        };
        let pid = Pid::from_raw(pid).expect("it is positive");
        wait_until("the command ends", || test_kill_process(pid).is_err() || is_zombie());
    }
}

#[test]
fn the_fence_runs_after_begin_and_before_the_source_and_keeps_the_lease() {
    let (server, tool) = guarded();
    tool.write("ids", lines(0..1000));
    let line = format!("rebuild key --lease 4s --fence '{GATE}' --command 'cat ids'");
    let rebuild = tool.start(&line);
    wait_until("the first lease has run out", || {
        stat(&mut server.connect(), Family::Bloom, "key", "rebuild_age").parse().unwrap_or(0) > 5
    });
    tool.run("rebuild key --frozen ids").fails("already in progress");
    server.connect().check("BF.ADD key added", "1");
    tool.write("ids", lines(0..1000) + "committed\n");
    tool.write("open", "");
    rebuild.finish().succeeds("from 1001 items");
    server.connect().check("BF.GUARD key added committed other", "[1, 1, 0]");
}

#[test]
fn a_rebuild_that_the_server_dropped_fails_without_ending_its_successor() {
    let (server, tool) = guarded();
    let mut con = server.connect();
    let rebuild = tool.start(&format!("rebuild key --fence true --command '{GATE}'"));
    wait_for_stat(&server, Family::Bloom, "key", "rebuild", "running");
    let mut takeover = redis::pipe();
    takeover.atomic().del("key").cmd("BF.REBUILD").arg(("key", "BEGIN"));
    takeover.exec(&mut con).expect("the transaction succeeds");
    rebuild.finish().fails("stale token");
    assert_eq!(stat(&mut con, Family::Bloom, "key", "rebuild"), "running");
}

#[test]
fn a_source_that_may_be_older_than_the_adds_is_refused() {
    let (server, tool) = guarded();
    tool.write("ids", lines(0..1000));
    for line in ["rebuild key ids", "rebuild key", "keep key ids", "keep key --command 'cat ids'"] {
        tool.run(line).exits(2, "wait for those with --fence, or pass --frozen");
    }
    tool.run("rebuild key --database mysql://me@127.0.0.1/db --table t --column id")
        .exits(2, "only `keep` follows");
    assert_untouched(&server);
}

#[test]
fn rows_that_nobody_added_keep_the_guard_off_until_a_rebuild_finds_none() {
    let (server, tool) = guarded();
    let (mut con, line) = (server.connect(), "rebuild key ids --fence true");
    // Another source built the filter, so its lacking rows is no evidence.
    tool.write("ids", lines(0..2000));
    tool.run(line).succeeds("its guard is on");

    tool.write("ids", lines(0..5000));
    tool.run(line).exits(3, "the guard lacked 3000 rows, such as 'item:2000', 'item:2001'");
    assert_eq!(stat(&mut con, Family::Bloom, "key", "guard_reason"), "missed-rows");
    con.check("BF.GUARD key other", "[1]");
    tool.run(line).succeeds("its guard is on");

    // Neither is a filter that may have lost adds.
    con.check("BF.DISTRUST", "OK");
    tool.write("ids", lines(0..6000));
    tool.run(line).succeeds("its guard is on");
    con.check("BF.GUARD key item:5999 other", "[1, 0]");
}

#[test]
fn a_table_with_turnover_is_sized_and_judged_by_its_rows() {
    let server = Server::start();
    let (tool, mut con) = (Tool::on(&server), server.connect());
    for turn in 0..6u64 {
        let rows = turn * 50_000..turn * 50_000 + 10_000;
        con.add_all(Family::Bloom, "key", rows.start.saturating_sub(40_000)..rows.end);
        tool.write("ids", lines(rows));
        tool.run("rebuild key ids --fence true").succeeds("from 10000 items, and its guard is on");
        let capacity: u64 = stat(&mut con, Family::Bloom, "key", "capacity").parse().unwrap();
        assert!(capacity <= 25_000, "{capacity} in turn {turn}");
    }
}

#[test]
fn serial_ids_take_a_bit_and_a_half_and_others_twelve_and_a_half() {
    const IDS: i64 = 400_000;
    let server = Server::start();
    let (tool, mut con) = (Tool::on(&server), server.connect());
    let mut bits_a_row = |ids: Vec<i64>, source: &str| {
        con.check("FLUSHALL", "OK");
        tool.write("ids", ids.iter().map(|id| format!("{id}\n")).collect::<String>());
        tool.run(&format!("rebuild key ids {source}")).succeeds("its guard is on");
        let bytes: f64 = stat(&mut con, Family::Bloom, "key", "bytes").parse().unwrap();
        tool.run("check key ids").succeeds("0 of");
        bytes * 8.0 / ids.len() as f64
    };
    let is_deleted = |id: &i64| id % 20 < 3;
    let serial =
        || (1..=IDS).filter(|id| !is_deleted(id)).chain([-1, 1 << 62, 99_999_999]).collect();
    for source in ["--frozen", "--fence true"] {
        let sparse = bits_a_row((1..=IDS).map(|id| id * 1009).collect(), source);
        assert!(sparse <= 12.5, "{sparse} bits with {source}");
        let dense = bits_a_row(serial(), source);
        assert!(dense <= 1.5, "{dense} bits with {source}");
        let absent = (1..=IDS).filter(is_deleted).chain(-9999..-1).chain(1 << 40..(1 << 40) + 9999);
        let absent: String = absent.map(|id| format!("{id}\n")).collect();
        assert_eq!(tool.pipe(absent, "check key --present").succeeds(""), "");
    }
}

//! `rebuild`, from files and commands.

use rustix::process::{Pid, Signal, test_kill_process};

use crate::tool::{GATE, Tool, family_option, lines, stat, wait_for_stat};
use testkit::{Family, Server, Talk, wait_until};

/// A server whose Bloom filter `key` guards the items from 0 to 1000.
fn guarded() -> (Server, Tool) {
    let server = Server::start();
    let tool = Tool::on(&server);
    tool.pipe(lines(0..1000), "rebuild key --error-rate 1e-9").succeeds("its guard is on");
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
    let sources =
        ["ids", "-", "--command 'cat ids'", "ids --capacity 10", "new --fence 'cp ids new'"];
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
        tool.run(&format!("rebuild {family} --command 'cat ids'")).succeeds("its guard is on");
        con.assert_holds(family, &family.to_string(), 0..100_000);
    }
    tool.pipe("a", "rebuild tiny --family cuckoo --capacity 1").succeeds("its guard is on");
}

#[test]
fn a_rebuild_drops_old_items_and_keeps_the_settings() {
    let (server, tool) = guarded();
    let mut con = server.connect();
    tool.pipe(lines(0..1000), "rebuild key --capacity 50000").succeeds("");
    tool.pipe(lines(500..1500), "rebuild key").succeeds("without --fence");
    con.check("BF.GUARD key item:0 item:1499", "[0, 1]");
    assert_eq!(stat(&mut con, Family::Bloom, "key", "capacity"), "50000");
    assert_eq!(stat(&mut con, Family::Bloom, "key", "error_rate").parse(), Ok(1e-9));
}

#[test]
fn repeated_items_do_not_make_a_rebuild_start_again() {
    let (_server, tool) = guarded();
    tool.write("ids", lines(0..1000).repeat(200));
    let outcome = tool.run("rebuild key --command 'echo >>runs; cat ids'");
    outcome.succeeds("from 200000 items");
    assert_eq!(tool.read("runs"), b"\n");
}

#[test]
fn any_failure_leaves_the_old_guard() {
    let (server, tool) = guarded();
    tool.write("ids", lines(1000..1400));
    for (source, cause) in [
        ("--command 'cat ids; exit 9'", "--command failed with exit status: 9"),
        ("--command 'cat ids; echo \" x\"'", "line 401"),
        ("--command 'cat ids' --fence false", "--fence failed"),
        (&format!("--command 'cat ids' --timeout 1s --fence '{GATE}'"), "see --timeout"),
        ("--command true", "the source is empty; if that is right, pass --force"),
        ("--command 'head -9 ids'", "the source has 9 items, and the filter holds 1000"),
        ("- --fence true", "give its command to --command"),
    ] {
        tool.run(&format!("rebuild key {source}")).fails(cause);
        assert_untouched(&server);
    }
    tool.run("rebuild key --command true --force").succeeds("from 0 items");
    server.connect().check("BF.GUARD key item:0", "[0]");
}

#[test]
fn an_empty_source_is_refused_however_much_the_application_adds() {
    let (server, tool) = guarded();
    let rebuild = tool.start(&format!("rebuild key --command '{GATE}'"));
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
        let rebuild = tool.start(&format!("rebuild key --command '{source}'"));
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
    tool.run("rebuild key ids").fails("already in progress");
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
    let rebuild = tool.start(&format!("rebuild key --command '{GATE}'"));
    wait_for_stat(&server, Family::Bloom, "key", "rebuild", "running");
    let mut takeover = redis::pipe();
    takeover.atomic().del("key").cmd("BF.REBUILD").arg(("key", "BEGIN"));
    takeover.exec(&mut con).expect("the transaction succeeds");
    rebuild.finish().fails("stale token");
    assert_eq!(stat(&mut con, Family::Bloom, "key", "rebuild"), "running");
}

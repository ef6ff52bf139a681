//! `load` and `check`.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::process::Command;

use crate::tool::{GATE, Tool, family_option, lines, stat};
use testkit::{Family, Server, Talk, skip, wait_until};

#[test]
fn a_new_filter_is_sized_for_its_source_of_any_kind() {
    let server = Server::start();
    let (tool, mut con) = (Tool::on(&server), server.connect());
    tool.write("ids.txt", lines(0..100_000));
    for family in Family::ALL {
        let load = |key: &str| format!("load {family}{key} {}", family_option(family));
        tool.run(&(load("file") + " ids.txt")).succeeds("loaded 100000 items");
        tool.run(&(load("command") + " --command 'cat ids.txt'")).succeeds("loaded 100000 items");
        tool.pipe(lines(0..100_000), &load("stdin")).succeeds("loaded 100000 items");
        tool.pipe(lines(0..100_000), &(load("pipe") + " /dev/stdin")).succeeds("loaded 100000");
        for key in ["file", "command", "stdin", "pipe"].map(|key| format!("{family}{key}")) {
            con.assert_holds(family, &key, 0..100_000);
            assert_eq!(stat(&mut con, family, &key, "layers"), "1");
        }
    }
}

#[test]
fn an_existing_filter_keeps_its_family_settings_and_items() {
    let server = Server::start();
    let (tool, mut con) = (Tool::on(&server), server.connect());
    con.add_all(Family::Cuckoo, "carts", 0..10);
    tool.pipe(lines(10..20), "load carts --capacity 5000").succeeds("keeps its size");
    con.assert_holds(Family::Cuckoo, "carts", 0..20);
    tool.pipe("a", "load carts --family bloom").fails("carts is a cuckoo filter, not a bloom");
    con.check("CF.CARD carts", "20");

    tool.pipe("a", "load chosen --capacity 5000 --error-rate 0.001").succeeds("1 of them new");
    assert_eq!(stat(&mut con, Family::Bloom, "chosen", "capacity"), "5000");
    assert_eq!(stat(&mut con, Family::Bloom, "chosen", "error_rate"), "0.001");
}

#[test]
fn a_source_that_fails_at_its_end_changes_nothing() {
    let server = Server::start();
    let tool = Tool::on(&server);
    let spoiled = lines(0..100_000) + "last \n";
    tool.write("spoiled.txt", &spoiled);
    tool.write("ids.txt", lines(0..100_000));
    tool.run("load key spoiled.txt").fails("line 100001: 'last ' starts or ends with white space");
    tool.pipe(&spoiled, "load key").fails("line 100001");
    tool.run("load key --command 'cat ids.txt; exit 7'").fails("exit status: 7");
    tool.run("load key --command '(cat ids.txt; false) | cat'").fails("--command failed");
    tool.run("load key --command 'false; cat ids.txt'").fails("--command failed");
    tool.run(&format!("load key --timeout 1s --command '{GATE}'")).fails("see --timeout");
    tool.run("load key missing.txt").fails("cannot open \"missing.txt\"");
    tool.pipe("", "load key").succeeds("loaded 0 items");
    server.connect().check("DBSIZE", "0");
}

#[test]
fn bad_arguments_and_keys_are_named() {
    let server = Server::start();
    let (tool, mut con) = (Tool::on(&server), server.connect());
    for (arguments, part) in [
        ("--error-rate 1", "between 0 and 1"),
        ("--capacity 0", "--capacity"),
        ("--shards 0", "--shards"),
        ("--column 0", "count from 1"),
        ("--encoding klingon", "gb18030"),
        ("--trim --raw", "cannot be used with"),
        ("--timeout 5", "such as 90s"),
        ("--query 'SELECT 1'", "--database"),
        ("file --command true", "cannot be used with"),
    ] {
        tool.run(&format!("load key {arguments}")).exits(2, part);
    }
    con.check("SET text value", "OK");
    tool.pipe("a", "load text").fails("text holds a string, not an ironbloom filter");
    tool.pipe("a", "check nothing").fails("there is no filter nothing");
    con.check("BF.RESERVE tiny 0.001 10 NONSCALING", "OK");
    tool.pipe(lines(0..1000), "load tiny").fails("stopped after at least 0 of 1000 items");
}

#[test]
fn check_prints_absent_or_present_items_in_order() {
    let server = Server::start();
    let tool = Tool::on(&server);
    for family in Family::ALL {
        let load = format!("load {family} --error-rate 1e-11 {}", family_option(family));
        tool.pipe(lines(0..50_000), &load).succeeds("");
        let absent = tool.pipe(lines(0..80_000), &format!("check {family}"));
        assert_eq!(absent.exits(3, "30000 of 80000 items are absent"), lines(50_000..80_000));
        let present = tool.pipe(lines(49_000..80_000), &format!("check {family} --present"));
        assert_eq!(present.succeeds(""), lines(49_000..50_000));
        let all_there = tool.pipe(lines(0..50_000), &format!("check {family} --quiet"));
        assert_eq!((all_there.succeeds(""), all_there.log), (String::new(), String::new()));
    }
}

#[test]
fn a_source_may_be_slower_than_the_servers_timeout() {
    let server = Server::builder().args("--timeout 1").start();
    let tool = Tool::on(&server);
    tool.pipe(lines(0..100), "load key").succeeds("");
    let check = tool.start(&format!("check key --command 'echo started >&2; {GATE}; echo item:1'"));
    check.wait_for("started");
    let mut con = server.connect();
    wait_until("the server closes the tool's connection", || {
        con.info::<u32>("connected_clients") == 1
    });
    tool.write("open", "");
    check.finish().succeeds("0 of 1 items are absent");
}

#[test]
fn keys_and_items_are_bytes_and_cannot_steer_a_terminal() {
    let server = Server::start();
    let tool = Tool::on(&server);
    let key = OsStr::from_bytes(b"\xff\x1b[2J\n");
    tool.write("ids", "a\n");
    tool.run_with("load --command 'cat ids' --error-rate 1e-9", key).succeeds(r"\xff\x1b[2J\x0a");
    assert_eq!(redis::cmd("BF.CARD").arg(key.as_bytes()).query(&mut server.connect()), Ok(1));

    tool.write("ids", b"\x1b]0;title\x07\nback\\slash\n\xfe\n\xe5\x95\x86\n");
    let escaped = tool.run_with("check --raw --command 'cat ids'", key).exits(3, "");
    assert_eq!(escaped, "\\x1b]0;title\\x07\nback\\\\slash\n\\xfe\n商\n");
    let exact = tool.run_with("check --raw --print0 --command 'cat ids'", key);
    assert_eq!(exact.output, b"\x1b]0;title\x07\0back\\slash\0\xfe\0\xe5\x95\x86\0");
}

#[test]
fn progress_is_a_bar_on_a_terminal_and_plain_lines_otherwise() {
    let server = Server::start();
    let tool = Tool::on(&server);
    let load = tool.start(&format!("load key --command 'seq 100000; {GATE}'"));
    load.wait_for("reading the source: ");
    tool.write("open", "");
    assert!(!load.finish().log.contains(['\r', '\x1b']));

    let line = format!("{} load key --command 'seq 100000'", env!("CARGO_BIN_EXE_ironbloom-cli"));
    let mut terminal = Command::new("script");
    terminal.args(["-qec", &line, "/dev/null"]).env("TERM", "xterm");
    let Ok(screen) = terminal.env("IRONBLOOM_URL", server.url()).output() else {
        return skip("needs `script` for a terminal");
    };
    let screen = String::from_utf8_lossy(&screen.stdout);
    assert!(screen.contains("loading key [") && screen.contains("loaded 100000"), "{screen}");
}

#[test]
#[cfg(target_os = "linux")]
fn memory_does_not_grow_with_the_input() {
    const LINES: usize = 100_000;
    let server = Server::start();
    let tool = Tool::on(&server);
    tool.pipe("a", "load key").succeeds("");
    // 100 MB pass before the command reports its parent's peak.
    let input = format!("seq -f %01000.0f {LINES}; grep VmHWM /proc/$PPID/status >peak");
    for subcommand in ["load key", "rebuild key --fence true --capacity 200000", "check key"] {
        tool.run(&format!("{subcommand} --command '{input}'")).succeeds(&format!("{LINES} items"));
        let peak = String::from_utf8(tool.read("peak")).expect("it is text");
        let kilobytes: u64 = peak.split_whitespace().nth(1).unwrap().parse().unwrap();
        assert!(kilobytes < 50_000, "`{subcommand}` took {kilobytes} kB");
    }
}

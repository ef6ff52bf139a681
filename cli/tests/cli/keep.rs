//! `keep`, with files and commands as sources. The drill takes it through failovers and crashes.

use rustix::process::Signal;
use testkit::{Family, Server, Talk, wait_until};

use crate::tool::{GATE, Running, Tool, family_option, lines, stat, wait_for_stat};

pub fn rebuilds(keeper: &Running) -> usize {
    keeper.log().matches(": rebuilt ").count()
}

/// Waits for the keeper's rebuild of this number, and until it is content with the result.
#[track_caller]
pub fn settle(keeper: &Running, count: usize) {
    wait_until("it is healthy", || {
        rebuilds(keeper) >= count && keeper.log().ends_with(": the guard is on\n")
    });
    assert_eq!(rebuilds(keeper), count);
}

#[test]
fn it_rebuilds_a_guard_that_is_off_lost_or_nearly_full() {
    for family in Family::ALL {
        let server = Server::start();
        let (tool, mut con) = (Tool::on(&server), server.connect());
        tool.write("ids", lines(0..10_000));
        tool.run(&format!("rebuild key ids --frozen --error-rate 1e-9 {}", family_option(family)))
            .succeeds("");
        let keeper = tool.start("keep key ids --fence true");
        settle(&keeper, 1);

        con.check(&format!("{family}.REBUILD key DISTRUST"), "OK");
        settle(&keeper, 2);
        keeper.wait_for("rebuilding, since the guard is off (distrusted)");
        con.check("DEL key", "1");
        settle(&keeper, 3);
        assert_eq!(stat(&mut con, family, "key", "error_rate").parse(), Ok(1e-9));

        let capacity: u64 = stat(&mut con, family, "key", "capacity").parse().unwrap();
        let nearly = capacity * 97 / 100;
        tool.write("ids", lines(0..nearly));
        // One command, so that the keeper sees all of the growth at once.
        family.add("key", 10_000..nearly).exec(&mut con).expect("the add succeeds");
        settle(&keeper, 4);
        keeper.wait_for("the filter is outgrowing its size");
        assert_eq!(con.info::<u32>("bf_growths"), 0);
        con.check(&format!("{family}.GUARD key item:{} other", nearly - 1), "[1, 0]");
        keeper.signal(Signal::TERM).succeeds("stopped");
    }
}

#[test]
fn it_rebuilds_a_range_before_its_ids_pass_its_end() {
    let server = Server::start();
    let (tool, mut con) = (Tool::on(&server), server.connect());
    let ids = |last: u64| (1..=last).map(|id| format!("{id}\n")).collect::<String>();
    tool.write("ids", ids(100_000));
    let keeper = tool.start("keep key ids --fence true");
    settle(&keeper, 1);
    assert_eq!(stat(&mut con, Family::Bloom, "key", "range_high"), "110000");
    tool.write("ids", ids(106_000));
    redis::cmd("BF.MADD").arg("key").arg(Vec::from_iter(100_001..=106_000)).exec(&mut con).unwrap();
    settle(&keeper, 2);
    assert!(stat(&mut con, Family::Bloom, "key", "range_high").parse::<u64>().unwrap() > 200_000);
}

#[test]
fn it_rebuilds_on_its_schedule_and_outlasts_a_restart() {
    let mut server = Server::start();
    let tool = Tool::on(&server);
    tool.write("ids", lines(0..100));
    let keeper = tool.start("keep key --frozen --every 1s --error-rate 1e-9 --command 'cat ids'");
    keeper.wait_for("rebuilding, since it is time");
    server.stop();
    keeper.wait_for("cannot connect to");
    tool.write("ids", lines(1..101));
    server.resume();
    let mut con = server.connect();
    wait_until("it rebuilds", || con.run("BF.GUARD key item:0 item:100") == "[0, 1]");
}

#[test]
fn a_second_keeper_waits_for_the_first_and_takes_over_when_it_is_killed() {
    let server = Server::start();
    let tool = Tool::on(&server);
    let first =
        tool.start(&format!("keep key --lease 4s --fence true --command '{GATE}; echo first'"));
    wait_for_stat(&server, Family::Bloom, "key", "rebuild", "running");
    let second = tool.start("keep key --error-rate 1e-9 --frozen --command 'echo second'");
    second.wait_for("waiting, since another rebuild is running");
    drop(first);
    tool.write("open", "");
    let mut con = server.connect();
    wait_until("it takes over", || con.run("BF.GUARD key first second") == "[0, 1]");
}

#[test]
fn the_lease_lasts_while_either_of_two_keepers_lives() {
    let server = Server::start();
    let (tool, mut con) = (Tool::on(&server), server.connect());
    tool.write("ids", lines(0..100));
    let first = tool.start("keep key ids --frozen");
    settle(&first, 1);
    assert_eq!(stat(&mut con, Family::Bloom, "key", "guard_max_lag"), "1000");
    let second = tool.start("keep key ids --frozen");
    settle(&second, 0);

    drop(first);
    let mut as_of = || stat(&mut con, Family::Bloom, "key", "guard_as_of").parse::<u64>().unwrap();
    let at_death = as_of();
    wait_until("the second renews it", || as_of() > at_death + 1500);
    assert_eq!(rebuilds(&second), 0);
    drop(second);
    wait_for_stat(&server, Family::Bloom, "key", "guard", "lagging");
    con.check("BF.GUARD key other", "[1]");
}

#[test]
fn a_keeper_with_other_settings_rebuilds_once_the_former_has_gone() {
    let server = Server::start();
    let (tool, mut con) = (Tool::on(&server), server.connect());
    let former = tool.start("keep key --frozen --max-lag 1h --command 'echo a'");
    settle(&former, 1);
    let next = tool.start("keep key --frozen --command 'echo b'");
    next.wait_for("a keeper with other settings keeps it");
    drop(former);
    wait_until("it has the new rows", || con.run("BF.GUARD key a b") == "[0, 1]");
    drop(next);
    let _last = tool.start("keep key --frozen --command 'echo b' --error-rate 0.001");
    wait_for_stat(&server, Family::Bloom, "key", "error_rate", "0.001");
}

#[test]
fn the_lease_lapses_while_rebuilds_fail_and_the_keeper_says_so() {
    let server = Server::start();
    let tool = Tool::on(&server);
    tool.write("ids", lines(0..100));
    let keeper = tool.start("keep key ids --frozen --every 1s --metrics 0");
    keeper.wait_for("the guard is on");
    assert!(keeper.get("/health").ends_with("ok\n"));

    std::fs::remove_file(tool.dir().join("ids")).unwrap();
    wait_until("it is failing", || keeper.get("/metrics").contains("keep_failing{key=\"key\"} 1"));
    wait_for_stat(&server, Family::Bloom, "key", "guard", "lagging");
    let health = keeper.get("/health");
    assert!(health.contains(" 503 ") && health.contains("key: cannot rebuild key"), "{health}");
    tool.write("ids", lines(0..100));
    wait_for_stat(&server, Family::Bloom, "key", "guard", "on");
}

#[test]
fn a_writer_that_does_not_add_keeps_the_guard_off_even_through_a_lost_key() {
    let server = Server::start();
    let (tool, mut con) = (Tool::on(&server), server.connect());
    tool.write("ids", lines(0..100));
    // Each scan finds a row that nobody has added, until the gate opens.
    let source = "[ -e open ] || echo $RANDOM-$RANDOM >>ids; cat ids";
    let keeper = tool.start(&format!(
        "keep key --fence true --every 3s --error-rate 1e-9 --metrics 0 --command '{source}'"
    ));
    keeper.wait_for("the guard lacked 1 rows, such as '");
    wait_for_stat(&server, Family::Bloom, "key", "guard_reason", "missed-rows");
    assert!(keeper.get("/metrics").contains("ironbloom_filter_guard_missed_rows{key=\"key\"} 1"));

    let before = keeper.log().matches("its guard is on").count();
    con.check("DEL key", "1");
    wait_for_stat(&server, Family::Bloom, "key", "guard_reason", "missed-rows");
    assert_eq!(keeper.log().matches("its guard is on").count(), before);
    tool.write("open", "");
    wait_for_stat(&server, Family::Bloom, "key", "guard", "on");
}

#[test]
fn a_guard_goes_off_at_the_first_missing_row_and_stays_so_if_the_scan_fails() {
    let server = Server::start();
    let tool = Tool::on(&server);
    tool.write("ids", lines(0..100_000));
    let source = format!("cat ids; if [ -e stall ]; then {GATE}; false; fi");
    let keeper = tool.start(&format!("keep key --fence true --every 3s --command '{source}'"));
    keeper.wait_for("the guard is on");
    tool.write("stall", "");
    tool.write("more", lines(200_000..200_100) + &lines(0..100_000));
    std::fs::rename(tool.dir().join("more"), tool.dir().join("ids")).unwrap();
    wait_for_stat(&server, Family::Bloom, "key", "guard", "lagging");
    tool.write("open", "");
    keeper.wait_for("the guard lacks rows, and its rebuild did not finish");
    wait_for_stat(&server, Family::Bloom, "key", "guard_reason", "distrusted");
}

#[test]
fn it_aborts_its_rebuild_when_stopped_and_refuses_a_pipe() {
    let server = Server::start();
    let tool = Tool::on(&server);
    tool.pipe("a", "keep key --frozen").fails("reads its source many times");
    let keeper = tool.start(&format!("keep key --fence true --command '{GATE}'"));
    wait_for_stat(&server, Family::Bloom, "key", "rebuild", "running");
    keeper.signal(Signal::TERM).succeeds("stopped");
    assert_eq!(stat(&mut server.connect(), Family::Bloom, "key", "rebuild"), "none");
}

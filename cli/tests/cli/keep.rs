//! `keep`. The drill takes it through failovers and crashes.

use rustix::process::Signal;

use crate::tool::{GATE, Running, Tool, family_option, lines, stat, wait_for_stat};
use testkit::{Family, Server, Talk, wait_until};

fn rebuilds(keeper: &Running) -> usize {
    keeper.log().matches("rebuilt key").count()
}

#[test]
fn it_rebuilds_a_guard_that_is_off_lost_or_outgrown() {
    for family in Family::ALL {
        let server = Server::start();
        let (tool, mut con) = (Tool::on(&server), server.connect());
        tool.write("ids", lines(0..1000));
        tool.run(&format!("rebuild key ids --error-rate 1e-9 {}", family_option(family)))
            .succeeds("");
        let keeper = tool.start("keep key ids");
        let settle = |count| {
            wait_until("it is healthy", || {
                keeper.log().matches("key: the guard is on").count() > count
            });
            assert_eq!(rebuilds(&keeper), count);
        };
        settle(0);

        con.check(&format!("{family}.REBUILD key DISTRUST"), "OK");
        settle(1);
        keeper.wait_for("rebuilding, since the guard is off (distrusted)");
        con.check("DEL key", "1");
        settle(2);
        assert_eq!(stat(&mut con, family, "key", "error_rate").parse(), Ok(1e-9));
        tool.write("ids", lines(0..20_000));
        // One command, so that the keeper sees all of the growth at once.
        family.add("key", 1000..20_000).exec(&mut con).expect("the add succeeds");
        settle(3);
        keeper.wait_for("the filter has outgrown its size");
        assert_eq!(stat(&mut con, family, "key", "layers"), "1");
        con.check(&format!("{family}.GUARD key item:19999 other"), "[1, 0]");
        keeper.signal(Signal::TERM).succeeds("stopped");
    }
}

#[test]
fn it_rebuilds_on_its_schedule_and_outlasts_a_restart() {
    let mut server = Server::start();
    let tool = Tool::on(&server);
    tool.write("ids", lines(0..100));
    // The restart may interrupt a rebuild, whose lease then has to run out.
    let keeper = tool.start("keep key --every 1s --lease 3s --error-rate 1e-9 --command 'cat ids'");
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
    let first = tool.start(&format!("keep key --lease 4s --command '{GATE}; echo first'"));
    wait_for_stat(&server, Family::Bloom, "key", "rebuild", "running");
    let second = tool.start("keep key --error-rate 1e-9 --command 'echo second'");
    second.wait_for("waiting, since another rebuild is running");
    drop(first);
    tool.write("open", "");
    second.wait_for("key: the guard is on");
    server.connect().check("BF.GUARD key first second", "[0, 1]");
}

#[test]
fn it_waits_for_a_guard_that_comes_back_by_itself() {
    let primary = Server::start();
    let (tool, replica) = (Tool::on(&primary), primary.replica());
    tool.write("ids", lines(0..100));
    let keeper = tool.start("keep key ids");
    keeper.wait_for("key: the guard is on");
    let mut follower = replica.connect();
    follower.check("CONFIG SET masterauth wrong", "OK");
    primary.connect().check("CLIENT KILL TYPE replica", "1");
    keeper.wait_for("waiting, since the guard is off for the moment (replica-lost)");
    follower.check("CONFIG SET masterauth ''", "OK");
    wait_until("it is back", || keeper.log().matches("key: the guard is on").count() == 2);
    assert_eq!(rebuilds(&keeper), 1);
}

#[test]
fn it_aborts_its_rebuild_when_stopped_and_refuses_a_pipe() {
    let server = Server::start();
    let tool = Tool::on(&server);
    tool.pipe("a", "keep key").fails("reads its source many times");
    let keeper = tool.start(&format!("keep key --command '{GATE}'"));
    wait_for_stat(&server, Family::Bloom, "key", "rebuild", "running");
    keeper.signal(Signal::TERM).succeeds("stopped");
    assert_eq!(stat(&mut server.connect(), Family::Bloom, "key", "rebuild"), "none");
}

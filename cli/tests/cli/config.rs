//! `keep --config`: many guards from one file.

use testkit::{Family, Server, Talk, wait_until};

use crate::tool::{GATE, Tool, lines, stat};

#[test]
fn a_hundred_guards_take_turns_to_scan_and_none_delays_anothers_lease() {
    let server = Server::start();
    let (tool, mut con) = (Tool::on(&server), server.connect());
    let mut config = String::from(
        "metrics = 0\nscans = 4\nfence = 'true'\nmax-lag = '3s'\n\
         [[guard]]\nkey = 'broken'\nfile = 'missing'\n\
         [[guard]]\nkey = 'slow'\ncommand = 'until [ -e never ]; do sleep 1; done'\n",
    );
    for number in 0..98 {
        config +=
            &format!("[[guard]]\nkey = 'key{number}'\ncommand = '{GATE}; echo item:{number}'\n");
    }
    tool.write("keeper.toml", config);
    let keeper = tool.start("keep --config keeper.toml");
    wait_until("the others wait", || {
        keeper.log().matches("waiting for its turn to scan").count() >= 95
    });
    wait_until("four scan", || con.info::<u32>("bf_rebuilds_running") == 4);
    tool.write("open", "");
    wait_until("all others are on", || {
        assert!(con.info::<u32>("bf_rebuilds_running") <= 4);
        con.info::<u32>("bf_guards_on") == 98
    });

    let mut as_of =
        || stat(&mut con, Family::Bloom, "key97", "guard_as_of").parse::<u64>().unwrap();
    let first = as_of();
    wait_until("leases are renewed meanwhile", || as_of() > first + 3000);
    con.check("BF.GUARD key97 item:97 item:96", "[1, 0]");
    assert_eq!(keeper.get("/metrics").matches("\nironbloom_keep_rebuilds_total{").count(), 100);
    wait_until("it is unhealthy", || keeper.get("/health").contains("broken: cannot rebuild"));
}

#[test]
fn paths_are_beside_the_file_and_shared_values_go_where_they_apply() {
    let server = Server::builder().args("--requirepass secret").start();
    let tool = Tool::at("redis://127.0.0.1:1");
    std::fs::create_dir(tool.dir().join("etc")).unwrap();
    tool.write("etc/ids", lines(0..10));
    tool.write("etc/password", "secret\r\n");
    let config = format!(
        "\u{feff}url = ['{}']\npassword-file = 'password'\ndatabase = 'postgres://me@127.0.0.1:1/db'\n\
         error-rate = 0.001\nfrozen = true\n\n[[guard]]\nkey = '-key'\nfile = 'ids'\ncapacity = 5_000",
        server.url()
    );
    tool.write("etc/keeper.toml", config.replace('\n', "\r\n"));
    tool.start("keep --config etc/keeper.toml").wait_for("-key: the guard is on");
    let mut con = testkit::connect(&server.url().replace("//", "//:secret@"));
    assert_eq!(stat(&mut con, Family::Bloom, "-key", "capacity"), "5000");
    assert_eq!(stat(&mut con, Family::Bloom, "-key", "error_rate"), "0.001");
}

#[test]
fn a_mistake_names_its_line() {
    let tool = Tool::at("redis://127.0.0.1:1");
    let guard = "[[guard]]\nkey = 'a'\nfile = 'ids'\nfrozen = true\n";
    for (config, cause) in [
        (String::new(), "line 1: there is no [[guard]]"),
        (format!("{guard}every = 6h"), "line 5: "),
        (
            format!("{guard}every = '6'"),
            "line 5: invalid value '6' for '--every <TIME>': expected a time",
        ),
        (format!("\nerror-rate = 2\n{guard}"), "line 2: invalid value '2'"),
        (format!("\nscans = 0\n{guard}"), "line 2: invalid value '0'"),
        (format!("{guard}error_rate = 0.1"), "line 5: no option is called `error_rate`"),
        (format!("{guard}force = 'yes'"), "line 5: `force` must be true or false"),
        (format!("{guard}metrics = 9187"), "line 5: `metrics` is for all guards"),
        (format!("{guard}{guard}"), "line 5: the guard of line 1 has the key a too"),
        (format!("{guard}[[guard]]\nfile = 'ids'"), "line 5: this guard has no `key`"),
        (
            format!("{guard}[[guard]]\nkey = 'b'\nfile = 'ids'"),
            "line 5: a file, pipe or command can be older",
        ),
        (format!("{guard}[[guard]]\nkey = 'b'\nquery = 'SELECT 1'"), "line 5: name the database"),
        ("[guard]\nkey = 'a'".into(), "line 1: each guard starts with [[guard]]"),
    ] {
        tool.write("keeper.toml", config);
        tool.run("keep --config keeper.toml").exits(2, cause);
    }
    tool.run("keep --config keeper.toml --every 1h").exits(2, "`every` belongs in the file");
}

//! Passwords, ACL users, TLS, Sentinel, and the module's two modes.

use crate::certificates::Certificates;
use crate::monitoring::listed;
use crate::tool::{Tool, family_option, lines};
use testkit::cluster::Cluster;
use testkit::{Backend, Family, Port, Server, Talk, backend, peer, peer_path, wait_until};

/// Every subcommand that ends by itself, on both families.
fn assert_all_works(tool: &Tool, options: &str) {
    tool.write("ids", lines(0..5000));
    for family in Family::ALL {
        let (key, family_option) = (format!("shop:{family}"), family_option(family));
        for line in [
            format!("load {key} ids {family_option}"),
            format!("rebuild {key} --frozen ids"),
            format!("save {key} backup"),
            format!("restore {key}:copy backup"),
            format!("restore {key}:copy backup --replace"),
            format!("check {key}:copy ids"),
        ] {
            tool.run(&format!("{options} {line}")).succeeds(&key);
        }
    }
    assert_eq!(listed(tool, options).len(), 4);
    let page = tool.run(&format!("metrics shop:CF {options}")).succeeds("");
    assert!(page.contains("ironbloom_filter_guard_on{key=\"shop:CF\"} 1"), "{page}");
    let guards = page.lines().filter(|line| line.starts_with("ironbloom_guards_on"));
    let guards = guards.map(|line| line.rsplit(' ').next().unwrap().parse::<u32>().unwrap());
    assert_eq!(guards.sum::<u32>(), 2);

    let keeper = tool.start(&format!("{options} keep shop:kept ids --frozen"));
    keeper.wait_for("the guard is on");
    let mut earlier = 0.0;
    wait_until("its lease is renewed", || {
        let page = tool.run(&format!("metrics shop:kept {options}")).succeeds("");
        let sample =
            page.lines().find(|line| line.starts_with("ironbloom_filter_guard_lag_seconds"));
        let lag: f64 =
            sample.and_then(|line| line.rsplit(' ').next()?.parse().ok()).expect("it has a lease");
        lag < std::mem::replace(&mut earlier, lag)
    });
}

/// Creates the user of the manual, with `more` rights, and locks the default user out.
fn restrict(server: &Server, more: &str) {
    let manual = include_str!("../../../docs/cli.md").replace("\\\n", "");
    let rule = manual.lines().find_map(|line| line.strip_prefix("redis-cli ACL SETUSER"));
    let mut con = server.connect();
    con.check(&format!("ACL SETUSER {} {more}", rule.expect("the manual has the rule")), "OK");
    con.check("CONFIG SET requirepass other", "OK");
}

#[test]
fn the_acl_user_of_the_manual_can_do_everything() {
    let server = Server::start();
    server.connect().check("BF.ADD private item", "1");
    restrict(&server, "");
    assert_all_works(&Tool::on(&server).with("IRONBLOOM_PASSWORD", "secret"), "--user keeper");

    let cluster = Cluster::start();
    cluster.nodes.iter().for_each(|node| restrict(node, "+cluster|slots +asking"));
    let tool = Tool::on(&cluster.nodes[0]).with("IRONBLOOM_PASSWORD", "secret");
    assert_all_works(&tool, "--user keeper");
}

#[test]
fn passwords_come_from_the_url_or_the_environment_and_are_never_shown() {
    let server = Server::builder().args("--requirepass right@secret").start();
    let url = |password: &str| format!("redis://:{password}@127.0.0.1:{}/3", server.port());
    Tool::at(&url("right%40secret")).pipe("a", "load key").succeeds("");
    let tool = Tool::on(&server).with("IRONBLOOM_PASSWORD", "right@secret");
    assert!(listed(&tool, "").is_empty());
    assert_eq!(listed(&tool, &format!("--url {}/3", server.url())).len(), 1);
    Tool::on(&server).run("list").fails("needs a password: set IRONBLOOM_PASSWORD");

    let (wrong, unused_port) = (url("wrong-secret"), Port::reserve());
    let database = |scheme| format!("{scheme}://me:secret@127.0.0.1:{}/db", unused_port.number);
    for line in [
        format!("list --url {wrong}"),
        format!("list --url {}", url("bad/secret")),
        format!("list --url {}", wrong.replace("redis:", "http:")),
        format!("{wrong} list"),
        format!("load key {wrong}"),
        format!("load key --timeout {wrong}"),
        format!("load key --query 1 --database {}", database("postgres")),
        format!("load key --query 1 --database {}", database("mysql")),
        format!("load key --query 1 --database {}", database("oracle")),
        format!("load key --query 1 --database {}?odd=1&password=secret", database("mysql")),
        "load key --command 'PASSWORD=secret false'".into(),
    ] {
        let outcome = tool.run(&line);
        assert!(outcome.status != Some(0) && !outcome.log.contains("secret"), "{}", outcome.log);
    }
    assert!(!Tool::at(&wrong).run("load --help").succeeds("").contains("secret"));
}

#[test]
fn tls_verifies_the_server_and_presents_a_certificate() {
    let (ours, foreign, port) = (Certificates::new(), Certificates::new(), Port::reserve());
    let files = ["ca.crt", "leaf.crt", "leaf.key"];
    let builder =
        files.into_iter().fold(Server::builder(), |all, name| all.file(name, ours.read(name)));
    let tls = "--tls-ca-cert-file ca.crt --tls-cert-file leaf.crt --tls-key-file leaf.key";
    let server = builder.args(&format!("--tls-port {} {tls}", port.number)).start();
    let tool = Tool::at(&format!("rediss://127.0.0.1:{}", port.number));
    let [authority, certificate, key] = files.map(|name| ours.path(name));
    let identity = format!("--tls-cert {certificate} --tls-key {key}");
    assert_all_works(&tool, &format!("--tls-ca {authority} {identity}"));

    tool.run(&format!("list --tls-ca {} {identity}", foreign.path("ca.crt"))).fails("certificate");
    tool.run(&format!("list --tls-ca {authority}")).fails("127.0.0.1");
    Tool::on(&server).run(&format!("list --tls-ca {authority}")).fails("need a rediss:// URL");
}

#[test]
fn sentinels_name_the_primary_and_have_a_password_of_their_own() {
    let (primary, dead) = (Server::builder().args("--requirepass data").start(), Port::reserve());
    let config = format!(
        "requirepass watch\nsentinel monitor shop 127.0.0.1 {} 1\nsentinel auth-pass shop data\n",
        primary.port()
    );
    let sentinel = Server::builder().sentinel(&config).start();
    let tool = Tool::at(&format!("redis://127.0.0.1:{} {}", dead.number, sentinel.url()))
        .with("IRONBLOOM_PASSWORD", "data")
        .with("IRONBLOOM_SENTINEL_PASSWORD", "watch");
    assert_all_works(&tool, "--sentinel shop");
    tool.run("list --sentinel other").fails("has no service other");
    let unaware = Tool::on(&sentinel).with("IRONBLOOM_PASSWORD", "watch");
    unaware.run("list").fails("is a Sentinel: name its service with --sentinel");
}

#[test]
fn a_sentinel_that_names_a_replica_is_passed_over() {
    let (stale, primary) = (Server::start(), Server::start());
    let watching = |server: &Server| {
        Server::builder()
            .sentinel(&format!("sentinel monitor shop 127.0.0.1 {} 2\n", server.port()))
            .start()
    };
    // It follows no server that exists, so that no Sentinel can learn better.
    let nowhere = Port::reserve();
    stale.connect().check(&format!("REPLICAOF 127.0.0.1 {}", nowhere.number), "OK");
    let (wrong, right) = (watching(&stale), watching(&primary));
    assert_all_works(&Tool::at(&format!("{} {}", wrong.url(), right.url())), "--sentinel shop");
    Tool::on(&wrong).run("list --sentinel shop").fails("which is a replica");
}

#[test]
fn beside_mode_is_detected_and_leaves_the_other_modules_keys_alone() {
    let other = peer_path().map(|path| format!("--loadmodule {}", path.display()));
    let builder = Server::builder().module_args("bf-beside yes");
    let is_local = backend() == Backend::Local;
    let other = other.filter(|_| is_local);
    let server = builder.args(other.as_deref().unwrap_or_default()).start();
    let (tool, mut con) = (Tool::on(&server), server.connect());
    if other.is_some() {
        con.check("BF.ADD theirs item", "1");
        tool.pipe("a", "load theirs").fails("theirs holds a MBbloom--, not an ironbloom filter");
    }
    assert_all_works(&tool, "");
    con.check("IBF.GUARD shop:BF item:1", "[1]");
    con.check("ICF.CARD shop:CF", "5000");
}

#[test]
fn a_server_without_the_module_is_named_as_such() {
    let bare = Server::builder().without_module().start();
    Tool::on(&bare).run("list").fails("has not loaded the ironbloom module");
    let Some(peer) = peer() else { return };
    let server = peer.start();
    Tool::on(&server).pipe("a", "load key").fails("another Bloom module, not ironbloom");
    server.connect().check("DBSIZE", "0");
}

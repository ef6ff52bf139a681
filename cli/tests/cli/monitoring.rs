//! `list`, `metrics` and the alert rules.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use regex_lite::Regex;
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::tool::{Tool, lines};
use testkit::{Family, Server, Talk};

/// A guard that is being rebuilt, a cuckoo filter, and a key that is no filter.
fn furnished() -> (Server, Tool) {
    let server = Server::start();
    let (tool, mut con) = (Tool::on(&server), server.connect());
    tool.pipe(lines(0..1000), "rebuild products --frozen --capacity 4000 --error-rate 1e-9")
        .succeeds("");
    con.ask::<String>("BF.REBUILD products BEGIN LEASE 77");
    con.add_all(Family::Cuckoo, "carts", 0..3);
    con.check("SET plain value", "OK");
    (server, tool)
}

pub fn listed(tool: &Tool, arguments: &str) -> Vec<Value> {
    serde_json::from_str(&tool.run(&format!("list --json {arguments}")).succeeds("")).unwrap()
}

#[test]
fn list_describes_each_filter() {
    let (server, tool) = furnished();
    let table = tool.run("list").succeeds("");
    let rows: Vec<Vec<_>> = table.lines().map(|row| row.split_whitespace().collect()).collect();
    assert_eq!(rows.len(), 3, "{table}");
    assert_eq!(rows[1][..4], ["carts", "cuckoo", "native/pages", "3"]);
    assert!(!table.contains("off") && table.contains("on, rebuilding"), "{table}");
    assert!(rows[2][rows[2].len() - 3].ends_with('s'), "no age in {table}");
    server.connect().check("BF.RESERVE window 0.01 100 WINDOW 5400", "OK");
    assert!(tool.run("list window").succeeds("").contains(" 1h30m "));
    assert!(rows[2].contains(&"25%") && rows[2].contains(&"1.0e-9"), "{table}");

    let [products] = &listed(&tool, "'prod*'")[..] else { panic!("one filter matches") };
    let expected = json!({"key": "products", "family": "bloom", "layout": "native", "items": 1000,
        "fill": 0.25, "layers": 1, "error_rate": 1e-9, "guard": true, "guard_reason": null});
    for (field, value) in expected.as_object().unwrap() {
        assert_eq!(&products[field], value, "{field}");
    }
    assert_eq!(products["rebuild"]["lease"], 77);
    assert!(listed(&tool, "nothing").is_empty());

    let mut con = server.connect();
    (0..3000).for_each(|number| con.check(&format!("BF.ADD many:{number} item"), "1"));
    let (cursor, header): (u64, Vec<u8>) = con.ask("CF.SCANDUMP carts 0");
    redis::cmd("CF.LOADCHUNK").arg(("many:half", cursor, header)).exec(&mut con).unwrap();
    assert_eq!(listed(&tool, "many:*").len(), 3000);
    tool.run("list many:h*").succeeds("many:half is left out, since it is half loaded");
}

#[test]
fn odd_keys_stay_data_in_every_format() {
    let server = Server::start();
    let (tool, key) = (Tool::on(&server), b"a\"} 1\n\t\\\xff");
    redis::cmd("BF.ADD").arg(key).arg("item").exec(&mut server.connect()).unwrap();
    let escaped = r#"a"} 1\x0a\x09\\\xff"#;
    assert!(tool.run("list").succeeds("").lines().nth(1).unwrap().starts_with(escaped));
    assert_eq!(listed(&tool, "")[0]["key"], escaped);
    let page = tool.run_with("metrics", OsStr::from_bytes(key)).succeeds("");
    assert!(
        page.contains(r#"ironbloom_filter_items{key="a\"} 1\\x0a\\x09\\\\\\xff"} 1"#),
        "{page}"
    );
}

#[test]
fn metrics_cover_the_module_and_the_named_filters() {
    let (server, tool) = furnished();
    server.connect().check("BF.GUARD products item:1 other item:2", "[1, 0, 1]");
    let page = tool.run("metrics products carts gone products").succeeds("");
    let node = format!("{{node=\"127.0.0.1:{}\"}}", server.port());
    for sample in [
        "ironbloom_up 1",
        &format!("ironbloom_filters{node} 2"),
        &format!("ironbloom_guards_on{node} 1"),
        &format!("ironbloom_rebuilds_running{node} 1"),
        &format!("ironbloom_refusals_total{node} 0"),
        "# TYPE ironbloom_refusals_total counter",
        "# TYPE ironbloom_filter_items gauge",
        r#"ironbloom_filter_items{key="products"} 1000"#,
        r#"ironbloom_filter_guard_on{key="products"} 1"#,
        r#"ironbloom_filter_guard_lookups_total{key="products"} 3"#,
        r#"ironbloom_filter_guard_rejections_total{key="products"} 1"#,
        r#"ironbloom_filter_rebuild_lease_seconds{key="products"} 77"#,
        r#"ironbloom_filter_guard_reason{key="carts",reason="never-built"} 1"#,
        r#"ironbloom_filter_exists{key="gone"} 0"#,
        r#"ironbloom_filter_guard_on{key="gone"} 0"#,
    ] {
        assert_eq!(page.lines().filter(|line| *line == sample).count(), 1, "{sample} in\n{page}");
    }

    tool.write("ids", "a");
    let keeper = tool.start("keep kept ids --frozen --metrics 0");
    keeper.wait_for("the guard is on");
    let page = page + &keeper.get("/metrics");
    let metric = Regex::new(r"ironbloom_[a-z_]+").unwrap();
    let used: Vec<_> = metric.find_iter(include_str!("../../alerts.yml")).collect();
    assert!(used.len() >= 5);
    for name in used {
        assert!(page.contains(&format!("# TYPE {} ", name.as_str())), "alerts use {name:?}");
    }
    for name in metric.find_iter(&page) {
        let name = name.as_str().trim_start_matches("ironbloom_").trim_start_matches("filter_");
        let is_documented = include_str!("../../../docs/keeper.md").contains(&format!("`{name}`"));
        assert!(is_documented, "the manual lacks `{name}`");
    }
}

#[test]
fn served_metrics_are_on_loopback_and_outlast_the_server() {
    let (mut server, tool) = furnished();
    let exporter = tool.start("metrics products --listen 0");
    exporter.wait_for("serving http://127.0.0.1:");
    let response = exporter.get("/metrics");
    assert!(response.contains("text/plain; version=0.0.4"), "{response}");
    assert!(response.contains("ironbloom_filter_items{key=\"products\"} 1000\n"), "{response}");
    assert!(exporter.get("/").contains(" 404 "));

    server.stop();
    assert!(exporter.get("/metrics").ends_with("ironbloom_up 0\n"));
    tool.run("metrics").fails("cannot connect to");
    server.resume();
    assert!(exporter.get("/metrics").ends_with("ironbloom_up 1\n"));
    exporter.signal(Signal::TERM).succeeds("");
}

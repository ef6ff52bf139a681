//! The follower's dealings with Redis. Each database's own traps are in its folder.

use testkit::cluster::Cluster;
use testkit::databases::{Database, Engine};
use testkit::{Family, Server, Talk, wait_until};

use crate::keep::{rebuilds, settle};
use crate::tool::{Tool, stat, wait_for_stat};

fn shop() -> Database {
    let database = Database::start_followable(Engine::Postgres);
    database.run(
        "CREATE TABLE products (id bigserial PRIMARY KEY, slug text);
         INSERT INTO products (slug) SELECT 'item:' || n FROM generate_series(0, 4999) n;
         CREATE PUBLICATION ironbloom FOR TABLE products",
    );
    database
}

#[test]
fn a_serial_id_is_let_through_before_it_is_committed() {
    let (database, server) = (shop(), Server::start());
    let tool = Tool::on(&server).with("IRONBLOOM_DATABASE", &database.url());
    let (mut con, mut writer) = (server.connect(), database.session());
    let keeper = tool.start("keep key --table products --column id --metrics 0");
    settle(&keeper, 1);
    for _ in 0..5 {
        let ids = writer
            .run("BEGIN; INSERT INTO products SELECT FROM generate_series(1, 600) RETURNING id");
        wait_until("the guard is on", || con.run("BF.GUARD key 99999") == "[0]");
        assert!(!con.run(&format!("BF.MEXISTS key {}", ids.join(" "))).contains('0'));
        writer.run("COMMIT");
        let ahead = ids[599].parse::<u64>().unwrap() + 1000;
        wait_until("it looks further ahead", || con.run(&format!("BF.EXISTS key {ahead}")) == "1");
    }
    assert_ne!(stat(&mut con, Family::Bloom, "key", "range_high"), "nil");
    let page = keeper.get("/metrics");
    assert!(
        page.contains("keep_following{key=\"key\"} 1") && page.contains("guard_lag_seconds{"),
        "{page}"
    );
    tool.run("keep key --table products --column id --family cuckoo").exits(2, "is a Bloom filter");
}

#[test]
fn guards_share_a_stream_and_follow_their_shards_through_a_cluster() {
    let (database, cluster) = (shop(), Cluster::start());
    let tool = Tool::on(&cluster.nodes[0]).with("SHOP_PASSWORD", testkit::databases::PASSWORD);
    let config = format!(
        "database = '{}'\ndatabase-password-env = 'SHOP_PASSWORD'\ntable = 'products'\nerror-rate = 1e-9\n\
         [[guard]]\nkey = 'slugs'\ncolumn = 'slug'\nshards = 6\n\
         [[guard]]\nkey = 'ids'\ncolumn = 'id'\n\
         [[guard]]\nkey = 'wrong'\ncolumn = 'nothing'\n",
        database.url_without_password()
    );
    tool.write("keeper.toml", config);
    let keeper = tool.start("keep --config keeper.toml");
    keeper.wait_for("wrong: cannot follow the table");
    let assert_follows = |slug: &str| {
        let key = format!("slugs:{}", crc32fast::hash(slug.as_bytes()) % 6);
        database.run(&format!("INSERT INTO products (slug) VALUES ('{slug}')"));
        let mut con = cluster.connect();
        wait_until("the row is added", || {
            con.run(&format!("BF.GUARD {key} {slug} other")) == "[1, 0]"
        });
        key
    };
    let key = assert_follows("first");
    keeper.wait_for("ids: the guard is on");
    assert_eq!(database.run("SELECT count(*) FROM pg_replication_slots"), ["1"]);

    cluster.migrate_slot(&key, || ());
    for slug in ["second", "third", "fourth", "fifth"] {
        assert_follows(slug);
    }
    drop(keeper);
    wait_until("its slot is gone", || {
        database.run("SELECT count(*) FROM pg_replication_slots") == ["0"]
    });
}

#[test]
fn a_refused_add_is_a_gap_and_a_row_in_flight_is_not_a_missed_one() {
    let (database, server) = (shop(), Server::start());
    let (tool, mut con) =
        (Tool::on(&server).with("IRONBLOOM_DATABASE", &database.url()), server.connect());
    let keeper = tool.start("keep key --table products --column slug --error-rate 1e-9");
    settle(&keeper, 1);
    con.check("CONFIG SET maxmemory 1", "OK");
    database.run("INSERT INTO products (slug) VALUES ('refused')");
    keeper.wait_for("cannot add the table's changes: OOM");
    wait_for_stat(&server, Family::Bloom, "key", "guard", "lagging");
    con.check("CONFIG SET maxmemory 0", "OK");
    wait_for_stat(&server, Family::Bloom, "key", "guard", "on");
    con.check("BF.EXISTS key refused", "1");
    assert!(!keeper.log().contains("lacked"), "{}", keeper.log());
    drop(keeper);

    let keeper = tool.start("keep key --table products --column slug --every 1s");
    let mut writer = database.session();
    wait_until("it has audited under writes", || {
        writer.run("INSERT INTO products (slug) SELECT random()::text FROM generate_series(1, 50)");
        rebuilds(&keeper) >= 4
    });
    assert!(!keeper.log().contains("lacked"), "{}", keeper.log());
}

#[test]
fn a_full_filter_that_may_not_grow_is_replaced_while_rows_keep_coming() {
    let (database, server) = (shop(), Server::start());
    let (tool, mut con) =
        (Tool::on(&server).with("IRONBLOOM_DATABASE", &database.url()), server.connect());
    con.check("BF.RESERVE key 1e-9 6000 NONSCALING", "OK");
    let keeper = tool.start("keep key --table products --column slug");
    settle(&keeper, 1);
    // The next rebuild waits for this transaction.
    let mut writer = database.session();
    writer.run("BEGIN; INSERT INTO products (slug) VALUES ('slow')");
    database.run("INSERT INTO products (slug) SELECT 'more:' || generate_series(1, 2000)");
    wait_for_stat(&server, Family::Bloom, "key", "guard_reason", "refused-add");
    wait_for_stat(&server, Family::Bloom, "key", "rebuild", "running");
    let mut rebuild_items = || stat(&mut con, Family::Bloom, "key", "rebuild_items");
    let before = rebuild_items();
    database.run("INSERT INTO products (slug) VALUES ('late')");
    wait_until("the row reaches the rebuild", || rebuild_items() != before);
    writer.run("COMMIT");
    wait_until("the guard is back", || {
        con.run("BF.GUARD key slow late more:2000 other") == "[1, 1, 1, 0]"
    });
    assert!(!keeper.log().contains("cannot add"), "{}", keeper.log());
}

#[test]
fn a_second_follower_takes_over_without_a_scan() {
    let (database, server) = (shop(), Server::start());
    let (tool, mut con) =
        (Tool::on(&server).with("IRONBLOOM_DATABASE", &database.url()), server.connect());
    let line = "keep key --table products --column slug --error-rate 1e-9 --max-lag 3s --metrics 0";
    let first = tool.start(line);
    settle(&first, 1);
    let second = tool.start(line);
    wait_until("it follows", || second.get("/metrics").contains("keep_following{key=\"key\"} 1"));
    let mut outlast_a_lease = || {
        let mut as_of =
            || stat(&mut con, Family::Bloom, "key", "guard_as_of").parse::<u64>().unwrap();
        let before = as_of();
        wait_until("the lease is renewed", || as_of() > before + 3000);
    };
    outlast_a_lease();
    drop(first);
    database.run("INSERT INTO products (slug) VALUES ('new')");
    outlast_a_lease();
    con.check("BF.GUARD key new other", "[1, 0]");
    assert_eq!(rebuilds(&second), 0);
}

#[test]
fn an_empty_table_is_guarded_and_a_shrunken_one_if_it_stays_so() {
    let (database, server) = (shop(), Server::start());
    let (tool, mut con) =
        (Tool::on(&server).with("IRONBLOOM_DATABASE", &database.url()), server.connect());
    tool.run("rebuild none --query 'SELECT slug FROM products WHERE false'")
        .succeeds("from 0 items, and its guard is on");

    let keeper =
        tool.start("keep key --query 'SELECT slug FROM products' --every 1s --error-rate 1e-9");
    keeper.wait_for("the guard is on");
    database.run("DELETE FROM products WHERE id > 10");
    keeper.wait_for("the source has 10 items, and had 5000");
    wait_until("it is believed", || con.run("BF.GUARD key item:9 item:10") == "[1, 0]");
}

#[test]
fn both_readmes_follow_a_table() {
    let (database, server) = (shop(), Server::start());
    let (tool, mut con) =
        (Tool::on(&server).with("IRONBLOOM_DATABASE", &database.url()), server.connect());
    for page in [include_str!("../../../README.md"), include_str!("../../../README.zh-CN.md")] {
        let line = |program| {
            page.lines().find_map(|line| line.strip_prefix(program)).expect("it is shown")
        };
        con.check("FLUSHALL", "OK");
        let _keeper = tool.start(line("ironbloom-cli ").trim_end_matches('&'));
        wait_until("the guard answers", || con.run(line("redis-cli ")) == "[1, 0]");
    }
}

#[test]
fn a_follower_does_not_create_the_shard_that_its_keeper_misses() {
    let (database, server) = (shop(), Server::start());
    let (tool, mut con) =
        (Tool::on(&server).with("IRONBLOOM_DATABASE", &database.url()), server.connect());
    tool.run("load key --table products --column id --shards 8").succeeds("");
    let wrong = tool.start("keep key --table products --column id --shards 9");
    wrong.wait_for("the set has 8 shards");
    // By the time that a later keeper is done, the first has long had its stream.
    settle(&tool.start("keep other --table products --column id"), 1);
    con.check("EXISTS key:8", "0");
    assert_eq!(rebuilds(&wrong), 0);
}

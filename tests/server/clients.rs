//! Real client libraries. The ignored tests need `tests/clients/install.sh` to have run.

use std::path::{Path, PathBuf};
use std::process::Command;

use redis::bloom::{
    BloomFilterDumpIterator, BloomFilterInfoType, BloomFilterInsertOptions,
    BloomFilterScalingOptions,
};
use redis::{Connection, RedisResult, TypedCommands};

use testkit::{Server, skip, version};

fn use_typed_commands(con: &mut Connection) -> RedisResult<()> {
    con.flushall()?;
    con.bf_reserve("plain", 0.001, 1000)?;
    assert!(con.bf_add("plain", "a")?);
    assert_eq!(con.bf_madd("plain", &["a", "b"])?, [false, true]);
    assert_eq!(con.bf_insert("plain", &["b", "c"])?, [false, true]);
    assert!(con.bf_exists("plain", "c")?);
    assert_eq!(con.bf_card("plain")?, 3);
    assert_eq!(con.bf_info("plain")?["Capacity"], 1000.0);
    assert_eq!(con.bf_info_type("plain", BloomFilterInfoType::Items)?, 3.0);
    assert_eq!(con.bf_info_type("plain", BloomFilterInfoType::Error)?, 0.001);

    con.bf_reserve_options("fixed", 0.000_001, 1, BloomFilterScalingOptions::NonScaling)?;
    assert!(con.bf_add("fixed", "a")?);
    assert_eq!(con.bf_add("fixed", "b").unwrap_err().detail(), Some("non scaling filter is full"));

    let options = BloomFilterInsertOptions::default;
    let expansion = BloomFilterScalingOptions::ExpansionRate(4);
    assert!(con.bf_insert_options("sized", "a", options().nocreate()).is_err());
    let sized = options().capacity(50).error_rate(0.01).expansion(expansion);
    assert_eq!(con.bf_insert_options("sized", "a", sized)?, [true]);
    assert_eq!(con.bf_info_type("sized", BloomFilterInfoType::Expansion)?, 4.0);

    for chunk in BloomFilterDumpIterator::new(con, "plain").collect::<RedisResult<Vec<_>>>()? {
        con.bf_loadchunk("copy", chunk)?;
    }
    assert_eq!(con.bf_mexists("copy", &["a", "c", "absent"])?, [true, true, false]);
    Ok(())
}

#[test]
fn the_typed_commands_of_redis_rs_work_in_both_protocols() {
    let server = Server::start();
    use_typed_commands(&mut server.connect()).unwrap();
    use_typed_commands(&mut server.connect_resp3()).unwrap();
}

/// Where `install.sh` puts things.
fn installed(path: &str) -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("clients").join(path)
}

/// Asserts that the program succeeds, and returns what it printed.
#[track_caller]
fn output_of(program: &mut Command) -> String {
    let output = program.output().expect("tests/clients/install.sh has run");
    let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success(), "{printed}");
    printed
}

fn assert_redis_py_passes(protocol: &str) {
    let server = Server::start();
    let printed = output_of(
        Command::new(installed("venv/bin/python"))
            .current_dir(installed("redis-py"))
            .args(["-m", "pytest", "tests/test_bloom.py", "tests/test_asyncio/test_bloom.py"])
            .args(["--redis-url", &format!("{}/0", server.url()), "--redis-mod-url", &server.url()])
            // `test_bf_reserve` also calls CMS and TOPK commands.
            .args(["--protocol", protocol, "-k", "(test_bf or test_cf) and not test_bf_reserve"]),
    );
    // The suite skips its tests, and succeeds, if it does not recognise the module.
    assert!(printed.contains(" 28 passed"), "{printed}");
}

#[test]
#[ignore = "needs tests/clients/install.sh"]
fn the_tests_of_redis_py_pass_in_resp2() {
    assert_redis_py_passes("2");
}

#[test]
#[ignore = "needs tests/clients/install.sh"]
fn the_tests_of_redis_py_pass_in_resp3() {
    if !version().at_least(7, 0) {
        return skip("modules cannot send RESP3 types before Redis 7");
    }
    assert_redis_py_passes("3");
}

#[test]
#[ignore = "needs tests/clients/install.sh"]
fn every_filter_command_of_node_redis_works() {
    let server = Server::start();
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/clients/node-redis.js");
    let mut node = Command::new("node");
    node.env("NODE_PATH", "/usr/share/nodejs").arg(script).arg(server.url());
    assert!(output_of(&mut node).contains("all passed"));
}

/// The package deletes its key at start unless `TYPE` gives RedisBloom's name for it.
fn assert_second_scrapy_worker_keeps_the_history(package: &str) {
    let server = Server::start();
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/clients/scrapy_worker.py");
    for (pages, new_pages) in [("3", "[0, 1, 2]"), ("5", "[3, 4]")] {
        let mut worker = Command::new(installed("venv/bin/python"));
        let printed = output_of(worker.arg(&script).args([package, &server.url(), pages]));
        assert!(printed.contains(&format!("fetched {new_pages}")), "of {pages} pages: {printed}");
    }
}

#[test]
#[ignore = "needs tests/clients/install.sh"]
fn a_second_worker_of_scrapy_redis_bf_keeps_the_history() {
    assert_second_scrapy_worker_keeps_the_history("scrapy_redis_bf");
}

#[test]
#[ignore = "needs tests/clients/install.sh"]
fn a_second_worker_of_scrapy_redis_cf_keeps_the_history() {
    assert_second_scrapy_worker_keeps_the_history("scrapy_redis_cf");
}

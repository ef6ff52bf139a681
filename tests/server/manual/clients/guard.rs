//! `docs/guarding-a-cache.md` against PostgreSQL.

use std::fs;
use std::process::{Child, Command};

use tempfile::TempDir;

use super::{assert_fails, blocks, output_of, shell};
use crate::manual::GUARD_PAGE;
use testkit::databases::{Database, Engine, PASSWORD};
use testkit::{Server, Talk, wait_until};

const REBUILD: &str = "exec python3 rebuild.py";

/// The page's programs, a server, and a table of the products 1 to 2,500.
struct Shop {
    server: Server,
    database: Database,
    folder: TempDir,
}

impl Shop {
    fn open() -> Self {
        let (database, folder) = (Database::start(Engine::Postgres), TempDir::new().unwrap());
        database.run(
            "CREATE TABLE products (id bigint PRIMARY KEY, name text);
             INSERT INTO products SELECT id, 'Product ' || id FROM generate_series(1, 2500) id",
        );
        for name in ["shop.py", "rebuild.py"] {
            let program = blocks(GUARD_PAGE, "python", &format!("# {name}"));
            fs::write(folder.path().join(name), program).unwrap();
        }
        let server = Server::start();
        // A rebuild keeps this rate, at which no test meets a false positive.
        server.connect().check("BF.RESERVE products 0.000000001 1000", "OK");
        Self { server, database, folder }
    }

    fn guarded() -> Self {
        let shop = Self::open();
        output_of(&mut shop.shell(REBUILD));
        shop
    }

    fn shell(&self, script: &str) -> Command {
        let mut shell = shell(self.folder.path(), &self.server, script);
        shell.env("DATABASE_URL", self.database.url_without_password()).env("PGPASSWORD", PASSWORD);
        shell
    }

    fn tool(&self, command: &str) -> Command {
        let block = blocks(GUARD_PAGE, "sh", &format!("ironbloom-cli {command} "));
        self.shell(&format!("exec {block}"))
    }

    fn python(&self, statements: &str) -> Command {
        let mut python = self.shell(r#"exec python3 -c "from shop import *; $STATEMENTS""#);
        python.env("STATEMENTS", statements);
        python
    }

    #[track_caller]
    fn assert_prints(&self, expressions: &str, expected: &str) {
        assert_eq!(output_of(&mut self.python(&format!("print({expressions})"))), expected);
    }

    fn stats_have(&self, part: &str) -> bool {
        self.server.connect().run("BF.STATS products").contains(part)
    }

    /// The guard is on, passes the products 1 to 2,500, and is not being rebuilt.
    #[track_caller]
    fn assert_guards(&self) {
        let mut guard = redis::cmd("BF.GUARD");
        guard.arg("products").arg((0..=2500).collect::<Vec<_>>());
        let answers: Vec<bool> = guard.query(&mut self.server.connect()).unwrap();
        assert!(answers.into_iter().eq((0..=2500).map(|id| id > 0)));
        assert!(self.stats_have("rebuild, none"));
    }

    fn wait_for_the_lock_request(&self) {
        let waiting = || self.database.run("SELECT count(*) FROM pg_locks WHERE NOT granted");
        wait_until("the rebuild waits for the open transaction", || waiting() == ["1"]);
    }
}

/// Does not outlive its test.
struct Background(Child);

impl Drop for Background {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).expect("the program can be killed");
    }
}

#[test]
fn every_python_and_shell_block_is_one_that_the_tests_run() {
    let programs = ["shop", "rebuild"].map(|name| format!("# {name}.py"));
    let commands = ["keep", "check", "rebuild", "load"].map(|name| format!("ironbloom-cli {name}"));
    for block in GUARD_PAGE.split("```").skip(1).step_by(2) {
        let (language, code) = block.split_once('\n').unwrap();
        let is_run = programs.iter().chain(&commands).any(|start| code.starts_with(start));
        assert_eq!(is_run, !["redis", "java", "text"].contains(&language), "{block}");
    }
}

#[test]
#[ignore = "needs tests/clients/install.sh"]
fn a_lookup_takes_one_round_trip_and_spares_the_database() {
    let shop = Shop::open();
    let mut con = shop.server.connect();
    shop.assert_prints("look_up(7), look_up(9000)", "Product 7 None");
    assert!((290..=360).contains(&con.ask::<i64>("TTL product:7")));
    assert!((1..=30).contains(&con.ask::<i64>("TTL product:9000")));
    let without_database = "db.close(); print(look_up(7), look_up(9000))";
    assert_eq!(output_of(&mut shop.python(without_database)), "Product 7 None");

    output_of(&mut shop.shell(REBUILD));
    let counted = "from unittest.mock import patch; db.close(); r.ping(); kind = redis.Connection; \
        send = patch.object(kind, 'send_packed_command', autospec=True, \
            side_effect=kind.send_packed_command).start(); \
        print(look_up(7), look_up(9001), send.call_count)";
    assert_eq!(output_of(&mut shop.python(counted)), "Product 7 None 2");
}

#[test]
#[ignore = "needs tests/clients/install.sh"]
fn lookups_go_through_and_inserts_roll_back_when_redis_fails() {
    let mut shop = Shop::guarded();
    let assert_copes = |shop: &Shop, cause| {
        shop.assert_prints("look_up(7), look_up(9000)", "Product 7 None");
        assert_fails(&mut shop.python("insert(9000, 'New')"), cause);
        assert_eq!(shop.database.run("SELECT count(*) FROM products"), ["2500"]);
    };
    let mut con = shop.server.connect();
    con.check("CONFIG SET maxmemory 1", "OK");
    assert_copes(&shop, "OutOfMemoryError");
    con.check("CONFIG SET maxmemory 0", "OK");
    con.check("CLIENT PAUSE 600000 WRITE", "OK");
    assert_copes(&shop, "TimeoutError");
    con.check("CLIENT UNPAUSE", "OK");
    con.check("SET products text", "OK");
    assert_copes(&shop, "WRONGTYPE");
    shop.server.stop();
    assert_copes(&shop, "ConnectionError");
}

#[test]
#[ignore = "needs tests/clients/install.sh"]
fn an_inserted_row_is_found_at_once() {
    let shop = Shop::guarded();
    shop.server.connect().check("SET product:9000 ''", "OK");
    shop.assert_prints("look_up(9000), insert(9000, 'New'), look_up(9000)", "None None New");
}

#[test]
#[ignore = "needs tests/clients/install.sh"]
fn a_rebuild_waits_for_a_row_whose_add_came_before_it() {
    let shop = Shop::guarded();
    let mut writer = shop.database.session();
    writer.run("BEGIN; INSERT INTO products VALUES (9000, 'Slow')");
    shop.server.connect().check("BF.ADD products 9000", "1");
    let mut rebuild = Background(shop.shell(REBUILD).spawn().unwrap());
    shop.wait_for_the_lock_request();
    writer.run("COMMIT");
    assert!(rebuild.0.wait().unwrap().success());
    shop.assert_guards();
    shop.assert_prints("look_up(9000)", "Slow");
}

#[test]
#[ignore = "needs tests/clients/install.sh"]
fn a_failed_rebuild_exits_non_zero_and_leaves_the_old_guard() {
    let mut shop = Shop::guarded();
    let mut writer = shop.database.session();
    writer.run("BEGIN; INSERT INTO products VALUES (9000, 'Stuck')");
    assert_fails(&mut shop.shell(REBUILD), "lock timeout");
    shop.assert_guards();
    writer.run("ROLLBACK");

    for (statement, cause) in [
        ("DELETE FROM products WHERE id > 100", " 100 items"),
        ("ALTER TABLE products RENAME id TO number", "\"id\" does not exist"),
    ] {
        writer.run(statement);
        assert_fails(&mut shop.shell(REBUILD), cause);
        shop.assert_guards();
        assert_fails(&mut shop.tool("rebuild"), cause);
        shop.assert_guards();
    }
    shop.server.stop();
    assert_fails(&mut shop.shell(REBUILD), "ConnectionError");
}

#[test]
#[ignore = "needs tests/clients/install.sh"]
fn a_failed_rebuild_leaves_another_workers_alone() {
    let shop = Shop::guarded();
    let (mut writer, mut con) = (shop.database.session(), shop.server.connect());
    writer.run("BEGIN; INSERT INTO products VALUES (9000, 'Slow')");
    let mut rebuild = Background(shop.shell(&format!("{REBUILD} 2>errors")).spawn().unwrap());
    shop.wait_for_the_lock_request();
    con.check("BF.REBUILD products ABORT", "OK");
    con.check("BF.REBUILD products BEGIN TOKEN 7", "7");
    writer.run("ROLLBACK");
    assert_eq!(rebuild.0.wait().unwrap().code(), Some(1));
    assert_fails(&mut shop.shell(REBUILD), "already in progress");
    con.check("BF.REBUILD products ADD 7 1", "1");
}

#[test]
#[ignore = "needs tests/clients/install.sh"]
fn the_audit_finds_an_imported_row_until_the_next_rebuild() {
    let shop = Shop::open();
    output_of(&mut shop.tool("rebuild"));
    shop.assert_guards();
    shop.database.run("INSERT INTO products VALUES (9000, 'Imported')");
    let audit = shop.tool("check").output().unwrap();
    assert_eq!((audit.status.code(), &audit.stdout[..]), (Some(3), &b"9000\n"[..]));
    output_of(&mut shop.tool("rebuild"));
    assert_eq!(output_of(&mut shop.tool("check")), "");
}

#[test]
#[ignore = "needs tests/clients/install.sh"]
fn a_loaded_file_adds_its_lines_and_does_not_guard() {
    let shop = Shop::open();
    assert_fails(&mut shop.tool("load"), "ids.txt");
    fs::write(shop.folder.path().join("ids.txt"), "1\r\n2").unwrap();
    output_of(&mut shop.tool("load"));
    shop.server.connect().check("BF.MEXISTS products 1 2 3", "[1, 1, 0]");
    assert!(shop.stats_have("guard_reason, never-built"));
}

#[test]
#[ignore = "needs tests/clients/install.sh"]
fn keep_brings_the_guard_back_after_a_crash_that_lost_an_add() {
    let mut shop = Shop::open();
    let _keeper = Background(shop.tool("keep").spawn().unwrap());
    wait_until("the guard is on", || shop.stats_have("guard, on"));
    shop.assert_guards();
    shop.server.connect().check("SAVE", "OK");
    output_of(&mut shop.python("insert(9000, 'New')"));

    shop.server.kill();
    shop.server.resume();
    shop.server.connect().check("BF.GUARD products 9000", "[1]");
    wait_until("the guard is on again", || shop.stats_have("guard, on"));
    shop.assert_guards();
    shop.assert_prints("look_up(9000)", "New");
}

//! `docs/guarding-a-cache.md` against PostgreSQL.

use std::fs;
use std::process::{Child, Command};

use tempfile::TempDir;

use super::{assert_fails, blocks, output_of, shell};
use crate::manual::GUARD_PAGE;
use testkit::databases::{Database, Engine, PASSWORD};
use testkit::{Server, Talk, wait_until};

const PROGRAMS: [&str; 2] = ["shop.py", "guard.py"];
const FOLLOW: &str = r#"keep products --database "$DATABASE_URL" --table"#;
const QUERY: &str = r#"keep products --database "$DATABASE_URL" --query"#;
const CHECK: &str = "check products";

/// The page's programs, a server, and a table of the products 1 to 2,500.
struct Shop {
    server: Server,
    database: Database,
    folder: TempDir,
}

impl Shop {
    fn open() -> Self {
        let database = Database::start_followable(Engine::Postgres);
        database.run(
            "CREATE TABLE products (id bigserial PRIMARY KEY, name text);
             INSERT INTO products (name) SELECT 'Product ' || n FROM generate_series(1, 2500) n;
             CREATE PUBLICATION ironbloom FOR TABLE products
                 WITH (publish = 'insert, update', publish_via_partition_root = true)",
        );
        let folder = TempDir::new().unwrap();
        for name in PROGRAMS {
            let program = blocks(GUARD_PAGE, "python", &format!("# {name}"));
            fs::write(folder.path().join(name), program).unwrap();
        }
        let server = Server::start();
        // A rebuild keeps this rate, at which no test meets a false positive.
        server.connect().check("BF.RESERVE products 0.000000001 1000", "OK");
        Self { server, database, folder }
    }

    /// With a guard that has no lease, so that a busy machine cannot change its answers.
    fn guarded() -> Self {
        let shop = Self::open();
        let rebuild = "ironbloom-cli rebuild products --database $DATABASE_URL \
            --query 'SELECT id FROM products'";
        output_of(&mut shop.shell(rebuild));
        shop
    }

    fn shell(&self, script: &str) -> Command {
        let mut shell = shell(self.folder.path(), &self.server, script);
        shell.env("DATABASE_URL", self.database.url_without_password()).env("PGPASSWORD", PASSWORD);
        shell
    }

    fn tool(&self, part: &str) -> Command {
        self.shell(&format!("exec {}", blocks(GUARD_PAGE, "sh", part)))
    }

    fn keep(&self, part: &str) -> Background {
        let keeper = Background(self.tool(part).spawn().unwrap());
        self.wait_until_it_passes(7);
        keeper
    }

    /// Waits until the guard passes `id` while it rejects another.
    #[track_caller]
    fn wait_until_it_passes(&self, id: u32) {
        let (mut con, guard) = (self.server.connect(), format!("BF.GUARD products {id} 900000"));
        wait_until("the guard is on and has the id", || con.run(&guard) == "[1, 0]");
    }

    /// Its log goes to standard output, without a prefix.
    fn python(&self, statements: &str) -> Command {
        let start = "import sys; from shop import *; \
            logging.basicConfig(stream=sys.stdout, format='%(message)s')";
        let mut python = self.shell(r#"exec python3 -c "$STATEMENTS""#);
        python.env("STATEMENTS", format!("{start}; {statements}"));
        python
    }

    #[track_caller]
    fn assert_prints(&self, expressions: &str, expected: &str) {
        assert_eq!(output_of(&mut self.python(&format!("print({expressions})"))), expected);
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
    let programs = PROGRAMS.map(|name| format!("# {name}"));
    let commands = [FOLLOW, QUERY, CHECK].map(|start| format!("ironbloom-cli {start}"));
    for block in GUARD_PAGE.split("```").skip(1).step_by(2) {
        let (language, code) = block.split_once('\n').unwrap();
        let is_run = programs.iter().chain(&commands).any(|start| code.trim().starts_with(start));
        assert_eq!(is_run, language != "java", "{block}");
    }
}

#[test]
#[ignore = "needs tests/clients/install.sh"]
fn a_lookup_or_a_page_takes_one_round_trip_and_spares_the_database() {
    let shop = Shop::guarded();
    let mut con = shop.server.connect();
    con.check("BF.ADD products 8000", "1");
    shop.assert_prints("look_up(7), look_up(8000)", "Product 7 None");
    assert!((240..=360).contains(&con.ask::<i64>("TTL product:7")));
    assert!((1..=30).contains(&con.ask::<i64>("TTL product:8000")));
    shop.assert_prints("look_up_page([9000, 8, 8000]), look_up_page([])", "{8: 'Product 8'} {}");

    let counted = "from unittest.mock import patch; db.close(); r.ping(); kind = redis.Connection; \
        send = patch.object(kind, 'send_packed_command', autospec=True, \
            side_effect=kind.send_packed_command).start(); \
        print(look_up(7), look_up(8000), look_up(9000), look_up_page([9000, 9001]), send.call_count)";
    assert_eq!(output_of(&mut shop.python(counted)), "Product 7 None None {} 4");

    assert_fails(&mut shop.python("import uuid; look_up(uuid.uuid4())"), "DataError");
}

#[test]
#[ignore = "needs tests/clients/install.sh"]
fn lookups_go_through_and_inserts_roll_back_when_redis_fails() {
    let mut shop = Shop::guarded();
    let assert_copes = |shop: &Shop, cause| {
        let lookups = "announce(7); print(look_up(7), look_up(9000), look_up_page([8, 9000]))";
        let output = output_of(&mut shop.python(lookups));
        assert!(output.ends_with("\nProduct 7 None {8: 'Product 8'}"), "{output}");
        assert!(output.starts_with("Redis failed: "), "{output}");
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
fn the_rollout_finds_a_row_that_the_guard_lacks_and_rejects_nothing() {
    let shop = Shop::guarded();
    assert_eq!(output_of(&mut shop.tool(CHECK)), "");
    shop.database.run("INSERT INTO products VALUES (9000, 'Imported')");
    let mut trial = shop.python("print(look_up(7), look_up(9000), look_up(9001))");
    let logged = "the guard would have rejected 9000\nProduct 7 Imported None";
    assert_eq!(output_of(trial.env("GUARD", "log")), logged);
    let audit = shop.tool(CHECK).output().unwrap();
    assert_eq!((audit.status.code(), &audit.stdout[..]), (Some(3), &b"9000\n"[..]));

    shop.server.connect().check("SET product:9000 ''", "OK");
    shop.assert_prints("look_up(9000), announce(9000), look_up(9000)", "None None Imported");
}

#[test]
#[ignore = "needs tests/clients/install.sh"]
fn concurrent_lookups_share_a_command_and_springs_script_answers() {
    let shop = Shop::guarded();
    let java = blocks(GUARD_PAGE, "java", "RedisScript.of");
    let script = java.split('"').nth(1).unwrap();
    for (id, answer) in [(7, "1"), (9000, "0")] {
        shop.server.connect().check(&format!("EVAL \"{script}\" 1 products {id}"), answer);
    }
    fs::write(shop.folder.path().join("batching.py"), include_str!("batching.py")).unwrap();
    output_of(&mut shop.shell("python3 batching.py"));
}

#[test]
#[ignore = "needs tests/clients/install.sh"]
fn a_followed_guard_passes_rows_whose_writers_know_nothing_of_redis() {
    let shop = Shop::open();
    let _keeper = shop.keep(FOLLOW);
    let serial = "look_up(db.execute(\"INSERT INTO products (name) VALUES ('Next') RETURNING id\")\
        .fetchone()[0])";
    shop.assert_prints(serial, "Next");
    shop.database.run("UPDATE products SET id = 9000 WHERE id = 1");
    shop.wait_until_it_passes(9000);
    shop.assert_prints("look_up(9000)", "Product 1");
}

#[test]
#[ignore = "needs tests/clients/install.sh"]
fn a_guard_that_the_application_feeds_comes_back_after_a_crash_that_lost_an_add() {
    let mut shop = Shop::open();
    let _keeper = shop.keep(QUERY);
    shop.server.connect().check("SAVE", "OK");
    shop.server.connect().check("SET product:9000 ''", "OK");
    shop.assert_prints("look_up(9000), insert(9000, 'New'), look_up(9000)", "None None New");

    shop.server.kill();
    shop.server.resume();
    shop.server.connect().check("BF.GUARD products 9000", "[1]");
    shop.wait_until_it_passes(9000);
}

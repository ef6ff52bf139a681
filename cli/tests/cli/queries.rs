//! Real databases as the source.

use rustix::process::Signal;

use crate::certificates::Certificates;
use crate::tool::{Outcome, Tool, assert_holds_exactly, stat, wait_for_stat};
use testkit::databases::{Database, Engine, PASSWORD};
use testkit::{Family, Server, Talk, wait_until};

const ROWS: u64 = 50_000;

struct Shop {
    database: Database,
    server: Server,
    tool: Tool,
}

impl Shop {
    fn open(engine: Engine, files: &[(&str, &[u8])]) -> Self {
        let (database, server) = (Database::start_with(engine, files), Server::start());
        let numbers = match engine {
            Engine::Postgres => format!("generate_series(0, {}) AS seq", ROWS - 1),
            Engine::MariaDb | Engine::MySql => format!("seq_0_to_{}", ROWS - 1),
        };
        if engine != Engine::Postgres {
            database.run("ALTER DATABASE shop COLLATE utf8mb4_bin");
        }
        database.run(&format!(
            "CREATE TABLE products (id varchar(20));
             INSERT INTO products SELECT concat('item:', seq) FROM {numbers};
             INSERT INTO products VALUES (NULL), (NULL)"
        ));
        let tool = Tool::on(&server).with("PGPASSWORD", PASSWORD).with("MYSQL_PWD", PASSWORD);
        Self { database, server, tool }
    }

    fn source(&self, query: &str) -> String {
        let query = shlex::try_quote(query).expect("it has no NUL");
        format!("--database {} --query {query}", self.database.url_without_password())
    }

    fn products(&self) -> String {
        self.source("SELECT id FROM products")
    }

    /// Each case is a column's type, its values in SQL, and the items that they must become.
    fn assert_conversions(&self, cases: &[(&str, &str, &[&[u8]])]) {
        for (number, (column_type, values, items)) in cases.iter().enumerate() {
            let table = format!("case{number}");
            self.database.run(&format!(
                "CREATE TABLE {table} (id {column_type}); INSERT INTO {table} VALUES {values}, (NULL)"
            ));
            let source = self.source(&format!("SELECT id FROM {table}"));
            let line = format!("rebuild {table} --error-rate 1e-12 {source}");
            self.tool.run(&line).succeeds("NULLs skipped: 1");
            assert_holds_exactly(&mut self.server.connect(), &table, items);
            self.tool.run(&format!("check {table} {source}")).succeeds("0 of");
        }
    }

    fn assert_rebuild_and_audit(&self) {
        let (tool, mut con) = (&self.tool, self.server.connect());
        let source = self.source("SELECT id FROM products -- all of them\n ;");
        let first = tool.run(&format!("rebuild key --error-rate 1e-9 {source}"));
        first.succeeds("from 50000 items, and its guard is on; NULLs skipped: 2");
        assert!(!first.log.contains("starting again"), "{}", first.log);
        con.assert_holds(Family::Bloom, "key", 0..ROWS);
        assert_eq!(stat(&mut con, Family::Bloom, "key", "layers"), "1");
        tool.run(&format!("load copy --family cuckoo {source}")).succeeds("loaded 50000 items");
        con.assert_holds(Family::Cuckoo, "copy", 0..ROWS);

        self.database.run("INSERT INTO products VALUES ('imported')");
        assert_eq!(tool.run(&format!("check key {source}")).exits(3, "1 of 50001"), "imported\n");
    }

    /// A row that was added before BEGIN, and is committed after it, is found only by waiting.
    fn assert_waits_for_open_writes_alone(&self) {
        let (mut early, mut late) = (self.database.session(), self.database.session());
        let (mut reader, mut con) = (self.database.session(), self.server.connect());
        reader.run("START TRANSACTION; SELECT count(*) FROM products");
        early.run("START TRANSACTION; INSERT INTO products VALUES ('early')");
        con.check("BF.ADD key early", "1");
        let rebuild = self.tool.start(&format!("rebuild key {}", self.products()));
        rebuild.wait_for("waiting for open writes");
        // Neither is this writer blocked, nor is it waited for.
        late.run("START TRANSACTION; INSERT INTO products VALUES ('late')");
        con.check("BF.ADD key late", "1");
        early.run("COMMIT");
        rebuild.finish().succeeds("its guard is on");
        con.check("BF.GUARD key early late other", "[1, 1, 0]");

        let rebuild = self.tool.start(&format!("rebuild key {}", self.products()));
        wait_for_stat(&self.server, Family::Bloom, "key", "rebuild", "running");
        rebuild.signal(Signal::INT).exits(130, "interrupted");
        assert_eq!(stat(&mut con, Family::Bloom, "key", "rebuild"), "none");
    }

    fn assert_refusals(&self, particular: &[(&str, &str)]) {
        let common = [
            ("SELECT id, id AS again FROM products", "one column, not 2"),
            ("SELECT id FROM nowhere", "nowhere"),
            ("SELECT id FROM products WHERE 1 = 0", "the source has 0 items"),
            ("SELECT id FROM products; SELECT 1", "cannot query the database"),
            ("DELETE FROM products RETURNING id", "cannot query the database"),
            ("SELECT now()", "has no single text form"),
        ];
        let mut con = self.server.connect();
        let before = con.digest();
        for (query, cause) in common.iter().chain(particular) {
            self.tool.run(&format!("rebuild key {}", self.source(query))).fails(cause);
        }
        let url = self.database.url().replace(PASSWORD, "wrong-secret");
        let denied = self.tool.run(&format!("rebuild key --database {url} --query 'SELECT 1'"));
        denied.fails("cannot connect to");
        assert!(!denied.log.contains("secret"), "{}", denied.log);
        assert_eq!(con.digest(), before);
        assert_ne!(self.database.run("SELECT count(*) FROM products"), ["0"]);
    }

    fn load_with(&self, parameters: &str) -> Outcome {
        let url = self.database.url();
        self.tool.run(&format!("load tls --database {url}?{parameters} --query 'SELECT 1'"))
    }
}

#[test]
fn postgresql_is_a_source() {
    let shop = Shop::open(Engine::Postgres, &[]);
    shop.assert_rebuild_and_audit();
    shop.assert_waits_for_open_writes_alone();
    shop.database.run(
        "CREATE TABLE tenants AS SELECT 1 AS id;
         ALTER TABLE tenants ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
         ALTER USER shop SET DateStyle = German; ALTER USER shop SET bytea_output = escape",
    );
    shop.assert_refusals(&[
        ("SELECT true", "the column's type, bool, has no single text form"),
        ("SELECT ARRAY[1]", "no single text form"),
        ("SELECT id FROM tenants", "row-level security"),
        ("SELECT 1000000 / (40000 - n) FROM generate_series(1, 50000) n", "division by zero"),
    ]);
    let uuid = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11";
    shop.assert_conversions(&[
        ("bigint", "(-7), (9223372036854775807)", &[b"-7", b"9223372036854775807"]),
        ("numeric(30)", "(1e20)", &[b"100000000000000000000"]),
        ("uuid", &format!("('{}')", uuid.to_uppercase()), &[uuid.as_bytes()]),
        ("date", "('2024-02-01')", &[b"2024-02-01"]),
        ("char(5)", "('a'), (' b')", &[b"a", b" b"]),
        ("bytea", r"('\x00ff0a'), ('\x0d'), ('')", &[b"\0\xff\n", b"\r", b""]),
        (
            "text",
            r"(E'a\nb\t\b\f\x0b\r'), ('\N'), (''), (' 商品 '), (U&'\FEFFc')",
            &[b"a\nb\t\x08\x0c\x0b\r", br"\N", b"", " 商品 ".as_bytes(), "\u{feff}c".as_bytes()],
        ),
    ]);
    shop.load_with("sslmode=require").fails("TLS");
}

#[test]
fn mariadb_is_a_source() {
    let shop = Shop::open(Engine::MariaDb, &[]);
    shop.assert_rebuild_and_audit();
    shop.assert_waits_for_open_writes_alone();
    let failing_scan = "SELECT (SELECT 1 UNION SELECT 1 + (seq > 40000)) FROM seq_1_to_50000";
    shop.assert_refusals(&[
        ("SELECT 1e0", "the column's type, DOUBLE, has no single text form"),
        (failing_scan, "more than 1 row"),
    ]);
    shop.database.administrator().run("SET GLOBAL sql_select_limit = 1");
    shop.assert_conversions(&[
        ("bigint unsigned", "(0), (18446744073709551615)", &[b"0", b"18446744073709551615"]),
        ("int(6) zerofill", "(0), (40)", &[b"0", b"40"]),
        ("char(5)", "('a'), ('007')", &[b"a", b"007"]),
        ("date", "('2024-02-01')", &[b"2024-02-01"]),
        ("varbinary(9)", "(0x00ff0a), (0x0d), ('')", &[b"\0\xff\n", b"\r", b""]),
        ("varchar(9) COLLATE latin1_bin", "('café')", &["café".as_bytes()]),
        ("text", r"('a\nb'), ('NULL'), (' 🛒 ')", &[b"a\nb", b"NULL", " 🛒 ".as_bytes()]),
    ]);
    shop.load_with("sslmode=require").fails("cannot connect to MySQL");

    let rebuild = format!("rebuild key {}", shop.products());
    shop.database.administrator().run("REVOKE PROCESS ON *.* FROM shop");
    shop.tool.run(&rebuild).fails("PROCESS privilege");
    shop.database.administrator().run("SET GLOBAL read_only = 1");
    shop.tool.run(&rebuild).fails("use the primary");
}

#[test]
fn a_postgresql_standby_is_refused() {
    let mut shop = Shop::open(Engine::Postgres, &[]);
    let data = shop.database.administrator().run("SHOW data_directory").remove(0);
    shop.database.stop();
    std::fs::write(format!("{data}/standby.signal"), "").expect("the directory is writable");
    shop.database.resume();
    shop.tool.run(&format!("rebuild key {}", shop.products())).fails("use the primary");
    shop.tool
        .run(&format!("rebuild key --capacity 9 {}", shop.products()))
        .fails("use the primary");
    shop.tool.run(&format!("load other {}", shop.products())).succeeds("loaded 50000 items");
}

#[test]
fn both_databases_are_reached_over_tls() {
    let (ours, foreign) = (Certificates::new(), Certificates::new());
    let (certificate, key) = (ours.read("leaf.crt"), ours.read("leaf.key"));
    for engine in [Engine::Postgres, Engine::MariaDb] {
        let shop = Shop::open(engine, &[("server.crt", &certificate), ("server.key", &key)]);
        let trusting = |certificates: &Certificates| {
            format!("sslmode=verify-full&sslrootcert={}", certificates.path("ca.crt"))
        };
        for parameters in ["", "sslmode=disable", "sslmode=require", &trusting(&ours)] {
            shop.load_with(parameters).succeeds("loaded 1 items");
        }
        shop.load_with(&trusting(&foreign)).fails("certificate");
        shop.load_with("sslmode=verify-full").fails("certificate");
    }
}

#[test]
fn keep_rides_out_a_database_outage() {
    let mut shop = Shop::open(Engine::Postgres, &[]);
    shop.database.stop();
    let keeper = shop.tool.start(&format!("keep key --metrics 0 {}", shop.products()));
    keeper.wait_for("cannot connect to PostgreSQL");
    shop.database.resume();
    wait_until("it rebuilds", || keeper.get("/metrics").contains("rebuilds_total{key=\"key\"} 1"));
    assert!(!keeper.get("/metrics").contains("failures_total{key=\"key\"} 0"));
    shop.server.connect().assert_holds(Family::Bloom, "key", 0..ROWS);
}

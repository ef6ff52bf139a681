//! A followed guard: its delay, its cost under load, and how much of the time it is on.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::process::{Command, Stdio};
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use redis::{Connection, Value};
use testkit::databases::{Database, Engine};
use testkit::{Server, Talk, render};

use crate::keeper::{Keeper, cpu_seconds};

const LOAD_TIME: Duration = Duration::from_secs(10);
const WRITERS: usize = 4;
const TIMED_ROWS: usize = 2000;

struct Shop {
    keeper: Keeper,
    con: Connection,
    server: Server,
    database: Database,
}

fn stat(con: &mut Connection, key: &str, field: &str) -> String {
    con.ask::<HashMap<String, Value>>(&format!("BF.STATS {key}"))
        .get(field)
        .map(render)
        .expect("STATS has the field")
}

/// How long it takes until `is_done`, which may be far longer than a test would wait.
fn seconds_until(mut is_done: impl FnMut() -> bool) -> f64 {
    let start = Instant::now();
    while !is_done() {
        assert!(start.elapsed() < Duration::from_mins(30), "it never happened");
        sleep(Duration::from_millis(10));
    }
    start.elapsed().as_secs_f64()
}

impl Shop {
    /// Each table has a guard of its name. Also returns how long they took to come on.
    fn open(database: Database, tables: &[String]) -> (Self, f64) {
        if database.engine == Engine::Postgres {
            database.run(&format!("CREATE PUBLICATION ironbloom FOR TABLE {}", tables.join(", ")));
        }
        let server = Server::start();
        let guards = Vec::from_iter(tables.iter().map(|table| (table.clone(), table.clone())));
        let mut shop = Self {
            keeper: Keeper::start(&server, &database, &guards),
            con: server.connect(),
            server,
            database,
        };
        let seconds = shop.seconds_until_on(tables.len());
        (shop, seconds)
    }

    fn seconds_until_on(&mut self, guards: usize) -> f64 {
        seconds_until(|| self.con.info::<usize>("bf_guards_on") == guards)
    }

    /// Each id is the time of its insert, and MONITOR gives the time of its add. That includes the
    /// commit, and needs no polling.
    fn delays(&self) -> Vec<f64> {
        let microseconds = match self.database.engine {
            Engine::Postgres => "extract(epoch FROM clock_timestamp()) * 1000000",
            _ => "unix_timestamp(sysdate(6)) * 1000000",
        };
        let mut monitor =
            TcpStream::connect(("127.0.0.1", self.server.port())).expect("the server listens");
        monitor.write_all(b"MONITOR\r\n").expect("the server reads");
        let mut session = self.database.session();
        for _ in 0..TIMED_ROWS {
            session.run(&format!("INSERT INTO timed VALUES ({microseconds})"));
            sleep(Duration::from_micros(rand::random_range(0..6000)));
        }
        let lines = BufReader::new(monitor).lines().map(|line| line.expect("MONITOR prints text"));
        let adds = lines.filter(|line| line.contains(r#""BF.BULKADD" "timed""#)).flat_map(|line| {
            let added: f64 =
                line[1..].split(' ').next().and_then(|time| time.parse().ok()).expect("a time");
            let ids = line.rsplit('"').nth(1).expect("the ids").split_terminator(r"\n");
            Vec::from_iter(ids.map(|id| added * 1e3 - id.parse::<f64>().expect("a number") / 1e3))
        });
        let mut delays = Vec::from_iter(adds.take(TIMED_ROWS));
        delays.sort_by(f64::total_cmp);
        delays
    }

    /// The share of lookups that found the guard on, during `act`.
    fn share_on(&self, key: &str, pause: Duration, act: impl FnOnce() + Send) -> f64 {
        let (mut con, mut lookups, mut rejected) = (self.server.connect(), 0.0, 0.0);
        thread::scope(|scope| {
            let acting = scope.spawn(act);
            while !acting.is_finished() {
                lookups += 1.0;
                rejected += f64::from(con.run(&format!("BF.GUARD {key} absent")) == "[0]");
                sleep(pause);
            }
        });
        100.0 * rejected / lookups
    }
}

/// Inserts a row a transaction, as fast as the database takes them.
fn insert_flat_out(database: &Database) {
    const INSERT: &str = "INSERT INTO products (name) VALUES ('product');\n";
    if database.engine == Engine::Postgres {
        let mut pgbench = Command::new("pgbench");
        pgbench.args(
            format!("-n -f - -c {WRITERS} -T {} {}", LOAD_TIME.as_secs(), database.url())
                .split(' '),
        );
        let mut pgbench =
            pgbench.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().expect("pgbench runs");
        pgbench
            .stdin
            .take()
            .expect("it is piped")
            .write_all(INSERT.as_bytes())
            .expect("pgbench reads");
        return assert!(pgbench.wait().expect("pgbench ends").success());
    }
    let start = Instant::now();
    thread::scope(|scope| {
        for mut session in [(); WRITERS].map(|()| database.session()) {
            scope.spawn(move || {
                while start.elapsed() < LOAD_TIME {
                    session.run(&(INSERT.repeat(200) + "DO 0"));
                }
            });
        }
    });
}

pub fn changes(engine: Engine) {
    let database = Database::start_followable(engine);
    database.run(
        "CREATE TABLE timed (id bigint); CREATE TABLE products (id serial PRIMARY KEY, name varchar(20));
         CREATE TABLE bulk (id bigint); CREATE TABLE digits (d int);
         INSERT INTO digits VALUES (0), (1), (2), (3), (4), (5), (6), (7), (8), (9)",
    );
    let (mut shop, _) = Shop::open(database, &["timed", "products", "bulk"].map(String::from));

    let idle = shop.share_on("products", Duration::from_millis(1), || sleep(LOAD_TIME));
    println!("Idle: on for {idle:.2}% of lookups");
    let delays = shop.delays();
    println!(
        "From insert to filter: {:.2} ms at the median, {:.2} ms at the 99th percentile",
        delays[TIMED_ROWS / 2],
        delays[TIMED_ROWS * 99 / 100]
    );

    let cpu = |shop: &Shop| (shop.keeper.cpu_seconds(), cpu_seconds(shop.database.pid()));
    let (before, database) = (cpu(&shop), &shop.database);
    let busy = shop.share_on("products", Duration::from_millis(20), || insert_flat_out(database));
    let rows: u64 = shop.database.run("SELECT max(id) FROM products")[0].parse().expect("a number");
    let after = cpu(&shop);
    println!(
        "Flat out: {} rows a second, on for {busy:.1}% of lookups, with {:.1}% of the database's CPU",
        rows / LOAD_TIME.as_secs(),
        100.0 * (after.0 - before.0) / (after.1 - before.1)
    );

    for (digits, rows) in [(5, "100,000"), (6, "1,000,000")] {
        let id =
            Vec::from_iter((0..digits).map(|place| format!("d{place}.d * {}", 10u64.pow(place))))
                .join(" + ");
        let tables = Vec::from_iter((0..digits).map(|place| format!("digits d{place}"))).join(", ");
        shop.database.run(&format!("INSERT INTO bulk SELECT ({id}) * 1009 FROM {tables}"));
        let (committed, _): (u64, u64) = shop.con.ask("TIME");
        let seconds = seconds_until(|| {
            stat(&mut shop.con, "bulk", "guard_as_of")
                .parse()
                .is_ok_and(|as_of: u64| as_of > (committed + 1) * 1000)
        });
        println!(
            "A transaction of {rows} rows: proved within {seconds:.1} s; peak memory {:.0} MB",
            shop.keeper.peak_megabytes()
        );
    }
}

pub fn large_table(rows: u64) {
    let database = Database::builder(Engine::Postgres)
        .followable()
        .args("-c max_wal_size=2GB -c autovacuum=off")
        .start();
    database.run(&format!("CREATE TABLE products AS SELECT generate_series(1::bigint, {rows}) AS id; ALTER TABLE products REPLICA IDENTITY FULL"));
    // The first reading of new rows writes every page again.
    database.run("SELECT count(*) FROM products");
    let (mut shop, first) = Shop::open(database, &["products".into()]);
    shop.con.check("BF.DISTRUST", "OK");
    let later = shop.seconds_until_on(1);
    let bits = stat(&mut shop.con, "products", "bytes").parse::<f64>().expect("a number") * 8.0
        / rows as f64;
    shop.database.run("INSERT INTO products VALUES (0)");
    let added = seconds_until(|| shop.con.run("BF.EXISTS products 0") == "1");
    println!(
        "{rows} rows: on after {first:.1} s, and again after {later:.1} s; {bits:.2} bits a row; a new row within {added:.2} s; peak memory {:.0} MB",
        shop.keeper.peak_megabytes()
    );
}

pub fn hundred_guards() {
    let database = Database::start_followable(Engine::Postgres);
    let tables = Vec::from_iter((0..100).map(|number| format!("t{number}")));
    let create = |table| {
        format!(
            "CREATE TABLE {table} (id serial PRIMARY KEY); INSERT INTO {table} SELECT FROM generate_series(1, 10000);"
        )
    };
    database.run(&String::from_iter(tables.iter().map(create)));
    let (shop, seconds) = Shop::open(database, &tables);
    let before = shop.keeper.cpu_seconds();
    let on = shop.share_on("t99", Duration::from_millis(5), || sleep(LOAD_TIME));
    println!(
        "100 tables of 10,000 rows: on after {seconds:.1} s; then on for {on:.2}% of lookups, with {:.1}% of a core and {:.0} MB",
        100.0 * (shop.keeper.cpu_seconds() - before) / LOAD_TIME.as_secs_f64(),
        shop.keeper.peak_megabytes()
    );
}

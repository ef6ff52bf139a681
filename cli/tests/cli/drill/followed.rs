//! No row is rejected later than the bound after its commit, whoever wrote it.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::Signal;
use testkit::databases::{Database, Engine, Session};
use testkit::{Server, Talk, command, wait_until};

use super::application::Routine;
use super::route::{Reconnecting, Route, SERVICE};
use super::{start_sentinel, wait_for_role};
use crate::tool::{Running, Tool};

/// The default of `--max-lag`.
const BOUND: Duration = Duration::from_secs(1);
const KEEP: &str = "keep products --table products --column id --error-rate 1e-9 --lease 5s";

/// The ids are not serial, so nothing is let through in advance.
#[derive(Default)]
struct Record {
    /// In order of time, which is read after the commit.
    committed: Mutex<Vec<(Instant, u64)>>,
    lookups: AtomicU64,
    rejected: Mutex<Vec<u64>>,
}

impl Record {
    fn commit(&self, ids: impl IntoIterator<Item = u64>) {
        let mut committed = self.committed.lock().unwrap();
        committed.extend(ids.into_iter().map(|id| (Instant::now(), id)));
    }

    /// Looks up the newest `count` rows that are past the bound.
    fn look_up(&self, client: &mut Reconnecting, count: usize) -> bool {
        let committed = self.committed.lock().unwrap();
        let due = committed.iter().rev().filter(|(at, _)| at.elapsed() > BOUND);
        let ids = Vec::from_iter(due.take(count).map(|&(_, id)| id));
        drop(committed);
        let Ok(answers) = client.ask::<Vec<bool>>(command("BF.GUARD products").arg(&ids)) else {
            return false;
        };
        self.lookups.fetch_add(1, SeqCst);
        let rejected = ids.into_iter().zip(answers).filter(|(_, may_exist)| !may_exist);
        self.rejected.lock().unwrap().extend(rejected.map(|(id, _)| id));
        true
    }
}

struct Drill {
    /// Declared first, so that the clients stop before the database does.
    _clients: Vec<Routine>,
    /// The writer rests while this is empty.
    writer: Arc<Mutex<Option<Session>>>,
    keepers: Vec<Running>,
    record: Arc<Record>,
    route: Route,
    tool: Tool,
    database: Database,
}

impl Drill {
    /// Besides the primary that `route` finds, readers ask each of `servers` whatever its role.
    fn start(engine: Engine, route: Route, servers: &[&Server]) -> Self {
        let database = Database::start_followable(engine);
        database.run("CREATE TABLE products (id bigint PRIMARY KEY)");
        if engine == Engine::Postgres {
            database.run("CREATE PUBLICATION ironbloom FOR TABLE products");
        }
        let (record, writer) =
            (Arc::<Record>::default(), Arc::new(Mutex::new(Some(database.session()))));
        let (shared, session) = (record.clone(), writer.clone());
        let mut clients = vec![Routine::start(20, move || {
            let Some(session) = &mut *session.lock().unwrap() else { return };
            let [first, renamed] = [(); 2].map(|()| rand::random_range(1 << 40..1 << 62));
            session.run(&format!("INSERT INTO products (id) VALUES ({first}), ({first} + 1)"));
            session.run(&format!("UPDATE products SET id = {renamed} WHERE id = {first} + 1"));
            shared.commit([first, renamed]);
        })];
        let direct = servers.iter().map(|server| Route::Direct(server.url()));
        for route in direct.chain([route.clone()]) {
            let (record, mut client) = (record.clone(), route.client());
            clients.push(Routine::start(20, move || _ = record.look_up(&mut client, 200)));
        }
        let tool = route.tool().with("IRONBLOOM_DATABASE", &database.url());
        let keepers = vec![tool.start(KEEP)];
        let drill = Self { _clients: clients, writer, keepers, record, route, tool, database };
        drill.recover();
        drill
    }

    /// Waits until rows that were committed from now on have passed the bound, and been looked up.
    fn make_progress(&self) {
        let rows = || self.record.committed.lock().unwrap().len();
        let before = rows();
        wait_until("rows are committed", || rows() >= before + 10);
        thread::sleep(BOUND);
        let lookups = self.record.lookups.load(SeqCst);
        wait_until("they are looked up", || self.record.lookups.load(SeqCst) >= lookups + 10);
    }

    #[track_caller]
    fn recover(&self) {
        self.make_progress();
        wait_until("the guard is back", || {
            let mut client = self.route.client();
            client.ask(&command("BF.GUARD products absent")) == Ok(vec![false])
                && self.record.look_up(&mut client, usize::MAX)
        });
        self.make_progress();
        assert_eq!(*self.record.rejected.lock().unwrap(), [0; 0], "real rows were rejected");
    }

    fn with_writer_resting(&mut self, act: impl FnOnce(&mut Database)) {
        self.writer.lock().unwrap().take();
        act(&mut self.database);
        *self.writer.lock().unwrap() = Some(self.database.session());
    }
}

#[test]
fn killed_and_frozen_keepers_and_redis_failovers() {
    let primary = Server::start();
    let mut replica = primary.replica();
    let sentinel = start_sentinel(&primary);
    let mut drill =
        Drill::start(Engine::Postgres, Route::Sentinel(sentinel.url()), &[&primary, &replica]);
    wait_until("the replica guards too", || {
        replica.connect().run("BF.GUARD products absent") == "[0]"
    });

    drill.keepers[0].send(Signal::STOP);
    drill.make_progress();
    primary.connect().check("BF.GUARD products absent", "[1]");
    drill.keepers[0].send(Signal::CONT);
    drill.recover();

    drill.keepers.clear();
    drill.make_progress();
    drill.keepers.extend([drill.tool.start(KEEP), drill.tool.start(KEEP)]);
    drill.recover();

    sentinel.connect().check(&format!("SENTINEL FAILOVER {SERVICE}"), "OK");
    wait_for_role(&replica, "master");
    drill.recover();
    assert!(
        drill.keepers.iter().all(|keeper| !keeper.log().contains("former primary")),
        "there was a grace period"
    );
    wait_for_role(&primary, "slave");
    replica.sync(&primary);

    replica.kill();
    let timeouts = "down-after-milliseconds 2000 failover-timeout 5000";
    sentinel.connect().check(&format!("SENTINEL SET {SERVICE} {timeouts}"), "OK");
    wait_for_role(&primary, "master");
    drill.recover();
}

fn restarts_schema_changes_and_a_million_rows(engine: Engine) {
    let server = Server::start();
    let mut drill = Drill::start(engine, Route::Direct(server.url()), &[]);
    let is_postgres = engine == Engine::Postgres;

    drill.with_writer_resting(|database| {
        database.stop();
        database.resume();
    });
    drill.recover();

    drill.database.run("ALTER TABLE products ADD COLUMN name varchar(9)");
    drill.recover();
    // The rows of the new table were never changes of the one that is followed.
    drill.with_writer_resting(|database| {
        database.run(
            "CREATE TABLE next (name varchar(9), id bigint PRIMARY KEY);
             INSERT INTO next (id) SELECT id FROM products; INSERT INTO next (id) VALUES (7)",
        );
        database.run(match is_postgres {
            true => {
                "BEGIN; DROP TABLE products; ALTER TABLE next RENAME TO products;
                     ALTER PUBLICATION ironbloom ADD TABLE products; COMMIT"
            }
            false => "RENAME TABLE products TO former, next TO products",
        });
    });
    drill.record.commit([7]);
    drill.recover();

    let numbers =
        if is_postgres { "generate_series(1, 1000000) AS seq" } else { "seq_1_to_1000000" };
    drill.database.run(&format!("INSERT INTO products (id) SELECT seq * 1009 FROM {numbers}"));
    drill.record.commit((1..=100).map(|number| number * 10_000 * 1009));
    drill.recover();
    drill.writer.lock().unwrap().take();
    thread::sleep(BOUND);
    wait_until("the guard is on", || server.connect().run("BF.GUARD products absent") == "[0]");
    drill.tool.run("check products --table products --column id").succeeds("0 of 100");
}

#[test]
fn postgresql_restarts_schema_changes_and_a_million_rows() {
    restarts_schema_changes_and_a_million_rows(Engine::Postgres);
}

#[test]
fn mariadb_restarts_schema_changes_and_a_million_rows() {
    restarts_schema_changes_and_a_million_rows(Engine::MariaDb);
}

//! Writers and readers that follow the manual, and an exact record of the committed rows.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use super::route::{Reconnecting, Route};
use super::watchers;
use testkit::databases::{Database, Engine, Session};
use testkit::{Family, command, wait_until};

/// Puts every guard on one node of a Cluster.
pub const HASH_TAG: &str = "{drill}";
/// After it has taken its snapshot, this waits for whoever holds the advisory lock.
pub const SCAN: &str = "SELECT id FROM products, pg_advisory_xact_lock_shared(1)";
const FIRST_ROWS: u64 = 2000;

#[derive(Clone)]
pub struct Guard {
    pub family: Family,
    pub key: String,
}

impl Guard {
    fn ask(&self, client: &mut Reconnecting, ids: &[u64]) -> Option<Vec<bool>> {
        client.ask(command(&format!("{}.GUARD {}", self.family, self.key)).arg(ids)).ok()
    }
}

/// Repeats a step on its own thread, until it is dropped.
pub struct Routine {
    is_stopped: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

impl Routine {
    pub fn start(pause_ms: u64, mut step: impl FnMut() + Send + 'static) -> Self {
        let is_stopped = Arc::new(AtomicBool::new(false));
        let must_stop = Arc::clone(&is_stopped);
        let thread = thread::spawn(move || {
            while !must_stop.load(SeqCst) {
                step();
                thread::sleep(Duration::from_millis(pause_ms));
            }
        });
        Self { is_stopped, thread: Some(thread) }
    }
}

impl Drop for Routine {
    fn drop(&mut self) {
        self.is_stopped.store(true, SeqCst);
        let has_failed = self.thread.take().is_some_and(|thread| thread.join().is_err());
        assert!(!has_failed || thread::panicking(), "a client of the drill failed");
    }
}

struct Shared {
    guards: Vec<Guard>,
    next_id: AtomicU64,
    committed: Mutex<Vec<u64>>,
    lookups: AtomicU64,
    rejections: Mutex<Vec<String>>,
}

impl Shared {
    /// Insert the row, add its id, and only then commit.
    fn write(&self, client: &mut Reconnecting, session: &mut Session) {
        let id = self.next_id.fetch_add(1, SeqCst);
        session.run(&format!("BEGIN; INSERT INTO products VALUES ({id})"));
        let mut add = |guard: &Guard| {
            client.ask::<()>(&command(&format!("{}.ADD {} {id}", guard.family, guard.key))).is_ok()
        };
        if self.guards.iter().all(&mut add) {
            session.run("COMMIT");
            self.committed.lock().unwrap().push(id);
        } else {
            session.run("ROLLBACK");
        }
    }

    /// Looks up the newest rows, and a spread of the older ones.
    fn read(&self, client: &mut Reconnecting) {
        let ids: Vec<u64> = {
            let committed = self.committed.lock().unwrap();
            let spread = (0..50).map(|_| &committed[rand::random_range(0..committed.len())]);
            committed.iter().rev().take(100).chain(spread).copied().collect()
        };
        self.look_up(client, &ids);
    }

    /// Returns whether every guard answered.
    fn look_up(&self, client: &mut Reconnecting, ids: &[u64]) -> bool {
        self.guards.iter().all(|guard| {
            let Some(answers) = guard.ask(client, ids) else { return false };
            self.lookups.fetch_add(1, SeqCst);
            let rejected = ids.iter().zip(answers).filter(|(_, may_exist)| !may_exist);
            let reports = rejected.map(|(id, _)| format!("{} rejected {id}", guard.key));
            self.rejections.lock().unwrap().extend(reports);
            true
        })
    }
}

pub struct Drill {
    /// Declared first, so that the clients stop before the database does.
    _clients: Vec<Box<dyn Send>>,
    shared: Arc<Shared>,
    route: Route,
    database: Database,
}

impl Drill {
    /// Two keepers share `kept_guards`. Returns once every guard is on.
    pub fn start(route: Route, kept_guards: usize) -> Self {
        let database = Database::start(Engine::Postgres);
        database.run(&format!(
            "CREATE TABLE products AS SELECT generate_series(1, {FIRST_ROWS}) AS id"
        ));
        let guards = |name: &str, count| {
            let numbered = Family::ALL.into_iter().cycle().take(count).enumerate();
            Vec::from_iter(numbered.map(|(number, family)| Guard {
                family,
                key: format!("{HASH_TAG}:{name}:{number}"),
            }))
        };
        let (plain, kept) = (guards("plain", Family::ALL.len()), guards("kept", kept_guards));
        let mut clients =
            Vec::from_iter(plain.iter().map(|guard| watchers::plain(guard, &route, &database)));
        clients.extend([(); 2].map(|()| watchers::keeper(&kept, &route, &database)));
        let guards = [plain, kept].concat();
        let shared = Arc::new(Shared {
            guards,
            next_id: AtomicU64::new(FIRST_ROWS + 1),
            committed: Mutex::new((1..=FIRST_ROWS).collect()),
            lookups: AtomicU64::new(0),
            rejections: Mutex::default(),
        });
        // One pair finds a new primary at once, while the other stays with the old one.
        for is_quick_to_move in [true, false] {
            let (writer, mut client, mut session) =
                (shared.clone(), route.client(), database.session());
            clients.push(Box::new(Routine::start(20, move || {
                if is_quick_to_move {
                    client.hang_up();
                }
                writer.write(&mut client, &mut session);
            })));
            let (reader, mut client) = (shared.clone(), route.client());
            clients.push(Box::new(Routine::start(20, move || {
                if is_quick_to_move {
                    client.hang_up();
                }
                reader.read(&mut client);
            })));
        }
        let drill = Self { _clients: clients, shared, route, database };
        drill.recover();
        drill
    }

    /// Makes every guard need a rebuild, and holds their scans until the result is dropped.
    pub fn stall_rebuilds(&self) -> Session {
        let mut holder = self.database.session();
        holder.run("SELECT pg_advisory_lock(1)");
        for Guard { family, key } in &self.shared.guards {
            let distrust = command(&format!("{family}.REBUILD {key} DISTRUST"));
            self.route.client().ask::<()>(&distrust).expect("the primary answers");
        }
        let stalled = "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND NOT granted";
        let most = self.shared.guards.len().min(Family::ALL.len() + 2 * watchers::SCANS_AT_A_TIME);
        wait_until("every scan that may has begun", || holder.run(stalled) == [most.to_string()]);
        holder
    }

    /// Waits until more rows are committed and looked up.
    #[track_caller]
    pub fn make_progress(&self) {
        let tally =
            || (self.shared.committed.lock().unwrap().len(), self.shared.lookups.load(SeqCst));
        let (rows, lookups) = tally();
        wait_until("the application makes progress", || {
            let now = tally();
            now.0 >= rows + 20 && now.1 >= lookups + 40
        });
    }

    /// Waits until every guard rejects what does not exist, and asserts that none has ever
    /// rejected a committed row.
    #[track_caller]
    pub fn recover(&self) {
        self.make_progress();
        wait_until("every guard is back", || {
            self.assert_no_rejections();
            let mut client = self.route.client();
            let rows = self.shared.committed.lock().unwrap().clone();
            self.shared.guards.iter().all(|guard| guard.ask(&mut client, &[0]) == Some(vec![false]))
                && self.shared.look_up(&mut client, &rows)
        });
        self.make_progress();
        self.assert_no_rejections();
    }

    #[track_caller]
    fn assert_no_rejections(&self) {
        let rejections = self.shared.rejections.lock().unwrap().clone();
        let first = &rejections[..rejections.len().min(10)];
        assert!(rejections.is_empty(), "{} real rows were rejected: {first:?}", rejections.len());
    }
}

//! A client that keeps adding to a filter of each family, and remembers what was confirmed.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;
use std::time::Duration;

use redis::{Client, ConnectionLike, RedisResult, Value};

use testkit::{Family, Server, Talk, command, wait_until};

/// Puts both filters in one Cluster slot.
pub const HASH_TAG: &str = "{filters}";
/// Succeeds with 1 once a replica has all earlier writes of the connection.
pub const WAIT_FOR_REPLICA: &str = "WAIT 1 500";
const BATCH_SIZE: u64 = 20;
const PAUSE: Duration = Duration::from_millis(2);

pub fn key(family: Family) -> String {
    format!("{HASH_TAG}:{family}")
}

/// When an add counts as confirmed: on its reply.
pub fn on_reply<C>(_: &mut C) -> RedisResult<bool> {
    Ok(true)
}

/// When an add counts as confirmed: once a replica has it.
pub fn on_replica<C: ConnectionLike>(con: &mut C) -> RedisResult<bool> {
    Ok(con.req_command(&command(WAIT_FOR_REPLICA))? == Value::Int(1))
}

/// The filters are not reserved, so they grow while the test disturbs the server.
pub struct Writer {
    /// Items below this number are confirmed in both filters. Writing ends when this is dropped.
    confirmed: Arc<AtomicU64>,
    thread: thread::JoinHandle<()>,
}

impl Writer {
    pub fn to(server: &Server) -> Self {
        let client = Client::open(server.url()).expect("the URL is valid");
        Self::start(move || client.get_connection(), on_reply)
    }

    /// Reconnects after any failure. Never repeats a confirmed add, which would hide its loss.
    pub fn start<C: ConnectionLike + 'static>(
        mut connect: impl FnMut() -> RedisResult<C> + Send + 'static,
        is_confirmed: fn(&mut C) -> RedisResult<bool>,
    ) -> Self {
        let confirmed = Arc::new(AtomicU64::new(0));
        let progress = Arc::downgrade(&confirmed);
        let thread = thread::spawn(move || {
            let mut connection = None;
            while progress.strong_count() > 0 {
                connection = connection.or_else(|| connect().ok());
                if let (Some(con), Some(confirmed)) = (&mut connection, progress.upgrade()) {
                    let first = confirmed.load(Ordering::SeqCst);
                    match add_batch(con, first).and_then(|()| is_confirmed(con)) {
                        Ok(true) => confirmed.store(first + BATCH_SIZE, Ordering::SeqCst),
                        Ok(false) => {}
                        Err(_) => connection = None,
                    }
                }
                thread::sleep(PAUSE);
            }
        });
        let writer = Self { confirmed, thread };
        writer.make_progress();
        writer
    }

    /// Waits until several more batches are confirmed.
    #[track_caller]
    pub fn make_progress(&self) {
        let goal = self.confirmed() + 25 * BATCH_SIZE;
        wait_until("the writer makes progress", || self.confirmed() >= goal);
    }

    /// Writes a little more, stops, and asserts that every confirmed item is found through `con`.
    #[track_caller]
    pub fn finish(self, con: &mut impl ConnectionLike) {
        self.make_progress();
        let confirmed = self.confirmed();
        drop(self.confirmed);
        self.thread.join().expect("the writer does not panic");
        for family in Family::ALL {
            con.assert_holds(family, &key(family), 0..confirmed);
        }
    }

    fn confirmed(&self) -> u64 {
        self.confirmed.load(Ordering::SeqCst)
    }
}

fn add_batch(con: &mut impl ConnectionLike, first: u64) -> RedisResult<()> {
    let add = |family: Family| family.add(&key(family), first..first + BATCH_SIZE).exec(con);
    Family::ALL.into_iter().try_for_each(add)
}

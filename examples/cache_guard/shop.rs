//! The application: products in SQLite, cached in Redis, behind a guard.

use std::error::Error;
use std::ops::Range;
use std::path::Path;
use std::thread::sleep;
use std::time::Duration;

use redis::{Cmd, RedisError, Script, cmd};
use rusqlite::{OptionalExtension, TransactionBehavior};

pub type Result<T = ()> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

/// Spread out, so that rows cached together do not expire together.
const ROW_TTL_SECONDS: Range<u64> = 300..360;
/// Short, because a null entry hides a row that is inserted just as the entry is written.
const NULL_TTL_SECONDS: u64 = 30;
/// No product has an empty name.
const NULL_ENTRY: &str = "";
const LOCK_TTL_MS: u64 = 5000;
/// A lock that has expired may be someone else's by now.
const UNLOCK: &str = "if redis.call('GET', KEYS[1]) == ARGV[1] then redis.call('DEL', KEYS[1]) end";
const SCAN_PAGE: u32 = 500;

/// What all workers of one shop share.
#[derive(Clone, Copy)]
pub struct Settings<'a> {
    pub redis_url: &'a str,
    pub database: &'a Path,
    /// Starts every Redis key.
    pub prefix: &'a str,
    pub uses_guard: bool,
}

/// One worker's connections.
pub struct Shop<'a> {
    pub redis: redis::Connection,
    /// How often lookups have reached the database.
    pub queries: u64,
    database: rusqlite::Connection,
    settings: Settings<'a>,
}

impl<'a> Shop<'a> {
    pub fn open(settings: Settings<'a>) -> Result<Self> {
        let redis = redis::Client::open(settings.redis_url)?.get_connection()?;
        let database = rusqlite::Connection::open(settings.database)?;
        // The database is thrown away, so it need not wait for the disk.
        database.pragma_update(None, "synchronous", "off")?;
        Ok(Self { redis, queries: 0, database, settings })
    }

    /// Creates the table with rows that the filter has not heard of.
    pub fn stock(&mut self, ids: impl IntoIterator<Item = u32>) -> Result {
        let transaction = self.database.transaction()?;
        transaction.execute("CREATE TABLE products (id INTEGER PRIMARY KEY, name TEXT)", [])?;
        ids.into_iter().try_for_each(|id| insert_row(&transaction, id))?;
        Ok(transaction.commit()?)
    }

    pub fn filter_key(&self) -> String {
        format!("{}:ids", self.settings.prefix)
    }

    pub fn cache_key(&self, id: u32) -> String {
        format!("{}:product:{id}", self.settings.prefix)
    }

    /// The product's name. If Redis fails, the database answers.
    pub fn look_up(&mut self, id: u32) -> Result<Option<String>> {
        match self.look_up_through_redis(id) {
            Err(error) if error.is::<RedisError>() => self.query(id),
            outcome => outcome,
        }
    }

    /// From the guard, else the cache, else the database.
    fn look_up_through_redis(&mut self, id: u32) -> Result<Option<String>> {
        let (may_exist, mut entry) = self.ask_guard_and_cache(id)?;
        if !may_exist {
            return Ok(None);
        }
        while entry.is_none() {
            entry = self.refill_under_lock(id)?;
            if entry.is_none() {
                sleep(Duration::from_millis(2));
                entry = self.cached(id)?;
            }
        }
        Ok(entry.filter(|entry| entry != NULL_ENTRY))
    }

    /// Whether the product may exist, and its cache entry, in one round trip.
    fn ask_guard_and_cache(&mut self, id: u32) -> Result<(bool, Option<String>)> {
        if !self.settings.uses_guard {
            return Ok((true, self.cached(id)?));
        }
        let mut both = redis::pipe();
        both.cmd("BF.GUARD").arg(self.filter_key()).arg(id).get(self.cache_key(id));
        let ([may_exist], entry): ([bool; 1], _) = both.query(&mut self.redis)?;
        Ok((may_exist, entry))
    }

    fn cached(&mut self, id: u32) -> Result<Option<String>> {
        Ok(cmd("GET").arg(self.cache_key(id)).query(&mut self.redis)?)
    }

    /// The new cache entry, or nothing while another worker is fetching it.
    fn refill_under_lock(&mut self, id: u32) -> Result<Option<String>> {
        let (lock, owner) = (format!("{}:lock", self.cache_key(id)), rand::random::<u64>());
        let mut acquire = cmd("SET");
        acquire.arg(&lock).arg(owner).arg("NX").arg("PX").arg(LOCK_TTL_MS);
        if !acquire.query::<bool>(&mut self.redis)? {
            return Ok(None);
        }
        // The lock's last holder may have finished since we looked.
        let entry = self.cached(id)?.map_or_else(|| self.refill(id), Ok);
        Script::new(UNLOCK).key(lock).arg(owner).invoke::<()>(&mut self.redis)?;
        entry.map(Some)
    }

    fn query(&mut self, id: u32) -> Result<Option<String>> {
        self.queries += 1;
        let select = "SELECT name FROM products WHERE id = ?";
        Ok(self.database.query_row(select, [id], |row| row.get(0)).optional()?)
    }

    fn refill(&mut self, id: u32) -> Result<String> {
        let (entry, ttl) = match self.query(id)? {
            Some(name) => (name, rand::random_range(ROW_TTL_SECONDS)),
            None => (NULL_ENTRY.to_owned(), NULL_TTL_SECONDS),
        };
        cmd("SETEX").arg(self.cache_key(id)).arg(ttl).arg(&entry).exec(&mut self.redis)?;
        Ok(entry)
    }

    /// Adds inside the transaction: no reader sees the row before the filter has it, and an add
    /// that fails rolls the row back.
    pub fn insert(&mut self, id: u32) -> Result {
        let filter = self.filter_key();
        let transaction = self.database.transaction()?;
        insert_row(&transaction, id)?;
        cmd("BF.ADD").arg(filter).arg(id).exec(&mut self.redis)?;
        transaction.commit()?;
        self.evict(id)
    }

    /// The id stays in the filter, as a false positive, until the next rebuild.
    pub fn delete(&mut self, id: u32) -> Result {
        self.database.execute("DELETE FROM products WHERE id = ?", [id])?;
        self.evict(id)
    }

    pub fn evict(&mut self, id: u32) -> Result {
        Ok(cmd("DEL").arg(self.cache_key(id)).exec(&mut self.redis)?)
    }

    /// Fills a new generation from the table, and calls `between_pages` with the last id scanned.
    pub fn rebuild(&mut self, between_pages: impl FnMut(&mut Self, u32) -> Result) -> Result {
        let rows: u32 =
            self.database.query_row("SELECT count(*) FROM products", [], |r| r.get(0))?;
        let token: String =
            self.step("BEGIN").arg("CAPACITY").arg(2 * rows).query(&mut self.redis)?;
        self.scan_and_commit(&token, between_pages).inspect_err(|_| {
            // This fails if the rebuild is gone, or if Redis is. A later BEGIN then takes over.
            let _ = self.step("ABORT").arg(&token).exec(&mut self.redis);
        })
    }

    fn step(&self, action: &str) -> Cmd {
        cmd("BF.REBUILD").arg(self.filter_key()).arg(action).take()
    }

    fn scan_and_commit(
        &mut self,
        token: &str,
        mut between_pages: impl FnMut(&mut Self, u32) -> Result,
    ) -> Result {
        // A writer that added before BEGIN may not have committed yet, and the scan would miss
        // its row. Taking the write lock waits for it.
        self.database.transaction_with_behavior(TransactionBehavior::Immediate)?.commit()?;

        let mut scanned = 0;
        while let page @ [.., last] = &self.ids_after(scanned)?[..] {
            self.step("ADD").arg(token).arg(page).exec(&mut self.redis)?;
            scanned = *last;
            between_pages(self, scanned)?;
        }
        Ok(self.step("COMMIT").arg(token).exec(&mut self.redis)?)
    }

    fn ids_after(&self, id: u32) -> Result<Vec<u32>> {
        let mut page =
            self.database.prepare("SELECT id FROM products WHERE id > ? ORDER BY id LIMIT ?")?;
        Ok(page.query_map([id, SCAN_PAGE], |row| row.get(0))?.collect::<rusqlite::Result<_>>()?)
    }
}

fn insert_row(database: &rusqlite::Connection, id: u32) -> Result {
    database.execute("INSERT INTO products VALUES (?1, 'Product ' || ?1)", [id])?;
    Ok(())
}

//! A bad day for the shop, and what it costs the database.

use std::collections::BTreeSet;
use std::ops::{RangeFrom, RangeInclusive};
use std::sync::Barrier;
use std::thread;

use redis::{Commands, RedisError};

use super::shop::{Result, Settings, Shop};

const HOT_KEY_WORKERS: usize = 16;
/// The first product, which is never deleted.
const HOT_ID: u32 = 2;

/// One part of the day.
pub struct Phase {
    pub name: &'static str,
    pub lookups: u64,
    pub queries: u64,
}

pub struct Report {
    pub phases: Vec<Phase>,
    /// Lookups that answered "no such product" for a row in the table.
    pub rejected_rows: u64,
    /// The shortest and longest life of the rows that the warm-up cached, in seconds.
    pub ttls: RangeInclusive<i64>,
}

impl Report {
    pub fn queries(&self) -> u64 {
        self.phases.iter().map(|phase| phase.queries).sum()
    }
}

/// Plays the day for a shop with this many products. It touches only keys of its own.
pub fn run(redis_url: &str, products: u32, uses_guard: bool) -> Result<Report> {
    let folder = tempfile::tempdir()?;
    let database = &folder.path().join("shop.db");
    let prefix = &format!("cache_guard:{:08x}", rand::random::<u32>());
    let settings = Settings { redis_url, database, prefix, uses_guard };
    let shop = &mut Shop::open(settings)?;
    // Even ids leave room to insert rows behind a scan.
    let rows: BTreeSet<u32> = (1..=products).map(|number| 2 * number).collect();
    shop.stock(rows.iter().copied())?;
    let mut day = Day { rows, bogus_ids: 10 * products.., lookups: 0, rejected_rows: 0 };

    let mut phases = vec![day.phase(shop, "warm-up, while customers browse", Day::warm_up)?];
    let ttls = day.ttls(shop)?;
    phases.extend([
        day.phase(shop, "flood of ids that don't exist", Day::flood)?,
        day.phase(shop, "inserts and deletes during a rebuild", Day::churn)?,
        day.phase(shop, "filter key lost halfway through a rebuild", Day::lose_filter)?,
        day.phase(shop, "another flood, after rebuilding again", Day::recover)?,
        day.phase(shop, "one false positive, again and again", Day::repeat_false_positive)?,
        day.phase(shop, "a hot key expires", |day, shop| day.stampede(shop, settings))?,
    ]);
    // Every other key has a TTL.
    shop.redis.del::<_, ()>(shop.filter_key())?;
    Ok(Report { phases, rejected_rows: day.rejected_rows, ttls })
}

struct Day {
    /// What the table holds, to judge the answers by.
    rows: BTreeSet<u32>,
    /// Ids that never exist and have not been asked for yet.
    bogus_ids: RangeFrom<u32>,
    lookups: u64,
    rejected_rows: u64,
}

impl Day {
    fn phase(
        &mut self,
        shop: &mut Shop,
        name: &'static str,
        play: impl FnOnce(&mut Self, &mut Shop) -> Result,
    ) -> Result<Phase> {
        (self.lookups, shop.queries) = (0, 0);
        play(self, shop)?;
        Ok(Phase { name, lookups: self.lookups, queries: shop.queries })
    }

    fn judge(&mut self, id: u32, answer: Option<String>) -> Result {
        self.lookups += 1;
        match (self.rows.contains(&id), answer) {
            (true, None) => self.rejected_rows += 1,
            (false, Some(name)) => return Err(format!("served {name}, which is gone").into()),
            _ => {}
        }
        Ok(())
    }

    fn request(&mut self, shop: &mut Shop, ids: impl IntoIterator<Item = u32>) -> Result {
        ids.into_iter().try_for_each(|id| self.judge(id, shop.look_up(id)?))
    }

    fn request_every_row(&mut self, shop: &mut Shop) -> Result {
        self.request(shop, self.rows.clone())
    }

    fn insert(&mut self, shop: &mut Shop, id: u32) -> Result {
        self.rows.insert(id);
        shop.insert(id)
    }

    /// Customers ask for rows that the scan has not reached.
    fn warm_up(&mut self, shop: &mut Shop) -> Result {
        shop.rebuild(|shop, scanned| {
            let ahead: Vec<_> = self.rows.range(scanned + 1..).take(50).copied().collect();
            self.request(shop, ahead)
        })?;
        self.request_every_row(shop)
    }

    fn ttls(&self, shop: &mut Shop) -> Result<RangeInclusive<i64>> {
        let mut pipeline = redis::pipe();
        for &id in self.rows.iter().rev().take(100) {
            pipeline.ttl(shop.cache_key(id));
        }
        let ttls: BTreeSet<i64> = pipeline.query(&mut shop.redis)?;
        let (shortest, longest) = ttls.first().zip(ttls.last()).ok_or("the shop is empty")?;
        Ok(*shortest..=*longest)
    }

    /// No id comes twice, so null entries cannot help.
    fn flood(&mut self, shop: &mut Shop) -> Result {
        let ids: Vec<_> = self.bogus_ids.by_ref().take(2 * self.rows.len()).collect();
        self.request(shop, ids)
    }

    /// The new rows land behind the scan, so only their own adds can bring them along.
    fn churn(&mut self, shop: &mut Shop) -> Result {
        shop.rebuild(|shop, scanned| {
            for id in (scanned - 20..scanned).step_by(2) {
                self.insert(shop, id - 1)?;
                self.rows.remove(&id);
                shop.delete(id)?;
                self.request(shop, [id - 1, id])?;
            }
            Ok(())
        })?;
        self.request_every_row(shop)
    }

    /// As by eviction. The next insert makes a fresh filter that knows a single id.
    fn lose_filter(&mut self, shop: &mut Shop) -> Result {
        let halfway = self.rows.last().map_or(0, |last| last / 2);
        let outcome = shop.rebuild(|shop, scanned| {
            if scanned >= halfway {
                shop.redis.del::<_, ()>(shop.filter_key())?;
                self.insert(shop, 1)?;
            }
            Ok(())
        });
        if !outcome.is_err_and(|error| error.is::<RedisError>()) {
            return Err("the rebuild did not notice that its key was lost".into());
        }
        self.request_every_row(shop)
    }

    fn recover(&mut self, shop: &mut Shop) -> Result {
        shop.rebuild(|_, _| Ok(()))?;
        self.flood(shop)
    }

    /// The guard lets this id through every time, so the null entry has to stop it.
    fn repeat_false_positive(&mut self, shop: &mut Shop) -> Result {
        let id = loop {
            let batch: Vec<_> = self.bogus_ids.by_ref().take(1000).collect();
            let mut guard = redis::cmd("BF.GUARD");
            let passes: Vec<bool> =
                guard.arg(shop.filter_key()).arg(&batch).query(&mut shop.redis)?;
            if let Some(position) = passes.iter().position(|&passes| passes) {
                break batch[position];
            }
        };
        self.request(shop, [id; 500])
    }

    /// Many workers miss the cache at once, and the lock lets one of them through.
    fn stampede(&mut self, shop: &mut Shop, settings: Settings) -> Result {
        let mut workers: Vec<_> =
            (0..HOT_KEY_WORKERS).map(|_| Shop::open(settings)).collect::<Result<_>>()?;
        shop.evict(HOT_ID)?;
        let start = Barrier::new(HOT_KEY_WORKERS);
        let ask = |worker: &mut Shop| {
            start.wait();
            worker.look_up(HOT_ID)
        };
        thread::scope(|scope| {
            let threads: Vec<_> = workers.iter_mut().map(|one| scope.spawn(|| ask(one))).collect();
            threads.into_iter().try_for_each(|thread| {
                self.judge(HOT_ID, thread.join().expect("a worker panicked")?)
            })
        })?;
        shop.queries += workers.iter().map(|worker| worker.queries).sum::<u64>();
        Ok(())
    }
}

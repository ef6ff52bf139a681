//! Carries a column's changes from a database's stream to one guard's follower.

use std::mem;
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::Duration;

use crate::lock;

/// With this many ids waiting, the stream waits too.
const MOST_IDS: usize = 32_000;

/// All that has come since the follower last looked.
#[derive(Default)]
pub struct Delivery {
    /// Ids before these may be missing.
    pub is_after_break: bool,
    pub ids: Vec<Vec<u8>>,
    pub counter: Option<i64>,
    /// The latest request that is proved, once `ids` are added.
    pub proved: Option<u64>,
}

/// Whether the stream carries the column.
#[derive(Clone, Default)]
pub enum Flow {
    #[default]
    Starting,
    Flowing,
    Stopped(String),
}

#[derive(Default)]
struct Contents {
    delivery: Delivery,
    flow: Flow,
    has_news: bool,
    has_overflowed: bool,
}

#[derive(Default)]
pub struct Inbox {
    contents: Mutex<Contents>,
    filled: Condvar,
    emptied: Condvar,
}

impl Inbox {
    pub fn set_flow(&self, flow: Flow) {
        self.put(|contents| (contents.flow, contents.delivery.is_after_break) = (flow, true));
    }

    pub fn put_counter(&self, counter: i64) {
        self.put(|contents| contents.delivery.counter = Some(counter));
    }

    pub fn put_proof(&self, request: u64) {
        self.put(|contents| contents.delivery.proved = Some(request));
    }

    /// The stream serves other guards as well. So it waits for room no longer than `patience`, and
    /// after that not at all, until the follower makes progress again.
    pub fn put_ids(&self, mut ids: Vec<Vec<u8>>, patience: Duration) {
        let is_full = |contents: &mut Contents| contents.delivery.ids.len() >= MOST_IDS;
        let must_wait = |contents: &mut Contents| is_full(contents) && !contents.has_overflowed;
        drop(self.emptied.wait_timeout_while(lock(&self.contents), patience, must_wait));
        self.put(|contents| match is_full(contents) {
            true => (contents.has_overflowed, contents.delivery.is_after_break) = (true, true),
            false => contents.delivery.ids.append(&mut ids),
        });
    }

    /// Waits for news, but no longer than `timeout`.
    pub fn take(&self, timeout: Duration) -> (Flow, Delivery) {
        let waited = self
            .filled
            .wait_timeout_while(lock(&self.contents), timeout, |contents| !contents.has_news);
        let (mut contents, _) = waited.unwrap_or_else(PoisonError::into_inner);
        if contents.delivery.ids.len() >= MOST_IDS {
            self.emptied.notify_one();
        }
        contents.has_news = false;
        (contents.flow.clone(), mem::take(&mut contents.delivery))
    }

    pub fn note_progress(&self) {
        lock(&self.contents).has_overflowed = false;
    }

    fn put(&self, change: impl FnOnce(&mut Contents)) {
        let mut contents = lock(&self.contents);
        change(&mut contents);
        let is_awake = mem::replace(&mut contents.has_news, true);
        drop(contents);
        if !is_awake {
            self.filled.notify_one();
        }
    }
}

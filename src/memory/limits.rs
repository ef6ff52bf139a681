//! The limits on a filter's size, and how much of `maxmemory` it may take.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use super::room::Room;
use super::{background, machine};
use crate::filter::{Error, Growth, Plans, Request, Resources, Result};
use crate::host::{Arg, Event, Server};
use crate::node::settings::{CF_MAX_EXPANSIONS, MAX_SIZE};
use crate::node::{Sender, loading};

/// A filter this small is left to the server's own out-of-memory check, as other types are.
const SMALL_BYTES: u64 = 64 << 10;
/// How much one repeated item may make RedisBloom's cuckoo layout allocate at once.
const REPEATED_ITEM_BYTES: u64 = 1 << 20;
/// Where RedisBloom stops by default. Each table adds to the error of its layout.
const IMPORTED_TABLES: u64 = 32;

/// Bytes that may be granted until the next tick without measuring the room again: at most
/// [`SMALL_BYTES`] of what was left. Measuring takes as long as a hundred adds, and a paged table
/// grows that often.
static CREDIT: AtomicU64 = AtomicU64::new(0);
/// Whether the server evicted keys when it was last asked.
static EVICTS: AtomicBool = AtomicBool::new(false);

pub fn on_event(server: Server, event: Event) {
    if event == Event::Tick {
        CREDIT.store(0, Relaxed);
        EVICTS.store(server.flags().evicts(), Relaxed);
    }
}

/// Answers one command's requests for memory. It asks the server nothing until it has to.
pub struct Limits<'a> {
    sender: &'a Sender<'a>,
    /// The key that a value arrives at without a command of ours.
    arriving_at: Option<&'a Arg>,
    /// Whether the server has let the command through only because it is not out of memory.
    server_has_checked: bool,
    /// Whether the key has a deadline, or may have.
    pub key_expires: bool,
    has_asked: bool,
    /// Bytes granted without measuring the [`Room`].
    unmeasured: u64,
    room: Option<Room>,
}

impl<'a> Limits<'a> {
    #[inline(always)]
    pub fn new(sender: &'a Sender<'a>, server_has_checked: bool) -> Self {
        Self {
            sender,
            arriving_at: None,
            server_has_checked,
            key_expires: true,
            has_asked: false,
            unmeasured: 0,
            room: None,
        }
    }

    /// For a value that the server restores or copies to `key`.
    pub fn for_arrival(sender: &'a Sender<'a>, key: Option<&'a Arg>) -> Self {
        Self { arriving_at: key, ..Self::new(sender, true) }
    }

    /// Whether it is worth finding out if the key expires.
    #[inline(always)]
    pub fn expiry_matters() -> bool {
        EVICTS.load(Relaxed)
    }

    /// Whether any filter's size may have changed.
    #[inline(always)]
    pub fn has_asked(&self) -> bool {
        self.has_asked
    }

    /// Whether the server will evict keys to pay for what was granted.
    #[inline(always)]
    pub fn causes_eviction(&self) -> bool {
        self.room.as_ref().is_some_and(Room::is_overdrawn)
    }

    fn check(&mut self, request: Request) -> Result<()> {
        check_size(request)?;
        if self.sender.flags().has_maxmemory() {
            return self.check_maxmemory(request);
        }
        machine::check(self.sender.server, request.wanted, self.unmeasured)?;
        self.unmeasured += request.wanted;
        Ok(())
    }

    fn check_maxmemory(&mut self, Request { held, wanted, growth }: Request) -> Result<()> {
        let (flags, bytes) = (self.sender.flags(), held.saturating_add(wanted));
        // A server that evicts has just made room if it could. Any other stays full.
        let stays_full = flags.is_out_of_memory() && !(flags.evicts() && self.server_has_checked);
        if self.room.is_none() && !stays_full {
            self.unmeasured = self.unmeasured.saturating_add(wanted);
            let has_plenty = !flags.is_short_of_memory() && self.unmeasured <= SMALL_BYTES;
            let take_credit = || CREDIT.try_update(Relaxed, Relaxed, |it| it.checked_sub(wanted));
            if bytes <= SMALL_BYTES || has_plenty || take_credit().is_ok() {
                return Ok(());
            }
        }
        let is_allocated = matches!(growth, Growth::Allocated);
        if is_allocated {
            // The last measurement does not include it.
            self.room = None;
        }
        let room = self.room.get_or_insert_with(|| {
            background::wait_until_freed();
            Room::measure(
                self.sender.server,
                self.key_expires,
                if is_allocated { wanted } else { 0 },
            )
        });
        let taken = room.take(bytes, wanted);
        CREDIT.store(room.left().min(SMALL_BYTES), Relaxed);
        taken
    }
}

fn check_size(Request { held, wanted, growth }: Request) -> Result<()> {
    let (bytes, limit) = (held.saturating_add(wanted), MAX_SIZE.get());
    let has_most =
        |tables: usize, default| tables as u64 >= CF_MAX_EXPANSIONS.chosen().unwrap_or(default);
    match growth {
        _ if bytes > limit => Err(Error::AboveSizeLimit { bytes, limit }),
        Growth::Table { tables } if has_most(tables, u64::MAX) => Err(Error::TableLimit),
        Growth::ImportedTable { tables, .. } if has_most(tables, IMPORTED_TABLES) => {
            Err(Error::ImportedTableLimit)
        }
        Growth::ImportedTable { for_one_item: true, .. } if wanted > REPEATED_ITEM_BYTES => {
            Err(Error::TooManyCopies)
        }
        Growth::Other | Growth::Allocated | Growth::Table { .. } | Growth::ImportedTable { .. } => {
            Ok(())
        }
    }
}

impl Resources for Limits<'_> {
    fn grant(&mut self, request: Request) -> Result<()> {
        self.has_asked = true;
        let flags = self.sender.flags();
        EVICTS.store(flags.evicts(), Relaxed);
        if request.wanted == 0 || flags.is_replayed {
            return Ok(());
        }
        match self.check(request) {
            // The slot's last owner drops the key whatever we answer.
            Err(_) if self.arriving_at.is_some_and(loading::is_importing) => Ok(()),
            verdict => verdict,
        }
    }

    /// Until the old memory is freed, it and what replaces it both count. Near `maxmemory`, the
    /// server would evict keys or refuse writes for that.
    fn free(&mut self, garbage: Box<dyn Send>) {
        let flags = self.sender.server.flags();
        if !(self.has_asked && flags.has_maxmemory() && flags.is_short_of_memory()) {
            background::free(garbage);
        }
    }

    fn plans(&self) -> Option<&Plans> {
        thread_local! {
            static PLANS: &'static Plans = Box::leak(Box::default());
        }
        Some(PLANS.with(|plans| *plans))
    }
}

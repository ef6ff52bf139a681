//! The limits on a filter's size, and how much of `maxmemory` it may take.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use super::room::Room;
use super::settings::{CF_MAX_EXPANSIONS, MAX_SIZE};
use super::{bin, transfer};
use crate::filter::{Error, Growth, Plans, Request, Resources, Result};
use crate::host::{Arg, Event, Flags, Server};

/// A filter this small is left to the server's own out-of-memory check, as other types are.
const SMALL_BYTES: u64 = 64 << 10;
/// How much one repeated item may make RedisBloom's cuckoo layout allocate at once.
const REPEATED_ITEM_BYTES: u64 = 1 << 20;
/// Where RedisBloom stops by default. Each table adds to the error of its layout.
const IMPORTED_TABLES: u64 = 32;

/// Measuring the room takes longer than a hundred adds, and a paged table asks that often. So up to
/// [`SMALL_BYTES`] of what was measured stay on offer until the next tick.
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
    server: Server<'a>,
    flags: Option<Flags>,
    /// The key that a value arrives at without a command of ours.
    arriving_at: Option<&'a Arg>,
    /// Whether the server has let the command through only because it is not out of memory.
    server_has_checked: bool,
    /// Whether the key has a deadline, or may have.
    pub key_expires: bool,
    has_asked: bool,
    /// Bytes granted without a look at the memory.
    unmeasured: u64,
    room: Option<Room>,
}

impl<'a> Limits<'a> {
    #[inline(always)]
    pub fn new(server: Server<'a>, server_has_checked: bool) -> Self {
        Self {
            server,
            flags: None,
            arriving_at: None,
            server_has_checked,
            key_expires: true,
            has_asked: false,
            unmeasured: 0,
            room: None,
        }
    }

    /// For a value that the server restores or copies to `key`.
    pub fn for_arrival(key: Option<&'a Arg>) -> Self {
        Self { arriving_at: key, ..Self::new(Server::without_client(), true) }
    }

    #[inline]
    pub fn flags(&mut self) -> Flags {
        *self.flags.get_or_insert_with(|| self.server.flags())
    }

    /// Whether the write has been accepted elsewhere, so that refusing it would lose items.
    #[inline]
    pub fn must_obey(&mut self) -> bool {
        self.flags().must_obey || self.arriving_at.is_some_and(transfer::is_importing)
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

    fn check_maxmemory(&mut self, Request { held, wanted, growth }: Request) -> Result<()> {
        let (flags, bytes) = (self.flags(), held.saturating_add(wanted));
        let is_stuck = flags.is_out_of_memory() && !(flags.evicts() && self.server_has_checked);
        if self.room.is_none() && !is_stuck {
            self.unmeasured = self.unmeasured.saturating_add(wanted);
            let has_plenty = !flags.is_short_of_memory() && self.unmeasured <= SMALL_BYTES;
            let take_credit = || CREDIT.try_update(Relaxed, Relaxed, |it| it.checked_sub(wanted));
            if bytes <= SMALL_BYTES || has_plenty || take_credit().is_ok() {
                return Ok(());
            }
        }
        let is_allocated = matches!(growth, Growth::Allocated);
        self.room.take_if(|_| is_allocated);
        let room = self.room.get_or_insert_with(|| {
            bin::wait_until_empty();
            Room::measure(self.server, self.key_expires, if is_allocated { wanted } else { 0 })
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
        let flags = self.flags();
        EVICTS.store(flags.evicts(), Relaxed);
        if request.wanted == 0 || flags.must_obey {
            return Ok(());
        }
        check_size(request)
            .and_then(
                |()| if flags.has_maxmemory() { self.check_maxmemory(request) } else { Ok(()) },
            )
            .or_else(|cause| if self.must_obey() { Ok(()) } else { Err(cause) })
    }

    /// Until the old memory is freed, it and what replaces it both count. Near `maxmemory`, the
    /// server would evict keys or refuse writes for that.
    fn free(&mut self, garbage: Box<dyn Send>) {
        let flags = self.server.flags();
        if !(self.has_asked && flags.has_maxmemory() && flags.is_short_of_memory()) {
            bin::throw(garbage);
        }
    }

    fn plans(&self) -> Option<&Plans> {
        thread_local! {
            static PLANS: &'static Plans = Box::leak(Box::default());
        }
        Some(PLANS.with(|plans| *plans))
    }
}

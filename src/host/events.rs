//! Server events.

use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind};

use redis_module::raw::{self, RedisModuleCtx, RedisModuleEvent};

use super::{Loading, Server, check, is_valkey};

/// Something that has happened to the server.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Event {
    /// About ten times a second.
    Tick,
    BecamePrimary,
    BecameReplica,
    /// A replica's link to its primary is up and synchronised, or is no longer.
    Link {
        is_up: bool,
    },
    /// A replica of this server is synchronised.
    ReplicaJoined,
    /// One that was has gone.
    ReplicaLeft,
    LoadingStarted(Load),
    LoadingEnded,
    /// The server itself, and not a forked child, saves all its data.
    SavingStarted {
        is_rdb: bool,
    },
    /// Also sent in a forked child.
    SavingEnded {
        succeeded: bool,
    },
    Forked,
    DatabasesSwapped,
    /// Valkey takes over slots from another node. Redis has [`Server::is_importing`] instead.
    SlotImport {
        is_running: bool,
    },
    /// The data is saved, if it is going to be, and the process is about to exit.
    Shutdown,
}

/// Where the data set comes from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Load {
    Rdb,
    Aof,
    Primary,
}

pub trait Listener {
    fn hear(server: Server, event: Event);
}

// The numbers of events and subevents in redismodule.h, and the last in valkeymodule.h.
const ROLE: u64 = raw::REDISMODULE_EVENT_REPLICATION_ROLE_CHANGED;
const PERSISTENCE: u64 = raw::REDISMODULE_EVENT_PERSISTENCE;
const LOADING: u64 = raw::REDISMODULE_EVENT_LOADING;
const SHUTDOWN: u64 = raw::REDISMODULE_EVENT_SHUTDOWN;
const REPLICA: u64 = raw::REDISMODULE_EVENT_REPLICA_CHANGE;
const LINK: u64 = raw::REDISMODULE_EVENT_MASTER_LINK_CHANGE;
const CRON: u64 = raw::REDISMODULE_EVENT_CRON_LOOP;
const SWAPDB: u64 = raw::REDISMODULE_EVENT_SWAPDB;
const FORK: u64 = raw::REDISMODULE_EVENT_FORK_CHILD;
const VALKEY_SLOT_MIGRATION: u64 = 19;

fn decode(id: u64, subevent: u64) -> Option<Event> {
    Some(match (id, subevent) {
        (CRON, _) => Event::Tick,
        (ROLE, 0) => Event::BecamePrimary,
        (ROLE, 1) => Event::BecameReplica,
        (LINK, 0 | 1) => Event::Link { is_up: subevent == 0 },
        (REPLICA, 0) => Event::ReplicaJoined,
        (REPLICA, 1) => Event::ReplicaLeft,
        (LOADING, 0) => Event::LoadingStarted(Load::Rdb),
        (LOADING, 1) => Event::LoadingStarted(Load::Aof),
        (LOADING, 2) => Event::LoadingStarted(Load::Primary),
        (LOADING, 3 | 4) => Event::LoadingEnded,
        (PERSISTENCE, 2 | 5) => Event::SavingStarted { is_rdb: subevent == 2 },
        (PERSISTENCE, 3 | 4) => Event::SavingEnded { succeeded: subevent == 3 },
        (FORK, 0) => Event::Forked,
        (SWAPDB, _) => Event::DatabasesSwapped,
        (VALKEY_SLOT_MIGRATION, 0 | 2 | 4) => Event::SlotImport { is_running: subevent == 0 },
        (SHUTDOWN, _) => Event::Shutdown,
        _ => return None,
    })
}

fn deliver<L: Listener>(server: Server, event: Event) {
    // The panic has been printed, and there is no client to tell.
    let _ = catch_unwind(AssertUnwindSafe(|| L::hear(server, event)));
}

unsafe extern "C" fn on_event<L: Listener>(
    ctx: *mut RedisModuleCtx,
    event: RedisModuleEvent,
    subevent: u64,
    _data: *mut c_void,
) {
    if let Some(event) = decode(event.id, subevent) {
        // SAFETY: the context is live during this callback.
        deliver::<L>(unsafe { Server::new(ctx) }, event);
    }
}

unsafe extern "C" fn on_timer<L: Listener>(ctx: *mut RedisModuleCtx, _data: *mut c_void) {
    // SAFETY: the context is live during this callback.
    deliver::<L>(unsafe { Server::new(ctx) }, Event::Tick);
}

impl Loading<'_> {
    pub fn listen<L: Listener>(self) -> Result<(), String> {
        // SAFETY: the context is live, and the callback reads none of an event's data.
        let subscribe = |id| unsafe {
            let event = RedisModuleEvent { id, dataver: 1 };
            api!(RedisModule_SubscribeToServerEvent)(self.0.ctx, event, Some(on_event::<L>))
        };
        if is_valkey() {
            // Valkey 8 refuses this, and has no such migrations.
            subscribe(VALKEY_SLOT_MIGRATION);
        }
        [ROLE, PERSISTENCE, LOADING, SHUTDOWN, REPLICA, LINK, CRON, SWAPDB, FORK]
            .into_iter()
            .try_for_each(|id| check(subscribe(id), c"an event"))
    }
}

impl Server<'_> {
    /// Asks for an extra [`Event::Tick`] as soon as the server is done with what it is doing.
    pub fn tick_soon<L: Listener>(self) {
        if !self.ctx.is_null() {
            // SAFETY: the context is live, and the callback takes no data.
            unsafe {
                api!(RedisModule_CreateTimer)(
                    self.ctx,
                    0,
                    Some(on_timer::<L>),
                    std::ptr::null_mut(),
                )
            };
        }
    }
}

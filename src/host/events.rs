//! Server events.

use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind};

use redis_module::raw::{self, RedisModuleCtx, RedisModuleEvent};

use super::{Registrar, Server, check, is_valkey};

/// Something that has happened to the server.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Event {
    /// About ten times a second.
    Tick,
    RoleChanged {
        is_primary: bool,
    },
    /// A replica of this server has come online or gone.
    ReplicasChanged,
    LoadingStarted {
        is_full_sync: bool,
    },
    LoadingEnded,
    /// The server itself, and not a forked child, saves all its data.
    SavingStarted,
    Forked,
    DatabasesSwapped,
    /// Valkey takes over slots from another node. Redis has [`Server::is_importing`] instead.
    SlotImport {
        is_running: bool,
    },
}

pub trait Listener {
    fn on_event(server: Server, event: Event);
}

// The numbers of events and subevents in redismodule.h, and the last in valkeymodule.h.
const ROLE: u64 = raw::REDISMODULE_EVENT_REPLICATION_ROLE_CHANGED;
const PERSISTENCE: u64 = raw::REDISMODULE_EVENT_PERSISTENCE;
const LOADING: u64 = raw::REDISMODULE_EVENT_LOADING;
const REPLICA: u64 = raw::REDISMODULE_EVENT_REPLICA_CHANGE;
const CRON: u64 = raw::REDISMODULE_EVENT_CRON_LOOP;
const SWAPDB: u64 = raw::REDISMODULE_EVENT_SWAPDB;
const FORK: u64 = raw::REDISMODULE_EVENT_FORK_CHILD;
const VALKEY_SLOT_MIGRATION: u64 = 19;

fn decode(id: u64, subevent: u64) -> Option<Event> {
    Some(match (id, subevent) {
        (CRON, _) => Event::Tick,
        (ROLE, 0 | 1) => Event::RoleChanged { is_primary: subevent == 0 },
        (REPLICA, _) => Event::ReplicasChanged,
        (LOADING, 0..=2) => Event::LoadingStarted { is_full_sync: subevent == 2 },
        (LOADING, 3 | 4) => Event::LoadingEnded,
        (PERSISTENCE, 2 | 5) => Event::SavingStarted,
        (FORK, 0) => Event::Forked,
        (SWAPDB, _) => Event::DatabasesSwapped,
        (VALKEY_SLOT_MIGRATION, 0 | 2 | 4) => Event::SlotImport { is_running: subevent == 0 },
        _ => return None,
    })
}

unsafe extern "C" fn on_event<L: Listener>(
    ctx: *mut RedisModuleCtx,
    event: RedisModuleEvent,
    subevent: u64,
    _data: *mut c_void,
) {
    if let Some(event) = decode(event.id, subevent) {
        // SAFETY: the context is live during this callback.
        let server = unsafe { Server::new(ctx) };
        // A panic has been printed, and there is no client to tell.
        let _ = catch_unwind(AssertUnwindSafe(|| L::on_event(server, event)));
    }
}

impl Registrar<'_> {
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
        [ROLE, PERSISTENCE, LOADING, REPLICA, CRON, SWAPDB, FORK]
            .into_iter()
            .try_for_each(|id| check(subscribe(id), c"an event"))
    }
}

//! What the module may ask the server, and its log.

use std::ffi::{CStr, c_int, c_void};
use std::marker::PhantomData;
use std::ptr::null_mut;
use std::sync::LazyLock;

use redis_module::raw::{self, RedisModuleCtx};

use super::{Arg, Reply, c_text, find_function, is_valkey};

#[derive(Clone, Copy)]
pub struct Server<'a> {
    /// Null in data type callbacks, which have no client.
    pub(super) ctx: *mut RedisModuleCtx,
    lifetime: PhantomData<&'a ()>,
}

/// The state of the server and of the running command.
#[derive(Clone, Copy)]
pub struct Flags {
    bits: u32,
    /// The write was already accepted elsewhere: by a primary, a slot's last owner, or before a
    /// restart.
    pub is_replayed: bool,
}

macro_rules! flags {
    ($($(#[$doc:meta])* $name:ident: $($flag:ident)|+;)*) => {
        impl Flags {
            $($(#[$doc])* #[inline] pub fn $name(self) -> bool {
                self.bits & ($(raw::$flag)|+) != 0
            })*
        }
    };
}

flags! {
    is_loading: REDISMODULE_CTX_FLAGS_LOADING;
    is_replica: REDISMODULE_CTX_FLAGS_SLAVE;
    is_cluster: REDISMODULE_CTX_FLAGS_CLUSTER;
    is_in_script: REDISMODULE_CTX_FLAGS_LUA;
    has_child: REDISMODULE_CTX_FLAGS_ACTIVE_CHILD;
    has_aof: REDISMODULE_CTX_FLAGS_AOF;
    has_maxmemory: REDISMODULE_CTX_FLAGS_MAXMEMORY;
    evicts: REDISMODULE_CTX_FLAGS_EVICT;
    is_out_of_memory: REDISMODULE_CTX_FLAGS_OOM;
    /// More than three quarters of `maxmemory` are in use.
    is_short_of_memory: REDISMODULE_CTX_FLAGS_OOM_WARNING;
}

type MustObey = unsafe extern "C" fn(*mut RedisModuleCtx) -> c_int;

/// Valkey's own test, which also covers the stream of a slot migration.
static VALKEY_MUST_OBEY: LazyLock<Option<MustObey>> = LazyLock::new(|| {
    // SAFETY: that is the function's signature in valkeymodule.h.
    find_function(c"ValkeyModule_MustObeyClient")
        .map(|found| unsafe { std::mem::transmute::<*mut c_void, MustObey>(found) })
});

impl<'a> Server<'a> {
    /// # Safety
    ///
    /// `ctx` is live for as long as the result.
    pub(super) unsafe fn new(ctx: *mut RedisModuleCtx) -> Self {
        Self { ctx, lifetime: PhantomData }
    }

    pub fn without_client() -> Self {
        Self { ctx: null_mut(), lifetime: PhantomData }
    }

    /// # Panics
    ///
    /// Without a client.
    #[inline]
    pub fn reply(self) -> Reply<'a> {
        assert!(!self.ctx.is_null(), "there is no client to reply to");
        Reply(self)
    }

    pub fn flags(self) -> Flags {
        // SAFETY: the context is live or null, which this function accepts.
        let bits = unsafe { api!(RedisModule_GetContextFlags)(self.ctx) } as u32;
        let flags = Flags { bits, is_replayed: false };
        let is_replicated = if self.ctx.is_null() {
            flags.is_replica()
        } else {
            // SAFETY: the context is live.
            bits & raw::REDISMODULE_CTX_FLAGS_REPLICATED != 0
                || VALKEY_MUST_OBEY.is_some_and(|test| unsafe { test(self.ctx) } != 0)
        };
        Flags { is_replayed: flags.is_loading() || is_replicated, ..flags }
    }

    /// Whether the server has the features of this Redis release. Valkey counts as Redis 7.2.
    pub fn is_at_least(self, major: c_int, minor: c_int) -> bool {
        // SAFETY: takes no arguments.
        let own = unsafe { api!(RedisModule_GetServerVersion)() };
        let version = if is_valkey() { 0x07_02_04 } else { own };
        version >= major << 16 | minor << 8
    }

    /// Whether Redis is taking over the slot of `key` from another node, as a whole.
    pub fn is_importing(self, key: &Arg) -> bool {
        // SAFETY: the key is live, and each function is tested before use.
        unsafe {
            raw::RedisModule_ClusterKeySlot
                .zip(raw::RedisModule_ClusterCanAccessKeysInSlot)
                .is_some_and(|(slot_of, can_access)| can_access(slot_of(key.0) as c_int) == 0)
        }
    }

    /// 0 without a client.
    pub fn client_id(self) -> u64 {
        // SAFETY: the context is live.
        if self.ctx.is_null() { 0 } else { unsafe { api!(RedisModule_GetClientId)(self.ctx) } }
    }

    /// Unix time in milliseconds.
    #[inline]
    pub fn now(self) -> u64 {
        // SAFETY: takes no arguments.
        unsafe { api!(RedisModule_Milliseconds)() as u64 }
    }

    /// The same when the running command began, which newer servers know without reading the clock.
    #[inline]
    pub fn command_time(self) -> u64 {
        // SAFETY: takes no arguments, and is tested before use.
        unsafe {
            raw::RedisModule_CachedMicroseconds
                .map_or_else(|| self.now(), |get| get() as u64 / 1000)
        }
    }

    pub fn warn(self, message: &str) {
        self.log(c"warning", message);
    }

    pub fn notice(self, message: &str) {
        self.log(c"notice", message);
    }

    fn log(self, level: &CStr, message: &str) {
        let message = c_text(message);
        // SAFETY: the format takes exactly one C string, so the message is never read as one.
        unsafe {
            api!(RedisModule_Log)(self.ctx, level.as_ptr(), c"%s".as_ptr(), message.as_ptr())
        };
    }
}

//! What a command may ask about the server.

use std::ffi::{CStr, c_int, c_void};
use std::marker::PhantomData;
use std::sync::LazyLock;

use redis_module::raw::{self, RedisModuleCtx};

use super::{c_text, find_function};

#[derive(Clone, Copy)]
pub struct Server<'a> {
    /// Null in data type callbacks, which have no client.
    pub(super) ctx: *mut RedisModuleCtx,
    lifetime: PhantomData<&'a ()>,
}

#[derive(Clone, Copy)]
pub struct Flags {
    /// The write was already accepted elsewhere: by a primary, or before a restart.
    pub must_obey: bool,
    pub is_loading: bool,
    pub is_replica: bool,
    pub has_maxmemory: bool,
    pub evicts: bool,
    pub is_out_of_memory: bool,
}

#[derive(Clone, Copy)]
pub struct Memory {
    pub limit: u64,
    pub used: u64,
}

type MustObey = unsafe extern "C" fn(*mut RedisModuleCtx) -> c_int;

/// Valkey's own test, which also covers the stream of a slot migration.
static VALKEY_MUST_OBEY: LazyLock<Option<MustObey>> = LazyLock::new(|| {
    // SAFETY: that is the function's signature in valkeymodule.h.
    find_function(c"ValkeyModule_MustObeyClient")
        .map(|found| unsafe { std::mem::transmute::<*mut c_void, MustObey>(found) })
});

impl Server<'_> {
    /// # Safety
    ///
    /// `ctx` is live for as long as the result.
    pub(super) unsafe fn new(ctx: *mut RedisModuleCtx) -> Self {
        Self { ctx, lifetime: PhantomData }
    }

    pub(super) fn without_client() -> Self {
        Self { ctx: std::ptr::null_mut(), lifetime: PhantomData }
    }

    pub fn flags(self) -> Flags {
        // SAFETY: the context is live or null, which this function accepts.
        let flags = unsafe { api!(RedisModule_GetContextFlags)(self.ctx) } as u32;
        let has = |flag| flags & flag != 0;
        let (is_loading, is_replica) =
            (has(raw::REDISMODULE_CTX_FLAGS_LOADING), has(raw::REDISMODULE_CTX_FLAGS_SLAVE));
        let is_replicated = if self.ctx.is_null() {
            is_replica
        } else {
            // SAFETY: the context is live.
            has(raw::REDISMODULE_CTX_FLAGS_REPLICATED)
                || VALKEY_MUST_OBEY.is_some_and(|test| unsafe { test(self.ctx) } != 0)
        };
        Flags {
            must_obey: is_loading || is_replicated,
            is_loading,
            is_replica,
            has_maxmemory: has(raw::REDISMODULE_CTX_FLAGS_MAXMEMORY),
            evicts: has(raw::REDISMODULE_CTX_FLAGS_EVICT),
            is_out_of_memory: has(raw::REDISMODULE_CTX_FLAGS_OOM),
        }
    }

    /// Runs `INFO memory`, which takes tens of microseconds.
    pub fn memory(self) -> Memory {
        // SAFETY: the report is freed once, after its last use. A missing field reads as 0.
        unsafe {
            let info = api!(RedisModule_GetServerInfo)(std::ptr::null_mut(), c"memory".as_ptr());
            let field = |name: &CStr| {
                api!(RedisModule_ServerInfoGetFieldUnsigned)(
                    info,
                    name.as_ptr(),
                    std::ptr::null_mut(),
                )
            };
            let used = field(c"used_memory").saturating_sub(field(c"mem_not_counted_for_evict"));
            let memory = Memory { limit: field(c"maxmemory"), used };
            api!(RedisModule_FreeServerInfo)(std::ptr::null_mut(), info);
            memory
        }
    }

    /// Unix time in milliseconds.
    pub fn now(self) -> u64 {
        // SAFETY: takes no arguments.
        unsafe { api!(RedisModule_Milliseconds)() as u64 }
    }

    pub(super) fn warn(self, message: &str) {
        let message = c_text(message);
        // SAFETY: the format takes exactly one C string, so the message is never read as one.
        unsafe {
            api!(RedisModule_Log)(self.ctx, c"warning".as_ptr(), c"%s".as_ptr(), message.as_ptr())
        };
    }
}

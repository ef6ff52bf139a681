//! Every call across the module API, behind safe types.
//!
//! The `redis-module` crate supplies the bindings. Its high-level layer is not used: it
//! allocates for every argument, and aborts on servers that lack a function or know a newer key
//! type.
//!
//! The safety comments here take three things as given. The server fills in the API pointers
//! before any other code runs and never changes them. It calls commands and callbacks on its
//! main thread or in a forked child, except `free`. What it passes to a callback stays valid
//! until that returns.

/// An API function that Redis 6.2 has. Newer ones are `Option`s, tested where they are used.
macro_rules! api {
    ($function:ident) => {
        redis_module::raw::$function.expect(stringify!($function))
    };
}

mod alloc;
mod call;
mod configs;
mod data_type;
mod docs;
mod key;
mod publish;
mod rdb;
mod register;
mod reply;
mod server;

use std::ffi::{CStr, CString, c_int, c_void};
use std::sync::LazyLock;

use redis_module::raw::{self, RedisModuleCtx, RedisModuleString};

pub use self::call::{Arg, Call};
pub use self::key::{ReadKey, WrongType};
pub use self::publish::{Line, Word};
pub use self::reply::Reply;
pub use self::server::{Flags, Memory, Server};
use crate::{config, filter, metrics};

const OK: c_int = raw::REDISMODULE_OK as c_int;
const ERR: c_int = raw::REDISMODULE_ERR as c_int;

/// Valkey's `HANDLE_ATOMIC_SLOT_MIGRATION`. Without it, `CLUSTER MIGRATESLOTS` is disabled.
const VALKEY_SLOT_MIGRATION: u32 = 1 << 5;

/// The entry point that the server calls on `loadmodule`.
///
/// # Safety
///
/// `ctx` is the server's loading context, and `argv` points to `argc` strings.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn RedisModule_OnLoad(
    ctx: *mut RedisModuleCtx,
    argv: *mut *mut RedisModuleString,
    argc: c_int,
) -> c_int {
    // SAFETY: the caller's promise. Nothing has been allocated yet, so every allocation from
    // here on comes from the server.
    let (server, args) = unsafe {
        if raw::Export_RedisModule_Init(
            ctx,
            c"bf".as_ptr(),
            version(),
            raw::REDISMODULE_APIVER_1 as c_int,
        ) != OK
        {
            Server::without_client()
                .warn("ironbloom cannot load beside another module named bf, such as RedisBloom");
            return ERR;
        }
        (Server::new(ctx), Arg::slice(argv, argc))
    };
    match load(server, args) {
        Ok(()) => OK,
        Err(cause) => {
            server.warn(&cause);
            ERR
        }
    }
}

fn load(server: Server, args: &[Arg]) -> Result<(), String> {
    // SAFETY: reads a pointer that initialisation has just set or left null.
    if unsafe { raw::RedisModule_DefragAlloc }.is_none() {
        return Err("ironbloom needs Redis 6.2 or newer".into());
    }
    config::apply_load_arguments(args)?;

    set_signal_on_close(server, false);
    // SAFETY: the context is live, and `report` has the signature of an INFO callback.
    check(unsafe { api!(RedisModule_RegisterInfoFunc)(server.ctx, Some(report)) }, c"INFO")?;
    data_type::register(server)?;
    register::commands(server)?;
    configs::register(server)
}

/// Sets the module's options, of which only this one ever changes: whether closing a key that is
/// open for writing signals it as modified.
#[inline]
fn set_signal_on_close(server: Server, signal: bool) {
    static LASTING: LazyLock<u32> = LazyLock::new(|| {
        raw::REDISMODULE_OPTIONS_HANDLE_IO_ERRORS
            | raw::REDISMODULE_OPTIONS_HANDLE_REPL_ASYNC_LOAD
            | if is_valkey() { VALKEY_SLOT_MIGRATION } else { 0 }
    });
    let silent = if signal { 0 } else { raw::REDISMODULE_OPTION_NO_IMPLICIT_SIGNAL_MODIFIED };
    // SAFETY: the context is live. The server only stores the number.
    unsafe { api!(RedisModule_SetModuleOptions)(server.ctx, (*LASTING | silent) as c_int) };
}

/// The crate's version as `MODULE LIST` shows it: 1.2.3 is 10203.
fn version() -> c_int {
    env!("CARGO_PKG_VERSION")
        .split('.')
        .fold(0, |number, part| number * 100 + part.parse().unwrap_or(0))
}

fn check(status: c_int, what: &CStr) -> Result<(), String> {
    let refused = || format!("the server refused to register {}", what.to_string_lossy());
    (status == OK).then_some(()).ok_or_else(refused)
}

/// An API function that the bindings do not know.
fn find_function(name: &CStr) -> Option<*mut c_void> {
    let mut function: *mut c_void = std::ptr::null_mut();
    // SAFETY: the server writes one pointer to `function`, or nothing.
    let status = unsafe { api!(RedisModule_GetApi)(name.as_ptr(), (&raw mut function).cast()) };
    (status == OK).then_some(function)
}

fn is_valkey() -> bool {
    find_function(c"ValkeyModule_GetServerVersion").is_some()
}

/// Text for the server. Ours holds no NUL, since client bytes are escaped before they get here.
fn c_text(text: impl Into<Vec<u8>>) -> CString {
    CString::new(text).unwrap_or_default()
}

extern "C" fn report(ctx: *mut raw::RedisModuleInfoCtx, _for_crash_report: c_int) {
    let kernel = c_text(filter::cpu::kernel_name());
    // SAFETY: the context is live, and the server copies each string.
    unsafe {
        api!(RedisModule_InfoAddSection)(ctx, c"".as_ptr());
        for (name, value) in metrics::snapshot() {
            api!(RedisModule_InfoAddFieldULongLong)(ctx, name.as_ptr(), value);
        }
        api!(RedisModule_InfoAddFieldCString)(ctx, c"kernel".as_ptr(), kernel.as_ptr());
    }
}

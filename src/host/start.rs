//! Loading the module.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::LazyLock;

use redis_module::raw::{self, RedisModuleCtx, RedisModuleString};

use super::{Arg, ERR, OK, Server, is_valkey};

/// Valkey's `HANDLE_ATOMIC_SLOT_MIGRATION`. Without it, `CLUSTER MIGRATESLOTS` is disabled.
const VALKEY_SLOT_MIGRATION: u32 = 1 << 5;

/// What the server loads.
pub trait Module {
    /// For the log, if another module has the name.
    const NAME_IS_TAKEN: &str;

    /// The name to load under. It must not allocate, since the allocator is not the server's yet.
    fn name(args: &[Arg]) -> &'static CStr;

    /// Registers everything, or says why it cannot.
    fn load(server: Registrar, args: &[Arg]) -> Result<(), String>;
}

/// The server while the module loads, which is the only time at which anything can be registered.
#[derive(Clone, Copy)]
pub struct Registrar<'a>(pub Server<'a>, ());

/// # Safety
///
/// `ctx` is the server's loading context, and `argv` points to `argc` strings.
pub unsafe fn start<M: Module>(
    ctx: *mut RedisModuleCtx,
    argv: *mut *mut RedisModuleString,
    argc: c_int,
) -> c_int {
    type GetApi = unsafe extern "C" fn(*const c_char, *mut c_void) -> c_int;
    // SAFETY: the caller's promise. As in redismodule.h, a context begins with the function that
    // finds all others; the name depends on the arguments, so the one that reads those comes first.
    // Nothing has been allocated yet, so every allocation from here on comes from the server.
    let (server, args, status) = unsafe {
        let get_api = ctx.cast::<GetApi>().read();
        get_api(
            c"RedisModule_StringPtrLen".as_ptr(),
            (&raw mut raw::RedisModule_StringPtrLen).cast(),
        );
        let (args, api_version) = (Arg::slice(argv, argc), raw::REDISMODULE_APIVER_1 as c_int);
        let status =
            raw::Export_RedisModule_Init(ctx, M::name(args).as_ptr(), version(), api_version);
        (Server::new(ctx), args, status)
    };
    if status != OK {
        Server::without_client().warn(M::NAME_IS_TAKEN);
        return ERR;
    }
    // SAFETY: reads a pointer that initialisation has just set or left null.
    if unsafe { raw::RedisModule_DefragAlloc }.is_none() {
        server.warn("the module needs Redis 6.2 or newer");
        return ERR;
    }
    set_signal_on_close(server, false);
    M::load(Registrar(server, ()), args)
        .inspect_err(|cause| server.warn(cause))
        .map_or(ERR, |()| OK)
}

/// Sets the module's options, of which only this one ever changes: whether closing a key that is
/// open for writing signals it as modified.
#[inline]
pub(super) fn set_signal_on_close(server: Server, signal: bool) {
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

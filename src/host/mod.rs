//! Every call across the module API, behind safe types. It knows no filter and no command.
//!
//! The `redis-module` crate supplies the bindings. Its high-level layer is not used: it
//! allocates for every argument, and aborts on servers that lack a function or know a newer key
//! type.
//!
//! The safety comments here take three things as given. The server fills in the API pointers
//! before any other code runs and never changes them. It runs one command or callback at a time,
//! under its global lock or in a forked child: mostly on its main thread, but another module may
//! hold that lock on a thread of its own. Only `free` runs without the lock. What the server passes
//! to a callback stays valid until that returns.

/// An API function that Redis 6.2 has. Newer ones are `Option`s, tested where they are used.
macro_rules! api {
    ($function:ident) => {
        redis_module::raw::$function.expect(stringify!($function))
    };
}

mod alloc;
mod commands;
mod configs;
mod data_type;
mod defrag;
mod docs;
mod events;
mod info;
mod key;
mod rdb;
mod reply;
mod server;
mod start;
mod stream;
mod strings;

use std::ffi::{CStr, CString, c_int, c_void};
use std::sync::LazyLock;

use redis_module::raw;

pub use self::commands::{Command, EntryPoint, Invoke, KeyUse};
pub use self::configs::Config;
pub use self::data_type::{Callbacks, DataType};
pub use self::defrag::Defrag;
pub use self::docs::{Param, Value};
pub use self::events::{Event, Listener};
pub use self::info::InfoSection;
pub use self::key::{Keys, ReadKey, WriteKey, WrongType};
pub use self::rdb::{Rdb, Rewrite};
pub use self::reply::Reply;
pub use self::server::{Flags, Server};
pub use self::start::{Module, Registrar, start};
pub use self::stream::Word;
pub use self::strings::Arg;

/// Defines the function that the server calls on `loadmodule`, for a type that is a [`Module`].
macro_rules! entry_point {
    ($module:ty) => {
        /// # Safety
        ///
        /// `ctx` is the server's loading context, and `argv` points to `argc` strings.
        #[allow(unsafe_code)]
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn RedisModule_OnLoad(
            ctx: *mut std::ffi::c_void,
            argv: *mut std::ffi::c_void,
            argc: std::ffi::c_int,
        ) -> std::ffi::c_int {
            // SAFETY: the caller's promise.
            unsafe { $crate::host::start::<$module>(ctx.cast(), argv.cast(), argc) }
        }
    };
}
pub(crate) use entry_point;

const OK: c_int = raw::REDISMODULE_OK as c_int;
const ERR: c_int = raw::REDISMODULE_ERR as c_int;

fn check(status: c_int, what: &CStr) -> Result<(), String> {
    let refused = || format!("the server refused to register {}", what.to_string_lossy());
    (status == OK).ok_or_else(refused)
}

/// An API function that the bindings do not know.
fn find_function(name: &CStr) -> Option<*mut c_void> {
    let mut function: *mut c_void = std::ptr::null_mut();
    // SAFETY: the server writes one pointer to `function`, or nothing.
    let status = unsafe { api!(RedisModule_GetApi)(name.as_ptr(), (&raw mut function).cast()) };
    (status == OK).then_some(function)
}

fn is_valkey() -> bool {
    static IS_VALKEY: LazyLock<bool> =
        LazyLock::new(|| find_function(c"ValkeyModule_GetServerVersion").is_some());
    *IS_VALKEY
}

/// Text for the server. Ours holds no NUL, since client bytes are escaped before they get here.
fn c_text(text: impl Into<Vec<u8>>) -> CString {
    CString::new(text).unwrap_or_default()
}

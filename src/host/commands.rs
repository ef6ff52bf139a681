//! Registering commands, and the callback through which each enters.

use std::ffi::{CStr, c_int};
use std::panic::{AssertUnwindSafe, catch_unwind};

use redis_module::raw::{self, RedisModuleCtx, RedisModuleString};

use super::{Arg, Keys, OK, Param, Registrar, Server, c_text, check, docs};

/// The server passes a callback no data of ours, so each command is a type of its own.
pub trait Invoke {
    /// Runs the command, whose name is the first of `argv`.
    fn invoke<'a>(server: Server<'a>, keys: Keys<'a>, argv: &'a [Arg]);
}

/// The function that the server calls for a command.
#[derive(Clone, Copy)]
pub struct EntryPoint(
    unsafe extern "C" fn(*mut RedisModuleCtx, *mut *mut RedisModuleString, c_int) -> c_int,
);

impl EntryPoint {
    pub const fn of<C: Invoke>() -> Self {
        Self(callback::<C>)
    }
}

unsafe extern "C" fn callback<C: Invoke>(
    ctx: *mut RedisModuleCtx,
    argv: *mut *mut RedisModuleString,
    argc: c_int,
) -> c_int {
    // SAFETY: the context and the arguments are live until this callback returns.
    let (server, argv) = unsafe { (Server::new(ctx), Arg::slice(argv, argc)) };
    if catch_unwind(AssertUnwindSafe(|| C::invoke(server, Keys::new(server), argv))).is_err() {
        server
            .reply()
            .error("ERR internal error in a module; the server's standard error has the cause");
    }
    OK
}

/// Which arguments are keys, and what is done to them.
#[derive(Clone, Copy, PartialEq)]
pub enum KeyUse {
    None,
    ReadsFirst,
    WritesFirst,
    WritesFirstAndReadsRest,
}

/// A command as the server knows it.
pub struct Command<'a> {
    pub name: &'a CStr,
    pub entry_point: EntryPoint,
    pub flags: &'a CStr,
    /// The server's own ACL categories, and one that [the module has added](Registrar::add_category).
    pub categories: (&'a str, Option<&'a str>),
    pub keys: KeyUse,
    /// Counting the name; negative for "at least".
    pub arity: i32,
    pub params: &'a [Param],
    pub tips: Option<&'a CStr>,
    pub complexity: &'a CStr,
    pub summary: &'a CStr,
    pub since: &'a CStr,
}

impl Registrar<'_> {
    /// Makes an ACL category, and tells whether the server has such a thing.
    pub fn add_category(self, name: &str) -> bool {
        let name = c_text(name);
        // SAFETY: the context is the loading one, and the server copies the name. Adding fails if
        // the category exists, and then it can be used all the same.
        unsafe {
            raw::RedisModule_AddACLCategory.map(|add| add(self.0.ctx, name.as_ptr())).is_some()
        }
    }

    pub fn add_command(self, command: &Command) -> Result<(), String> {
        let Command { name, entry_point: EntryPoint(callback), flags, .. } = *command;
        let (first, last, step) = match command.keys {
            KeyUse::None => (0, 0, 0),
            KeyUse::ReadsFirst | KeyUse::WritesFirst => (1, 1, 1),
            KeyUse::WritesFirstAndReadsRest => (1, -1, 1),
        };
        let (servers, own) = command.categories;
        let categories = c_text(own.map_or(servers.into(), |own| format!("{servers} {own}")));
        // SAFETY: the context is the loading one, the server copies the strings, and each optional
        // function is tested before use.
        unsafe {
            let create = api!(RedisModule_CreateCommand);
            check(
                create(
                    self.0.ctx,
                    name.as_ptr(),
                    Some(callback),
                    flags.as_ptr(),
                    first,
                    last,
                    step,
                ),
                name,
            )?;
            let Some(find) = raw::RedisModule_GetCommand else { return Ok(()) };
            let registered = find(self.0.ctx, name.as_ptr());
            check(docs::describe(registered, command), name)?;
            let set_categories = raw::RedisModule_SetCommandACLCategories;
            check(set_categories.map_or(OK, |set| set(registered, categories.as_ptr())), name)
        }
    }
}

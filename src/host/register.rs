//! Registering the command table, and the callback through which every command enters.

use std::ffi::c_int;
use std::panic::{AssertUnwindSafe, catch_unwind};

use redis_module::raw::{self, RedisModuleCtx, RedisModuleString};

use super::key::Keys;
use super::{Arg, Call, OK, Reply, Server, c_text, check, docs};
use crate::commands::table::{COMMANDS, Command};
use crate::filter::forecast;

type Callback =
    unsafe extern "C" fn(*mut RedisModuleCtx, *mut *mut RedisModuleString, c_int) -> c_int;

/// The server passes a callback no data of ours, so each command needs a function of its own.
macro_rules! callbacks {
    ($($index:literal)*) => { [$(callback::<$index>),*] };
}

const CALLBACKS: [Callback; COMMANDS.len()] = callbacks!(
    0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19
    20 21 22 23 24 25 26 27 28 29 30 31 32 33 34 35 36 37 38 39
);

unsafe extern "C" fn callback<const INDEX: usize>(
    ctx: *mut RedisModuleCtx,
    argv: *mut *mut RedisModuleString,
    argc: c_int,
) -> c_int {
    // SAFETY: the context and the arguments are live until this callback returns.
    let (server, argv) = unsafe { (Server::new(ctx), Arg::slice(argv, argc)) };
    run(&COMMANDS[INDEX], server, argv);
    OK
}

#[inline]
fn run(command: &Command, server: Server, argv: &[Arg]) {
    let Command { name, family, .. } = *command;
    let reply = Reply(server);
    let outcome = catch_unwind(AssertUnwindSafe(|| {
        let (key, args) = command.split_arguments(argv)?;
        if let [item] = args {
            forecast::prefetch(item);
        }
        (command.run)(&mut Call { name, family, key, args, keys: Keys::new(server), reply, server })
    }));
    match outcome {
        Ok(Ok(())) => {}
        Ok(Err(error)) => reply.error(&error.text(name, family)),
        Err(_) => reply
            .error("ERR internal error in ironbloom; the server's standard error has the cause"),
    }
}

pub(super) fn commands(server: Server) -> Result<(), String> {
    // SAFETY: the context is the loading one, the server copies the strings, and each optional
    // function is tested before use.
    unsafe {
        // Adding fails if the category exists, and then it can be used all the same.
        let has_categories = raw::RedisModule_AddACLCategory
            .map(|add| [c"bloom", c"cuckoo"].map(|category| add(server.ctx, category.as_ptr())))
            .is_some();
        for (command, callback) in COMMANDS.iter().zip(CALLBACKS) {
            let (name, flags) = (command.name.as_ptr(), command.access.flags().as_ptr());
            let last_key = if command.has_source_keys() { -1 } else { 1 };
            check(
                api!(RedisModule_CreateCommand)(
                    server.ctx,
                    name,
                    Some(callback),
                    flags,
                    1,
                    last_key,
                    1,
                ),
                command.name,
            )?;

            let Some(find) = raw::RedisModule_GetCommand else { continue };
            let registered = find(server.ctx, name);
            check(docs::describe(registered, command), command.name)?;
            if let Some(set_categories) = raw::RedisModule_SetCommandACLCategories {
                let family =
                    if has_categories { command.family.pick(" bloom", " cuckoo") } else { "" };
                let categories = c_text([command.access.categories(), family].concat());
                check(set_categories(registered, categories.as_ptr()), command.name)?;
            }
        }
    }
    Ok(())
}

//! The settings in `CONFIG`, on servers that let modules have any.

use std::cell::Cell;
use std::ffi::{c_char, c_int, c_void};
use std::mem::ManuallyDrop;

use redis_module::raw::{self, RedisModuleString};

use super::call::OwnedString;
use super::{Arg, ERR, OK, Server, c_text, check, is_valkey};
use crate::config::{SETTINGS, Setting};

thread_local! {
    /// The server "sets" each default while the module loads, which is not a choice by anyone.
    static APPLYING_DEFAULTS: Cell<bool> = const { Cell::new(false) };
    /// The server skips a value that equals the current one, though choosing a default counts.
    static HIDING_VALUES: Cell<bool> = const { Cell::new(false) };
    /// The server borrows the result of `get`, and copies it at once.
    static LAST_READ: Cell<*mut RedisModuleString> = const { Cell::new(std::ptr::null_mut()) };
}

pub(super) fn register(server: Server) -> Result<(), String> {
    // SAFETY: the context is the loading one, the server copies the strings, and each setting is
    // a static that the callbacks only read through a shared reference.
    unsafe {
        let (Some(register), Some(load)) =
            (raw::RedisModule_RegisterStringConfig, raw::RedisModule_LoadConfigs)
        else {
            return Ok(());
        };
        // Only Redis 8 knows names without the module's prefix; Redis 7 would lose them silently.
        let unprefixed = !is_valkey() && api!(RedisModule_GetServerVersion)() >= 0x08_00_00;
        let flags = if unprefixed { raw::REDISMODULE_CONFIG_UNPREFIXED } else { 0 };
        for setting in SETTINGS {
            // Load arguments become the defaults, so that the configuration file overrides them.
            let default = c_text(setting.text());
            let data = std::ptr::from_ref(setting).cast_mut().cast();
            let status = register(
                server.ctx,
                setting.name.as_ptr(),
                default.as_ptr(),
                flags,
                Some(get),
                Some(set),
                None,
                data,
            );
            check(status, setting.name)?;
        }
        APPLYING_DEFAULTS.set(true);
        if let Some(load_defaults) = raw::RedisModule_LoadDefaultConfigs {
            check(load_defaults(server.ctx), c"the default settings")?;
            APPLYING_DEFAULTS.set(false);
        }
        HIDING_VALUES.set(true);
        let status = load(server.ctx);
        HIDING_VALUES.set(false);
        APPLYING_DEFAULTS.set(false);
        check(status, c"the settings")
    }
}

unsafe extern "C" fn get(_name: *const c_char, setting: *mut c_void) -> *mut RedisModuleString {
    // SAFETY: `register` passed a `&'static Setting`.
    let setting = unsafe { &*setting.cast::<Setting>() };
    let text = if HIDING_VALUES.get() { String::new() } else { setting.text() };
    let text = ManuallyDrop::new(OwnedString::new(text.as_bytes()));
    let previous = LAST_READ.replace(text.0);
    if !previous.is_null() {
        drop(OwnedString(previous));
    }
    text.0
}

unsafe extern "C" fn set(
    _name: *const c_char,
    value: *mut RedisModuleString,
    setting: *mut c_void,
    error: *mut *mut RedisModuleString,
) -> c_int {
    // SAFETY: `register` passed a `&'static Setting`.
    let (setting, value) = (unsafe { &*setting.cast::<Setting>() }, Arg(value));
    if APPLYING_DEFAULTS.get() && value.as_ref() == setting.text().as_bytes() {
        return OK;
    }
    let Err(cause) = setting.set(value.as_ref()) else { return OK };
    // SAFETY: the server gives us a place for the message, and frees the message itself.
    unsafe { *error = ManuallyDrop::new(OwnedString::new(cause.as_bytes())).0 };
    ERR
}

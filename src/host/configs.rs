//! Settings in `CONFIG`, on servers that let modules have any.

use std::cell::Cell;
use std::ffi::{c_char, c_int, c_void};
use std::mem::ManuallyDrop;

use redis_module::raw::{self, RedisModuleString};

use super::strings::OwnedString;
use super::{Arg, ERR, OK, Registrar, c_text, check};

/// A setting whose value is text.
pub trait Config: Sync + 'static {
    fn name(&self) -> String;

    fn text(&self) -> String;

    /// Takes a new value, or says what a valid one is.
    fn set(&self, text: &[u8]) -> Result<(), String>;
}

impl Registrar<'_> {
    /// The present values become the defaults, so that the configuration file overrides them.
    pub fn add_configs<C: Config>(self, configs: &[&'static C]) -> Result<(), String> {
        // SAFETY: the context is the loading one, the server copies the strings, and each setting is
        // a static that the callbacks only read through a shared reference.
        unsafe {
            let (Some(register), Some(load)) =
                (raw::RedisModule_RegisterStringConfig, raw::RedisModule_LoadConfigs)
            else {
                return Ok(());
            };
            // Only Redis 8 knows names without the module's prefix; Redis 7 would lose them silently.
            let flags =
                if self.0.is_at_least(8, 0) { raw::REDISMODULE_CONFIG_UNPREFIXED } else { 0 };
            for &config in configs {
                let (name, default) = (c_text(config.name()), c_text(config.text()));
                let status = register(
                    self.0.ctx,
                    name.as_ptr(),
                    default.as_ptr(),
                    flags,
                    Some(get::<C>),
                    Some(set::<C>),
                    None,
                    std::ptr::from_ref(config).cast_mut().cast(),
                );
                check(status, &name)?;
            }
            check(load(self.0.ctx), c"the settings")
        }
    }
}

unsafe extern "C" fn get<C: Config>(
    _: *const c_char,
    config: *mut c_void,
) -> *mut RedisModuleString {
    thread_local! {
        /// The server borrows the result, and copies it at once.
        static LAST_READ: Cell<*mut RedisModuleString> = const { Cell::new(std::ptr::null_mut()) };
    }
    // SAFETY: `add_configs` passed a `&'static C`.
    let config = unsafe { &*config.cast::<C>() };
    let text = ManuallyDrop::new(OwnedString::new(config.text().as_bytes()));
    let previous = LAST_READ.replace(text.0);
    if !previous.is_null() {
        drop(OwnedString(previous));
    }
    text.0
}

unsafe extern "C" fn set<C: Config>(
    _: *const c_char,
    value: *mut RedisModuleString,
    config: *mut c_void,
    error: *mut *mut RedisModuleString,
) -> c_int {
    // SAFETY: `add_configs` passed a `&'static C`.
    let config = unsafe { &*config.cast::<C>() };
    let Err(cause) = config.set(Arg(value).as_ref()) else { return OK };
    // SAFETY: the server gives us a place for the message, and frees the message itself.
    unsafe { *error = ManuallyDrop::new(OwnedString::new(cause.as_bytes())).0 };
    ERR
}

//! Reading the server's `INFO`, and adding a section to it.

use std::ffi::{CStr, c_int};
use std::ptr::null_mut;

use redis_module::raw::{RedisModuleInfoCtx, RedisModuleServerInfoData};

use super::{Registrar, Server, c_text, check};

/// One section of `INFO`.
pub struct Report(*mut RedisModuleServerInfoData);

impl Report {
    pub fn text(&self, field: &str) -> Option<&str> {
        // SAFETY: the report is live, and owns the text that it gives, if any.
        unsafe {
            let text = api!(RedisModule_ServerInfoGetFieldC)(self.0, c_text(field).as_ptr());
            (!text.is_null()).then(|| CStr::from_ptr(text).to_str().ok())?
        }
    }

    /// A missing field reads as 0.
    pub fn number(&self, field: &str) -> u64 {
        self.text(field).and_then(|text| text.parse().ok()).unwrap_or(0)
    }
}

impl Drop for Report {
    fn drop(&mut self) {
        // SAFETY: frees the report once.
        unsafe { api!(RedisModule_FreeServerInfo)(null_mut(), self.0) };
    }
}

impl Server<'_> {
    /// This takes tens of microseconds.
    pub fn info(self, section: &CStr) -> Report {
        // SAFETY: the server needs no context for a report that we free.
        Report(unsafe { api!(RedisModule_GetServerInfo)(null_mut(), section.as_ptr()) })
    }
}

/// The module's own section.
pub trait InfoSection {
    /// Names and values.
    fn fields() -> Vec<(&'static CStr, String)>;
}

extern "C" fn report<S: InfoSection>(ctx: *mut RedisModuleInfoCtx, _for_crash_report: c_int) {
    // SAFETY: the context is live, and the server copies each string.
    unsafe {
        api!(RedisModule_InfoAddSection)(ctx, c"".as_ptr());
        for (name, value) in S::fields() {
            api!(RedisModule_InfoAddFieldCString)(ctx, name.as_ptr(), c_text(value).as_ptr());
        }
    }
}

impl Registrar<'_> {
    pub fn add_info<S: InfoSection>(self) -> Result<(), String> {
        // SAFETY: the context is live, and `report` has the signature of an INFO callback.
        check(unsafe { api!(RedisModule_RegisterInfoFunc)(self.0.ctx, Some(report::<S>)) }, c"INFO")
    }
}

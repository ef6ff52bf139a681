//! Replies, streamed straight into the client's buffer.

use std::ffi::{CStr, c_long};

use redis_module::raw;

use super::{Server, c_text};

/// Each method writes one value. Redis 6.2 gives modules no booleans or maps, so they fall back
/// to their RESP2 forms there.
#[derive(Clone, Copy)]
pub struct Reply<'a>(pub(super) Server<'a>);

impl Reply<'_> {
    pub fn ok(self) {
        self.status(c"OK");
    }

    pub fn status(self, text: &CStr) {
        // SAFETY: the context is live, and the server copies the text.
        unsafe { api!(RedisModule_ReplyWithSimpleString)(self.0.ctx, text.as_ptr()) };
    }

    pub fn error(self, text: &str) {
        let text = c_text(text);
        // SAFETY: the context is live, and the server copies the text.
        unsafe { api!(RedisModule_ReplyWithError)(self.0.ctx, text.as_ptr()) };
    }

    pub fn bulk(self, bytes: &[u8]) {
        // SAFETY: the context is live, and the server copies the bytes.
        unsafe {
            api!(RedisModule_ReplyWithStringBuffer)(self.0.ctx, bytes.as_ptr().cast(), bytes.len())
        };
    }

    #[inline]
    pub fn integer(self, value: i64) {
        // SAFETY: the context is live.
        unsafe { api!(RedisModule_ReplyWithLongLong)(self.0.ctx, value) };
    }

    pub fn count(self, value: u64) {
        self.integer(value.try_into().unwrap_or(i64::MAX));
    }

    pub fn double(self, value: f64) {
        // SAFETY: the context is live.
        unsafe { api!(RedisModule_ReplyWithDouble)(self.0.ctx, value) };
    }

    pub fn null(self) {
        // SAFETY: the context is live.
        unsafe { api!(RedisModule_ReplyWithNull)(self.0.ctx) };
    }

    #[inline]
    pub fn boolean(self, value: bool) {
        // SAFETY: the context is live.
        unsafe {
            match raw::RedisModule_ReplyWithBool {
                Some(reply) => _ = reply(self.0.ctx, value.into()),
                None => self.integer(value.into()),
            }
        }
    }

    /// Announces `len` values to follow.
    pub fn array(self, len: usize) {
        // SAFETY: the context is live.
        unsafe { api!(RedisModule_ReplyWithArray)(self.0.ctx, len as c_long) };
    }

    /// Announces `len` names and values to follow.
    pub fn map(self, len: usize) {
        // SAFETY: the context is live.
        unsafe {
            match raw::RedisModule_ReplyWithMap {
                Some(reply) => _ = reply(self.0.ctx, len as c_long),
                None => self.array(2 * len),
            }
        }
    }

    pub fn is_resp3(self) -> bool {
        // SAFETY: the context is live.
        let flags = unsafe { api!(RedisModule_GetContextFlags)(self.0.ctx) };
        flags as u32 & raw::REDISMODULE_CTX_FLAGS_RESP3 != 0
    }
}

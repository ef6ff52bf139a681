//! The server's RDB stream as the codec's source and sink.

use redis_module::raw::RedisModuleIO;

use crate::filter::codec::rdb::{Sink, Source};
use crate::filter::{Error, Result};

pub(super) struct Rdb(*mut RedisModuleIO);

impl Rdb {
    /// # Safety
    ///
    /// `io` is live for as long as the result.
    pub unsafe fn new(io: *mut RedisModuleIO) -> Self {
        Self(io)
    }

    /// A failed read returns zero or null and only marks the stream.
    fn checked<T>(&self, value: T) -> Result<T> {
        // SAFETY: the stream is live.
        let failed = unsafe { api!(RedisModule_IsIOError)(self.0) } != 0;
        if failed { Err(Error::Corrupt("the value is cut short or malformed")) } else { Ok(value) }
    }
}

impl Sink for Rdb {
    fn unsigned(&mut self, value: u64) {
        // SAFETY: the stream is live.
        unsafe { api!(RedisModule_SaveUnsigned)(self.0, value) };
    }

    fn double(&mut self, value: f64) {
        // SAFETY: the stream is live.
        unsafe { api!(RedisModule_SaveDouble)(self.0, value) };
    }

    fn bytes(&mut self, value: &[u8]) {
        // SAFETY: the stream is live, and the server only reads the bytes.
        unsafe { api!(RedisModule_SaveStringBuffer)(self.0, value.as_ptr().cast(), value.len()) };
    }
}

impl Source for Rdb {
    fn unsigned(&mut self) -> Result<u64> {
        // SAFETY: the stream is live.
        self.checked(unsafe { api!(RedisModule_LoadUnsigned)(self.0) })
    }

    fn double(&mut self) -> Result<f64> {
        // SAFETY: the stream is live.
        self.checked(unsafe { api!(RedisModule_LoadDouble)(self.0) })
    }

    fn bytes(&mut self) -> Result<Box<[u8]>> {
        let mut len = 0;
        // SAFETY: unless the read fails, we own `len` bytes from the server's allocator, which is
        // our global one and ignores sizes when freeing. An empty box would never free them.
        unsafe {
            let bytes = self.checked(api!(RedisModule_LoadStringBuffer)(self.0, &mut len))?;
            if len == 0 {
                api!(RedisModule_Free)(bytes.cast());
                return Ok(Box::default());
            }
            Ok(Box::from_raw(std::ptr::slice_from_raw_parts_mut(bytes.cast(), len)))
        }
    }
}

//! The streams to which the server saves values, and from which it loads them.

use std::ffi::CStr;

use redis_module::raw::{RedisModuleIO, RedisModuleString};

use super::Arg;

/// An RDB file or a `DUMP` payload. A read gives nothing if the next value is missing or of another
/// kind.
pub struct Rdb(*mut RedisModuleIO);

impl Rdb {
    /// # Safety
    ///
    /// `io` is live for as long as the result.
    pub(super) unsafe fn new(io: *mut RedisModuleIO) -> Self {
        Self(io)
    }

    /// A copy of the handle of the key's name, which is valid while the stream is.
    pub fn key(&self) -> Option<KeyName<'_>> {
        // SAFETY: the stream is live.
        let name = unsafe { api!(RedisModule_GetKeyNameFromIO)(self.0) };
        (!name.is_null()).then(|| KeyName(Arg(name.cast_mut()), std::marker::PhantomData))
    }

    pub fn write_unsigned(&mut self, value: u64) {
        // SAFETY: the stream is live.
        unsafe { api!(RedisModule_SaveUnsigned)(self.0, value) };
    }

    pub fn write_double(&mut self, value: f64) {
        // SAFETY: the stream is live.
        unsafe { api!(RedisModule_SaveDouble)(self.0, value) };
    }

    pub fn write_bytes(&mut self, value: &[u8]) {
        // SAFETY: the stream is live, and the server only reads the bytes.
        unsafe { api!(RedisModule_SaveStringBuffer)(self.0, value.as_ptr().cast(), value.len()) };
    }

    /// A failed read returns zero or null and only marks the stream.
    fn checked<T>(&self, value: T) -> Option<T> {
        // SAFETY: the stream is live.
        (unsafe { api!(RedisModule_IsIOError)(self.0) } == 0).then_some(value)
    }

    pub fn read_unsigned(&self) -> Option<u64> {
        // SAFETY: the stream is live.
        self.checked(unsafe { api!(RedisModule_LoadUnsigned)(self.0) })
    }

    pub fn read_double(&self) -> Option<f64> {
        // SAFETY: the stream is live.
        self.checked(unsafe { api!(RedisModule_LoadDouble)(self.0) })
    }

    pub fn read_bytes(&self) -> Option<Box<[u8]>> {
        let mut len = 0;
        // SAFETY: unless the read fails, we own `len` bytes from the server's allocator, which is
        // our global one and ignores sizes when freeing. An empty box would never free them.
        unsafe {
            let bytes = self.checked(api!(RedisModule_LoadStringBuffer)(self.0, &mut len))?;
            if len == 0 {
                api!(RedisModule_Free)(bytes.cast());
                return Some(Box::default());
            }
            Some(Box::from_raw(std::ptr::slice_from_raw_parts_mut(bytes.cast(), len)))
        }
    }
}

/// The name of the key that a stream is at.
pub struct KeyName<'a>(Arg, std::marker::PhantomData<&'a Rdb>);

impl std::ops::Deref for KeyName<'_> {
    type Target = Arg;

    fn deref(&self) -> &Arg {
        &self.0
    }
}

/// An AOF that is being rewritten, at one key.
pub struct Rewrite {
    io: *mut RedisModuleIO,
    key: *mut RedisModuleString,
}

impl Rewrite {
    /// # Safety
    ///
    /// Both are live for as long as the result.
    pub(super) unsafe fn new(io: *mut RedisModuleIO, key: *mut RedisModuleString) -> Self {
        Self { io, key }
    }

    /// Writes `command key number data`.
    pub fn emit(&mut self, command: &CStr, number: u64, data: &[u8]) {
        let (command, format, number) = (command.as_ptr(), c"slb".as_ptr(), number as i64);
        // SAFETY: "slb" takes a string, a `long long`, and a pointer with its `size_t` length.
        unsafe {
            api!(RedisModule_EmitAOF)(
                self.io,
                command,
                format,
                self.key,
                number,
                data.as_ptr(),
                data.len(),
            )
        };
    }
}

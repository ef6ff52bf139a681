//! The server's strings.

use std::ffi::c_int;

use redis_module::raw::RedisModuleString;

/// A borrowed argument.
#[repr(transparent)]
pub struct Arg(pub(super) *mut RedisModuleString);

impl Arg {
    /// # Safety
    ///
    /// `argv` points to `argc` strings that outlive `'a`.
    pub(super) unsafe fn slice<'a>(argv: *const *mut RedisModuleString, argc: c_int) -> &'a [Self] {
        // Without arguments the server may pass null.
        if argc == 0 {
            return &[];
        }
        // SAFETY: the caller's promise.
        unsafe { std::slice::from_raw_parts(argv.cast(), argc as usize) }
    }
}

impl AsRef<[u8]> for Arg {
    #[inline]
    fn as_ref(&self) -> &[u8] {
        let mut len = 0;
        // SAFETY: an `Arg` is only lent out while its string lives, and nothing changes the string.
        unsafe {
            let bytes = api!(RedisModule_StringPtrLen)(self.0, &mut len);
            std::slice::from_raw_parts(bytes.cast(), len)
        }
    }
}

/// A server string that we made.
pub(super) struct OwnedString(pub *mut RedisModuleString);

impl OwnedString {
    pub fn new(bytes: &[u8]) -> Self {
        // SAFETY: the server copies the bytes, and needs no context for a string that we free.
        Self(unsafe {
            api!(RedisModule_CreateString)(std::ptr::null_mut(), bytes.as_ptr().cast(), bytes.len())
        })
    }
}

impl Drop for OwnedString {
    fn drop(&mut self) {
        // SAFETY: gives up the one reference that `new` took.
        unsafe { api!(RedisModule_FreeString)(std::ptr::null_mut(), self.0) };
    }
}

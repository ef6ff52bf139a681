//! One invocation of a command: its arguments, and publishing what it changed.

use std::ffi::{CStr, c_int};

use redis_module::raw::{self, RedisModuleString};
use smallvec::SmallVec;

use super::key::Keys;
use super::{Reply, Server};
use crate::filter::Family;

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

/// What a command handler works with. The parts are separate so that they borrow separately.
pub struct Call<'a> {
    pub name: &'static CStr,
    pub family: Family,
    /// The first argument, which every command has.
    pub key: &'a Arg,
    /// The arguments after the key.
    pub args: &'a [Arg],
    pub keys: Keys<'a>,
    pub reply: Reply<'a>,
    pub server: Server<'a>,
}

/// A command for replicas and the AOF.
pub enum Line<'a> {
    /// The command as the client sent it.
    Verbatim,
    /// This command on the same key, with these words after the key.
    Restated(&'static CStr, Vec<Word<'a>>),
}

#[derive(Clone, Copy)]
pub enum Word<'a> {
    Bytes(&'a [u8]),
    Integer(u64),
    /// Written so that it reads back as the same number.
    Rate(f64),
    /// The client's own arguments, passed on without a copy.
    Args(&'a [Arg]),
}

impl<'a> From<&'a str> for Word<'a> {
    fn from(text: &'a str) -> Self {
        Self::Bytes(text.as_bytes())
    }
}

impl Call<'_> {
    /// Makes a change to the key known: to replicas and the AOF as `lines`, then to `WATCH`,
    /// client caches and subscribers. Call it only if something changed.
    ///
    /// It borrows the whole call because another module may react by changing keys.
    #[inline]
    pub fn publish<'w>(&mut self, lines: impl IntoIterator<Item = Line<'w>>) {
        let ctx = self.server.ctx;
        for line in lines {
            match line {
                // SAFETY: the context is that of the running command.
                Line::Verbatim => _ = unsafe { api!(RedisModule_ReplicateVerbatim)(ctx) },
                Line::Restated(command, words) => self.replicate(command, &words),
            }
        }
        // SAFETY: the context and the key's name are live.
        unsafe {
            api!(RedisModule_SignalModifiedKey)(ctx, self.key.0);
            api!(RedisModule_NotifyKeyspaceEvent)(
                ctx,
                raw::REDISMODULE_NOTIFY_MODULE,
                self.name.as_ptr(),
                self.key.0,
            );
        }
    }

    fn replicate(&self, command: &CStr, words: &[Word]) {
        let mut created = SmallVec::<[OwnedString; 16]>::new();
        let mut strings = SmallVec::<[_; 16]>::from_slice(&[self.key.0]);
        for word in words {
            let string = match *word {
                Word::Bytes(bytes) => OwnedString::new(bytes),
                Word::Integer(number) => {
                    OwnedString::new(itoa::Buffer::new().format(number).as_bytes())
                }
                Word::Rate(rate) => OwnedString::new(ryu::Buffer::new().format(rate).as_bytes()),
                Word::Args(args) => {
                    strings.extend(args.iter().map(|arg| arg.0));
                    continue;
                }
            };
            strings.push(string.0);
            created.push(string);
        }
        // SAFETY: "v" takes an array of strings and a `size_t`, and retains each string.
        unsafe {
            api!(RedisModule_Replicate)(
                self.server.ctx,
                command.as_ptr(),
                c"v".as_ptr(),
                strings.as_ptr(),
                strings.len(),
            )
        };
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

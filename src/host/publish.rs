//! Making a change known to replicas, the AOF and clients.

use std::cell::RefCell;
use std::ffi::CStr;
use std::mem::ManuallyDrop;

use redis_module::raw;
use smallvec::SmallVec;

use super::call::OwnedString;
use super::{Arg, Call};

/// A command for replicas and the AOF.
pub enum Line<'a> {
    /// The command as the client sent it.
    Verbatim,
    /// This command on the same key, with these words after the key.
    Restated(&'static CStr, Vec<Word<'a>>),
}

#[derive(Clone, Copy)]
pub enum Word<'a> {
    Option(Token),
    Bytes(&'a [u8]),
    /// The client's own arguments, passed on without a copy.
    Args(&'a [Arg]),
}

/// A keyword or its value.
#[derive(Clone, Copy, PartialEq)]
pub enum Token {
    Keyword(&'static str),
    Integer(u64),
    /// Written so that it reads back as the same number.
    Rate(f64),
}

impl From<&'static str> for Word<'_> {
    fn from(keyword: &'static str) -> Self {
        Self::Option(Token::Keyword(keyword))
    }
}

impl From<u64> for Word<'_> {
    fn from(number: u64) -> Self {
        Self::Option(Token::Integer(number))
    }
}

impl From<f64> for Word<'_> {
    fn from(rate: f64) -> Self {
        Self::Option(Token::Rate(rate))
    }
}

impl Token {
    fn to_server_string(self) -> OwnedString {
        match self {
            Self::Keyword(keyword) => OwnedString::new(keyword.as_bytes()),
            Self::Integer(number) => {
                OwnedString::new(itoa::Buffer::new().format(number).as_bytes())
            }
            Self::Rate(rate) => OwnedString::new(ryu::Buffer::new().format(rate).as_bytes()),
        }
    }
}

thread_local! {
    /// The string last made for each position. One creation differs from the next in little but
    /// its seed, and making the other strings again would cost more than the filter does. They
    /// are not freed at exit, when the server may be past handling it.
    static RECENT: RefCell<ManuallyDrop<Vec<(Token, OwnedString)>>> = const { RefCell::new(ManuallyDrop::new(Vec::new())) };
}

impl Call<'_> {
    /// Makes a change to the key known: to replicas and the AOF as `lines`, then to `WATCH`,
    /// client caches and subscribers. Call it only if something changed.
    ///
    /// It borrows the whole call because another module may react by changing keys.
    #[inline(always)]
    pub fn publish<'w>(&mut self, lines: impl IntoIterator<Item = Line<'w>>) {
        let ctx = self.server.ctx;
        for line in lines {
            match line {
                // SAFETY: the context is that of the running command.
                Line::Verbatim => _ = unsafe { api!(RedisModule_ReplicateVerbatim)(ctx) },
                Line::Restated(command, words) => self.replicate(command, &words),
            }
        }
        self.keys.close_as_modified();
        // SAFETY: the context and the key's name are live.
        unsafe {
            api!(RedisModule_NotifyKeyspaceEvent)(
                ctx,
                raw::REDISMODULE_NOTIFY_MODULE,
                self.name.as_ptr(),
                self.key.0,
            );
        }
    }

    fn replicate(&self, command: &CStr, words: &[Word]) {
        let mut copies = Vec::new();
        let mut strings = SmallVec::<[_; 16]>::from_slice(&[self.key.0]);
        RECENT.with_borrow_mut(|recent| {
            let mut position = 0;
            for word in words {
                match *word {
                    Word::Option(token) => {
                        match recent.get_mut(position) {
                            Some(known) if known.0 == token => {}
                            Some(other) => *other = (token, token.to_server_string()),
                            None => recent.push((token, token.to_server_string())),
                        }
                        strings.push(recent[position].1.0);
                        position += 1;
                    }
                    Word::Bytes(bytes) => {
                        let copy = OwnedString::new(bytes);
                        strings.push(copy.0);
                        copies.push(copy);
                    }
                    Word::Args(args) => strings.extend(args.iter().map(|arg| arg.0)),
                }
            }
        });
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

//! The stream of commands that goes to replicas and the AOF.

use core::fmt::NumBuffer;
use std::cell::RefCell;
use std::ffi::CStr;
use std::mem::ManuallyDrop;

use smallvec::SmallVec;

use super::strings::OwnedString;
use super::{Arg, Server};

/// One or more arguments of a command.
#[derive(Clone, Copy)]
pub enum Word<'a> {
    /// A keyword or its value.
    Short(Short),
    Bytes(&'a [u8]),
    /// The client's own arguments, passed on without a copy.
    Args(&'a [Arg]),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Short {
    Keyword(&'static str),
    Integer(u64),
    Signed(i64),
    /// Written so that it reads back as the same number.
    Rate(f64),
}

impl From<&'static str> for Word<'_> {
    fn from(keyword: &'static str) -> Self {
        Self::Short(Short::Keyword(keyword))
    }
}

impl From<u64> for Word<'_> {
    fn from(number: u64) -> Self {
        Self::Short(Short::Integer(number))
    }
}

impl From<i64> for Word<'_> {
    fn from(number: i64) -> Self {
        Self::Short(Short::Signed(number))
    }
}

impl From<f64> for Word<'_> {
    fn from(rate: f64) -> Self {
        Self::Short(Short::Rate(rate))
    }
}

impl<'a> From<&'a Arg> for Word<'a> {
    fn from(arg: &'a Arg) -> Self {
        Self::Args(std::slice::from_ref(arg))
    }
}

impl Short {
    fn to_server_string(self) -> OwnedString {
        match self {
            Self::Keyword(keyword) => OwnedString::new(keyword.as_bytes()),
            Self::Integer(number) => {
                OwnedString::new(number.format_into(&mut NumBuffer::new()).as_bytes())
            }
            Self::Signed(number) => OwnedString::new(number.to_string().as_bytes()),
            Self::Rate(rate) => OwnedString::new(ryu::Buffer::new().format(rate).as_bytes()),
        }
    }
}

thread_local! {
    /// The string last made for each position. One restated command differs from the next in few
    /// words, and making the other strings again would cost more than the command does. They are
    /// not freed at exit, when the server may be past handling it.
    static RECENT: RefCell<ManuallyDrop<Vec<(Short, OwnedString)>>> = const { RefCell::new(ManuallyDrop::new(Vec::new())) };
}

impl Server<'_> {
    /// Passes the running command on as it came.
    #[inline]
    pub fn replicate_verbatim(self) {
        assert!(!self.ctx.is_null(), "no command is running");
        // SAFETY: the context is live.
        unsafe { api!(RedisModule_ReplicateVerbatim)(self.ctx) };
    }

    /// Sends a command to replicas and the AOF.
    pub fn replicate(self, command: &CStr, words: &[Word]) {
        self.send(command, c"v", words);
    }

    /// Sends a command to replicas, and keeps it out of the AOF.
    pub fn tell_replicas(self, command: &CStr, words: &[Word]) {
        self.send(command, c"Av", words);
    }

    fn send(self, command: &CStr, format: &CStr, words: &[Word]) {
        assert!(!self.ctx.is_null(), "a data type's callback cannot replicate");
        let mut copies = Vec::new();
        let mut strings = SmallVec::<_, 24>::new();
        RECENT.with_borrow_mut(|recent| {
            let mut position = 0;
            for word in words {
                match *word {
                    Word::Short(short) => {
                        match recent.get_mut(position) {
                            Some(known) if known.0 == short => {}
                            Some(other) => *other = (short, short.to_server_string()),
                            None => recent.push((short, short.to_server_string())),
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
        // SAFETY: in both formats only "v" takes arguments: an array of strings, each of which it
        // retains, and a `size_t`.
        unsafe {
            api!(RedisModule_Replicate)(
                self.ctx,
                command.as_ptr(),
                format.as_ptr(),
                strings.as_ptr(),
                strings.len(),
            )
        };
    }
}

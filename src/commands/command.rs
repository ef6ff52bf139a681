//! What the server is told about a command, and what that says about its arguments.

use std::ffi::CStr;

use self::Access::*;
use crate::filter::Family;
use crate::host::{Arg, KeyUse, Param, Value};
use crate::node::names::Name;

pub struct Command {
    pub name: Name,
    pub family: Family,
    pub access: Access,
    pub params: &'static [Param],
    pub complexity: &'static CStr,
    pub summary: &'static CStr,
    /// The release that added it.
    pub since: &'static CStr,
    /// Whether the argument after the key is an item.
    pub(super) takes_items: bool,
    /// The fewest words after its name, and the most if that is known.
    pub(super) word_counts: (usize, Option<usize>),
}

/// Command flags, ACL categories and tips, in RedisBloom's combinations.
#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Reserve,
    Add,
    Delete,
    /// Has to work on a server that is out of memory, and checks what it allocates itself.
    Maintain,
    /// Has no key.
    Distrust,
    Count,
    Describe,
    Read,
    /// Its answer can change while its key does not.
    ReadAfresh,
}

impl Access {
    #[inline(always)]
    pub fn writes(self) -> bool {
        match self {
            Reserve | Add | Delete | Maintain | Distrust => true,
            Count | Describe | Read | ReadAfresh => false,
        }
    }

    #[inline(always)]
    pub fn is_refused_when_out_of_memory(self) -> bool {
        matches!(self, Reserve | Add)
    }

    pub fn flags(self) -> &'static CStr {
        match self {
            Reserve | Add => c"write deny-oom",
            Delete | Distrust => c"write fast",
            Maintain => c"write",
            Count | Describe | Read | ReadAfresh => c"readonly fast",
        }
    }

    pub fn categories(self) -> &'static str {
        match self {
            Reserve => "write fast",
            Add | Delete | Maintain => "write",
            Distrust => "write fast dangerous",
            Count | Describe => "read fast",
            Read | ReadAfresh => "read",
        }
    }

    pub fn tips(self) -> Option<&'static CStr> {
        match self {
            Describe | ReadAfresh => Some(c"dont_cache"),
            Distrust => Some(c"request_policy:all_shards response_policy:all_succeeded"),
            Reserve | Add | Delete | Maintain | Count | Read => None,
        }
    }
}

impl Command {
    /// Counting the name; negative for "at least".
    pub fn arity(&self) -> i32 {
        let (least, most) = self.word_counts;
        (least as i32 + 1) * if most == Some(least) { 1 } else { -1 }
    }

    pub fn key_use(&self) -> KeyUse {
        match self.params.iter().filter(|param| matches!(param.value, Value::Key(_))).count() {
            0 => KeyUse::None,
            1 if self.access.writes() => KeyUse::WritesFirst,
            1 => KeyUse::ReadsFirst,
            _ => KeyUse::WritesFirstAndReadsRest,
        }
    }

    /// The key and the arguments after it, if their number is right. Redis 6.2 checks no arity for
    /// modules.
    #[inline(always)]
    pub(super) fn split_arguments<'a>(&self, argv: &'a [Arg]) -> Option<(&'a Arg, &'a [Arg])> {
        let (least, most) = self.word_counts;
        let has_right_number =
            (least + 1..=most.map_or(usize::MAX, |most| most + 1)).contains(&argv.len());
        // A command without a key gets its own name in that place.
        let key_position = if self.has_key() { 1 } else { 0 };
        argv[key_position..].split_first().filter(|_| has_right_number)
    }

    #[inline(always)]
    pub(super) fn has_key(&self) -> bool {
        self.access != Distrust
    }
}

//! What the module and its parts are called: as RedisBloom's are, or with an `i` in front when it is
//! loaded beside that.

use std::ffi::CStr;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::filter::Family;
use crate::host::{Arg, DataType};
use crate::value::Entry;
use crate::value::rdb::TypeName;

static IS_BESIDE: AtomicBool = AtomicBool::new(false);

/// Called once, before anything is registered.
pub fn set_beside(is_beside: bool) {
    IS_BESIDE.store(is_beside, Relaxed);
}

#[inline]
pub fn is_beside() -> bool {
    IS_BESIDE.load(Relaxed)
}

/// What goes in front of a name.
pub fn prefix() -> &'static str {
    if is_beside() { "i" } else { "" }
}

/// A name, written with its `i`.
#[derive(Clone, Copy)]
pub struct Name(pub &'static CStr);

impl Name {
    #[inline]
    pub fn get(self) -> &'static CStr {
        if is_beside() { self.0 } else { &self.0[1..] }
    }
}

pub const MODULE: Name = Name(c"ibf");

/// The server's handle for a type, and the type's name.
pub fn data_type(family: Family, name: TypeName) -> (&'static DataType<Entry>, &'static CStr) {
    static TYPES: [DataType<Entry>; 4] = [const { DataType::unregistered() }; 4];
    match (family, name) {
        (Family::Bloom, TypeName::Own) => (&TYPES[0], c"ironbloom"),
        (Family::Cuckoo, TypeName::Own) => (&TYPES[1], c"ironbl-CF"),
        (Family::Bloom, TypeName::RedisBloom) => (&TYPES[2], c"MBbloom--"),
        (Family::Cuckoo, TypeName::RedisBloom) => (&TYPES[3], c"MBbloomCF"),
    }
}

/// The type that keys of `family` get, and the one that they may still have. Libraries check for
/// RedisBloom's type names, so those are used unless RedisBloom has them.
#[inline]
pub fn types_of(family: Family) -> [&'static DataType<Entry>; 2] {
    let newer = if is_beside() { TypeName::Own } else { TypeName::RedisBloom };
    [newer, TypeName::Own].map(|name| data_type(family, name).0)
}

/// A key as the log shows it: as data, on one line, and not too long.
pub fn for_log(key: &Arg) -> String {
    let key = key.as_ref();
    format!("'{}'", key[..key.len().min(128)].escape_ascii())
}

//! The four data types, and the callbacks through which the server handles their values.
//!
//! A value is a boxed [`Entry`], or null for the moment in which a key changes its type.

use std::ffi::{CStr, c_int, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::{NonNull, null_mut, slice_from_raw_parts_mut};
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use redis_module::raw::{self, RedisModuleIO, RedisModuleString, RedisModuleType};

use super::rdb::Rdb;
use super::{ERR, OK, Server, check};
use crate::commands::Limits;
use crate::filter::codec::{self, FORMAT_VERSION};
use crate::filter::{Entry, Error, Family, Result, redisbloom};
use crate::metrics;

/// Above this size, freeing takes long enough to be worth the background thread.
const LAZY_FREE_BYTES: u64 = 1 << 20;
/// jemalloc gives larger allocations pages of their own, so moving them gains nothing.
const DEFRAG_BYTES: usize = 16 << 10;
/// The server pairs each value with its type, and leaves that pair out of `MEMORY USAGE`.
const VALUE_WRAPPER_BYTES: usize = 2 * size_of::<usize>();

#[derive(Clone, Copy)]
pub(super) struct Kind {
    pub family: Family,
    pub imported: bool,
}

/// In the order of [`Kind::index`].
const TYPES: [(&CStr, Kind); 4] = [
    (c"ironbloom", Kind { family: Family::Bloom, imported: false }),
    (c"MBbloom--", Kind { family: Family::Bloom, imported: true }),
    (c"ironbl-CF", Kind { family: Family::Cuckoo, imported: false }),
    (c"MBbloomCF", Kind { family: Family::Cuckoo, imported: true }),
];

static REGISTERED: [AtomicPtr<RedisModuleType>; 4] = [const { AtomicPtr::new(null_mut()) }; 4];

impl Kind {
    #[inline]
    pub fn of(entry: &Entry) -> Self {
        Self { family: entry.filter().family(), imported: entry.is_plain_import() }
    }

    #[inline]
    fn index(self) -> usize {
        2 * self.family as usize + usize::from(self.imported)
    }

    #[inline]
    pub fn data_type(self) -> *mut RedisModuleType {
        REGISTERED[self.index()].load(Relaxed)
    }
}

pub(super) fn register(server: Server) -> std::result::Result<(), String> {
    let loaders = [rdb_load::<0>, rdb_load::<1>, rdb_load::<2>, rdb_load::<3>];
    for ((name, kind), loader) in TYPES.into_iter().zip(loaders) {
        let encoding =
            if kind.imported { redisbloom::rdb::ENCODING } else { FORMAT_VERSION.into() };
        // SAFETY: all zeroes is a table without callbacks, and the server copies the table.
        let data_type = unsafe {
            let mut methods = raw::RedisModuleTypeMethods {
                version: raw::REDISMODULE_TYPE_METHOD_VERSION.into(),
                rdb_load: Some(loader),
                rdb_save: Some(rdb_save),
                aof_rewrite: Some(aof_rewrite),
                mem_usage: Some(mem_usage),
                digest: Some(digest),
                free: Some(free),
                free_effort: Some(free_effort),
                copy: Some(copy),
                defrag: Some(defrag),
                ..std::mem::zeroed()
            };
            api!(RedisModule_CreateDataType)(server.ctx, name.as_ptr(), encoding, &mut methods)
        };
        check(if data_type.is_null() { ERR } else { OK }, name)?;
        REGISTERED[kind.index()].store(data_type, Relaxed);
    }
    Ok(())
}

/// A value for the server to own until it calls [`free`].
pub(super) fn into_value(entry: Entry) -> NonNull<Entry> {
    metrics::FILTERS.fetch_add(1, Relaxed);
    NonNull::from(Box::leak(Box::new(entry)))
}

/// # Safety
///
/// `value` is null or one of our values, and is not changed during `'a`.
unsafe fn entry_of<'a>(value: *const c_void) -> Option<&'a Entry> {
    // SAFETY: the caller's promise.
    unsafe { value.cast::<Entry>().as_ref() }
}

/// The value that `build` makes within the server's limits, or null with the cause in the log.
fn build_value(action: &str, build: impl FnOnce(&mut Limits) -> Result<Entry>) -> *mut c_void {
    let server = Server::without_client();
    let built = catch_unwind(AssertUnwindSafe(|| build(&mut Limits::new(server))));
    match built.unwrap_or(Err(Error::Corrupt("internal error"))) {
        Ok(entry) => into_value(entry).as_ptr().cast(),
        Err(cause) => {
            server.warn(&format!("ironbloom cannot {action} a filter: {cause}"));
            null_mut()
        }
    }
}

unsafe extern "C" fn rdb_load<const TYPE: usize>(
    io: *mut RedisModuleIO,
    encoding: c_int,
) -> *mut c_void {
    let Kind { family, imported } = TYPES[TYPE].1;
    // SAFETY: the stream is live during this callback.
    let mut input = unsafe { Rdb::new(io) };
    build_value("load", |limits| {
        let allowance = &mut |request| limits.grant(request);
        if imported {
            redisbloom::rdb::load(family, encoding, &mut input, allowance)
        } else {
            codec::rdb::load(family, &mut input, allowance)
        }
    })
}

unsafe extern "C" fn rdb_save(io: *mut RedisModuleIO, value: *mut c_void) {
    // SAFETY: the stream and the value are live during this callback.
    let (mut out, entry) = unsafe { (Rdb::new(io), entry_of(value)) };
    match entry {
        Some(entry) if entry.is_plain_import() => redisbloom::rdb::save(entry, &mut out),
        Some(entry) => codec::rdb::save(entry, &mut out),
        None => {}
    }
}

unsafe extern "C" fn aof_rewrite(
    io: *mut RedisModuleIO,
    key: *mut RedisModuleString,
    value: *mut c_void,
) {
    // SAFETY: the value is live during this callback.
    let Some(entry) = (unsafe { entry_of(value) }) else { return };
    let command = entry.filter().family().pick(c"BF.LOADCHUNK", c"CF.LOADCHUNK").as_ptr();
    for codec::Chunk { cursor, bytes } in codec::chunks::all(entry) {
        // SAFETY: "slb" takes a string, a `long long`, and a pointer with its `size_t` length.
        unsafe {
            api!(RedisModule_EmitAOF)(
                io,
                command,
                c"slb".as_ptr(),
                key,
                cursor as i64,
                bytes.as_ptr(),
                bytes.len(),
            )
        };
    }
}

unsafe extern "C" fn mem_usage(value: *const c_void) -> usize {
    // SAFETY: the value is live, and it and each buffer are whole allocations of the server's.
    unsafe {
        let Some(entry) = entry_of(value) else { return 0 };
        let buffers = entry.buffers().map(|buffer| (buffer.as_ptr().cast(), buffer.len()));
        let rounding = buffers
            .chain([(value, size_of::<Entry>())])
            .map(|(start, len)| api!(RedisModule_MallocSize)(start.cast_mut()).saturating_sub(len));
        VALUE_WRAPPER_BYTES + entry.bytes() as usize + rounding.sum::<usize>()
    }
}

unsafe extern "C" fn digest(digest: *mut raw::RedisModuleDigest, value: *mut c_void) {
    // SAFETY: the value and the digest are live, and the server only reads the bytes.
    unsafe {
        let hash = entry_of(value).map_or(0, codec::digest).to_le_bytes();
        api!(RedisModule_DigestAddStringBuffer)(digest, hash.as_ptr().cast(), hash.len());
        api!(RedisModule_DigestEndSequence)(digest);
    }
}

/// May run on a background thread.
unsafe extern "C" fn free(value: *mut c_void) {
    const _: fn(Entry) -> Box<dyn Send> = |entry| Box::new(entry);
    if !value.is_null() {
        // SAFETY: the server gives back, once, what `into_value` made; entries are `Send`.
        drop(unsafe { Box::from_raw(value.cast::<Entry>()) });
        metrics::FILTERS.fetch_sub(1, Relaxed);
    }
}

/// An effort of 0 asks for the background thread.
unsafe extern "C" fn free_effort(_key: *mut RedisModuleString, value: *const c_void) -> usize {
    // SAFETY: the value is live during this callback.
    usize::from(unsafe { entry_of(value) }.map_or(0, Entry::bytes) < LAZY_FREE_BYTES)
}

unsafe extern "C" fn copy(
    _from: *mut RedisModuleString,
    _to: *mut RedisModuleString,
    value: *const c_void,
) -> *mut c_void {
    // SAFETY: the value is live during this callback.
    let Some(entry) = (unsafe { entry_of(value) }) else { return null_mut() };
    build_value("copy", |limits| codec::copy(entry, &mut |request| limits.grant(request)))
}

unsafe extern "C" fn defrag(
    ctx: *mut raw::RedisModuleDefragCtx,
    _key: *mut RedisModuleString,
    value: *mut *mut c_void,
) -> c_int {
    // SAFETY: the entry and its buffers are whole allocations of the server's, and nothing else
    // points into them. The server either leaves one alone, or frees it and returns its copy.
    unsafe {
        let relocated = |old: *mut c_void| {
            NonNull::new(api!(RedisModule_DefragAlloc)(ctx, old)).map_or(old, NonNull::as_ptr)
        };
        *value = relocated(*value);
        let entry = &mut *(*value).cast::<Entry>();
        for buffer in entry.buffers_mut().filter(|buffer| buffer.len() <= DEFRAG_BYTES) {
            buffer.relocate(|bytes| {
                let len = bytes.len();
                Box::from_raw(slice_from_raw_parts_mut(
                    relocated(Box::into_raw(bytes).cast()).cast(),
                    len,
                ))
            });
        }
    }
    0
}

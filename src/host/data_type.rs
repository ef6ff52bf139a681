//! Data types, and the callbacks through which the server handles their values.
//!
//! A value is a box, or null for the moment in which a key changes its type.

use std::ffi::{CStr, c_int, c_void};
use std::marker::PhantomData;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use redis_module::raw::{self, RedisModuleIO, RedisModuleString, RedisModuleType};

use super::{Arg, Defrag, ERR, OK, Rdb, Registrar, Rewrite, check};

/// The server pairs each value with its type, and leaves that pair out of `MEMORY USAGE`.
const VALUE_WRAPPER_BYTES: usize = 2 * size_of::<usize>();

/// What the server needs to have done to the values of a type.
pub trait Callbacks {
    /// It may be freed on a background thread.
    type Value: Send;

    fn load(input: &mut Rdb, encoding: i32) -> Option<Self::Value>;
    fn save(value: &Self::Value, out: &mut Rdb);
    /// Writes commands that make the value again.
    fn rewrite(value: &Self::Value, out: &mut Rewrite);
    fn copy(value: &Self::Value, to: &Arg) -> Option<Self::Value>;
    fn digest(value: &Self::Value) -> u128;
    /// Its own allocation included.
    fn memory_usage(value: &Self::Value) -> usize;
    /// Whether it is worth freeing in the background, and defragmenting in several turns.
    fn is_large(value: &Self::Value) -> bool;
    /// Offers the allocations that the value owns.
    fn defragment(value: &mut Self::Value, defrag: &mut Defrag);
    /// The value has left `key`, to be freed or to go under another name.
    fn unlinked(value: &mut Self::Value, key: &Arg);
    /// The value is about to be freed, possibly on a background thread.
    fn freed(value: &Self::Value);
}

/// A type whose values are `V`. Until it is registered, no key has it.
pub struct DataType<V>(AtomicPtr<RedisModuleType>, PhantomData<fn(V) -> V>);

impl<V> DataType<V> {
    pub const fn unregistered() -> Self {
        Self(AtomicPtr::new(null_mut()), PhantomData)
    }

    #[inline]
    pub(super) fn handle(&self) -> *mut RedisModuleType {
        self.0.load(Relaxed)
    }
}

impl Registrar<'_> {
    pub fn add_type<C: Callbacks>(
        self,
        data_type: &DataType<C::Value>,
        name: &CStr,
        encoding: i32,
    ) -> Result<(), String> {
        // SAFETY: all zeroes is a table without callbacks, and the server copies the table.
        let handle = unsafe {
            let mut methods = raw::RedisModuleTypeMethods {
                version: raw::REDISMODULE_TYPE_METHOD_VERSION.into(),
                rdb_load: Some(rdb_load::<C>),
                rdb_save: Some(rdb_save::<C>),
                aof_rewrite: Some(aof_rewrite::<C>),
                mem_usage: Some(mem_usage::<C>),
                digest: Some(digest::<C>),
                free: Some(free::<C>),
                free_effort: Some(free_effort::<C>),
                unlink: Some(unlink::<C>),
                copy: Some(copy::<C>),
                defrag: Some(defrag::<C>),
                ..std::mem::zeroed()
            };
            api!(RedisModule_CreateDataType)(self.0.ctx, name.as_ptr(), encoding, &mut methods)
        };
        data_type.0.store(handle, Relaxed);
        check(if handle.is_null() { ERR } else { OK }, name)
    }
}

/// # Safety
///
/// `value` is null or a value of the type, and is not changed during `'a`.
unsafe fn value_of<'a, C: Callbacks>(value: *const c_void) -> Option<&'a C::Value> {
    // SAFETY: the caller's promise.
    unsafe { value.cast::<C::Value>().as_ref() }
}

/// What `build` makes, for the server to own until it calls [`free`], or null.
fn into_raw<V>(build: impl FnOnce() -> Option<V>) -> *mut c_void {
    let built = catch_unwind(AssertUnwindSafe(build)).ok().flatten();
    built.map_or(null_mut(), |value| Box::into_raw(Box::new(value)).cast())
}

unsafe extern "C" fn rdb_load<C: Callbacks>(
    io: *mut RedisModuleIO,
    encoding: c_int,
) -> *mut c_void {
    // SAFETY: the stream is live during this callback.
    let mut input = unsafe { Rdb::new(io) };
    into_raw(|| C::load(&mut input, encoding))
}

unsafe extern "C" fn rdb_save<C: Callbacks>(io: *mut RedisModuleIO, value: *mut c_void) {
    // SAFETY: the stream and the value are live during this callback.
    let (mut out, value) = unsafe { (Rdb::new(io), value_of::<C>(value)) };
    if let Some(value) = value {
        C::save(value, &mut out);
    }
}

unsafe extern "C" fn aof_rewrite<C: Callbacks>(
    io: *mut RedisModuleIO,
    key: *mut RedisModuleString,
    value: *mut c_void,
) {
    // SAFETY: the stream, the key and the value are live during this callback.
    let (mut out, value) = unsafe { (Rewrite::new(io, key), value_of::<C>(value)) };
    if let Some(value) = value {
        C::rewrite(value, &mut out);
    }
}

unsafe extern "C" fn mem_usage<C: Callbacks>(value: *const c_void) -> usize {
    // SAFETY: the value is live during this callback.
    VALUE_WRAPPER_BYTES + unsafe { value_of::<C>(value) }.map_or(0, C::memory_usage)
}

unsafe extern "C" fn digest<C: Callbacks>(digest: *mut raw::RedisModuleDigest, value: *mut c_void) {
    // SAFETY: the value and the digest are live, and the server only reads the bytes.
    unsafe {
        let hash = value_of::<C>(value).map_or(0, C::digest).to_le_bytes();
        api!(RedisModule_DigestAddStringBuffer)(digest, hash.as_ptr().cast(), hash.len());
        api!(RedisModule_DigestEndSequence)(digest);
    }
}

unsafe extern "C" fn free<C: Callbacks>(value: *mut c_void) {
    if !value.is_null() {
        // SAFETY: the server gives back, once, a box that we gave it; values are `Send`.
        let value = unsafe { Box::from_raw(value.cast::<C::Value>()) };
        C::freed(&value);
    }
}

/// An effort of 0 asks for the background thread.
unsafe extern "C" fn free_effort<C: Callbacks>(
    _: *mut RedisModuleString,
    value: *const c_void,
) -> usize {
    // SAFETY: the value is live during this callback.
    usize::from(!unsafe { value_of::<C>(value) }.is_some_and(C::is_large))
}

unsafe extern "C" fn unlink<C: Callbacks>(key: *mut RedisModuleString, value: *const c_void) {
    // SAFETY: the value is our box, and live during this callback. No command of ours is using it:
    // one can make the server unlink a value only by opening its key, before it borrows the value.
    if let Some(value) = unsafe { value.cast::<C::Value>().cast_mut().as_mut() } {
        C::unlinked(value, &Arg(key));
    }
}

unsafe extern "C" fn copy<C: Callbacks>(
    _from: *mut RedisModuleString,
    to: *mut RedisModuleString,
    value: *const c_void,
) -> *mut c_void {
    // SAFETY: the value is live during this callback.
    let value = unsafe { value_of::<C>(value) };
    into_raw(|| C::copy(value?, &Arg(to)))
}

unsafe extern "C" fn defrag<C: Callbacks>(
    ctx: *mut raw::RedisModuleDefragCtx,
    _key: *mut RedisModuleString,
    value: *mut *mut c_void,
) -> c_int {
    // SAFETY: the context is live, and the server lends us its pointer to our box, which has the
    // layout of that pointer and is not null outside a command.
    let (mut defrag, value) = unsafe { (Defrag::new(ctx), &mut *value.cast::<Box<C::Value>>()) };
    defrag.boxed(value);
    C::defragment(value, &mut defrag);
    defrag.has_paused().into()
}

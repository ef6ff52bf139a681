//! Open keys. Borrowing rules out a second handle to a key that is open for writing.

use std::ffi::c_int;
use std::marker::PhantomData;
use std::ptr::{NonNull, null_mut};

use redis_module::raw::{self, RedisModuleKey, RedisModuleType};

use super::data_type::{Kind, into_value};
use super::{Arg, Server, set_signal_on_close};
use crate::filter::{Entry, Family, forecast};

/// The key holds something other than a filter of the family asked for.
pub struct WrongType;

pub struct Keys<'a> {
    server: Server<'a>,
    /// The key last opened for writing. It stays open until it is known whether it changed.
    written: Handle,
}

/// Null for a missing key opened to read.
struct Handle(*mut RedisModuleKey);

/// A key that holds a filter of the right family, or nothing.
pub struct ReadKey<'a> {
    _handle: Handle,
    value: Value,
    lifetime: PhantomData<&'a ()>,
}

/// As [`ReadKey`], to be changed.
pub struct WriteKey<'a> {
    handle: &'a mut Handle,
    value: Value,
}

type Value = Option<(NonNull<Entry>, *mut RedisModuleType)>;

impl<'a> Keys<'a> {
    #[inline]
    pub(super) fn new(server: Server<'a>) -> Self {
        Self { server, written: Handle(null_mut()) }
    }

    #[inline]
    pub fn read(&self, name: &Arg, family: Family) -> Result<ReadKey<'_>, WrongType> {
        let (_handle, value) = self.open(name, family, raw::REDISMODULE_READ)?;
        let key = ReadKey { _handle, value, lifetime: PhantomData };
        forecast::note(key.entry().map(Entry::filter));
        Ok(key)
    }

    #[inline]
    pub fn write(&mut self, name: &Arg, family: Family) -> Result<WriteKey<'_>, WrongType> {
        let value;
        (self.written, value) =
            self.open(name, family, raw::REDISMODULE_READ | raw::REDISMODULE_WRITE)?;
        let mut key = WriteKey { handle: &mut self.written, value };
        forecast::note(key.entry().map(|entry| entry.filter()));
        Ok(key)
    }

    /// Tells `WATCH` and client caches that the key last opened for writing has changed.
    ///
    /// The server does that on closing a key, unless the module has opted out, so we opt in for
    /// this moment. `SignalModifiedKey` would look the key up again, for a tenth of an add's time.
    #[inline]
    pub(super) fn close_as_modified(&mut self) {
        set_signal_on_close(self.server, true);
        self.written = Handle(null_mut());
        set_signal_on_close(self.server, false);
    }

    #[inline(always)]
    fn open(&self, name: &Arg, family: Family, mode: u32) -> Result<(Handle, Value), WrongType> {
        // SAFETY: the context and name are live, and each call accepts a null handle. A value of
        // one of our types is an `Entry`. Key types are compared as plain numbers, because
        // servers keep adding new ones.
        unsafe {
            let handle = Handle(api!(RedisModule_OpenKey)(self.server.ctx, name.0, mode as c_int));
            let data_type = api!(RedisModule_ModuleTypeGetType)(handle.0);
            let is_kind = |imported| Kind { family, imported }.data_type() == data_type;
            if is_kind(false) || is_kind(true) {
                let entry = NonNull::new(api!(RedisModule_ModuleTypeGetValue)(handle.0).cast());
                Ok((handle, entry.map(|entry| (entry, data_type))))
            } else if api!(RedisModule_KeyType)(handle.0) == raw::REDISMODULE_KEYTYPE_EMPTY as c_int
            {
                Ok((handle, None))
            } else {
                Err(WrongType)
            }
        }
    }
}

impl ReadKey<'_> {
    #[inline]
    pub fn entry(&self) -> Option<&Entry> {
        // SAFETY: the server keeps the value while the command runs, and no `WriteKey` exists.
        self.value.map(|(entry, _)| unsafe { entry.as_ref() })
    }
}

impl Drop for Handle {
    #[inline]
    fn drop(&mut self) {
        if !self.0.is_null() {
            // SAFETY: closes the handle once.
            unsafe { api!(RedisModule_CloseKey)(self.0) };
        }
    }
}

impl WriteKey<'_> {
    #[inline]
    pub fn entry(&mut self) -> Option<&mut Entry> {
        // SAFETY: the server keeps the value while the command runs, and this is its only handle.
        self.value.map(|(mut entry, _)| unsafe { entry.as_mut() })
    }

    /// Stores `entry` under a key that holds nothing, to expire at `deadline` in Unix milliseconds.
    pub fn create(&mut self, entry: Entry, deadline: Option<u64>) -> &mut Entry {
        let data_type = Kind::of(&entry).data_type();
        let mut entry = into_value(entry);
        self.install(entry, data_type, deadline.map(|deadline| deadline as i64));
        // SAFETY: just allocated, and now owned by the key that `self` has open.
        unsafe { entry.as_mut() }
    }

    fn install(
        &mut self,
        entry: NonNull<Entry>,
        data_type: *mut RedisModuleType,
        deadline: Option<i64>,
    ) {
        // SAFETY: the handle is open for writing, and the server takes over the entry.
        unsafe {
            api!(RedisModule_ModuleTypeSetValue)(self.handle.0, data_type, entry.as_ptr().cast());
        }
        self.value = Some((entry, data_type));
        if let Some(deadline) = deadline {
            self.set_deadline(deadline);
        }
    }

    /// Redis 6.2 only takes a time to live, so there the deadline can move by a millisecond.
    fn set_deadline(&mut self, deadline: i64) {
        let time_to_live = || (deadline - Server::without_client().now() as i64).max(0);
        // SAFETY: the handle is open for writing.
        unsafe {
            match raw::RedisModule_SetAbsExpire {
                Some(set) => set(self.handle.0, deadline),
                None => api!(RedisModule_SetExpire)(self.handle.0, time_to_live()),
            }
        };
    }

    fn deadline(&self) -> Option<i64> {
        // SAFETY: the handle is open. Both functions give -1 for a key that does not expire.
        let (time, base) = unsafe {
            match raw::RedisModule_GetAbsExpire {
                Some(get) => (get(self.handle.0), 0),
                None => (
                    api!(RedisModule_GetExpire)(self.handle.0),
                    Server::without_client().now() as i64,
                ),
            }
        };
        (time >= 0).then(|| time.saturating_add(base))
    }

    #[cold]
    fn change_type(
        &mut self,
        entry: NonNull<Entry>,
        from: *mut RedisModuleType,
        to: *mut RedisModuleType,
    ) {
        let deadline = self.deadline();
        // SAFETY: the handle is open for writing. Setting a value frees the old one, so that is
        // first swapped for null, which our callbacks accept.
        unsafe {
            api!(RedisModule_ModuleTypeReplaceValue)(self.handle.0, from, null_mut(), null_mut())
        };
        self.install(entry, to, deadline);
    }
}

/// An imported filter has RedisBloom's type exactly while RedisBloom's format can hold it.
impl Drop for WriteKey<'_> {
    #[inline]
    fn drop(&mut self) {
        let due = self.entry().map(|entry| Kind::of(entry).data_type());
        if let (Some((entry, data_type)), Some(due)) = (self.value, due)
            && data_type != due
        {
            self.change_type(entry, data_type, due);
        }
    }
}

//! Open keys. While a command has a key open for writing, borrowing keeps it from opening another.

use std::ffi::{CStr, c_int};
use std::marker::PhantomData;
use std::ptr::{NonNull, null_mut};

use redis_module::raw::{self, RedisModuleKey};

use super::start::set_signal_on_close;
use super::{Arg, DataType, Server};

/// The key holds something other than the types asked for.
pub struct WrongType;

/// The keys of one command.
pub struct Keys<'a> {
    server: Server<'a>,
    /// The key last opened for writing. It stays open until it is known whether it changed.
    written: Handle,
}

/// Null for a missing key opened to read.
struct Handle(*mut RedisModuleKey);

/// A key that holds a `V`, or nothing.
pub struct ReadKey<'a, V> {
    _handle: Handle,
    value: Option<NonNull<V>>,
    lifetime: PhantomData<&'a V>,
}

/// As [`ReadKey`], to be changed.
pub struct WriteKey<'a, V> {
    handle: &'a mut Handle,
    value: Option<NonNull<V>>,
    data_type: &'a DataType<V>,
    /// The value had the older type until the key was opened.
    pub has_new_type: bool,
}

/// The type that new values get, and an older one that is still read.
type Types<'t, V> = [&'t DataType<V>; 2];

impl<'a> Keys<'a> {
    #[inline]
    pub(super) fn new(server: Server<'a>) -> Self {
        Self { server, written: Handle(null_mut()) }
    }

    #[inline]
    pub fn read<V>(&self, name: &Arg, types: Types<V>) -> Result<ReadKey<'_, V>, WrongType> {
        let (_handle, value, _) = self.open(name, types, raw::REDISMODULE_READ)?;
        Ok(ReadKey { _handle, value, lifetime: PhantomData })
    }

    /// A value of the older type takes the newer one.
    #[inline]
    pub fn write<'k, V>(
        &'k mut self,
        name: &Arg,
        types: Types<'k, V>,
    ) -> Result<WriteKey<'k, V>, WrongType> {
        let (value, is_older);
        (self.written, value, is_older) =
            self.open(name, types, raw::REDISMODULE_READ | raw::REDISMODULE_WRITE)?;
        let mut key = WriteKey {
            handle: &mut self.written,
            value,
            data_type: types[0],
            has_new_type: is_older,
        };
        if let Some(value) = value.filter(|_| is_older) {
            key.change_type(value, types[1]);
        }
        Ok(key)
    }

    /// Tells `WATCH` and client caches that the key last opened for writing has changed, and
    /// subscribers that `event` happened to it under this `name`.
    ///
    /// The server signals on closing a key, unless the module has opted out, so we opt in for this
    /// moment. `SignalModifiedKey` would look the key up again, for a tenth of an add's time. This
    /// ends the command's use of keys, because another module may react by changing them.
    #[inline]
    pub fn close_as_modified(mut self, event: &CStr, name: &Arg) {
        set_signal_on_close(self.server, true);
        self.written = Handle(null_mut());
        set_signal_on_close(self.server, false);
        let class = raw::REDISMODULE_NOTIFY_MODULE;
        // SAFETY: the context and the key's name are live.
        unsafe {
            api!(RedisModule_NotifyKeyspaceEvent)(self.server.ctx, class, event.as_ptr(), name.0)
        };
    }

    /// The handle, the value, and whether that has the older type.
    #[inline(always)]
    fn open<V>(
        &self,
        name: &Arg,
        [newer, older]: Types<V>,
        mode: u32,
    ) -> Result<(Handle, Option<NonNull<V>>, bool), WrongType> {
        // SAFETY: the context and name are live, and each call accepts a null handle. A value of
        // one of these types is a `V`. Key types are compared as plain numbers, because servers keep
        // adding new ones.
        unsafe {
            let handle = Handle(api!(RedisModule_OpenKey)(self.server.ctx, name.0, mode as c_int));
            let found = api!(RedisModule_ModuleTypeGetType)(handle.0);
            if !found.is_null() && (found == newer.handle() || found == older.handle()) {
                let value = NonNull::new(api!(RedisModule_ModuleTypeGetValue)(handle.0).cast());
                Ok((handle, value, found != newer.handle()))
            } else if api!(RedisModule_KeyType)(handle.0) == raw::REDISMODULE_KEYTYPE_EMPTY as c_int
            {
                Ok((handle, None, false))
            } else {
                Err(WrongType)
            }
        }
    }
}

impl<V> ReadKey<'_, V> {
    #[inline]
    pub fn value(&self) -> Option<&V> {
        // SAFETY: the server keeps the value while the command runs, and no `WriteKey` exists.
        self.value.map(|value| unsafe { value.as_ref() })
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

impl<V> WriteKey<'_, V> {
    #[inline]
    pub fn value(&mut self) -> Option<&mut V> {
        // SAFETY: the server keeps the value while the command runs. Others may have the key open,
        // but only we look into the value, and `self` borrows the one `Keys` that could lend it again.
        self.value.map(|mut value| unsafe { value.as_mut() })
    }

    /// Stores `value` under a key that holds nothing.
    #[inline]
    pub fn create(&mut self, value: V) {
        self.install(NonNull::from(Box::leak(Box::new(value))));
    }

    #[inline]
    fn install(&mut self, value: NonNull<V>) {
        let data_type = self.data_type.handle();
        assert!(!data_type.is_null(), "the type is not registered");
        // SAFETY: the handle is open for writing, and the server takes over the value.
        unsafe {
            api!(RedisModule_ModuleTypeSetValue)(self.handle.0, data_type, value.as_ptr().cast())
        };
        self.value = Some(value);
    }

    /// In Unix milliseconds. Redis 6.2 only takes a time to live, so there it can move by one.
    pub fn set_deadline(&mut self, deadline: u64) {
        let time_to_live = || deadline.saturating_sub(Server::without_client().now()) as i64;
        // SAFETY: the handle is open for writing.
        unsafe {
            match raw::RedisModule_SetAbsExpire {
                Some(set) => set(self.handle.0, deadline as i64),
                None => api!(RedisModule_SetExpire)(self.handle.0, time_to_live()),
            }
        };
    }

    pub fn deadline(&self) -> Option<u64> {
        // SAFETY: the handle is open, and has a value, without which Redis 8 would crash. Both
        // functions give -1 for a key that does not expire.
        let (time, base) = unsafe {
            self.value?;
            match raw::RedisModule_GetAbsExpire {
                Some(get) => (get(self.handle.0), 0),
                None => {
                    (api!(RedisModule_GetExpire)(self.handle.0), Server::without_client().now())
                }
            }
        };
        u64::try_from(time).ok().map(|time| time + base)
    }

    /// Makes the key the last that a policy of evicting the least used would choose.
    pub fn mark_as_most_used(&mut self) {
        // SAFETY: the handle is open. Under any other policy the server does nothing.
        unsafe { api!(RedisModule_SetLFU)(self.handle.0, u8::MAX.into()) };
    }

    #[cold]
    fn change_type(&mut self, value: NonNull<V>, from: &DataType<V>) {
        let deadline = self.deadline();
        // SAFETY: the handle is open for writing. Setting a value frees the old one, so that is
        // first swapped for null, which our callbacks accept.
        unsafe {
            api!(RedisModule_ModuleTypeReplaceValue)(
                self.handle.0,
                from.handle(),
                null_mut(),
                null_mut(),
            )
        };
        self.install(value);
        if let Some(deadline) = deadline {
            self.set_deadline(deadline);
        }
    }
}

//! Active defragmentation.

use std::ffi::c_ulong;
use std::mem::ManuallyDrop;
use std::ptr::NonNull;

use redis_module::raw::RedisModuleDefragCtx;

use super::alloc::NATURAL_ALIGNMENT;

/// jemalloc gives larger allocations pages of their own, so moving them gains nothing.
const MOST_BYTES: usize = 16 << 10;

/// One turn of defragmenting a value.
pub struct Defrag {
    ctx: *mut RedisModuleDefragCtx,
    has_paused: bool,
}

impl Defrag {
    /// # Safety
    ///
    /// `ctx` is live for as long as the result.
    pub(super) unsafe fn new(ctx: *mut RedisModuleDefragCtx) -> Self {
        Self { ctx, has_paused: false }
    }

    pub(super) fn has_paused(&self) -> bool {
        self.has_paused
    }

    /// Where the allocation is afterwards.
    ///
    /// # Safety
    ///
    /// `start` is that of an allocation of `bytes` by the global allocator, unless those are 0, and
    /// the caller uses only the result from now on.
    unsafe fn relocated<T>(&self, start: *mut T, bytes: usize) -> *mut T {
        if !(1..=MOST_BYTES).contains(&bytes) || align_of::<T>() > NATURAL_ALIGNMENT {
            return start;
        }
        // SAFETY: at the natural alignment, our allocations are the server's own. It either leaves
        // one alone, or frees it and returns its copy.
        let copy = unsafe { api!(RedisModule_DefragAlloc)(self.ctx, start.cast()) };
        NonNull::new(copy.cast()).map_or(start, NonNull::as_ptr)
    }

    pub fn boxed<T>(&mut self, value: &mut Box<T>) {
        // SAFETY: the box is taken out and put back with nothing in between that can panic.
        unsafe {
            let start = Box::into_raw(std::ptr::read(value));
            std::ptr::write(value, Box::from_raw(self.relocated(start, size_of::<T>())));
        }
    }

    pub fn vec<T>(&mut self, value: &mut Vec<T>) {
        let mut old = ManuallyDrop::new(std::mem::take(value));
        let (len, capacity) = (old.len(), old.capacity());
        // SAFETY: the copy has the size and contents of the vector's allocation.
        *value = unsafe {
            Vec::from_raw_parts(
                self.relocated(old.as_mut_ptr(), capacity * size_of::<T>()),
                len,
                capacity,
            )
        };
    }

    /// The step at which the last turn paused, or 0.
    pub fn first_step(&self) -> usize {
        let mut step: c_ulong = 0;
        // SAFETY: the context is live. Without a cursor, the server leaves `step` alone.
        unsafe { api!(RedisModule_DefragCursorGet)(self.ctx, &mut step) };
        step as usize
    }

    /// Whether time is up. If so, the next turn starts at `step`.
    pub fn pauses_before(&mut self, step: usize) -> bool {
        // SAFETY: the context is live.
        self.has_paused = self.has_paused
            || unsafe {
                api!(RedisModule_DefragShouldStop)(self.ctx) != 0
                    && api!(RedisModule_DefragCursorSet)(self.ctx, step as c_ulong) == super::OK
            };
        self.has_paused
    }
}

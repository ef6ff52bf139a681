//! The global allocator: the server's, so that `used_memory` and `maxmemory` count our memory.

use std::alloc::{GlobalAlloc, Layout, System};

use redis_module::raw;

/// What every allocator that a server can be built with gives unasked.
pub(super) const NATURAL_ALIGNMENT: usize = 8;
/// Below this, zeroing by hand takes no noticeable time.
const LAZY_ZEROING_BYTES: usize = 64 << 10;

#[global_allocator]
static ALLOCATOR: ServerAllocator = ServerAllocator;

struct ServerAllocator;

/// False in tests and benchmarks, which use the system allocator throughout.
#[inline]
fn in_server() -> bool {
    // SAFETY: written once, before anything is allocated.
    unsafe { raw::RedisModule_Alloc }.is_some()
}

/// Zeroed memory whose pages are not touched, or null. Redis 6.2 can only abort instead.
fn try_calloc(size: usize) -> *mut u8 {
    // SAFETY: plain allocator calls; only a successful allocation is written to or freed.
    unsafe {
        if let Some(try_calloc) = raw::RedisModule_TryCalloc {
            return try_calloc(1, size).cast();
        }
        if size >= LAZY_ZEROING_BYTES
            && let Some(try_alloc) = raw::RedisModule_TryAlloc
        {
            // A trial run, since zeroing this memory ourselves would stall the server.
            let trial = try_alloc(size);
            if trial.is_null() {
                return trial.cast();
            }
            api!(RedisModule_Free)(trial);
        }
        api!(RedisModule_Calloc)(1, size).cast()
    }
}

/// Allocates `layout` with `allocate`. For a larger alignment than the natural one it takes more,
/// and keeps the allocation's real start in the word before the aligned one.
#[inline]
fn aligned(layout: Layout, allocate: impl FnOnce(usize) -> *mut u8) -> *mut u8 {
    if layout.align() <= NATURAL_ALIGNMENT {
        return allocate(layout.size());
    }
    let base = allocate(layout.size() + layout.align());
    if base.is_null() {
        return base;
    }
    // SAFETY: `base` is naturally aligned, so the offset is between one word and `align`, which
    // the allocation has to spare.
    unsafe {
        let start = base.add(layout.align() - base.addr() % layout.align());
        start.cast::<*mut u8>().sub(1).write(base);
        start
    }
}

// SAFETY: each block has the size and alignment asked for, and goes back to the allocator that it
// came from, because `in_server` never changes once anything has been allocated.
unsafe impl GlobalAlloc for ServerAllocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise of a valid layout.
        unsafe {
            if !in_server() {
                return System.alloc(layout);
            }
            aligned(layout, |size| api!(RedisModule_Alloc)(size).cast())
        }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        if in_server() {
            return aligned(layout, try_calloc);
        }
        // SAFETY: the caller's promise of a valid layout.
        unsafe { System.alloc_zeroed(layout) }
    }

    #[inline]
    unsafe fn dealloc(&self, start: *mut u8, layout: Layout) {
        // SAFETY: `start` came from `alloc` with this layout, so `aligned` stored the base if
        // it had to.
        unsafe {
            if !in_server() {
                return System.dealloc(start, layout);
            }
            let base = if layout.align() <= NATURAL_ALIGNMENT {
                start
            } else {
                start.cast::<*mut u8>().sub(1).read()
            };
            api!(RedisModule_Free)(base.cast());
        }
    }
}

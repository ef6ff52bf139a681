//! Zeroed, fallible buffers, and freeing large ones without a pause.

use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{LazyLock, mpsc};

use super::{Error, Result};

static ALLOCATED: AtomicU64 = AtomicU64::new(0);

/// The bytes in all live buffers.
pub fn allocated_bytes() -> u64 {
    ALLOCATED.load(Relaxed)
}

/// The bits or slots of one layer.
///
/// No alignment is required. jemalloc, the servers' default, puts every multiple of 64 bytes on
/// a cache line boundary, so padding would only cost small keys a size class.
pub struct Buffer(Box<[u8]>);

impl Buffer {
    /// Pages are zeroed by the kernel on first touch, so this is quick at any size.
    pub(super) fn zeroed(bytes: u64) -> Result<Self> {
        usize::try_from(bytes)
            .ok()
            .and_then(|len| bytemuck::try_zeroed_slice_box(len).ok())
            .map(Self::from)
            .ok_or(Error::OutOfMemory { bytes })
    }

    pub(super) fn size(&self) -> u64 {
        self.0.len() as u64
    }

    #[inline(always)]
    pub(super) fn region(&self) -> Region {
        Region { address: self.0.as_ptr().addr(), len: self.0.len() }
    }

    /// Whether a probe is likely enough to miss the cache that prefetching pays.
    #[inline(always)]
    pub(super) fn outgrows_cache(&self) -> bool {
        self.0.len() > 128 << 10
    }

    /// Lets an allocator move the contents elsewhere.
    pub fn relocate(&mut self, relocate: impl FnOnce(Box<[u8]>) -> Box<[u8]>) {
        self.0 = relocate(std::mem::take(&mut self.0));
    }
}

/// Where a buffer lies, for prefetching. That reads nothing, so the buffer may be gone.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Region {
    address: usize,
    pub len: usize,
}

impl Region {
    /// Starts loading the cache line that holds byte `offset`.
    #[inline(always)]
    pub fn prefetch(self, offset: usize) {
        // The crate adds an index to the start of a slice without checking it.
        let origin: &[u8] = &[];
        let index = self.address.wrapping_sub(origin.as_ptr().addr()).wrapping_add(offset);
        prefetch_index::prefetch_index(origin, index);
    }
}

impl From<Box<[u8]>> for Buffer {
    fn from(bytes: Box<[u8]>) -> Self {
        ALLOCATED.fetch_add(bytes.len() as u64, Relaxed);
        Self(bytes)
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        ALLOCATED.fetch_sub(self.size(), Relaxed);
    }
}

impl Deref for Buffer {
    type Target = [u8];

    #[inline(always)]
    fn deref(&self) -> &[u8] {
        &self.0
    }
}

impl DerefMut for Buffer {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.0
    }
}

/// Drops a value of `bytes`, on another thread if returning its pages would take noticeable time.
///
/// `Drop` itself stays synchronous, because eviction measures what each deleted key gave back.
pub fn discard(value: impl Send + 'static, bytes: u64) {
    static BIN: LazyLock<mpsc::Sender<Box<dyn Send>>> = LazyLock::new(|| {
        let (bin, contents) = mpsc::channel();
        // Without the thread, `send` fails and drops the value here.
        let _ = std::thread::Builder::new()
            .name("bf_free".into())
            .spawn(move || contents.into_iter().for_each(drop));
        bin
    });
    if bytes >= 1 << 20 {
        let _ = BIN.send(Box::new(value));
    }
}

//! Zeroed, fallible buffers, and what memory really costs.

use std::borrow::Cow;
use std::iter::Sum;
use std::ops::{Add, Deref, DerefMut};

use super::part::{PIECE_BYTES, Part};
use super::{Error, Result};

/// The distance between the allocator's size classes around `bytes`. jemalloc has four classes for
/// each doubling, and other allocators round less.
fn class_spacing(bytes: u64) -> u64 {
    (1 << bytes.max(64).ilog2()) / 4
}

/// What the allocator takes when asked for `bytes`.
#[inline]
pub(super) fn size_class(bytes: u64) -> u64 {
    bytes.checked_next_multiple_of(class_spacing(bytes)).unwrap_or(u64::MAX)
}

/// The most of `bytes` that can be allocated with no rounding.
pub(super) fn size_class_below(bytes: u64) -> u64 {
    bytes - bytes % class_spacing(bytes)
}

/// The memory of some allocations.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Footprint {
    /// The bytes asked of the allocator.
    pub asked: u64,
    /// The bytes that it takes for them, which is what limits judge.
    pub taken: u64,
}

impl Footprint {
    /// One allocation.
    #[inline]
    pub fn of(bytes: u64) -> Self {
        Self { asked: bytes, taken: size_class(bytes) }
    }

    /// The allocation that holds `value`.
    #[inline]
    pub fn of_boxed<T: ?Sized>(value: &T) -> Self {
        Self::of(size_of_val(value) as u64)
    }

    /// Allocations that lose nothing to rounding.
    pub(super) fn exactly(bytes: u64) -> Self {
        Self { asked: bytes, taken: bytes }
    }
}

impl Add for Footprint {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        Self {
            asked: self.asked.saturating_add(other.asked),
            taken: self.taken.saturating_add(other.taken),
        }
    }
}

impl Sum for Footprint {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), Add::add)
    }
}

/// Moves allocations to where they fragment the heap less.
pub trait Mover {
    /// Offers a box's allocation, which may be moved.
    fn boxed<T>(&mut self, value: &mut Box<T>);

    /// The same for a vector.
    fn vec<T>(&mut self, value: &mut Vec<T>);

    /// The same for a boxed slice.
    fn slice<T>(&mut self, value: &mut Box<[T]>) {
        let mut vec = std::mem::take(value).into_vec();
        self.vec(&mut vec);
        *value = vec.into_boxed_slice();
    }

    /// The step of a long job at which the last turn paused, or 0.
    fn first_step(&self) -> usize;

    /// Whether time is up. If so, the next turn starts at `step`.
    fn pauses_before(&mut self, step: usize) -> bool;
}

/// Zeroed bytes that hold bits or slots.
///
/// No alignment is required. jemalloc puts every multiple of 64 bytes on a cache line boundary, so
/// padding would only cost small filters a size class.
#[derive(Default)]
pub struct Buffer(Box<[u8]>);

impl Buffer {
    /// Pages are zeroed by the kernel on first touch, so this is quick at any size.
    pub fn zeroed(bytes: u64) -> Result<Self> {
        usize::try_from(bytes)
            .ok()
            .and_then(|len| bytemuck::try_zeroed_slice_box(len).ok())
            .map(Self)
            .ok_or(Error::OutOfMemory { bytes })
    }

    /// Takes over `bytes`. If they are mostly zero it copies them, so that those pages take no
    /// memory.
    pub fn adopt(bytes: Box<[u8]>) -> Self {
        if is_sparse(&bytes)
            && let Ok(mut copy) = Self::zeroed(bytes.len() as u64)
        {
            copy_sparsely(&mut copy, &bytes);
            return copy;
        }
        Self(bytes)
    }

    #[inline(always)]
    pub fn size(&self) -> u64 {
        self.0.len() as u64
    }

    #[inline]
    pub fn footprint(&self) -> Footprint {
        Footprint::of(self.size())
    }

    #[inline(always)]
    pub fn region(&self) -> Region {
        Region::of(&self.0)
    }

    #[inline(always)]
    pub fn outgrows_cache(&self) -> bool {
        outgrows_cache(self.0.len())
    }

    pub fn relocate(&mut self, mover: &mut impl Mover) {
        mover.slice(&mut self.0);
    }
}

/// Whether a group's probes into this many bytes miss the cache so often that prefetching pays.
#[inline(always)]
pub(super) fn outgrows_cache(bytes: usize) -> bool {
    bytes > 128 << 10
}

/// The same for a command with one item, which has less to overlap and more to set up. Below this
/// size, a miss goes no further than the processor's larger caches, and costs less than a prefetch.
#[inline(always)]
pub(super) fn outgrows_cache_for_one_item(bytes: u64) -> bool {
    bytes > 2 << 20
}

const PAGE_BYTES: usize = 4096;

fn is_zero(bytes: &[u8]) -> bool {
    bytes == &[0; PAGE_BYTES][..bytes.len()]
}

/// Whether `bytes` are many, and most of their pages hold nothing.
fn is_sparse(bytes: &[u8]) -> bool {
    let pages = bytes.chunks(PAGE_BYTES);
    pages.len() > 16 && pages.clone().filter(|page| is_zero(page)).count() * 2 > pages.len()
}

/// Copies without writing zeroes over zeroes, so that pages which hold nothing take no memory.
pub(super) fn copy_sparsely(to: &mut [u8], from: &[u8]) {
    for (to, from) in to.chunks_mut(PAGE_BYTES).zip(from.chunks(PAGE_BYTES)) {
        if !is_zero(from) || !is_zero(to) {
            to.copy_from_slice(from);
        }
    }
}

impl Part for Buffer {
    fn span(&self) -> u64 {
        self.size()
    }

    fn piece(&self, index: usize) -> Cow<'_, [u8]> {
        self.chunks(PIECE_BYTES).nth(index).unwrap_or_default().into()
    }

    fn write(&mut self, offset: u64, bytes: Cow<[u8]>) -> Result<()> {
        match bytes {
            Cow::Owned(whole) if whole.len() == self.len() && !is_sparse(&whole) => {
                self.0 = whole.into();
            }
            _ => copy_sparsely(&mut self[offset as usize..][..bytes.len()], &bytes),
        }
        Ok(())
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

/// Where an array lies, for prefetching. That reads nothing, so the array may be gone.
#[derive(Clone, Copy)]
pub struct Region {
    address: usize,
}

impl Region {
    #[inline(always)]
    pub fn of<T>(array: &[T]) -> Self {
        Self { address: array.as_ptr().addr() }
    }

    /// Starts loading the cache line that holds byte `offset`.
    #[inline(always)]
    pub fn prefetch(self, offset: usize) {
        // `prefetch_index` wants a slice, and adds the index to its start without a check. So any
        // address is some index into an empty slice.
        let origin: &[u8] = &[];
        let index = self.address.wrapping_sub(origin.as_ptr().addr()).wrapping_add(offset);
        prefetch_index::prefetch_index(origin, index);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn size_classes_are_jemallocs() {
        let sizes = [(0, 0), (1, 16), (65, 80), (128, 128), (129, 160), (4097, 5120)];
        for (bytes, class) in sizes.into_iter().chain([(101_000_000, 112 << 20)]) {
            assert_eq!(size_class(bytes), class);
            assert_eq!(size_class_below(class + 1), class);
        }
    }
}

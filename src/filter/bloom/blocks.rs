//! The memory of one layer.
//!
//! The allocator rounds a size up by as much as a quarter. So a layer is two allocations where that
//! saves memory: a head that is exactly a size class, and a tail for the rest. That leaves under 3%.

use std::borrow::Cow;
use std::hint::select_unpredictable;

use super::block::{BLOCK_BYTES, Block};
use crate::filter::hash::{Hash, scale};
use crate::filter::storage::{Buffer, Region, copy_sparsely, outgrows_cache, size_class_below};
use crate::filter::{Footprint, Mover, PIECE_BYTES, Part, Result};

/// A split that saves less is not worth another pointer to follow.
const LEAST_SAVING: u64 = 256;

pub enum Blocks {
    Whole(Buffer),
    Split(Box<[Buffer; 2]>),
}

/// The sizes of the head and the tail, if `bytes` are worth splitting.
fn split(bytes: u64) -> Option<[u64; 2]> {
    let head = size_class_below(bytes);
    let sizes = [head, bytes - head];
    (footprint_when_split(sizes).taken.saturating_add(LEAST_SAVING) <= Footprint::of(bytes).taken)
        .then_some(sizes)
}

fn footprint_when_split([head, tail]: [u64; 2]) -> Footprint {
    Footprint::of(head) + Footprint::of(tail) + Footprint::of(size_of::<[Buffer; 2]>() as u64)
}

impl Blocks {
    pub fn footprint_for(bytes: u64) -> Footprint {
        split(bytes).map_or(Footprint::of(bytes), footprint_when_split)
    }

    pub fn zeroed(bytes: u64) -> Result<Self> {
        Ok(match split(bytes) {
            Some([head, tail]) => {
                Self::Split([Buffer::zeroed(head)?, Buffer::zeroed(tail)?].into())
            }
            None => Self::Whole(Buffer::zeroed(bytes)?),
        })
    }

    /// The head and the tail, which may be empty.
    #[inline(always)]
    pub fn bytes(&self) -> [&[u8]; 2] {
        match self {
            Self::Whole(whole) => [whole, &[]],
            Self::Split(halves) => [&halves[0], &halves[1]],
        }
    }

    #[inline(always)]
    pub fn bytes_mut(&mut self) -> [&mut [u8]; 2] {
        match self {
            Self::Whole(whole) => [whole, &mut []],
            Self::Split(halves) => halves.each_mut().map(|half| &mut **half),
        }
    }

    #[inline(always)]
    pub fn view(&self) -> View<&[Block]> {
        let [head, tail] = self.bytes();
        View { head: head.as_chunks().0, tail: tail.as_chunks().0 }
    }

    #[inline(always)]
    pub fn view_mut(&mut self) -> View<&mut [Block]> {
        let [head, tail] = self.bytes_mut();
        View { head: head.as_chunks_mut().0, tail: tail.as_chunks_mut().0 }
    }

    pub fn footprint(&self) -> Footprint {
        match self {
            Self::Whole(whole) => whole.footprint(),
            Self::Split(halves) => footprint_when_split(halves.each_ref().map(Buffer::size)),
        }
    }

    pub fn relocate(&mut self, mover: &mut impl Mover) {
        match self {
            Self::Whole(whole) => whole.relocate(mover),
            Self::Split(halves) => {
                mover.boxed(halves);
                halves.iter_mut().for_each(|half| half.relocate(mover));
            }
        }
    }
}

/// The head and the tail as one array, to be kept in registers during a loop.
#[derive(Clone, Copy)]
pub struct View<T> {
    head: T,
    tail: T,
}

/// Whether the block of `hash` is in the head, and its index there or in the tail.
#[inline(always)]
fn locate(hash: Hash, head: usize, tail: usize) -> (bool, usize) {
    let index = scale(hash.place, (head + tail) as u64) as usize;
    (index < head, index.min(index.wrapping_sub(head)))
}

impl<'a> View<&'a [Block]> {
    #[inline(always)]
    pub fn block(self, hash: Hash) -> &'a Block {
        let (in_head, index) = locate(hash, self.head.len(), self.tail.len());
        &select_unpredictable(in_head, self.head, self.tail)[index]
    }

    /// All blocks, if they are one allocation.
    #[inline(always)]
    pub fn if_whole(self) -> Option<&'a [Block]> {
        self.tail.is_empty().then_some(self.head)
    }

    #[inline(always)]
    pub fn outgrows_cache(self) -> bool {
        outgrows_cache(size_of_val(self.head))
    }

    #[inline(always)]
    pub fn regions(self) -> View<(Region, usize)> {
        let region = |blocks: &[Block]| (Region::of(blocks), blocks.len());
        View { head: region(self.head), tail: region(self.tail) }
    }
}

impl View<&mut [Block]> {
    #[inline(always)]
    pub fn block_mut(&mut self, hash: Hash) -> &mut Block {
        let (in_head, index) = locate(hash, self.head.len(), self.tail.len());
        &mut select_unpredictable(in_head, &mut *self.head, &mut *self.tail)[index]
    }
}

impl View<(Region, usize)> {
    #[inline(always)]
    pub fn prefetch(self, hash: Hash) {
        let (in_head, index) = locate(hash, self.head.1, self.tail.1);
        let region = select_unpredictable(in_head, self.head.0, self.tail.0);
        region.prefetch(index * BLOCK_BYTES);
        // The same cache line, unless the allocator has not aligned the layer.
        region.prefetch(index * BLOCK_BYTES + BLOCK_BYTES - 1);
    }
}

impl Part for Blocks {
    fn span(&self) -> u64 {
        let [head, tail] = self.bytes();
        (head.len() + tail.len()) as u64
    }

    fn piece(&self, index: usize) -> Cow<'_, [u8]> {
        let [head, tail] = self.bytes();
        let (start, end) = (index * PIECE_BYTES, (index + 1) * PIECE_BYTES);
        let in_tail = |offset: usize| offset.saturating_sub(head.len()).min(tail.len());
        let head = &head[start.min(head.len())..end.min(head.len())];
        match (head, &tail[in_tail(start)..in_tail(end)]) {
            ([], only) | (only, []) => only.into(),
            (head, tail) => [head, tail].concat().into(),
        }
    }

    fn write(&mut self, offset: u64, bytes: Cow<[u8]>) -> Result<()> {
        let is_all = bytes.len() as u64 == self.span();
        let bytes = match (&mut *self, bytes) {
            (Self::Whole(whole), bytes) => return whole.write(offset, bytes),
            // The head takes over the allocation, which saves touching as many new pages.
            (Self::Split(halves), Cow::Owned(mut head)) if is_all => {
                halves[1].write(0, head[halves[0].len()..].into())?;
                head.truncate(halves[0].len());
                return halves[0].write(0, head.into());
            }
            (Self::Split(_), bytes) => bytes,
        };
        let ([head, tail], offset) = (self.bytes_mut(), offset as usize);
        let (head_len, room_in_head) = (head.len(), head.len().saturating_sub(offset));
        let (for_head, for_tail) = bytes.split_at(room_in_head.min(bytes.len()));
        copy_sparsely(&mut head[offset.min(head_len)..][..for_head.len()], for_head);
        copy_sparsely(&mut tail[offset.saturating_sub(head_len)..][..for_tail.len()], for_tail);
        Ok(())
    }
}

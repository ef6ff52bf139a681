//! An array of 64-byte blocks: the memory of a Bloom layer, or of a range's bits.
//!
//! The allocator rounds a size up by as much as a quarter. So the array is two allocations where
//! that saves memory: a head that is exactly a size class, and a tail for the rest. That wastes
//! under 3%.

use std::borrow::Cow;
use std::hint::select_unpredictable;

use super::hash::{Hash, scale};
use super::storage::{Buffer, Region, copy_sparsely, outgrows_cache, size_class_below};
use super::{Footprint, Mover, PIECE_BYTES, Part, Result};

/// Stored format: one cache line.
pub const BLOCK_BYTES: usize = 64;
pub type Block = [u8; BLOCK_BYTES];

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
    fn bytes(&self) -> [&[u8]; 2] {
        match self {
            Self::Whole(whole) => [whole, &[]],
            Self::Split(halves) => [&halves[0], &halves[1]],
        }
    }

    #[inline(always)]
    fn bytes_mut(&mut self) -> [&mut [u8]; 2] {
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

    /// Sets every bit of `other`, which has the same size, and returns how many bits are set now.
    pub fn absorb(&mut self, other: &Self) -> u64 {
        let mut ones = 0;
        for (into, from) in self.bytes_mut().into_iter().zip(other.bytes()) {
            for (into, from) in into.as_chunks_mut().0.iter_mut().zip(from.as_chunks().0) {
                let word = u64::from_le_bytes(*into) | u64::from_le_bytes(*from);
                // Pages that hold nothing stay untouched.
                if word != 0 {
                    *into = word.to_le_bytes();
                }
                ones += u64::from(word.count_ones());
            }
        }
        ones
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
                for half in &mut **halves {
                    half.relocate(mover);
                }
            }
        }
    }
}

/// The head and the tail as one array. A loop that holds this need not look at the enum again.
#[derive(Clone, Copy)]
pub struct View<T> {
    head: T,
    tail: T,
}

/// Which of `blocks` a hash chooses.
#[inline(always)]
fn index_for(hash: Hash, blocks: usize) -> usize {
    scale(hash.place, blocks as u64) as usize
}

/// Whether block `index` is in a head of `head_len` blocks, and its index there or in the tail.
#[inline(always)]
fn locate(index: usize, head_len: usize) -> (bool, usize) {
    // The subtraction wraps to a huge number exactly if the block is in the head.
    (index < head_len, index.min(index.wrapping_sub(head_len)))
}

impl<'a> View<&'a [Block]> {
    #[inline(always)]
    pub fn at(self, index: usize) -> &'a Block {
        let (in_head, index) = locate(index, self.head.len());
        &select_unpredictable(in_head, self.head, self.tail)[index]
    }

    /// The block that `hash` chooses.
    #[inline(always)]
    pub fn block(self, hash: Hash) -> &'a Block {
        self.at(index_for(hash, self.head.len() + self.tail.len()))
    }

    /// A quicker form of [`block`](Self::block), if the array is one allocation.
    #[inline(always)]
    pub fn block_if_whole(self) -> Option<impl Fn(Hash) -> &'a Block> {
        self.tail.is_empty().then_some(move |hash| &self.head[index_for(hash, self.head.len())])
    }

    #[inline(always)]
    pub fn outgrows_cache(self) -> bool {
        outgrows_cache(size_of_val(self.head))
    }

    /// Where the head and the tail lie, each with its number of blocks.
    #[inline(always)]
    pub fn regions(self) -> View<(Region, usize)> {
        let region = |blocks: &[Block]| (Region::of(blocks), blocks.len());
        View { head: region(self.head), tail: region(self.tail) }
    }
}

impl View<&mut [Block]> {
    #[inline(always)]
    pub fn at_mut(&mut self, index: usize) -> &mut Block {
        let (in_head, index) = locate(index, self.head.len());
        &mut select_unpredictable(in_head, &mut *self.head, &mut *self.tail)[index]
    }

    /// The block that `hash` chooses.
    #[inline(always)]
    pub fn block_mut(&mut self, hash: Hash) -> &mut Block {
        self.at_mut(index_for(hash, self.head.len() + self.tail.len()))
    }
}

impl View<(Region, usize)> {
    #[inline(always)]
    pub fn prefetch_at(self, index: usize) {
        let (in_head, index) = locate(index, self.head.1);
        let region = select_unpredictable(in_head, self.head.0, self.tail.0);
        region.prefetch(index * BLOCK_BYTES);
        // The same cache line, unless the allocator has not aligned the array.
        region.prefetch(index * BLOCK_BYTES + BLOCK_BYTES - 1);
    }

    /// Starts loading the block that `hash` chooses.
    #[inline(always)]
    pub fn prefetch(self, hash: Hash) {
        self.prefetch_at(index_for(hash, self.head.1 + self.tail.1));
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

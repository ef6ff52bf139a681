//! One page: sixteen buckets of slots without gaps, in one allocation.

use std::ops::Range;

use fearless_simd::{prelude::*, u8x64, u16x32};

use super::place::{Spot, Width, is_prefix};
use crate::filter::Mover;
use crate::filter::group::{Mask, first, positions};
use crate::filter::storage::{Region, size_class};

/// Stored format: a bucket then has about as many slots as one or two vector comparisons cover.
pub const BUCKETS: usize = 16;
const VECTOR_BYTES: usize = 64;
const VECTOR_SLOTS: usize = 32;

#[derive(Default)]
pub struct Page {
    /// The slots in each bucket.
    pub(super) sizes: [u8; BUCKETS],
    /// All slots, then each slot's count of further copies, then spare bytes up to a size class.
    /// The last byte is the width of a count, which is 0 until repeats are common. Empty if the
    /// page is.
    data: Box<[u8]>,
}

/// The slots in the buckets before `end`. This compiles to a few vector instructions.
#[inline(always)]
fn slots_before(sizes: &[u8; BUCKETS], end: usize) -> usize {
    const ONES_THEN_ZEROS: &[u8] = [[u8::MAX; BUCKETS], [0; BUCKETS]].as_flattened();
    let keep = &ONES_THEN_ZEROS[BUCKETS - end..][..BUCKETS];
    sizes.iter().zip(keep).map(|(size, keep)| u32::from(size & keep)).sum::<u32>() as usize
}

/// A little-endian number of any width.
#[inline(always)]
fn read(bytes: &[u8]) -> u64 {
    bytes.iter().rfold(0, |value, &byte| value << 8 | u64::from(byte))
}

/// The reverse of [`read`]. Two bytes are by far the most common width.
#[inline(always)]
pub(super) fn write(bytes: &mut [u8], value: u64) {
    match bytes {
        [low, high] => [*low, *high] = (value as u16).to_le_bytes(),
        _ => bytes.iter_mut().zip(value.to_le_bytes()).for_each(|(byte, new)| *byte = new),
    }
}

/// The allocation for `used` bytes of slots and counts, and the last byte.
#[inline(always)]
fn allocation_for(used: usize) -> usize {
    if used == 0 { 0 } else { size_class(used as u64 + 1) as usize }
}

impl Page {
    /// A page whose slots and counts are still to be written.
    pub fn zeroed(sizes: [u8; BUCKETS], width: Width, count_bytes: usize) -> Self {
        let mut page = Self { sizes, data: Box::default() };
        page.reallocate(page.len() * (width.bytes() + count_bytes), count_bytes);
        page
    }

    /// Gives the page the allocation for `used` bytes, and keeps as many as both have.
    #[inline(always)]
    fn fit(&mut self, used: usize, count_bytes: usize) {
        if allocation_for(used) != self.data.len() {
            self.reallocate(used, count_bytes);
        }
    }

    fn reallocate(&mut self, used: usize, count_bytes: usize) {
        let mut data = Vec::with_capacity(allocation_for(used));
        data.extend_from_slice(&self.data[..used.min(self.data.len())]);
        data.resize(allocation_for(used), 0);
        if let Some(last) = data.last_mut() {
            *last = count_bytes as u8;
        }
        self.data = data.into();
    }

    /// Slots in use.
    #[inline(always)]
    pub fn len(&self) -> usize {
        slots_before(&self.sizes, BUCKETS)
    }

    /// The size of its allocation.
    #[inline(always)]
    pub fn bytes(&self) -> u64 {
        self.data.len() as u64
    }

    #[inline(always)]
    pub fn count_bytes(&self) -> usize {
        self.data.last().map_or(0, |&bytes| bytes.into())
    }

    #[inline(always)]
    pub fn has_counters(&self) -> bool {
        self.count_bytes() > 0
    }

    /// The slots and the counts.
    pub fn contents(&self, width: Width) -> &[u8] {
        &self.data[..self.len() * (width.bytes() + self.count_bytes())]
    }

    pub fn contents_mut(&mut self, width: Width) -> &mut [u8] {
        let used = self.contents(width).len();
        &mut self.data[..used]
    }

    #[inline(always)]
    pub fn slots_of(&self, bucket: usize) -> Range<usize> {
        let start = slots_before(&self.sizes, bucket % BUCKETS);
        start..start + usize::from(self.sizes[bucket % BUCKETS])
    }

    #[inline(always)]
    pub fn is_full(&self, bucket: usize) -> bool {
        self.sizes[bucket] == u8::MAX
    }

    #[inline(always)]
    pub fn slot(&self, width: Width, index: usize) -> u32 {
        let bytes = &self.data[index * width.bytes()..];
        (match width {
            Width::Two => read(&bytes[..2]),
            Width::Three => read(&bytes[..3]),
            Width::Four => read(&bytes[..4]),
        }) as u32
    }

    #[inline(always)]
    fn count_range(&self, width: Width, index: usize) -> Range<usize> {
        let start = self.len() * width.bytes() + index * self.count_bytes();
        start..start + self.count_bytes()
    }

    /// The copies of slot `index` beyond the first.
    #[inline(always)]
    pub fn extra_copies(&self, width: Width, index: usize) -> u64 {
        read(&self.data[self.count_range(width, index)])
    }

    #[inline(always)]
    fn set_extra_copies(&mut self, width: Width, index: usize, copies: u64) {
        let range = self.count_range(width, index);
        write(&mut self.data[range], copies);
    }

    pub fn can_count_one_more(&self, width: Width, index: usize) -> bool {
        let largest_count = first(8 * self.count_bytes());
        self.extra_copies(width, index) < largest_count
    }

    pub fn count_one_more(&mut self, width: Width, index: usize) {
        self.set_extra_copies(width, index, self.extra_copies(width, index) + 1);
    }

    /// Which of up to [`VECTOR_SLOTS`] `slots` are prefixes of `wanted`.
    #[inline(always)]
    fn matches<S: Simd>(&self, simd: S, width: Width, slots: Range<usize>, wanted: u32) -> Mask {
        if width != Width::Two || self.data.len() < VECTOR_BYTES {
            let mut found = 0;
            for (position, index) in slots.enumerate() {
                found |= Mask::from(is_prefix(self.slot(width, index), wanted)) << position;
            }
            return found;
        }
        // Near the end of the allocation, the vector starts before the bucket does.
        let from = slots.start.min((self.data.len() - VECTOR_BYTES) / 2);
        let bytes = self.data[2 * from..].first_chunk().expect("a vector's worth is left");
        let stored: u16x32<S> = u8x64::load_array_ref(simd, bytes).bitcast();
        // `is_prefix` for all slots at once: they may differ from `wanted` only from the marker
        // down.
        let marker_and_zeros = stored ^ (stored - 1);
        let found = (stored ^ wanted as u16).simd_le(marker_and_zeros).to_bitmask();
        (found >> (slots.start - from)) & first(slots.len())
    }

    /// Calls `visit` with the first slot of each stretch of the bucket, and the matches in it.
    #[inline(always)]
    fn scan<S: Simd>(&self, simd: S, width: Width, spot: Spot, mut visit: impl FnMut(usize, Mask)) {
        let Range { mut start, end } = self.slots_of(spot.bucket);
        loop {
            let stretch = start..end.min(start + VECTOR_SLOTS);
            visit(start, self.matches(simd, width, stretch, spot.slot));
            start += VECTOR_SLOTS;
            if start >= end {
                break;
            }
        }
    }

    #[inline(always)]
    pub fn holds<S: Simd>(&self, simd: S, width: Width, spot: Spot) -> bool {
        let mut any = 0;
        self.scan(simd, width, spot, |_, found| any |= found);
        any != 0
    }

    /// The first of the matching slots that have the most bits left.
    #[inline(always)]
    pub fn longest_match<S: Simd>(&self, simd: S, width: Width, spot: Spot) -> Option<usize> {
        let (mut longest, mut fewest_taken) = (None, u32::MAX);
        self.scan(
            simd,
            width,
            spot,
            #[inline(always)]
            |start, found| {
                for index in positions(found).map(|position| start + position) {
                    let taken = self.slot(width, index).trailing_zeros();
                    if taken < fewest_taken {
                        (longest, fewest_taken) = (Some(index), taken);
                    }
                }
            },
        );
        longest
    }

    #[inline(always)]
    pub fn copies<S: Simd>(&self, simd: S, width: Width, spot: Spot) -> u64 {
        let mut copies = 0_u64;
        self.scan(simd, width, spot, |start, found| {
            for position in positions(found) {
                let extra = self.extra_copies(width, start + position);
                copies = copies.saturating_add(extra).saturating_add(1);
            }
        });
        copies
    }

    /// By how many bytes one more slot makes the allocation grow, if it does.
    #[inline(always)]
    pub fn growth_for_one_more(&self, width: Width) -> Option<u64> {
        let used = (self.len() + 1) * (width.bytes() + self.count_bytes());
        (used >= self.data.len()).then(|| (allocation_for(used) - self.data.len()) as u64)
    }

    /// Writes all the sizes, since reading them together would stall after a write to just one.
    #[inline(always)]
    fn resize_bucket(&mut self, bucket: usize, by: i8) {
        for (index, size) in (0..).zip(&mut self.sizes) {
            *size = size.wrapping_add_signed(if index == bucket as u8 { by } else { 0 });
        }
    }

    /// Appends a slot to a bucket that is not full.
    #[inline(always)]
    pub fn insert(&mut self, width: Width, spot: Spot) {
        let (index, len) = (self.slots_of(spot.bucket).end, self.len());
        let (slot_bytes, count_bytes) = (width.bytes(), self.count_bytes());
        let (slot_at, count_at) = (index * slot_bytes, len * slot_bytes + index * count_bytes);
        let (used, added) = (len * (slot_bytes + count_bytes), slot_bytes + count_bytes);
        if used + added >= self.data.len() {
            self.reallocate(used + added, count_bytes);
        }
        if count_bytes > 0 {
            self.data.copy_within(count_at..used, count_at + added);
            write(&mut self.data[count_at + slot_bytes..][..count_bytes], 0);
        }
        self.data.copy_within(slot_at..count_at, slot_at + slot_bytes);
        write(&mut self.data[slot_at..][..slot_bytes], spot.slot.into());
        self.resize_bucket(spot.bucket, 1);
    }

    /// Takes one copy from slot `index` of `bucket`.
    #[inline(always)]
    pub fn remove(&mut self, width: Width, bucket: usize, index: usize) {
        if self.has_counters()
            && let Some(fewer) = self.extra_copies(width, index).checked_sub(1)
        {
            return self.set_extra_copies(width, index, fewer);
        }
        let (slot_at, count) = (index * width.bytes(), self.count_range(width, index));
        let used = self.contents(width).len();
        self.data.copy_within(slot_at + width.bytes()..count.start, slot_at);
        if !count.is_empty() {
            self.data.copy_within(count.end..used, count.start - width.bytes());
        }
        self.resize_bucket(bucket, -1);
        self.fit(used - width.bytes() - count.len(), count.len());
    }

    /// Starts loading what a lookup reads.
    #[inline(always)]
    pub fn prefetch_bucket(&self, width: Width, spot: Spot) {
        let start = self.slots_of(spot.bucket).start * width.bytes();
        Region::of(&self.data).prefetch(start);
        Region::of(&self.data).prefetch(start + VECTOR_BYTES - 1);
    }

    /// Starts loading what an add or a delete moves: everything from the bucket on.
    #[inline(always)]
    pub fn prefetch_from(&self, width: Width, spot: Spot) {
        let start = self.slots_of(spot.bucket).start * width.bytes();
        let (region, last) = (Region::of(&self.data), self.data.len().saturating_sub(1));
        // A fixed count covers most pages, and spares a branch that would mispredict.
        for line in 0..8 {
            region.prefetch(last.min(start + 64 * line));
        }
        region.prefetch(last);
    }

    pub fn relocate(&mut self, mover: &mut impl Mover) {
        mover.slice(&mut self.data);
    }
}

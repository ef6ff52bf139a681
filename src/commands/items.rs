//! A command's items on their way in, and one bit for each on the way out.

use smallvec::SmallVec;

use super::packed::Packed;
use crate::filter::group::{GROUP_SIZE, Mask, for_each_group};
use crate::host::Arg;

#[derive(Clone, Copy)]
pub enum Items<'a> {
    Args(&'a [Arg]),
    /// With the arguments that it was parsed from.
    Packed(Packed<'a>, &'a [Arg]),
}

impl<'a> Items<'a> {
    #[inline]
    pub fn for_each_group(self, mut visit: impl FnMut(&[&'a [u8]])) {
        match self {
            Self::Args([item]) => visit(&[item.as_ref()]),
            Self::Args(args) => for_each_group(args.iter().map(Arg::as_ref), visit),
            Self::Packed(packed, _) => packed.for_each_group(visit),
        }
    }
}

/// One bit for each item, collected a group at a time. Up to 1,024 need no allocation.
#[derive(Default)]
pub struct Bits {
    groups: SmallVec<[Mask; 16]>,
    len: usize,
}

impl Bits {
    /// Only the last group may be short.
    #[inline]
    pub fn push(&mut self, mask: Mask, len: usize) {
        self.groups.push(mask);
        self.len += len;
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub fn get(&self, index: usize) -> bool {
        self.groups[index / GROUP_SIZE] >> (index % GROUP_SIZE) & 1 == 1
    }

    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = bool> {
        (0..self.len).map(|index| self.get(index))
    }

    #[inline]
    pub fn ones(&self) -> u64 {
        self.groups.iter().map(|mask| u64::from(mask.count_ones())).sum()
    }

    /// Eight items to a byte, from the lowest bit up.
    pub fn bytes(&self) -> &[u8] {
        bytemuck::cast_slice(&self.groups)
    }

    /// An ASCII `0` or `1` for each bit.
    pub fn digits(&self) -> Vec<u8> {
        let digits = |mask: &Mask| {
            std::array::from_fn::<u8, GROUP_SIZE, _>(|bit| b'0' + (mask >> bit & 1) as u8)
        };
        let mut text = self.groups.iter().map(digits).collect::<Vec<_>>().into_flattened();
        text.truncate(self.len);
        text
    }
}

//! A command's items on their way in, and one bit for each on the way out.

use bitvec::field::BitField;
use bitvec::prelude::*;
use smallvec::SmallVec;

use crate::filter::group::{GROUP_SIZE, Mask, for_each_group};
use crate::host::Arg;
use crate::syntax::Packed;

#[derive(Clone, Copy)]
pub enum Items<'a> {
    One(&'a Arg),
    Args(&'a [Arg]),
    /// The items of a bulk add, without its blank lines.
    ToAdd(Packed<'a>),
    /// The items of a bulk lookup: one for each line.
    ToLookUp(Packed<'a>),
}

impl<'a> Items<'a> {
    #[inline(always)]
    pub fn for_each_group(self, mut visit: impl FnMut(&[&'a [u8]])) {
        match self {
            Self::One(item) | Self::Args([item]) => visit(&[item.as_ref()]),
            Self::Args(args) => for_each_group(args.iter().map(Arg::as_ref), visit),
            Self::ToAdd(packed) => packed.for_each_group(false, visit),
            Self::ToLookUp(packed) => packed.for_each_group(true, visit),
        }
    }
}

/// One bit for each item, collected a group at a time. Up to 1,024 need no allocation.
#[derive(Default)]
pub struct Bits {
    groups: SmallVec<Mask, 16>,
    len: usize,
}

impl Bits {
    /// Only the last group may be short.
    #[inline(always)]
    pub fn push(&mut self, mask: Mask, len: usize) {
        self.groups.push(mask);
        self.len += len;
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    pub fn iter(&self) -> impl Iterator<Item = bool> {
        self.groups.view_bits::<Lsb0>()[..self.len].iter().by_vals()
    }

    #[inline(always)]
    pub fn ones(&self) -> u64 {
        self.groups.iter().map(|mask| u64::from(mask.count_ones())).sum()
    }

    /// Eight items to a byte, from the lowest bit up.
    pub fn bytes(&self) -> &[u8] {
        bytemuck::cast_slice(&self.groups)
    }

    /// An ASCII `0` or `1` for each bit. Whole groups compile to vector instructions.
    pub fn digits(&self) -> Vec<u8> {
        let digits = |mask: &Mask| {
            std::array::from_fn::<u8, GROUP_SIZE, _>(|bit| b'0' + (mask >> bit & 1) as u8)
        };
        let mut text = self.groups.iter().map(digits).collect::<Vec<_>>().into_flattened();
        text.truncate(self.len);
        text
    }
}

/// The group that starts with item `first`, of bits that [`Bits::bytes`] gave.
pub fn group_of(bytes: &[u8], first: usize) -> Mask {
    let group =
        bytes.view_bits::<Lsb0>().get(first..).and_then(|rest| rest.chunks(GROUP_SIZE).next());
    group.map_or(0, BitField::load_le)
}

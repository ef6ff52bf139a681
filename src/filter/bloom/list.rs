//! The first few items of a small filter, kept as their hashes.
//!
//! Servers hold many keys that never get more. Listing those takes half the memory of a first
//! layer, which can then afford the blocks that keep even an unlucky seed within the error rate.

use fearless_simd::dispatch;

use super::layer::Layer;
use super::sizing::Geometry;
use crate::filter::group::{Mask, PerItem, first, positions, select};
use crate::filter::hash::Hash;
use crate::filter::{Buffer, Result, cpu};

pub const LIST_ITEMS: u64 = 6;
pub const LIST_BYTES: u64 = LIST_ITEMS * 16;

/// Whether a first layer gains from starting as a list, and is too small for anyone to mind that
/// its memory is not reserved.
pub fn suits(geometry: Geometry, room: u64) -> bool {
    (2..=8).contains(&geometry.blocks) && room > LIST_ITEMS
}

impl Layer {
    fn listed(&self) -> impl Iterator<Item = Hash> {
        self.data.as_chunks().0[..self.count as usize].iter().map(|bytes| Hash::from_bytes(*bytes))
    }

    pub fn find_listed(&self, hashes: &[Hash], candidates: Mask) -> Mask {
        select(candidates, |item| self.listed().any(|hash| hash == hashes[item]))
    }

    /// Lists `pending` items in order until one does not fit, takes them out of `pending`, and
    /// returns those that were new.
    pub fn list(&mut self, hashes: &[Hash], pending: &mut Mask) -> Mask {
        let mut new = 0;
        for item in positions(*pending) {
            if self.find_listed(hashes, 1 << item) == 0 {
                let Some(free) = self.data.as_chunks_mut().0.get_mut(self.count as usize) else {
                    break;
                };
                *free = hashes[item].to_bytes();
                self.count += 1;
                new |= 1 << item;
            }
            *pending &= !(1 << item);
        }
        new
    }

    /// The same layer in blocks.
    pub fn spread(&self) -> Result<Self> {
        let mut layer = self.with_blocks(Buffer::zeroed(self.geometry().bytes())?);
        let hashes: PerItem<_> = self.listed().collect();
        layer.count = 0;
        dispatch!(cpu::level(), simd => layer.fill(simd, &hashes, &mut first(hashes.len())));
        layer.count = self.count;
        Ok(layer)
    }
}

//! The union of Bloom filters that put every item on the same bits.

use smallvec::smallvec;

use super::Bloom;
use super::layer::{Layer, MAX_LAYER_ITEMS, share_of};
use crate::filter::{Allowance, Buffer, Error, Request, Result};

/// The most of its error rate that a union may use and still have some left to grow with.
const MAX_SCALING_SHARE: f64 = 0.9;

impl Bloom {
    /// A filter with the settings of `self` and the items of `self` and all `others`, and whether
    /// it differs from `self`.
    pub fn union(&self, others: &[&Self], allowance: Allowance) -> Result<(Self, bool)> {
        let all = || others.iter().copied().chain([self]);
        all().try_for_each(|other| self.check_mergeable(other))?;

        let bytes = self.layers[0].geometry().bytes();
        allowance(Request::new(0, bytes))?;
        let mut layer = self.layers[0].with_blocks(Buffer::zeroed(bytes)?);
        let own_ones = layer.absorb(&self.layers[0])?;
        let ones = others.iter().try_fold(own_ones, |_, other| layer.absorb(&other.layers[0]))?;
        let with_layer = |layer| Self { layers: smallvec![layer], ..*self };
        // A list does not answer by bits, so it may lack an item whose bits it has.
        let outgrows_list =
            self.layers[0].is_list() && others.iter().any(|other| other.count() > 0);
        if ones == own_ones && !outgrows_list {
            return Ok((with_layer(layer), false));
        }

        // Shared items must count once, so the count is estimated from the bits.
        let geometry = layer.geometry();
        let estimate = geometry.offered_for_ones(ones).round() as u64;
        let largest = all().map(Self::count).max().unwrap_or(0);
        let sum = all().map(Self::count).fold(0, u64::saturating_add);
        layer.count = estimate.clamp(largest, sum).min(MAX_LAYER_ITEMS);

        let offered = geometry.offered(layer.count).min(estimate.max(layer.count) as f64);
        let share = share_of(geometry.error(offered), self.error);
        let limit = if self.scaling { MAX_SCALING_SHARE as f32 } else { 1.0 };
        if layer.count > layer.room && share >= limit {
            return Err(Error::MergeOverfull { items: layer.count, capacity: layer.capacity });
        }
        layer.share = layer.share.max(share);
        Ok((with_layer(layer), true))
    }

    fn check_mergeable(&self, other: &Self) -> Result<()> {
        let [theirs] = &*other.layers else { return Err(Error::MergeGrown) };
        let ours = &self.layers[0];
        let differences = [
            (self.error != other.error, "error rate"),
            (ours.capacity != theirs.capacity, "capacity"),
            (ours.geometry() != theirs.geometry(), "shape, as only some are NONSCALING"),
            (self.seed != other.seed, "seed"),
        ];
        match differences.into_iter().find(|(differs, _)| *differs) {
            Some((_, what)) => Err(Error::MergeMismatch(what)),
            None => Ok(()),
        }
    }
}

impl Layer {
    /// Sets every bit of `other`, and returns how many bits are set now.
    fn absorb(&mut self, other: &Self) -> Result<u64> {
        if other.is_list() {
            return self.absorb(&other.spread()?);
        }
        let words = self.data.as_chunks_mut().0.iter_mut().zip(other.data.as_chunks().0);
        let ones = words.map(|(into, from)| {
            let word = u64::from_le_bytes(*into) | u64::from_le_bytes(*from);
            *into = word.to_le_bytes();
            u64::from(word.count_ones())
        });
        Ok(ones.sum())
    }
}

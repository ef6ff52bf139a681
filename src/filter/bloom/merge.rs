//! The union of Bloom filters that put every item on the same bits.

use super::Bloom;
use super::layer::{MAX_LAYER_ITEMS, share_of};
use crate::filter::codec;
use crate::filter::{Allowance, Error, Request, Result};

/// The most of its error rate that a union may use and still have some left to grow with.
const MAX_SCALING_SHARE: f64 = 0.9;

impl Bloom {
    /// A filter with the settings of `self` and the items of `self` and all `others`.
    pub fn union(&self, others: &[&Self], allowance: Allowance) -> Result<Self> {
        let all = || others.iter().copied().chain([self]);
        all().try_for_each(|other| self.check_mergeable(other))?;

        allowance(Request::new(0, self.heap_bytes()))?;
        let mut union = codec::blank_copy(|out| self.encode(out), Self::decode)?;
        let layer = &mut union.layers[0];
        for source in all() {
            for (into, from) in layer.data.iter_mut().zip(source.layers[0].data.iter()) {
                *into |= from;
            }
        }
        if *layer.data == *self.layers[0].data {
            return Ok(union);
        }

        // Shared items must count once, so the count is estimated from the bits.
        let words = layer.data.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word));
        let ones = words.map(|word| u64::from(word.count_ones())).sum();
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
        Ok(union)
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

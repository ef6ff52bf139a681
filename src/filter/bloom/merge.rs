//! The union of Bloom filters that put every item on the same bits.

use super::layer::{Layer, MAX_LAYER_ITEMS, share_of};
use super::{Bloom, Body};
use crate::filter::{Error, Kernel, Layout, Request, Resources, Result, Unlimited};

/// The most of its error rate that a union may use and still have some left to grow with.
const MAX_SCALING_SHARE: f32 = 0.9;

impl Bloom {
    /// A filter with the settings of `self` and the items of `self` and all `others`, and whether
    /// it differs from `self`.
    pub fn union(
        &self,
        others: &[&Self],
        kernel: Kernel,
        resources: &mut dyn Resources,
    ) -> Result<(Self, bool)> {
        let all = || others.iter().copied().chain([self]);
        all().try_for_each(|other| self.check_settings(other))?;

        let (mut layer, own_ones) = self.with_only_layer(kernel, |own| {
            resources.grant(Request::new(0, own.blocks.footprint().taken))?;
            let mut layer = own.blank()?;
            let ones = layer.absorb(own)?;
            Ok((layer, ones))
        })?;
        let ones = others.iter().try_fold(own_ones, |_, other| {
            other.with_only_layer(kernel, |other| layer.absorb(other))
        })?;
        let with_layer = |layer| Self { body: Body::One(layer), ..*self };
        // A list answers by hashes. So it may lack another filter's item although that sets no new
        // bit.
        let outgrows_list = self.list().is_some() && others.iter().any(|other| other.count() > 0);
        if ones == own_ones && !outgrows_list {
            return Ok((with_layer(layer), false));
        }

        // Shared items must count once, so the count is estimated from the bits.
        let geometry = layer.geometry();
        let estimate = geometry.offered_for_ones(ones).round() as u64;
        let counts = || all().map(|filter| filter.count());
        let (largest, sum) = (counts().max().unwrap_or(0), counts().fold(0, u64::saturating_add));
        layer.count = estimate.clamp(largest, sum).min(MAX_LAYER_ITEMS);

        let offered = geometry.offered(layer.count).min(estimate.max(layer.count) as f64);
        let share = share_of(geometry.error(offered), self.error);
        let limit = if self.expansion == 0 { 1.0 } else { MAX_SCALING_SHARE };
        if layer.count > layer.room && share >= limit {
            return Err(Error::MergeOverfull { items: layer.count, capacity: layer.capacity });
        }
        layer.share = layer.share.max(share);
        Ok((with_layer(layer), true))
    }

    fn check_settings(&self, other: &Self) -> Result<()> {
        if other.layers().len() > 1 {
            return Err(Error::MergeGrown);
        }
        let (ours, theirs) = (self.spec(), other.spec());
        let differences = [
            (ours.error != theirs.error, "error rate"),
            (ours.capacity != theirs.capacity, "capacity"),
            (ours.seed != theirs.seed, "seed"),
        ];
        match differences.into_iter().find(|(differs, _)| *differs) {
            Some((_, what)) => Err(Error::MergeMismatch(what)),
            None => Ok(()),
        }
    }

    /// Calls `visit` with the filter's layer, or with the small one that its list would become.
    fn with_only_layer<T>(
        &self,
        kernel: Kernel,
        visit: impl FnOnce(&Layer) -> Result<T>,
    ) -> Result<T> {
        match self.layers().first() {
            Some(layer) => visit(layer),
            None => visit(&self.first_layer(kernel, &mut Unlimited)?),
        }
    }
}

impl Layer {
    /// Sets every bit of `other`, and returns how many bits are set now.
    fn absorb(&mut self, other: &Self) -> Result<u64> {
        if (self.geometry(), self.hash_bytes) != (other.geometry(), other.hash_bytes) {
            return Err(Error::MergeMismatch(
                "shape, as only some are NONSCALING, were given no capacity or date from version 0.1",
            ));
        }
        Ok(self.blocks.absorb(&other.blocks))
    }
}

//! Creating a Bloom filter, and giving it layers.

use fearless_simd::dispatch;

use super::layer::{Layer, MAX_LAYER_ITEMS};
use super::list::List;
use super::sizing::{Plan, Requirements, plan};
use super::{Bloom, Body, MAX_LAYERS, budget};
use crate::filter::blocks::Blocks;
use crate::filter::group::{PerItem, first};
use crate::filter::hash::FULL_BYTES;
use crate::filter::{BloomSpec, Error, Kernel, Layout, Request, Resources, Result};

/// Stored format: the first layers that start as a list of whole hashes. Smaller ones would gain
/// nothing, and users may mind if the memory of a larger one is not reserved.
const LISTED_BLOCKS: std::ops::RangeInclusive<u64> = 2..=8;

/// Plans a layer, and asks for its memory on top of `held`.
fn plan_granted(
    requirements: Requirements,
    held: u64,
    resources: &mut dyn Resources,
) -> Result<Plan> {
    let plan = plan(requirements, resources.plans());
    resources.grant(Request::new(held, Blocks::footprint_for(plan.geometry.bytes()).taken))?;
    Ok(plan)
}

impl Bloom {
    pub fn new(spec: BloomSpec, resources: &mut dyn Resources) -> Result<Self> {
        let BloomSpec { capacity, error, expansion, seed, sizing } = spec;
        let (requirements, hash_bytes) = budget::first_layer(spec);
        let listed = |capacity| Body::Listed(List::new(capacity, hash_bytes));
        let body = if hash_bytes < FULL_BYTES {
            resources.grant(Request::new(0, size_of::<Self>() as u64))?;
            listed(capacity as u32)
        } else {
            let plan = plan_granted(requirements, 0, resources)?;
            let suits_list = LISTED_BLOCKS.contains(&plan.geometry.blocks)
                && plan.room > List::most_items(hash_bytes) as u64;
            match u32::try_from(capacity) {
                Ok(capacity) if suits_list => listed(capacity),
                _ => Body::One(Layer::new(capacity, plan, hash_bytes, error)?),
            }
        };
        Ok(Self { body, seed, error, expansion, sizing })
    }

    /// The memory that the first layer of a filter takes.
    pub(in crate::filter) fn first_layer_bytes(spec: BloomSpec, resources: &dyn Resources) -> u64 {
        let plan = plan(budget::first_layer(spec).0, resources.plans());
        Blocks::footprint_for(plan.geometry.bytes()).taken
    }

    /// A first layer with the items of the list.
    #[cold]
    pub(super) fn first_layer(
        &self,
        kernel: Kernel,
        resources: &mut dyn Resources,
    ) -> Result<Layer> {
        let list = self.list().expect("the filter is a list");
        let plan = plan_granted(budget::first_layer(self.spec()).0, 0, resources)?;
        let mut layer = Layer::new(list.capacity.into(), plan, list.hash_bytes(), self.error)?;
        let hashes: PerItem<_> = list.hashes().collect();
        dispatch!(kernel.0, simd => layer.place(simd, &hashes, &mut first(hashes.len()), u64::MAX));
        layer.count = list.count();
        Ok(layer)
    }

    /// Adds the next layer. This is apart from the generic code, so that it is compiled only once.
    #[cold]
    pub(super) fn append_layer(&mut self, resources: &mut dyn Resources) -> Result<()> {
        if self.expansion == 0 {
            return Err(Error::Full);
        }
        let old = self.layers();
        let total: u64 = old.iter().map(|layer| layer.capacity).sum();
        let capacity = budget::next_capacity(self.spec(), old[old.len() - 1].capacity, total);
        let unspent = 1.0 - old.iter().map(|layer| f64::from(layer.share)).sum::<f64>();
        if capacity > MAX_LAYER_ITEMS || unspent <= 0.0 || old.len() == MAX_LAYERS {
            return Err(Error::CannotGrow);
        }
        let requirements = budget::later_layer(self.spec(), capacity, old.len(), unspent);
        let plan = plan_granted(requirements, self.footprint().taken, resources)?;
        let layer = Layer::new(capacity, plan, FULL_BYTES, self.error)?;

        let old = match std::mem::replace(&mut self.body, Body::Many(Box::default())) {
            Body::Listed(_) => unreachable!("a list becomes a layer first"),
            Body::One(layer) => vec![layer],
            Body::Many(layers) => layers.into_vec(),
        };
        self.body = Body::Many(old.into_iter().chain([layer]).collect());
        Ok(())
    }
}

impl BloomSpec {
    /// About the memory that a filter takes once it has grown to hold `items`, if it can.
    pub fn bytes_when_grown_to(self, items: u64) -> Option<u64> {
        let (mut requirements, _) = budget::first_layer(self);
        let (mut total, mut bytes, mut unspent) = (0, 0_u64, 1.0);
        for layers in 1..=MAX_LAYERS {
            let plan = plan(requirements, None);
            total += requirements.capacity;
            bytes = bytes.saturating_add(plan.geometry.bytes());
            unspent -= plan.error / self.error;
            let capacity = budget::next_capacity(self, requirements.capacity, total);
            if total >= items {
                return Some(bytes);
            } else if self.expansion == 0 || capacity > MAX_LAYER_ITEMS {
                break;
            }
            requirements = budget::later_layer(self, capacity, layers, unspent);
        }
        None
    }
}

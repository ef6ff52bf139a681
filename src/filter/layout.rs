//! What every layout can do.

use super::group::{Added, Deleted, Mask};
use super::{Footprint, Kernel, Mover, Part, Resources, Result, ShortList, Summary, Writer};

/// The circumstances of one operation.
#[derive(Clone, Copy)]
pub struct Context {
    /// The instructions to use.
    pub kernel: Kernel,
    /// Unix milliseconds by a window's own clock. Other layouts ignore it.
    pub now: u64,
}

impl Context {
    /// The best kernel, at this time.
    pub fn at(now: u64) -> Self {
        Self { kernel: Kernel::best(), now }
    }
}

/// What a delete does where an imported cuckoo filter is due for a compaction that takes long.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Compaction {
    /// Leave it out.
    OnlyQuick,
    /// Do it, to stay identical with a filter elsewhere that did.
    Always,
}

/// Starts loading the memory that an item would touch in a filter. It reads none of the filter,
/// which may since have changed or gone.
pub type Forecast = Box<dyn Fn(&[u8])>;

/// A way to lay a filter out in memory. Methods take at most one [group](super::group) of items.
/// Those without a [`Context`] describe a window as it was at its last add.
pub trait Layout: Sized {
    /// The items that may have been added.
    fn contains(&self, items: &[&[u8]], context: Context) -> Mask;

    /// At least as many as there are copies of `item`. A Bloom filter holds at most one.
    fn copies(&self, item: &[u8], context: Context) -> u64 {
        self.contains(&[item], context)
    }

    /// Adds the items in order. A cuckoo filter stores another copy of a known item, unless it is
    /// in `if_absent`.
    fn add(
        &mut self,
        items: &[&[u8]],
        if_absent: Mask,
        context: Context,
        resources: &mut dyn Resources,
    ) -> Added;

    /// Removes one copy of each item. A Bloom filter removes nothing.
    fn delete(&mut self, _: &[&[u8]], _: Compaction, _: Context, _: &mut dyn Resources) -> Deleted {
        Deleted::default()
    }

    /// Gives memory back after deletes, and tells whether anything changed.
    fn compact(&mut self, _: &mut dyn Resources) -> bool {
        false
    }

    /// This filter as it was when new.
    fn emptied(&self, resources: &mut dyn Resources) -> Result<Self>;

    /// Items held.
    fn count(&self) -> u64;

    /// The expected rate of false positives at the present load.
    fn estimated_error(&self) -> f64;

    /// A description of the filter.
    fn summary(&self) -> Summary;

    /// A head start for commands with one item, if the filter is large enough to gain from one.
    fn forecast(&self) -> Option<Forecast>;

    /// The allocations that the filter owns.
    fn footprint(&self) -> Footprint;

    /// Offers each of them to `mover`.
    fn relocate(&mut self, mover: &mut impl Mover);

    /// Writes everything but the body.
    fn encode(&self, out: &mut Writer);

    /// The body, in stored order.
    fn parts(&self) -> ShortList<&dyn Part>;

    /// The same, to be filled in.
    fn parts_mut(&mut self) -> ShortList<&mut dyn Part>;

    /// Called once the whole body has been filled in.
    fn finish_loading(&mut self) {}
}

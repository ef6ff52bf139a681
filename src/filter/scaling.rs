//! How a group is added to a scalable Bloom filter, whatever its layers look like.

use std::ops::Range;

use super::group::{Added, Mask};
use super::{Resources, Result};

/// A list of layers of which only the newest takes items. `G` is a hashed group.
pub(super) trait Scalable<G: Copy> {
    fn layer_count(&self) -> usize;

    /// Whether the newest layer is full.
    fn is_full(&self) -> bool;

    /// The `candidates` that any of these `layers` holds.
    fn find_in_layers(&self, layers: Range<usize>, group: G, candidates: Mask) -> Mask;

    /// Adds `pending` items to the newest layer in order until it is full, takes them out of
    /// `pending`, and returns those that were new.
    fn fill(&mut self, group: G, pending: &mut Mask) -> Mask;

    /// Appends an empty layer.
    fn grow(&mut self, resources: &mut dyn Resources) -> Result<()>;

    /// Has the same effect as adding the `pending` items of a group of `len` one by one.
    #[inline(always)]
    fn add_group(
        &mut self,
        group: G,
        len: usize,
        mut pending: Mask,
        added: &mut Added,
        resources: &mut dyn Resources,
    ) {
        let mut searched = 0;
        while pending != 0 {
            // Full layers no longer change, so the whole group is looked up in them at once.
            let full = if self.is_full() { self.layer_count() } else { self.layer_count() - 1 };
            if searched < full {
                pending &= !self.find_in_layers(searched..full, group, pending);
                searched = full;
            }
            if pending == 0 {
                break;
            }
            if self.is_full() {
                if let Err(cause) = self.grow(resources) {
                    added.refuse_from(pending.trailing_zeros() as usize, len, cause);
                    break;
                }
                added.note_growth();
            }
            added.accept(self.fill(group, &mut pending));
        }
    }
}

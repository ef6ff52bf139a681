//! A head start for commands with one item.
//!
//! Such a command spends a third of its time waiting for memory, with no other item to work on
//! meanwhile. But where commands keep going to one large filter, the item's cache lines in that
//! filter can load while the server is still looking up the key. A wrong guess changes no answer.

use std::cell::Cell;

use super::hash::Hash;
use super::storage::Region;
use super::{Filter, bloom, cuckoo};

thread_local! {
    /// The filter last used, and whether it was also the one before.
    static LAST: Cell<Option<(Forecast, bool)>> = const { Cell::new(None) };
}

/// Where items lie in the newest layer of a filter, which may since have been freed.
#[derive(Clone, Copy)]
pub(super) struct Forecast {
    pub seed: u64,
    pub region: Region,
    /// None for a Bloom filter.
    pub table: Option<cuckoo::Shape>,
}

/// Notes the filter that a command has opened, if it found one.
#[inline]
pub fn note(filter: Option<&Filter>) {
    let forecast = match filter {
        Some(Filter::Bloom(filter)) => filter.forecast(),
        Some(Filter::Cuckoo(filter)) => filter.forecast(),
        _ => None,
    };
    LAST.with(|last| {
        let is_repeat =
            |next: Forecast| last.get().is_some_and(|(last, _)| last.region == next.region);
        last.set(forecast.map(|next| (next, is_repeat(next))));
    });
}

/// Starts loading what the next command is likely to read for `item`.
#[inline]
pub fn prefetch(item: &impl AsRef<[u8]>) {
    let Some((Forecast { seed, region, table }, true)) = LAST.get() else { return };
    let hash = Hash::of(item.as_ref(), seed);
    match table {
        None => bloom::prefetch_block(region, hash),
        Some(shape) => shape.prefetch(region, shape.locate(&shape.seat(hash)).buckets),
    }
}

//! A head start for commands with one item.
//!
//! Such a command spends a third of its time waiting for memory, with no other item to work on
//! meanwhile. But where commands keep going to one large filter, the item's cache lines in that
//! filter can load while the server is still looking up the key. A wrong guess changes no answer.

use std::cell::Cell;

use super::hash::Hash;
use super::storage::Region;
use super::{Buffer, Filter, bloom, cuckoo, redisbloom};

thread_local! {
    /// The filter last used, and whether it was also the one before.
    static LAST: Cell<Option<(Forecast, bool)>> = const { Cell::new(None) };
}

/// Where items lie in the newest layer of a filter, which may since have been freed.
#[derive(Clone, Copy)]
pub(super) struct Forecast {
    region: Region,
    placement: Placement,
}

#[derive(Clone, Copy)]
pub(super) enum Placement {
    Bloom { seed: u64 },
    Cuckoo { seed: u64, shape: cuckoo::Shape },
    ImportedBloom { flags: u32, probes: redisbloom::bloom::Probes },
}

impl Forecast {
    #[inline(always)]
    pub fn of(layer: &Buffer, placement: impl FnOnce() -> Placement) -> Option<Self> {
        layer.outgrows_cache().then(|| Self { region: layer.region(), placement: placement() })
    }
}

/// Notes the filter that a command has opened, if it found one.
#[inline(always)]
pub fn note(filter: Option<&Filter>) {
    let forecast = match filter {
        Some(Filter::Bloom(filter)) => filter.forecast(),
        Some(Filter::Cuckoo(filter)) => filter.forecast(),
        Some(Filter::ImportedBloom(filter)) => filter.forecast(),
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
    let Some((Forecast { region, placement }, true)) = LAST.get() else { return };
    let item = item.as_ref();
    match placement {
        Placement::Bloom { seed } => bloom::prefetch_block(region, Hash::of(item, seed)),
        Placement::Cuckoo { seed, shape } => {
            shape.prefetch(region, shape.locate(&shape.seat(Hash::of(item, seed))).buckets)
        }
        Placement::ImportedBloom { flags, probes } => {
            probes.prefetch(region, redisbloom::bloom::hash(item, flags))
        }
    }
}

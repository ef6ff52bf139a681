//! The filter that options ask for, with settings and defaults for what they leave out.

use super::Options;
use crate::filter::{BloomSpec, CuckooSpec, Expansion, Family, Filter, Format, Layout, PagedSpec};
use crate::filter::{MAX_CAPACITY, MIN_PAGED_ERROR, RangeSpec, Sizing, Spec, WindowSpec};
use crate::node::settings::*;

/// The filter for a new key.
#[inline]
pub fn native_spec(family: Family, options: &Options) -> Spec {
    let seed = options.seed.unwrap_or_else(rand::random);
    match (family, options.window) {
        (Family::Bloom, None) => {
            let is_unreserved = options.unreserved || options.capacity.is_none();
            with_range(
                sized(BloomSpec { seed, ..bloom_spec(options) }, options, is_unreserved),
                options,
            )
        }
        (Family::Bloom, Some(seconds)) => {
            let bloom = sized(BloomSpec { seed, ..bloom_spec(options) }, options, false);
            // A setting may forbid growth, and a window needs it.
            let expansion =
                if bloom.expansion == 0 { BloomSpec::DEFAULT.expansion } else { bloom.expansion };
            Spec::Window(WindowSpec {
                bloom: BloomSpec { expansion, ..bloom },
                seconds,
                refreshes: !options.no_refresh,
                idle_seconds: options.idle_seconds().unwrap_or(0),
            })
        }
        (Family::Cuckoo, _) => {
            let shape = [&CF_INITIAL_SIZE, &CF_BUCKET_SIZE, &CF_MAX_ITERATIONS, &CF_EXPANSION];
            let has_shape =
                options.capacity.is_some() || shape.iter().any(|it| it.chosen().is_some());
            let tables = CuckooSpec { seed, ..cuckoo_spec(options, CuckooSpec::DEFAULT) };
            tables_or_pages(tables, options.unreserved || !has_shape)
        }
    }
}

fn sized(spec: BloomSpec, options: &Options, is_unreserved: bool) -> BloomSpec {
    let sizing = match options.sizing.unwrap_or(Format::CURRENT) {
        Format::One => Sizing::Format1,
        _later if is_unreserved && spec.suits_unreserved_sizing() => Sizing::Unreserved,
        _later => Sizing::Reserved,
    };
    BloomSpec { sizing, ..spec }
}

fn with_range(bloom: BloomSpec, options: &Options) -> Spec {
    match options.range {
        Some(bounds) => Spec::Range(RangeSpec { bounds, others: bloom }),
        None => Spec::Bloom(bloom),
    }
}

fn tables_or_pages(tables: CuckooSpec, is_unreserved: bool) -> Spec {
    let CuckooSpec { error, seed, .. } = tables;
    if is_unreserved && error >= MIN_PAGED_ERROR {
        Spec::Paged(PagedSpec { error, seed })
    } else {
        Spec::Cuckoo(tables)
    }
}

/// Each value comes from the command, else from a setting.
pub fn bloom_spec(options: &Options) -> BloomSpec {
    let expansion = options.expansion.map_or(BF_EXPANSION.get() as u16, Expansion::factor);
    BloomSpec {
        capacity: options.capacity.unwrap_or(BF_INITIAL_SIZE.get()),
        error: options.error.unwrap_or(BF_ERROR_RATE.rate()),
        expansion: if options.non_scaling { 0 } else { expansion },
        ..BloomSpec::DEFAULT
    }
}

/// Each value comes from the command, else from a setting that is not `auto`, else from `defaults`.
pub fn cuckoo_spec(options: &Options, defaults: CuckooSpec) -> CuckooSpec {
    let bucket_size = options.bucket_size.or(CF_BUCKET_SIZE.chosen().map(|size| size as u8));
    let bucket_size = bucket_size.unwrap_or(defaults.bucket_size);
    let max_iterations =
        options.max_iterations.or(CF_MAX_ITERATIONS.chosen().map(|count| count as u16));
    let expansion =
        options.expansion.or(CF_EXPANSION.chosen().map(|factor| Expansion::Factor(factor as u16)));
    let capacity = options.capacity.or(CF_INITIAL_SIZE.chosen()).unwrap_or(defaults.capacity);
    CuckooSpec {
        capacity: capacity.max(2 * u64::from(bucket_size)),
        error: options.error.unwrap_or(defaults.error),
        bucket_size,
        max_iterations: max_iterations.unwrap_or(defaults.max_iterations),
        expansion: expansion.unwrap_or(defaults.expansion),
        seed: defaults.seed,
    }
}

/// The generation that is to replace `live`; nothing if that is a window.
pub fn next_spec(live: &Filter, options: &Options) -> Option<Spec> {
    // A new seed also ends the false positives that the old one had.
    let seed = options.seed.unwrap_or_else(rand::random);
    let capacity = |old| options.capacity.unwrap_or_else(|| default_capacity(live, old, options));
    let error = |old| options.error.unwrap_or(old);
    // With neither a capacity nor an item, nothing is known of the size to come.
    let stays_unreserved = options.capacity.is_none() && live.count() == 0;
    let cuckoo = |old: CuckooSpec, was_unreserved: bool| {
        let tables = CuckooSpec {
            capacity: capacity(old.capacity).max(4),
            error: error(old.error),
            seed,
            ..old
        };
        tables_or_pages(tables, options.unreserved || (was_unreserved && stays_unreserved))
    };
    Some(match live.native_spec() {
        Spec::Bloom(old) | Spec::Range(RangeSpec { others: old, .. }) => {
            // Nothing tells how many of the old items lie outside a new range.
            let starts_small =
                options.range.is_some() && options.capacity.is_none() && old.expansion > 0;
            let capacity =
                if starts_small { BloomSpec::UNRESERVED.capacity } else { capacity(old.capacity) };
            let spec = BloomSpec { capacity, error: error(old.error), seed, ..old };
            let is_unreserved = options.unreserved
                || starts_small
                || (old.sizing == Sizing::Unreserved && stays_unreserved);
            with_range(sized(spec, options, is_unreserved), options)
        }
        Spec::Cuckoo(old) => cuckoo(old, false),
        Spec::Paged(PagedSpec { error, .. }) => {
            cuckoo(CuckooSpec { error, ..CuckooSpec::DEFAULT }, true)
        }
        Spec::Window(_) | Spec::ImportedBloom(_) | Spec::ImportedCuckoo(_) => return None,
    })
}

/// Half as much again as the filter holds. One that is empty or cannot grow keeps at least the
/// capacity that it was `reserved` with, since that is all that is known about the items to come.
fn default_capacity(filter: &Filter, reserved: u64, options: &Options) -> u64 {
    let summary = filter.summary();
    // Without a range of its own, the new generation has to take the integers of the old one's.
    let integers = summary.range.filter(|_| options.range.is_none()).map_or(0, |range| range.items);
    let held = summary.layers.iter().map(|layer| layer.items).fold(integers, u64::saturating_add);
    let least =
        if held == 0 || summary.expansion == 0 { reserved } else { BloomSpec::DEFAULT.capacity };
    held.saturating_add(held / 2).max(least).min(MAX_CAPACITY)
}

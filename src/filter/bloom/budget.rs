//! How large the layers of a filter are, and how they share its error rate.
//!
//! An absent item is a false positive if any layer errs on it, so the layers' rates add up.
//! A low rate costs bits for every item in the layer, so large layers get large shares.
//!
//! Stored format: every number here, since a replica repeats each growth for itself. They were
//! chosen by the curves that `tests/accuracy` measures.

use libm::log2;

use super::list::HASH_BYTES;
use super::sizing::Requirements;
use crate::filter::hash::FULL_BYTES;
use crate::filter::{BloomSpec, Sizing};

/// The share of a first layer that was reserved: as a mean over seeds, and for an unlucky seed.
const RESERVED_SHARES: (f64, f64) = (0.7, 0.9);
/// Above this capacity, seeds differ by less than the margin that every layer has.
const LUCK_MATTERS_BELOW: u64 = 100_000;
/// The largest quarter of a window that starts as a list.
const SMALL_QUARTER: u64 = 4096;

/// An unreserved filter spreads its rate evenly over the layers between these two capacities.
const EVEN_FROM: u64 = 6400;
const EVEN_UNTIL: u64 = 52_000_000;
/// What it keeps for the layers after those, counted in such even shares.
const SHARES_KEPT: f64 = 1.0;
/// Each of those later layers takes one part in this many of what is unspent.
const LATE_PARTS: f64 = 7.0;
/// Each layer before the even shares takes one part in this many. That is generous for their size,
/// but they are all that most of a server's many small filters ever have.
const EARLY_PARTS: f64 = 35.0;

/// The first layer, and how many bytes of each hash it uses.
pub fn first_layer(spec: BloomSpec) -> (Requirements, u8) {
    let BloomSpec { capacity, error, expansion, sizing, .. } = spec;
    let (mean, unlucky) = match sizing {
        Sizing::Unreserved => {
            let share = 1.0 / unreserved_parts(capacity);
            (share, 2.0 * share)
        }
        Sizing::Format1 | Sizing::Reserved | Sizing::Quarter if expansion == 0 => (1.0, 1.0),
        Sizing::Format1 | Sizing::Reserved | Sizing::Quarter => RESERVED_SHARES,
    };
    let starts_small = match sizing {
        Sizing::Format1 | Sizing::Reserved => false,
        Sizing::Unreserved | Sizing::Quarter => capacity <= SMALL_QUARTER,
    };
    let is_enough = |bytes: &u8| starts_small && collisions(capacity, *bytes) <= error * mean / 4.0;
    let hash_bytes = HASH_BYTES.into_iter().find(is_enough).unwrap_or(FULL_BYTES);

    let spent = collisions(capacity, hash_bytes);
    let limit =
        (sizing != Sizing::Format1 && capacity < LUCK_MATTERS_BELOW).then_some(error - spent);
    let requirements = Requirements {
        capacity,
        rate: error * mean - spent,
        ceiling: error * unlucky - spent,
        limit,
    };
    (requirements, hash_bytes)
}

/// The chance that an absent item shares its hash, cut to `bytes`, with one of `items`.
pub fn collisions(items: u64, bytes: u8) -> f64 {
    if bytes == FULL_BYTES { 0.0 } else { items as f64 / (1_u64 << (8 * bytes)) as f64 }
}

/// The capacity of the layer after one for `newest` items, in a filter for `total`.
pub fn next_capacity(spec: BloomSpec, newest: u64, total: u64) -> u64 {
    let expanded = newest.saturating_mul(spec.expansion.into());
    if spec.sizing == Sizing::Unreserved && newest >= EVEN_FROM {
        // Growing 1.875 times and not twice leaves less empty, for one more layer in ten.
        return expanded - expanded / 16;
    }
    // A sixteenth of the total keeps EXPANSION 1 gentle without thousands of layers.
    expanded.max(total / 16)
}

/// The layer for `capacity` that follows this many `layers`, which have left a share `unspent`.
pub fn later_layer(spec: BloomSpec, capacity: u64, layers: usize, unspent: f64) -> Requirements {
    let parts = match spec.sizing {
        Sizing::Unreserved => unreserved_parts(capacity),
        // From a thirtieth for a small layer to a twelfth for a large one, and less where
        // EXPANSION 1 makes very many.
        Sizing::Format1 | Sizing::Reserved | Sizing::Quarter => {
            48_u32.saturating_sub(2 * capacity.ilog2()).max(12).max(layers as u32 / 2).into()
        }
    };
    let rate = spec.error * unspent / parts;
    Requirements { capacity, rate, ceiling: 2.0 * rate, limit: None }
}

/// Into how many parts an unreserved filter divides what is unspent, for a layer of `capacity`.
fn unreserved_parts(capacity: u64) -> f64 {
    match capacity {
        ..EVEN_FROM => EARLY_PARTS,
        EVEN_FROM..=EVEN_UNTIL => {
            let layers_after = log2(EVEN_UNTIL as f64 / capacity as f64) / log2(1.875);
            1.0 + layers_after + SHARES_KEPT
        }
        _ => LATE_PARTS,
    }
}

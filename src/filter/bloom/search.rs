//! Looking a group up in many layers.
//!
//! An absent item visits every layer. So while most of a group is missing, all of it is tested in a
//! plain loop, with bit patterns that the layers share, and the next layer loads meanwhile.

use fearless_simd::Simd;

use super::block::{LaneFlags, Pattern, has_pattern};
use super::layer::Layer;
use crate::filter::blocks::Block;
use crate::filter::group::{Mask, PerItem, find_in};
use crate::filter::hash::Hash;

/// The `candidates` that any of `layers` holds. The newest goes first, because it is the largest.
#[inline(always)]
pub fn search<S: Simd>(simd: S, layers: &[Layer], hashes: &[Hash], candidates: Mask) -> Mask {
    if let [hash] = hashes {
        // Branching lets the processor run ahead into the next layer, which a mask would not.
        for layer in layers.iter().rev() {
            if layer.holds(simd, *hash) {
                return candidates;
            }
        }
        return 0;
    }
    let (mut layers, mut missing) = (layers, candidates);
    if layers.len() > 2 {
        search_all_but_oldest(simd, &mut layers, hashes, &mut missing);
    }
    let found = find_in(
        layers,
        missing,
        #[inline(always)]
        |layer, items| layer.find(simd, layer.own_hashes(hashes, &mut PerItem::new()), items, 0),
    );
    (candidates & !missing) | found
}

/// Searches from the newest layer down, and takes each layer out of `layers` and what it holds out
/// of `missing`. Once a third of the group is found, it is cheaper to test only the missing items,
/// so this stops. It always leaves the oldest layer, which may place items by cut hashes.
#[inline(always)]
fn search_all_but_oldest<S: Simd>(
    simd: S,
    layers: &mut &[Layer],
    hashes: &[Hash],
    missing: &mut Mask,
) {
    let is_most = |items: Mask| items.count_ones() as usize * 3 > hashes.len() * 2;
    let (mut patterns, mut bits_of_patterns) = (PerItem::new(), 0);
    // A few items pass a large layer's first round by chance. Their later rounds are prefetched,
    // and tested at the end.
    let mut undecided: PerItem<(&Layer, Mask)> = PerItem::new();
    let mut is_newest = true;
    while let [older @ .., next, layer] = *layers
        && is_most(*missing)
    {
        if layer.bits != bits_of_patterns {
            let lanes = LaneFlags::for_bits(layer.bits);
            patterns.clear();
            for hash in hashes {
                patterns.push(lanes.pattern(simd, hash.mark));
            }
            bits_of_patterns = layer.bits;
        }
        // Each other layer is prefetched while the one before it is tested.
        if is_newest {
            layer.prefetch(hashes, *missing, 0);
            is_newest = false;
        }
        // Instructions limit this loop, not memory, so each case gets the shortest that it can.
        let view = layer.blocks.view();
        let passed = if next.outgrows_cache() {
            let next = next.blocks.view().regions();
            first_round(simd, hashes, &patterns, |hash| {
                next.prefetch(hash);
                view.block(hash)
            })
        } else if let Some(block) = view.block_if_whole() {
            first_round(simd, hashes, &patterns, block)
        } else {
            first_round(simd, hashes, &patterns, |hash| view.block(hash))
        } & *missing;
        if layer.outgrows_cache() && is_most(*missing & !passed) && !undecided.is_full() {
            (1..layer.rounds).for_each(|round| layer.prefetch(hashes, passed, round));
            undecided.push((layer, passed));
        } else {
            *missing &= !layer.find(simd, hashes, passed, 1);
        }
        *layers = &layers[..=older.len()];
    }
    for &(layer, passed) in &undecided {
        *missing &= !layer.find(simd, hashes, passed & *missing, 1);
    }
}

/// The items whose first block has their pattern.
#[inline(always)]
fn first_round<'a, S: Simd>(
    simd: S,
    hashes: &[Hash],
    patterns: &[Pattern<S>],
    block: impl Fn(Hash) -> &'a Block,
) -> Mask {
    // Shifting by one is cheaper than by the position, and leaves the items in reverse order.
    let mut passed = 0;
    for (&hash, &pattern) in hashes.iter().zip(patterns) {
        passed = passed << 1 | Mask::from(has_pattern(simd, block(hash), pattern));
    }
    passed.reverse_bits() >> (Mask::BITS as usize - hashes.len())
}

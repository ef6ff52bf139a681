use std::collections::HashMap;

use rand::{RngExt, SeedableRng, rngs::StdRng};

use super::*;
use crate::filter::{Kernel, MIN_PAGED_ERROR, Unlimited};

fn filter(error: f64, seed: u64) -> Paged {
    Paged::new(PagedSpec { error, seed }, &mut Unlimited).unwrap()
}

fn add(filter: &mut Paged, item: u32) {
    assert_eq!(filter.add(&[&item.to_le_bytes()], 0, Context::at(0), &mut Unlimited).new, 1);
}

fn delete(filter: &mut Paged, item: u32) {
    let item = item.to_le_bytes();
    assert_eq!(
        filter.delete(&[&item], Compaction::Always, Context::at(0), &mut Unlimited).removed,
        1
    );
}

#[track_caller]
fn assert_holds(filter: &Paged, held: &[u32]) {
    let mut copies = HashMap::<_, u64>::new();
    held.iter().for_each(|item| *copies.entry(item.to_le_bytes()).or_default() += 1);
    for (item, count) in copies {
        for kernel in [Kernel::best(), Kernel::portable()] {
            let context = Context { kernel, now: 0 };
            assert!(
                filter.contains(&[&item], context) == 1 && filter.copies(&item, context) >= count
            );
        }
    }
    assert_eq!(filter.count(), held.len() as u64);
}

#[test]
fn each_width_is_chosen_for_the_rates_that_it_keeps() {
    assert!(error_when_full(Width::Two, MAX_PAGES) <= 0.01);
    let widths =
        [0.5, 0.01, 0.009, 1e-4, 1e-5, MIN_PAGED_ERROR].map(|error| width_for(error).unwrap());
    assert_eq!(widths.map(Width::bytes), [2, 2, 3, 3, 4, 4]);
}

#[test]
fn deleting_added_items_never_loses_another_across_splits_merges_and_counters() {
    for seed in 0..24 {
        let mut random = StdRng::seed_from_u64(seed);
        let mut filter = filter([0.01, 1e-3, 1e-6][seed as usize % 3], seed);
        let (mut held, distinct) = (Vec::new(), [3, 300, 3000, u32::MAX][seed as usize % 4]);
        for add_chance in [0.9, 0.2, 0.8, 0.1, 0.0] {
            for step in 0..6000 {
                if random.random_bool(add_chance) {
                    held.push(random.random_range(0..distinct));
                    add(&mut filter, held[held.len() - 1]);
                } else if !held.is_empty() {
                    delete(&mut filter, held.swap_remove(random.random_range(0..held.len())));
                }
                if step % 500 == 0 {
                    assert_holds(&filter, &held);
                }
            }
        }
        assert_eq!((held.len(), filter.footprint().taken), (0, 0), "seed {seed}");
    }
}

/// Splitting without adds takes the bits that millions of items would.
#[test]
fn entries_with_no_bits_left_stay_findable_and_deletable() {
    let mut filter = filter(0.01, 1);
    let mut held: Vec<u32> = (0..200).chain([7; 300]).collect();
    held.iter().for_each(|&item| add(&mut filter, item));
    for doubling in 0..17 {
        (0..1 << doubling).for_each(|_| filter.split(&mut Unlimited).unwrap());
        for item in [7, 1000 + doubling] {
            add(&mut filter, item);
            held.push(item);
        }
        assert_holds(&filter, &held);
    }
    assert!(filter.directory.entries() > 600, "no entry went both ways");
    while let Some(item) = held.pop() {
        delete(&mut filter, item);
        (0..300).for_each(|_| _ = filter.merge_if_sparse());
        assert_holds(&filter, &held);
    }
    assert_eq!(filter.footprint().taken, 0);
}

#[test]
fn one_item_takes_constant_memory_however_often_it_is_added() {
    let mut filter = filter(0.01, 1);
    (0..1_000_000).for_each(|_| add(&mut filter, 7));
    assert_eq!(filter.copies(&7_u32.to_le_bytes(), Context::at(0)), 1_000_000);
    assert_eq!(filter.footprint().taken, 16);
}

#[test]
fn items_chosen_to_share_a_bucket_are_refused_once_it_is_full_and_none_is_lost() {
    let mut filter = filter(1e-6, 1);
    let spot = |item: &u32| Key::of(Hash::of(&item.to_le_bytes(), 1)).spot(64, Width::Four);
    let crowd = (0..).filter(|item| (spot(item).page, spot(item).bucket) == (0, 0)).take(400);
    let mut is_taken = |item: &u32| {
        filter.add(&[&item.to_le_bytes()], 0, Context::at(0), &mut Unlimited).refused == 0
    };
    let held: Vec<u32> = crowd.filter(&mut is_taken).collect();
    assert_eq!(held.len(), 255);
    assert_holds(&filter, &held);
}

#[test]
fn a_load_takes_no_more_memory_than_its_header_was_granted() {
    let mut source = filter(0.01, 1);
    (0..5000).for_each(|item| add(&mut source, item));
    let needed = source.directory.final_bytes();
    for (granted, fits) in [(needed, true), (needed / 2, false)] {
        let directory = Directory::awaiting(source.directory.pages(), granted);
        let mut copy = Paged { directory, ..filter(0.01, 1) };
        assert_eq!(copy.directory.final_bytes(), granted);
        assert_eq!(copy.write(0, source.piece(0)).is_ok(), fits);
    }
}

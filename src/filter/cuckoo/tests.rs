use std::collections::HashMap;

use rand::{RngExt, SeedableRng, rngs::StdRng};

use super::*;
use crate::filter::unlimited;

/// A filter whose 3-bit fingerprints collide all the time, and get wider as it grows.
fn colliding_filter(random: &mut StdRng) -> Cuckoo {
    let expansions =
        [Expansion::Auto, Expansion::Factor(1), Expansion::Factor(2), Expansion::Factor(3)];
    let spec = CuckooSpec {
        capacity: random.random_range(4..40),
        // Not a rate that these fingerprints can keep: it only steers the widths.
        error: random.random_range(4.0..40.0),
        bucket_size: random.random_range(1..6),
        max_iterations: [1, 10, 500][random.random_range(0..3)],
        expansion: expansions[random.random_range(0..4)],
        seed: random.random(),
    };
    let mut filter = Cuckoo::new(spec, &mut unlimited).unwrap();
    filter.tables[0] =
        Table::new(Shape { base_width: 3, width: 3, ..filter.tables[0].shape }).unwrap();
    filter
}

#[test]
fn deleting_added_items_never_loses_another_across_growth_and_shrinking() {
    let (mut most_tables, mut widened) = (0, false);
    for seed in 0..150 {
        let mut random = StdRng::seed_from_u64(seed);
        let mut filter = colliding_filter(&mut random);
        let mut held: Vec<[u8; 2]> = Vec::new();
        for add_chance in [0.9, 0.2, 0.7, 0.1, 0.0] {
            for step in 0..700 {
                if random.random_bool(add_chance) {
                    let item = random.random_range(0..600_u16).to_le_bytes();
                    assert_eq!(filter.add(&[&item], 0, &mut unlimited).new, 1, "seed {seed}");
                    held.push(item);
                } else if !held.is_empty() {
                    let item = held.swap_remove(random.random_range(0..held.len()));
                    assert_eq!(filter.delete(&[&item]), 1, "seed {seed}");
                }
                if step % 25 == 0 {
                    let mut copies = HashMap::<_, u64>::new();
                    held.iter().for_each(|item| *copies.entry(item).or_default() += 1);
                    for (item, count) in copies {
                        assert!(
                            filter.contains(&[item]) == 1 && filter.copies(item) >= count,
                            "seed {seed}"
                        );
                    }
                }
            }
            assert_eq!(filter.count(), held.len() as u64);
            most_tables = most_tables.max(filter.tables.len());
            widened |= filter.tables.iter().any(|table| table.shape.width > 3);
        }
        assert!(
            held.is_empty() && filter.tables.len() == 1 && filter.tables[0].keys() == 0,
            "seed {seed}"
        );
    }
    assert!(most_tables > 5 && widened, "the runs never grew enough to test nesting");
}

#[test]
fn counts_follow_the_slots_even_when_those_are_damaged() {
    let spec = CuckooSpec { capacity: 24, max_iterations: 3, ..CuckooSpec::DEFAULT };
    // One fingerprint in every slot, and one that narrows to nothing.
    for damage in [[0x73, 0x73], [0x01, 0x00]] {
        let mut filter = Cuckoo::new(spec, &mut unlimited).unwrap();
        let add = |filter: &mut Cuckoo, numbers: std::ops::Range<u8>| {
            numbers.for_each(|number| _ = filter.add(&[&[number]], 0, &mut unlimited));
        };
        add(&mut filter, 0..30);
        filter.buffers_mut().last().unwrap().as_chunks_mut().0[..40].fill(damage);
        filter.recount_grown_tables();
        add(&mut filter, 30..200);
        for number in (0..200).rev() {
            assert!(filter.delete(&[&[number]]) == 1 || number < 30);
            let keys = |filter: &Cuckoo| filter.tables.iter().map(Table::keys).collect::<Vec<_>>();
            let counted = keys(&filter);
            filter.tables.iter_mut().for_each(Table::recount);
            assert_eq!(keys(&filter), counted);
        }
    }
}

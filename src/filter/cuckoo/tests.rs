use std::collections::HashMap;

use rand::{RngExt, SeedableRng, rngs::StdRng};

use super::*;
use crate::filter::{Expansion, Format, Reader, Unlimited};

fn add(filter: &mut Cuckoo, item: &[u8]) -> Mask {
    filter.add(&[item], 0, Context::at(0), &mut Unlimited).new
}

fn delete(filter: &mut Cuckoo, item: &[u8]) -> Mask {
    filter.delete(&[item], Compaction::Always, Context::at(0), &mut Unlimited).removed
}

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
    let mut filter = Cuckoo::new(spec, &mut Unlimited).unwrap();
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
                    assert_eq!(add(&mut filter, &item), 1, "seed {seed}");
                    held.push(item);
                } else if !held.is_empty() {
                    let item = held.swap_remove(random.random_range(0..held.len()));
                    assert_eq!(delete(&mut filter, &item), 1, "seed {seed}");
                }
                if step % 25 == 0 {
                    let mut copies = HashMap::<_, u64>::new();
                    held.iter().for_each(|item| *copies.entry(item).or_default() += 1);
                    for (item, count) in copies {
                        assert!(
                            filter.contains(&[item], Context::at(0)) == 1
                                && filter.copies(item, Context::at(0)) >= count,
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
        let mut filter = Cuckoo::new(spec, &mut Unlimited).unwrap();
        (0..30).for_each(|number| _ = add(&mut filter, &[number]));
        let mut header = Writer::default();
        filter.encode(&mut header);
        let mut body: Vec<_> = filter.parts().iter().map(|part| part.piece(0).to_vec()).collect();
        let newest_slots = body.iter_mut().max_by_key(|piece| piece.len()).unwrap();
        newest_slots.as_chunks_mut().0[..40].fill(damage);

        let resources = &mut Unlimited;
        let mut filter =
            Cuckoo::decode(&mut Reader::new(&header.0, Format::CURRENT, resources)).unwrap();
        for (part, piece) in filter.parts_mut().into_iter().zip(body) {
            part.write(0, piece.into()).unwrap();
        }
        filter.finish_loading();
        (30..200).for_each(|number| _ = add(&mut filter, &[number]));
        for number in (0..200).rev() {
            assert!(delete(&mut filter, &[number]) == 1 || number < 30);
            for [counted, found] in filter.tables.iter().map(Table::occupied_slots) {
                assert_eq!(counted, found);
            }
        }
    }
}

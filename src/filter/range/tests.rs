use std::collections::BTreeSet;

use rand::{RngExt, SeedableRng, rngs::StdRng};

use super::*;
use crate::filter::group::positions;
use crate::filter::{BloomSpec, Unlimited};

fn filter(low: i64, high: i64, others: BloomSpec) -> IntegerRange {
    let bounds = Bounds::new(low, high).unwrap();
    IntegerRange::new(RangeSpec { bounds, others }, &mut Unlimited).unwrap()
}

fn body(filter: &IntegerRange) -> Vec<Vec<u8>> {
    filter.parts().iter().map(|part| part.piece(0).into()).collect()
}

#[test]
fn a_group_has_the_effect_of_its_items_one_by_one_and_the_range_is_exact() {
    let context = Context::at(0);
    for seed in 0..60 {
        let mut random = StdRng::seed_from_u64(seed);
        let low = [i64::MIN + 50, -300, 0, i64::MAX - 1050][seed as usize % 4];
        let high = low + random.random_range(0..1000);
        let spec = BloomSpec { capacity: 20, expansion: seed as u16 % 3, ..BloomSpec::DEFAULT };
        let (mut grouped, mut single) = (filter(low, high, spec), filter(low, high, spec));
        let mut taken = BTreeSet::new();
        for _ in 0..20 {
            let count = random.random_range(1..=64);
            let numbers: Vec<_> =
                (0..count).map(|_| random.random_range(low - 50..=high + 50)).collect();
            let texts: Vec<_> = numbers.iter().map(i64::to_string).collect();
            let items: Vec<_> = texts.iter().map(String::as_bytes).collect();
            let added = grouped.add(&items, 0, context, &mut Unlimited);

            let mut expected = Added::default();
            for (position, item) in items.chunks(1).enumerate() {
                if expected.refused == 0 {
                    expected.append(single.add(item, 0, context, &mut Unlimited), position);
                } else {
                    expected.refused |= 1 << position;
                }
            }
            assert_eq!((added.new, added.refused), (expected.new, expected.refused));
            assert_eq!(body(&grouped), body(&single), "seed {seed}");
            let stored = first(count) & !added.refused;
            assert_eq!(grouped.contains(&items, context) & stored, stored, "seed {seed}");
            taken.extend(positions(stored).map(|position| numbers[position]));
        }
        for number in low..=high {
            let found = grouped.contains(&[number.to_string().as_bytes()], context);
            assert_eq!(found == 1, taken.contains(&number), "seed {seed}");
        }
        let RangeSummary { items, top, .. } = grouped.summary().range.unwrap();
        assert_eq!(items, taken.range(low..=high).count() as u64);
        assert_eq!(top, taken.range(low..=high).last().copied());
    }
}

#[test]
fn a_piece_with_a_bit_beyond_the_range_is_refused() {
    let mut piece = [0; 64];
    piece[1] = 0b10;
    assert!(Bitmap::zeroed(9).unwrap().write(0, piece[..].into()).is_err());
    let mut bits = Bitmap::zeroed(10).unwrap();
    bits.write(0, piece[..].into()).unwrap();
    assert_eq!((bits.get(9), bits.ones, bits.last_one), (true, 1, Some(9)));
}

//! Memory as a curve over sizes, with the allocator's rounding.

use ironbloom::filter::{BloomSpec, Bounds, RangeSpec, Spec};

use crate::trial::*;

/// From `least` to `most` in steps of 15%.
fn sizes(least: u64, most: u64) -> impl Iterator<Item = u64> {
    std::iter::successors(Some(least), |size| Some(size * 115 / 100))
        .take_while(move |&size| size <= most)
}

/// Grows one filter through all sizes, and asserts the mean and peak of its bits an item.
#[track_caller]
fn assert_curve(spec: Spec, most: u64, (mean_limit, peak_limit): (f64, f64)) {
    let (mut trial, mut held) = (Trial::new(spec, Items::Integers), 0);
    let mut grow_to = |size| {
        assert_eq!(trial.add(std::mem::replace(&mut held, size)..size), 0);
        trial.bits_taken_per_item(size)
    };
    let bits: Vec<f64> = sizes(10_000, most).map(&mut grow_to).collect();
    let (mean, peak) =
        (bits.iter().sum::<f64>() / bits.len() as f64, bits.iter().copied().fold(0.0, f64::max));
    println!("{spec:?} to {most}: mean {mean:.2}, peak {peak:.2}: {bits:.1?}");
    let oldest = 0..held.min(5 * MILLION);
    assert_eq!(trial.found(oldest.clone()), oldest.end);
    trial.assert_error_within(0.01, &format!("{held} in {spec:?}"));
    assert!(mean <= mean_limit && peak <= peak_limit, "mean {mean}, peak {peak}");
}

const PAGED_BITS: (f64, f64) = (20.0, 21.0);
const BLOOM_BITS: (f64, f64) = (23.0, 33.0);

#[test]
fn an_unreserved_bloom_filter_grows_to_a_hundred_million_items_within_its_bits() {
    assert_curve(Spec::Bloom(BloomSpec::UNRESERVED), 102 * MILLION, BLOOM_BITS);
}

#[test]
fn a_paged_table_grows_to_five_million_items_within_its_bits() {
    assert_curve(paged(0.01), 5 * MILLION, PAGED_BITS);
}

#[test]
#[ignore = "adds 100 million items"]
fn a_paged_table_grows_to_a_hundred_million_items_within_its_bits() {
    assert_curve(paged(0.01), 102 * MILLION, PAGED_BITS);
}

#[test]
fn the_same_items_three_times_over_take_at_most_thirty_bits_each() {
    for size in sizes(10_000, MILLION).step_by(3) {
        let mut trial = Trial::new(paged(0.01), Items::Integers);
        (0..3).for_each(|_| assert_eq!(trial.add(0..size), 0));
        let bits = trial.bits_taken_per_item(size);
        println!("{size} items three times: {bits:.1} bits each");
        assert!(bits <= 30.0, "{bits} bits for each of {size} items");
    }
}

#[test]
fn a_reserved_bloom_filter_loses_next_to_nothing_to_rounding() {
    // Pages that no item touches are never backed by memory.
    let capacities = std::iter::successors(Some(MILLION), |size| Some(size + size / 500));
    let bits = |capacity| {
        Trial::new(bloom(capacity, 0.01, 2), Items::Integers).bits_taken_per_item(capacity)
    };
    let peak =
        capacities.take_while(|&capacity| capacity < 1000 * MILLION).map(bits).fold(0.0, f64::max);
    println!("reserved Bloom filters: at most {peak:.3} bits an item");
    assert!(peak <= 11.1, "{peak} bits an item");
}

#[test]
fn a_window_takes_the_multiples_of_a_plain_filter_that_the_manual_states() {
    const SET: u64 = 200_000;
    let plain = Trial::new(bloom(SET, 0.01, 2), Items::Integers).bits_taken_per_item(SET);
    // Each quarter brings a fourth of the set as new items, or the whole set again.
    for (refreshes, repeats, most) in
        [(true, false, 2.0), (true, true, 7.5), (false, true, 4.0), (false, false, 2.0)]
    {
        let (mut trial, mut multiples) =
            (Trial::new(crate::window(SET, refreshes), Items::Integers), vec![]);
        for quarter in 0..20 {
            trial.now = quarter * 15_000;
            trial.add(if repeats { 0..SET } else { quarter * SET / 4..(quarter + 1) * SET / 4 });
            multiples.push(trial.bits_taken_per_item(SET) / plain);
        }
        let peak = multiples[10..].iter().copied().fold(0.0, f64::max);
        println!("window that refreshes: {refreshes}, with repeats: {repeats}: {multiples:.2?}");
        assert!(peak <= most, "{peak} times a plain filter");
    }
}

#[test]
fn a_range_takes_one_bit_an_integer_and_next_to_nothing_for_rounding() {
    let bits = |span: u64| {
        let bounds = Bounds::new(1, span as i64).unwrap();
        let spec = Spec::Range(RangeSpec { bounds, others: BloomSpec::UNRESERVED });
        Trial::new(spec, Items::Integers).bits_taken_per_item(span)
    };
    let peak = sizes(MILLION, 10_000 * MILLION).map(bits).fold(0.0, f64::max);
    println!("ranges: at most {peak:.3} bits an integer");
    assert!(peak <= 1.03, "{peak} bits an integer");
}

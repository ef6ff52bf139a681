//! Measured error rates and sizes of the filters alone. Seeds are fixed, so every run is the same.
//!
//! `cargo test --test accuracy -- --include-ignored --nocapture` prints the figures.

mod memory;
mod trial;

use std::ops::Range;

use ironbloom::filter::{
    BloomSpec, Bounds, Context, CuckooSpec, Expansion, Layout, PIECE_BYTES, RangeSpec, Spec,
    WindowSpec,
};

use self::trial::*;

fn window(capacity: u64, refreshes: bool) -> Spec {
    let bloom = BloomSpec { capacity, ..BloomSpec::DEFAULT };
    Spec::Window(WindowSpec { bloom, seconds: 60, refreshes, idle_seconds: 0 })
}

#[test]
fn no_seed_makes_a_small_reserved_filter_pass_its_rate() {
    const PROBES: u64 = 30_000;
    for (capacity, error, expansion) in
        [(100, 0.01, 0), (45, 0.01, 0), (1000, 0.03, 0), (130, 0.01, 2)]
    {
        let errors = (31_400..32_000).map(|seed| {
            let spec = BloomSpec { capacity, error, expansion, seed, ..BloomSpec::DEFAULT };
            Trial::holding(Spec::Bloom(spec), Items::Integers, capacity).false_positives(PROBES)
        });
        // No allowance for noise: even the worst seed is to stay clear of the rate.
        let worst = errors.max().unwrap() as f64 / PROBES as f64;
        println!("{capacity} items at {error}: the worst of 600 seeds errs on {worst:.4}");
        assert!(worst <= error, "{worst} with {capacity} items at {error}");
    }
}

#[test]
fn unreserved_filters_keep_any_rate_in_every_encoding() {
    for error in [0.3, 0.01, 1e-3, 1e-5, 1e-6] {
        for spec in [Spec::Bloom(BloomSpec { error, ..BloomSpec::UNRESERVED }), paged(error)] {
            for count in [64, 100, 3000, 400_000] {
                let trial = Trial::holding(spec, Items::Integers, count);
                assert_rate(
                    trial.false_positives(MILLION),
                    MILLION,
                    error,
                    &format!("{count} in {spec:?}"),
                );
            }
        }
    }
}

#[test]
fn a_fixed_bloom_filter_filled_until_it_refuses_keeps_its_rate() {
    for error in [0.5, 0.1, 0.03, 0.01, 1e-3, 1e-4, 1e-6, 1e-9] {
        for capacity in [10, 100, 1000, 100_000] {
            // Small filters differ widely from each other, so the promise is about their mean.
            let filters = (100_000 / capacity).min(2000);
            let probes = probes_for(error) / filters;
            let hits = (0..filters).map(|seed| {
                let spec = Spec::Bloom(BloomSpec {
                    capacity,
                    error,
                    expansion: 0,
                    seed,
                    ..BloomSpec::DEFAULT
                });
                let mut trial = Trial::holding(spec, Items::Integers, capacity);
                let taken = (capacity..).find(|&next| trial.add(next..next + 1) > 0).unwrap();
                assert_eq!(trial.found(0..taken), taken);
                trial.false_positives(probes)
            });
            assert_rate(hits.sum(), probes * filters, error, &format!("full at {capacity}"));
        }
    }
}

#[test]
fn a_grown_bloom_filter_keeps_its_rate() {
    for (capacity, expansion) in [(10, 2), (1000, 1), (1000, 8)] {
        for error in [0.5, 0.01, 1e-4, 1e-9] {
            let trial = Trial::holding(bloom(capacity, error, expansion), Items::Integers, 300_000);
            assert!(trial.layers() > 2);
            trial.assert_error_within(error, &format!("from {capacity} by {expansion}"));
        }
    }
}

#[test]
fn unreserved_bloom_filters_keep_their_rate_whatever_their_seed() {
    const PROBES: u64 = 100_000;
    let hits = (0..200).map(|seed| {
        let spec = Spec::Bloom(BloomSpec { seed, ..BloomSpec::UNRESERVED });
        Trial::holding(spec, Items::Integers, 20_000).false_positives(PROBES)
    });
    let mut hits: Vec<_> = hits.collect();
    hits.sort_unstable();
    assert_rate(hits.iter().sum(), 200 * PROBES, 0.01, "the mean over seeds");
    // A user has one filter, not the mean, and keeps its small first layers for good.
    assert_rate(hits[190], PROBES, 0.01, "the 95th percentile of seeds");
}

#[test]
fn a_range_never_errs_within_it_and_keeps_its_rate_beyond() {
    let bounds = Bounds::new(100_000, 2_999_999).unwrap();
    let spec = Spec::Range(RangeSpec { bounds, others: BloomSpec::UNRESERVED });
    let trial = Trial::holding(spec, Items::Integers, MILLION);
    assert_eq!(trial.found(MILLION..3 * MILLION), 0);
    trial.assert_error_within(0.01, "100,000 below a range");
}

#[test]
fn the_kind_of_item_makes_no_difference() {
    let count = WORDS.len() as u64;
    let cases = [
        ("fixed Bloom", bloom(count, 0.01, 0), 0.01),
        ("grown Bloom", Spec::Bloom(BloomSpec::UNRESERVED), 0.01),
        ("reserved cuckoo", cuckoo(count), 0.002),
        ("grown cuckoo", Spec::Cuckoo(CuckooSpec::DEFAULT), 0.01),
        ("paged", paged(0.01), 0.01),
    ];
    for items in [Items::Integers, Items::Uuids, Items::Urls, Items::Words] {
        for (case, spec, rate) in cases {
            Trial::holding(spec, items, count).assert_error_within(rate, case);
        }
    }
}

#[test]
fn a_bloom_layer_takes_at_most_six_percent_more_than_the_textbook() {
    for error in [0.5, 0.3, 0.1, 0.03, 0.01, 3e-3, 1e-3, 1e-4, 1e-5, 1e-6, 1e-7, 1e-8, 1e-9_f64] {
        let bits = Trial::new(bloom(MILLION, error, 0), Items::Integers).bits_per_item(MILLION);
        let ratio = bits / (-error.log2() / std::f64::consts::LN_2);
        println!("layer at {error:e}: {bits:.2} bits an item, {ratio:.3} of the textbook");
        assert!(ratio <= 1.06, "{ratio} times the textbook at {error}");
    }
}

#[test]
fn ten_million_unreserved_items_take_at_most_36_megabytes() {
    let trial = Trial::holding(Spec::Bloom(BloomSpec::UNRESERVED), Items::Integers, 10 * MILLION);
    trial.assert_error_within(0.01, "10M unreserved");
    assert!(trial.bytes() <= 36 * MILLION, "{} bytes", trial.bytes());
}

#[test]
fn a_huge_bloom_filter_uses_bits_beyond_the_first_four_billion() {
    // The pages that no item touches are never backed by memory.
    let trial = Trial::holding(bloom(1000 * MILLION, 0.01, 0), Items::Integers, 100);
    let bits = trial.entry.filter().parts()[0];
    let mut later_pieces = (1 << 29) / PIECE_BYTES + 1..bits.span() as usize / PIECE_BYTES;
    assert!(later_pieces.any(|index| bits.piece(index).iter().any(|&byte| byte != 0)));
}

#[test]
fn a_window_keeps_its_items_and_its_rate_through_bursts() {
    const QUARTER_MS: u64 = 15_000;
    let spec = window(20_000, true);
    let mut trial = Trial::new(spec, Items::Integers);
    let mut history: Vec<Range<u64>> = Vec::new();
    let arrivals = [5, 5, 5, 5, 5, 5, 300, 1, 0, 100, 200, 400, 400, 5, 5, 5, 5, 5];
    for (quarter, thousands) in arrivals.into_iter().enumerate() {
        let start = history.last().map_or(0, |last| last.end);
        history.push(start..start + thousands * 1000);
        trial.now = quarter as u64 * QUARTER_MS;
        assert_eq!(trial.add(history[quarter].clone()), 0);

        let live = history[quarter.saturating_sub(4)].start..history[quarter].end;
        assert_eq!(trial.found(live.clone()), live.end - live.start, "in quarter {quarter}");
        trial.assert_error_within(0.01, &format!("window in quarter {quarter}"));
        if live.start > 0 {
            assert_rate(trial.found(0..live.start), live.start, 0.01, "expired items");
        }
    }
}

#[test]
fn a_reserved_cuckoo_filter_takes_its_capacity_in_one_table() {
    for capacity in (4..=2000).chain([65_536, 65_537, 999_983]) {
        let trial = Trial::holding(cuckoo(capacity), Items::Integers, capacity);
        assert_eq!(trial.layers(), 1, "tables for {capacity} items");
    }
}

#[test]
fn a_reserved_cuckoo_filter_is_small_and_errs_twice_in_a_thousand() {
    for capacity in [100_000, MILLION, 3 * MILLION] {
        let trial = Trial::holding(cuckoo(capacity), Items::Integers, capacity);
        let bits = trial.bits_per_item(capacity);
        trial.assert_error_within(0.002, &format!("cuckoo for {capacity}, {bits:.2} bits an item"));
        assert!(bits <= 13.5 && trial.layers() == 1, "{bits} bits in {} tables", trial.layers());
    }
}

#[test]
fn a_cuckoo_filter_keeps_its_rate_with_any_bucket_size_and_growth() {
    let growths = [Expansion::Auto, Expansion::Factor(1), Expansion::Factor(3)];
    for error in [0.2, 0.01, 1e-3, 1e-5] {
        for (bucket_size, expansion) in [4, 2, 16].into_iter().zip(growths) {
            let spec = CuckooSpec { error, bucket_size, expansion, ..CuckooSpec::DEFAULT };
            let trial = Trial::holding(Spec::Cuckoo(spec), Items::Integers, 100_000);
            trial.assert_error_within(error, &format!("buckets of {bucket_size}, {expansion:?}"));
        }
    }
}

#[test]
fn repeating_every_item_takes_at_most_three_times_the_memory_of_distinct_items() {
    const ADDS: u64 = 600_000;
    for spec in [cuckoo(ADDS), Spec::Cuckoo(CuckooSpec::DEFAULT), paged(0.01)] {
        let distinct = Trial::holding(spec, Items::Integers, ADDS).bytes();
        for copies in [2, 3] {
            let mut trial = Trial::new(spec, Items::Integers);
            assert_eq!((0..copies).map(|_| trial.add(0..ADDS / copies)).sum::<u64>(), 0);
            assert_eq!(trial.entry.filter().count(), ADDS);
            assert!(trial.entry.filter().copies(b"7", Context::at(0)) >= copies);
            let ratio = trial.bytes() as f64 / distinct as f64;
            println!("{copies} copies: {ratio:.2} times the memory of distinct items");
            assert!(ratio <= 3.0, "{copies} copies take {ratio} times the memory in {spec:?}");
        }
    }
}

#[test]
#[ignore = "adds 100 million items"]
fn a_bloom_filter_of_a_hundred_million_keeps_three_percent() {
    for expansion in [2, 0] {
        let count = 100 * MILLION;
        let trial = Trial::holding(bloom(count, 0.03, expansion), Items::Integers, count);
        trial.assert_error_within(0.03, &format!("Bloom of 100M, expansion {expansion}"));
        assert!(trial.bits_per_item(count) <= 8.74);
    }
}

#[test]
#[ignore = "adds 100 million items"]
fn a_chain_of_cuckoo_tables_grows_to_a_hundred_million_under_one_percent() {
    Trial::holding(Spec::Cuckoo(CuckooSpec::DEFAULT), Items::Integers, 100 * MILLION)
        .assert_error_within(0.01, "cuckoo grown to 100M");
}

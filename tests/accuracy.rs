//! Measured error rates and sizes of the filters alone. Seeds are fixed, so every run is the same.
//!
//! `cargo test --test accuracy -- --include-ignored --nocapture` prints the figures.

use std::fmt::Write;
use std::ops::Range;
use std::sync::LazyLock;

use ironbloom::filter::group::{GROUP_SIZE, PerItem};
use ironbloom::filter::{BloomSpec, CuckooSpec, Entry, Expansion, Filter, Spec, unlimited};
use xxhash_rust::xxh3::xxh3_128;

const MILLION: u64 = 1_000_000;
/// No test adds an item with this number or a higher one.
const STRANGERS: u64 = 1_000_000_000;

/// A kind of item, with a different one for each number.
#[derive(Clone, Copy, Debug)]
enum Items {
    Integers,
    Uuids,
    Urls,
    /// Strangers are the same words with a suffix.
    Words,
}

static WORDS: LazyLock<Vec<String>> = LazyLock::new(|| {
    let list = std::fs::read_to_string("/usr/share/dict/words");
    list.expect("a word list, which `make test` installs").lines().map(String::from).collect()
});

impl Items {
    fn write(self, number: u64, out: &mut String) {
        out.clear();
        match self {
            Self::Integers => out.push_str(itoa::Buffer::new().format(number)),
            Self::Uuids => {
                write!(out, "{:032x}", xxh3_128(&number.to_le_bytes())).unwrap();
                [20, 16, 12, 8].into_iter().for_each(|at| out.insert(at, '-'));
            }
            Self::Urls => {
                write!(out, "https://shop.example/c/{}/p?id={number}&ref=home", number % 97)
                    .unwrap();
            }
            Self::Words => {
                let count = WORDS.len() as u64;
                out.push_str(&WORDS[(number % count) as usize]);
                if number >= count {
                    out.push_str(itoa::Buffer::new().format(number / count));
                }
            }
        }
    }

    /// The number of bits in the masks that `visit` gives for each group.
    fn tally(self, numbers: Range<u64>, mut visit: impl FnMut(&[&[u8]]) -> u64) -> u64 {
        let mut texts = vec![String::new(); GROUP_SIZE];
        let group_tally = |start| {
            let group = texts.iter_mut().zip(start..numbers.end).map(|(text, number)| {
                self.write(number, text);
                text.as_bytes()
            });
            u64::from(visit(&group.collect::<PerItem<_>>()).count_ones())
        };
        numbers.clone().step_by(GROUP_SIZE).map(group_tally).sum()
    }
}

/// A filter, the kind of item that it is given, and the time.
struct Trial {
    entry: Entry,
    items: Items,
    now: u64,
}

impl Trial {
    fn new(spec: Spec, items: Items) -> Self {
        Self { entry: Entry::new(Filter::new(spec, &mut unlimited).unwrap()), items, now: 0 }
    }

    /// A filter that took the first `count` items, and finds them all.
    fn holding(spec: Spec, items: Items, count: u64) -> Self {
        let mut trial = Self::new(spec, items);
        assert_eq!(trial.add(0..count), 0, "items refused by {spec:?}");
        assert_eq!(trial.found(0..count), count, "{items:?} found in {spec:?}");
        trial
    }

    /// Returns how many were refused.
    fn add(&mut self, numbers: Range<u64>) -> u64 {
        self.items
            .tally(numbers, |group| self.entry.add(group, 0, self.now, &mut unlimited).refused)
    }

    fn found(&self, numbers: Range<u64>) -> u64 {
        self.items.tally(numbers, |group| self.entry.filter().contains(group, self.now))
    }

    fn false_positives(&self, probes: u64) -> u64 {
        self.found(STRANGERS..STRANGERS + probes)
    }

    fn layers(&self) -> usize {
        self.entry.filter().summary(self.now).layers.len()
    }

    fn bits_per_item(&self, count: u64) -> f64 {
        self.entry.bytes() as f64 * 8.0 / count as f64
    }

    #[track_caller]
    fn assert_error_within(&self, rate: f64, case: &str) {
        let (probes, bytes, layers) = (probes_for(rate), self.entry.bytes(), self.layers());
        let case = format!("{case}, {:?}, {bytes} bytes, {layers} layers", self.items);
        assert_rate(self.false_positives(probes), probes, rate, &case);
    }
}

fn bloom(capacity: u64, error: f64, expansion: u16) -> Spec {
    Spec::Bloom(BloomSpec { capacity, error, expansion, seed: 1 })
}

fn cuckoo(capacity: u64) -> Spec {
    Spec::Cuckoo(CuckooSpec { capacity, ..CuckooSpec::DEFAULT })
}

/// Enough for thousands of false positives, where that is affordable.
fn probes_for(rate: f64) -> u64 {
    ((5000.0 / rate) as u64).clamp(200_000, 8 * MILLION)
}

/// Allows four standard deviations of sampling noise, and one stray hit at the smallest rates.
#[track_caller]
fn assert_rate(hits: u64, probes: u64, rate: f64, case: &str) {
    let (allowed, measured) = (rate * probes as f64, hits as f64 / probes as f64);
    let figure = format!("{case}: measured {measured:.3e}, promised {rate:e}");
    println!("{figure}");
    assert!(hits as f64 <= allowed + 4.0 * allowed.sqrt() + 1.0, "{figure}");
}

#[test]
fn a_fixed_bloom_filter_filled_until_it_refuses_keeps_its_rate() {
    for error in [0.5, 0.1, 0.03, 0.01, 1e-3, 1e-4, 1e-6, 1e-9] {
        for capacity in [10, 100, 1000, 100_000] {
            // Small filters differ widely from each other, so the promise is about their mean.
            let filters = (100_000 / capacity).min(2000);
            let probes = probes_for(error) / filters;
            let hits = (0..filters).map(|seed| {
                let spec = Spec::Bloom(BloomSpec { capacity, error, expansion: 0, seed });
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
        let spec = Spec::Bloom(BloomSpec { seed, ..BloomSpec::DEFAULT });
        Trial::holding(spec, Items::Integers, 20_000).false_positives(PROBES)
    });
    let mut hits: Vec<_> = hits.collect();
    hits.sort_unstable();
    assert_rate(hits.iter().sum(), 200 * PROBES, 0.01, "the mean over seeds");
    // A user has one filter, not the mean, and keeps its small first layers for good.
    assert_rate(hits[190], PROBES, 0.01, "the 95th percentile of seeds");
}

#[test]
fn the_kind_of_item_makes_no_difference() {
    let count = WORDS.len() as u64;
    let cases = [
        ("fixed Bloom", bloom(count, 0.01, 0), 0.01),
        ("grown Bloom", Spec::Bloom(BloomSpec::DEFAULT), 0.01),
        ("reserved cuckoo", cuckoo(count), 0.002),
        ("grown cuckoo", Spec::Cuckoo(CuckooSpec::DEFAULT), 0.01),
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
    let trial = Trial::holding(Spec::Bloom(BloomSpec::DEFAULT), Items::Integers, 10 * MILLION);
    trial.assert_error_within(0.01, "10M unreserved");
    assert!(trial.entry.bytes() <= 36 * MILLION, "{} bytes", trial.entry.bytes());
}

#[test]
fn a_huge_bloom_filter_uses_bits_beyond_the_first_four_billion() {
    // The pages that no item touches are never backed by memory.
    let trial = Trial::holding(bloom(1000 * MILLION, 0.01, 0), Items::Integers, 100);
    let bits = trial.entry.buffers().next().unwrap();
    assert!(bits[1 << 29..].iter().any(|&byte| byte != 0));
}

#[test]
fn a_window_keeps_its_items_and_its_rate_through_bursts() {
    const QUARTER_MS: u64 = 15_000;
    let spec = Spec::Window(BloomSpec { capacity: 20_000, ..BloomSpec::DEFAULT }, 60);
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
    for spec in [cuckoo(ADDS), Spec::Cuckoo(CuckooSpec::DEFAULT)] {
        let distinct = Trial::holding(spec, Items::Integers, ADDS).entry.bytes();
        for copies in [2, 3] {
            let mut trial = Trial::new(spec, Items::Integers);
            assert_eq!((0..copies).map(|_| trial.add(0..ADDS / copies)).sum::<u64>(), 0);
            assert_eq!(trial.entry.filter().count(0), ADDS);
            assert!(trial.entry.filter().copies(b"7", 0) >= copies);
            let ratio = trial.entry.bytes() as f64 / distinct as f64;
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
fn an_unreserved_cuckoo_filter_grows_to_a_hundred_million_under_one_percent() {
    Trial::holding(Spec::Cuckoo(CuckooSpec::DEFAULT), Items::Integers, 100 * MILLION)
        .assert_error_within(0.01, "cuckoo grown to 100M");
}

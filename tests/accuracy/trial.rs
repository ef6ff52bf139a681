//! A filter under test, and the items that it is given.

use core::fmt::NumBuffer;
use std::fmt::Write;
use std::ops::Range;
use std::sync::LazyLock;

use ironbloom::filter::group::{GROUP_SIZE, PerItem};
use ironbloom::filter::{
    BloomSpec, Context, CuckooSpec, Filter, Layout, PagedSpec, Spec, Unlimited,
};
use ironbloom::testing::Entry;
use xxhash_rust::xxh3::xxh3_128;

pub const MILLION: u64 = 1_000_000;
/// No test adds an item with this number or a higher one.
pub const STRANGERS: u64 = 1_000_000_000;

/// A kind of item, with a different one for each number.
#[derive(Clone, Copy, Debug)]
pub enum Items {
    Integers,
    Uuids,
    Urls,
    /// Strangers are the same words with a suffix.
    Words,
}

pub static WORDS: LazyLock<Vec<String>> = LazyLock::new(|| {
    let list = std::fs::read_to_string("/usr/share/dict/words");
    list.expect("a word list, which `make test` installs").lines().map(String::from).collect()
});

impl Items {
    pub fn write(self, number: u64, out: &mut String) {
        out.clear();
        match self {
            Self::Integers => out.push_str(number.format_into(&mut NumBuffer::new())),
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
                    out.push_str((number / count).format_into(&mut NumBuffer::new()));
                }
            }
        }
    }

    /// The number of bits in the masks that `visit` gives for each group.
    pub fn tally(self, numbers: Range<u64>, mut visit: impl FnMut(&[&[u8]]) -> u64) -> u64 {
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
pub struct Trial {
    pub entry: Entry,
    pub items: Items,
    pub now: u64,
}

impl Trial {
    pub fn new(spec: Spec, items: Items) -> Self {
        Self { entry: Entry::new(Filter::new(spec, &mut Unlimited).unwrap()), items, now: 0 }
    }

    /// A filter that took the first `count` items, and finds them all.
    pub fn holding(spec: Spec, items: Items, count: u64) -> Self {
        let mut trial = Self::new(spec, items);
        assert_eq!(trial.add(0..count), 0, "items refused by {spec:?}");
        assert_eq!(trial.found(0..count), count, "{items:?} found in {spec:?}");
        trial
    }

    /// Returns how many were refused.
    pub fn add(&mut self, numbers: Range<u64>) -> u64 {
        self.items.tally(numbers, |group| {
            self.entry.add(group, 0, Context::at(self.now), &mut Unlimited).refused
        })
    }

    pub fn found(&self, numbers: Range<u64>) -> u64 {
        self.items
            .tally(numbers, |group| self.entry.filter().contains(group, Context::at(self.now)))
    }

    pub fn false_positives(&self, probes: u64) -> u64 {
        self.found(STRANGERS..STRANGERS + probes)
    }

    pub fn layers(&self) -> usize {
        self.entry.filter().summary_at(self.now).layers.len()
    }

    /// Before the allocator's rounding.
    pub fn bytes(&self) -> u64 {
        self.entry.footprint().asked
    }

    /// With the allocator's rounding.
    pub fn bits_taken_per_item(&self, count: u64) -> f64 {
        self.entry.footprint().taken as f64 * 8.0 / count as f64
    }

    pub fn bits_per_item(&self, count: u64) -> f64 {
        self.bytes() as f64 * 8.0 / count as f64
    }

    #[track_caller]
    pub fn assert_error_within(&self, rate: f64, case: &str) {
        let (probes, bytes, layers) = (probes_for(rate), self.bytes(), self.layers());
        let case = format!("{case}, {:?}, {bytes} bytes, {layers} layers", self.items);
        assert_rate(self.false_positives(probes), probes, rate, &case);
    }
}

pub fn bloom(capacity: u64, error: f64, expansion: u16) -> Spec {
    Spec::Bloom(BloomSpec { capacity, error, expansion, seed: 1, ..BloomSpec::DEFAULT })
}

pub fn cuckoo(capacity: u64) -> Spec {
    Spec::Cuckoo(CuckooSpec { capacity, ..CuckooSpec::DEFAULT })
}

pub fn paged(error: f64) -> Spec {
    Spec::Paged(PagedSpec { error, seed: 1 })
}

/// Enough for thousands of false positives, where that is affordable.
pub fn probes_for(rate: f64) -> u64 {
    ((5000.0 / rate) as u64).clamp(200_000, 8 * MILLION)
}

/// Allows four standard deviations of sampling noise, and one stray hit at the smallest rates.
#[track_caller]
pub fn assert_rate(hits: u64, probes: u64, rate: f64, case: &str) {
    let (allowed, measured) = (rate * probes as f64, hits as f64 / probes as f64);
    let figure = format!("{case}: measured {measured:.3e}, promised {rate:e}");
    println!("{figure}");
    assert!(hits as f64 <= allowed + 4.0 * allowed.sqrt() + 1.0, "{figure}");
}

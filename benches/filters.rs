//! The filters alone, without a server, and the Bloom kernel beside `fastbloom`.
//!
//! Both Bloom filters hash with 128-bit XXH3, and `fastbloom` is sized for the error that ours
//! is measured to have.

#![allow(missing_docs)]

use std::hint::black_box;
use std::ops::Range;
use std::time::Duration;

use criterion::{BatchSize, Criterion, Throughput, criterion_group, criterion_main};
use fastbloom::BloomFilter;
use ironbloom::filter::group::for_each_group;
use ironbloom::filter::{
    BloomSpec, Context, CuckooSpec, Filter, Layout, PagedSpec, Spec, Unlimited,
};

const SIZES: [u64; 3] = [100_000, 10_000_000, 100_000_000];
const BATCH: u64 = 1024;

type Item = [u8; 16];

fn batch(start: u64) -> Vec<Item> {
    (start..start + BATCH).map(|number| u128::from(number).to_le_bytes()).collect()
}

fn batches(numbers: Range<u64>) -> impl Iterator<Item = Vec<Item>> + Clone {
    (numbers.start..numbers.end - BATCH).step_by(BATCH as usize).map(batch)
}

trait Subject {
    fn add_all(&mut self, items: &[Item]);
    fn found(&self, items: &[Item]) -> u32;

    fn filled(mut self, size: u64) -> Self
    where
        Self: Sized,
    {
        batches(0..size).for_each(|items| self.add_all(&items));
        self
    }

    fn measured_error(&self, size: u64) -> f64 {
        let strangers = batches(size..size + 5_000_000);
        f64::from(strangers.clone().map(|items| self.found(&items)).sum::<u32>())
            / (strangers.count() as u64 * BATCH) as f64
    }
}

impl Subject for Filter {
    fn add_all(&mut self, items: &[Item]) {
        for_each_group(items.iter().map(|item| &item[..]), |group| {
            _ = self.add(group, 0, Context::at(0), &mut Unlimited)
        });
    }

    fn found(&self, items: &[Item]) -> u32 {
        let mut found = 0;
        for_each_group(items.iter().map(|item| &item[..]), |group| {
            found += self.contains(group, Context::at(0)).count_ones()
        });
        found
    }
}

/// The length is hidden from the optimiser, as it is for our filters.
fn hash(item: &Item) -> u64 {
    xxhash_rust::xxh3::xxh3_128_with_seed(black_box(item), 0) as u64
}

impl Subject for BloomFilter {
    fn add_all(&mut self, items: &[Item]) {
        items.iter().for_each(|item| _ = self.insert_hash(hash(item)));
    }

    fn found(&self, items: &[Item]) -> u32 {
        items.iter().map(|item| u32::from(self.contains_hash(hash(item)))).sum()
    }
}

fn time(criterion: &mut Criterion, name: &str, size: u64, mut subject: impl Subject) {
    let mut group = criterion.benchmark_group(format!("{name}/{size}"));
    group.throughput(Throughput::Elements(BATCH));
    for (kind, numbers) in [("hit", 0..size), ("miss", size..u64::MAX)] {
        let mut inputs = batches(numbers).cycle();
        group.bench_function(kind, |timer| {
            timer.iter_batched_ref(
                || inputs.next().unwrap(),
                |items| subject.found(items),
                BatchSize::NumIterations(8),
            );
        });
    }
    let mut inputs = batches(0..size).cycle();
    group.bench_function("add again", |timer| {
        timer.iter_batched_ref(
            || inputs.next().unwrap(),
            |items| subject.add_all(items),
            BatchSize::NumIterations(8),
        );
    });
}

fn filters(criterion: &mut Criterion) {
    for size in SIZES {
        let filled = |spec| Filter::new(spec, &mut Unlimited).unwrap().filled(size);
        let ours =
            filled(Spec::Bloom(BloomSpec { capacity: size, expansion: 0, ..BloomSpec::DEFAULT }));
        let error = ours.measured_error(size);
        let theirs = BloomFilter::with_false_pos(error).expected_items(size as usize).filled(size);
        println!(
            "{size} items: measured error {error:.5}, and fastbloom's {:.5}",
            theirs.measured_error(size)
        );
        time(criterion, "bloom", size, ours);
        time(criterion, "fastbloom", size, theirs);
        time(criterion, "bloom unreserved", size, filled(Spec::Bloom(BloomSpec::UNRESERVED)));
        time(criterion, "paged", size, filled(Spec::Paged(PagedSpec { error: 0.01, seed: 0 })));
        time(
            criterion,
            "cuckoo",
            size,
            filled(Spec::Cuckoo(CuckooSpec { capacity: size, ..CuckooSpec::DEFAULT })),
        );
    }
}

criterion_group! {
    name = benches;
    config = Criterion::default().warm_up_time(Duration::from_millis(200)).measurement_time(Duration::from_secs(1));
    targets = filters
}
criterion_main!(benches);

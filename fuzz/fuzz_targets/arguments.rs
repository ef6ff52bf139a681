//! Command options and bulk data. Whatever parses must make a filter that works.
#![no_main]

use ironbloom::commands::options::{self, Form, Options};
use ironbloom::commands::packed::Packed;
use ironbloom::filter::{BloomSpec, CuckooSpec, Entry, Expansion, Family, Filter, Spec};
use ironbloom_fuzz::{exercise, within_limit};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&choice, line)) = input.split_first() else { return };
    let args: Vec<_> = line.split(|&byte| byte == b' ').collect();
    let family = if choice & 1 == 0 { Family::Bloom } else { Family::Cuckoo };
    let form = [Form::Reserve, Form::Insert, Form::Begin][usize::from(choice >> 3) % 3](family);

    let outcome = options::parse(form, &args[args.len() - 1], &args, || choice & 2 != 0).map(
        |(options, _)| {
            if let Ok(filter) =
                Filter::new(spec(family, options, choice & 4 != 0), &mut within_limit)
            {
                exercise(Entry::new(filter));
            }
        },
    );
    let bulk = options::parse_bulk(family, &args).and_then(|(_, rest)| Packed::parse(rest));
    for error in [outcome.err(), bulk.map(check_items).err()].into_iter().flatten() {
        assert!(!error.text(c"command", family).contains(['\r', '\n', '\0']));
    }
});

fn spec(family: Family, options: Options, imported: bool) -> Spec {
    let (bloom, cuckoo) = (BloomSpec::DEFAULT, CuckooSpec::DEFAULT);
    let bloom = BloomSpec {
        capacity: options.capacity.unwrap_or(bloom.capacity),
        error: options.error.unwrap_or(bloom.error),
        expansion: if options.non_scaling {
            0
        } else {
            options.expansion.map_or(2, Expansion::factor)
        },
        seed: options.seed.unwrap_or(0),
    };
    let cuckoo = CuckooSpec {
        capacity: options.capacity.unwrap_or(cuckoo.capacity),
        error: options.error.unwrap_or(cuckoo.error),
        bucket_size: options.bucket_size.unwrap_or(cuckoo.bucket_size),
        max_iterations: options.max_iterations.unwrap_or(cuckoo.max_iterations),
        expansion: options.expansion.unwrap_or(cuckoo.expansion),
        seed: bloom.seed,
    };
    match options.window {
        Some(seconds) => Spec::Window(bloom, seconds),
        None if imported => family.pick(Spec::ImportedBloom(bloom), Spec::ImportedCuckoo(cuckoo)),
        None => family.pick(Spec::Bloom(bloom), Spec::Cuckoo(cuckoo)),
    }
}

fn check_items(packed: Packed) {
    let mut items = Vec::new();
    packed.for_each_group(|group| items.extend_from_slice(group));
    match packed {
        Packed::Fixed(data, _) => assert_eq!(items.concat(), data),
        Packed::Lines(data) => {
            assert_eq!(items.len(), data.split_inclusive(|&byte| byte == b'\n').count())
        }
    }
}

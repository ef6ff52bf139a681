//! Command options and bulk data. Whatever parses must make a filter that works.
#![no_main]

use ironbloom::filter::{BloomSpec, CuckooSpec, Expansion, Family, Filter, Format, PagedSpec};
use ironbloom::filter::{MIN_PAGED_ERROR, RangeSpec, Sizing, Spec, WindowSpec};
use ironbloom::testing::{Bulk, Cleaning, CommandError, Entry, Form, Options, Parsed};
use ironbloom::testing::{parse, parse_by_dialect};
use ironbloom_fuzz::{Limited, exercise};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [flags, form, line @ ..] = input else { return };
    let flag = |bit: u8| flags >> bit & 1 == 1;
    let (is_cuckoo, is_replayed, is_imported) = (flag(0), flag(1), flag(2));
    // With another separator, data can have spaces.
    let separator = if flag(3) { b'|' } else { b' ' };
    let args: Vec<_> = line.split(|&byte| byte == separator).collect();
    let family = if is_cuckoo { Family::Cuckoo } else { Family::Bloom };
    let forms =
        [Form::Reserve, Form::Insert, Form::BulkAdd, Form::Begin, Form::Commit, Form::Fresh];
    let form = forms[usize::from(*form) % forms.len()](family);

    let parsed = match form {
        Form::Reserve(_) | Form::Insert(_) => {
            parse_by_dialect(form, &args[args.len() - 1], &args, || is_replayed)
        }
        Form::BulkAdd(_) | Form::Begin(_) | Form::Commit(_) | Form::Fresh(_) => parse(form, &args),
    };
    let outcome = parsed.and_then(|(options, rest)| match form {
        Form::BulkAdd(_) => Bulk::parse(rest).and_then(check_items),
        Form::Commit(_) | Form::Fresh(_) => Ok(()),
        Form::Reserve(_) | Form::Insert(_) | Form::Begin(_) => {
            if let Ok(filter) = Filter::new(spec(family, options, is_imported), &mut Limited) {
                exercise(Entry::new(filter));
            }
            Ok(())
        }
    });
    if let Err(error) = outcome {
        let text = CommandError::from(error).text(c"command", family);
        assert!(!text.contains(['\r', '\n', '\0']), "{text:?} would break the protocol");
    }
});

/// What a server with the default settings makes of `options`.
fn spec(family: Family, options: Options, is_imported: bool) -> Spec {
    let (bloom, cuckoo) = (BloomSpec::DEFAULT, CuckooSpec::DEFAULT);
    let is_unreserved = options.unreserved || options.capacity.is_none();
    let expansion = options.expansion.map_or(bloom.expansion, Expansion::factor);
    let mut bloom = BloomSpec {
        capacity: options.capacity.unwrap_or(bloom.capacity),
        error: options.error.unwrap_or(bloom.error),
        expansion: if options.non_scaling { 0 } else { expansion },
        seed: options.seed.unwrap_or(0),
        sizing: Sizing::Reserved,
    };
    if options.sizing == Some(Format::One) {
        bloom.sizing = Sizing::Format1;
    } else if is_unreserved && options.window.is_none() && bloom.suits_unreserved_sizing() {
        bloom.sizing = Sizing::Unreserved;
    }
    let bucket_size = options.bucket_size.unwrap_or(cuckoo.bucket_size);
    let cuckoo = CuckooSpec {
        capacity: options.capacity.unwrap_or(cuckoo.capacity).max(2 * u64::from(bucket_size)),
        error: options.error.unwrap_or(cuckoo.error),
        bucket_size,
        max_iterations: options.max_iterations.unwrap_or(cuckoo.max_iterations),
        expansion: options.expansion.unwrap_or(cuckoo.expansion),
        seed: bloom.seed,
    };
    match (family, options.window) {
        (Family::Bloom, Some(seconds)) => Spec::Window(WindowSpec {
            bloom,
            seconds,
            refreshes: !options.no_refresh,
            idle_seconds: options.idle_seconds().unwrap_or(0),
        }),
        _ if is_imported => family.pick(Spec::ImportedBloom(bloom), Spec::ImportedCuckoo(cuckoo)),
        (Family::Bloom, None) if let Some(bounds) = options.range => {
            Spec::Range(RangeSpec { bounds, others: bloom })
        }
        (Family::Cuckoo, _) if is_unreserved && cuckoo.error >= MIN_PAGED_ERROR => {
            Spec::Paged(PagedSpec { error: cuckoo.error, seed: cuckoo.seed })
        }
        _ => family.pick(Spec::Bloom(bloom), Spec::Cuckoo(cuckoo)),
    }
}

/// Holds the vectorised splitting and checking to a plain reading of the rules.
fn check_items(bulk: Bulk) -> Parsed {
    let packed = bulk.check()?;
    let items = |keeps_blank| {
        let mut items = Vec::new();
        packed.for_each_group(keeps_blank, |group| items.extend_from_slice(group));
        items
    };
    let (looked_up, added) = (items(true), items(false));
    assert_eq!(packed.is_empty(), added.is_empty());
    let (data, cleaning) = match bulk {
        Bulk::Lines(data, cleaning) => (data, cleaning),
        Bulk::Fixed(data, width) => {
            assert!(added.iter().all(|item| item.len() == width));
            assert_eq!((added.concat(), looked_up), (data.to_vec(), added));
            return Ok(());
        }
    };
    let data = data.strip_prefix("\u{feff}".as_bytes()).unwrap_or(data);
    let lines = data.split_inclusive(|&byte| byte == b'\n').map(|line| {
        let line = line.strip_suffix(b"\n").unwrap_or(line);
        line.strip_suffix(b"\r").unwrap_or(line)
    });
    let mut expected: Vec<_> = lines.collect();
    if cleaning != Some(Cleaning::Raw) {
        for line in &mut expected {
            let text = str::from_utf8(line).expect("only RAW takes other bytes").trim();
            assert!(cleaning.is_some() || text.len() == line.len(), "white space got through");
            assert!(!text.contains(['\0', '\r', '\u{feff}']), "{text:?} got through");
            *line = text.as_bytes();
        }
    }
    assert_eq!(looked_up, expected);
    expected.retain(|line| cleaning == Some(Cleaning::Raw) || !line.is_empty());
    assert_eq!(added, expected);
    Ok(())
}

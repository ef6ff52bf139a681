//! What must hold for any filter that a server accepts, however it came about.

use std::time::Instant;

use ironbloom::filter::group::{first, positions};
use ironbloom::filter::{Compaction, Context, Family, Layout, Spec, Unlimited};
use ironbloom::testing::chunks::{self, Offer};
use ironbloom::testing::rdb::{self, TypeName};
use ironbloom::testing::{Claim, Entry, Feed, Moment, Offline, Proof, Terms};

use crate::{Limited, Tape};

/// The machine's clock, in Unix milliseconds.
pub const NOW: u64 = 10_000;

pub const TERMS: Terms = Terms { token: 1, began_at: NOW, worker_timeout_seconds: 1 };

/// Panics if `entry` loses an item, guards when it must not, or cannot be stored and loaded again.
pub fn exercise(mut entry: Entry) {
    assert_reloads(&entry);
    if entry.is_loading() {
        return;
    }
    let now = entry.filter().as_window().map_or(0, |window| window.time_at(NOW));
    let context = Context::at(now);
    // Every other one is an integer, which a range may have a bit for.
    let name = |number: i32| format!("{}{number}", if number % 2 == 0 { "" } else { "x" });
    let items: Vec<String> = (-24..24).map(name).collect();
    let items: Vec<&[u8]> = items.iter().map(String::as_bytes).collect();
    let refused = entry.add(&items, 0, context, &mut Limited).refused;
    let mut held = first(items.len()) & !refused;
    assert_eq!(entry.filter().contains(&items, context) & held, held, "an add was lost");
    assert!(refused == 0 || entry.proof().is_err(), "a guard outlived a refused add");
    assert_reloads(&entry);

    if entry.filter().family() == Family::Cuckoo {
        for item in positions(held).skip(4) {
            assert!(entry.filter().copies(items[item], context) > 0);
            let deleted = entry.delete(&[items[item]], Compaction::Always, context, &mut Limited);
            assert_eq!(deleted.removed, 1);
            held &= !(1 << item);
        }
        entry.compact(&mut Limited);
        let found = entry.filter().contains(&items, context);
        assert_eq!(found & held, held, "a delete lost another item");
    }
    if let Ok((union, _)) = entry.filter().union(&[entry.filter()], context, &mut Limited) {
        assert_eq!(union.contains(&items, context) & held, held, "a merge lost an item");
        assert_reloads(&Entry::new(union));
    }
    entry.filter().summary_at(now);
    assert!((0.0..=1.0).contains(&entry.filter().estimated_error_at(now)));
    assert_reloads(&entry);

    rebuild(&mut entry, &items, context);
    let _ =
        entry.clear(&mut Limited).inspect(|_| assert!(entry.proof().is_err(), "it guards nothing"));
    assert_reloads(&entry);
}

/// Commits the rebuild that came with the entry, or else a new one.
fn rebuild(entry: &mut Entry, items: &[&[u8]], context: Context) {
    let spec = entry.filter().native_spec();
    if entry.rebuild().is_none() && !matches!(spec, Spec::Window(_)) {
        let _ = entry.begin_rebuild(spec, TERMS, NOW, &mut Limited);
    }
    entry.add_to_rebuild(items, 0, context, &mut Limited);
    assert_reloads(entry);
    if entry.rebuild().is_some() {
        commit(entry);
        let found = entry.filter().contains(items, context);
        assert_eq!(found, first(items.len()), "a rebuild lost an item");
        assert_reloads(entry);
    }
}

/// Commits the entry's rebuild, and turns its guard on.
pub fn commit(entry: &mut Entry) {
    let as_of = Moment { unix_ms: NOW, instant: Instant::now() };
    let proof = Proof { feed: Feed::default(), as_of, max_lag: None, committed_at: NOW, missed: 0 };
    entry.commit_rebuild(&mut Limited).expect("there is a rebuild").claim = Claim::new(Ok(proof));
}

/// A filter that a server holds and could not load again would stop its next start.
pub fn assert_reloads(entry: &Entry) {
    let (family, view) = (entry.filter().family(), entry.view(|| NOW));
    let from_value = |view, name: TypeName| {
        let tape = &mut Tape::of_value(view, name);
        let loaded = rdb::load(family, (name, name.encoding()), tape, &Offline, &mut Unlimited);
        assert!(tape.0.is_empty() || loaded.is_err(), "part of the RDB value was left");
        loaded.expect("the RDB value loads")
    };

    let mut all = chunks::all(view);
    let header = all.next().expect("there is a header");
    let begun = Offer::new(header.cursor, &header.bytes).begin(family, &Offline, &mut Unlimited);
    let mut from_chunks = begun.expect("the header loads").expect("it is a header");
    for chunk in all {
        Offer::new(chunk.cursor, &chunk.bytes).resume(&mut from_chunks).expect("the chunk loads");
    }

    // A range's count is not in its digest, since a load works it out.
    let state = |entry: &Entry| (entry.digest(), entry.is_loading(), entry.filter().count());
    let expected = state(entry);
    for (way, copy) in [
        ("our type", from_value(view, TypeName::Own)),
        ("RedisBloom's type", from_value(view, TypeName::RedisBloom)),
        ("chunks", from_chunks),
        ("a copy", view.copy(&Offline, &mut Unlimited).expect("it copies")),
    ] {
        assert_eq!(state(&copy), expected, "by way of {way}");
        assert!(copy.proof().is_err() && copy.trusted_rebuild().is_none(), "{way} gives a guard");
    }
}

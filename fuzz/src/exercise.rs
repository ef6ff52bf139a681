//! What must hold for any filter that a server accepts, however it came about.

use ironbloom::filter::group::{first, positions};
use ironbloom::filter::{Compaction, Context, Family, Layout, Spec, Unlimited};
use ironbloom::value::chunks::{self, Offer};
use ironbloom::value::rdb::{self, TypeName};
use ironbloom::value::{Audience, Entry, Epoch, Lineage, Offline, Reason, Terms};

use crate::{Limited, Tape};

/// The machine's clock, in Unix milliseconds.
pub const NOW: u64 = 10_000;

/// Panics if `entry` loses an item, guards when it must not, or cannot be stored and loaded again.
pub fn exercise(mut entry: Entry) {
    assert_reloads(&entry);
    if entry.is_loading() {
        return;
    }
    let now = entry.filter().as_window().map_or(0, |window| window.time_at(NOW));
    let context = Context::at(now);
    let items: Vec<[u8; 2]> = (0..48).map(|number| [0xee, number]).collect();
    let items: Vec<&[u8]> = items.iter().map(|item| &item[..]).collect();
    let refused = entry.add(&items, 0, context, &mut Limited).refused;
    let mut held = first(items.len()) & !refused;
    assert_eq!(entry.filter().contains(&items, context) & held, held, "an add was lost");
    assert!(refused == 0 || !entry.guards(), "a guard outlived a refused add");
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
    let _ = entry.clear(&mut Limited).inspect(|_| assert!(!entry.guards(), "it guards nothing"));
    assert_reloads(&entry);
}

/// Commits the rebuild that came with the entry, or else a new one.
fn rebuild(entry: &mut Entry, items: &[&[u8]], context: Context) {
    let (spec, mut epoch) = (entry.filter().native_spec(), Epoch::default());
    if entry.rebuild().is_none() && !matches!(spec, Spec::Window(_)) {
        let terms = Terms { token: 1, began_at: NOW, lease_seconds: 1, lineage: Lineage::Current };
        let _ = entry.begin_rebuild(spec, terms, &epoch, &mut Limited);
    }
    entry.feed_rebuild(items, 0, context, &mut Limited);
    assert_reloads(entry);
    if entry.rebuild().is_some() {
        entry.commit_rebuild(NOW, &epoch, &mut Limited);
        let found = entry.filter().contains(items, context);
        assert_eq!(found, first(items.len()), "a rebuild lost an item");
        assert_reloads(entry);
        epoch.end(Reason::Promotion);
        assert!(!entry.guards(), "a guard outlived its epoch");
    }
}

/// A filter that a server holds and could not load again would stop its next start.
pub fn assert_reloads(entry: &Entry) {
    let (family, view) = (entry.filter().family(), entry.view(Audience::Successor, || NOW));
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

    let state = |entry: &Entry| (entry.digest(), entry.is_loading(), entry.guard());
    let expected = state(entry);
    for (way, copy) in [
        ("our type", from_value(view, TypeName::Own)),
        ("RedisBloom's type", from_value(view, TypeName::RedisBloom)),
        ("chunks", from_chunks),
        ("a copy", view.copy(&Offline, &mut Unlimited).expect("it copies")),
    ] {
        assert_eq!(state(&copy), expected, "by way of {way}");
    }
    if !entry.is_same_for_everyone() {
        let dumped = from_value(entry.view(Audience::Client, || NOW), TypeName::RedisBloom);
        assert!(!dumped.claims_trust(), "a client's copy guards");
    }
}

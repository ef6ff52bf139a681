//! What must hold for any filter that a server accepts, however it came about.

use ironbloom::filter::codec::{self, chunks};
use ironbloom::filter::group::positions;
use ironbloom::filter::{Entry, Family, Spec, redisbloom, unlimited};

use crate::tape::Tape;
use crate::within_limit;

const NOW: u64 = 3000;

/// Panics if `entry` loses an item or cannot be stored and loaded again.
pub fn exercise(mut entry: Entry) {
    assert_reloads(&entry);
    if entry.is_loading() {
        return;
    }
    let items: Vec<[u8; 2]> = (0..48).map(|number| [0xee, number]).collect();
    let items: Vec<&[u8]> = items.iter().map(|item| &item[..]).collect();
    let mut held = u64::MAX >> 16 & !entry.add(&items, 0, NOW, &mut within_limit).refused;
    assert_eq!(entry.filter().contains(&items, NOW) & held, held, "an add was lost");
    assert_reloads(&entry);

    if entry.filter().family() == Family::Cuckoo {
        for item in positions(held).skip(4) {
            assert_eq!(entry.delete(&[items[item]], &|| true).removed, 1);
            held &= !(1 << item);
        }
        entry.compact();
        assert_eq!(entry.filter().contains(&items, NOW) & held, held, "a delete lost another item");
    }
    if let Ok((union, _)) = entry.filter().union(&[entry.filter()], &mut within_limit) {
        assert_reloads(&Entry::new(union));
    }
    entry.filter().summary(NOW);
    assert!((0.0..=1.0).contains(&entry.filter().estimated_error(NOW)));

    let spec = entry.filter().native_spec();
    if entry.rebuild().is_none() && !matches!(spec, Spec::Window(..)) {
        let _ = entry.begin_rebuild(spec, 1, &mut within_limit);
    }
    assert_reloads(&entry);
    entry.commit_rebuild();
    let _ = entry.clear(&mut within_limit);
    assert_reloads(&entry);
}

/// A filter that a server holds and could not load again would stop its next start.
fn assert_reloads(entry: &Entry) {
    let (family, digest) = (entry.filter().family(), codec::digest(entry));
    let encoding = entry.is_plain_import().then_some(redisbloom::rdb::ENCODING);
    let from_rdb =
        Tape::of(entry).load(family, encoding, &mut unlimited).expect("the RDB value loads");

    let mut all = chunks::all(entry);
    let header = all.next().expect("there is a header");
    let mut from_chunks =
        chunks::begin(family, header.cursor, &header.bytes, &mut unlimited).unwrap().unwrap();
    all.for_each(|chunk| {
        _ = chunks::resume(&mut from_chunks, chunk.cursor, &chunk.bytes).expect("the chunk loads")
    });

    for copy in [from_rdb, from_chunks, codec::copy(entry, &mut unlimited).expect("it copies")] {
        assert_eq!((codec::digest(&copy), copy.is_loading()), (digest, entry.is_loading()));
    }
}

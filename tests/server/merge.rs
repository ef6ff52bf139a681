//! `BF.MERGE`.

use crate::support::with_client;
use testkit::Family::Bloom;
use testkit::Talk;

#[test]
fn a_union_holds_everything_and_counts_shared_items_once() {
    with_client(Bloom, |client| {
        for (key, numbers) in [("a", 0..4000), ("b", 2000..6000), ("c", 5000..9000)] {
            client.reserve(key, 10_000, "");
            client.fill(key, numbers);
        }
        let source = client.digest_of("b");
        client.script(
            "BF.MERGE new a b c => OK
             EXPIRE a 5000
             BF.MERGE a b c => OK",
        );
        assert_eq!(client.digest_of("b"), source);
        assert!(client.ask::<i64>("TTL a") > 0);
        for key in ["new", "a"] {
            client.assert_finds(key, 0..9000);
            let count: u64 = client.ask(&format!("BF.CARD {key}"));
            assert!(count.abs_diff(9000) < 200, "`{key}` counts {count}");
        }
        client.script_changes_nothing("BF.MERGE new a b new => OK");
    });
}

#[test]
fn a_union_grows_on_within_its_error_rate() {
    with_client(Bloom, |client| {
        for (key, numbers) in [("a", 0..5000), ("b", 5000..10_000)] {
            client.reserve(key, 10_000, "");
            client.fill(key, numbers);
        }
        client.check("BF.MERGE a b", "OK");
        client.fill("a", 10_000..40_000);
        client.assert_finds("a", 0..40_000);
        assert!(client.count_found("a", 40_000..90_000) <= 500);
    });
}

#[test]
fn a_refusal_names_the_cause_and_the_cure_and_changes_nothing() {
    with_client(Bloom, |client| {
        for (key, numbers) in [("a", 0..900), ("disjoint", 900..1800), ("grown", 0..3000)] {
            client.reserve(key, 1000, "");
            client.fill(key, numbers);
        }
        client.script(
            "BF.RESERVE seed 0.01 1000 SEED 2
             BF.RESERVE rate 0.02 1000 SEED 1
             BF.RESERVE capacity 0.01 2000 SEED 1
             BF.RESERVE fixed 0.01 1000 SEED 1 NONSCALING
             BF.RESERVE window 0.01 1000 SEED 1 WINDOW 60
             BF.RESERVE rebuilding 0.01 1000 SEED 1
             BF.REBUILD rebuilding BEGIN",
        );
        for (source, cause) in [
            ("seed", "differ in seed; create them all with the same"),
            ("rate", "differ in error rate; create them all with the same"),
            ("capacity", "differ in capacity; create them all with the same"),
            ("fixed", "only some are NONSCALING"),
            ("window", "without a window"),
            ("grown", "has grown cannot be merged; rebuild it"),
            ("disjoint", "would break the error rate of a filter for 1000; create the filters"),
            ("missing", "not found"),
        ] {
            client.script_changes_nothing(&format!(
                "BF.MERGE a {source} => -{cause}
                 BF.MERGE new a {source} => -{cause}"
            ));
        }
        client.script_changes_nothing("BF.MERGE rebuilding a => -being rebuilt");
    });
}

#[test]
fn a_union_guards_only_if_its_destination_did() {
    with_client(Bloom, |client| {
        client.script(
            "BF.REBUILD guard BEGIN CAPACITY 100 SEED 1 TOKEN 1
             BF.REBUILD guard COMMIT 1 FORCE
             BF.INSERT plain CAPACITY 100 SEED 1 ITEMS a
             BF.MERGE guard plain
             BF.GUARD guard a z => [1, 0]
             BF.MERGE new guard
             BF.GUARD new a z => [1, 1]",
        );
    });
}

/// With this seed and rate, `64097` sets no bit that `a` to `f` have not.
#[test]
fn a_small_destination_gains_an_item_whose_bits_it_has_already() {
    with_client(Bloom, |client| {
        client.script(
            "BF.INSERT listed CAPACITY 500 ERROR 0.3 SEED 1 ITEMS a b c d e f
             BF.INSERT source CAPACITY 500 ERROR 0.3 SEED 1 ITEMS 64097
             BF.MERGE listed source
             BF.EXISTS listed 64097 => 1",
        );
    });
}

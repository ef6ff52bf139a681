//! Bad arguments and keys of other types get an error and change nothing.

use crate::support::{each_family, with_client};
use testkit::Family::{Bloom, Cuckoo};
use testkit::{Family, Talk, version};

/// A valid call of every command of the family on the key `k`.
pub fn calls(family: Family) -> impl Iterator<Item = &'static str> {
    let shared = "XF.RESERVE k $RATE 100, XF.ADD k a, XF.INSERT k ITEMS a, XF.BULKADD k LINES a, \
        XF.EXISTS k a, XF.MEXISTS k a, XF.BULKEXISTS k LINES a, XF.GUARD k a, XF.REBUILD k BEGIN, \
        XF.CLEAR k, XF.CARD k, XF.INFO k, XF.STATS k, XF.DEBUG k, XF.SCANDUMP k 0, \
        XF.LOADCHUNK k 1 data";
    let own = match family {
        Bloom => "BF.MADD k a, BF.MERGE k source, BF.MERGE destination k",
        Cuckoo => {
            "CF.ADDNX k a, CF.INSERTNX k ITEMS a, CF.COUNT k a, CF.DEL k a, CF.MDEL k a, \
             CF.COMPACT k"
        }
    };
    shared.split(", ").chain(own.split(", "))
}

#[test]
fn every_command_refuses_a_key_of_another_type() {
    each_family(|client| {
        let other = if client.family == Bloom { "CF.ADD k a" } else { "BF.ADD k a" };
        let array = version().at_least(8, 8).then_some("ARSET k 0 a");
        for creation in ["SET k v", "XADD k * a b", other].into_iter().chain(array) {
            client.script(&format!("DEL k \n {creation}"));
            for call in calls(client.family) {
                client.script_changes_nothing(&format!("{call} => -WRONGTYPE"));
            }
        }
    });
}

#[test]
fn every_command_that_is_cut_short_is_refused() {
    each_family(|client| {
        for call in calls(client.family) {
            let call = client.expand(call);
            let words: Vec<_> = call.split_whitespace().collect();
            // As in valkey-bloom, this one only creates the filter.
            for count in (1..words.len()).filter(|&count| words[..count] != ["BF.INSERT", "k"]) {
                client.check_error(&words[..count].join(" "), "wrong number of arguments");
            }
        }
        client.check("DBSIZE", "0");
    });
}

#[test]
fn an_option_without_its_value_is_refused_after_any_number_of_others() {
    let forms = [
        ("BF.RESERVE k 0.01 100", "EXPANSION SEED WINDOW EX PXAT"),
        ("BF.INSERT k", "CAPACITY ERROR EXPANSION SEED WINDOW EX PXAT AT REFUSED ITEMS"),
        ("BF.INSERT k NOCREATE", "CAPACITY ERROR EXPANSION SEED WINDOW EX PXAT AT REFUSED ITEMS"),
        ("CF.RESERVE k 100", "BUCKETSIZE MAXITERATIONS EXPANSION ERROR SEED EX PXAT"),
        ("CF.INSERT k", "CAPACITY ERROR SEED EX PXAT REFUSED ITEMS"),
        ("CF.INSERTNX k NOCREATE", "CAPACITY ERROR SEED EX PXAT REFUSED ITEMS"),
        ("BF.REBUILD k BEGIN", "CAPACITY ERROR SEED TOKEN LEASE"),
        ("CF.REBUILD k BEGIN", "CAPACITY ERROR SEED TOKEN LEASE"),
    ];
    with_client(Bloom, |client| {
        for (start, options) in forms {
            for (option, others) in options.split(' ').flat_map(|o| (0..5).map(move |n| (o, n))) {
                let is_special = start.starts_with("BF.RESERVE") && option == "EXPANSION";
                let error = if is_special { "no expansion" } else { "wrong number of arguments" };
                client.check_error(&format!("{start} {}{option}", "SEED 1 ".repeat(others)), error);
            }
        }
        client.check("DBSIZE", "0");
    });
}

#[test]
fn unknown_words_are_neither_ignored_nor_guessed_from_their_first_letter() {
    with_client(Bloom, |client| {
        client.script_changes_nothing(
            "BF.INSERT k EXPIRE 60 ITEMS a => -Unknown argument received
             BF.INSERT k Cheese 50 Eggs 3 Nope I x => -Unknown argument received
             CF.INSERT k NONSCALING ITEMS a => -Unknown argument received
             BF.RESERVE k 0.01 100 NOSCALE => -unknown option 'NOSCALE'
             CF.RESERVE k 100 BUCKETS 4 => -unknown option 'BUCKETS'
             CF.RESERVE k 100 WINDOW 60 => -unknown option 'WINDOW'
             BF.REBUILD k BEGIN SIZE 5 => -unknown option 'SIZE'
             BF.REBUILD k START => -syntax error
             BF.REBUILD k ADD 1 => -syntax error
             BF.REBUILD k COMMIT => -syntax error",
        );
    });
}

#[test]
fn values_out_of_range_are_refused() {
    each_family(|client| {
        client.script_changes_nothing(
            "XF.RESERVE k $RATE 0 => -must be in the range
             XF.RESERVE k $RATE -1 => -must be in the range
             XF.RESERVE k $RATE 18446744073709551615 => -must be in the range
             XF.RESERVE k $RATE 1099511627776 => -bf-max-size
             XF.RESERVE k $RATE 100 EXPANSION 32769 => -must be in the range
             XF.RESERVE k $RATE 100 SEED -1 => -SEED must be
             XF.INSERT k ERROR nan ITEMS a => -error rate
             XF.INSERT k ERROR inf ITEMS a => -error rate
             XF.INSERT k ERROR 0 ITEMS a => -error rate
             XF.INSERT k ERROR 1 ITEMS a => -error rate
             XF.INSERT k NOCREATE ITEMS a => -not found",
        );
    });
}

#[test]
fn keys_and_items_may_be_named_like_options() {
    with_client(Bloom, |client| {
        client.script(
            "BF.RESERVE nonscaling 0.01 2 => OK
             BF.INFO nonscaling EXPANSION => [2]
             CF.RESERVE expansion 1000 => OK
             CF.RESERVE bucketsize 100 => OK
             BF.INSERT items ITEMS ITEMS NOCREATE => [1, 1]
             BF.MEXISTS items ITEMS NOCREATE => [1, 1]",
        );
        for key in ["expansion", "bucketsize"] {
            let info = client.run(&format!("CF.INFO {key}"));
            assert!(info.contains("Bucket size, 4, Expansion rate, 2,"), "{info}");
        }
    });
}

#[test]
fn options_ignore_case_and_the_last_of_a_repeated_one_wins() {
    each_family(|client| {
        client.script(
            "XF.RESERVE a $RATE 100 seed 1 Seed 2
             XF.ADD a x
             XF.INSERT b seed 3 capacity 100 SEED 2 items x
             XF.INSERT c CAPACITY 100 SEED 1 ITEMS x",
        );
        assert_eq!(client.digest_of("a"), client.digest_of("b"));
        assert_ne!(client.digest_of("a"), client.digest_of("c"));
    });
}

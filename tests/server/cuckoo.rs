//! The cuckoo commands.

use crate::support::with_client;
use testkit::Family::Cuckoo;
use testkit::Talk;

#[test]
fn copies_are_counted_and_deleted_one_at_a_time() {
    with_client(Cuckoo, |client| {
        client.script(
            "CF.INSERT k SEED 1 ITEMS a a b => [1, 1, 1]
             CF.ADDNX k a => 0
             CF.INSERTNX k ITEMS b c c => [0, 1, 0]
             CF.COUNT k a => 2
             CF.CARD k => 4
             CF.DEL k a => 1
             CF.MDEL k a a b z c => [1, 0, 1, 0, 1]
             CF.CARD k => 0
             EXISTS k => 1
             CF.CARD missing => 0
             CF.MDEL missing a => -Not found",
        );
    });
}

#[test]
fn the_smallest_filter_counts_an_item_once() {
    with_client(Cuckoo, |client| {
        for seed in 0..20 {
            client.script(&format!(
                "CF.RESERVE {seed} 4 SEED {seed}
                 CF.ADD {seed} a
                 CF.COUNT {seed} a => 1"
            ));
        }
    });
}

#[test]
fn options_are_kept_exactly() {
    with_client(Cuckoo, |client| {
        client.reserve("k", 1000, "BUCKETSIZE 3 MAXITERATIONS 77 EXPANSION 3 ERROR 0.0001");
        let info = client.run("CF.INFO k");
        assert!(info.ends_with("Bucket size, 3, Expansion rate, 3, Max iterations, 77]"), "{info}");
        assert_eq!(client.stat::<f64>("k", "error_rate"), 0.0001);
        client.fill("k", 0..1500);
        assert_eq!(client.stat::<u64>("k", "capacity"), 4000);
    });
}

#[test]
fn a_million_items_fit_one_reserved_table_or_an_unreserved_filter() {
    with_client(Cuckoo, |client| {
        let pack = |numbers: std::ops::Range<u32>| -> Vec<u8> {
            numbers.flat_map(u32::to_le_bytes).collect()
        };
        let (members, strangers) = (pack(0..1_000_000), pack(1_000_000..1_100_000));
        client.reserve("reserved", 1_000_000, "");
        // The unreserved filter has a random seed, but stays dozens of deviations below 1%.
        for (key, false_positives) in [("reserved", 250), ("unreserved", 1000)] {
            let added = client.run_on_data(&format!("CF.BULKADD {key} WIDTH 4"), &members);
            assert_eq!(added, "1000000");
            let look_up = format!("CF.BULKEXISTS {key} WIDTH 4");
            assert!(!client.run_on_data(&look_up, &members).contains('0'));
            let hits = client.run_on_data(&look_up, &strangers).matches('1').count();
            assert!(hits <= false_positives, "{hits} false positives in `{key}`");
        }
        assert_eq!(client.stat::<u64>("reserved", "layers"), 1);
        assert!(client.stat::<f64>("reserved", "bytes") * 8.0 / 1e6 <= 13.5);
    });
}

#[test]
fn repeats_of_one_item_take_constant_memory() {
    with_client(Cuckoo, |client| {
        client.reserve("k", 1000, "EXPANSION 2");
        client.run_on_data("CF.BULKADD k WIDTH 1", [b'x'; 10]);
        let bytes: u64 = client.stat("k", "bytes");
        client.run_on_data("CF.BULKADD k WIDTH 1", vec![b'x'; 99_990]);
        client.script(
            "CF.COUNT k x => 100000
             CF.ADD k y => 1
             CF.COUNT k y => 1",
        );
        assert_eq!((client.stat("k", "layers"), client.stat("k", "bytes")), (1, bytes));
    });
}

#[test]
fn repeats_in_a_huge_filter_leave_a_delete_no_table_to_compact() {
    with_client(Cuckoo, |client| {
        client.reserve("z", 100_000_000, "");
        client.check("CF.INSERT z ITEMS x x x x x", "[1, 1, 1, 1, 1]");
        assert_eq!(client.stat::<u64>("z", "layers"), 1);
        client.script(
            "CF.DEL z x => 1
             CF.COUNT z x => 4",
        );
        assert!(client.run("CF.INFO z").contains("Number of items deleted, 1,"));
    });
}

#[test]
fn a_refused_add_changes_nothing_and_a_delete_makes_room() {
    with_client(Cuckoo, |client| {
        client.reserve("k", 100, "EXPANSION 0");
        client.fill("k", 0..100);
        assert!(client.run_on_items("CF.INSERT k ITEMS", 100..200).ends_with("-1]"));
        client.script_changes_nothing(
            "CF.ADD k x => -Filter is full
             CF.ADDNX k x => -Filter is full
             CF.ADDNX k item:0 => 0
             CF.INSERTNX k ITEMS x item:0 => [-1, 0]",
        );
        client.assert_finds("k", 0..100);
        client.script(
            "CF.DEL k item:0 => 1
             CF.ADD k x => 1",
        );
    });
}

#[test]
fn no_default_limit_stops_growth() {
    with_client(Cuckoo, |client| {
        client.reserve("k", 8, "EXPANSION 1");
        client.fill("k", 0..20_000);
        client.assert_finds("k", 0..20_000);
        assert!(client.stat::<u64>("k", "layers") > 32);
    });
}

#[test]
fn memory_comes_back_after_mass_deletion_and_the_rest_stays() {
    with_client(Cuckoo, |client| {
        client.script("CF.INSERT k SEED 1 ITEMS kept");
        client.fill("k", 0..100_000);
        let full: u64 = client.ask("MEMORY USAGE k");
        let removed = client.run_on_items("CF.MDEL k", 1000..100_000);
        assert!(!removed.contains('0'), "an item went missing");
        let left: u64 = client.ask("MEMORY USAGE k");
        assert!(left * 10 < full, "{left} of {full} bytes are left");
        client.assert_finds("k", 0..1000);
        client.check("CF.CARD k", "1001");
    });
}

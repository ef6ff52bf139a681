//! The Bloom commands.

use crate::support::with_client;
use testkit::Family::Bloom;
use testkit::{Talk, skip};

#[test]
fn the_first_example_works_as_shown() {
    with_client(Bloom, |client| {
        client.script(
            "bf.add TESTUSER 1 => 1
             bf.exists TESTUSER 3 => 0
             bf.madd TESTUSER 3 4 5 6 7 => [1, 1, 1, 1, 1]
             bf.mexists TESTUSER 3 4 5 6 7 8 => [1, 1, 1, 1, 1, 0]
             bf.reserve TESTRESERVE 0.03 10000 => OK
             bf.reserve TESTRESERVE 0.03 10000 => -ERR item exists",
        );
    });
}

#[test]
fn adds_take_effect_in_argument_order_and_repeats_count_once() {
    with_client(Bloom, |client| {
        client.script(
            "BF.MADD k a b a '' b '' => [1, 1, 0, 1, 0, 0]
             BF.CARD k => 3
             BF.CARD missing => 0",
        );
        client.script_changes_nothing("BF.MADD k a b => [0, 0]");
    });
}

#[test]
fn a_reserved_filter_is_no_larger_than_redisblooms() {
    with_client(Bloom, |client| {
        for (rate, limit) in [(0.01, 11.03), (0.03, 8.74)] {
            client.check(&format!("BF.RESERVE {rate} {rate} 1000000"), "OK");
            let (bytes,): (f64,) = client.ask(&format!("BF.INFO {rate} SIZE"));
            let bits = bytes * 8.0 / 1e6;
            println!("Bloom at {rate}: {bits:.2} bits an item");
            assert!(bits <= limit, "{bits} bits an item at {rate}");
        }
    });
}

#[test]
fn a_full_filter_ends_its_reply_at_the_first_refusal_and_changes_nothing() {
    with_client(Bloom, |client| {
        client.script("BF.INSERT k CAPACITY 2 NONSCALING SEED 1 ITEMS a b => [1, 1]");
        client.script_changes_nothing(
            "BF.ADD k c => -ERR non scaling filter is full
             BF.MADD k a c b => [0, -ERR non scaling filter is full]
             BF.ADD k b => 0",
        );
    });
}

#[test]
fn an_expansion_of_one_needs_only_about_a_hundred_layers() {
    with_client(Bloom, |client| {
        client.reserve("k", 10, "EXPANSION 1");
        client.fill("k", 0..200_000);
        client.assert_finds("k", 0..200_000);
        assert!(client.count_found("k", 200_000..250_000) <= 500);
        let layers: u64 = client.stat("k", "layers");
        assert!((50..=150).contains(&layers), "{layers} layers");
    });
}

#[test]
fn a_high_error_rate_is_used_as_given() {
    with_client(Bloom, |client| {
        client.script(
            "BF.RESERVE half 0.5 100000
             BF.RESERVE quarter 0.25 100000
             BF.INFO half ERROR => [0.5]",
        );
        assert!(client.stat::<u64>("half", "bytes") < client.stat("quarter", "bytes"));
    });
}

#[test]
fn a_capacity_of_five_billion_is_accepted() {
    with_client(Bloom, |client| {
        let reply = client.run("BF.RESERVE k 0.01 5000000000");
        if reply.contains("the allocator has no") || reply.contains("machine or container") {
            return skip("needs 7 GB of address space");
        }
        assert_eq!(reply, "OK");
        client.check("BF.INFO k CAPACITY", "[5000000000]");
        client.fill("k", 0..20);
        client.assert_finds("k", 0..20);
    });
}

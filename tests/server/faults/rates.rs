//! Filters whose error rate once ran away.

use super::layouts::{Layout, Numbers};
use crate::support::{Client, with_client};
use testkit::{Family, Server, Talk, command, peer};

#[test]
fn small_filters_that_cannot_grow_keep_their_rate_with_any_seed() {
    const PROBES: u64 = 40_000;
    with_client(Family::Bloom, |client| {
        for seed in 31_660..31_700 {
            client.script(&format!("BF.RESERVE k{seed} 0.01 100 NONSCALING SEED {seed}"));
            let key = &format!("k{seed}");
            client.add(key, 0..100);
            let false_positives = client.found(key, 100..100 + PROBES);
            assert!(false_positives <= PROBES / 100, "{false_positives} with seed {seed}");
        }
    });
}

/// Adds to `k` one by one until that fails, and returns how many were taken, and the error.
fn fill_up(client: &mut Client) -> (u64, String) {
    let script = "for item = 0, 100000 do
        local reply = redis.pcall('CF.ADD', 'k', item)
        if type(reply) == 'table' then return {item, reply.err} end
    end";
    command("EVAL").arg(script).arg(0).query(&mut **client).expect("the filter stops")
}

#[test]
fn redisblooms_default_cuckoo_filter_stops_growing() {
    with_client(Family::Cuckoo, |client| {
        Layout::ImportedCuckoo.create(client, "k", 1024);
        let (_, error) = fill_up(client);
        assert!(error.contains("REBUILD"), "{error}");
        assert_eq!(client.stat::<u64>("k", "layers"), 32);
    });
}

#[test]
fn a_restored_cuckoo_filter_stops_where_redisbloom_does() {
    let Some(peer) = peer() else { return };
    let (theirs, ours) = (peer.start(), Server::start());
    let [theirs, ours] = &mut [&theirs, &ours].map(|server| Client::new(server, Family::Cuckoo));
    theirs.check("CF.ADD k first", "1");
    assert_eq!(ours.run_on_data("RESTORE k 0", theirs.ask::<Vec<u8>>("DUMP k")), "OK");
    // RedisBloom refuses every add once it has its last table, and ours first fills that.
    let (their_items, our_items) = (fill_up(theirs).0, fill_up(ours).0);
    assert!((their_items..their_items + 2048).contains(&our_items), "{our_items}, {their_items}");
}

//! No command gets a filter evicted, or passes `maxmemory` without bound.

use super::layouts::{Layout, Numbers, each_layout};
use super::windows::QUARTER;
use crate::support::Client;
use testkit::{Family, Server, Talk, command};

const MB: u64 = 1 << 20;

fn server_with(maxmemory: &str, policy: &str) -> Server {
    Server::builder().args(&format!("--maxmemory {maxmemory} --maxmemory-policy {policy}")).start()
}

/// Lets the server take `bytes` more than it has now.
fn leave_room(client: &mut Client, bytes: u64) {
    let limit = client.info::<u64>("used_memory") + bytes;
    client.check(&format!("CONFIG SET maxmemory {limit}"), "OK");
}

/// Sends the lines in one write, so that a thread has no time to free anything in between.
#[track_caller]
fn pipeline(client: &mut Client, lines: &[&str]) {
    let mut pipe = redis::pipe();
    for line in lines {
        pipe.add_command(command(&client.expand(line)));
    }
    pipe.exec(&mut **client).unwrap_or_else(|error| panic!("{lines:?} failed: {error}"));
}

#[track_caller]
fn assert_nothing_evicted(client: &mut Client) {
    assert_eq!(client.info::<u64>("evicted_keys"), 0, "evicted keys");
}

#[test]
fn a_window_that_nearly_fills_memory_rotates() {
    for policy in ["allkeys-lru", "noeviction"] {
        let server = server_with("90mb", policy);
        let client = &mut Client::new(&server, Family::Bloom);
        client.reserve("w", 34_000_000, "WINDOW 3600");
        let now = client.now();
        for age in (0..12).rev() {
            let add = |item| format!("BF.INSERT w AT {} ITEMS {item}{age}", now - age * QUARTER);
            pipeline(client, &[&add("a"), &add("b")]);
        }
        client.check("BF.MEXISTS w a3 b3 a0 b0 a11", "[1, 1, 1, 1, 0]");
        assert_nothing_evicted(client);
    }
}

#[test]
fn replacing_a_filter_of_two_thirds_of_memory_costs_nothing() {
    for policy in ["allkeys-lru", "noeviction"] {
        let server = server_with("0", policy);
        for layout in [Layout::Bloom, Layout::Tables, Layout::ImportedBloom, Layout::ImportedCuckoo]
        {
            let client = &mut layout.client(&server);
            client.script("FLUSHALL SYNC\nCONFIG SET maxmemory 0");
            layout.create(client, "k", 8_000_000);
            let bytes: u64 = client.ask("MEMORY USAGE k");
            leave_room(client, bytes / 2);
            for _ in 0..3 {
                pipeline(client, &["XF.ADD k a", "XF.CLEAR k", "XF.ADD k b"]);
            }
            client.script("XF.MEXISTS k a b => [0, 1]");
            assert_nothing_evicted(client);
        }
    }
}

#[test]
fn merging_into_a_filter_with_no_room_for_a_third_costs_nothing() {
    for policy in ["allkeys-lru", "noeviction"] {
        let server = server_with("0", policy);
        let client = &mut Client::new(&server, Family::Bloom);
        client.reserve("into", 8_000_000, "");
        client.reserve("from", 8_000_000, "");
        leave_room(client, 4 * MB);
        pipeline(client, &["BF.ADD from a", "BF.MERGE into from", "BF.ADD into b"]);
        client.script(
            "BF.MEXISTS into a b => [1, 1]
             BF.MERGE third into from => -maxmemory
             COPY into third => -failed to copy",
        );
        assert_nothing_evicted(client);
    }
}

#[test]
fn a_growing_filter_is_refused_before_it_is_evicted() {
    for policy in ["allkeys-lru", "allkeys-lfu", "allkeys-random", "volatile-ttl", "noeviction"] {
        println!("policy: {policy}");
        each_layout(&server_with("0", policy), |layout, client| {
            client.script("CONFIG SET maxmemory 0");
            layout.create(client, "k", 40_000);
            client.script("EXPIRE k 10000");
            leave_room(client, MB);
            let outcome = client.try_add("k", 0..3_000_000);
            assert_nothing_evicted(client);
            let (taken, error) = outcome.expect_err("memory ends");
            assert!(error.contains("maxmemory"), "{error}");
            assert!(taken > 80_000, "it never grew, and took {taken} items");
            client.assert_has("k", 0..taken);
            assert_nothing_evicted(client);
        });
    }
}

#[test]
fn counting_repeats_does_not_get_a_filter_evicted() {
    const ITEMS: u64 = 200_000;
    let server = server_with("0", "allkeys-lru");
    for layout in [Layout::Tables, Layout::Pages] {
        let client = &mut layout.client(&server);
        client.script("FLUSHALL SYNC\nCONFIG SET maxmemory 0");
        layout.create(client, "k", ITEMS);
        client.add("k", 0..ITEMS);
        leave_room(client, MB);
        let refusal = (0..20).find_map(|_| client.try_add("k", 0..ITEMS).err());
        assert!(refusal.as_ref().is_none_or(|(_, why)| why.contains("maxmemory")), "{refusal:?}");
        client.assert_has("k", 0..ITEMS);
        assert_nothing_evicted(client);
    }
}

#[test]
fn a_reservation_fits_or_is_refused() {
    let server = server_with("100mb", "allkeys-lru");
    // Valkey frees in the background, and until then the next size would be refused.
    server.connect().check("CONFIG SET lazyfree-lazy-user-del no", "OK");
    for (family, options) in
        [(Family::Bloom, ""), (Family::Bloom, "WINDOW 3600"), (Family::Cuckoo, "")]
    {
        let client = &mut Client::new(&server, family);
        client.script("XF.ADD other a");
        let mut fits = |millions: &u64| {
            let line = client.expand(&format!("XF.RESERVE big $RATE {millions}000000 {options}"));
            let reply = client.run(&line);
            if reply == "OK" {
                client.script("XF.ADD big a => 1\nXF.EXISTS big a => 1\nDEL big => 1");
            } else {
                assert!(reply.contains("maxmemory"), "`{line}` replied `{reply}`");
            }
            reply == "OK"
        };
        let fitting = (20..100).filter(&mut fits).count();
        assert!((10..70).contains(&fitting), "{fitting} sizes fit");
        assert_nothing_evicted(client);
        client.script("FLUSHALL SYNC");
    }
}

#[test]
fn rebuilds_stop_at_the_limit_when_nothing_can_be_evicted() {
    let server = server_with("100mb", "volatile-lru");
    for (family, capacity) in
        Family::ALL.into_iter().flat_map(|it| [(it, 50_000_000), (it, 25_000)])
    {
        let client = &mut Client::new(&server, family);
        let mut begin =
            |key| client.run(&format!("{family}.REBUILD g{key} BEGIN CAPACITY {capacity}"));
        let refusal = (0..10_000).map(&mut begin).find(|reply| reply.starts_with('-'));
        assert!(refusal.expect("one is refused").contains("maxmemory"));
        assert!(client.info::<u64>("used_memory") < 101 * MB);
        client.script("FLUSHALL SYNC");
    }
}

#[test]
fn a_reservation_does_not_evict_filters_that_expire() {
    let server = server_with("0", "volatile-lru");
    let client = &mut Client::new(&server, Family::Bloom);
    client.script(&format!("SETRANGE lasting {} x", 20 * MB));
    for key in 0..3 {
        client.reserve(&format!("day{key}"), 4_000_000, "EX 10000");
    }
    leave_room(client, 4 * MB);
    client.script("BF.RESERVE next 0.01 8000000 => -maxmemory\nDBSIZE => 4");
    assert_nothing_evicted(client);
}

#[test]
fn a_reservation_does_not_evict_small_filters_for_the_memory_of_their_names() {
    let server = server_with("0", "allkeys-lru");
    let client = &mut Client::new(&server, Family::Bloom);
    let many = "for key = 1, 50000 do redis.call('BF.ADD', string.rep('k', 200) .. key, 'a') end";
    client.script(&format!("EVAL \"{many}\" 0"));
    leave_room(client, 2 * MB);
    client.script("BF.RESERVE big 0.01 3000000 => -maxmemory");
    assert_nothing_evicted(client);
}

#[test]
fn a_filter_may_displace_keys_of_a_cache() {
    for policy in ["allkeys-lru", "volatile-lru"] {
        let server = server_with("0", policy);
        let client = &mut Client::new(&server, Family::Bloom);
        let many = "for key = 1, 2000 do redis.call('SETEX', key, 9999, string.rep('v', 9999)) end";
        client.script(&format!("BF.ADD small a\nEVAL \"{many}\" 0"));
        leave_room(client, 0);
        client.script("BF.RESERVE big 0.01 3000000 => OK");
    }
}

/// The reservations touch no page, so this takes only address space.
#[test]
fn without_maxmemory_filters_stop_at_the_machines_memory() {
    let server = Server::builder().module_args("bf-max-size 1000000gb").start();
    let con = &mut server.connect();
    let machine: u64 = con.info("total_system_memory");
    let mut replies = (0..6).map(|key| con.run(&format!("BF.RESERVE k{key} 0.01 {}", machine / 6)));
    let refusal = replies.find(|reply| reply != "OK").expect("a refusal");
    assert!(refusal.contains("that this machine or container has"), "{refusal}");
    assert!(con.info::<u64>("bf_bytes") < machine);
    con.check("FLUSHALL SYNC", "OK");
    con.check("BF.RESERVE small 0.01 50000000", "OK");
}

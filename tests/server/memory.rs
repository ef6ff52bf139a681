//! What filters cost, that it all comes back, and the `maxmemory` rule.

use std::ops::Range;

use crate::support::{Client, each_family, specimens};
use testkit::users::items_per_user;
use testkit::{Family, Server, Talk, command, version, wait_until};

/// A server that keeps no statistics of its own on the heap.
fn quiet_server() -> Server {
    let tracking = if version().at_least(7, 0) { "--latency-tracking no" } else { "" };
    Server::builder().args("--slowlog-log-slower-than -1").args(tracking).start()
}

/// Leaves out the buffers of clients by closing all others.
fn used_memory(server: &Server) -> i64 {
    let mut con = server.connect();
    con.ask::<u64>("CLIENT KILL TYPE normal");
    con.info("used_memory")
}

/// Gives each of the numbered keys the generated items with these numbers.
fn fill_keys(server: &Server, family: Family, keys: Range<u64>, items: Range<u64>) {
    let mut pipeline = redis::pipe();
    for key in keys {
        pipeline.add_command(family.add(&format!("key:{key}"), items.clone()));
    }
    pipeline.exec(&mut server.connect()).unwrap();
}

/// The bytes that each of the numbered keys of `create` takes, and what `MEMORY USAGE` says.
fn cost_per_key(server: &Server, keys: u64, create: impl FnOnce()) -> (i64, i64) {
    let start = used_memory(server);
    create();
    let taken = (used_memory(server) - start) / keys as i64;
    // The name counts too, and most names are as long as the last.
    let reported = server.connect().ask(&format!("MEMORY USAGE key:{}", keys - 1));
    server.connect().check("FLUSHALL SYNC", "OK");
    (taken, reported)
}

#[test]
fn small_keys_are_cheap_and_memory_usage_is_within_a_tenth_of_the_truth() {
    const MANY: u64 = 15_000;
    let server = quiet_server();
    // The server leaves its hash table out of `MEMORY USAGE` for keys of every type.
    let populate = || server.connect().check(&format!("DEBUG POPULATE {MANY}"), "OK");
    let (taken, reported) = cost_per_key(&server, MANY, populate);
    let servers_share = taken - reported;

    for (family, small_key_limit) in [(Family::Bloom, 200), (Family::Cuckoo, 220)] {
        for (keys, items) in [(MANY, 5), (200, 1000), (5, 50_000)] {
            let (taken, reported) =
                cost_per_key(&server, keys, || fill_keys(&server, family, 0..keys, 0..items));
            let figure = format!("{family} key of {items}: {taken} bytes, reported {reported}");
            println!("{figure}, and {servers_share} are the server's");
            assert!(items > 5 || taken <= small_key_limit, "{figure}");
            assert!((reported + servers_share - taken).abs() * 10 <= taken, "{figure}");
        }
    }
}

/// The limits are two thirds and a fifth of the 355 and 1,150 bytes that RedisBloom 8.8 takes.
#[test]
fn a_filter_for_each_user_takes_a_fraction_of_redisblooms_memory() {
    const USERS: u64 = 100_000;
    let server = quiet_server();
    for (family, limit) in [(Family::Bloom, 236), (Family::Cuckoo, 230)] {
        let create = || {
            let (mut pipeline, items) =
                (redis::pipe(), Vec::from_iter((0..2000_u16).flat_map(u16::to_le_bytes)));
            for (user, count) in items_per_user(USERS).enumerate() {
                let key = format!("key:{user}");
                pipeline
                    .cmd(&format!("{family}.BULKADD"))
                    .arg(key)
                    .arg("WIDTH")
                    .arg(2)
                    .arg(&items[..2 * count]);
            }
            pipeline.exec(&mut server.connect()).unwrap();
        };
        let (taken, _) = cost_per_key(&server, USERS, create);
        println!("{family}: {taken} bytes a user");
        // Older servers take more for each key themselves.
        let servers_extra =
            if version().at_least(8, 2) || version().is_valkey_at_least(8, 1) { 0 } else { 32 };
        assert!(taken <= limit + servers_extra, "{family}: {taken} bytes a user");
    }
}

#[test]
fn a_window_with_a_handful_of_items_takes_at_most_300_bytes() {
    const KEYS: u64 = 15_000;
    let server = quiet_server();
    for options in ["", "CAPACITY 1000"] {
        let create = || {
            let mut pipeline = redis::pipe();
            for key in 0..KEYS {
                pipeline.add_command(command(&format!(
                    "BF.INSERT key:{key} WINDOW 86400 {options} ITEMS a b c d e"
                )));
            }
            pipeline.exec(&mut server.connect()).unwrap();
        };
        let (taken, _) = cost_per_key(&server, KEYS, create);
        println!("a small window: {taken} bytes");
        assert!(taken <= 300, "{taken} bytes");
    }
}

#[test]
fn all_memory_comes_back_after_flushall() {
    let server = quiet_server();
    let churn = |flush| {
        let specimens = specimens::Specimens::create(&server);
        server.connect().check("DEBUG RELOAD", "OK");
        specimens.finish(&server);
        for family in Family::ALL {
            fill_keys(&server, family, family as u64 * 200..family as u64 * 200 + 200, 0..5);
        }
        let mut con = server.connect();
        con.check(flush, "OK");
        wait_until("the filters are freed", || con.info::<u64>("bf_bytes") == 0);
        wait_until("no filter is counted", || con.info::<u64>("bf_filters") == 0);
    };
    // The server allocates some things for good on first use.
    churn("FLUSHALL ASYNC");
    let start = used_memory(&server);
    for _ in 0..5 {
        churn("FLUSHALL ASYNC");
        churn("FLUSHALL SYNC");
    }
    wait_until("used_memory is back at its start", || used_memory(&server) <= start + 4096);
}

#[test]
fn a_large_filter_is_freed_in_the_background() {
    each_family(|client| {
        let freed: u64 = client.info("lazyfreed_objects");
        client.reserve("k", 10_000_000, "");
        client.check("UNLINK k", "1");
        wait_until("it is freed", || client.info::<u64>("lazyfreed_objects") > freed);
    });
}

#[test]
fn maxmemory_refuses_what_cannot_fit_but_a_full_cache_still_grows() {
    let server = quiet_server();
    for family in Family::ALL {
        let client = &mut Client::new(&server, family);
        client.script(
            "FLUSHALL SYNC
             CONFIG RESETSTAT
             CONFIG SET maxmemory 20mb
             CONFIG SET maxmemory-policy noeviction",
        );
        for key in 0..48 {
            client.script(&format!("SETRANGE cached:{key} 262000 x\nEXPIRE cached:{key} 5000"));
        }
        client.script(
            "XF.RESERVE k $RATE 8000000 => -left under maxmemory 20971520
             CONFIG SET maxmemory-policy volatile-lru
             XF.RESERVE k $RATE 1000000000 => -bytes, and maxmemory is 20971520
             DBSIZE => 48",
        );
        assert_eq!(client.info::<u64>("evicted_keys"), 0);

        client.reserve("k", 1000, "EXPANSION 5000");
        client.fill("k", 0..2000);
        client.assert_finds("k", 0..2000);
        assert_eq!(client.stat::<u64>("k", "layers"), 2);
        wait_until("the cache makes room", || client.info::<u64>("evicted_keys") > 0);
    }
}

#[test]
fn a_server_out_of_memory_refuses_adds_but_reads_and_frees() {
    let server = Server::start();
    for family in Family::ALL {
        let client = &mut Client::new(&server, family);
        client.fill("k", 0..5000);
        client.script(
            "XF.REBUILD k BEGIN
             BF.INSERT window WINDOW 600 CAPACITY 10000 ITEMS a
             CONFIG SET maxmemory 1
             XF.ADD k a => -OOM
             XF.EXISTS k item:0 => 1
             XF.REBUILD k ABORT => OK
             XF.REBUILD k BEGIN => -maxmemory
             XF.CLEAR k => OK
             BF.CLEAR window => OK
             CONFIG SET maxmemory 0
             DEL k => 1",
        );
    }
}

//! Memory and CPU time in proportion to what a filter holds.

use super::layouts::{Layout, Numbers};
use crate::support::Client;
use testkit::{Family, Server, Talk, command, skip, wait_until, wrapper};

const MB: u64 = 1 << 20;

/// The server's own CPU seconds for `work`, which other processes hardly change.
fn cpu_for(client: &mut Client, work: impl FnOnce(&mut Client)) -> f64 {
    let used = |it: &mut Client| it.info::<f64>("used_cpu_user") + it.info::<f64>("used_cpu_sys");
    let before = used(client);
    work(client);
    used(client) - before
}

/// Asserts that ten times the size takes far less than a hundred times the CPU.
#[track_caller]
fn assert_linear(mut cpu_at_scale: impl FnMut(u64) -> f64) {
    const RESOLUTION: f64 = 0.005;
    let (small, large) = (cpu_at_scale(1), cpu_at_scale(10));
    assert!(large < 40.0 * small.max(RESOLUTION), "{small} s, then {large} s");
}

/// Runs `words` with each number up to `count` for `KEY`, but for the multiples of `spared`.
fn for_keys(client: &mut Client, count: u64, spared: Option<u64>, words: &str) {
    let words = format!("'{}'", client.expand(words).replace(' ', "', '"));
    let step = spared.unwrap_or(count + 1);
    let call = words.replace("'KEY'", "key");
    let script =
        format!("for key = 1, {count} do if key % {step} ~= 0 then redis.call({call}) end end");
    command("EVAL").arg(script).arg(0).exec(&mut **client).expect("the script succeeds");
}

#[test]
fn empty_pages_stay_untouched_by_a_copy_and_a_restart() {
    if !wrapper().is_empty() {
        return skip("the wrapper's own memory would count as resident");
    }
    let mut server = Server::start();
    let layouts = [Layout::Bloom, Layout::Window, Layout::Tables];
    for layout in layouts {
        let (client, key) = (&mut layout.client(&server), &format!("{layout:?}"));
        layout.create(client, key, if layout == Layout::Window { 100_000_000 } else { 40_000_000 });
        client.script(&format!("XF.ADD {key} a\nCOPY {key} copy{key}"));
    }
    let assert_sparse = |server: &Server| {
        let mut con = server.connect();
        assert!(con.info::<u64>("used_memory") > 250 * MB);
        await_tick(&mut con);
        let resident: u64 = con.info("used_memory_rss");
        assert!(resident < 60 * MB, "{resident} bytes are resident");
    };
    assert_sparse(&server);
    server.restart();
    assert_sparse(&server);
    for layout in layouts {
        layout.client(&server).script(&format!("XF.EXISTS copy{layout:?} a => 1"));
    }
}

#[test]
fn compacting_many_imported_layers_takes_linear_time() {
    const BUCKETS: u64 = 512;
    let server = Server::start();
    let client = &mut Client::new(&server, Family::Cuckoo);
    assert_linear(|scale| {
        let (key, layers) = (&format!("k{scale}"), 150 * scale);
        // Full but for every 64th slot.
        let slots = (0..2 * BUCKETS).map(|slot| if slot % 64 == 0 { 0 } else { slot as u8 | 1 });
        let (layer, items) = (Vec::from_iter(slots), layers * 2 * BUCKETS / 64 * 63);
        let counts = [items, BUCKETS, 0, layers].map(u64::to_le_bytes);
        let header =
            [counts.as_flattened(), [2, 20, 1].map(u16::to_le_bytes).as_flattened()].concat();
        client.load(key, &[(1, header)]);
        for end in 1..=layers {
            client.load(key, &[(1 + end * 2 * BUCKETS, layer.clone())]);
        }
        let before = client.digest_of(key);
        let cpu = cpu_for(client, |client| client.check(&format!("CF.COMPACT {key}"), "OK"));
        assert_ne!(client.digest_of(key), before, "nothing was moved");
        cpu
    });
}

#[test]
fn dumping_many_repeated_items_takes_linear_time() {
    const REPEATS: u64 = 20;
    let server = Server::start();
    for layout in [Layout::Tables, Layout::Pages] {
        let client = &mut layout.client(&server);
        assert_linear(|scale| {
            let (items, mut chunks) = (10_000 * scale, Vec::new());
            client.script("FLUSHALL");
            layout.create(client, "k", items);
            (0..REPEATS).for_each(|_| client.add("k", 0..items));
            let cpu = cpu_for(client, |client| chunks = client.dump("k"));
            client.load("copy", &chunks);
            assert_eq!(client.digest_of("copy"), client.digest_of("k"));
            cpu
        });
    }
}

/// Each makes a tiny filter of another layout.
const TINY: [(Family, &str); 5] = [
    (Family::Bloom, "BF.MADD KEY a b"),
    (Family::Bloom, "BF.MADD KEY a b c d e f g h"),
    (Family::Bloom, "BF.INSERT KEY WINDOW 3600 ITEMS a b"),
    (Family::Cuckoo, "CF.INSERT KEY ITEMS a a b"),
    (Family::Cuckoo, "CF.INSERT KEY CAPACITY 64 ITEMS a b"),
];

#[test]
fn memory_usage_of_tiny_filters_is_what_they_take() {
    const KEYS: u64 = 8000;
    let server = Server::start();
    let mut con = server.connect();
    // What a key costs beyond the server's own report differs between releases.
    let mut taken_and_reported = |family, line| {
        let client = &mut Client::new(&server, family);
        for_keys(client, 1, None, line);
        con.check("FLUSHALL SYNC", "OK");
        let before: f64 = con.info("used_memory");
        for_keys(client, KEYS, None, line);
        let taken = (con.info::<f64>("used_memory") - before) / KEYS as f64;
        let reported: f64 = con.ask("MEMORY USAGE 5000");
        con.check("FLUSHALL SYNC", "OK");
        (taken, reported)
    };
    let (taken, reported) = taken_and_reported(Family::Bloom, "SET KEY text");
    let unreported = taken - reported;
    let with_repeat = (Family::Cuckoo, "CF.INSERT KEY CAPACITY 64 ITEMS a a b");
    for (family, line) in TINY.into_iter().chain([with_repeat]) {
        let (taken, reported) = taken_and_reported(family, line);
        let gap = (taken - reported - unreported).abs();
        assert!(gap <= (taken / 10.0).max(24.0), "`{line}` takes {taken}, and reports {reported}");
    }
}

#[test]
fn active_defrag_packs_tiny_filters() {
    const KEYS: u64 = 40_000;
    let server = Server::builder()
        .args("--hz 100 --active-defrag-ignore-bytes 1 --active-defrag-threshold-lower 1")
        .args("--active-defrag-cycle-min 50 --active-defrag-cycle-max 75")
        .start();
    for (family, line) in TINY {
        let client = &mut Client::new(&server, family);
        client.script("FLUSHALL SYNC");
        let wasted = |client: &mut Client| client.info::<i64>("allocator_frag_bytes");
        for_keys(client, KEYS, None, line);
        let bytes = client.ask::<i64>("MEMORY USAGE 10") * KEYS as i64;
        for_keys(client, KEYS, Some(10), "DEL KEY");
        await_tick(&mut **client);
        let before = wasted(client);
        if client.run("CONFIG SET activedefrag yes") != "OK" {
            return skip("the server cannot defragment");
        }
        wait_until(&format!("`{line}` is packed"), || wasted(client) < before - bytes * 6 / 10);
        client.script("CONFIG SET activedefrag no\nXF.MEXISTS 10 a b => [1, 1]");
    }
}

/// The allocator's figures in `INFO` are those of the last tick, at most a tenth of a second ago.
fn await_tick(con: &mut impl Talk) {
    for _ in 0..3 {
        con.check("BLPOP nothing 0.05", "nil");
    }
}

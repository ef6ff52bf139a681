//! Filters above 512 MB, the largest Redis string, move without a second copy in memory.

use std::collections::HashMap;
use std::fs;

use redis::Connection;

use testkit::{Backend, Family, Server, Talk, backend, command, render};

const KEY: &str = "large";
/// Enough to touch every page, so that the whole filter is resident.
const ITEMS: u64 = 2_000_000;
const MAX_PEAK_RATIO: f64 = 1.2;

/// The kernel's high-water mark, which unlike the server's own misses no short peak.
fn peak_resident_bytes(con: &mut Connection) -> f64 {
    let path = format!("/proc/{}/status", con.info::<u32>("process_id"));
    let status = fs::read_to_string(path).expect("the server is a Linux process");
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).expect("a peak");
    1024.0 * line.trim_end_matches("kB").trim().parse::<f64>().expect("a number")
}

fn copy_in_chunks(family: Family, source: &mut Connection, target: &mut Connection) {
    let mut cursor = 0;
    loop {
        let (next, chunk): (i64, Option<Vec<u8>>) =
            source.ask(&format!("{family}.SCANDUMP {KEY} {cursor}"));
        if next == 0 {
            return;
        }
        let reply = target.send(command(&format!("{family}.LOADCHUNK {KEY} {next}")).arg(chunk));
        assert_eq!(render(&reply), "OK");
        cursor = next;
    }
}

fn moves_within_its_own_size(family: Family, capacity: u64) {
    assert_eq!(backend(), Backend::Local, "run this with `make test-large`");
    let mut primary = Server::start();
    let mut con = primary.connect();
    con.check(&family.reserve(KEY, capacity), "OK");
    con.add_all(family, KEY, 0..ITEMS);
    // MEMORY USAGE would flatter the ratio, since it counts the allocator's untouched padding.
    let size = con.ask::<HashMap<String, f64>>(&format!("{family}.INFO {KEY}"))["Size"];
    assert!(size > f64::from(512 << 20), "the filter has only {size} bytes");

    let verify = |step: &str, server: &Server| {
        let mut con = server.connect();
        let peak = peak_resident_bytes(&mut con) + con.info::<f64>("rdb_last_cow_size");
        println!("{family}, {:.0} MB, {step}: peak {:.3}x", size / 1e6, peak / size);
        assert!(peak <= MAX_PEAK_RATIO * size, "{step} took {peak} bytes");
        con.assert_holds(family, KEY, 0..ITEMS);
    };

    con.check("SAVE", "OK");
    verify("save", &primary);
    primary.kill();
    primary.resume();
    verify("load", &primary);

    verify("full resync, replica", &primary.replica());
    verify("full resync, primary", &primary);

    let copy = Server::start();
    copy_in_chunks(family, &mut primary.connect(), &mut copy.connect());
    verify("LOADCHUNK", &copy);
    verify("SCANDUMP", &primary);
}

#[test]
#[ignore = "needs 2 GB of memory; run `make test-large`"]
fn bloom() {
    moves_within_its_own_size(Family::Bloom, 450_000_000);
}

#[test]
#[ignore = "needs 2 GB of memory; run `make test-large`"]
fn cuckoo() {
    moves_within_its_own_size(Family::Cuckoo, 360_000_000);
}

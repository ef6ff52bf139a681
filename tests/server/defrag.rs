//! Active defragmentation moves every kind of filter, and loses nothing.

use redis::Connection;

use testkit::{Family, Server, Talk, command, skip, wait_until};

const KEYS: u64 = 6000;

fn eager_server() -> Server {
    Server::builder()
        .args("--hz 100 --active-defrag-ignore-bytes 1 --active-defrag-threshold-lower 1")
        .args("--active-defrag-cycle-min 50 --active-defrag-cycle-max 75")
        .start()
}

/// jemalloc empties only pages that are emptier than the average, so the holes must be uneven.
fn is_kept(key: &u64) -> bool {
    key.is_multiple_of(if *key < KEYS / 2 { 2 } else { 8 })
}

/// Runs the line for each key, and deletes most of them again.
fn create_with_holes(con: &mut Connection, prefix: &str, line: impl Fn(u64) -> String) {
    let mut work = redis::pipe();
    for key in 0..KEYS {
        work.add_command(command(&line(key)));
    }
    let holes = (0..KEYS).filter(|key| !is_kept(key)).map(|key| format!("{prefix}:{key}"));
    work.del(Vec::from_iter(holes)).exec(con).unwrap();
}

#[test]
fn filters_move_under_load() {
    let server = eager_server();
    let con = &mut server.connect();
    for family in Family::ALL {
        let line = |key| format!("{family}.INSERT {family}:{key} ITEMS a b c d e");
        create_with_holes(con, &family.to_string(), line);
    }
    if con.run("CONFIG SET activedefrag yes") != "OK" {
        return skip("the server cannot defragment");
    }

    let mut added = 0;
    wait_until("many allocations have moved", || {
        for family in Family::ALL {
            con.add_all(family, &format!("{family}:0"), added..added + 200);
        }
        added += 200;
        con.info::<u64>("active_defrag_hits") > KEYS / 2
    });
    for family in Family::ALL {
        con.assert_holds(family, &format!("{family}:0"), 0..added);
        for key in (0..KEYS).filter(is_kept) {
            con.check(&format!("{family}.MEXISTS {family}:{key} a b c d e"), "[1, 1, 1, 1, 1]");
        }
    }
}

#[test]
fn ranges_move() {
    let server = eager_server();
    let con = &mut server.connect();
    create_with_holes(con, "range", |key| {
        // The bits are one small allocation, or two.
        let high = if key % 16 < 8 { 5999 } else { 33_999 };
        format!("BF.INSERT range:{key} RANGE 0 {high} ITEMS {key} 5999 a")
    });
    let digest = con.digest();
    if con.run("CONFIG SET activedefrag yes") != "OK" {
        return skip("the server cannot defragment");
    }
    wait_until("many allocations have moved", || con.info::<u64>("active_defrag_hits") > KEYS / 4);
    assert_eq!(con.digest(), digest);
    con.check("BF.MEXISTS range:8 8 9 5999 a", "[1, 0, 1, 1]");
}

//! The vector kernels and the portable one set and read the same bits.

use std::ops::Range;

use redis::{Connection, Value};

use testkit::{Family, Server, Talk, skip};

const ITEMS: u64 = 5000;
/// The rate decides how many bits an item sets, and so which lanes of a kernel take part.
const RATES: [&str; 4] = ["0.2", "0.01", "0.0001", "0.0000001"];

fn filters() -> impl Iterator<Item = (Family, &'static str, String)> {
    let of_family = |family| RATES.map(|rate| (family, rate, format!("{family}:{rate}")));
    Family::ALL.into_iter().flat_map(of_family)
}

fn fill(con: &mut Connection) {
    for (family, rate, key) in filters() {
        con.ask::<()>(&format!("{family}.INSERT {key} CAPACITY 1000 ERROR {rate} SEED 7 ITEMS a"));
        con.add_all(family, &key, 0..ITEMS);
    }
}

fn answers(con: &mut Connection, numbers: Range<u64>) -> Vec<Value> {
    filters().map(|(family, _, key)| con.send(&family.look_up(&key, numbers.clone()))).collect()
}

#[test]
fn the_portable_kernel_reads_and_reproduces_an_rdb_from_a_vector_kernel() {
    let mut server = Server::start();
    let mut con = server.connect();
    if con.info::<String>("bf_kernel") == "portable" {
        return skip("this processor has no vector kernel");
    }
    fill(&mut con);
    let digest = con.digest();
    let strangers = answers(&mut con, ITEMS..2 * ITEMS);

    server.restart_with(|settings| settings.module_args("bf-portable yes"));
    let mut con = server.connect();
    assert_eq!(con.info::<String>("bf_kernel"), "portable");
    for (family, _, key) in filters() {
        con.assert_holds(family, &key, 0..ITEMS);
    }
    assert!(answers(&mut con, ITEMS..2 * ITEMS) == strangers, "the false positives differ");

    con.check("FLUSHALL", "OK");
    fill(&mut con);
    assert_eq!(con.digest(), digest);
}

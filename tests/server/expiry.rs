//! `EX`, which expires a key, and `WINDOW`, which expires items.

use crate::support::{Client, assert_replica_and_replay_agree, each_family, with_client};
use testkit::Family::{self, Bloom};
use testkit::{Server, Talk, version, wait_until};

/// Long enough that the time which a test takes does not matter.
const WINDOW_MS: u64 = 4_000_000;
const WINDOW: &str = "WINDOW 4000";

#[test]
fn ex_applies_only_when_it_creates_the_key() {
    each_family(|client| {
        client.script(
            "XF.RESERVE reserved $RATE 100 EX 5000
             XF.INSERT inserted EX 5000 ITEMS a
             XF.INSERT inserted EX 9000 ITEMS b
             XF.ADD lasting a
             XF.INSERT lasting EX 5000 ITEMS b",
        );
        client.check("TTL lasting", "-1");
        client.fill("reserved", 0..1000);
        for key in ["reserved", "inserted"] {
            assert!((4000..=5000).contains(&client.ask::<i64>(&format!("TTL {key}"))));
        }
    });
}

#[test]
fn an_expired_filter_is_gone() {
    each_family(|client| {
        let soon = client.now() + 20;
        client.script(&format!("XF.INSERT k PXAT {soon} ITEMS a => [1]"));
        let exists = client.expand("XF.EXISTS k a");
        wait_until("the key expires", || client.run(&exists) == "0");
        client.script("XF.INFO k => -not found");
    });
}

#[test]
fn bad_times_are_refused() {
    with_client(Bloom, |client| {
        client.script_changes_nothing(
            "BF.RESERVE k 0.01 100 EX 0 => -EX must be
             CF.RESERVE k 100 EX -5 => -EX must be
             CF.INSERT k EX 9223372036854775807 ITEMS a => -EX must be
             BF.INSERT k PXAT soon ITEMS a => -PXAT must be
             BF.INSERT k WINDOW 0 ITEMS a => -WINDOW must be
             BF.INSERT k WINDOW 60 NONSCALING ITEMS a => -must be able to grow
             BF.INSERT k WINDOW 60 AT soon ITEMS a => -AT must be
             BF.BULKADD k AT -1 LINES a => -AT must be",
        );
    });
}

#[test]
fn replicas_and_replay_get_the_primarys_deadlines_and_window_times() {
    let mut primary = Server::builder().args("--appendonly yes").start();
    let replica = primary.replica();
    let client = &mut Client::new(&primary, Bloom);
    let brief = client.now() + 200;
    // The replica applies all of this late, and the replay later still.
    replica.connect().send_packed_command(b"DEBUG SLEEP 0.3\r\n").unwrap();
    client.script(&format!(
        "BF.RESERVE BF 0.01 100 EX 5000
         CF.INSERT CF EX 5000 ITEMS a
         BF.INSERT brief PXAT {brief} ITEMS a
         BF.INSERT brief PXAT {brief} ITEMS b
         BF.INSERT window WINDOW 1 ITEMS a
         BF.MADD window b c
         BF.BULKADD window LINES d"
    ));
    wait_until("the brief key expires", || client.run("EXISTS brief") == "0");
    let expected = deadlines(&primary);
    assert_replica_and_replay_agree(&mut primary, &replica, |same| same);
    for server in [&replica, &primary] {
        // Redis 6.2 can only set and tell a time to live, which moves a little on the way.
        let slack = if version().at_least(7, 0) { 0 } else { 100 };
        for (deadline, expected) in deadlines(server).into_iter().zip(expected) {
            assert!(deadline.abs_diff(expected) <= slack, "{deadline}, not {expected}");
        }
    }
}

fn deadlines(server: &Server) -> [u64; 2] {
    let mut con = server.connect();
    Family::ALL.map(|key| {
        if version().at_least(7, 0) {
            return con.ask(&format!("PEXPIRETIME {key}"));
        }
        let mut both = redis::pipe();
        both.atomic().cmd("TIME").pttl(key.to_string());
        let ((seconds, micros), ttl): ((u64, u64), u64) = both.query(&mut con).unwrap();
        seconds * 1000 + micros / 1000 + ttl
    })
}

#[test]
fn an_item_lasts_one_window_and_at_most_a_quarter_more() {
    with_client(Bloom, |client| {
        let now = client.now();
        let ages = [(0, 1), (500, 1), (990, 1), (1251, 0), (2000, 0), (100_000, 0)];
        for (thousandths, found) in ages {
            let at = now - WINDOW_MS * thousandths / 1000;
            client.script(&format!("BF.INSERT {thousandths} {WINDOW} AT {at} ITEMS a => [1]"));
            client.script_changes_nothing(&format!(
                "BF.EXISTS {thousandths} a => {found}
                 BF.BULKEXISTS {thousandths} LINES a => {found}
                 BF.CARD {thousandths} => {found}
                 BF.STATS {thousandths}"
            ));
        }
    });
}

#[test]
fn adding_a_known_item_renews_it() {
    with_client(Bloom, |client| {
        let now = client.now();
        let (first, second) = (now - WINDOW_MS * 3 / 2, now - WINDOW_MS * 3 / 4);
        client.script(&format!(
            "BF.INSERT k {WINDOW} SEED 1 AT {first} ITEMS renewed bulk forgotten => [1, 1, 1]
             BF.INSERT k AT {second} ITEMS renewed => [0]
             BF.BULKADD k AT {second} LINES bulk => 0
             BF.MEXISTS k renewed bulk forgotten => [1, 1, 0]
             BF.CARD k => 2
             BF.ADD k forgotten => 1"
        ));
    });
}

#[test]
fn a_time_in_the_future_expires_nothing() {
    with_client(Bloom, |client| {
        let later = client.now() + 2 * WINDOW_MS;
        client.script(&format!(
            "BF.INSERT k {WINDOW} ITEMS a
             BF.INSERT k AT {later} ITEMS b
             BF.BULKADD k AT {later} LINES c
             BF.MEXISTS k a b c => [1, 1, 1]"
        ));
    });
}

#[test]
fn a_window_reuses_its_expired_memory_on_a_nearly_full_server() {
    let server = Server::start();
    let client = &mut Client::new(&server, Bloom);
    let long_ago = client.now() - 2 * WINDOW_MS;
    client.script(&format!("BF.INSERT k {WINDOW} CAPACITY 20000000 AT {long_ago} ITEMS a"));
    let room = client.info::<u64>("used_memory") + 2_000_000;
    client.script(&format!("CONFIG SET maxmemory {room} \n BF.ADD k b => 1"));
}

#[test]
fn a_window_follows_the_clock_without_any_write() {
    with_client(Bloom, |client| {
        let start = client.now();
        client.script("BF.INSERT k WINDOW 1 ITEMS a => [1]");
        wait_until("the item is forgotten", || client.run("BF.EXISTS k a") == "0");
        assert!(client.now() >= start + 1000, "the item was forgotten early");
    });
}

#[test]
fn a_burst_is_kept_whole_and_its_memory_goes_with_it() {
    with_client(Bloom, |client| {
        client.reserve("k", 100, WINDOW);
        let long_ago = client.now() - 2 * WINDOW_MS;
        client.run_on_items(&format!("BF.INSERT k AT {long_ago} ITEMS"), 0..20_000);
        let during_burst: u64 = client.stat("k", "bytes");
        client.check("BF.ADD k a", "1");
        assert!(client.stat::<u64>("k", "bytes") * 20 < during_burst);

        client.fill("k", 0..20_000);
        client.assert_finds("k", 0..20_000);
        assert!(client.count_found("k", 20_000..40_000) <= 200);
    });
}

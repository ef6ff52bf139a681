//! Replicating from a real RedisBloom primary, and taking over from it.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::fixture;
use super::manifest::Manifest;
use super::transfer::assert_same_payloads;
use testkit::{Family, Server, Talk, item, peer};

fn assert_in_step(primary: &Server, replica: &Server) {
    primary.sync(replica);
    assert_same_payloads(&mut primary.connect(), &mut replica.connect());
}

#[test]
fn a_promoted_replica_has_the_old_filters_and_those_created_in_the_stream() {
    let Some(peer) = peer() else { return };
    let primary = peer.file("dump.rdb", fixture("dump.rdb")).start();
    let replica = primary.replica();
    let (old, new) = (&mut primary.connect(), &mut replica.connect());
    for family in Family::ALL {
        old.check(&family.reserve(&format!("{family}:reserved"), 500), "OK");
        old.add_all(family, &format!("{family}:reserved"), 0..3000);
        old.add_all(family, &format!("{family}:implicit"), 0..3000);
    }
    assert_in_step(&primary, &replica);

    new.check("REPLICAOF NO ONE", "OK");
    Manifest::current().assert_answers(new);
    for family in Family::ALL {
        let key = &format!("{family}:implicit");
        old.add_all(family, key, 3000..6000);
        new.add_all(family, key, 3000..6000);
        new.assert_holds(family, key, 0..6000);
    }
    assert_same_payloads(old, new);
}

#[test]
fn a_replica_with_its_primarys_settings_creates_the_same_filters() {
    let Some(peer) = peer() else { return };
    let settings = "--bf-error-rate 0.002 --bf-initial-size 50 --bf-expansion-factor 3 \
        --cf-initial-size 256 --cf-bucket-size 4 --cf-max-iterations 7 --cf-expansion-factor 2";
    let primary = peer.args(settings).start();
    let replica = primary.replica_with(Server::builder().args(settings));
    for family in Family::ALL {
        primary.connect().add_all(family, &family.to_string(), 0..2000);
    }
    assert_in_step(&primary, &replica);
}

/// Asserts that RedisBloom accepts these lines, and that its replica makes the same of them.
fn assert_followed(lines: &[&str]) {
    let Some(peer) = peer() else { return };
    let primary = peer.start();
    let replica = primary.replica();
    for line in lines {
        primary.connect().ask::<()>(line);
    }
    assert_in_step(&primary, &replica);
}

#[test]
fn insert_options_in_the_stream_go_by_their_first_letters() {
    assert_followed(&[
        "BF.INSERT odd Cheese 50 Eggs 3 I x",
        "BF.INSERT fixed Eggs 0 Nope I x",
        "BF.INSERT abbreviated CAP 50 ERR 0.001 EXP 3 ITEM x",
        "BF.INSERT abbreviated NOC ITEMS y",
        "BF.INSERT last-wins CAPACITY 50 CAPACITY 70 ITEMS x",
        "CF.INSERT cuckoo Cheese 50 I x",
        "CF.INSERT cuckoo NONSCALING ITEMS y",
    ]);
}

#[test]
fn ex_in_a_streamed_insert_is_an_expansion() {
    assert_followed(&["BF.INSERT key EX 4 ITEMS x"]);
}

#[test]
fn unknown_words_in_a_streamed_reserve_are_ignored() {
    assert_followed(&[
        "BF.RESERVE words 0.01 100 some odd words",
        "BF.RESERVE bare-expansion 0.01 100 4",
        "CF.RESERVE pairs 100 odd pair BUCKETSIZE 4",
    ]);
}

#[test]
fn our_own_options_in_a_streamed_reserve_are_ignored_as_redisbloom_ignored_them() {
    assert_followed(&[
        "BF.RESERVE ttl 0.01 100 EX 100",
        "CF.RESERVE rate 100 ERROR 0.001",
        "CF.RESERVE no-rate 100 ERROR 5",
    ]);
}

#[test]
fn the_first_of_repeated_options_wins_in_a_streamed_reserve() {
    assert_followed(&["CF.RESERVE key 100 BUCKETSIZE 4 BUCKETSIZE 8"]);
}

#[test]
fn a_key_named_like_an_option_is_that_option_in_a_streamed_reserve() {
    assert_followed(&["CF.RESERVE maxiterations 100"]);
}

#[test]
fn streamed_values_are_rounded_as_redisbloom_rounds_them() {
    assert_followed(&[
        "BF.RESERVE high-rate 0.9 100",
        "BF.INSERT high-rate-insert ERROR 0.5 ITEMS x",
        "BF.RESERVE fixed 0.01 100 EXPANSION 0",
        "CF.RESERVE rounded 100 EXPANSION 3",
        "CF.RESERVE smallest 2 BUCKETSIZE 1",
    ]);
}

/// RedisBloom also stores an expansion for these that nothing reads, so only the answers compare.
#[test]
fn a_streamed_non_scaling_filter_answers_alike() {
    let Some(peer) = peer() else { return };
    let primary = peer.start();
    let replica = primary.replica();
    let (old, new) = (&mut primary.connect(), &mut replica.connect());
    old.check("BF.RESERVE plain 0.1 10 NONSCALING", "OK");
    old.check("BF.RESERVE nonscaling 0.1 10", "OK");
    old.check("BF.INSERT overridden ERROR 0.1 CAPACITY 10 EXPANSION 3 NONSCALING ITEMS x", "[1]");
    for key in ["plain", "nonscaling", "overridden"] {
        old.add_all(Family::Bloom, key, 0..9);
        primary.sync(&replica);
        new.check(&format!("BF.INFO {key} EXPANSION"), "[nil]");
        let probes = Family::Bloom.look_up(key, 0..1000);
        assert_eq!(new.send(&probes), old.send(&probes));
    }
}

#[test]
fn random_writes_leave_the_same_bytes_on_both_sides() {
    let Some(peer) = peer() else { return };
    let primary = peer.start();
    // RedisBloom passes on adds that it refused, and any replica logs its own refusal of them.
    let replica = primary.replica_with(Server::builder().allow_critical());
    let con = &mut primary.connect();
    let shapes = ["64", "64 EXPANSION 2", "99 BUCKETSIZE 3 MAXITERATIONS 2", "256 EXPANSION 0"];
    for (key, shape) in shapes.iter().enumerate() {
        con.check(&format!("CF.RESERVE cf{key} {shape}"), "OK");
        con.check(&format!("BF.RESERVE bf{key} 0.01 50 EXPANSION {key}"), "OK");
    }

    let mut random = StdRng::seed_from_u64(1);
    // Alternating phases make the filters grow and then compact.
    for delete_share in [0.1, 0.9, 0.2, 0.8, 0.5] {
        for _ in 0..2000 {
            let key = random.random_range(0..shapes.len());
            let [a, b] = [(); 2].map(|()| item(random.random_range(0..300)));
            // Full filters refuse some of these, which must not set the two sides apart either.
            con.run(&match random.random_range(0..100) {
                0 => format!("CF.COMPACT cf{key}"),
                1..15 => format!("BF.MADD bf{key} {a} {b}"),
                _ if random.random_bool(delete_share) => format!("CF.DEL cf{key} {a}"),
                15..40 => format!("CF.ADD cf{key} {a}"),
                40..60 => format!("CF.ADDNX cf{key} {a}"),
                60..80 => format!("CF.INSERT cf{key} ITEMS {a} {b}"),
                _ => format!("CF.INSERTNX cf{key} ITEMS {a} {b}"),
            });
        }
        assert_in_step(&primary, &replica);
    }
}

//! What published clients and the other two modules expect.

use crate::support::{Client, each_family, with_client};
use testkit::Family::{self, Bloom};
use testkit::{Builder, Server, Talk, command, item, module_path, peer, peer_path, version};

#[test]
fn every_new_filter_has_the_type_name_that_libraries_check() {
    each_family(|client| {
        let name = if client.family == Bloom { "MBbloom--" } else { "MBbloomCF" };
        client.script("XF.ADD bare a \n XF.RESERVE reserved $RATE 1000 \n XF.REBUILD built BEGIN \n COPY bare copy");
        for key in ["bare", "reserved", "built", "copy"] {
            client.check(&format!("TYPE {key}"), name);
        }
        let (_, found): (u64, Vec<String>) = client.ask(&format!("SCAN 0 COUNT 1000 TYPE {name}"));
        assert_eq!(found.len(), 4);
    });
}

#[test]
fn the_spellings_of_published_clients_make_a_fixed_filter() {
    with_client(Bloom, |client| {
        client.script("BF.RESERVE a 0.01 100 2 NONSCALING \n BF.INSERT b NOSCALING ITEMS x \n BF.RESERVE c 0.01 100 NOSCALING");
        ["a", "b", "c"]
            .into_iter()
            .for_each(|key| client.check(&format!("BF.INFO {key} EXPANSION"), "[nil]"));
    });
}

const RAW_SEED: &[u8; 32] = b"\x00\xff any thirty-two bytes\r\n at all";

#[test]
fn valkey_blooms_forms_of_insert_work() {
    with_client(Bloom, |client| {
        client.script(
            "BF.INSERT created CAPACITY 1000 TIGHTENING 0.5 VALIDATESCALETO 50000000 => []
             BF.INFO created CAPACITY => [1000]",
        );
        client.script_changes_nothing(
            "BF.INSERT created NOCREATE => []
             BF.INSERT k NOCREATE => -not found
             BF.INSERT k TIGHTENING 1 => -TIGHTENING must be
             BF.INSERT k NONSCALING VALIDATESCALETO 100 => -NONSCALING and VALIDATESCALETO
             BF.INSERT k VALIDATESCALETO 999999999999999999 ITEMS a => -exceed memory limit",
        );
        for key in ["one", "two"] {
            assert_eq!(client.run_on_data(&format!("BF.INSERT {key} SEED"), RAW_SEED), "[]");
        }
        assert_eq!(client.digest_of("one"), client.digest_of("two"));
    });
}

/// An AOF is read as a primary's stream is. valkey-bloom passes on a whole `MADD` if it took any item.
#[test]
fn valkey_blooms_stream_loses_no_item() {
    let mut log = Vec::new();
    for (key, growth) in
        [("fixed", "NONSCALING"), ("usual", "EXPANSION 2"), ("steep", "EXPANSION 4294967295")]
    {
        let mut creation =
            command(&format!("BF.INSERT {key} CAPACITY 100 ERROR 0.01 TIGHTENING 0.5 SEED"));
        creation.arg(RAW_SEED).arg(Vec::from_iter(growth.split(' ')));
        if key != "usual" {
            creation.arg("ITEMS").arg(item(0));
        }
        log.extend(creation.get_packed_command());
        let first = u64::from(key != "usual");
        log.extend(
            command(&format!("BF.MADD {key}"))
                .arg(Vec::from_iter((first..103).map(item)))
                .get_packed_command(),
        );
    }
    let server = Server::builder().file("appendonly.aof", log).args("--appendonly yes").start();
    for key in ["fixed", "usual", "steep"] {
        server.connect().assert_holds(Bloom, key, 0..103);
    }
}

/// Ours in the beside mode, with RedisBloom if that is at hand.
fn beside(other_loads_first: bool) -> Builder {
    let builder = Server::builder().args("--appendonly yes");
    let settings = "bf-beside yes ibf-error-rate 0.125";
    let Some(other) = peer_path() else { return builder.module_args(settings) };
    let ours = format!("--loadmodule {} {settings}", module_path().display());
    let theirs = "--loadmodule ./other.so";
    let order =
        if other_loads_first { format!("{theirs} {ours}") } else { format!("{ours} {theirs}") };
    builder.file("other.so", std::fs::read(other).unwrap()).without_own_load().args(&order)
}

#[test]
fn beside_another_module_everything_works_under_names_of_its_own() {
    let mut primary = beside(true).start();
    let replica = primary.replica_with(beside(false));
    for (family, own_type) in Family::ALL.into_iter().zip(["ironbloom", "ironbl-CF"]) {
        let client = &mut Client::new(&primary, family);
        client.script(&match peer_path() {
            Some(_) => format!(
                "XF.ADD theirs:{family} a => 1
                 IXF.EXISTS theirs:{family} a => -WRONGTYPE"
            ),
            None => "XF.ADD theirs a => -unknown command".into(),
        });
        client.script(&format!(
            "IXF.INSERT {family} SEED 1 ITEMS a => [1]
             TYPE {family} => {own_type}
             IXF.REBUILD {family} BEGIN SEED 1 TOKEN 1 LAG 3600000
             IXF.REBUILD {family} BULKADD 1 LINES a
             IXF.REBUILD {family} COMMIT 1
             IXF.GUARD {family} a z => [1, 0]"
        ));
    }
    let con = &mut primary.connect();
    con.check("IBF.INFO BF ERROR", "[0.125]");
    con.check("IBF.INSERT window WINDOW 600 ITEMS a", "[1]");
    assert_eq!(con.info::<u64>("ibf_guards_on"), 2);
    if version().at_least(7, 0) {
        let name = if version().at_least(8, 0) { "icf-bucket-size" } else { "ibf.icf-bucket-size" };
        con.check(&format!("CONFIG GET {name}"), &format!("[{name}, auto]"));
    }
    con.check("CONFIG SET aof-use-rdb-preamble no", "OK");
    con.rewrite_aof();
    con.check("IBF.REBUILD BF FRESH 0 0", "OK");
    primary.sync(&replica);
    replica.connect().check("IBF.GUARD BF a z", "[1, 0]");
    replica.connect().check("REPLICAOF NO ONE", "OK");
    replica.connect().check("ICF.GUARD CF a z", "[1, 1]");

    primary.restart();
    let con = &mut primary.connect();
    assert!(con.run("IBF.STATS BF").contains("guard_reason, restart"));
    con.check("IBF.MEXISTS window a z", "[1, 0]");
    if peer_path().is_some() {
        con.check("CF.EXISTS theirs:CF a", "1");
    }
}

#[test]
fn data_from_beside_opens_in_the_usual_mode_and_chunks_go_both_ways() {
    let mut server = Server::builder().module_args("bf-beside yes").start();
    server.connect().check("IBF.ADD k a", "1");
    server.restart_with(|settings| settings.module_args(""));
    let chunks = Client::new(&server, Bloom).dump("k");
    server.connect().check("FLUSHALL", "OK");
    server.restart_with(|settings| settings.module_args("bf-beside yes"));
    let client = &mut Client::new(&server, Bloom);
    for (cursor, data) in chunks {
        assert_eq!(client.run_on_data(&format!("IBF.LOADCHUNK k {cursor}"), data), "OK");
    }
    client.check("IBF.EXISTS k a", "1");
}

#[test]
fn a_clash_in_either_order_leaves_a_line_that_names_the_cure() {
    let other = std::fs::read(peer_path().unwrap_or_else(module_path)).unwrap();
    let ours = format!("--loadmodule {}", module_path().display());
    for order in
        [format!("--loadmodule ./other.so {ours}"), format!("{ours} --loadmodule ./other.so")]
    {
        let log = Server::builder()
            .file("other.so", other.clone())
            .without_own_load()
            .args(&order)
            .start_failure();
        assert!(log.contains("load argument 'bf-beside yes'"), "{log}");
    }
}

#[test]
fn redisblooms_other_types_stay_usable_beside_it() {
    let Some(_) = peer() else { return };
    let mut server = beside(false).start();
    server.connect().check("TOPK.RESERVE top 3", "OK");
    server.connect().check("IBF.ADD k a", "1");
    server.restart();
    server.connect().check("TYPE top", "TopK-TYPE");
}

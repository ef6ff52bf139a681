//! Everything that RedisBloom writes loads, and answers as it did there.

use super::manifest::Manifest;
use super::transfer::{dump, fixture_chunks, load, restore, scan};
use super::{fixture, with_fixture_rdb};
use testkit::{Server, Talk};

fn assert_loaded(server: &Server, manifest: &Manifest) {
    let con = &mut server.connect();
    manifest.assert_answers(con);
    manifest.assert_expiries_and_plain_keys(con);
}

#[test]
fn an_rdb_answers_exactly_as_before() {
    assert_loaded(&with_fixture_rdb().start(), &Manifest::current());
}

#[test]
fn an_aof_answers_exactly_as_before_and_survives_a_rewrite() {
    let mut server = Server::builder()
        .args("--appendonly yes --aof-use-rdb-preamble no")
        .file("appendonly.aof", fixture("appendonly.aof"))
        .start();
    assert_loaded(&server, &Manifest::after_aof());

    let digest = server.connect().digest();
    server.connect().rewrite_aof();
    server.restart();
    assert_eq!(server.connect().digest(), digest);
}

#[test]
fn chunks_answer_exactly_as_before_and_are_dumped_again_unchanged() {
    let server = Server::start();
    let con = &mut server.connect();
    let chunks = fixture_chunks();
    let manifest = Manifest::current().only(|key| chunks.get(key).is_some_and(|c| !c.is_empty()));
    for (key, state) in manifest.states() {
        load(con, state.family, key, &chunks[key]);
        assert!(scan(con, state.family, key) == chunks[key], "the chunks of {key} differ");
    }
    manifest.assert_answers(con);
}

#[test]
fn restored_filters_answer_exactly_as_before() {
    let server = with_fixture_rdb().start();
    let con = &mut server.connect();
    let manifest = Manifest::current();
    for (key, _) in manifest.states() {
        let payload = dump(con, key);
        assert_eq!(restore(con, key, &payload), "OK", "{key}");
    }
    manifest.assert_answers(con);
}

#[test]
fn bloom_filters_in_old_encodings_answer_as_before_and_go_on_growing() {
    for folder in ["encoding-1", "encoding-3"] {
        let rdb = fixture(format!("{folder}/dump.rdb"));
        let server = Server::builder().file("dump.rdb", rdb).start();
        let manifest = Manifest::of(folder);
        assert_loaded(&server, &manifest);

        let con = &mut server.connect();
        for (key, state) in manifest.states() {
            con.add_all(state.family, key, 0..5000);
            con.check("DEBUG RELOAD", "OK");
            con.assert_holds(state.family, key, 0..5000);
            state.assert_members(con, key);
        }
    }
}

/// An RDB with one empty cuckoo filter of two buckets, laid out as before RedisBloom 2.2.
fn rdb_with_old_cuckoo_filter(encoding: u64) -> Vec<u8> {
    /// `MBbloomCF`, at six bits a character.
    const TYPE_NAME: [u64; 9] = [12, 1, 27, 37, 40, 40, 38, 2, 5];
    let type_id = TYPE_NAME.iter().fold(0, |id, letter| id << 6 | letter) << 10 | encoding;
    let module_key = b"\x07\x03old\x81";
    let layers_buckets_items = b"\x02\x01\x02\x02\x02\x00";
    let slots = b"\x05\x04\0\0\0\0";
    let end_without_checksum = b"\0\xff\0\0\0\0\0\0\0\0";
    let parts: [&[u8]; 6] = [
        b"REDIS0009",
        module_key,
        &type_id.to_be_bytes(),
        layers_buckets_items,
        slots,
        end_without_checksum,
    ];
    parts.concat()
}

#[test]
fn cuckoo_filters_in_old_encodings_are_refused_with_the_cause_and_the_cure() {
    for encoding in [1, 3] {
        let rdb = rdb_with_old_cuckoo_filter(encoding);
        let log = Server::builder().file("dump.rdb", rdb).start_failure();
        assert!(
            log.contains("cuckoo filters from before RedisBloom 2.2 use another hash"),
            "{log}"
        );
        assert!(log.contains("delete them before the move"), "{log}");
    }
}

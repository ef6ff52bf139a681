//! `SCANDUMP` and `LOADCHUNK`.

use crate::parsing::calls;
use crate::support::{Chunk, Client, each_family, specimens, with_client};
use testkit::{Family, Talk};

const ITEMS: u64 = 2000;

/// Creates the key `source`, large enough for several chunks, and dumps it.
fn large_dump(client: &mut Client) -> Vec<Chunk> {
    client.reserve("source", 2_000_000, "");
    client.fill("source", 0..ITEMS);
    let chunks = client.dump("source");
    assert!(chunks.len() > 3 && chunks.iter().all(|(_, data)| data.len() < 1_100_000));
    chunks
}

#[test]
fn every_kind_of_filter_comes_back_the_same() {
    each_family(|client| {
        specimens::create(client);
        // Chunks leave a rebuild out.
        client.script("XF.REBUILD rebuilding ABORT \n XF.REBUILD begun ABORT");
        client.script("DEL loading \n PERSIST expiring");
        for key in client.ask::<Vec<String>>("KEYS *") {
            let chunks = client.dump(&key);
            client.load("moved", &chunks);
            assert_eq!(client.digest_of("moved"), client.digest_of(&key), "`{key}`");
            client.check("DEL moved", "1");
        }
    });
}

#[test]
fn an_empty_filter_comes_back_with_its_settings() {
    each_family(|client| {
        let option = if client.family == Family::Bloom { "EXPANSION 5" } else { "BUCKETSIZE 5" };
        client.reserve("empty", 100_000, option);
        let chunks = client.dump("empty");
        client.load("moved", &chunks);
        let [before, after] = ["empty", "moved"].map(|key| format!("{}.INFO {key}", client.family));
        assert_eq!(client.run(&after), client.run(&before));
    });
}

#[test]
fn a_half_loaded_key_answers_only_that_it_is_loading() {
    each_family(|client| {
        let chunks = large_dump(client);
        for loaded in [1, chunks.len() - 1] {
            client.load("k", &chunks[..loaded]);
            let before = client.digest();
            let is_use = |call: &&str| !call.contains("RESERVE") && !call.contains("LOADCHUNK");
            for call in calls(client.family).filter(is_use) {
                client.script(&format!("{call} => -still loading"));
            }
            assert_eq!(client.digest(), before);
            client.check("DEL k", "1");
        }
    });
}

#[test]
fn a_damaged_chunk_is_refused_and_the_right_one_still_accepted() {
    each_family(|client| {
        for chunk @ (cursor, data) in &large_dump(client) {
            let flipped = [0, 9, 17, data.len() / 2, data.len() - 1].map(|at| {
                let mut data = data.clone();
                data[at] ^= 1;
                data
            });
            let before = client.digest_of("k");
            for damaged in flipped.into_iter().chain([data[..data.len() / 2].to_vec(), vec![]]) {
                assert!(client.offer("k", &(*cursor, damaged)).starts_with('-'));
            }
            assert_eq!(client.digest_of("k"), before);
            assert_eq!(client.offer("k", chunk), "OK");
        }
        client.assert_finds("k", 0..ITEMS);
    });
}

#[test]
fn a_skipped_chunk_is_noticed_and_a_repeated_one_is_harmless() {
    each_family(|client| {
        let chunks = large_dump(client);
        client.load("k", &chunks[..2]);
        assert!(client.offer("k", &chunks[3]).contains("an earlier chunk is missing"));
        client.load("k", &chunks[1..]);
        assert_eq!(client.digest_of("k"), client.digest_of("source"));
    });
}

#[test]
fn chunks_never_land_in_another_filter() {
    each_family(|client| {
        client.script("XF.ADD A a \n XF.ADD B b");
        let (of_a, of_b) = (client.dump("A"), client.dump("B"));
        client.load("half", &of_b[..1]);
        let before = client.digest();
        // A header would start the half-loaded key anew.
        for (key, chunks) in [("B", &of_a[..]), ("half", &of_a[1..])] {
            assert!(chunks.iter().all(|chunk| client.offer(key, chunk).starts_with('-')));
        }
        client.script("XF.EXISTS B b => 1");
        client.family = Family::ALL.into_iter().find(|&other| other != client.family).unwrap();
        assert!(client.offer("other", &of_a[0]).contains("the other family"));
        assert_eq!(client.digest(), before);
    });
}

#[test]
fn a_dump_during_changes_is_whole_or_fails_and_suggests_a_copy() {
    let few: fn(&mut Client) = |client| client.fill("k", 1000..1010);
    let growth: fn(&mut Client) = |client| client.fill("k", 1000..10_000);
    let deletion: fn(&mut Client) = |client| _ = client.run_on_items("CF.MDEL k", 100..1000);
    each_family(|client| {
        let deletion = (client.family == Family::Cuckoo).then_some(deletion);
        for change in [few, growth].into_iter().chain(deletion) {
            for chunks_before_change in 1..=3 {
                client.check("FLUSHALL", "OK");
                client.reserve("k", 200, "");
                client.fill("k", 0..1000);
                match move_while_changing(client, chunks_before_change, change) {
                    Ok(()) => client.assert_finds("moved", 0..100),
                    Err(error) => assert!(error.contains("dump a COPY"), "{error}"),
                }
            }
        }
    });
}

#[test]
fn a_bloom_filter_that_guards_or_is_being_rebuilt_can_be_dumped_while_it_takes_adds() {
    with_client(Family::Bloom, |client| {
        client.script("BF.REBUILD k BEGIN CAPACITY 1000 TOKEN 1 \n BF.REBUILD k COMMIT 1 FORCE");
        client.fill("k", 0..50);
        client.script("BF.REBUILD k BEGIN");
        assert_eq!(move_while_changing(client, 1, |client| client.fill("k", 50..60)), Ok(()));
        client.assert_finds("moved", 0..50);
        client.check("BF.GUARD moved absent", "[1]");
    });
}

fn move_while_changing(
    client: &mut Client,
    chunks_before_change: u32,
    change: fn(&mut Client),
) -> Result<(), String> {
    let (mut cursor, mut moved) = (0, 0);
    while let Some(chunk) = client.scan("k", cursor)? {
        assert_eq!(client.offer("moved", &chunk), "OK");
        (cursor, moved) = (chunk.0, moved + 1);
        if moved == chunks_before_change {
            change(client);
        }
    }
    Ok(())
}

#[test]
fn a_cursor_that_no_dump_gave_is_refused() {
    each_family(|client| {
        client.script("XF.ADD k a");
        for cursor in ["-1", "x", "12345", "18446744073709551615"] {
            client.script(&format!("XF.SCANDUMP k {cursor} => -"));
        }
    });
}

//! Chunks complete a key only if they hold all that the source had when their dump began.

use super::layouts::{Layout, Numbers, each_layout};
use crate::support::{Chunk, Client, each_family, with_client};
use testkit::{Family, Server, Talk};

const ITEMS: u64 = 6000;

/// Creates a filter that has grown, and so dumps in several chunks if its layout has several parts.
fn create_grown(layout: Layout, client: &mut Client, key: &str, first: u64) {
    layout.create(client, key, 1000);
    client.add(key, first..first + ITEMS);
}

/// The header, and the chunk after it unless that is the last.
fn begin_dump(client: &mut Client, key: &str) -> Vec<Chunk> {
    let len = (client.dump(key).len() - 1).min(2);
    let mut chunks: Vec<Chunk> = Vec::new();
    while chunks.len() < len {
        let cursor = chunks.last().map_or(0, |chunk| chunk.0);
        chunks.extend(client.scan(key, cursor).unwrap());
    }
    chunks
}

fn finish_dump(client: &mut Client, key: &str, chunks: &mut Vec<Chunk>) -> Result<(), String> {
    while let Some(chunk) = client.scan(key, chunks.last().unwrap().0)? {
        chunks.push(chunk);
    }
    Ok(())
}

#[test]
fn a_retried_copy_is_the_newer_dump_whole() {
    each_layout(&Server::start(), |layout, client| {
        for (round, more) in [10, ITEMS].into_iter().enumerate() {
            let (source, copy) = (&format!("source{round}"), &format!("copy{round}"));
            create_grown(layout, client, source, 0);
            let stopped = begin_dump(client, source);
            client.load(copy, &stopped);
            client.script(&format!("XF.EXISTS {copy} a => -still loading"));
            client.add(source, ITEMS..ITEMS + more);
            let retried = client.dump(source);
            client.load(copy, &retried);
            client.assert_has(copy, 0..ITEMS + more);
            assert_eq!(client.digest_of(copy), client.digest_of(source));
        }
    });
}

#[test]
fn a_dump_fails_when_its_source_is_replaced_or_emptied() {
    let replacements = [
        "XF.CLEAR k",
        "RENAME twin k",
        "COPY twin k REPLACE",
        "DEL k\nXF.ADD k a",
        "UNLINK k\nCOPY twin k",
        "PEXPIREAT k 1\nCOPY twin k",
        "COPY twin k DB 1\nSWAPDB 0 1",
        "COPY twin k DB 1\nFLUSHDB\nSELECT 1\nMOVE k 0\nSELECT 0",
        r#"EVAL "redis.call('RESTORE', 'k', 0, redis.call('DUMP', 'twin'), 'REPLACE')" 0"#,
        "XF.REBUILD k BEGIN SEED 1 TOKEN 1\nXF.REBUILD k COMMIT 1 FORCE",
    ];
    let server = Server::start();
    each_layout(&server, |layout, client| {
        let applies = |script: &&str| layout != Layout::Window || !script.contains("REBUILD");
        for replacement in replacements.into_iter().filter(applies) {
            client.script("FLUSHALL");
            create_grown(layout, client, "k", 0);
            create_grown(layout, client, "twin", ITEMS);
            let mut chunks = begin_dump(client, "k");
            client.script(replacement);
            let error = finish_dump(client, "k", &mut chunks).expect_err(replacement);
            assert!(error.contains("changed during the dump"), "{replacement}: {error}");
        }
    });
}

#[test]
fn a_dump_of_a_changing_filter_fails_or_holds_what_the_source_had() {
    each_layout(&Server::start(), |layout, client| {
        let changes: &[&str] = match layout.family() {
            Family::Bloom => &["BF.ADD k one", "BF.MERGE k k"],
            Family::Cuckoo => &["CF.ADD k one", "CF.DEL k spare", "CF.COMPACT k"],
        };
        let mut check = |change: &dyn Fn(&mut Client)| {
            client.script("FLUSHALL");
            create_grown(layout, client, "k", 0);
            client.script("XF.ADD k spare");
            let mut chunks = begin_dump(client, "k");
            change(client);
            match finish_dump(client, "k", &mut chunks) {
                Err(error) => assert!(error.contains("changed during the dump"), "{error}"),
                Ok(()) => {
                    client.load("copy", &chunks);
                    client.assert_has("copy", 0..ITEMS);
                }
            }
        };
        changes.iter().for_each(|line| check(&|client| _ = client.run(line)));
        check(&|client| client.add("k", ITEMS..3 * ITEMS));
    });
}

#[test]
fn a_merge_into_the_source_ends_its_dump() {
    with_client(Family::Bloom, |client| {
        client.script("BF.INSERT k SEED 1 ITEMS a\nBF.INSERT other SEED 1 ITEMS b");
        let mut chunks = begin_dump(client, "k");
        client.script("BF.MERGE k other");
        assert!(finish_dump(client, "k", &mut chunks).unwrap_err().contains("changed"));
    });
}

#[test]
fn two_dumps_at_once_both_finish() {
    let server = Server::start();
    each_layout(&server, |layout, first| {
        let second = &mut layout.client(&server);
        create_grown(layout, first, "k", 0);
        let (mut early, mut late) = (begin_dump(first, "k"), begin_dump(second, "k"));
        // As from a pool, the cursors come back on other connections.
        finish_dump(second, "k", &mut early).unwrap();
        finish_dump(first, "k", &mut late).unwrap();
        for (key, chunks) in [("early", early), ("late", late)] {
            first.load(key, &chunks);
            first.assert_has(key, 0..ITEMS);
        }
    });
}

#[test]
fn a_newer_dump_does_not_revive_one_that_was_spoiled() {
    let server = Server::start();
    each_layout(&server, |layout, first| {
        create_grown(layout, first, "k", 0);
        create_grown(layout, first, "twin", ITEMS);
        let mut spoiled = begin_dump(first, "k");
        first.script("RENAME twin k");
        let second = &mut layout.client(&server);
        let mut newer = begin_dump(second, "k");
        for attempt in 1..=2 {
            assert!(finish_dump(first, "k", &mut spoiled).is_err(), "attempt {attempt}");
        }
        finish_dump(second, "k", &mut newer).unwrap();
        assert_eq!(first.dump("k").len(), newer.len());
    });
}

#[test]
fn chunks_of_another_filter_with_the_same_seed_are_refused() {
    each_layout(&Server::start(), |layout, client| {
        // RedisBloom's chunks are bare bytes.
        if layout.is_imported() {
            return;
        }
        create_grown(layout, client, "k", 0);
        client.script("COPY k twin\nXF.CLEAR twin");
        client.add("twin", ITEMS..2 * ITEMS);
        let (ours, theirs) = (client.dump("k"), client.dump("twin"));
        client.load("copy", &ours[..1]);
        for chunk in &theirs[1..] {
            assert!(client.offer("copy", chunk).contains("another dump"));
        }
        client.load("copy", &ours[1..]);
        client.assert_has("copy", 0..ITEMS);
    });
}

#[test]
fn late_chunks_of_an_older_dump_do_not_complete_a_newer_one() {
    let mut server = Server::builder().args("--appendonly yes").start();
    // A list, and a layer.
    let dumps = [2, 50].map(|items| {
        let (client, key) = (&mut Client::new(&server, Family::Bloom), &format!("k{items}"));
        client.add(key, 0..items);
        let older = client.dump(key);
        client.add(key, items..items + 2);
        let newer = client.dump(key);
        client.load(&format!("copy{items}"), &newer[..1]);
        (items, older, newer)
    });
    server.connect().rewrite_aof();
    server.restart();
    let client = &mut Client::new(&server, Family::Bloom);
    for (items, older, newer) in dumps {
        let copy = &format!("copy{items}");
        assert!(client.offer(copy, &older[1]).starts_with('-'));
        client.load(copy, &newer[1..]);
        client.assert_has(copy, 0..items + 2);
    }
}

#[test]
fn a_bad_first_chunk_is_refused_for_its_real_cause() {
    each_family(|client| {
        client.script("XF.ADD k a");
        let (cursor, header) = client.dump("k").remove(0);
        let as_text = String::from_utf8_lossy(&header).into_owned().into_bytes();
        let as_latin_1 = String::from_iter(header.iter().copied().map(char::from)).into_bytes();
        for mangled in [as_text, as_latin_1] {
            assert!(client.offer("copy", &(cursor, mangled)).contains("converted as text"));
        }
        let cause = if client.family == Family::Bloom { "cursor" } else { "Invalid position" };
        assert!(client.offer("copy", &(0, header)).contains(cause));
        client.check("EXISTS copy", "0");
    });
}

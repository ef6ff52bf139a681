//! Moving one filter between keys or servers, as chunks or as a `DUMP` payload.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use redis::Connection;

use super::fixture;
use testkit::{Family, Talk, command, render};

/// A cursor and its data.
pub type Chunk = (u64, Vec<u8>);

/// RedisBloom's chunks for each key. It gives none for a cuckoo filter without items.
pub fn fixture_chunks() -> BTreeMap<String, Vec<Chunk>> {
    let encoded: BTreeMap<String, Vec<(u64, String)>> =
        serde_json::from_slice(&fixture("chunks.json")).unwrap();
    let decode = |(cursor, data)| (cursor, BASE64_STANDARD.decode::<String>(data).unwrap());
    encoded.into_iter().map(|(key, list)| (key, list.into_iter().map(decode).collect())).collect()
}

pub fn scan(con: &mut Connection, family: Family, key: &str) -> Vec<Chunk> {
    let mut cursor = 0;
    std::iter::from_fn(|| {
        let data: Option<Vec<u8>>;
        (cursor, data) = con.ask(&format!("{family}.SCANDUMP {key} {cursor}"));
        Some((cursor, data.filter(|_| cursor != 0)?))
    })
    .collect()
}

/// The reply to one `LOADCHUNK`.
pub fn offer(con: &mut Connection, family: Family, key: &str, (cursor, data): &Chunk) -> String {
    render(&con.send(command(&format!("{family}.LOADCHUNK {key} {cursor}")).arg(data)))
}

#[track_caller]
pub fn load(con: &mut Connection, family: Family, key: &str, chunks: &[Chunk]) {
    for chunk in chunks {
        assert_eq!(offer(con, family, key, chunk), "OK", "chunk {} of {key}", chunk.0);
    }
}

pub fn dump(con: &mut Connection, key: &str) -> Vec<u8> {
    con.ask(&format!("DUMP {key}"))
}

/// The reply to `RESTORE`.
pub fn restore(con: &mut Connection, key: &str, payload: &[u8]) -> String {
    render(&con.send(command(&format!("RESTORE {key} 0")).arg(payload).arg("REPLACE")))
}

/// Asserts that two servers have the same keys, and save each to the same bytes.
#[track_caller]
pub fn assert_same_payloads(left: &mut Connection, right: &mut Connection) {
    let keys: Vec<String> = left.ask("KEYS *");
    assert!(!keys.is_empty(), "there is nothing to compare");
    right.check("DBSIZE", &keys.len().to_string());
    for key in keys {
        assert!(dump(left, &key) == dump(right, &key), "the payloads of {key} differ");
    }
}

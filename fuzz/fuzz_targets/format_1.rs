//! The RDB values and chunks that version 0.1 wrote.
#![no_main]

use std::collections::BTreeMap;
use std::sync::LazyLock;

use base64::prelude::*;
use ironbloom::filter::{Family, Format, Sink};
use ironbloom::testing::rdb::TypeName;
use ironbloom_fuzz::{Damage, Tape};

type Chunks = Vec<(u64, Vec<u8>)>;

static DUMPS: LazyLock<Vec<(Family, Chunks)>> = LazyLock::new(|| {
    let json = include_str!("../../tests/fixtures/format-1/chunks.json");
    let dumps: BTreeMap<String, Vec<(u64, String)>> = serde_json::from_str(json).unwrap();
    let decode = |(cursor, text): (u64, String)| (cursor, BASE64_STANDARD.decode(text).unwrap());
    let family = |key: &str| if key.starts_with("BF") { Family::Bloom } else { Family::Cuckoo };
    (dumps.into_iter())
        .map(|(key, chunks)| (family(&key), chunks.into_iter().map(decode).collect::<Chunks>()))
        .filter(|(_, chunks)| chunks[0].1.starts_with(b"ironblm"))
        .collect()
});

libfuzzer_sys::fuzz_target!(|case: (u8, bool, Damage)| {
    let (choice, as_chunks, damage) = case;
    let (family, chunks) = &DUMPS[usize::from(choice) % DUMPS.len()];
    if as_chunks {
        damage.load_chunks(*family, Tape::of_chunks(chunks.iter().cloned()));
    } else {
        damage.load_value(*family, (TypeName::Own, Format::One as i32), rdb_value(chunks));
    }
});

/// The same header and pieces, without their envelopes.
fn rdb_value(chunks: &Chunks) -> Tape {
    let payload = |chunk: &[u8]| chunk[32..chunk.len() - 8].to_vec();
    let mut tape = Tape::default();
    tape.bytes(&payload(&chunks[0].1));
    tape.unsigned(0);
    for (_, chunk) in &chunks[1..] {
        tape.unsigned(u64::from_le_bytes(chunk[16..24].try_into().unwrap()));
        tape.bytes(&payload(chunk));
    }
    tape.unsigned(0);
    tape
}

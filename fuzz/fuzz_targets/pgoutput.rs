//! PostgreSQL's replication stream: no bytes make its parser panic, and a row reads as it was sent.
#![no_main]

#[path = "../../cli/src/source/postgres/follow/pgoutput.rs"]
#[expect(dead_code, reason = "only the parser is fuzzed")]
mod pgoutput;

use pgoutput::{Event, Value, parse};

/// A log record's tag, two positions and a time.
const HEADER: [u8; 25] = *b"w........................";

type Row<'a> = Vec<Option<&'a [u8]>>;

libfuzzer_sys::fuzz_target!(|case: (Option<Row>, Row, &[u8])| {
    let (old, new, bytes) = case;
    for message in [bytes, &[&HEADER, bytes].concat()] {
        if let Ok(Event::Row { values, .. }) = parse(message) {
            let _ = (0..=bytes.len()).try_for_each(|index| values.get(index).map(drop));
        }
    }

    let old = old.map_or_default(|old| encode(b'O', &old));
    let update = [&HEADER[..], b"U\0\0\0\x07", &old, &encode(b'N', &new)].concat();
    let Ok(Event::Row { relation: 7, values }) = parse(&update) else { panic!("it is an update") };
    for (index, value) in new.iter().enumerate() {
        assert_eq!(values.get(index), Ok(value.map_or(Value::Null, Value::Text)));
    }
    assert!(values.get(new.len()).is_err());
});

fn encode(kind: u8, row: &Row) -> Vec<u8> {
    let mut bytes = vec![kind];
    bytes.extend((row.len() as u16).to_be_bytes());
    for value in row {
        match value {
            Some(text) => {
                bytes.extend([b"t", &(text.len() as u32).to_be_bytes()[..], text].concat())
            }
            None => bytes.push(b'n'),
        }
    }
    bytes
}

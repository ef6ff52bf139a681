//! MySQL's binary log: no bytes make its decoder panic or loop, and a row reads as it was written.
#![no_main]

#[path = "../../cli/src/source/mysql/binlog/mod.rs"]
#[expect(dead_code, unused_imports, reason = "only the decoder is fuzzed")]
mod binlog;

use binlog::{Decoder, Event, Kind, Omitted, Reading};

const TABLE_MAP: u8 = 19;
const WRITE_ROWS: u8 = 23;
const KINDS: [Kind; 8] = [
    Kind::Signed,
    Kind::Unsigned,
    Kind::Decimal,
    Kind::Date,
    Kind::Bytes,
    Kind::Latin1,
    Kind::Padded(4),
    Kind::Uuid,
];

/// Events as types and bodies, and the rows of a table `(id int, name blob)`.
type Case<'a> = (Vec<(u8, &'a [u8])>, Vec<(i32, &'a [u8])>);

libfuzzer_sys::fuzz_target!(|case: Case| {
    let (events, rows) = case;
    for kind in KINDS {
        read(&events, 1, kind);
    }

    let table_id_and_flags = [0; 8];
    let map = [&table_id_and_flags[..], b"\x01s\0\x01t\0", &[2, 3, 252, 1, 4]].concat();
    let mut insert = [&table_id_and_flags[..], &[2, 0b11]].concat();
    for (id, name) in &rows {
        let (nulls, length) = ([0], name.len() as u32);
        insert.extend([&nulls[..], &id.to_le_bytes(), &length.to_le_bytes(), name].concat());
    }
    let events = [(TABLE_MAP, &map[..]), (WRITE_ROWS, &insert)];
    let ids: Vec<_> = rows.iter().map(|(id, _)| id.to_string().into_bytes()).collect();
    let names: Vec<_> = rows.iter().map(|(_, name)| *name).collect();
    assert_eq!(read(&events, 0, Kind::Signed), ids);
    assert_eq!(read(&events, 1, Kind::Bytes), names);
});

/// The items in one column. Events that cannot be read are passed over.
fn read(events: &[(u8, &[u8])], column: usize, kind: Kind) -> Vec<Vec<u8>> {
    let (mut decoder, mut layout, mut items) = (Decoder::default(), Vec::new(), Vec::new());
    let reading = Reading { index: column, kind, if_omitted: Omitted::Zero };
    for &(code, body) in events {
        let length = 19 + body.len() as u32;
        let event = [&[0, 0, 0, 0, code, 0, 0, 0, 0], &length.to_le_bytes()[..], &[0; 6], body];
        let _ = decoder.decode(&mut &event.concat()[..], &mut |event| {
            match event {
                Event::TableMap(map) => layout = map.layout.into(),
                Event::Rows(rows) => items.extend(rows.values(&layout, reading)?),
                Event::Statement(statement) => {
                    std::hint::black_box((statement.effect(), statement.may_name("s", "t")));
                }
                _ => {}
            }
            Ok(())
        });
    }
    items
}

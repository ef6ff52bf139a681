//! The bytes that `docs/format.md` describes are those that the server writes.

use redis::Connection;
use xxhash_rust::xxh3::{xxh3_64, xxh3_128_with_seed};

use super::{FORMAT_PAGE, rows_of};
use testkit::{Family, Server, Talk, command, item};

const VECTORS: &str = include_str!("../../fixtures/test-vectors.md");

/// Where the first layer is described in the header of a Bloom filter.
const FIRST_LAYER: usize = 25;
const HASH_BYTES: usize = 22;

fn chunks(con: &mut Connection, family: Family, key: &str) -> Vec<(u64, Vec<u8>)> {
    let mut cursor = 0;
    let next = || {
        let chunk: Option<Vec<u8>>;
        (cursor, chunk) = con.ask(&format!("{family}.SCANDUMP {key} {cursor}"));
        chunk.filter(|_| cursor != 0).map(|chunk| (cursor, chunk))
    };
    std::iter::from_fn(next).collect()
}

/// The header, and the pieces of the body end to end.
fn dump(con: &mut Connection, family: Family, key: &str) -> (Vec<u8>, Vec<u8>) {
    let chunks = chunks(con, family, key);
    let mut payloads = chunks.iter().map(|(_, chunk)| chunk[32..chunk.len() - 8].to_vec());
    (payloads.next().unwrap(), payloads.flatten().collect())
}

fn number(bytes: &[u8]) -> u64 {
    bytes.iter().rfold(0, |number, &byte| number << 8 | u64::from(byte))
}

#[test]
fn lists_hold_the_hashes_of_the_test_vectors() {
    let server = Server::start();
    let mut con = server.connect();
    for row in rows_of(VECTORS, "| Arguments | Item | Hash bytes | The list's") {
        let [arguments, item, hash_bytes, expected] = row[..] else { panic!("{row:?}") };
        con.check("FLUSHALL", "OK");
        con.check(&format!("BF.RESERVE key {arguments} SEED 1"), "OK");
        con.check(&format!("BF.ADD key '{item}'"), "1");
        let (header, body) = dump(&mut con, Family::Bloom, "key");
        let listed: String = body.iter().map(|byte| format!("{byte:02x}")).collect();
        assert_eq!([header[HASH_BYTES].to_string(), listed], [hash_bytes, expected], "{row:?}");
    }
    let hash = xxh3_128_with_seed(b"apple", 1);
    assert!(VECTORS.contains(&format!("`{:#x}` and the `mark` `{:#x}`", hash as u64, hash >> 64)));
}

/// A filter that starts as a list has a layer only once it holds other items. So this loads the dump
/// of such a filter with every bit cleared.
fn make_blank_layer(con: &mut Connection, arguments: &str) {
    con.check(&format!("BF.RESERVE filled {arguments} SEED 1"), "OK");
    con.add_all(Family::Bloom, "filled", 0..70);
    for (index, (cursor, mut chunk)) in chunks(con, Family::Bloom, "filled").into_iter().enumerate()
    {
        let (checked, checksum) = chunk.split_last_chunk_mut().unwrap();
        if index > 0 {
            checked[32..].fill(0);
        }
        *checksum = xxh3_64(checked).to_le_bytes();
        command("BF.LOADCHUNK key").arg(cursor).arg(chunk).exec(con).unwrap();
    }
}

#[test]
fn layers_get_exactly_the_bits_of_the_test_vectors() {
    let server = Server::start();
    let mut con = server.connect();
    for row in rows_of(VECTORS, "| Arguments | Item | Hash bytes | Blocks") {
        let [arguments, item, ref geometry @ .., positions] = row[..] else { panic!("{row:?}") };
        con.check("FLUSHALL", "OK");
        make_blank_layer(&mut con, arguments);
        con.check(&format!("BF.ADD key '{item}'"), "1");
        let (header, body) = dump(&mut con, Family::Bloom, "key");

        let layer = &header[FIRST_LAYER..];
        let stored = [&header[HASH_BYTES..][..1], &layer[..8], &layer[8..9], &layer[9..10]];
        assert_eq!(stored.map(|field| number(field).to_string()), geometry, "{row:?}");
        let positions = positions.split(' ').map(|word| word.trim_end_matches(';').parse());
        let mut expected = vec![0_u8; body.len()];
        positions.map(Result::unwrap).for_each(|bit: usize| expected[bit / 8] |= 1 << (bit % 8));
        assert_eq!(body, expected, "{row:?}");
    }
}

/// The bytes of the fields that the page lists for a part of the header, without nested parts.
fn documented_bytes(part: &str) -> usize {
    let tables = ["| Part | Present", "| Layout |"].map(|header| rows_of(FORMAT_PAGE, header));
    let row = tables.iter().flatten().find(|row| row[0] == part).expect("the part has a row");
    let size = |word| match word {
        "u8" | "flag" => 1,
        "u16" => 2,
        "u32" | "f32" => 4,
        "u64" | "i64" | "f64" => 8,
        _ => 0,
    };
    row[row.len() - 1].split([' ', ',', ';']).map(size).sum()
}

#[test]
fn headers_are_as_long_as_their_documented_fields() {
    let server = Server::start();
    let mut con = server.connect();
    let [start, guard, clock] = ["Start", "Guard", "Clock"].map(documented_bytes);
    let [list, layer, window, generation, tables, table, pages, range] = [
        "0, *Bloom*",
        "*layer*",
        "1, window",
        "*generation*",
        "2, cuckoo tables",
        "*table*",
        "5, paged table",
        "6, range",
    ]
    .map(documented_bytes);
    // Only a list ends with a capacity.
    let one_layer = list - size_of::<u32>() + layer;
    let rebuild = "BF.REBUILD key BEGIN CAPACITY 1000 TOKEN 1; BF.REBUILD key COMMIT 1 FORCE";
    for (family, commands, contents, layout, bytes) in [
        (Family::Bloom, "BF.ADD key a", 0, 0, list),
        (Family::Bloom, "BF.RESERVE key 0.01 1000", 0, 0, one_layer),
        (Family::Bloom, rebuild, 1, 0, one_layer + guard),
        (
            Family::Bloom,
            "BF.INSERT key WINDOW 60 ITEMS a",
            4,
            1,
            window + generation + list + clock,
        ),
        (Family::Bloom, "BF.RESERVE key 0.01 1000 RANGE 1 9", 0, 6, range + one_layer),
        (Family::Cuckoo, "CF.RESERVE key 1000", 0, 2, tables + table),
        (Family::Cuckoo, "CF.ADD key a", 0, 5, pages),
    ] {
        con.check("FLUSHALL", "OK");
        commands.split("; ").for_each(|line| con.ask::<()>(line));
        let (header, _) = dump(&mut con, family, "key");
        assert_eq!(header[..3], [3, contents, layout], "{commands}");
        assert_eq!(header.len(), start + 1 + bytes, "{commands}");
    }
}

/// Each page's buckets, and each bucket's slots.
fn read_pages(mut body: &[u8], slot_bytes: usize) -> Vec<Vec<Vec<u64>>> {
    let mut take = |len: usize| body.split_off(..len);
    let next_page = || {
        let (sizes, count_bytes) = (take(16)?, take(1)?[0]);
        let bucket = |&size: &u8| (0..size).map(|_| number(take(slot_bytes).unwrap())).collect();
        let buckets: Vec<Vec<_>> = sizes.iter().map(bucket).collect();
        take(buckets.iter().flatten().count() * usize::from(count_bytes));
        Some(buckets)
    };
    std::iter::from_fn(next_page).collect()
}

fn pages_hold(pages: &[Vec<Vec<u64>>], slot_bytes: usize, item: &str) -> bool {
    let (place, count) = (xxh3_128_with_seed(item.as_bytes(), 1) as u64, pages.len() as u64);
    let key = (1 << 63) + place / 3 + (u128::from(place).pow(2) >> 64) as u64 / 6;
    let bits = count.ilog2() + 1;
    let bits = bits + u32::from(key >> (64 - bits) < count);
    let number = key >> (64 - bits);
    let (index, bucket) = (number >> number.trailing_zeros() >> 1, key << bits >> 60);
    let wanted = key << (bits + 4) >> (64 - 8 * slot_bytes) | 1;
    pages[index as usize][bucket as usize].iter().any(|slot| slot ^ wanted <= slot ^ (slot - 1))
}

#[test]
fn the_documented_placement_gives_a_paged_tables_answers() {
    let server = Server::start();
    let mut con = server.connect();
    for (error, slot_bytes) in [("0.01", 2), ("0.0001", 3), ("0.000001", 4)] {
        con.check("FLUSHALL", "OK");
        con.check(&format!("CF.INSERT key ERROR {error} SEED 1 ITEMS {}", item(0)), "[1]");
        con.add_all(Family::Cuckoo, "key", (0..5000).chain([7; 300]));
        let (header, body) = dump(&mut con, Family::Cuckoo, "key");
        let pages = read_pages(&body, slot_bytes);
        assert_eq!((header[19].into(), number(&header[36..40])), (slot_bytes, pages.len() as u64));

        let answers: Vec<bool> = Family::Cuckoo.look_up("key", 0..20_000).query(&mut con).unwrap();
        let read = (0..20_000).map(|number| pages_hold(&pages, slot_bytes, &item(number)));
        assert!(read.eq(answers), "with slots of {slot_bytes} bytes");
    }
}

#[test]
fn an_rdb_value_is_the_mark_the_header_and_the_pieces() {
    let server = Server::builder().args("--rdbcompression no").start();
    let mut con = server.connect();
    con.check("BF.ADD key apple", "1");
    con.check("TYPE key", "MBbloom--");
    let (header, body) = dump(&mut con, Family::Bloom, "key");

    // The server puts 2 before an unsigned value, 0x81 before 64 bits, and 5 before a string.
    let string = |bytes: &[u8]| [&[5, bytes.len() as u8], bytes].concat();
    let mark = [&[2, 0x81][..], &0x6972_6f6e_0000_0000_u64.to_be_bytes()].concat();
    let expected = [mark, string(&header), vec![2, 0, 2, 1], string(&body), vec![2, 0]].concat();
    let value: Vec<u8> = con.ask("DUMP key");
    // They follow the kind of value and the type's id, and precede an end mark, version and checksum.
    assert_eq!(value[10..value.len() - 11], expected);
}

//! `examples/read_bloom.py` gives the server's answers.

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;

use base64::prelude::*;
use tempfile::TempDir;

use super::{assert_fails, blocks, output_of, shell};
use crate::manual::FORMAT_PAGE;
use testkit::{Family, Server, Talk, command, item};

const SAVE: &str = "ironbloom-cli save products saved";
const READ: &str = "python3 examples/read_bloom.py saved < items";

/// A server, and a folder like the repository's root.
struct Desk {
    server: Server,
    folder: TempDir,
}

impl Desk {
    fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let examples = concat!(env!("CARGO_MANIFEST_DIR"), "/examples");
        symlink(examples, folder.path().join("examples")).unwrap();
        fs::write(folder.path().join("items"), "").unwrap();
        Self { server: Server::start(), folder }
    }

    fn shell(&self, script: &str) -> Command {
        shell(self.folder.path(), &self.server, script)
    }

    /// Makes a filter of `items` that `STATS` describes with `shape`, and compares the answers for
    /// some of those and for `strangers`. Returns the number of false positives.
    #[track_caller]
    fn compare(&self, arguments: &str, items: u64, shape: &str, strangers: &[u64]) -> usize {
        let mut con = self.server.connect();
        con.check("FLUSHALL", "OK");
        con.check(&format!("BF.RESERVE products {arguments} SEED 1"), "OK");
        con.add_all(Family::Bloom, "products", 0..items);
        let stats = con.run("BF.STATS products");
        assert!(stats.contains(shape), "{stats}");

        let known: Vec<_> = (0..items).step_by(items as usize / 2000 + 1).collect();
        let asked = [&known, strangers].concat();
        let lines: String = asked.iter().map(|&number| item(number) + "\n").collect();
        fs::write(self.folder.path().join("items"), lines).unwrap();
        let answers: Vec<u8> = Family::Bloom.look_up("products", asked).query(&mut con).unwrap();
        let read = output_of(&mut self.shell(&format!("{SAVE} && {READ}")));
        let read = read.lines().map(|line| line.parse::<u8>().unwrap());
        assert!(read.eq(answers.iter().copied()), "the answers differ for {arguments}");
        answers[known.len()..].iter().filter(|&&answer| answer == 1).count()
    }
}

fn strangers() -> Vec<u64> {
    (10_000_000..10_020_000).collect()
}

#[test]
#[ignore = "needs tests/clients/install.sh"]
fn lists_are_read_with_each_size_of_hash() {
    let desk = Desk::new();
    for (arguments, items) in [("0.01 100", 5), ("0.01 100", 0), ("0.0001 100 UNRESERVED", 60)] {
        assert_eq!(desk.compare(arguments, items, "encoding, list", &strangers()[..100]), 0);
    }
    // One stranger in 280,000 shares three bytes of hash with one of 60 items.
    let cut = |number| xxhash_rust::xxh3::xxh3_128_with_seed(item(number).as_bytes(), 1) >> 64;
    let listed: Vec<_> = (0..60).map(|number| cut(number) % (1 << 24)).collect();
    let twin = (60..).find(|&number| listed.contains(&(cut(number) % (1 << 24)))).unwrap();
    assert_eq!(desk.compare("0.01 100 UNRESERVED", 60, "encoding, list", &[twin, twin + 1]), 1);
}

#[test]
#[ignore = "needs tests/clients/install.sh"]
fn layers_are_read_with_their_false_positives() {
    let desk = Desk::new();
    for (arguments, items, shape, has_rounds, least_bytes) in [
        ("0.01 5000", 5000, "layers, 1,", false, 0),
        ("0.01 100 UNRESERVED", 20_000, "layers, 8,", true, 0),
        ("0.0005 5000", 5000, "layers, 1,", true, 0),
        ("0.01 1000000", 1_100_000, "layers, 2,", false, 3 * 1_048_320),
    ] {
        assert!(desk.compare(arguments, items, shape, &strangers()) > 0, "{arguments}");
        let saved = fs::read(desk.folder.path().join("saved")).unwrap();
        // After the starts of the file and of the chunk, and this much of the header.
        let first_layers_rounds = saved[26 + 32 + 34];
        assert_eq!(first_layers_rounds > 1, has_rounds, "{arguments}");
        assert!(saved.len() > least_bytes, "{arguments}");
    }
}

#[test]
#[ignore = "needs tests/clients/install.sh"]
fn a_range_is_read_with_the_filter_beside_it() {
    let desk = Desk::new();
    assert!(desk.compare("0.01 5000 RANGE -9 9000000", 5000, "encoding, range", &strangers()) > 0);

    let con = &mut desk.server.connect();
    con.ask::<()>("BF.MADD products -9 0 8386552 9000000 9000001 007");
    let asked = "-10 -9 -8 -0 0 7 007 8386551 8386552 9000000 9000001";
    fs::write(desk.folder.path().join("items"), asked.replace(' ', "\n")).unwrap();
    let read = output_of(&mut desk.shell(&format!("{SAVE} && {READ}"))).replace('\n', ", ");
    assert_eq!(read, "0, 1, 0, 0, 1, 0, 1, 0, 1, 1, 1");
    con.check(&format!("BF.MEXISTS products {asked}"), &format!("[{read}]"));
}

#[test]
#[ignore = "needs tests/clients/install.sh"]
fn the_pages_command_reads_a_guard() {
    let desk = Desk::new();
    let mut con = desk.server.connect();
    con.check("BF.REBUILD products BEGIN CAPACITY 1000 SEED 1 TOKEN 7", "7");
    con.check("BF.REBUILD products ADD 7 42", "1");
    con.check("BF.REBUILD products COMMIT 7", "OK");
    assert_eq!(output_of(&mut desk.shell(&blocks(FORMAT_PAGE, "sh", "read_bloom.py"))), "1\n0");
}

#[test]
#[ignore = "needs tests/clients/install.sh"]
fn other_layouts_and_damaged_files_are_refused() {
    let desk = Desk::new();
    let mut con = desk.server.connect();
    let save_and_read = || desk.shell(&format!("{SAVE} && {READ}"));
    con.check("CF.ADD products a", "1");
    assert_fails(&mut save_and_read(), "a cuckoo filter is not supported");
    con.check("DEL products", "1");
    con.check("BF.INSERT products WINDOW 60 ITEMS a", "[1]");
    assert_fails(&mut save_and_read(), "a WINDOW filter is not supported");

    con.check("DEL products", "1");
    let fixtures = include_str!("../../../fixtures/format-1/chunks.json");
    let dumps: serde_json::Value = serde_json::from_str(fixtures).unwrap();
    for chunk in dumps["BF:imported"].as_array().unwrap() {
        let bytes = BASE64_STANDARD.decode(chunk[1].as_str().unwrap()).unwrap();
        command(&format!("BF.LOADCHUNK products {}", chunk[0])).arg(bytes).exec(&mut con).unwrap();
    }
    assert_fails(&mut save_and_read(), "RedisBloom's layout is not supported");

    assert_fails(&mut desk.shell(&format!("truncate -s -1 saved && {READ}")), "cut short");
    assert_fails(&mut desk.shell(&format!("cp items saved && {READ}")), "not a file of");
    assert_fails(&mut desk.shell(&format!("rm saved && {READ}")), "No such file");
}

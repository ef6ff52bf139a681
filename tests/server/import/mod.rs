//! Filters that came from RedisBloom: loading them, using them and taking them back.

mod files;
mod live_move;
mod manifest;
mod settings;
mod transfer;
mod usage;
mod way_back;

use std::fs;
use std::path::Path;

use testkit::{Builder, Family, Server};

fn fixture(path: impl AsRef<Path>) -> Vec<u8> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/redisbloom");
    fs::read(folder.join(path)).expect("the fixture exists")
}

/// A server that starts from the RDB that RedisBloom wrote.
fn with_fixture_rdb() -> Builder {
    Server::builder().file("dump.rdb", fixture("dump.rdb"))
}

fn redisbloom_type(family: Family) -> &'static str {
    match family {
        Family::Bloom => "MBbloom--",
        Family::Cuckoo => "MBbloomCF",
    }
}

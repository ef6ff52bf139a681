//! The keys that hold one set: a key by itself, or `KEY:0` to `KEY:N-1`.

use std::ffi::OsString;
use std::fmt;
use std::os::unix::ffi::OsStrExt;

use clap::{Args, value_parser};

use crate::printable::Escaped;

/// One for each Cluster slot.
const MOST_SHARDS: i64 = 16_384;

#[derive(Args, Clone, Copy)]
pub struct Shards {
    /// Spread the set over KEY:0 to KEY:N-1, by crc32(item) % N
    #[arg(long = "shards", value_name = "N", value_parser = value_parser!(u32).range(1..=MOST_SHARDS))]
    number: Option<u32>,
}

impl Shards {
    pub fn count(self) -> usize {
        self.number.map_or(1, |number| number as usize)
    }

    pub fn of_item(self, item: &[u8]) -> usize {
        self.number.map_or(0, |number| (crc32fast::hash(item) % number) as usize)
    }

    /// `name` by itself, or once for each shard with `separator` and the shard's number.
    pub fn names(self, name: &[u8], separator: char) -> Vec<Vec<u8>> {
        let numbered = |shard| [name, format!("{separator}{shard}").as_bytes()].concat();
        self.number.map_or_else(|| vec![name.to_vec()], |count| (0..count).map(numbered).collect())
    }

    pub fn keys(self, name: &[u8]) -> Vec<Vec<u8>> {
        self.names(name, ':')
    }
}

#[derive(Args)]
pub struct Set {
    /// The filter's key
    key: OsString,
    #[command(flatten)]
    pub shards: Shards,
}

impl Set {
    pub fn keys(&self) -> Vec<Vec<u8>> {
        self.shards.keys(self.key.as_bytes())
    }
}

impl fmt::Display for Set {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        Escaped(self.key.as_bytes()).fmt(formatter)
    }
}

//! Commands that take items, and the nearest that each store has.

use std::ops::Range;

use ironbloom::filter::Family;

use crate::load::Load;
use crate::scene::Scene;
use crate::side::{Side, Store};

#[derive(Clone, Copy)]
pub struct Op {
    command: &'static str,
    /// The word before the items.
    keyword: Option<&'static str>,
    /// Items in each command.
    pub batch: u64,
}

pub const fn plain(command: &'static str, batch: u64) -> Op {
    Op { command, keyword: None, batch }
}

pub const fn insert(command: &'static str, batch: u64) -> Op {
    Op { command, keyword: Some("ITEMS"), batch }
}

pub const fn bulk(command: &'static str) -> Op {
    Op { command, keyword: Some("LINES"), batch: 1000 }
}

impl Op {
    pub fn label(self) -> String {
        let Self { command, batch, .. } = self;
        if batch == 1 { command.into() } else { format!("{command} ×{batch}") }
    }

    /// The cost of sending the numbered items to their keys in `scene`.
    pub fn run(self, side: &mut Side, scene: &Scene, numbers: Range<u64>) -> f64 {
        side.run(self.load(side, scene, numbers, |number| scene.key_of(number)))
    }

    /// The cost of looking up the same items, in the same batches, in a key that is missing.
    pub fn floor(self, side: &mut Side, scene: &Scene, numbers: Range<u64>) -> f64 {
        let lookup = match self {
            Self { keyword: Some("LINES"), .. } => bulk("BULKEXISTS"),
            Self { batch: 1, .. } => plain("EXISTS", 1),
            Self { batch, .. } => plain("MEXISTS", batch),
        };
        side.run(lookup.load(side, scene, numbers, |_| "missing".into()))
    }

    /// The commands for `side`. `key_of` gets the number of each command's first item.
    pub fn load(
        self,
        side: &Side,
        scene: &Scene,
        numbers: Range<u64>,
        key_of: impl Fn(u64) -> String,
    ) -> Load {
        let Self { command, keyword, batch } = self.nearest(side.store, scene.family);
        let command = format!("{}{command}", side.prefix(scene.family));
        let mut load = Load::default();
        for first in numbers.clone().step_by(batch as usize) {
            let (key, lines) = (key_of(first), scene.lines(first..numbers.end.min(first + batch)));
            let head = [command.as_str(), &key].into_iter().chain(keyword).map(str::as_bytes);
            if side.store == Store::Bitmap {
                let bits = (first..numbers.end.min(first + batch)).map(|it| scene.offset_of(it));
                load.push(bit_command(&command, &key, bits).split(' ').map(str::as_bytes));
            } else if keyword == Some("LINES") {
                load.push(head.chain([&lines[..]]));
            } else {
                load.push(head.chain(scene.items(&lines)));
            }
        }
        load
    }

    fn nearest(self, store: Store, family: Family) -> Self {
        let batch = self.batch;
        match (store, self.command) {
            (Store::RedisBloom, "BULKADD") => {
                family.pick(plain("MADD", batch), insert("INSERT", batch))
            }
            (Store::RedisBloom, "GUARD") if batch == 1 => plain("EXISTS", 1),
            (Store::RedisBloom, "BULKEXISTS" | "GUARD") => plain("MEXISTS", batch),
            (Store::RedisBloom, "MDEL") => plain("DEL", 1),
            (Store::Ironbloom | Store::Beside | Store::RedisBloom, _) => self,
            (Store::Sets, "EXISTS" | "COUNT") => plain("SISMEMBER", 1),
            (Store::Sets, "MEXISTS" | "BULKEXISTS" | "GUARD") => plain("SMISMEMBER", batch),
            (Store::Sets, "DEL" | "MDEL") => plain("SREM", batch),
            (Store::Sets, _) => plain("SADD", batch),
            (Store::Bitmap, "EXISTS" | "GUARD") if batch == 1 => plain("GETBIT", 1),
            (Store::Bitmap, "MEXISTS" | "BULKEXISTS" | "GUARD") => plain("BITFIELD_RO", batch),
            (Store::Bitmap, "ADD") => plain("SETBIT", 1),
            (Store::Bitmap, _) => plain("BITFIELD", batch),
        }
    }
}

/// One of the server's commands for bitmaps, on these bits.
fn bit_command(command: &str, key: &str, bits: impl Iterator<Item = u64>) -> String {
    let (before, after) = match command {
        "GETBIT" => ("", ""),
        "SETBIT" => ("", " 1"),
        "BITFIELD_RO" => ("GET u1 ", ""),
        _bitfield => ("SET u1 ", " 1"),
    };
    let arguments: String = bits.map(|bit| format!(" {before}{bit}{after}")).collect();
    format!("{command} {key}{arguments}")
}

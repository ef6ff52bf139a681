//! The commands that made a format's fixtures.

use std::fs;

use base64::prelude::*;
use ironbloom::filter::{BloomSpec, CuckooSpec, Spec};
use redis::Connection;

use super::{Chunks, Fixtures, HALF, load, load_halves, observe};
use crate::support::imported::empty_chunks;
use testkit::{Family, Server, Talk, command, item, version};

pub const BEGIN: &str = "REBUILD $ BEGIN CAPACITY 200 SEED 99 TOKEN 7 LEASE 60 AT 1700000000000";
pub const COMMIT: &str = "REBUILD $ COMMIT 7 AT 1700000001000";

pub struct Recipe {
    pub fixtures: Fixtures,
    /// Keys, and the steps that make them. `ADD n` adds the first `n` items, `DEL n` deletes them,
    /// `IDS n` adds the first `n` multiples of three, and `$` stands for the key.
    pub keys: &'static [(&'static str, &'static [&'static str])],
}

impl Recipe {
    /// Replicas and replay rely on this, whatever their platform or version.
    pub fn assert_gives_the_same_bytes(&self) {
        let (made, saved) = (Server::start(), Server::start());
        let chunks = self.make_keys(&mut made.connect());
        self.fixtures.load_chunks(&mut saved.connect());
        for (key, chunks) in chunks {
            load(&mut made.connect(), &format!("{key}:copy"), &chunks);
            let digest = |server: &Server, suffix| {
                server.connect().run(&format!("DEBUG DIGEST-VALUE {key}{suffix}"))
            };
            assert_eq!(digest(&made, ":copy"), digest(&saved, ""), "{key}");
        }
    }

    /// Writes the fixtures of a new format, in a new folder. It needs Redis 6.2, whose files every
    /// supported server reads.
    pub fn write(&self, half_loaded: &[&str]) {
        assert!(!version().at_least(7, 0), "use Redis 6.2");
        fs::create_dir(self.fixtures.path("")).expect("released fixtures are never rewritten");
        let server = Server::builder()
            .args("--appendonly yes --appendfsync always --aof-use-rdb-preamble no")
            .start();
        let con = &mut server.connect();
        let keep = |from: &str, to: &str| {
            fs::copy(server.dir().join(from), self.fixtures.path(to)).unwrap()
        };

        let chunks = self.make_keys(con);
        load_halves(con, &chunks, half_loaded.iter().copied());
        keep("appendonly.aof", "commands.aof");
        con.rewrite_aof();
        keep("appendonly.aof", "rewritten.aof");
        con.check("SAVE", "OK");
        keep("dump.rdb", "dump.rdb");
        fs::write(self.fixtures.path("chunks.json"), serde_json::to_string(&chunks).unwrap())
            .unwrap();
        let halves: Vec<_> = half_loaded.iter().map(|key| format!("{key}{HALF}")).collect();
        let keys: Vec<_> = self
            .keys
            .iter()
            .map(|(key, _)| *key)
            .chain(halves.iter().map(String::as_str))
            .collect();
        fs::write(
            self.fixtures.path("expected.txt"),
            observe(con, &keys, &chunks).join("\n") + "\n",
        )
        .unwrap();
    }

    fn make_keys(&self, con: &mut Connection) -> Chunks {
        let mut dumps = Chunks::new();
        for &(key, steps) in self.keys {
            let family = if key.starts_with("BF") { Family::Bloom } else { Family::Cuckoo };
            steps.iter().for_each(|step| take_step(con, family, key, step));
            let (dump, mut cursor) = (dumps.entry(key.into()).or_default(), 0);
            while let (next @ 1.., Some(data)) =
                con.ask::<(u64, Option<Vec<u8>>)>(&format!("{family}.SCANDUMP {key} {cursor}"))
            {
                dump.push((next, BASE64_STANDARD.encode(data)));
                cursor = next;
            }
        }
        dumps
    }
}

fn take_step(con: &mut Connection, family: Family, key: &str, step: &str) {
    let first = |count: &str| 0..count.parse().unwrap();
    match step.split_once(' ') {
        Some(("ADD", count)) => con.add_all(family, key, first(count)),
        Some(("IDS", count)) => {
            let ids: String = first(count).map(|number| format!("{}\n", number * 3)).collect();
            command(&format!("BF.BULKADD {key} LINES")).arg(ids).exec(con).unwrap();
        }
        Some(("DEL", count)) => {
            let items: Vec<_> = first(count).map(item).collect();
            command(&format!("CF.MDEL {key}")).arg(items).exec(con).unwrap();
        }
        Some(_) => con.ask(&format!("{family}.{}", step.replace('$', key))),
        None => {
            let spec = match family {
                Family::Bloom => Spec::ImportedBloom(BloomSpec::DEFAULT),
                Family::Cuckoo => Spec::ImportedCuckoo(CuckooSpec::REDISBLOOM),
            };
            for (cursor, data) in empty_chunks(spec) {
                load(con, key, &[(cursor, BASE64_STANDARD.encode(data))]);
            }
        }
    }
}

//! Filters in every state, made by every command that writes, for tests that move data around.

use super::{Chunk, Client};
use testkit::{Family, Server, Talk};

const ITEMS: u64 = 3000;

/// Each family has a database of its own, so that both can use the same key names.
pub fn client(server: &Server, family: Family) -> Client {
    let mut client = Client::new(server, family);
    client.check(&format!("SELECT {}", family as u8), "OK");
    client
}

/// The specimens of both families on one server.
pub struct Specimens {
    withheld: [Chunk; 2],
}

impl Specimens {
    pub fn create(server: &Server) -> Self {
        Self { withheld: Family::ALL.map(|family| create(&mut client(server, family))) }
    }

    /// Asserts that the specimens answer as they did, which a replica can do too.
    pub fn check(&self, server: &Server) {
        for family in Family::ALL {
            check(&mut client(server, family));
        }
    }

    /// Asserts that the work that was under way can be finished, as a log would finish it.
    pub fn finish(&self, server: &Server) {
        for (family, chunk) in Family::ALL.into_iter().zip(&self.withheld) {
            let client = &mut client(server, family);
            finish_loading(client, chunk);
            client.script(
                "XF.REBUILD rebuilding COMMIT 2 AT 1700000000000 => OK
                 XF.MEXISTS rebuilding added fed a => [1, 1, 0]",
            );
        }
    }
}

/// Returns the chunk that the key `loading` still lacks.
pub fn create(client: &mut Client) -> Chunk {
    client.fill("grown", 0..ITEMS);
    let mut chunks = client.dump("grown");
    client.load("loaded", &chunks);
    let withheld = chunks.pop().unwrap();
    client.load("loading", &chunks);
    client.reserve("reserved", 500, "");
    client.fill("reserved", 0..ITEMS);
    for key in ["guarding", "distrusted", "aborted", "rebuilding"] {
        client.script(&format!(
            "XF.REBUILD {key} BEGIN SEED 1 TOKEN 1
             XF.REBUILD {key} ADD 1 a
             XF.REBUILD {key} COMMIT 1"
        ));
    }
    client.script(
        "XF.RESERVE empty $RATE 1000
         XF.ADD bare a
         XF.BULKADD bulk WIDTH 1 abc
         XF.INSERT expiring EX 5000 ITEMS a
         XF.ADD cleared a
         XF.CLEAR cleared
         COPY grown copied
         XF.REBUILD distrusted DISTRUST
         XF.REBUILD aborted BEGIN
         XF.REBUILD aborted ABORT
         XF.REBUILD begun BEGIN
         XF.REBUILD rebuilding BEGIN SEED 2 TOKEN 2
         XF.REBUILD rebuilding ADD 2 fed
         XF.ADD rebuilding added",
    );
    if client.family == Family::Bloom {
        let earlier = client.now() - 2_000_000;
        client.run_on_items("BF.MADD many", 0..1000);
        client.script(&format!(
            "BF.INSERT window WINDOW 4000 AT {earlier} ITEMS a
             BF.ADD window b
             BF.BULKADD window LINES c
             BF.MERGE merged bulk"
        ));
    } else {
        client.fill("shrunk", 0..ITEMS);
        client.run_on_items("CF.MDEL shrunk", 100..ITEMS);
        client.script(
            "CF.COMPACT shrunk
             CF.INSERT repeats ITEMS a a a a a a a a a a
             CF.ADDNX repeats b
             CF.DEL repeats a",
        );
    }
    withheld
}

pub fn check(client: &mut Client) {
    for key in ["grown", "loaded", "copied", "reserved"] {
        client.assert_finds(key, 0..ITEMS);
    }
    client.script(
        "XF.EXISTS loading a => -still loading
         XF.STATS empty
         XF.EXISTS bare a => 1
         XF.MEXISTS bulk a b c => [1, 1, 1]
         XF.CARD cleared => 0
         XF.MEXISTS guarding a z => [1, 0]
         XF.GUARD distrusted a z => [1, 1]
         XF.MEXISTS rebuilding added fed => [1, 0]",
    );
    assert!((4000..=5000).contains(&client.ask::<i64>("TTL expiring")));
    if client.family == Family::Bloom {
        client.assert_finds("many", 0..1000);
        client.script(
            "BF.MEXISTS window a b c => [1, 1, 1]
             BF.MEXISTS merged a b c => [1, 1, 1]",
        );
    } else {
        client.assert_finds("shrunk", 0..100);
        client.check("CF.COUNT repeats a", "9");
    }
}

pub fn finish_loading(client: &mut Client, withheld: &Chunk) {
    assert_eq!(client.offer("loading", withheld), "OK");
    assert_eq!(client.digest_of("loading"), client.digest_of("grown"));
}

//! Logs and files of earlier releases in which keys are copied, moved and merged in mid-rebuild.
//!
//! Version 0.1 let such a rebuild go on, and version 0.2 dropped it without telling the log.

use std::fs;

use super::{Fixtures, RELEASES, answers, released};
use crate::support::{Client, forward};
use testkit::{Family, Server, Talk, version};

const TRIPS: [(&str, &str); 6] = [
    ("copied", "COPY $:source $"),
    ("renamed", "RENAME $:source $"),
    ("restored", "RESTORE"),
    ("moved", "RENAME $:source $ \n MOVE $ 1 \n SELECT 1 \n MOVE $ 0 \n SELECT 0"),
    ("swapped", "RENAME $:source $ \n SWAPDB 0 1 \n SWAPDB 0 1"),
    ("distrusted", "RENAME $:source $ \n BF.DISTRUST restart"),
];
/// Each release refuses some of these, and so keeps them out of its log.
const ENDINGS: [(&str, &str); 4] = [
    ("left", ""),
    ("committed", "XF.REBUILD $ ADD 7 item:5 \n XF.REBUILD $ COMMIT 7 FORCE"),
    ("merged", "BF.MERGE $ BF:other"),
    (
        "rebuilt",
        "XF.REBUILD $ BEGIN CAPACITY 50 SEED 3 TOKEN 8 \n XF.REBUILD $ ADD 8 item:6 \n XF.REBUILD $ COMMIT 8 FORCE",
    ),
];
/// Each log, and `aof-use-rdb-preamble` if it is rewritten between the trips and the endings.
const LOGS: [(&str, Option<&str>); 3] =
    [("commands.aof", None), ("rewritten.aof", Some("no")), ("preamble.aof", Some("yes"))];
const FOLDERS: [Fixtures; 2] = [Fixtures("mid-rebuild/format-1"), Fixtures("mid-rebuild/format-2")];

#[test]
fn they_open_whole_and_do_not_guard() {
    for fixtures in FOLDERS {
        for (log, _) in LOGS {
            let server = fixtures.server_from(log).start();
            assert_eq!(answers(&server), fixtures.expected(), "{} {log}", fixtures.0);
            assert_eq!(server.connect().info::<u64>("bf_guards_on"), 0);
        }
    }
}

#[test]
fn a_client_can_pipe_in_those_of_version_0_2() {
    for log in ["commands.aof", "rewritten.aof"] {
        let server = Server::start();
        forward(&mut server.connect(), &fs::read(FOLDERS[1].path(log)).unwrap());
        assert_eq!(answers(&server), FOLDERS[1].expected(), "{log}");
        assert_eq!(server.connect().info::<u64>("bf_guards_on"), 0);
    }
}

/// Calls `visit` for each family, trip and ending, with the key's name.
fn for_each_key(server: &Server, visit: impl Fn(&mut Client, &str, &str, &str)) {
    for family in Family::ALL {
        let client = &mut Client::new(server, family);
        for (trip_name, trip) in TRIPS {
            for (ending_name, ending) in ENDINGS {
                visit(client, &format!("{family}:{trip_name}:{ending_name}"), trip, ending);
            }
        }
    }
}

fn try_lines(client: &mut Client, lines: &str, key: &str) {
    for line in client.expand(lines).replace('$', key).lines() {
        client.run(line);
    }
}

pub fn take_trips(server: &Server) {
    let client = &mut Client::new(server, Family::Bloom);
    client.reserve("BF:other", 50, "");
    client.fill("BF:other", 40..50);
    for_each_key(server, |client, key, trip, _| {
        let source = &format!("{key}:source");
        client.reserve(source, 50, "");
        client.fill(source, 10..20);
        client.script(&format!("XF.REBUILD {source} BEGIN CAPACITY 50 SEED 2 TOKEN 7"));
        client.run_on_items(&format!("XF.REBUILD {source} ADD 7"), 20..30);
        if trip == "RESTORE" {
            let payload: Vec<u8> = client.ask(&format!("DUMP {source}"));
            assert_eq!(client.run_on_data(&format!("RESTORE {key} 0"), payload), "OK");
        } else {
            try_lines(client, trip, key);
        }
    });
}

pub fn take_endings(server: &Server) {
    for_each_key(server, |client, key, _, ending| {
        client.fill(key, 30..40);
        try_lines(client, ending, key);
    });
}

/// The recipe for the fixtures. It needs Redis 6.2, whose files every supported server reads.
#[test]
#[ignore = "writes fixtures"]
fn write_fixtures() {
    assert!(!version().at_least(7, 0), "use Redis 6.2");
    for (fixtures, release) in FOLDERS.into_iter().zip(RELEASES) {
        assert!(!fixtures.path("").exists(), "released fixtures are never rewritten");
        fs::create_dir_all(fixtures.path("")).unwrap();
        for (log, preamble) in LOGS {
            let server =
                released(release).unwrap().args("--appendonly yes --appendfsync always").start();
            take_trips(&server);
            if let Some(preamble) = preamble {
                server
                    .connect()
                    .check(&format!("CONFIG SET aof-use-rdb-preamble {preamble}"), "OK");
                server.connect().rewrite_aof();
            }
            take_endings(&server);
            fs::copy(server.dir().join("appendonly.aof"), fixtures.path(log)).unwrap();
            fs::write(fixtures.path("expected.txt"), answers(&server).join("\n") + "\n").unwrap();
        }
    }
}

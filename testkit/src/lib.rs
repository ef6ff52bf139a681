//! Starts real servers with the freshly built module, and talks to them.
//!
//! ```ignore
//! use testkit::{Family, Server, Talk};
//!
//! let mut server = Server::builder().args("--appendonly yes").start();
//! let mut con = server.connect();
//! con.check("BF.MADD key a 'b c' a", "[1, 1, 0]");
//! con.check("BF.RESERVE key 0.01 100", "-ERR item exists");
//! con.add_all(Family::Cuckoo, "many", 0..10_000);
//! server.restart();
//! server.connect().assert_holds(Family::Cuckoo, "many", 0..10_000);
//! ```
//!
//! | Item | Use |
//! |---|---|
//! | [`Builder`] | `args`, `module_args`, `module`, `file`, `allow_critical`; then `start` or `start_failure` |
//! | [`peer`] | A builder for RedisBloom: `let Some(peer) = peer() else { return };` |
//! | [`Server`] | `start`, `connect`, `connect_resp3`, `port`, `dir`, `log`, `restart`, `restart_with`, `stop`, `kill`, `resume`, `freeze`, `thaw`, `replica`, `replica_with`, `sync` |
//! | [`Talk`] | On any connection: `check`, `check_error`, `run`, `ask`, `value`, `info`, `digest`, `rewrite_aof`, `add_all`, `count_present`, `assert_holds` |
//! | [`command`], [`render`] | A text line as a command, to append binary arguments to; a reply as text |
//! | [`Family`], [`item`] | The same test for BF and CF, on generated items |
//! | [`version`] | `is_valkey`, `at_least(7, 0)`; known without starting a server |
//! | [`wait_until`], [`skip`] | Poll with a timeout; say why a test does nothing |
//!
//! Dropping a server fails the test if it crashed, or logged an error while applying an AOF or a
//! replication stream. `docs/testing.md` lists the environment variables that choose the server.

pub mod cluster;
pub mod databases;
pub mod users;

mod backend;
mod builder;
mod family;
mod library;
mod port;
mod server;
mod talk;
mod version;
mod wait;

pub use backend::{Backend, IMAGE, backend, wrapper};
pub use builder::{Builder, peer, peer_path};
pub use family::{Family, item};
pub use library::module_path;
pub use port::Port;
pub use server::{Server, connect};
pub use talk::{Talk, command, render};
pub use version::{Version, version};
pub use wait::{timeout, wait_until};

use std::io::Write;

/// Says why the current test checks nothing on this server. When `CI` is set, that fails the test
/// unless `scripts/allowed-skips.txt` lists the reason for this server.
#[track_caller]
pub fn skip(reason: &str) {
    announce(&format!("skipping {}: {reason}", std::thread::current().name().unwrap_or("a test")));
    if std::env::var_os("CI").is_none_or(|value| value.is_empty()) {
        return;
    }
    let banner = backend::version_banner().to_lowercase();
    let server = banner.replace(" server v=", "-").split(' ').take(1).collect::<String>();
    let is_this_server = |name: &str| match name {
        "any" => true,
        "image" => backend() == Backend::Docker,
        "local" => backend() == Backend::Local,
        release => server.starts_with(&format!("{release}.")),
    };
    let is_allowed = include_str!("../../scripts/allowed-skips.txt")
        .lines()
        .filter_map(|line| line.split_once('|'))
        .any(|(names, why)| why.trim() == reason && names.split_whitespace().any(is_this_server));
    assert!(is_allowed, "scripts/allowed-skips.txt does not allow `{reason}` on {server}");
}

/// Unlike `eprintln!`, this is not swallowed when the test passes.
pub fn announce(message: &str) {
    writeln!(std::io::stderr(), "{message}").expect("stderr is writable");
}

fn split_words(line: &str) -> Vec<String> {
    shlex::split(line).unwrap_or_else(|| panic!("unbalanced quotes in `{line}`"))
}

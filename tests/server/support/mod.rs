//! What the tests of commands share on top of the harness.

mod client;
pub mod imported;
mod pool;
pub mod specimens;

pub use client::{Chunk, Client};
pub use pool::{each_family, with_client};

use redis::Connection;

use testkit::{Builder, Server, Talk, render, version};

/// Sends a log of commands as a client would, and asserts that none fails.
pub fn forward(con: &mut Connection, log: &[u8]) {
    con.send_packed_command(&[log, b"ECHO end\r\n"].concat()).unwrap();
    let mut reply = String::new();
    while reply != "end" {
        reply = render(&con.recv_response().unwrap());
        assert!(!reply.contains('-'), "{reply}");
    }
}

/// Settings under which a server that consulted them would build other filters, or none.
pub fn with_contrary_settings(builder: Builder) -> Builder {
    builder.module_args(
        "bf-expansion-factor 0 bf-initial-size 7 bf-error-rate 0.3 bf-max-size 100 \
         cf-expansion-factor 0 cf-initial-size 16 cf-bucket-size 1 cf-max-iterations 1 \
         cf-max-expansions 1",
    )
}

/// A setting's name in `CONFIG`. Only Redis 8 lets a module leave out its prefix.
pub fn config_name(setting: &str) -> String {
    if version().at_least(8, 0) { setting.into() } else { format!("bf.{setting}") }
}

/// Asserts that the replica, and the primary once restarted with `change`, have the same data.
#[track_caller]
pub fn assert_replica_and_replay_agree(
    primary: &mut Server,
    replica: &Server,
    change: impl FnOnce(Builder) -> Builder,
) {
    let digest = primary.connect().digest();
    primary.sync(replica);
    assert_eq!(replica.connect().digest(), digest, "the replica differs");
    primary.restart_with(change);
    assert_eq!(primary.connect().digest(), digest, "the replay differs");
}

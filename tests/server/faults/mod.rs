//! Small inputs that once lost items, memory or time without an error, in each layout.

mod clocks;
mod costs;
mod dumps;
mod fake_primary;
mod layouts;
mod maxmemory;
mod migration;
mod rates;
mod settings;
mod stream;
mod text;
mod windows;

use redis::Cmd;

use testkit::{Builder, Server};

/// A server that starts from an AOF of these commands.
fn replaying(commands: impl IntoIterator<Item = Cmd>) -> Builder {
    let log = commands.into_iter().flat_map(|command| command.get_packed_command());
    Server::builder().args("--appendonly yes").file("appendonly.aof", Vec::from_iter(log))
}

//! One way to talk to a single server, a primary behind Sentinel, or a Cluster.

mod commands;
mod endpoint;
mod mode;
mod node;
mod refusal;
mod scratch;
mod sentinel;
mod server;
mod stats;

use anyhow::{Context, Result};
use redis::{FromRedisValue, Value};

pub use self::commands::{Lease, NewGeneration};
pub use self::endpoint::{Endpoint, Login, Route, is_tls};
pub use self::mode::Mode;
pub use self::refusal::Refusal;
pub use self::scratch::Scratch;
pub use self::sentinel::Sentinels;
pub use self::server::{Request, Server};
pub use self::stats::{Family, GuardState, GuardStats, Stats};
#[cfg(test)]
pub use self::stats::{RangeStats, RebuildStats};

pub fn parse<T: FromRedisValue>(reply: Value) -> Result<T> {
    redis::from_redis_value(reply).context("the server's reply is not what ironbloom sends")
}

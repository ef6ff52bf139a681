//! One way to talk to a single server, a primary behind Sentinel, or a Cluster.

mod endpoint;
mod filter;
mod link;
mod pipeline;
mod refusal;
mod scratch;

use std::collections::HashMap;

use anyhow::{Context, Result};
use redis::cluster_routing::{
    MultipleNodeRoutingInfo, ResponsePolicy, RoutingInfo, SingleNodeRoutingInfo,
};
use redis::{Cmd, FromRedisValue, Value};

pub use self::endpoint::{Endpoint, EndpointOptions};
pub use self::filter::{Family, Stats};
pub use self::link::Mode;
use self::link::{Link, Transport};
pub use self::pipeline::Pipeline;
pub use self::refusal::says;
pub use self::scratch::Scratch;

/// Connects when first used, and again on the call after one that lost the connection.
pub struct Server {
    endpoint: Endpoint,
    link: Option<Link>,
}

impl Server {
    pub fn new(endpoint: Endpoint) -> Self {
        Self { endpoint, link: None }
    }

    pub fn mode(&mut self) -> Result<Mode> {
        Ok(self.link()?.mode)
    }

    /// Starts a command of the module, such as `BF.STATS key`.
    pub fn command(&mut self, family: Family, name: &str, key: &[u8]) -> Result<Cmd> {
        let mut command = redis::cmd(&format!("{}.{name}", self.mode()?.prefix(family)));
        command.arg(key);
        Ok(command)
    }

    /// Runs a command on the primary that holds `key`.
    pub fn call<T: FromRedisValue>(&mut self, key: &[u8], command: &Cmd) -> Result<T> {
        parse(self.with_link(|link| link.request(command, link::owner_of(key)))?)
    }

    /// Runs commands on one slot as a transaction.
    pub fn call_atomically<T: FromRedisValue>(&mut self, commands: &[&Cmd]) -> Result<T> {
        parse(self.with_link(|link| link.transact(commands))?)
    }

    /// The address of each primary, in order.
    pub fn primaries(&mut self) -> Result<Vec<String>> {
        let link = self.link()?;
        if let Transport::Single(_) = link.transport {
            return Ok(vec![link.address.to_string()]);
        }
        let all = (MultipleNodeRoutingInfo::AllMasters, Some(ResponsePolicy::Special));
        let ping = |link: &mut Link| link.request(&redis::cmd("PING"), RoutingInfo::MultiNode(all));
        let replies: HashMap<String, Value> = parse(self.with_link(ping)?)?;
        let mut addresses = Vec::from_iter(replies.into_keys());
        addresses.sort();
        Ok(addresses)
    }

    /// Runs a command on one of [`Server::primaries`].
    pub fn call_node<T: FromRedisValue>(&mut self, address: &str, command: &Cmd) -> Result<T> {
        // A Unix socket has no port, but is never one node of several either.
        let node = match address.rsplit_once(':').map(|(host, port)| (host, port.parse())) {
            Some((host, Ok(port))) => SingleNodeRoutingInfo::ByAddress { host: host.into(), port },
            _ => SingleNodeRoutingInfo::RandomPrimary,
        };
        parse(self.with_link(|link| link.request(command, RoutingInfo::SingleNode(node)))?)
    }

    /// Leaves a primary that Sentinel has replaced. It goes on answering for several seconds.
    pub fn follow_failover(&mut self) {
        if let Some(link) = &self.link
            && let Ok(Some(primary)) = self.endpoint.ask_sentinels()
            && primary != link.address
        {
            self.disconnect();
        }
    }

    /// Makes the next call find the primary afresh.
    pub fn disconnect(&mut self) {
        self.link = None;
    }

    fn link(&mut self) -> Result<&mut Link> {
        let link = self.link.take().map_or_else(|| Link::open(&self.endpoint), Ok)?;
        Ok(self.link.insert(link))
    }

    fn with_link<T>(&mut self, act: impl FnOnce(&mut Link) -> redis::RedisResult<T>) -> Result<T> {
        let link = self.link()?;
        match act(link) {
            Ok(reply) => Ok(reply),
            Err(error) if error.code().is_some() => Err(refusal::explain(error)),
            Err(error) => {
                let peer = match link.transport {
                    Transport::Single(_) => link.address.to_string(),
                    Transport::Cluster(_) => "the Cluster".into(),
                };
                self.disconnect();
                Err(refusal::explain(error).context(format!("lost the connection to {peer}")))
            }
        }
    }
}

fn parse<T: FromRedisValue>(reply: Value) -> Result<T> {
    redis::from_redis_value(reply).context("the server's reply is not what ironbloom sends")
}

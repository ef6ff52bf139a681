//! How the drill's clients find the primary.

use std::time::Duration;

use redis::cluster::ClusterClient;
use redis::sentinel::{SentinelClient, SentinelServerType};
use redis::{Client, Cmd, ConnectionLike, FromRedisValue, RedisResult};

use crate::tool::Tool;

pub const SERVICE: &str = "shop";

#[derive(Clone)]
pub enum Route {
    Direct(String),
    Sentinel(String),
    Cluster(Vec<String>),
}

impl Route {
    pub fn tool(&self) -> Tool {
        match self {
            Self::Direct(url) => Tool::at(url),
            Self::Sentinel(url) => Tool::at(url).with("IRONBLOOM_SENTINEL", SERVICE),
            Self::Cluster(urls) => Tool::at(&urls.join(" ")),
        }
    }

    pub fn client(&self) -> Reconnecting {
        Reconnecting { route: self.clone(), connection: None }
    }

    fn connect(&self) -> RedisResult<Box<dyn ConnectionLike + Send>> {
        Ok(match self {
            Self::Direct(url) => Box::new(Client::open(url.as_str())?.get_connection()?),
            Self::Sentinel(url) => {
                let role = SentinelServerType::Master;
                let mut client = SentinelClient::build(vec![url.as_str()], SERVICE, None, role)?;
                Box::new(client.get_connection()?)
            }
            Self::Cluster(urls) => {
                let builder = ClusterClient::builder(urls.clone()).retries(0);
                Box::new(
                    builder.connection_timeout(Duration::from_secs(1)).build()?.get_connection()?,
                )
            }
        })
    }
}

/// Stays with one primary until a command fails, as most clients do.
pub struct Reconnecting {
    route: Route,
    connection: Option<Box<dyn ConnectionLike + Send>>,
}

impl Reconnecting {
    pub fn ask<T: FromRedisValue>(&mut self, command: &Cmd) -> RedisResult<T> {
        let mut connection = self.connection.take().map_or_else(|| self.route.connect(), Ok)?;
        let reply = command.query(connection.as_mut())?;
        self.connection = Some(connection);
        Ok(reply)
    }

    /// Makes the next command look for the primary again.
    pub fn hang_up(&mut self) {
        self.connection = None;
    }
}

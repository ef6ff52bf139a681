//! An open connection, and what the server said about itself.

use std::collections::HashMap;

use anyhow::{Context, Result, bail};
use redis::cluster::ClusterConnection;
use redis::cluster_routing::{Route, RoutingInfo, SingleNodeRoutingInfo, SlotAddr};
use redis::{Cmd, Connection, ConnectionAddr, ConnectionLike, RedisResult, Value};

use super::refusal::explain;
use super::{Endpoint, Family, parse};

/// Which names the module goes by.
#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Alone,
    /// Next to RedisBloom or valkey-bloom, which has the usual names.
    Beside,
}

impl Mode {
    /// Also its section of `INFO`, and the start of each field there.
    pub fn module_name(self) -> &'static str {
        match self {
            Self::Alone => "bf",
            Self::Beside => "ibf",
        }
    }

    pub(super) fn prefix(self, family: Family) -> &'static str {
        match (self, family) {
            (Self::Alone, Family::Bloom) => "BF",
            (Self::Alone, Family::Cuckoo) => "CF",
            (Self::Beside, Family::Bloom) => "IBF",
            (Self::Beside, Family::Cuckoo) => "ICF",
        }
    }

    /// What `TYPE` calls the module's keys.
    pub fn key_types(self) -> &'static [(&'static str, Family)] {
        const TYPES: [(&str, Family); 4] = [
            ("ironbloom", Family::Bloom),
            ("ironbl-CF", Family::Cuckoo),
            ("MBbloom--", Family::Bloom),
            ("MBbloomCF", Family::Cuckoo),
        ];
        match self {
            Self::Alone => &TYPES,
            Self::Beside => &TYPES[..2],
        }
    }
}

pub(super) enum Transport {
    Single(Box<Connection>),
    Cluster(Box<ClusterConnection>),
}

pub(super) struct Link {
    pub transport: Transport,
    pub address: ConnectionAddr,
    pub mode: Mode,
}

impl Link {
    pub fn open(endpoint: &Endpoint) -> Result<Self> {
        let (address, mut connection) = endpoint.connect()?;
        // Unlike MODULE LIST and INFO, HELLO is open to every user.
        let mut hello: HashMap<String, Value> = match redis::cmd("HELLO").query(&mut connection) {
            Err(error) if error.code() == Some("NOAUTH") => {
                bail!("{address} needs a password: set IRONBLOOM_PASSWORD")
            }
            reply => reply.map_err(explain).with_context(|| format!("cannot greet {address}"))?,
        };
        let mut field = |name: &str| hello.remove(name).unwrap_or(Value::Nil);
        let transport = match parse::<String>(field("mode"))?.as_str() {
            "sentinel" => bail!("{address} is a Sentinel: name its service with --sentinel"),
            "cluster" => Transport::Cluster(Box::new(endpoint.connect_cluster()?)),
            _ => Transport::Single(Box::new(connection)),
        };
        let modules: Vec<HashMap<String, Value>> = parse(field("modules"))?;
        let is_loaded = |mode: &Mode| {
            let name = Value::BulkString(mode.module_name().into());
            modules.iter().any(|module| module.get("name") == Some(&name))
        };
        let Some(mode) = [Mode::Beside, Mode::Alone].into_iter().find(is_loaded) else {
            bail!("{address} has not loaded the ironbloom module");
        };
        let mut link = Self { transport, address, mode };
        link.refuse_namesakes()?;
        Ok(link)
    }

    /// RedisBloom and valkey-bloom are called `bf` too, but have no `BF.STATS`. Sent without its
    /// key, the command touches nothing.
    fn refuse_namesakes(&mut self) -> Result<()> {
        let probe = redis::cmd(&format!("{}.STATS", self.mode.prefix(Family::Bloom)));
        match self.request(&probe, RoutingInfo::SingleNode(SingleNodeRoutingInfo::RandomPrimary)) {
            Err(error) if error.detail().is_some_and(|text| text.contains("unknown command")) => {
                bail!("{} has loaded another Bloom module, not ironbloom", self.address)
            }
            _ => Ok(()),
        }
    }

    pub fn request(&mut self, command: &Cmd, routing: RoutingInfo) -> RedisResult<Value> {
        let reply = match &mut self.transport {
            Transport::Single(connection) => connection.req_command(command),
            Transport::Cluster(cluster) => cluster.route_command(command, routing),
        };
        reply?.extract_error()
    }

    /// A Cluster routes the transaction by its first command.
    pub fn transact(&mut self, commands: &[&Cmd]) -> RedisResult<Value> {
        let mut transaction = redis::pipe();
        transaction.atomic();
        for &command in commands {
            transaction.add_command(command.clone());
        }
        let connection: &mut dyn ConnectionLike = match &mut self.transport {
            Transport::Single(connection) => connection.as_mut(),
            Transport::Cluster(cluster) => cluster.as_mut(),
        };
        let packed = transaction.get_packed_pipeline();
        let mut replies = connection.req_packed_commands(&packed, 1 + commands.len(), 1)?;
        replies.pop().unwrap_or(Value::Nil).extract_error()
    }
}

pub(super) fn owner_of(key: &[u8]) -> RoutingInfo {
    let route = Route::with_key(key, SlotAddr::Master);
    RoutingInfo::SingleNode(SingleNodeRoutingInfo::SpecificNode(route))
}

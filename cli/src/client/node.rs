//! A connection to one server, and what that said about itself.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use redis::{Connection, ConnectionAddr, ConnectionLike, RedisResult, Value};

use super::endpoint::{Login, referred};
use super::refusal::explain;
use super::{Family, Mode, Refusal, parse};

/// Just under the shortest `timeout` after which a server closes an idle connection.
const SURELY_OPEN_FOR: Duration = Duration::from_millis(900);

pub(super) struct Node {
    pub address: ConnectionAddr,
    pub mode: Mode,
    pub is_cluster: bool,
    pub is_primary: bool,
    connection: Connection,
    used_at: Instant,
}

impl Node {
    pub fn open(login: &Login, address: &ConnectionAddr, timeout: Duration) -> Result<Self> {
        let mut connection = login.open(address, timeout)?;
        // Unlike MODULE LIST and INFO, HELLO is open to every user.
        let hello = redis::cmd("HELLO").query(&mut connection).map_err(explain);
        let mut hello: HashMap<String, Value> = Refusal::NeedsPassword
            .tolerate(hello)
            .with_context(|| {
                format!("cannot greet {address}, which must be a server and not a proxy")
            })?
            .with_context(|| format!("{address} needs a password: set IRONBLOOM_PASSWORD"))?;
        let mut field = |name: &str| hello.remove(name).unwrap_or(Value::Nil);
        let is_cluster = match parse::<String>(field("mode"))?.as_str() {
            "sentinel" => bail!("{address} is a Sentinel: name its service with --sentinel"),
            mode => mode == "cluster",
        };
        let is_primary = parse::<String>(field("role"))? == "master";
        let modules: Vec<HashMap<String, Value>> = parse(field("modules"))?;
        let is_loaded = |mode: &Mode| {
            let name = Value::BulkString(mode.module_name().into());
            modules.iter().any(|module| module.get("name") == Some(&name))
        };
        let Some(mode) = [Mode::Beside, Mode::Alone].into_iter().find(is_loaded) else {
            bail!("{address} has not loaded the ironbloom module");
        };
        // RedisBloom and valkey-bloom are called `bf` too, but have no `BF.STATS`. Sent without its
        // key, the command touches nothing.
        let probe =
            redis::cmd(&format!("{}.STATS", mode.prefix(Family::Bloom))).exec(&mut connection);
        if probe.is_err_and(|error| Refusal::of(&explain(error)) == Some(Refusal::UnknownCommand)) {
            bail!("{address} has loaded another Bloom module, not ironbloom");
        }
        let (address, used_at) = (address.clone(), Instant::now());
        Ok(Self { address, mode, is_cluster, is_primary, connection, used_at })
    }

    /// Finds out before a command is sent, since afterwards nobody could tell whether it had run.
    pub fn is_open(&mut self) -> bool {
        self.used_at.elapsed() < SURELY_OPEN_FOR
            || self.connection.req_command(&redis::cmd("PING")).is_ok()
    }

    pub fn send(&mut self, packed: &[u8]) -> Result<()> {
        self.used_at = Instant::now();
        self.connection.send_packed_command(packed).map_err(|error| self.lost(error))
    }

    /// Reads `count` replies, and gives the first error among them, or else the last.
    pub fn receive(&mut self, count: usize) -> Result<RedisResult<Value>> {
        let mut outcome = Ok(Value::Nil);
        for _ in 0..count {
            let reply = self.connection.recv_response().map_err(|error| self.lost(error))?;
            outcome = outcome.and(reply.extract_error());
        }
        Ok(outcome)
    }

    /// For each range of a Cluster's slots, its primary and then its replicas.
    pub fn cluster_members(&mut self) -> Result<Vec<Vec<ConnectionAddr>>> {
        let slots =
            redis::cmd("CLUSTER").arg("SLOTS").query::<Vec<Vec<Value>>>(&mut self.connection);
        let address = |member: &Value| {
            let Some([host, port, ..]) = member.as_sequence() else {
                bail!("CLUSTER SLOTS names no address")
            };
            let host: Option<String> = parse(host.clone())?;
            Ok(referred(&self.address, &host.unwrap_or_default(), parse(port.clone())?))
        };
        // Each starts with its first and last slot.
        slots
            .map_err(explain)?
            .iter()
            .map(|range| range.iter().skip(2).map(address).collect())
            .collect()
    }

    fn lost(&self, error: redis::RedisError) -> anyhow::Error {
        explain(error).context(format!("lost the connection to {}", self.address))
    }
}

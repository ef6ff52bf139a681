//! Sends each command to the server that holds its key.
//!
//! The `redis` crate's Cluster client would send a command again when its reply is lost, and hide
//! redirections. A cuckoo add must not run twice, and a proof holds for one server only.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use redis::cluster_routing::Slot;
use redis::{Cmd, ConnectionAddr, FromRedisValue, RedisError, RedisResult, Value};

use super::endpoint::referred;
use super::node::Node;
use super::refusal::explain;
use super::{Endpoint, Family, Mode, Refusal, Route, parse};

/// Enough to follow a slot that moves.
const MOST_REDIRECTIONS: usize = 5;

/// Commands that go to the owner of a key together. They are answered by the first error among
/// their replies, or else by the last reply.
pub struct Request {
    slot: Slot,
    packed: Vec<u8>,
    commands: usize,
}

impl Request {
    pub fn new(key: &[u8], commands: &[&Cmd]) -> Self {
        let mut packed = Vec::new();
        for command in commands {
            command.write_packed_command(&mut packed);
        }
        Self { slot: Slot::for_key(key), packed, commands: commands.len() }
    }
}

/// Connects when first used, and again on the call after one that lost a connection.
pub struct Server {
    endpoint: Arc<Endpoint>,
    timeout: Duration,
    /// The first is asked about every key whose owner is not known.
    nodes: Vec<Node>,
    /// Positions in `nodes`, learnt from redirections.
    owners: HashMap<Slot, usize>,
    /// The Cluster's other nodes, for when those that the user named are down.
    members: Vec<ConnectionAddr>,
    /// A server that answers, but has stopped taking commands. It is tried last.
    unfit: Option<ConnectionAddr>,
    reroutings: u64,
}

impl Server {
    /// Long enough for the server to copy or free a filter of the largest size.
    pub const PATIENT: Duration = Duration::from_secs(60);
    /// For a keeper, which must soon leave a frozen primary.
    pub const PROMPT: Duration = Duration::from_secs(5);

    /// `timeout` is for each reply.
    pub fn new(endpoint: &Arc<Endpoint>, timeout: Duration) -> Self {
        let (nodes, owners, members, unfit) = Default::default();
        Self {
            endpoint: Arc::clone(endpoint),
            timeout,
            nodes,
            owners,
            members,
            unfit,
            reroutings: 0,
        }
    }

    pub fn mode(&mut self) -> Result<Mode> {
        Ok(self.first_node()?.mode)
    }

    /// Starts a command of the module, such as `BF.STATS key`.
    pub fn command(&mut self, family: Family, name: &str, key: &[u8]) -> Result<Cmd> {
        let mut command = redis::cmd(&format!("{}.{name}", self.mode()?.prefix(family)));
        command.arg(key);
        Ok(command)
    }

    pub fn call<T: FromRedisValue>(&mut self, key: &[u8], command: &Cmd) -> Result<T> {
        self.call_all(&[Request::new(key, &[command])]).map(|mut replies| replies.remove(0))
    }

    /// Runs two commands on the slot of `key` as a transaction.
    pub fn call_atomically<T: FromRedisValue>(
        &mut self,
        key: &[u8],
        first: &Cmd,
        second: &Cmd,
    ) -> Result<T> {
        let request =
            Request::new(key, &[&redis::cmd("MULTI"), first, second, &redis::cmd("EXEC")]);
        self.call_all(&[request]).map(|mut replies| replies.remove(0))
    }

    /// Like [`Server::call_each`], but any refusal fails the whole.
    pub fn call_all<T: FromRedisValue>(&mut self, requests: &[Request]) -> Result<Vec<T>> {
        self.call_each(requests)?.into_iter().collect()
    }

    /// Sends all requests before it reads a reply, and gives the reply or the refusal of each.
    pub fn call_each<T: FromRedisValue>(&mut self, requests: &[Request]) -> Result<Vec<Result<T>>> {
        self.call_and_convert(requests, parse)
    }

    /// Like [`Server::call_each`]. Each reply is converted as it arrives, while it is in the cache.
    pub(super) fn call_and_convert<T>(
        &mut self,
        requests: &[Request],
        convert: fn(Value) -> Result<T>,
    ) -> Result<Vec<Result<T>>> {
        let replies = self.exchange(requests, convert).inspect_err(|_| self.disconnect())?;
        let replies = Vec::from_iter(replies.into_iter().map(|reply| reply.map_err(explain)?));
        let refusal = |reply: &Result<T>| Refusal::of(reply.as_ref().err()?);
        let is_unfit = |refusal| matches!(refusal, Refusal::ReadOnly | Refusal::ClusterDown);
        if replies.iter().filter_map(refusal).any(is_unfit) {
            self.unfit = self.nodes.first().map(|node| node.address.clone());
            self.disconnect();
        }
        Ok(replies)
    }

    /// The address of each primary, in order.
    pub fn primaries(&mut self) -> Result<Vec<ConnectionAddr>> {
        self.drop_closed();
        let node = self.first_node()?;
        if !node.is_cluster {
            return Ok(vec![node.address.clone()]);
        }
        let ranges = node.cluster_members().inspect_err(|_| self.disconnect())?;
        let mut primaries =
            Vec::from_iter(ranges.into_iter().filter_map(|range| range.into_iter().next()));
        primaries.sort_by_key(ConnectionAddr::to_string);
        primaries.dedup();
        Ok(primaries)
    }

    /// Runs a command on one of [`Server::primaries`].
    pub fn call_node<T: FromRedisValue>(
        &mut self,
        address: &ConnectionAddr,
        command: &Cmd,
    ) -> Result<T> {
        let reply = self.position_of(address).and_then(|position| {
            self.nodes[position].send(&command.get_packed_command())?;
            self.nodes[position].receive(1)
        });
        parse(reply.inspect_err(|_| self.disconnect())?.map_err(explain)?)
    }

    /// Leaves a primary that Sentinel has replaced, since that goes on answering for several
    /// seconds. Fails if no Sentinel has lately answered.
    pub fn follow_failover(&mut self) -> Result<()> {
        if let (Route::Sentinels(sentinels), Some(node)) =
            (&self.endpoint.route, self.nodes.first())
            && !sentinels.primaries()?.contains(&node.address)
        {
            self.disconnect();
        }
        Ok(())
    }

    /// Changes whenever a key's commands may have begun to reach another process.
    pub fn reroutings(&self) -> u64 {
        self.reroutings
    }

    fn disconnect(&mut self) {
        self.nodes.clear();
        self.owners.clear();
        self.reroutings += 1;
    }

    fn drop_closed(&mut self) {
        if self.nodes.first_mut().is_some_and(|node| !node.is_open()) {
            self.disconnect();
        }
    }

    fn exchange<T>(
        &mut self,
        requests: &[Request],
        convert: fn(Value) -> T,
    ) -> Result<Vec<RedisResult<T>>> {
        let owner = |server: &Self, request: &Request| {
            server.owners.get(&request.slot).copied().unwrap_or(0)
        };
        for request in requests {
            let position = owner(self, request);
            if self.nodes.get_mut(position).is_some_and(|node| !node.is_open()) {
                self.disconnect();
            }
        }
        self.first_node()?;
        let positions = Vec::from_iter(requests.iter().map(|request| owner(self, request)));
        let mut outgoing = vec![Vec::new(); self.nodes.len()];
        for (request, &position) in requests.iter().zip(&positions) {
            outgoing[position].extend_from_slice(&request.packed);
        }
        for (node, packed) in
            self.nodes.iter_mut().zip(outgoing).filter(|(_, packed)| !packed.is_empty())
        {
            node.send(&packed)?;
        }
        let mut replies = Vec::new();
        for (request, &position) in requests.iter().zip(&positions) {
            replies.push(self.nodes[position].receive(request.commands)?.map(convert));
        }
        let answered = requests.iter().zip(positions).zip(replies);
        answered
            .map(|((request, position), reply)| self.redirect(request, position, reply, convert))
            .collect()
    }

    /// A redirected command has not run, so it is safe to send again.
    fn redirect<T>(
        &mut self,
        request: &Request,
        mut position: usize,
        mut reply: RedisResult<T>,
        convert: fn(Value) -> T,
    ) -> Result<RedisResult<T>> {
        for _ in 0..MOST_REDIRECTIONS {
            let Some((target, _slot)) = reply.as_ref().err().and_then(RedisError::redirect_node)
            else {
                return Ok(reply);
            };
            let (host, port) = target.rsplit_once(':').context("a redirection has no port")?;
            position =
                self.position_of(&referred(&self.nodes[position].address, host, port.parse()?))?;
            self.reroutings += 1;
            let node = &mut self.nodes[position];
            if reply.is_err_and(|error| error.code() == Some("ASK")) {
                node.send(&redis::cmd("ASKING").get_packed_command())?;
                node.receive(1)?.map_err(explain)?;
            } else {
                self.owners.insert(request.slot, position);
            }
            node.send(&request.packed)?;
            reply = node.receive(request.commands)?.map(convert);
        }
        bail!("the Cluster's nodes do not agree on which of them holds a key")
    }

    fn position_of(&mut self, address: &ConnectionAddr) -> Result<usize> {
        let open = || Node::open(&self.endpoint.login, address, self.timeout);
        match self.nodes.iter().position(|node| node.address == *address) {
            Some(position) => {
                if !self.nodes[position].is_open() {
                    self.nodes[position] = open()?;
                    self.reroutings += 1;
                }
                Ok(position)
            }
            None => {
                self.nodes.push(open()?);
                Ok(self.nodes.len() - 1)
            }
        }
    }

    fn first_node(&mut self) -> Result<&mut Node> {
        if self.nodes.is_empty() {
            let mut node = self.connect()?;
            if node.is_cluster {
                // A node that has been removed from its Cluster knows of none.
                let members = node.cluster_members()?.concat();
                if !members.is_empty() {
                    self.members = members;
                }
            }
            self.nodes.push(node);
        }
        Ok(&mut self.nodes[0])
    }

    fn connect(&self) -> Result<Node> {
        let (mut candidates, needs_primary) = match &self.endpoint.route {
            Route::Direct(addresses) => ([&addresses[..], &self.members].concat(), false),
            Route::Sentinels(sentinels) => (sentinels.primaries()?, true),
        };
        candidates.sort_by_key(|address| self.unfit.as_ref() == Some(address));
        let mut failures = Vec::new();
        for (index, address) in candidates.iter().enumerate() {
            if candidates[..index].contains(address) {
                continue;
            }
            let node = Node::open(&self.endpoint.login, address, self.timeout).and_then(|node| {
                ensure!(
                    node.is_primary || !needs_primary,
                    "Sentinel names {address}, which is a replica"
                );
                Ok(node)
            });
            match node {
                Ok(node) => return Ok(node),
                Err(error) => failures.push(format!("{error:#}")),
            }
        }
        Err(anyhow!(failures.join("; ")))
    }
}

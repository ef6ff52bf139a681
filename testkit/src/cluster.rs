//! A Cluster of three primaries, and the steps that an operator takes on it.

use std::ops::RangeInclusive;

use redis::cluster::{ClusterClient, ClusterConnection};

use crate::{Server, Talk, command, render, wait_until};

const SLOT_RANGES: [RangeInclusive<u16>; 3] = [0..=5460, 5461..=10922, 10923..=16383];

pub struct Cluster {
    /// The primaries in slot order, then any replica.
    pub nodes: Vec<Server>,
}

pub fn node_id(node: &Server) -> String {
    node.connect().ask("CLUSTER MYID")
}

pub fn is_healthy(node: &mut impl Talk) -> bool {
    node.run("CLUSTER INFO").contains("cluster_state:ok")
}

/// Nodes gossip at half the node timeout, so a short one also forms the Cluster quickly.
fn start_node() -> Server {
    Server::builder().args("--cluster-enabled yes --cluster-node-timeout 2000").start()
}

impl Cluster {
    pub fn start() -> Self {
        let mut cluster = Self { nodes: Vec::new() };
        for (epoch, slots) in (1..).zip(SLOT_RANGES) {
            let node = start_node();
            let mut con = node.connect();
            con.check(&format!("CLUSTER SET-CONFIG-EPOCH {epoch}"), "OK");
            let add_slots = con.send(command("CLUSTER ADDSLOTS").arg(Vec::from_iter(slots)));
            assert_eq!(render(&add_slots), "OK");
            cluster.join(node);
        }
        cluster.wait_until_all("the Cluster is up", |node| is_healthy(&mut node.connect()));
        cluster
    }

    /// Adds a replica of this primary, and returns its index.
    pub fn add_replica(&mut self, primary: usize) -> usize {
        let replica = self.nodes.len();
        self.join(start_node());
        let primary_id = node_id(&self.nodes[primary]);
        let mut con = self.nodes[replica].connect();
        wait_until("the replica knows its primary", || {
            con.run(&format!("CLUSTER REPLICATE {primary_id}")) == "OK"
        });
        self.nodes[primary].sync(&self.nodes[replica]);
        self.wait_until_all("every node knows the replica", |node| {
            node.connect().run(&format!("CLUSTER REPLICAS {primary_id}")).contains("slave")
        });
        replica
    }

    pub fn client(&self) -> ClusterClient {
        ClusterClient::new(self.nodes.iter().map(Server::url)).expect("the URLs are valid")
    }

    pub fn connect(&self) -> ClusterConnection {
        self.client().get_connection().expect("the Cluster accepts connections")
    }

    /// The slot of `key`, and the index of the primary that first owned it.
    pub fn locate(&self, key: &str) -> (u16, usize) {
        let slot = self.nodes[0].connect().ask(&format!("CLUSTER KEYSLOT {key}"));
        let owner = SLOT_RANGES.iter().position(|range| range.contains(&slot));
        (slot, owner.expect("every slot has an owner"))
    }

    /// The slot of `key`, its first owner, and another primary to move it to.
    pub fn plan_move(&self, key: &str) -> (u16, &Server, &Server) {
        let (slot, owner) = self.locate(key);
        (slot, &self.nodes[owner], &self.nodes[(owner + 1) % SLOT_RANGES.len()])
    }

    /// Moves the slot of `key` one key at a time, as `redis-cli --cluster reshard` does.
    pub fn migrate_slot(&self, key: &str, mut after_each_key: impl FnMut()) {
        let (slot, source, target) = self.plan_move(key);
        let set_slot = |node: &Server, state: &str, other: &Server| {
            node.connect()
                .check(&format!("CLUSTER SETSLOT {slot} {state} {}", node_id(other)), "OK");
        };
        set_slot(target, "IMPORTING", source);
        set_slot(source, "MIGRATING", target);
        let mut con = source.connect();
        let keys: Vec<String> = con.ask(&format!("CLUSTER GETKEYSINSLOT {slot} 1000"));
        assert!(!keys.is_empty(), "the slot has nothing to migrate");
        for key in keys {
            con.check(&format!("MIGRATE 127.0.0.1 {} {key} 0 60000", target.port()), "OK");
            after_each_key();
        }
        set_slot(target, "NODE", target);
        set_slot(source, "NODE", target);
    }

    fn join(&mut self, node: Server) {
        for known in &self.nodes {
            node.connect().check(&format!("CLUSTER MEET 127.0.0.1 {}", known.port()), "OK");
        }
        self.nodes.push(node);
    }

    fn wait_until_all(&self, what: &str, condition: impl Fn(&Server) -> bool) {
        wait_until(what, || self.nodes.iter().all(&condition));
    }
}

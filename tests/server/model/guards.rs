//! A leased guard on four nodes that are chained, frozen, cut off, restarted and promoted at random.
//! No node may reject a row that was committed longer ago than the lease.

use std::thread::sleep;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use rand::{RngExt, SeedableRng, rngs::StdRng};

use testkit::{Port, Server, Talk, item, wait_until};

const LAG: u64 = 60;
const NODES: usize = 4;
const STEPS: u32 = 700;

/// The servers run on this machine, so this is their clock too.
fn now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_millis() as u64
}

fn items(rows: std::ops::Range<usize>) -> String {
    rows.map(|row| item(row as u64) + " ").collect()
}

struct Node {
    server: Server,
    /// Whom it was told to follow, if that is a node.
    upstream: Option<usize>,
    is_frozen: bool,
}

struct World {
    random: StdRng,
    is_followed: bool,
    nodes: Vec<Node>,
    nobody: Port,
    /// Where the application writes.
    primary: usize,
    /// When each row was committed.
    rows: Vec<u64>,
    /// The node that the keeper takes for the primary.
    kept: usize,
    /// When the keeper opened the change log, and the next row that it will read there.
    stream: (u64, usize),
    /// The rows that a running rebuild has scanned.
    scan: Option<usize>,
    /// How often primaries, and how often replicas, were seen to guard.
    rejections: [u32; 2],
}

impl World {
    fn new(seed: u64, is_followed: bool) -> Self {
        let start = |_| Server::builder().module_args("bf-failover-grace 0").start();
        let nodes =
            (0..NODES).map(start).map(|server| Node { server, upstream: None, is_frozen: false });
        Self {
            random: StdRng::seed_from_u64(seed),
            is_followed,
            nodes: nodes.collect(),
            nobody: Port::reserve(),
            primary: 0,
            rows: Vec::new(),
            kept: 0,
            stream: (0, 0),
            scan: None,
            rejections: [0; 2],
        }
    }

    /// The reply, or an error if the node is frozen.
    fn run(&self, node: usize, line: &str) -> String {
        let Node { server, is_frozen, .. } = &self.nodes[node];
        if *is_frozen { "-frozen".into() } else { server.connect().run(line) }
    }

    fn insert_row(&mut self) {
        let add = format!("BF.ADD k {}", item(self.rows.len() as u64));
        if self.is_followed || !self.run(self.primary, &add).starts_with('-') {
            self.rows.push(now());
        }
    }

    fn open_stream(&mut self) {
        self.stream = (if self.is_followed { now() + 1 } else { 0 }, self.rows.len());
        sleep(Duration::from_millis(2));
    }

    /// Adds what the change log has, renews the lease, and rebuilds if that fails.
    fn keep(&mut self) {
        let (until, (since, next)) = (now(), self.stream);
        let add = format!("BF.MADD k filler {}", items(next..self.rows.len()));
        if self.is_followed && self.run(self.kept, &add).contains('-') {
            return self.open_stream();
        }
        self.stream.1 = self.rows.len();
        if let Some(scanned) = self.scan.take() {
            self.run(self.kept, &format!("BF.REBUILD k ADD 1 filler {}", items(0..scanned)));
            self.run(self.kept, "BF.REBUILD k COMMIT 1 FORCE");
        }
        // Only a followed guard is safe from a keeper that rebuilds on a deposed primary.
        if self.run(self.kept, &format!("BF.REBUILD k FRESH {since} {until}")) != "OK"
            && (self.is_followed || self.kept == self.primary)
        {
            self.open_stream();
            self.run(self.kept, "BF.REBUILD k ABORT");
            let kind = if self.is_followed { "FOLLOWED" } else { "" };
            let begin =
                format!("BF.REBUILD k BEGIN TOKEN 1 CAPACITY 1000 ERROR 1e-9 LAG {LAG} {kind}");
            self.scan = (self.run(self.kept, &begin) == "1").then_some(self.rows.len());
        }
    }

    fn find_primary(&mut self) {
        if self.kept != self.primary {
            (self.kept, self.scan) = (self.primary, None);
            self.open_stream();
        }
    }

    fn is_below(&self, node: usize, other: usize) -> bool {
        std::iter::successors(Some(node), |&node| self.nodes[node].upstream).any(|it| it == other)
    }

    fn point(&mut self, node: usize, upstream: Option<usize>) {
        let port = upstream.map_or(self.nobody.number, |it| self.nodes[it].server.port());
        if node != self.primary
            && upstream.is_none_or(|upstream| !self.is_below(upstream, node))
            && self.run(node, &format!("REPLICAOF 127.0.0.1 {port}")).starts_with("OK")
        {
            self.nodes[node].upstream = upstream;
        }
    }

    fn set_frozen(&mut self, node: usize, is_frozen: bool) {
        let node = &mut self.nodes[node];
        if node.is_frozen != is_frozen {
            (if is_frozen { Server::freeze } else { Server::thaw })(&node.server);
            node.is_frozen = is_frozen;
        }
    }

    /// An application-fed guard relies on the old primary to notice, so its successor has to be one
    /// of its own replicas.
    fn promote(&mut self, node: usize) {
        let (old, port) = (self.primary, format!("port={},", self.nodes[node].server.port()));
        let is_listed = |world: &Self| world.run(old, "INFO replication").contains(&port);
        let is_linked = || self.run(node, "INFO replication").contains("master_link_status:up");
        let is_direct = self.nodes[node].upstream == Some(old) && is_linked() && is_listed(self);
        if (self.is_followed || is_direct) && self.run(node, "REPLICAOF NO ONE") == "OK" {
            wait_until("the old primary notices", || self.is_followed || !is_listed(self));
            (self.primary, self.nodes[node].upstream) = (node, None);
        }
    }

    /// It comes back as a primary, from its last snapshot if it has one.
    fn restart(&mut self, node: usize) {
        let Node { server, upstream, is_frozen } = &mut self.nodes[node];
        server.kill();
        server.resume();
        (*upstream, *is_frozen) = (None, false);
    }

    fn check(&mut self, node: usize) {
        let asked_at = now();
        let old_rows = self.rows.partition_point(|&committed_at| committed_at + LAG < asked_at);
        let reply = self.run(node, &format!("BF.GUARD k {} absent", items(0..old_rows)));
        assert!(!reply.contains("0, "), "node {node} rejects a row: {reply}");
        self.rejections[usize::from(self.nodes[node].upstream.is_some())] +=
            u32::from(reply.ends_with("0]"));
    }

    fn step(&mut self) {
        let [node, other] = [(); 2].map(|()| self.random.random_range(0..NODES));
        match self.random.random_range(0..200) {
            0..50 => self.insert_row(),
            50..120 => self.keep(),
            120..150 => sleep(Duration::from_millis(10)),
            150..165 => self.set_frozen(node, false),
            165..168 => self.set_frozen(node, true),
            168..176 => self.find_primary(),
            176..186 if self.nodes[node].upstream.is_none() => self.point(node, Some(self.primary)),
            186..191 => self.point(node, Some(other)),
            191..193 => self.point(node, None),
            193..197 => self.promote(node),
            197 => self.restart(node),
            _ => _ = self.run(node, "SAVE"),
        }
        self.check(other);
    }
}

fn run(is_followed: bool) {
    let mut seed = 0;
    let end = super::end_of_soak();
    while seed == 0 || std::time::Instant::now() < end {
        println!("seed {seed}");
        let mut world = World::new(seed, is_followed);
        // A chain of three, and a sibling.
        for (node, upstream) in [(1, 0), (2, 1), (3, 0)] {
            world.point(node, Some(upstream));
            world.nodes[upstream].server.sync(&world.nodes[node].server);
        }
        (0..STEPS).for_each(|_| world.step());
        wait_until("primaries and replicas have guarded", || {
            (0..20).for_each(|_| world.step());
            world.rejections.iter().all(|&count| count >= 10)
        });
        seed += 1;
    }
}

#[test]
fn a_followed_guard_rejects_no_row_that_is_older_than_its_lease() {
    run(true);
}

#[test]
fn an_application_fed_guard_rejects_no_row_that_is_older_than_its_lease() {
    run(false);
}

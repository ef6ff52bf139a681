//! Two servers, and timing the same work on each in turn.

use std::io::{Read, Write};
use std::net::TcpStream;

use redis::Connection;

use crate::harness::{Server, Talk, peer_path};

/// How much is sent before the replies are awaited.
const PIPELINE_BYTES: usize = 256 << 10;

/// Encoded commands, cut into pipelines.
#[derive(Default)]
pub struct Load(Vec<Vec<u8>>);

impl Load {
    pub fn push<'a>(&mut self, words: impl Iterator<Item = &'a [u8]> + Clone) {
        if self.0.last().is_none_or(|pipeline| pipeline.len() > PIPELINE_BYTES) {
            self.0.push(Vec::new());
        }
        let pipeline = self.0.last_mut().expect("just pushed");
        let mut digits = itoa::Buffer::new();
        let mut length = |pipeline: &mut Vec<u8>, kind: &[u8], len: usize| {
            [kind, digits.format(len).as_bytes(), b"\r\n"]
                .iter()
                .for_each(|part| pipeline.extend(*part));
        };
        length(pipeline, b"*", words.clone().count());
        for word in words {
            length(pipeline, b"$", word.len());
            pipeline.extend(word);
            pipeline.extend(b"\r\n");
        }
    }

    /// Commands whose words hold no spaces.
    pub fn of_lines(lines: impl IntoIterator<Item = String>) -> Self {
        let mut load = Self::default();
        lines.into_iter().for_each(|line| load.push(line.split(' ').map(str::as_bytes)));
        load
    }
}

pub struct Side {
    pub control: Connection,
    /// How many replies to the last load were 1.
    pub ones: usize,
    stream: TcpStream,
    _server: Server,
}

impl Side {
    fn new(server: Server) -> Self {
        let stream = TcpStream::connect(("127.0.0.1", server.port())).expect("the server listens");
        stream.set_nodelay(true).expect("the socket is open");
        Self { control: server.connect(), ones: 0, stream, _server: server }
    }

    fn cpu_nanos(&mut self) -> f64 {
        let info: redis::InfoDict = self.control.ask("INFO cpu");
        ["used_cpu_user", "used_cpu_sys"]
            .iter()
            .filter_map(|field| info.get::<f64>(field))
            .sum::<f64>()
            * 1e9
    }

    /// The nanoseconds of user and system time that the server spends during `work`.
    pub fn time(&mut self, work: impl FnOnce(&mut Self)) -> f64 {
        let before = self.cpu_nanos();
        work(self);
        self.cpu_nanos() - before
    }

    /// Sends `load` and returns its cost. An error reply ends the benchmark.
    pub fn run(&mut self, load: Load) -> f64 {
        self.ones = 0;
        self.time(|side| {
            let (mut replies, mut buffer) = (Vec::new(), vec![0; 64 << 10]);
            for mut pipeline in load.0 {
                pipeline.extend(b"PING\r\n");
                side.stream.write_all(&pipeline).expect("the server reads");
                replies.splice(.., *b"\n");
                while !replies.ends_with(b"+PONG\r\n") {
                    let len = side.stream.read(&mut buffer).expect("the server replies");
                    assert!(len > 0, "the server closed the connection");
                    replies.extend(&buffer[..len]);
                }
                side.ones += memchr::memchr_iter(b':', &replies)
                    .filter(|&at| replies[at + 1] == b'1')
                    .count();
                if let Some(at) = memchr::memmem::find(&replies, b"\n-") {
                    panic!("{}", replies[at + 1..replies.len().min(at + 120)].escape_ascii());
                }
            }
        })
    }
}

pub struct Contest {
    pub ours: Side,
    pub peer: Side,
    /// Otherwise the peer runs no module, and keeps the items in sets.
    pub has_redisbloom: bool,
}

impl Contest {
    pub fn start() -> Self {
        let peer = peer_path()
            .map_or(Server::builder().without_module(), |path| Server::builder().module(path));
        Self {
            ours: Side::new(Server::start()),
            peer: Side::new(peer.start()),
            has_redisbloom: peer_path().is_some(),
        }
    }

    /// The cost of `work` on our side and on the peer's.
    pub fn both(&mut self, work: impl Fn(&mut Side) -> f64) -> [f64; 2] {
        [work(&mut self.ours), work(&mut self.peer)]
    }
}

/// Each column's mean over `rounds` interleaved rounds, of which the slowest tenth is left out.
///
/// A shared machine changes speed from one second to the next. Many short rounds, kept or dropped
/// as a whole, give all columns the same share of that.
pub fn typical<const N: usize>(rounds: u64, round: impl FnMut(u64) -> [f64; N]) -> [f64; N] {
    let mut results: Vec<_> = (0..rounds).map(round).collect();
    results.sort_by(|a, b| a.iter().sum::<f64>().total_cmp(&b.iter().sum()));
    results.truncate(results.len() - results.len().div_ceil(10));
    std::array::from_fn(|column| {
        results.iter().map(|round| round[column]).sum::<f64>() / results.len() as f64
    })
}

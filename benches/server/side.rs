//! One server, and what work costs it in CPU time and memory.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::PathBuf;

use ironbloom::filter::Family;
use redis::Connection;

use crate::load::Load;
use testkit::{Builder, Server, Talk, peer_path};

/// What keeps the items.
#[derive(Clone, Copy, PartialEq)]
pub enum Store {
    Ironbloom,
    /// Ironbloom loaded with `bf-beside yes`.
    Beside,
    RedisBloom,
    Sets,
    /// `SETBIT` and `GETBIT`, or `BITFIELD` for a batch. Only for integers.
    Bitmap,
}

pub struct Side {
    pub store: Store,
    /// Whether it takes `RANGE`. Otherwise it gets a plain filter for the same ids.
    pub has_ranges: bool,
    pub control: Connection,
    /// How many replies to the last load were 1.
    pub ones: usize,
    stream: TcpStream,
    server: Server,
}

impl Side {
    pub fn start(store: Store) -> Self {
        let builder = match store {
            Store::Ironbloom => Server::builder(),
            Store::Beside => Server::builder().module_args("bf-beside yes"),
            Store::RedisBloom => Server::builder().module(peer_path().expect("REDISBLOOM_SO")),
            Store::Sets | Store::Bitmap => Server::builder().without_module(),
        };
        Self::new(store, builder)
    }

    /// Another build of ironbloom.
    pub fn of_build(library: PathBuf) -> Self {
        let mut side = Self::new(Store::Ironbloom, Server::builder().module(library));
        side.has_ranges = side.control.run("BF.RESERVE probe 0.01 1 RANGE 1 1") == "OK";
        side.control.run("DEL probe");
        side
    }

    fn new(store: Store, builder: Builder) -> Self {
        // The slow log would count as memory in use.
        let server = builder.args("--slowlog-log-slower-than -1").start();
        let has_ranges = matches!(store, Store::Ironbloom | Store::Beside);
        Self {
            store,
            has_ranges,
            control: server.connect(),
            ones: 0,
            stream: connect(&server),
            server,
        }
    }

    /// What this server's commands for `family` start with.
    pub fn prefix(&self, family: Family) -> &'static str {
        match self.store {
            Store::Ironbloom | Store::RedisBloom => family.pick("BF.", "CF."),
            Store::Beside => family.pick("IBF.", "ICF."),
            Store::Sets | Store::Bitmap => "",
        }
    }

    /// Turns off the latency histograms, which take memory as each command is first used.
    pub fn without_histograms(mut self) -> Self {
        // Servers before 7.0 have neither them nor the setting.
        self.control.run("CONFIG SET latency-tracking no");
        self
    }

    /// The server's `used_memory`, read on a new connection so that no grown buffer counts.
    pub fn used_memory(&mut self) -> f64 {
        self.control = self.server.connect();
        self.control.ask::<u64>("CLIENT KILL TYPE normal");
        let info: redis::InfoDict = self.control.ask("INFO memory");
        self.stream = connect(&self.server);
        info.get("used_memory").expect("INFO has the field")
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
        self.time(|side| side.send(load).unwrap_or_else(|error| panic!("{error}")))
    }

    /// Sends `load`, up to the first pipeline that gets an error reply.
    pub fn send(&mut self, load: Load) -> Result<(), String> {
        self.ones = 0;
        let (mut replies, mut buffer) = (Vec::new(), vec![0; 64 << 10]);
        for mut pipeline in load.0 {
            pipeline.extend(b"PING\r\n");
            self.stream.write_all(&pipeline).expect("the server reads");
            replies.splice(.., *b"\n");
            while !replies.ends_with(b"+PONG\r\n") {
                let len = self.stream.read(&mut buffer).expect("the server replies");
                assert!(len > 0, "the server closed the connection");
                replies.extend(&buffer[..len]);
            }
            self.ones +=
                memchr::memchr_iter(b':', &replies).filter(|&at| replies[at + 1] == b'1').count();
            if let Some(at) = memchr::memmem::find(&replies, b"\n-") {
                return Err(replies[at + 1..replies.len().min(at + 120)]
                    .escape_ascii()
                    .to_string());
            }
        }
        Ok(())
    }
}

fn connect(server: &Server) -> TcpStream {
    let stream = TcpStream::connect(("127.0.0.1", server.port())).expect("the server listens");
    stream.set_nodelay(true).expect("the socket is open");
    stream
}

//! Replays conversations recorded with RedisBloom, and compares the replies byte for byte.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpStream};

use regex_lite::Regex;
use serde::Deserialize;

use testkit::{Server, skip, timeout, version};

/// Arguments and replies are raw bytes, written as Latin-1 text.
const CASES: &str = include_str!("../fixtures/redisbloom/wire.jsonl");

#[derive(Deserialize)]
struct Case {
    name: String,
    steps: Vec<Step>,
}

#[derive(Deserialize)]
struct Step {
    cmd: Vec<String>,
    resp2: Option<String>,
    resp2_re: Option<String>,
    resp3: Option<String>,
    resp3_re: Option<String>,
}

impl Step {
    /// What was recorded, if `reply` is something else.
    fn mismatch(&self, protocol: u8, reply: &str) -> Option<&str> {
        let (text, pattern) = match protocol {
            2 => (&self.resp2, &self.resp2_re),
            _ => (&self.resp3, &self.resp3_re),
        };
        let Some(pattern) = pattern else {
            return Some(text.as_deref().expect("a recorded reply")).filter(|&text| text != reply);
        };
        let whole = Regex::new(&format!("(?s)^(?:{pattern})$")).unwrap();
        (!whole.is_match(reply)).then_some(pattern)
    }
}

/// A client library would hide the differences that matter here, such as a string's type.
struct RawConnection(BufReader<TcpStream>);

impl RawConnection {
    fn open(server: &Server) -> Self {
        let stream = TcpStream::connect((Ipv4Addr::LOCALHOST, server.port())).unwrap();
        stream.set_read_timeout(Some(timeout())).unwrap();
        Self(BufReader::new(stream))
    }

    fn call(&mut self, words: &[impl AsRef<str>]) -> String {
        let mut request = redis::Cmd::new();
        for word in words {
            request.arg(word.as_ref().chars().map(|byte| byte as u8).collect::<Vec<_>>());
        }
        self.0.get_mut().write_all(&request.get_packed_command()).unwrap();
        self.read_reply().into_iter().map(char::from).collect()
    }

    fn read_reply(&mut self) -> Vec<u8> {
        let mut reply = Vec::new();
        self.0.read_until(b'\n', &mut reply).unwrap();
        let (&kind, rest) = reply.split_first().expect("the connection is open");
        match (kind, String::from_utf8_lossy(rest).trim_end().parse::<u64>()) {
            (b'$', Ok(len)) => drop(self.0.by_ref().take(len + 2).read_to_end(&mut reply).unwrap()),
            (b'*', Ok(len)) => reply.extend((0..len).flat_map(|_| self.read_reply())),
            (b'%', Ok(len)) => reply.extend((0..2 * len).flat_map(|_| self.read_reply())),
            _ => {}
        }
        reply
    }
}

fn assert_replies_match(protocol: u8) {
    let server = Server::start();
    let mut con = RawConnection::open(&server);
    let greeting = con.call(&["HELLO", &protocol.to_string()]);
    assert!(greeting.contains(&format!("proto\r\n:{protocol}")), "{greeting:?}");

    let mut failures = Vec::new();
    for line in CASES.lines() {
        let Case { name, steps } = serde_json::from_str(line).unwrap();
        assert_eq!(con.call(&["FLUSHALL"]), "+OK\r\n");
        for step in steps {
            let reply = con.call(&step.cmd);
            if let Some(recorded) = step.mismatch(protocol, &reply) {
                failures.push(format!("{name}: {:?} gave {reply:?}, not {recorded:?}", step.cmd));
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn resp2_replies_are_those_of_redisbloom() {
    assert_replies_match(2);
}

#[test]
fn resp3_replies_are_those_of_redisbloom() {
    if !version().at_least(7, 0) {
        return skip("modules cannot send RESP3 types before Redis 7");
    }
    assert_replies_match(3);
}

//! A primary that sends whatever a test wants, such as the times of another clock.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};

use testkit::{Server, Talk, command, timeout, wait_until};

pub struct FakePrimary<'a> {
    replica: &'a Server,
    link: TcpStream,
    offset: usize,
}

impl<'a> FakePrimary<'a> {
    /// Makes `replica` follow, starting from the snapshot `rdb`.
    pub fn lead(replica: &'a Server, rdb: &[u8]) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        replica.connect().check(&format!("REPLICAOF 127.0.0.1 {port}"), "OK");
        let (mut link, _) = listener.accept().unwrap();
        link.set_read_timeout(Some(timeout())).unwrap();
        for word in BufReader::new(link.try_clone().unwrap()).lines() {
            match word.unwrap().as_str() {
                "PING" => link.write_all(b"+PONG\r\n").unwrap(),
                "REPLCONF" => link.write_all(b"+OK\r\n").unwrap(),
                "PSYNC" => break,
                _ => {}
            }
        }
        write!(link, "+FULLRESYNC {} 0\r\n${}\r\n", "a".repeat(40), rdb.len()).unwrap();
        link.write_all(rdb).unwrap();
        let mut con = replica.connect();
        wait_until("the replica is linked", || con.info::<String>("master_link_status") == "up");
        Self { replica, link, offset: 0 }
    }

    /// Returns once the replica has applied the command.
    pub fn send(&mut self, line: &str) {
        let bytes = command(line).get_packed_command();
        self.link.write_all(&bytes).unwrap();
        self.offset += bytes.len();
        let mut con = self.replica.connect();
        wait_until("it is applied", || con.info::<usize>("slave_repl_offset") >= self.offset);
    }
}

//! A replication link that can go silent without closing.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::{sleep, spawn};
use std::time::Duration;

use super::follow;
use testkit::Server;

pub struct Link {
    is_silent: Arc<AtomicBool>,
}

impl Link {
    /// Makes `replica` follow `primary` through the link, which takes one connection.
    pub fn between(primary: &Server, replica: &Server) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        follow(replica, listener.local_addr().unwrap().port());
        let ends = [
            listener.accept().unwrap().0,
            TcpStream::connect(("127.0.0.1", primary.port())).unwrap(),
        ];
        let is_silent = Arc::new(AtomicBool::new(false));
        for from in 0..2 {
            let [from, to] = [from, 1 - from].map(|end| ends[end].try_clone().unwrap());
            let is_silent = is_silent.clone();
            spawn(move || pass_on(from, to, &is_silent));
        }
        primary.sync(replica);
        Self { is_silent }
    }

    pub fn set_silent(&self, is_silent: bool) {
        self.is_silent.store(is_silent, Relaxed);
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.set_silent(false);
    }
}

fn pass_on(mut from: TcpStream, mut to: TcpStream, is_silent: &AtomicBool) {
    let mut buffer = [0; 4096];
    loop {
        let len = from.read(&mut buffer).unwrap_or(0);
        while is_silent.load(Relaxed) {
            sleep(Duration::from_millis(5));
        }
        if len == 0 || to.write_all(&buffer[..len]).is_err() {
            let _ = to.shutdown(Shutdown::Both);
            return;
        }
    }
}

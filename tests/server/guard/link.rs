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
    /// Makes `replica` follow `primary` through the link.
    pub fn between(primary: &Server, replica: &Server) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        follow(replica, listener.local_addr().unwrap().port());
        let (port, is_silent) = (primary.port(), Arc::new(AtomicBool::new(false)));
        let shared = Arc::downgrade(&is_silent);
        // Redis 8 sends the snapshot on a second connection.
        spawn(move || {
            while let (Ok((near, _)), Some(is_silent)) = (listener.accept(), shared.upgrade()) {
                let Ok(far) = TcpStream::connect(("127.0.0.1", port)) else { return };
                for ends in [[&near, &far], [&far, &near]] {
                    let ([from, to], is_silent) =
                        (ends.map(|it| it.try_clone().unwrap()), is_silent.clone());
                    spawn(move || pass_on(from, to, &is_silent));
                }
            }
        });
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

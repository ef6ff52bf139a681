//! Temporary keys, which expire by themselves if the tool is killed.

use std::time::{Duration, Instant};

use anyhow::Result;
use redis::Cmd;
use redis::cluster_routing::Slot;

use super::Server;

const LIFETIME: Duration = Duration::from_secs(600);

/// Removes its keys when dropped.
pub struct Scratch<'a> {
    pub server: &'a mut Server,
    keys: Vec<Vec<u8>>,
    renewed: Instant,
}

impl<'a> Scratch<'a> {
    pub fn new(server: &'a mut Server) -> Self {
        Self { server, keys: Vec::new(), renewed: Instant::now() }
    }

    /// A new name in the slot of `key`. It starts with `key`, so that the same ACL patterns cover
    /// it; a hash tag around `key` would not.
    pub fn name_beside(&mut self, key: &[u8]) -> Vec<u8> {
        let slot = Slot::for_key(key);
        let name = (u64::from(rand::random::<u32>()) << 20..)
            .map(|number| [key, format!(":ironbloom-cli:{number:x}").as_bytes()].concat())
            .find(|name| Slot::for_key(name) == slot)
            .expect("one name in 16,384 has the slot");
        self.keys.push(name.clone());
        name
    }

    /// Runs the command that creates the key `name`, and in the same step makes it expire.
    pub fn create(&mut self, name: &[u8], command: &Cmd) -> Result<()> {
        self.server.call_atomically(name, command, &expire(name))
    }

    /// Call this regularly during long work.
    pub fn keep_alive(&mut self) -> Result<()> {
        if self.renewed.elapsed() > LIFETIME / 4 {
            self.renewed = Instant::now();
            for key in &self.keys {
                self.server.call::<()>(key, &expire(key))?;
            }
        }
        Ok(())
    }
}

fn expire(key: &[u8]) -> Cmd {
    redis::cmd("EXPIRE").arg(key).arg(LIFETIME.as_secs()).clone()
}

impl Drop for Scratch<'_> {
    fn drop(&mut self) {
        // If the server is out of reach, they expire.
        let mut remove = |key| self.server.call::<()>(key, redis::cmd("UNLINK").arg(key));
        let _ = self.keys.iter().try_for_each(|key| remove(key));
    }
}

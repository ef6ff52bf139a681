//! Keeps a few commands in flight, so that the server need not wait for the network.

use std::collections::VecDeque;

use anyhow::Result;
use redis::{Cmd, FromRedisValue};

use super::link::Transport;
use super::{Server, parse};

const IN_FLIGHT: usize = 8;

/// Each reply comes back in order, with the `Tag` that its command was sent with.
pub struct Pipeline<'a, Tag> {
    server: &'a mut Server,
    unanswered: VecDeque<Tag>,
}

impl<'a, Tag> Pipeline<'a, Tag> {
    pub fn new(server: &'a mut Server) -> Self {
        Self { server, unanswered: VecDeque::new() }
    }

    /// Returns the oldest reply, if the pipeline is full.
    pub fn send<T: FromRedisValue>(
        &mut self,
        key: &[u8],
        command: &Cmd,
        tag: Tag,
    ) -> Result<Option<(Tag, T)>> {
        // A Cluster may redirect any command, so its client waits for each reply.
        if let Transport::Cluster(_) = self.server.link()?.transport {
            return Ok(Some((tag, self.server.call(key, command)?)));
        }
        self.with_connection(|single| single.send_packed_command(&command.get_packed_command()))?;
        self.unanswered.push_back(tag);
        if self.unanswered.len() < IN_FLIGHT { Ok(None) } else { self.receive() }
    }

    /// Waits for the oldest reply, if any is due.
    pub fn receive<T: FromRedisValue>(&mut self) -> Result<Option<(Tag, T)>> {
        let Some(tag) = self.unanswered.pop_front() else { return Ok(None) };
        let reply = self.with_connection(|single| single.recv_response()?.extract_error())?;
        Ok(Some((tag, parse(reply)?)))
    }

    fn with_connection<T>(
        &mut self,
        act: impl FnOnce(&mut redis::Connection) -> redis::RedisResult<T>,
    ) -> Result<T> {
        self.server.with_link(|link| match &mut link.transport {
            Transport::Single(connection) => act(connection),
            Transport::Cluster(_) => unreachable!("nothing is in flight to a Cluster"),
        })
    }
}

impl<Tag> Drop for Pipeline<'_, Tag> {
    /// Otherwise the next command would get one of these replies.
    fn drop(&mut self) {
        if !self.unanswered.is_empty() {
            self.server.disconnect();
        }
    }
}

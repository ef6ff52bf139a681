//! The size limit and the `maxmemory` rule.

use crate::config::{CF_MAX_EXPANSIONS, MAX_SIZE};
use crate::filter::{Error, Request, Result};
use crate::host::{Flags, Memory, Server};

/// A filter this small is left to the server's own out-of-memory check, as other types are.
const SMALL_FILTER_BYTES: u64 = 64 << 10;
/// How much one repeated item may make RedisBloom's cuckoo layout allocate at once.
const REPEATED_ITEM_BYTES: u64 = 1 << 20;

/// Answers one command's requests for memory. It asks the server nothing until it has to.
pub struct Limits<'a> {
    server: Server<'a>,
    flags: Option<Flags>,
    memory: Option<Memory>,
}

impl<'a> Limits<'a> {
    #[inline]
    pub fn new(server: Server<'a>) -> Self {
        Self { server, flags: None, memory: None }
    }

    pub fn flags(&mut self) -> Flags {
        *self.flags.get_or_insert_with(|| self.server.flags())
    }

    pub fn grant(&mut self, request: Request) -> Result<()> {
        let flags = self.flags();
        // Refusing what a primary has accepted would lose items.
        if flags.must_obey {
            return Ok(());
        }
        let bytes = request.held.saturating_add(request.wanted);
        if bytes > MAX_SIZE.get() {
            return Err(Error::AboveSizeLimit { bytes, limit: MAX_SIZE.get() });
        }
        if request.tables as u64 >= CF_MAX_EXPANSIONS.get() {
            return Err(Error::TableLimit);
        }
        if request.for_one_item && request.wanted > REPEATED_ITEM_BYTES {
            return Err(Error::TooManyCopies);
        }
        let is_stuck = flags.is_out_of_memory && !flags.evicts;
        if !flags.has_maxmemory || (bytes <= SMALL_FILTER_BYTES && !is_stuck) {
            return Ok(());
        }

        let Memory { limit, used } = self.memory.get_or_insert_with(|| self.server.memory());
        if bytes > *limit {
            return Err(Error::AboveMaxMemory { bytes, limit: *limit });
        }
        // A cache that evicts is always full, and makes room afterwards.
        let left = limit.saturating_sub(*used);
        if !flags.evicts && request.wanted > left {
            return Err(Error::NoMemoryLeft { bytes: request.wanted, left, limit: *limit });
        }
        *used += request.wanted;
        Ok(())
    }
}

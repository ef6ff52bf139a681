//! Telling one dump of an imported filter from another.
//!
//! RedisBloom's cursors are plain offsets, with no room for the revision that a dump began in. So
//! the last cursors given out are remembered here, each with its revision.

use std::collections::VecDeque;
use std::sync::{Mutex, PoisonError};

use xxhash_rust::xxh3::xxh3_64;

/// Far more than there are dumps at once. One that is forgotten fails, and can start again.
const REMEMBERED: usize = 1024;

static TICKETS: Mutex<VecDeque<Ticket>> = Mutex::new(VecDeque::new());

/// A cursor that has been given out.
struct Ticket {
    key_hash: u64,
    cursor: u64,
    revision: u32,
    /// Who got the cursor, until someone goes on from it.
    holder: Option<u64>,
}

/// One `SCANDUMP` of an imported filter.
pub struct Scan<'a> {
    pub key: &'a [u8],
    pub client: u64,
    /// That of the filter now.
    pub revision: u32,
}

impl Scan<'_> {
    /// Whether `cursor` was given out for the filter as it is now.
    ///
    /// Two dumps come to the same cursors, so a client's own ticket goes first. A pool of
    /// connections may bring a cursor back on another one, and then the newest ticket counts.
    pub fn may_continue_at(&self, cursor: u64) -> bool {
        let mut tickets = TICKETS.lock().unwrap_or_else(PoisonError::into_inner);
        let key_hash = xxh3_64(self.key);
        let fitting =
            tickets.iter_mut().filter(|it| (it.key_hash, it.cursor) == (key_hash, cursor));
        fitting.max_by_key(|ticket| ticket.holder == Some(self.client)).is_some_and(|ticket| {
            let is_current = ticket.revision == self.revision;
            // An outdated ticket keeps its holder. Otherwise that client's retry would match a newer
            // dump's ticket, and mix the two dumps.
            if is_current {
                ticket.holder = None;
            }
            is_current
        })
    }

    pub fn give_out(&self, cursor: u64) {
        let mut tickets = TICKETS.lock().unwrap_or_else(PoisonError::into_inner);
        let (key_hash, holder) = (xxh3_64(self.key), Some(self.client));
        tickets.retain(|it| (it.key_hash, it.cursor, it.holder) != (key_hash, cursor, holder));
        if tickets.len() == REMEMBERED {
            tickets.pop_front();
        }
        tickets.push_back(Ticket { key_hash, cursor, revision: self.revision, holder });
    }
}

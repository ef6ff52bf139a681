//! What a database's change log tells its follower.

use std::sync::Arc;
use std::sync::mpsc::Receiver;

use anyhow::Result;

/// A column to follow, named as the user wrote it. The table may have a schema before a dot.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TableColumn {
    pub table: String,
    pub column: String,
}

/// `column` is a position in [`Subscription::columns`].
pub enum Change {
    /// Each id that is committed to the column from now on will come, until it ends.
    Began { column: usize },
    /// Ids of the column may have been lost. It can begin again.
    Ended { column: usize, cause: anyhow::Error },
    /// The values of inserted and updated rows, as the same bytes that a scan gives.
    Ids { column: usize, ids: Vec<Vec<u8>> },
    /// The column is serial, and this is the highest number that it has handed out.
    Issued { column: usize, highest: i64 },
    /// For the columns that have begun and not ended, every id that was committed before this
    /// proof was requested has come. It stands for all earlier requests too.
    Proved { request: u64 },
}

/// The database's side of one stream. It is over once the requests end, or a change is refused.
pub struct Subscription {
    pub columns: Vec<TableColumn>,
    /// PostgreSQL's; MySQL has no use for it.
    pub publication: String,
    /// Rising numbers, several a second.
    pub proof_requests: Receiver<u64>,
    pub changes: Changes,
}

/// Hands each change to the guards of its column.
#[derive(Clone)]
pub struct Changes(pub Arc<dyn Fn(Change) -> Result<()> + Send + Sync>);

impl Changes {
    /// With the bound on each guard's queue, this keeps memory from growing with a transaction.
    pub const MOST_IDS: usize = 1000;

    /// Waits while a guard is behind, and fails once the keeper stops.
    pub fn send(&self, change: Change) -> Result<()> {
        (self.0)(change)
    }
}

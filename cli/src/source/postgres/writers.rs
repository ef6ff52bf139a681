//! Open transactions that have written. A transaction gets its id at its first write, so finding
//! them needs no lock and no privilege.

use anyhow::{Context, Result};

use super::connection::{Connection, UNEXPECTED};

const BEGIN: &str = "BEGIN ISOLATION LEVEL READ COMMITTED";

#[derive(Clone, Copy, PartialEq)]
pub enum Scope {
    Database,
    Server,
}

/// The writers that were open at one moment.
pub struct Writers {
    /// A transaction id that is higher than theirs.
    barrier: u64,
    scope: Scope,
}

impl Writers {
    pub fn now(connection: &mut Connection, scope: Scope) -> Result<Self> {
        let ids = connection.rows(&format!("{BEGIN}; SELECT pg_current_xact_id(); COMMIT"))?;
        Ok(Self { barrier: *ids.first().context(UNEXPECTED)?, scope })
    }

    /// Describes the oldest of them that is still open.
    ///
    /// The snapshot says which are open, and the views only name them or rule them out: a
    /// transaction that is just being prepared can be missing from both.
    pub fn oldest(&self, connection: &mut Connection) -> Result<Option<String>> {
        let (barrier, is_anywhere) = (self.barrier, self.scope == Scope::Server);
        let mut writers = connection.rows(&format!(
            "{BEGIN};
            SELECT to_json(CASE
                WHEN gid IS NOT NULL THEN format('prepared transaction %L of %s', gid, owner)
                WHEN pid IS NOT NULL THEN format('process %s of %s', pid, usename)
                    || coalesce(' (' || nullif(application_name, '') || ')', '')
                ELSE 'transaction ' || id END)
            FROM pg_snapshot_xip(pg_current_snapshot()) AS id
            LEFT JOIN pg_stat_activity ON backend_xid = id::xid
            LEFT JOIN pg_prepared_xacts ON transaction = id::xid
            WHERE id < '{barrier}' AND ({is_anywhere}
                OR coalesce(database, datname, current_database()) = current_database())
            ORDER BY id LIMIT 1;
            COMMIT"
        ))?;
        Ok(writers.pop())
    }
}

//! What the whole server must be like, to be followed.

use anyhow::{Result, ensure};
use serde::Deserialize;

use crate::source::database::REPLICA;
use crate::source::postgres::connection::Connection;

const QUERY: &str = "SELECT server FROM (SELECT
    current_setting('server_version_num')::int AS version,
    pg_is_in_recovery() AS is_standby,
    current_setting('wal_level') AS wal_level,
    current_setting('synchronous_standby_names') AS synchronous_names) AS server";

#[derive(Deserialize)]
pub struct Server {
    version: u32,
    is_standby: bool,
    wal_level: String,
    synchronous_names: String,
}

impl Server {
    pub fn check(connection: &mut Connection) -> Result<Self> {
        let server: Self = connection.value(QUERY)?;
        ensure!(server.version >= 15_00_00, "following needs PostgreSQL 15 or later");
        ensure!(!server.is_standby, REPLICA);
        ensure!(
            server.wal_level == "logical",
            "wal_level is {}; restart the server once a superuser has run: \
             ALTER SYSTEM SET wal_level = logical;",
            server.wal_level
        );
        ensure!(
            !server.would_wait_for(&connection.settings().application),
            "synchronous_standby_names matches the keeper, so commits would wait for it in place \
             of a standby; list the standbys by name there"
        );
        Ok(server)
    }

    /// Before the minor releases of May 2025, a stream could go on skipping a table that joined
    /// its publication while a writer was open.
    pub fn may_skip_new_tables(&self) -> bool {
        matches!(self.version, ..15_00_13 | 16_00_00..16_00_09 | 17_00_00..17_00_05)
    }

    fn would_wait_for(&self, application: &str) -> bool {
        let names = self.synchronous_names.split([',', '(', ')']);
        let mut names = names.map(|name| name.trim().trim_matches('"'));
        names.any(|name| name == "*" || name.eq_ignore_ascii_case(application))
    }
}

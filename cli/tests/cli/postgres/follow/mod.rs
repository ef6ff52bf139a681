//! Following the change log. `make test-matrix` runs these on the newest server too.

mod definitions;
mod refusals;
mod server;
mod writes;

use testkit::{Family, Talk, wait_until};

use super::Shop;
use crate::tool::{Running, stat};

impl Shop {
    /// Starts one keeper. Each guard is `TABLE` with the column `id`, or `TABLE:COLUMN`, and has
    /// that as its key.
    fn keep(&self, guards: &[&str]) -> Running {
        self.keep_with(&format!("database = {:?}", self.database.url()), guards)
    }

    fn keep_with(&self, settings: &str, guards: &[&str]) -> Running {
        let mut config = format!("{settings}\nerror-rate = 1e-9\n");
        for key in guards {
            let (table, column) = key.split_once(':').unwrap_or((key, "id"));
            config +=
                &format!("[[guard]]\nkey = {key:?}\ntable = {table:?}\ncolumn = {column:?}\n");
        }
        self.tool.write("keeper.toml", config);
        self.tool.start("keep --config keeper.toml")
    }

    fn publish(&self, tables: &str) {
        self.database.run(&format!(
            "CREATE PUBLICATION ironbloom FOR TABLE {tables}
             WITH (publish = 'insert, update', publish_via_partition_root)"
        ));
    }

    fn stat(&self, key: &str, field: &str) -> String {
        stat(&mut self.server.connect(), Family::Bloom, &super::quote(key), field)
    }

    /// Waits until the keeper vouches for all that has been committed so far.
    #[track_caller]
    fn wait_for_proof(&self, key: &str) {
        let time = redis::cmd("TIME").query::<(u64, u64)>(&mut self.server.connect());
        let (seconds, microseconds) = time.expect("the server has a clock");
        let now = seconds * 1000 + microseconds / 1000;
        wait_until(&format!("{key} is proved"), || {
            self.stat(key, "guard_as_of").parse().is_ok_and(|as_of: u64| as_of > now)
                && self.stat(key, "guard") == "on"
        });
    }

    fn holds(&self, key: &str, id: impl AsRef<[u8]>) -> bool {
        let reply =
            redis::cmd("BF.EXISTS").arg(key).arg(id.as_ref()).query(&mut self.server.connect());
        reply.expect("it is a filter")
    }

    /// The promise: by the first proof after its commit, an id is in the filter.
    #[track_caller]
    fn assert_proved(&self, key: &str, id: impl AsRef<[u8]>) {
        self.wait_for_proof(key);
        assert!(self.holds(key, &id), "{key} is proved without {}", id.as_ref().escape_ascii());
        assert!(!self.holds(key, "never stored"));
    }

    /// Commits `sql`, and asserts that the stream brings the id, rather than a rebuild.
    #[track_caller]
    fn assert_streams(&self, key: &str, sql: &str, id: impl AsRef<[u8]>) {
        self.wait_for_proof(key);
        assert!(!self.holds(key, &id), "{key} holds it already");
        let mut con = self.server.connect();
        // No rebuild would keep this.
        con.value(&format!("BF.ADD {} witness", super::quote(key)));
        self.database.run(sql);
        self.assert_proved(key, id);
        assert!(self.holds(key, "witness"), "{key} was rebuilt after `{sql}`");
    }

    fn slots(&self) -> Vec<String> {
        self.database.run("SELECT active_pid FROM pg_replication_slots")
    }
}

/// Waits for a line with `problem`, and returns the statements that it says to run.
#[track_caller]
fn advice(keeper: &Running, problem: &str) -> String {
    keeper.wait_for(problem);
    let log = keeper.log();
    let line = log.lines().rfind(|line| line.contains(problem)).expect("it has just come");
    let (_, sql) = line.split_once("run: ").expect("it says what to run");
    sql.into()
}

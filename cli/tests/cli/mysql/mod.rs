//! MariaDB, or Oracle's MySQL where `IRONBLOOM_MYSQL_BIN` names its programs.

mod connections;
mod log;
mod scans;
mod schema;
mod settings;
mod types;

use std::fmt::Write;

use testkit::databases::{Database, Engine};
use testkit::{Family, Server, Talk, wait_until};

use crate::tool::{Outcome, Running, Tool, stat};

fn engine() -> Engine {
    if std::env::var_os("IRONBLOOM_MYSQL_BIN").is_some() { Engine::MySql } else { Engine::MariaDb }
}

fn is_mariadb() -> bool {
    engine() == Engine::MariaDb
}

/// A table of the numbers from 0 to 10^`digits` - 1, in a column `n`.
fn numbers(digits: u32) -> String {
    let ten: Vec<_> = (0..10).map(|digit| format!("SELECT {digit} AS d")).collect();
    let tables: Vec<_> = (0..digits).map(|at| format!("({}) t{at}", ten.join(" UNION "))).collect();
    let terms: Vec<_> = (0..digits).map(|at| format!("t{at}.d * {}", 10_u64.pow(at))).collect();
    format!("(SELECT {} AS n FROM {}) numbers", terms.join(" + "), tables.join(", "))
}

fn shell_quote(text: &str) -> String {
    shlex::try_quote(text).expect("it has no NUL").into()
}

struct Shop {
    database: Database,
    server: Server,
    tool: Tool,
}

impl Shop {
    fn on(database: Database) -> Self {
        let server = Server::start();
        let tool = Tool::on(&server);
        Self { database, server, tool }
    }

    fn followable() -> Self {
        Self::on(Database::start_followable(engine()))
    }

    #[track_caller]
    fn administer(&self, sql: &str) -> Vec<String> {
        self.database.administrator().run(&format!("USE shop; {sql}"))
    }

    #[track_caller]
    fn rebuild(&self, key: &str, source: &str) -> Outcome {
        let url = self.database.url();
        self.tool.run(&format!("rebuild {key} --error-rate 1e-9 --database {url} {source}"))
    }

    #[track_caller]
    fn rebuild_from(&self, key: &str, query: &str) -> Outcome {
        self.rebuild(key, &format!("--query {}", shell_quote(query)))
    }

    /// One keeper for the column `id` of each table, whose name is also its guard's key.
    fn keep(&self, tables: &[&str]) -> Running {
        let url = self.database.url();
        let mut config = format!("database = {url:?}\nexact-spelling = true\nerror-rate = 1e-9\n");
        for table in tables {
            writeln!(config, "[[guard]]\nkey = {table:?}\ntable = {table:?}\ncolumn = 'id'")
                .unwrap();
        }
        self.tool.write("keeper.toml", config);
        self.tool.start("keep --config keeper.toml")
    }

    /// Returns once every guard is on.
    #[track_caller]
    fn follow(&self, tables: &[&str]) -> Running {
        let keeper = self.keep(tables);
        tables.iter().for_each(|table| self.wait_for_proof(table));
        keeper
    }

    fn stat(&self, key: &str, field: &str) -> String {
        stat(&mut self.server.connect(), Family::Bloom, &shell_quote(key), field)
    }

    /// Waits until the guard claims to hold every row that has been committed so far.
    #[track_caller]
    fn wait_for_proof(&self, key: &str) {
        let (seconds, micros): (u64, u64) = self.server.connect().ask("TIME");
        let now = seconds * 1000 + micros / 1000;
        wait_until(&format!("the guard `{key}` is on and up to date"), || {
            self.stat(key, "guard_as_of").parse().is_ok_and(|as_of: u64| as_of > now)
                && self.stat(key, "guard") == "on"
        });
    }

    /// The promise: once the guard claims to be up to date, these rows are in its filter.
    #[track_caller]
    fn assert_guards(&self, key: &str, items: &[impl AsRef<[u8]>]) {
        self.wait_for_proof(key);
        let mut con = self.server.connect();
        for item in items.iter().map(AsRef::as_ref) {
            let is_present = redis::cmd("BF.EXISTS").arg(key).arg(item).query(&mut con);
            assert_eq!(is_present, Ok(true), "`{}` is in `{key}`", item.escape_ascii());
        }
    }

    #[track_caller]
    fn wait_until_unguarded(&self, key: &str) {
        wait_until(&format!("the guard `{key}` is not on"), || self.stat(key, "guard") != "on");
    }

    /// Asserts that the rows of `write` reach the guard through the log, and not by a new scan.
    #[track_caller]
    fn assert_streams(
        &self,
        keeper: &Running,
        key: &str,
        write: impl FnOnce(),
        items: &[impl AsRef<[u8]>],
    ) {
        let start = format!(" {key}: rebuilding, since ");
        let unscheduled_scans = || {
            let log = keeper.log();
            log.split(&start).skip(1).filter(|reason| !reason.starts_with("it is time")).count()
        };
        self.wait_for_proof(key);
        let before = unscheduled_scans();
        assert!(before > 0, "the log shows the first scan");
        write();
        self.assert_guards(key, items);
        assert_eq!(unscheduled_scans(), before, "`{key}` was scanned again");
    }

    #[track_caller]
    fn assert_streams_sql(&self, keeper: &Running, key: &str, sql: &str, items: &[&str]) {
        self.assert_streams(keeper, key, || drop(self.administer(sql)), items);
    }
}

/// The rest of the line after the tool's `run: `, up to a remark that follows the SQL.
#[track_caller]
fn advice(log: &str, start: &str) -> String {
    let (_, rest) = log.split_once(&format!("run: {start}")).expect("the tool says what to run");
    format!("{start}{}", rest.split(['\n', ';']).next().unwrap_or_default())
}

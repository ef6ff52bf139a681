//! What is particular to PostgreSQL. `IRONBLOOM_POSTGRES_BIN` chooses the server.

mod connections;
mod follow;
mod scans;

use testkit::Server;
use testkit::databases::{Database, DatabaseBuilder, Engine, NAME};

use crate::tool::Tool;

struct Shop {
    database: Database,
    server: Server,
    tool: Tool,
}

fn postgres() -> DatabaseBuilder {
    Database::builder(Engine::Postgres)
}

impl Shop {
    fn open(database: DatabaseBuilder) -> Self {
        let (database, server) = (database.start(), Server::start());
        Self { tool: tool_at_home(&server), database, server }
    }

    fn major_version(&self) -> u32 {
        self.database.run("SHOW server_version_num")[0].parse::<u32>().expect("a number") / 10_000
    }

    /// Runs statements as the superuser, in the shop's database.
    #[track_caller]
    fn administer(&self, sql: &str) -> Vec<String> {
        self.database.administrator().run(&format!("\\connect {NAME}\n{sql}"))
    }
}

/// Its directory is its home, so that it finds no `.pgpass` or certificate but the test's.
fn tool_at_home(server: &Server) -> Tool {
    let tool = Tool::on(server);
    let home = tool.dir().display().to_string();
    tool.with("HOME", &home).with("PGSYSCONFDIR", &home)
}

fn quote(word: &str) -> String {
    shlex::try_quote(word).expect("it has no NUL").into()
}

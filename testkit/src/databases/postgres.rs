use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use rustix::process::Signal;

use super::{Database, NAME, PASSWORD, Programs, USER};

pub(super) struct Postgres;

impl Programs for Postgres {
    fn url_scheme(&self) -> &'static str {
        "postgres"
    }

    fn initialiser(&self, database: &Database) -> Command {
        let arguments = "-D data -U postgres -E UTF8 --no-locale --no-sync \
                         --auth-local=trust --auth-host=scram-sha-256";
        database.server_program(locate("initdb"), arguments)
    }

    fn server(&self, database: &Database) -> Command {
        let arguments = format!("-D data -F -h 127.0.0.1 -p {}", database.port());
        let mut server = database.server_program(locate("postgres"), &arguments);
        server.arg("-k").arg(database.dir.path());
        if database.offers_tls() {
            server.arg("-l");
        }
        if database.is_followable {
            server.args(["-c", "wal_level=logical"]);
        }
        server
    }

    fn user_sql(&self, database: &Database) -> String {
        let replication = if database.is_followable { "REPLICATION" } else { "" };
        format!(
            "CREATE USER {USER} {replication} PASSWORD '{PASSWORD}';
             CREATE DATABASE {NAME} OWNER {USER}"
        )
    }

    fn user_client(&self, database: &Database) -> Command {
        let mut client = psql();
        client.arg(database.url());
        client
    }

    fn administrator_client(&self, database: &Database) -> Command {
        let (mut client, port) = (psql(), database.port().to_string());
        client.args(["-U", "postgres", "-p", &port, "-h"]).arg(database.dir.path());
        client
    }

    fn shutdown_signal(&self) -> Signal {
        Signal::INT
    }

    /// SIGKILL would leave its children and shared memory behind.
    fn kill_signal(&self) -> Signal {
        Signal::QUIT
    }
}

fn psql() -> Command {
    let mut command = Command::new(locate("psql"));
    command.args(["-XAtq", "-v", "ON_ERROR_STOP=1"]);
    command
}

/// In `IRONBLOOM_POSTGRES_BIN`, or where Debian keeps the server's programs, or on the `PATH`.
fn locate(name: &str) -> PathBuf {
    if let Some(directory) = env::var_os("IRONBLOOM_POSTGRES_BIN") {
        return Path::new(&directory).join(name);
    }
    let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    let newest = versions.map(|version| version.path().join("bin").join(name)).max();
    newest.filter(|path| path.exists()).unwrap_or_else(|| name.into())
}

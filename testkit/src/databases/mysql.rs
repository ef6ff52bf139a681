use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use rustix::process::Signal;

use super::{Database, NAME, PASSWORD, Programs, USER};

pub(super) enum Vendor {
    MariaDb,
    Oracle,
}

impl Vendor {
    fn locate(&self, mariadb_name: &str, oracle_name: &str) -> PathBuf {
        match self {
            // Debian keeps the server off an ordinary user's `PATH`.
            Self::MariaDb => Some(Path::new("/usr/sbin").join(mariadb_name))
                .filter(|path| path.exists())
                .unwrap_or_else(|| mariadb_name.into()),
            Self::Oracle => {
                let installed =
                    concat!(env!("CARGO_MANIFEST_DIR"), "/../target/servers/mysql-9/bin");
                let directory = env::var_os("IRONBLOOM_MYSQL_BIN").unwrap_or(installed.into());
                Path::new(&directory).join(oracle_name)
            }
        }
    }

    /// Small files that are never synced.
    fn storage(&self, database: &Database) -> String {
        let own = match self {
            Self::MariaDb => "--innodb-log-file-size=8M --debug-no-sync",
            Self::Oracle => {
                "--innodb-redo-log-capacity=32M --innodb-flush-method=nosync \
                 --innodb-doublewrite=0 --sync-binlog=0"
            }
        };
        let data = database.data();
        format!(
            "--no-defaults --datadir={} --innodb-flush-log-at-trx-commit=0 {own}",
            data.display()
        )
    }

    fn client(&self) -> Command {
        let mut command = Command::new(self.locate("mariadb", "mysql"));
        command.args(["--no-defaults", "-BNn", "--default-character-set=utf8mb4"]);
        command
    }
}

impl Programs for Vendor {
    fn url_scheme(&self) -> &'static str {
        "mysql"
    }

    fn initialiser(&self, database: &Database) -> Command {
        let own = match self {
            Self::MariaDb => "--auth-root-authentication-method=normal --skip-test-db",
            Self::Oracle => "--initialize-insecure",
        };
        let arguments = format!("{} {own}", self.storage(database));
        database.server_program(self.locate("mariadb-install-db", "mysqld"), &arguments)
    }

    fn server(&self, database: &Database) -> Command {
        let (dir, port) = (database.dir.path().display(), database.port());
        // It ignores `--user` unless it runs as root.
        let arguments = format!(
            "{} --user=root --bind-address=127.0.0.1 --port={port} --socket={dir}/socket \
             --skip-name-resolve --character-set-server=utf8mb4",
            self.storage(database)
        );
        let mut server = database.server_program(self.locate("mariadbd", "mysqld"), &arguments);
        if database.offers_tls() {
            server.args(["--ssl-cert=server.crt", "--ssl-key=server.key"]);
        }
        match self {
            Self::MariaDb if database.is_followable => {
                server.args(["--log-bin=binlog", "--binlog-format=ROW"]);
            }
            Self::MariaDb => {}
            // Its binary log is on by default, and its second protocol would take a fixed port.
            Self::Oracle => _ = server.arg("--mysqlx=OFF"),
        }
        server
    }

    fn user_sql(&self, database: &Database) -> String {
        let more = match (self, database.is_followable) {
            (Self::MariaDb, false) => "",
            (Self::MariaDb, true) => ", SLAVE MONITOR, REPLICATION CLIENT, REPLICATION SLAVE",
            (Self::Oracle, false) => ", REPLICATION CLIENT",
            (Self::Oracle, true) => ", REPLICATION CLIENT, REPLICATION SLAVE",
        };
        format!(
            "CREATE DATABASE {NAME}; CREATE USER {USER} IDENTIFIED BY '{PASSWORD}';
             GRANT ALL ON {NAME}.* TO {USER}; GRANT PROCESS{more} ON *.* TO {USER}"
        )
    }

    fn user_client(&self, database: &Database) -> Command {
        let mut client = self.client();
        client.args(["-h127.0.0.1", &format!("-P{}", database.port()), "-u", USER, NAME]);
        client.env("MYSQL_PWD", PASSWORD);
        client
    }

    fn administrator_client(&self, database: &Database) -> Command {
        let mut client = self.client();
        client.args(["-u", "root", "-S"]).arg(database.dir.path().join("socket"));
        client
    }

    fn shutdown_signal(&self) -> Signal {
        Signal::TERM
    }

    fn kill_signal(&self) -> Signal {
        Signal::KILL
    }
}

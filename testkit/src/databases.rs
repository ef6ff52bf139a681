//! Real PostgreSQL and MariaDB servers, on loopback and in temporary directories.
//!
//! ```ignore
//! let database = Database::start(Engine::Postgres);
//! database.run("CREATE TABLE products (id bigint); INSERT INTO products VALUES (1), (2)");
//! let mut writer = database.session();
//! writer.run("BEGIN; INSERT INTO products VALUES (3)");
//! assert_eq!(database.run("SELECT id FROM products ORDER BY id"), ["1", "2"]);
//! ```

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::fs::{MetadataExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};

use tempfile::TempDir;

use crate::{Port, wait_until};

/// Owns the database [`NAME`], and is no superuser. On MariaDB it also has `PROCESS`.
pub const USER: &str = "shop";
pub const PASSWORD: &str = "database-secret";
pub const NAME: &str = "shop";

/// PostgreSQL refuses to run as root.
const NOBODY: u32 = 65534;
const LOG_FILE: &str = "database.log";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Engine {
    Postgres,
    MariaDb,
}

/// Keeps its port and data until it is dropped.
pub struct Database {
    pub engine: Engine,
    process: Option<Child>,
    arguments: Vec<String>,
    runs_as_nobody: bool,
    dir: TempDir,
    port: Port,
}

impl Database {
    #[track_caller]
    pub fn start(engine: Engine) -> Self {
        Self::start_with(engine, &[])
    }

    /// Places these private files in the data directory, by name, and then starts the server.
    /// With `server.crt` and `server.key` among them, it offers TLS.
    #[track_caller]
    pub fn start_with(engine: Engine, files: &[(&str, &[u8])]) -> Self {
        let dir = TempDir::with_prefix("ironbloom-database-").expect("a temporary directory");
        let is_root = dir.path().metadata().expect("the directory exists").uid() == 0;
        let runs_as_nobody = is_root && engine == Engine::Postgres;
        let (arguments, port) = (Vec::new(), Port::reserve());
        let mut database = Self { engine, process: None, arguments, runs_as_nobody, dir, port };
        database.hand_over(database.dir.path());
        database.initialise();
        for (name, contents) in files {
            let path = database.data().join(name);
            let mut file = tempfile::NamedTempFile::new_in(database.data()).expect("a file");
            file.write_all(contents).expect("the data directory is writable");
            file.persist(&path).expect("the file can be named");
            database.hand_over(&path);
        }
        database.arguments = database.server_arguments();
        database.resume();
        database.create_user();
        database
    }

    pub fn port(&self) -> u16 {
        self.port.number
    }

    /// With the user and the password.
    pub fn url(&self) -> String {
        self.url_without_password().replace('@', &format!(":{PASSWORD}@"))
    }

    pub fn url_without_password(&self) -> String {
        let scheme = if self.engine == Engine::Postgres { "postgres" } else { "mysql" };
        format!("{scheme}://{USER}@127.0.0.1:{}/{NAME}", self.port())
    }

    /// Runs statements as [`USER`] on a new connection, and returns the rows.
    #[track_caller]
    pub fn run(&self, sql: &str) -> Vec<String> {
        self.session().run(sql)
    }

    /// A connection of [`USER`] that stays open, so that it can hold a transaction.
    pub fn session(&self) -> Session {
        let mut client = self.client();
        match self.engine {
            Engine::Postgres => client.arg(self.url()),
            Engine::MariaDb => client
                .args(["-h127.0.0.1", &format!("-P{}", self.port()), "-u", USER, NAME])
                .env("MYSQL_PWD", PASSWORD),
        };
        Session::open(client)
    }

    /// A connection of the superuser.
    pub fn administrator(&self) -> Session {
        Session::open(self.administrator_client())
    }

    /// Shuts down, ending every connection.
    #[track_caller]
    pub fn stop(&mut self) {
        self.signal(if self.engine == Engine::Postgres { "INT" } else { "TERM" });
    }

    /// Starts again after [`Database::stop`].
    #[track_caller]
    pub fn resume(&mut self) {
        let name = if self.engine == Engine::Postgres { "postgres" } else { "mariadbd" };
        let log = File::options().create(true).append(true).open(self.dir.path().join(LOG_FILE));
        let log = log.expect("the log opens");
        let mut server = self.server_program(name);
        server.args(&self.arguments).stdin(Stdio::null());
        server.stdout(log.try_clone().expect("the log can be shared")).stderr(log);
        self.process = Some(server.spawn().expect("the database server runs"));
        wait_until("the database accepts connections", || {
            let process = self.process.as_mut().expect("it has just started");
            assert!(matches!(process.try_wait(), Ok(None)), "the database server exited");
            let attempt = self.administrator_client().stdin(Stdio::null()).output();
            attempt.expect("the database client runs").status.success()
        });
    }

    fn data(&self) -> PathBuf {
        self.dir.path().join("data")
    }

    fn hand_over(&self, path: &Path) {
        if self.runs_as_nobody {
            chown(path, Some(NOBODY), Some(NOBODY)).expect("root can give a file away");
        }
    }

    fn server_program(&self, name: &str) -> Command {
        let mut command = Command::new(locate(name));
        command.current_dir(self.dir.path()).env("TMPDIR", self.dir.path());
        if self.runs_as_nobody {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }

    #[track_caller]
    fn initialise(&self) {
        let (name, arguments) = match self.engine {
            Engine::Postgres => (
                "initdb",
                "-D data -U postgres -E UTF8 --no-locale --no-sync \
                 --auth-local=trust --auth-host=scram-sha-256"
                    .into(),
            ),
            Engine::MariaDb => (
                "mariadb-install-db",
                self.mariadb_storage() + " --auth-root-authentication-method=normal --skip-test-db",
            ),
        };
        let output = self.server_program(name).args(arguments.split_whitespace()).output();
        let output = output.unwrap_or_else(|error| panic!("cannot run `{name}`: {error}"));
        assert!(output.status.success(), "`{name}` failed: {output:?}");
    }

    fn mariadb_storage(&self) -> String {
        format!(
            "--no-defaults --datadir={} --innodb-log-file-size=8M \
             --innodb-flush-log-at-trx-commit=0 --debug-no-sync",
            self.data().display()
        )
    }

    fn server_arguments(&self) -> Vec<String> {
        let (dir, port) = (self.dir.path().display(), self.port());
        let (line, tls) = match self.engine {
            Engine::Postgres => (format!("-D data -F -h 127.0.0.1 -p {port} -k {dir}"), "-l"),
            // It ignores `--user` unless it runs as root.
            Engine::MariaDb => (
                format!(
                    "{} --user=root --bind-address=127.0.0.1 --port={port} --socket={dir}/socket \
                     --skip-name-resolve --character-set-server=utf8mb4",
                    self.mariadb_storage()
                ),
                "--ssl-cert=server.crt --ssl-key=server.key",
            ),
        };
        let tls = if self.data().join("server.crt").exists() { tls } else { "" };
        line.split_whitespace().chain(tls.split_whitespace()).map(String::from).collect()
    }

    #[track_caller]
    fn create_user(&self) {
        self.administrator().run(&match self.engine {
            Engine::Postgres => format!(
                "CREATE USER {USER} PASSWORD '{PASSWORD}'; CREATE DATABASE {NAME} OWNER {USER}"
            ),
            Engine::MariaDb => format!(
                "CREATE DATABASE {NAME}; CREATE USER {USER} IDENTIFIED BY '{PASSWORD}';
                 GRANT ALL ON {NAME}.* TO {USER}; GRANT PROCESS ON *.* TO {USER}"
            ),
        });
    }

    fn client(&self) -> Command {
        let (name, arguments) = match self.engine {
            Engine::Postgres => ("psql", "-XAtq -v ON_ERROR_STOP=1"),
            Engine::MariaDb => ("mariadb", "--no-defaults -BNn --default-character-set=utf8mb4"),
        };
        let mut command = Command::new(locate(name));
        command.args(arguments.split(' '));
        command
    }

    fn administrator_client(&self) -> Command {
        let (mut client, dir) = (self.client(), self.dir.path());
        match self.engine {
            Engine::Postgres => {
                client.args(["-U", "postgres", "-p", &self.port().to_string(), "-h"]).arg(dir)
            }
            Engine::MariaDb => client.args(["-u", "root", "-S"]).arg(dir.join("socket")),
        };
        client
    }

    fn signal(&mut self, name: &str) {
        if let Some(mut process) = self.process.take()
            && matches!(process.try_wait(), Ok(None))
        {
            let line = format!("kill -{name} {}", process.id());
            Command::new("sh").args(["-c", &line]).status().expect("the shell runs");
            process.wait().expect("the database server exits");
        }
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        // SIGKILL would leave PostgreSQL's children and shared memory behind.
        self.signal(if self.engine == Engine::Postgres { "QUIT" } else { "KILL" });
        if std::thread::panicking() {
            let log = fs::read_to_string(self.dir.path().join(LOG_FILE)).unwrap_or_default();
            eprintln!("--- log of {:?} on port {} ---\n{log}", self.engine, self.port());
        }
    }
}

/// One connection, through the database's own command-line client.
pub struct Session {
    client: Child,
    rows: BufReader<ChildStdout>,
}

impl Session {
    fn open(mut client: Command) -> Self {
        let client = client.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut client = client.expect("the database client runs");
        let rows = BufReader::new(client.stdout.take().expect("the output is piped"));
        Self { client, rows }
    }

    /// Runs statements and returns their rows, a line for each. An error fails the test.
    #[track_caller]
    pub fn run(&mut self, sql: &str) -> Vec<String> {
        const END: &str = "end of the rows";
        let input = self.client.stdin.as_mut().expect("the input is piped");
        input.write_all(format!("{sql};\nSELECT '{END}';\n").as_bytes()).expect("the client reads");
        let mut rows = Vec::new();
        for row in self.rows.by_ref().lines() {
            match row.expect("the rows are UTF-8") {
                row if row == END => return rows,
                row => rows.push(row),
            }
        }
        panic!("the database refused `{sql}`");
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.client.kill().and_then(|()| self.client.wait()).expect("the client can be killed");
    }
}

/// Debian keeps the servers' programs off an ordinary user's `PATH`.
fn locate(name: &str) -> PathBuf {
    let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    let newest = versions.map(|version| version.path().join("bin")).max();
    let mut candidates = newest.into_iter().chain(["/usr/sbin".into()]).map(|dir| dir.join(name));
    candidates.find(|path| path.exists()).unwrap_or_else(|| name.into())
}

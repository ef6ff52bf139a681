//! Real PostgreSQL, MariaDB and MySQL servers, on loopback and in temporary directories.
//!
//! ```ignore
//! let database = Database::start(Engine::Postgres);
//! database.run("CREATE TABLE products (id bigint); INSERT INTO products VALUES (1), (2)");
//! let mut writer = database.session();
//! writer.run("BEGIN; INSERT INTO products VALUES (3)");
//! assert_eq!(database.run("SELECT id FROM products ORDER BY id"), ["1", "2"]);
//! ```

mod mysql;
mod postgres;
mod session;

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::{MetadataExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};
pub use session::Session;
use tempfile::TempDir;

use crate::{Port, split_words, wait_until};

/// Owns the database [`NAME`], and is no superuser. On MySQL and MariaDB it also has `PROCESS`.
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
    /// Oracle's server, from `IRONBLOOM_MYSQL_BIN` or else `target/servers/mysql-9/bin`.
    MySql,
}

impl Engine {
    fn programs(self) -> &'static dyn Programs {
        match self {
            Self::Postgres => &postgres::Postgres,
            Self::MariaDb => &mysql::Vendor::MariaDb,
            Self::MySql => &mysql::Vendor::Oracle,
        }
    }
}

/// How one engine's programs are run.
trait Programs {
    fn url_scheme(&self) -> &'static str;
    fn initialiser(&self, database: &Database) -> Command;
    fn server(&self, database: &Database) -> Command;
    /// Run by the superuser, to create [`USER`] and [`NAME`].
    fn user_sql(&self, database: &Database) -> String;
    fn user_client(&self, database: &Database) -> Command;
    fn administrator_client(&self, database: &Database) -> Command;
    fn shutdown_signal(&self) -> Signal;
    fn kill_signal(&self) -> Signal;
}

pub struct DatabaseBuilder {
    engine: Engine,
    files: Vec<(String, Vec<u8>)>,
    arguments: Vec<String>,
    is_followable: bool,
}

impl DatabaseBuilder {
    /// Places these private files in the data directory, by name. With `server.crt` and
    /// `server.key` among them, the server offers TLS.
    pub fn files(mut self, files: &[(&str, &[u8])]) -> Self {
        self.files.extend(files.iter().map(|&(name, contents)| (name.into(), contents.into())));
        self
    }

    /// More arguments for the server, split as a shell would. They come last, so they prevail.
    pub fn args(mut self, line: &str) -> Self {
        self.arguments.extend(split_words(line));
        self
    }

    /// Turns the change log on, and lets [`USER`] read it. It creates no publication.
    pub fn followable(mut self) -> Self {
        self.is_followable = true;
        self
    }

    #[track_caller]
    pub fn start(self) -> Database {
        let Self { engine, files, arguments, is_followable } = self;
        let dir = TempDir::with_prefix("ironbloom-database-").expect("a temporary directory");
        let is_root = dir.path().metadata().expect("the directory exists").uid() == 0;
        let runs_as_nobody = is_root && engine == Engine::Postgres;
        let port = Port::reserve();
        let mut database =
            Database { engine, process: None, arguments, is_followable, runs_as_nobody, dir, port };
        database.hand_over(database.dir.path());
        database.initialise();
        for (name, contents) in files {
            let path = database.data().join(name);
            let mut file = tempfile::NamedTempFile::new_in(database.data()).expect("a file");
            file.write_all(&contents).expect("the data directory is writable");
            file.persist(&path).expect("the file can be named");
            database.hand_over(&path);
        }
        database.resume();
        database.administrator().run(&engine.programs().user_sql(&database));
        database
    }
}

/// Keeps its port and data until it is dropped.
pub struct Database {
    pub engine: Engine,
    process: Option<Child>,
    arguments: Vec<String>,
    is_followable: bool,
    runs_as_nobody: bool,
    dir: TempDir,
    port: Port,
}

impl Database {
    pub fn builder(engine: Engine) -> DatabaseBuilder {
        DatabaseBuilder { engine, files: Vec::new(), arguments: Vec::new(), is_followable: false }
    }

    #[track_caller]
    pub fn start(engine: Engine) -> Self {
        Self::builder(engine).start()
    }

    /// See [`DatabaseBuilder::files`].
    #[track_caller]
    pub fn start_with(engine: Engine, files: &[(&str, &[u8])]) -> Self {
        Self::builder(engine).files(files).start()
    }

    /// See [`DatabaseBuilder::followable`].
    #[track_caller]
    pub fn start_followable(engine: Engine) -> Self {
        Self::builder(engine).followable().start()
    }

    pub fn port(&self) -> u16 {
        self.port.number
    }

    /// The id of the server's main process.
    pub fn pid(&self) -> u32 {
        self.process.as_ref().expect("the database is running").id()
    }

    /// With the user and the password.
    pub fn url(&self) -> String {
        self.url_without_password().replace('@', &format!(":{PASSWORD}@"))
    }

    pub fn url_without_password(&self) -> String {
        let scheme = self.engine.programs().url_scheme();
        format!("{scheme}://{USER}@127.0.0.1:{}/{NAME}", self.port())
    }

    /// Runs statements as [`USER`] on a new connection, and returns the rows.
    #[track_caller]
    pub fn run(&self, sql: &str) -> Vec<String> {
        self.session().run(sql)
    }

    /// A connection of [`USER`] that stays open, so that it can hold a transaction.
    pub fn session(&self) -> Session {
        Session::open(self.engine.programs().user_client(self))
    }

    /// A connection of the superuser.
    pub fn administrator(&self) -> Session {
        Session::open(self.engine.programs().administrator_client(self))
    }

    /// Shuts down, ending every connection.
    #[track_caller]
    pub fn stop(&mut self) {
        self.signal(self.engine.programs().shutdown_signal());
    }

    /// Starts again after [`Database::stop`].
    #[track_caller]
    pub fn resume(&mut self) {
        let programs = self.engine.programs();
        let log = File::options().create(true).append(true).open(self.dir.path().join(LOG_FILE));
        let log = log.expect("the log opens");
        let mut server = programs.server(self);
        server.args(&self.arguments).stdin(Stdio::null());
        server.stdout(log.try_clone().expect("the log can be shared")).stderr(log);
        self.process = Some(server.spawn().expect("the database server runs"));
        wait_until("the database accepts connections", || {
            let process = self.process.as_mut().expect("it has just started");
            assert!(matches!(process.try_wait(), Ok(None)), "the database server exited");
            let attempt = programs.administrator_client(self).stdin(Stdio::null()).output();
            attempt.expect("the database client runs").status.success()
        });
    }

    fn data(&self) -> PathBuf {
        self.dir.path().join("data")
    }

    fn offers_tls(&self) -> bool {
        self.data().join("server.crt").exists()
    }

    fn hand_over(&self, path: &Path) {
        if self.runs_as_nobody {
            chown(path, Some(NOBODY), Some(NOBODY)).expect("root can give a file away");
        }
    }

    fn server_program(&self, program: PathBuf, arguments: &str) -> Command {
        let mut command = Command::new(program);
        command.args(arguments.split_whitespace());
        command.current_dir(self.dir.path()).env("TMPDIR", self.dir.path());
        if self.runs_as_nobody {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }

    #[track_caller]
    fn initialise(&self) {
        let mut command = self.engine.programs().initialiser(self);
        let output = command.output();
        let output = output.unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
        assert!(output.status.success(), "{command:?} failed: {output:?}");
    }

    fn signal(&mut self, signal: Signal) {
        if let Some(mut process) = self.process.take()
            && matches!(process.try_wait(), Ok(None))
        {
            kill_process(Pid::from_child(&process), signal).expect("the database server exists");
            process.wait().expect("the database server exits");
        }
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        self.signal(self.engine.programs().kill_signal());
        if std::thread::panicking() {
            let log = fs::read_to_string(self.dir.path().join(LOG_FILE)).unwrap_or_default();
            eprintln!("--- log of {:?} on port {} ---\n{log}", self.engine, self.port());
        }
    }
}

//! One server, through its restarts.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use redis::{Client, Connection, ConnectionLike};
use rustix::process::Signal;
use tempfile::TempDir;

use crate::backend::{LOG_FILE, Process};
use crate::{Builder, Port, Talk, command, timeout, wait_until};

/// What the server, Rust and valgrind print, in a fork or during shutdown too.
const CRASH_MARKS: [&str; 3] = ["BUG REPORT START", "panicked at", "Exit program on first error"];
/// Logged when a command from an AOF or a primary fails.
const CRITICAL_MARK: &str = "CRITICAL";

/// Keeps its port and data directory until it is dropped.
pub struct Server {
    // Declared first so that it stops before its directory and port are released.
    process: Option<Process>,
    settings: Builder,
    dir: TempDir,
    port: Port,
}

impl Server {
    pub fn builder() -> Builder {
        Builder::new()
    }

    /// Starts a server with the defaults of [`Builder`].
    #[track_caller]
    pub fn start() -> Self {
        Self::builder().start()
    }

    pub(crate) fn stopped(settings: Builder) -> Self {
        let dir = TempDir::with_prefix("ironbloom-").expect("a temporary directory");
        fs::write(dir.path().join(LOG_FILE), "").expect("the log is writable");
        Self { process: None, settings, dir, port: Port::reserve() }
    }

    pub fn port(&self) -> u16 {
        self.port.number
    }

    pub fn url(&self) -> String {
        format!("redis://127.0.0.1:{}", self.port())
    }

    pub fn dir(&self) -> &Path {
        self.dir.path()
    }

    /// Everything that the server has printed, across restarts.
    pub fn log(&self) -> String {
        let bytes = fs::read(self.dir().join(LOG_FILE)).expect("the log is readable");
        String::from_utf8_lossy(&bytes).into_owned()
    }

    #[track_caller]
    pub fn connect(&self) -> Connection {
        connect(&self.url())
    }

    #[track_caller]
    pub fn connect_resp3(&self) -> Connection {
        connect(&format!("{}/?protocol=resp3", self.url()))
    }

    /// Shuts down gracefully, saving an RDB and flushing the AOF if there is one.
    #[track_caller]
    pub fn stop(&mut self) {
        let reply = self.connect().req_command(&command("SHUTDOWN SAVE"));
        assert!(reply.is_err(), "the server refused to shut down: {reply:?}");
        self.wait_for_exit();
    }

    /// Waits for a server that has been told to shut down.
    #[track_caller]
    pub fn wait_for_exit(&mut self) {
        let mut process = self.process.take().expect("the server is running");
        wait_until("the server exits", || !process.is_running());
    }

    /// `kill -9`.
    #[track_caller]
    pub fn kill(&mut self) {
        let mut process = self.process.take().expect("the server is running");
        assert!(process.is_running(), "the server had already exited");
    }

    /// Stops the process where it is, with its connections open, until [`Server::thaw`].
    pub fn freeze(&self) {
        self.process.as_ref().expect("the server is running").signal(Signal::STOP);
    }

    pub fn thaw(&self) {
        self.process.as_ref().expect("the server is running").signal(Signal::CONT);
    }

    /// Starts again after [`Server::stop`] or [`Server::kill`].
    #[track_caller]
    pub fn resume(&mut self) {
        assert!(self.launch(), "the server exited during start-up:\n{}", self.log());
    }

    /// [`Server::stop`], then [`Server::resume`]. Earlier connections are closed.
    #[track_caller]
    pub fn restart(&mut self) {
        self.restart_with(|same| same);
    }

    /// Stops the server if it runs, and starts it on the same data with changed settings.
    #[track_caller]
    pub fn restart_with(&mut self, change: impl FnOnce(Builder) -> Builder) {
        if self.process.is_some() {
            self.stop();
        }
        self.settings = change(self.settings.clone());
        self.resume();
    }

    /// A synchronised replica of this server, with default settings.
    #[track_caller]
    pub fn replica(&self) -> Self {
        self.replica_with(Self::builder())
    }

    #[track_caller]
    pub fn replica_with(&self, settings: Builder) -> Self {
        let replica = settings.start();
        replica.connect().check(&format!("REPLICAOF 127.0.0.1 {}", self.port()), "OK");
        self.sync(&replica);
        replica
    }

    /// Waits until `replica` has applied all that this server has written so far.
    #[track_caller]
    pub fn sync(&self, replica: &Self) {
        let mut follower = replica.connect();
        wait_until("the replica is linked", || {
            follower.info::<String>("master_link_status") == "up"
        });
        let written: u64 = self.connect().info("master_repl_offset");
        wait_until("the replica catches up", || {
            follower.info::<u64>("slave_repl_offset") >= written
        });
    }

    /// Returns whether the server became ready, rather than exiting.
    #[track_caller]
    pub(crate) fn launch(&mut self) -> bool {
        assert!(self.process.is_none(), "the server is already running");
        self.place_files();
        let earlier_log = self.log().len();
        let args = self.settings.command_line(self.dir(), self.port());
        let mut process = Process::spawn(self.dir(), self.settings.module.as_deref(), args);
        let is_ready = || self.log()[earlier_log..].contains(self.settings.ready_message());
        wait_until("the server starts or exits", || is_ready() || !process.is_running());
        self.process = is_ready().then_some(process);
        self.process.is_some()
    }

    fn place_files(&mut self) {
        for (relative_path, contents) in self.settings.files.drain(..) {
            let path = self.dir.path().join(relative_path);
            fs::create_dir_all(path.parent().expect("the path is inside the data directory"))
                .and_then(|()| fs::write(&path, contents))
                // A server loads only modules that may be run.
                .and_then(|()| fs::set_permissions(&path, Permissions::from_mode(0o755)))
                .expect("the data directory is writable");
        }
    }

    fn fault(&mut self) -> Option<&'static str> {
        let log = self.log();
        let has_exited = self.process.as_mut().is_some_and(|process| !process.is_running());
        if has_exited || CRASH_MARKS.iter().any(|mark| log.contains(mark)) {
            Some("crashed")
        } else if log.contains(CRITICAL_MARK) && !self.settings.allows_critical {
            Some("failed to apply its AOF or replication stream")
        } else {
            None
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("--- log of the server on port {} ---\n{}", self.port(), self.log());
        } else if let Some(fault) = self.fault() {
            panic!("the server {fault}:\n{}", self.log());
        }
    }
}

/// Connects to a server by URL, with a read timeout so that a hang fails the test.
#[track_caller]
pub fn connect(url: &str) -> Connection {
    let client = Client::open(url).expect("the URL is valid");
    let connection = client.get_connection().expect("the server accepts connections");
    connection.set_read_timeout(Some(timeout())).expect("the socket takes a timeout");
    connection
}

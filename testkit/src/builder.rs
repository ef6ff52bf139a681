//! What a server is started with.

use std::env;
use std::path::{Path, PathBuf};

use crate::{Server, module_path, skip, split_words, version};

/// RedisBloom's library, if `REDISBLOOM_SO` names it and the server can load it.
pub fn peer_path() -> Option<PathBuf> {
    env::var_os("REDISBLOOM_SO").filter(|_| version().at_least(8, 0)).map(PathBuf::from)
}

/// A builder that loads RedisBloom instead. Without one, says that the test is skipped.
pub fn peer() -> Option<Builder> {
    let builder = peer_path().map(|path| Server::builder().module(path));
    if builder.is_none() {
        skip("needs REDISBLOOM_SO and Redis 8");
    }
    builder
}

/// By default: our module, no snapshots, no AOF, and DEBUG and MODULE allowed.
#[derive(Clone)]
#[must_use]
pub struct Builder {
    pub(crate) module: Option<PathBuf>,
    pub(crate) files: Vec<(PathBuf, Vec<u8>)>,
    pub(crate) allows_critical: bool,
    module_args: Vec<String>,
    args: Vec<String>,
    is_sentinel: bool,
    loads_module: bool,
}

const SENTINEL_CONFIG: &str = "sentinel.conf";

impl Builder {
    pub(crate) fn new() -> Self {
        Self {
            module: None,
            files: Vec::new(),
            allows_critical: false,
            module_args: Vec::new(),
            args: Vec::new(),
            is_sentinel: false,
            loads_module: true,
        }
        .module(module_path())
    }

    /// Appends server arguments, quoted as in a shell. Later ones override earlier ones.
    pub fn args(mut self, line: &str) -> Self {
        self.args.extend(split_words(line));
        self
    }

    /// Replaces the module's load arguments.
    pub fn module_args(mut self, line: &str) -> Self {
        self.module_args = split_words(line);
        self
    }

    /// Loads another library.
    pub fn module(mut self, path: impl AsRef<Path>) -> Self {
        self.module = Some(std::path::absolute(path).expect("the module's path is not empty"));
        self
    }

    /// Makes the module's file available, but leaves loading it to [`args`](Self::args).
    pub fn without_own_load(mut self) -> Self {
        self.loads_module = false;
        self
    }

    pub fn without_module(mut self) -> Self {
        self.module = None;
        self
    }

    /// Places a file in the data directory before the next start.
    pub fn file(mut self, relative_path: impl Into<PathBuf>, contents: impl Into<Vec<u8>>) -> Self {
        self.files.push((relative_path.into(), contents.into()));
        self
    }

    /// Accepts errors logged while applying an AOF or a replication stream. Crashes still fail.
    pub fn allow_critical(mut self) -> Self {
        self.allows_critical = true;
        self
    }

    /// Runs a Sentinel with this configuration instead of a data server.
    pub fn sentinel(mut self, config: &str) -> Self {
        self.is_sentinel = true;
        self.without_module().file(SENTINEL_CONFIG, config)
    }

    /// Starts the server and waits until it has loaded its data.
    #[track_caller]
    pub fn start(self) -> Server {
        let mut server = Server::stopped(self);
        server.resume();
        server
    }

    /// Asserts that the server exits during start-up without crashing, and returns its log.
    #[track_caller]
    pub fn start_failure(self) -> String {
        let mut server = Server::stopped(self.allow_critical());
        assert!(!server.launch(), "the server started, but should have refused to");
        server.log()
    }

    pub(crate) fn ready_message(&self) -> &'static str {
        if self.is_sentinel { "Sentinel ID is" } else { "Ready to accept connections" }
    }

    pub(crate) fn command_line(&self, dir: &Path, port: u16) -> Vec<String> {
        let text = |path: &Path| path.to_string_lossy().into_owned();
        let mut line = if self.is_sentinel {
            vec![text(&dir.join(SENTINEL_CONFIG)), "--sentinel".into()]
        } else {
            // With `everysec`, a write that was answered may reach the AOF only after a slow fsync.
            split_words("--save '' --repl-diskless-sync-delay 0 --appendfsync no")
        };
        line.extend(split_words(&format!("--bind 127.0.0.1 --port {port}")));
        line.extend(["--dir".into(), text(dir)]);
        if version().at_least(7, 0) {
            line.extend(split_words("--enable-debug-command yes --enable-module-command yes"));
        }
        if let Some(module) = self.module.as_ref().filter(|_| self.loads_module) {
            line.extend(["--loadmodule".into(), text(module)]);
            line.extend_from_slice(&self.module_args);
        }
        line.extend_from_slice(&self.args);
        line
    }
}

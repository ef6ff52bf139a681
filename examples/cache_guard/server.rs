//! A throwaway server on loopback, with the module that Cargo has just built.

use std::env;
use std::fs;
use std::net::{Ipv4Addr, TcpListener};
use std::process::{Child, Command};
use std::thread::sleep;
use std::time::Duration;

use tempfile::TempDir;

use super::shop::Result;

/// Stops when it is dropped.
pub struct LocalServer {
    pub url: String,
    process: Child,
    folder: TempDir,
}

impl LocalServer {
    pub fn start() -> Result<Self> {
        // When it builds only an example, Cargo leaves the library in `deps`.
        let library = format!("../deps/libironbloom{}", env::consts::DLL_SUFFIX);
        let module = env::current_exe()?.with_file_name(library);
        let program = env::var("REDIS_SERVER").unwrap_or_else(|_| "redis-server".into());
        let port = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?.port().to_string();
        let folder = tempfile::tempdir()?;
        let process = Command::new(&program)
            .args(["--bind", "127.0.0.1", "--port", &port, "--save", "", "--logfile", "log"])
            .args(["--dir".as_ref(), folder.path(), "--loadmodule".as_ref(), &module])
            .spawn()
            .map_err(|error| {
                format!("cannot run {program}: {error}; install it, set REDIS_SERVER or pass a URL")
            })?;
        let mut server = Self { url: format!("redis://127.0.0.1:{port}"), process, folder };
        server.wait_until_ready()?;
        Ok(server)
    }

    fn wait_until_ready(&mut self) -> Result {
        loop {
            let has_exited = self.process.try_wait()?.is_some();
            let log = fs::read_to_string(self.folder.path().join("log")).unwrap_or_default();
            if has_exited {
                return Err(format!("the server did not start:\n{log}").into());
            }
            if log.contains("Ready to accept connections") {
                return Ok(());
            }
            sleep(Duration::from_millis(10));
        }
    }
}

impl Drop for LocalServer {
    fn drop(&mut self) {
        // This fails only if the server has gone already.
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

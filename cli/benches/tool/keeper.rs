//! A running keeper, and what Linux says that a process has used.

use std::fs;
use std::process::{Child, Command};

use tempfile::NamedTempFile;
use testkit::Server;
use testkit::databases::Database;

pub struct Keeper {
    process: Child,
    _config: NamedTempFile,
}

impl Keeper {
    /// Each guard is a key, and the table whose `id` it follows.
    pub fn start(server: &Server, database: &Database, guards: &[(String, String)]) -> Self {
        let config = NamedTempFile::new().expect("a temporary file");
        let tables = guards.iter().map(|(key, table)| {
            format!("[[guard]]\nkey = '{key}'\ntable = '{table}'\ncolumn = 'id'\n")
        });
        fs::write(config.path(), String::from_iter(tables)).expect("the file is writable");
        let mut keep = Command::new(env!("CARGO_BIN_EXE_ironbloom-cli"));
        keep.args(["--quiet", "keep", "--config"]).arg(config.path());
        keep.env("IRONBLOOM_URL", server.url()).env("IRONBLOOM_DATABASE", database.url());
        Self { process: keep.spawn().expect("the tool runs"), _config: config }
    }

    pub fn cpu_seconds(&self) -> f64 {
        cpu_seconds(self.process.id())
    }

    pub fn peak_megabytes(&self) -> f64 {
        let status =
            fs::read_to_string(format!("/proc/{}/status", self.process.id())).expect("it runs");
        let peak =
            status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.split_whitespace().next());
        peak.expect("a peak").parse::<f64>().expect("kilobytes") / 1000.0
    }
}

impl Drop for Keeper {
    fn drop(&mut self) {
        self.process.kill().and_then(|()| self.process.wait()).expect("the tool can be killed");
    }
}

/// With that of the children that have ended, such as PostgreSQL's backends.
pub fn cpu_seconds(pid: u32) -> f64 {
    const TICKS_PER_SECOND: f64 = 100.0;
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).expect("the process runs");
    let times = stat.rsplit(')').next().expect("a name").split_whitespace().skip(11).take(4);
    times.map(|ticks| ticks.parse::<f64>().expect("a number")).sum::<f64>() / TICKS_PER_SECOND
}

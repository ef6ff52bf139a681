//! Runs the binary, and looks at what it did.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{Read, Write};
use std::net::TcpStream;
use std::ops::Range;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use redis::ConnectionLike;
use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use testkit::{Family, Server, Talk, item, render, wait_until};

/// The tool with a server's URL, and a working directory of its own.
pub struct Tool {
    environment: Vec<(String, String)>,
    dir: TempDir,
}

impl Tool {
    pub fn on(server: &Server) -> Self {
        Self::at(&server.url())
    }

    pub fn at(url: &str) -> Self {
        let dir = TempDir::with_prefix("ironbloom-cli-").expect("a temporary directory");
        Self { environment: Vec::new(), dir }.with("IRONBLOOM_URL", url)
    }

    pub fn with(mut self, variable: &str, value: &str) -> Self {
        self.environment.push((variable.into(), value.into()));
        self
    }

    pub fn dir(&self) -> &Path {
        self.dir.path()
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.dir().join(name), contents).expect("the directory is writable");
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.dir().join(name)).expect("the file exists")
    }

    /// Splits `line` as a shell does.
    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_ironbloom-cli"));
        command.args(shlex::split(line).expect("the quotes are balanced")).current_dir(self.dir());
        command.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        command.envs(self.environment.iter().cloned()).stdin(Stdio::null());
        command
    }

    pub fn start(&self, line: &str) -> Running {
        Running::start(self.command(line))
    }

    #[track_caller]
    pub fn run(&self, line: &str) -> Outcome {
        self.start(line).finish()
    }

    #[track_caller]
    pub fn run_with(&self, line: &str, last_argument: &OsStr) -> Outcome {
        let mut command = self.command(line);
        command.arg(last_argument);
        Running::start(command).finish()
    }

    #[track_caller]
    pub fn pipe(&self, input: impl AsRef<[u8]>, line: &str) -> Outcome {
        let mut command = self.command(line);
        command.stdin(Stdio::piped());
        let mut running = Running::start(command);
        // The tool may refuse its arguments without reading.
        let _ = running.child.stdin.take().expect("it is piped").write_all(input.as_ref());
        running.finish()
    }
}

/// Dropping it sends SIGKILL.
pub struct Running {
    child: Child,
    output: TempDir,
}

impl Running {
    fn start(mut command: Command) -> Self {
        let output = TempDir::with_prefix("ironbloom-cli-").expect("a temporary directory");
        let file = |name| File::create(output.path().join(name)).expect("a new file");
        let child = command.stdout(file("out")).stderr(file("log")).spawn().expect("it starts");
        Self { child, output }
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.output.path().join("log")).expect("messages are UTF-8")
    }

    #[track_caller]
    pub fn wait_for(&self, part: &str) {
        wait_until(&format!("the tool says `{part}`"), || self.log().contains(part));
    }

    /// Fetches `path` from the address that the tool says it serves.
    #[track_caller]
    pub fn get(&self, path: &str) -> String {
        self.wait_for("/metrics\n");
        let log = self.log();
        let address = log.split("serving http://").nth(1).and_then(|url| url.split('/').next());
        let mut stream = TcpStream::connect(address.expect("an address")).expect("it listens");
        let mut response = String::new();
        write!(stream, "GET {path} HTTP/1.0\r\n\r\n").expect("it reads the request");
        stream.read_to_string(&mut response).expect("it responds");
        response
    }

    #[track_caller]
    pub fn signal(self, signal: Signal) -> Outcome {
        kill_process(Pid::from_child(&self.child), signal).expect("the tool is still running");
        self.finish()
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// Sends a signal that does not end the tool.
    pub fn send(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).expect("the tool is still running");
    }

    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().expect("the tool can be polled").is_none()
    }

    #[track_caller]
    pub fn finish(mut self) -> Outcome {
        wait_until("the tool exits", || !self.is_running());
        let status = self.child.wait().expect("it has exited").code();
        let output = fs::read(self.output.path().join("out")).expect("the file exists");
        Outcome { status, output, log: self.log() }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).expect("the tool can be killed");
        if std::thread::panicking() {
            eprintln!("--- log of the tool ---\n{}", self.log());
        }
    }
}

#[must_use]
pub struct Outcome {
    pub status: Option<i32>,
    pub output: Vec<u8>,
    pub log: String,
}

impl Outcome {
    /// Asserts the exit status and a part of the messages, and returns the standard output.
    #[track_caller]
    pub fn exits(&self, status: i32, part: &str) -> String {
        let is_expected = self.status == Some(status) && self.log.contains(part);
        assert!(
            is_expected,
            "expected {status} and `{part}`, not {:?}:\n{}",
            self.status, self.log
        );
        String::from_utf8_lossy(&self.output).into_owned()
    }

    #[track_caller]
    pub fn succeeds(&self, part: &str) -> String {
        self.exits(0, part)
    }

    #[track_caller]
    pub fn fails(&self, part: &str) -> String {
        self.exits(1, part)
    }
}

/// The generated items with these numbers, as a file.
pub fn lines(numbers: Range<u64>) -> String {
    numbers.map(|number| item(number) + "\n").collect()
}

pub fn family_option(family: Family) -> &'static str {
    match family {
        Family::Bloom => "--family bloom",
        Family::Cuckoo => "--family cuckoo",
    }
}

/// One field of `STATS`, as text. It is empty for a missing key.
pub fn stat(con: &mut impl ConnectionLike, family: Family, key: &str, field: &str) -> String {
    let fields = con.value(&format!("{family}.STATS {key}")).into_sequence().unwrap_or_default();
    let pair = fields.as_chunks::<2>().0.iter().find(|pair| render(&pair[0]) == field);
    pair.map(|pair| render(&pair[1])).unwrap_or_default()
}

#[track_caller]
pub fn wait_for_stat(server: &Server, family: Family, key: &str, field: &str, value: &str) {
    let mut con = server.connect();
    wait_until(&format!("{field} is {value}"), || stat(&mut con, family, key, field) == value);
}

/// Asserts that a Bloom filter with a negligible error rate holds these items and no others.
#[track_caller]
pub fn assert_holds_exactly(con: &mut impl ConnectionLike, key: &str, items: &[&[u8]]) {
    for item in items {
        let is_present = redis::cmd("BF.EXISTS").arg(key).arg(item).query(con);
        assert_eq!(is_present, Ok(true), "`{}` is in `{key}`", item.escape_ascii());
    }
    con.check(&format!("BF.CARD {key}"), &items.len().to_string());
}

/// A Bash line that ends once the test creates the file `open` in the tool's directory.
pub const GATE: &str = "until [ -e open ]; do sleep 0.02; done";

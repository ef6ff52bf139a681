//! The Makefile and its scripts, run in a copy of their own with stand-ins for the programs that
//! would build something or change the machine.

use std::env::consts::DLL_EXTENSION;
use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use redis::Connection;
use tempfile::TempDir;

use testkit::{Port, Talk, command, connect, module_path, wait_until};

/// Lists the file `services`, as `systemctl list-unit-files` and `service --status-all` do.
const SERVICE_MANAGER: &str = "case $1 in list-unit-files | --status-all) cat services ;; esac";
/// Each package brings a service of its own name.
const APT_GET: &str = r#"for word; do echo "$word.service" >>services; done"#;

struct Checkout {
    dir: TempDir,
}

impl Checkout {
    fn new() -> Self {
        let checkout = Self { dir: TempDir::with_prefix("ironbloom-").unwrap() };
        let mut copy = Command::new("cp");
        copy.current_dir(env!("CARGO_MANIFEST_DIR"));
        success(copy.args(["-R", "Makefile", "scripts"]).arg(checkout.path("")));
        fs::create_dir(checkout.path("bin")).unwrap();
        checkout.write("calls", "");
        checkout.write("services", "");
        checkout.stand_in("cargo", "");
        checkout.stand_in("update-rc.d", "");
        checkout.stand_in("sudo", r#"exec "$@""#);
        checkout.stand_in("apt-get", APT_GET);
        checkout.stand_in("service", SERVICE_MANAGER);
        checkout.stand_in("systemctl", SERVICE_MANAGER);
        checkout
    }

    fn path(&self, relative: &str) -> PathBuf {
        self.dir.path().join(relative)
    }

    fn write(&self, relative: &str, text: &str) {
        let path = self.path(relative);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    /// Replaces a program with one that records its command line and then runs `body`.
    fn stand_in(&self, program: &str, body: &str) {
        let path = format!("bin/{program}");
        self.write(&path, &format!("#!/bin/sh\necho \"{program} $*\" >>calls\n{body}\n"));
        fs::set_permissions(self.path(&path), fs::Permissions::from_mode(0o755)).unwrap();
    }

    fn calls(&self) -> String {
        fs::read_to_string(self.path("calls")).unwrap()
    }

    fn shell(&self, line: &str) -> Command {
        let mut shell = Command::new("sh");
        shell.current_dir(self.path("")).args(["-c", &format!("PATH=$PWD/bin:$PATH; {line}")]);
        // These come from a `make test` around us, or from a git hook.
        for name in ["MAKEFLAGS", "ARGS", "CARGO_TARGET_DIR", "GIT_DIR", "GIT_INDEX_FILE"] {
            shell.env_remove(name);
        }
        shell
    }

    /// `make run`, with the library under test where Cargo would have put one.
    fn make_run(&self, port: &Port) -> RunningServer {
        let built = self.path(&format!("target/release/libironbloom.{DLL_EXTENSION}"));
        fs::create_dir_all(built.parent().unwrap()).unwrap();
        symlink(std::path::absolute(module_path()).unwrap(), built).unwrap();
        let mut make = self.shell(&format!("make run PORT={}", port.number));
        let make = make.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();

        let url = format!("redis://127.0.0.1:{}", port.number);
        let mut client = redis::Client::open(url.as_str()).unwrap();
        wait_until("the server answers", || command("PING").exec(&mut client).is_ok());
        let mut con = connect(&url);
        RunningServer { make, process_id: con.info("process_id"), con }
    }
}

/// Dropping it sends SIGKILL.
struct RunningServer {
    make: Child,
    process_id: u32,
    con: Connection,
}

impl Drop for RunningServer {
    fn drop(&mut self) {
        success(Command::new("sh").args(["-c", &format!("kill -9 {}", self.process_id)]));
        self.make.wait().unwrap();
    }
}

/// Asserts that the program succeeds, and returns its standard output.
#[track_caller]
fn success(program: &mut Command) -> String {
    let output = program.output().unwrap();
    assert!(output.status.success(), "{program:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[track_caller]
fn assert_fails(program: &mut Command, part: &str) {
    let output = program.output().unwrap();
    let message = String::from_utf8_lossy(&output.stderr);
    assert!(!output.status.success() && message.contains(part), "{program:?}: {message}");
}

#[test]
fn a_variable_with_a_bad_path_is_named_and_nothing_is_installed() {
    let (checkout, port) = (Checkout::new(), Port::reserve());
    for target in ["run", "test", "test-clients", "bench", "dist"] {
        let make = || checkout.shell(&format!("make {target} PORT={}", port.number));
        // Missing, not on the PATH, a directory, and not executable.
        for path in ["/typo", "redis-sever", "./scripts", "./Makefile"] {
            assert_fails(make().env("REDIS_SERVER", path), &format!("REDIS_SERVER is '{path}'"));
        }
        assert_fails(make().env("LIBCLANG_PATH", "/typo"), "LIBCLANG_PATH is '/typo'");
    }
    assert_eq!(checkout.calls(), "");
}

#[test]
fn only_what_is_missing_is_installed() {
    let checkout = Checkout::new();
    assert_eq!(success(&mut checkout.shell("scripts/install-missing.sh make")), "");
    assert_eq!(checkout.calls(), "");

    let printed = success(&mut checkout.shell("scripts/install-missing.sh make no-such-program"));
    assert_eq!(printed, "Installing with apt-get: no-such-program\n");
    assert!(checkout.calls().contains(" no-such-program\n"));
}

#[test]
fn an_installation_stops_the_services_that_it_adds_and_no_others() {
    const SERVICES: [&str; 3] = ["redis-server", "postgresql", "mariadb"];
    for older in SERVICES {
        let checkout = Checkout::new();
        checkout.write("services", &format!("{older}.service enabled\n"));
        let line = format!("scripts/apt-install.sh {}", SERVICES.join(" "));
        let (printed, calls) = (success(&mut checkout.shell(&line)), checkout.calls());
        for service in SERVICES {
            let is_new = service != older;
            assert_eq!(calls.contains(&format!("service {service} stop")), is_new, "{calls}");
            assert_eq!(calls.contains(&format!("disable {service}")), is_new, "{calls}");
            assert_eq!(printed.contains(service), is_new, "{printed}");
        }
    }
}

#[test]
fn mariadb_is_not_installed_over_a_mysql_service() {
    let checkout = Checkout::new();
    checkout.write("services", "mysql.service enabled\n");
    assert_fails(&mut checkout.shell("scripts/apt-install.sh mariadb-server"), "would stop");
    assert!(!checkout.calls().contains("apt-get"));
}

#[test]
fn an_installation_that_fails_midway_leaves_no_service_running() {
    let checkout = Checkout::new();
    checkout.stand_in("apt-get", &format!("{APT_GET}; exit 100"));
    assert!(!checkout.shell("scripts/apt-install.sh mariadb").output().unwrap().status.success());
    assert!(checkout.calls().contains("service mariadb stop"));
}

#[test]
fn make_run_builds_only_the_module_and_its_data_outlives_a_kill_and_a_clean() {
    let (checkout, port) = (Checkout::new(), Port::reserve());
    checkout.make_run(&port).con.check("BF.ADD users alice", "1");
    assert_eq!(checkout.calls(), "cargo build --locked --release -p ironbloom\n");
    fs::remove_dir_all(checkout.path("target")).unwrap();
    checkout.make_run(&port).con.check("BF.MEXISTS users alice mallory", "[1, 0]");
}

#[test]
fn make_run_does_not_hide_a_snapshot_behind_an_empty_aof() {
    let checkout = Checkout::new();
    checkout.write("old/dump.rdb", "");
    checkout.stand_in("server", "");
    let port = Port::reserve();
    let line = format!("REDIS_SERVER=server make run PORT={} DATA=old", port.number);
    assert_fails(&mut checkout.shell(&line), "a snapshot but no AOF");
    success(&mut checkout.shell(&format!("{line} ARGS='--appendonly no'")));
    assert!(checkout.calls().ends_with("--appendonly no\n"));
}

#[test]
fn make_run_names_port_when_it_is_busy_or_no_port() {
    let checkout = Checkout::new();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let busy = listener.local_addr().unwrap().port();
    let advice = format!("Port {busy} is in use. Choose another: make run PORT=");
    assert_fails(&mut checkout.shell(&format!("make run PORT={busy}")), &advice);
    for port in ["", "0", "65536", "63 79", "redis"] {
        let mut make = checkout.shell(&format!("make run PORT='{port}'"));
        assert_fails(&mut make, &format!("PORT is '{port}'"));
    }
    assert_eq!(checkout.calls(), "");
}

#[test]
fn an_unknown_server_or_architecture_is_named() {
    let checkout = Checkout::new();
    let mut matrix = checkout.shell("SERVERS=redis7 scripts/test-matrix.sh target");
    assert_fails(&mut matrix, "SERVERS has 'redis7'");
    assert_fails(&mut checkout.shell("make dist ARCHITECTURES=arm64"), "no release for 'arm64'");
}

#[test]
fn an_earlier_release_is_built_once_from_history() {
    let checkout = Checkout::new();
    let commit = "git -c user.name=a -c user.email=a@example.com -c commit.gpgsign=false commit";
    success(&mut checkout.shell(&format!(
        "git init -q && echo old >Cargo.toml && git add Cargo.toml && {commit} -m old && \
         echo new >Cargo.toml && {commit} -am new"
    )));
    // Its library is a copy of the manifest that it was given.
    checkout.stand_in("cargo", r#"mkdir -p "$7/debug" && cp "$5" "$7/debug/library""#);
    for _ in 0..2 {
        success(&mut checkout.shell("scripts/build-released.sh HEAD~ released/library build"));
    }
    assert_eq!(fs::read_to_string(checkout.path("released/library")).unwrap(), "old\n");
    assert_eq!(checkout.calls().lines().count(), 1);

    success(&mut checkout.shell("git clone -q --depth 1 file://$PWD shallow"));
    let mut shallow = checkout
        .shell("cp -R scripts shallow && shallow/scripts/build-released.sh HEAD~ other build");
    assert_fails(&mut shallow, "git fetch --unshallow");
}

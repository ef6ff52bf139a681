//! Where servers run: in containers or as local processes.

use std::env;
use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;

use rustix::process::{Pid, Signal, kill_process};
use testcontainers::core::{AccessMode, Healthcheck, Mount};
use testcontainers::runners::SyncRunner;
use testcontainers::{Container, GenericImage, ImageExt};

use crate::{announce, split_words};

/// The image that `make image` builds.
pub const IMAGE: &str = "ironbloom";
/// Holds a server's standard output and error, inside its data directory.
pub const LOG_FILE: &str = "server.log";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Backend {
    Docker,
    Local,
}

/// The backend of this run, chosen and announced once.
pub fn backend() -> Backend {
    static CHOSEN: LazyLock<Backend> = LazyLock::new(|| {
        let backend = choose();
        announce(&match backend {
            Backend::Docker => format!("servers run in Docker, from the image `{IMAGE}`"),
            Backend::Local => format!("servers run as local processes of `{}`", local_server()),
        });
        backend
    });
    *CHOSEN
}

fn choose() -> Backend {
    let local_is_implied = env::var_os("REDIS_SERVER").is_some() || !wrapper().is_empty();
    match env::var("IRONBLOOM_TEST_BACKEND").unwrap_or_default().as_str() {
        "docker" => {
            assert!(!local_is_implied, "REDIS_SERVER and a wrapper need the local backend");
            assert!(docker_is_usable(), "no Docker engine has `{IMAGE}`: run `make image`");
            Backend::Docker
        }
        "" if !local_is_implied && docker_is_usable() => Backend::Docker,
        "" | "local" => Backend::Local,
        other => panic!("IRONBLOOM_TEST_BACKEND is `{other}`, not `docker` or `local`"),
    }
}

/// Containers load the library that was built on the host, so the host must be Linux too.
fn docker_is_usable() -> bool {
    let inspection = Command::new("docker").args(["image", "inspect", IMAGE]).output();
    cfg!(target_os = "linux") && inspection.is_ok_and(|output| output.status.success())
}

fn local_server() -> String {
    env::var("REDIS_SERVER").unwrap_or_else(|_| "redis-server".into())
}

/// The command line, such as valgrind's, that goes in front of a local server.
pub fn wrapper() -> Vec<String> {
    split_words(&env::var("IRONBLOOM_TEST_WRAPPER").unwrap_or_default())
}

/// What the server prints for `--version`.
pub fn version_banner() -> String {
    let output = match backend() {
        Backend::Docker => Command::new("docker")
            .args(["run", "--rm", "--entrypoint", "redis-server", IMAGE, "--version"])
            .output(),
        Backend::Local => Command::new(local_server()).arg("--version").output(),
    };
    let output = output.expect("no server to test: install redis-server or set REDIS_SERVER");
    String::from_utf8_lossy(&output.stdout).into_owned()
}

/// A running server. Dropping it sends SIGKILL.
pub enum Process {
    Docker(Box<Container<GenericImage>>),
    Local(Child),
}

impl Process {
    pub fn spawn(dir: &Path, module: Option<&Path>, args: Vec<String>) -> Self {
        match backend() {
            Backend::Docker => Self::Docker(Box::new(spawn_container(dir, module, args))),
            Backend::Local => Self::Local(spawn_child(dir, args)),
        }
    }

    /// No shell sends it to a child. The child's `SIGCHLD` could come while the shell is being
    /// spawned, and would then interrupt a read on another test's thread.
    pub fn signal(&self, signal: Signal) {
        match self {
            Self::Docker(container) => {
                let number = signal.as_raw().to_string();
                let output =
                    Command::new("docker").args(["kill", "-s", &number, container.id()]).output();
                assert!(output.is_ok_and(|output| output.status.success()), "`docker kill` failed");
            }
            Self::Local(child) => {
                kill_process(Pid::from_child(child), signal).expect("the child exists")
            }
        }
    }

    pub fn is_running(&mut self) -> bool {
        match self {
            Self::Docker(container) => container.is_running().expect("the engine answers"),
            Self::Local(child) => child.try_wait().expect("the child can be polled").is_none(),
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // A container removes itself by force.
        if let Self::Local(child) = self {
            let forks = forks_of(child);
            child.kill().and_then(|()| child.wait()).expect("the child can be killed");
            for fork in forks.split_whitespace().filter_map(|id| Pid::from_raw(id.parse().ok()?)) {
                // A fork may have finished by now, so the outcome does not matter.
                let _ = kill_process(fork, Signal::KILL);
            }
        }
    }
}

/// The ids of background saves, which would outlive the server and keep its clients' sockets open.
fn forks_of(child: &mut Child) -> String {
    if !matches!(child.try_wait(), Ok(None)) {
        return String::new();
    }
    fs::read_to_string(format!("/proc/{0}/task/{0}/children", child.id())).unwrap_or_default()
}

fn spawn_child(dir: &Path, args: Vec<String>) -> Child {
    let log = File::options().append(true).open(dir.join(LOG_FILE)).expect("the log opens");
    let line = [wrapper(), vec![local_server()], args].concat();
    Command::new(&line[0])
        .args(&line[1..])
        .stdin(Stdio::null())
        .stdout(log.try_clone().expect("the log can be shared"))
        .stderr(log)
        .spawn()
        .unwrap_or_else(|error| panic!("cannot run `{}`: {error}", line[0]))
}

/// Shares the host's network, paths and user, so that tests need not tell the backends apart.
fn spawn_container(
    dir: &Path,
    module: Option<&Path>,
    args: Vec<String>,
) -> Container<GenericImage> {
    let same_path = |path: &Path| Mount::bind_mount(path.to_string_lossy(), path.to_string_lossy());
    let owner = dir.metadata().expect("the data directory exists");
    let script = format!(r#"exec redis-server "$@" >>{LOG_FILE} 2>&1"#);
    let mut request = GenericImage::new(IMAGE, "latest")
        .with_entrypoint("sh")
        .with_cmd([vec!["-c".into(), script, "sh".into()], args].concat())
        .with_network("host")
        // The image's own check would probe the default port of the host.
        .with_health_check(Healthcheck::none())
        .with_user(format!("{}:{}", owner.uid(), owner.gid()))
        .with_working_dir(dir.to_string_lossy())
        .with_mount(same_path(dir));
    if let Some(module) = module {
        request = request.with_mount(same_path(module).with_access_mode(AccessMode::ReadOnly));
    }
    request.start().expect("the container starts")
}

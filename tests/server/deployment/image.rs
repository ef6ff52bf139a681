//! The image as it ships: its own entry point, settings and copy of the module.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use super::docker::{self, connect_when_ready, output_of};
use crate::harness::{Family, IMAGE, Port, Talk, wait_until};

fn docker(line: &str) -> String {
    output_of(Command::new("docker").args(line.split_whitespace()))
}

struct Container {
    id: String,
}

impl Container {
    /// Returns once the image's health check passes.
    fn run(docker_options: &str, server_args: &str) -> Self {
        let options = format!("--health-interval 300ms {docker_options}");
        let container = Self { id: docker(&format!("run -d {options} {IMAGE} {server_args}")) };
        wait_until("the container is healthy", || container.state("Health.Status") == "healthy");
        container
    }

    fn exec(&self, line: &str) -> String {
        docker(&format!("exec {} {line}", self.id))
    }

    fn state(&self, field: &str) -> String {
        docker(&format!("inspect --format {{{{.State.{field}}}}} {}", self.id))
    }
}

impl Drop for Container {
    fn drop(&mut self) {
        docker(&format!("rm --force --volumes {}", self.id));
    }
}

#[test]
fn serves_as_a_plain_user_stops_cleanly_and_keeps_its_volume() {
    if !docker::is_in_use() {
        return;
    }
    let port = Port::reserve();
    let first = Container::run(&format!("-p 127.0.0.1:{}:6379", port.number), "");
    assert_eq!(first.exec("redis-cli bf.add users alice"), "1");
    assert_eq!(first.exec("stat --format %U /proc/1"), "redis");
    let mut con = connect_when_ready(port.number);
    con.check("CONFIG GET appendonly", "[appendonly, yes]");
    con.add_all(Family::Cuckoo, "sessions", 0..100);

    docker(&format!("stop {}", first.id));
    assert_eq!(first.state("ExitCode"), "0");

    let second = Container::run(&format!("--volumes-from {}", first.id), "");
    assert_eq!(second.exec("redis-cli bf.exists users alice"), "1");
    assert_eq!(second.exec("redis-cli cf.card sessions"), "100");
}

#[test]
fn passes_arguments_on_and_stays_healthy_behind_a_password() {
    if !docker::is_in_use() {
        return;
    }
    let container = Container::run("", "--requirepass secret");
    assert!(container.exec("redis-cli bf.add users alice").starts_with("NOAUTH"));
    assert_eq!(container.exec("redis-cli -a secret bf.add users alice"), "1");
}

#[test]
fn a_config_file_overrides_the_defaults_and_arguments_override_the_file() {
    if !docker::is_in_use() {
        return;
    }
    let file = tempfile::NamedTempFile::new().expect("a temporary file");
    fs::write(&file, "appendonly no\nmaxclients 50\n").expect("the file is writable");
    fs::set_permissions(&file, fs::Permissions::from_mode(0o644)).expect("the file is ours");
    let mount = format!("-v {}:/etc/my.conf:ro", file.path().display());
    let container = Container::run(&mount, "/etc/my.conf --maxclients 60");
    assert_eq!(container.exec("redis-cli config get appendonly"), "appendonly\nno");
    assert_eq!(container.exec("redis-cli config get maxclients"), "maxclients\n60");
    assert_eq!(container.exec("redis-cli cf.add users alice"), "1");
}

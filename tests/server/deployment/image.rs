//! The image as it ships: its own entry point, settings and copy of the module.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use super::docker::{self, connect_when_ready, output_of};
use testkit::{Family, IMAGE, Port, Talk, wait_until};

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

    /// Runs the health check now, where Docker would run it some time later.
    fn passes_health_check(&self) -> bool {
        let check = Command::new("docker").args(["exec", &self.id, "healthcheck.sh"]).output();
        check.expect("Docker is installed").status.success()
    }

    fn wait_for_reply(&self, line: &str, part: &str) {
        wait_until(&format!("`{line}` gives `{part}`"), || {
            let mut exec = Command::new("docker");
            let output = exec.args(["exec", &self.id]).args(line.split_whitespace()).output();
            String::from_utf8_lossy(&output.expect("Docker is installed").stdout).contains(part)
        });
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
fn filters_stop_at_the_containers_memory_limit() {
    if !docker::is_in_use() {
        return;
    }
    let container = Container::run("--memory 256m", "");
    assert_eq!(container.exec("redis-cli bf.reserve first 0.01 120000000"), "OK");
    container.wait_for_reply("redis-cli bf.reserve second 0.01 120000000", "of the 268435456");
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
    con.check("BF.REBUILD guard BEGIN SEED 1 TOKEN 1", "1");
    con.check("BF.REBUILD guard COMMIT 1 FORCE", "OK");

    docker(&format!("stop {}", first.id));
    docker(&format!("start {}", first.id));
    assert!(
        connect_when_ready(port.number).run("BF.STATS guard").contains("guard_reason, restart")
    );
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

/// Restarts a server whose data takes minutes to load, until the test takes the delay away.
fn assert_unhealthy_while_loading(server_args: &str, cli: &str) {
    let slowly = "--key-load-delay 2000 --loading-process-events-interval-bytes 1024";
    let container = Container::run("", &format!("--save 3600 1 {slowly} {server_args}"));
    let fill = format!("seq -f 'BF.INSERT %g CAPACITY 10 ITEMS a' 50000 | {cli} --pipe");
    output_of(Command::new("docker").args(["exec", &container.id, "sh", "-c", &fill]));
    docker(&format!("restart {}", container.id));

    container.wait_for_reply(&format!("{cli} ping"), "LOADING");
    assert!(!container.passes_health_check(), "healthy while loading, with `{server_args}`");
    container.exec(&format!("{cli} config set key-load-delay 0"));
    wait_until("the container is healthy", || container.passes_health_check());
    assert_eq!(container.exec(&format!("{cli} dbsize")), "50000");
}

#[test]
fn is_not_healthy_until_it_has_loaded_its_data() {
    if !docker::is_in_use() {
        return;
    }
    assert_unhealthy_while_loading("", "redis-cli");
    assert_unhealthy_while_loading("--requirepass secret", "redis-cli -a secret");
    assert_unhealthy_while_loading(
        "--appendonly no --user default off --user admin on >secret ~* +@all",
        "redis-cli --user admin --pass secret",
    );
}

#[test]
fn has_the_tool_on_its_path() {
    if !docker::is_in_use() {
        return;
    }
    let version = docker(&format!("run --rm {IMAGE} ironbloom-cli --version"));
    assert_eq!(version, concat!("ironbloom-cli ", env!("CARGO_PKG_VERSION")));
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

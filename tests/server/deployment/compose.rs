//! The shipped Compose files, used from the host.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use redis::cluster::ClusterClient;
use tempfile::NamedTempFile;

use super::docker::{self, connect_when_ready, output_of, url};
use super::{cluster, sentinel};
use testkit::cluster::is_healthy;
use testkit::{Family, Port, Talk, wait_until};

/// A Compose project on ports of its own, removed with its volumes when dropped.
struct Project {
    file: String,
    ports: [Port; 5],
    keeper_config: NamedTempFile,
}

impl Project {
    /// Without Docker, says that the test is skipped.
    fn up(file: &str) -> Option<Self> {
        docker::is_in_use().then(|| {
            let file = format!("{}/docker/{file}", env!("CARGO_MANIFEST_DIR"));
            let keeper_config = NamedTempFile::new().unwrap();
            fs::write(
                &keeper_config,
                "[[guard]]\nkey = 'products'\ncommand = 'seq 100'\nfrozen = true",
            )
            .unwrap();
            // The container has a user of its own.
            fs::set_permissions(&keeper_config, Permissions::from_mode(0o644)).unwrap();
            let project =
                Self { file, ports: std::array::from_fn(|_| Port::reserve()), keeper_config };
            project.compose("up -d");
            project
        })
    }

    /// The value of `PORT_<number>` in the file.
    fn port(&self, number: usize) -> u16 {
        self.ports[number - 1].number
    }

    fn compose(&self, line: &str) -> String {
        let plugin = Command::new("docker").args(["compose", "version"]).output();
        let has_plugin = plugin.is_ok_and(|output| output.status.success());
        let mut compose = Command::new(if has_plugin { "docker" } else { "docker-compose" });
        compose.args(has_plugin.then_some("compose"));
        for number in 1..=self.ports.len() {
            compose.env(format!("PORT_{number}"), self.port(number).to_string());
        }
        compose.env("KEEPER_CONFIG", self.keeper_config.path());
        let name = format!("ironbloom-test-{}", self.port(1));
        output_of(compose.args(["-p", &name, "-f", &self.file]).args(line.split_whitespace()))
    }
}

impl Drop for Project {
    fn drop(&mut self) {
        self.compose("down --volumes --timeout 0");
    }
}

#[test]
fn a_single_node_keeps_its_filters_from_one_start_to_the_next() {
    let Some(project) = Project::up("compose.yaml") else { return };
    for family in Family::ALL {
        connect_when_ready(project.port(1)).add_all(family, &family.to_string(), 0..1000);
    }
    project.compose("down");
    project.compose("up -d");
    for family in Family::ALL {
        connect_when_ready(project.port(1)).assert_holds(family, &family.to_string(), 0..1000);
    }
}

#[test]
fn the_keeper_turns_its_guard_on_and_reports_its_health() {
    let Some(project) = Project::up("compose.keeper.yaml") else { return };
    let wait_for_guard = |answers: &str| {
        let mut con = connect_when_ready(project.port(1));
        wait_until("the guard answers so", || con.run("BF.GUARD products 7 404") == answers);
    };
    wait_for_guard("[1, 0]");
    wait_until("it is healthy", || project.compose("ps keeper").contains("(healthy)"));
    project.compose("restart redis");
    wait_for_guard("[1, 0]");
    project.compose("stop keeper");
    wait_for_guard("[1, 1]");
}

#[test]
fn sentinels_replace_a_killed_primary_and_take_it_back_as_a_replica() {
    let Some(project) = Project::up("compose.sentinel.yaml") else { return };
    let mut sentinels = [3, 4, 5].map(|number| connect_when_ready(project.port(number)));
    for con in &mut sentinels {
        sentinel::wait_until_replica_is_known(con);
        wait_until("the Sentinels have met", || con.run("INFO sentinel").contains("sentinels=3"));
    }
    let writer = sentinel::writer_through(&url(project.port(3)));

    project.compose("kill primary");
    sentinel::wait_until_promoted(&mut sentinels[0], project.port(2));
    project.compose("start primary");

    writer.finish(&mut connect_when_ready(project.port(2)));
}

#[test]
fn the_cluster_forms_and_serves_a_client_on_the_host() {
    let Some(project) = Project::up("compose.cluster.yaml") else { return };
    for number in 1..=3 {
        let mut node = connect_when_ready(project.port(number));
        wait_until("the Cluster is up", || is_healthy(&mut node));
    }
    let client = ClusterClient::new([url(project.port(1))]).expect("the URL is valid");
    let mut con = client.get_connection().expect("the Cluster accepts connections");
    // These three keys belong to three different nodes.
    for key in ["a", "b", "c"] {
        con.check(&format!("BF.ADD {key} item"), "1");
    }
    cluster::writer_through(client).finish(&mut con);
}

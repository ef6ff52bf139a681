//! Docker's command line, used as the manual uses it.

use std::process::Command;

use redis::{Client, Connection};

use testkit::{Backend, backend, command, connect, skip, wait_until};

/// Whether this run uses Docker. If not, says that the test is skipped.
pub fn is_in_use() -> bool {
    let is_in_use = backend() == Backend::Docker;
    if !is_in_use {
        skip("needs the Docker backend");
    }
    is_in_use
}

/// Runs a program that must succeed, and returns its trimmed output.
#[track_caller]
pub fn output_of(program: &mut Command) -> String {
    let output = program.output().expect("the program is installed");
    assert!(output.status.success(), "{program:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).trim().to_owned()
}

pub fn url(port: u16) -> String {
    format!("redis://127.0.0.1:{port}")
}

/// A published port accepts connections before the server behind it does.
pub fn connect_when_ready(port: u16) -> Connection {
    let client = Client::open(url(port)).expect("the URL is valid");
    wait_until("the server answers", || {
        client.get_connection().and_then(|mut con| command("PING").exec(&mut con)).is_ok()
    });
    connect(&url(port))
}

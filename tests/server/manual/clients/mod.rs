//! The pages' Python and shell blocks, run as they are written.

mod guard;
mod reader;

use std::env;
use std::path::Path;
use std::process::Command;

use testkit::Server;

/// The blocks of `language` that contain `part`, joined.
#[track_caller]
fn blocks(page: &str, language: &str, part: &str) -> String {
    let opening = format!("```{language}\n");
    let all = page.split(&opening).skip(1).map(|rest| rest.split("```").next().unwrap());
    let found: String = all.filter(|block| block.contains(part)).collect();
    assert!(!found.is_empty(), "no {language} block has `{part}`");
    found
}

/// A shell in `folder` that finds `ironbloom-cli`, the clients' Python, and `server`.
fn shell(folder: &Path, server: &Server, script: &str) -> Command {
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap();
    let programs = [target.join("debug/ironbloom-cli"), target.join("clients/venv/bin/python3")];
    for program in &programs {
        assert!(program.exists(), "{program:?} is missing; run `make test-clients`");
    }
    let usual = env::var_os("PATH").unwrap_or_default();
    let folders = programs.iter().map(|program| program.parent().unwrap().to_owned());
    let path = env::join_paths(folders.chain(env::split_paths(&usual))).unwrap();
    let mut shell = Command::new("sh");
    shell.args(["-c", script]).current_dir(folder);
    shell.env("PATH", path).env("IRONBLOOM_URL", server.url());
    shell
}

/// Asserts that the program succeeds, and returns its standard output.
#[track_caller]
fn output_of(program: &mut Command) -> String {
    let output = program.output().expect("the shell runs");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim_end().to_owned()
}

/// Asserts that the program exits with 1, and names this cause.
#[track_caller]
fn assert_fails(program: &mut Command, cause: &str) {
    let output = program.output().expect("the shell runs");
    let message = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.code() == Some(1) && message.contains(cause), "{output:?}");
}

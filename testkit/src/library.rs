//! Finds the module's library by asking Cargo to build it, so that it is never a stale one.

use std::env;
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use serde_json::Value;

/// The module under test: `IRONBLOOM_SO`, or else a build of the present source.
pub fn module_path() -> PathBuf {
    static PATH: LazyLock<PathBuf> =
        LazyLock::new(|| env::var_os("IRONBLOOM_SO").map_or_else(build, PathBuf::from));
    PATH.clone()
}

fn build() -> PathBuf {
    // Naming a test gives the dependencies the features of `cargo test`, whose build is then reused.
    let targets = if cfg!(debug_assertions) {
        ["--lib", "--test", "layering"]
    } else {
        ["--release", "--package", "ironbloom"]
    };
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--locked", "--message-format=json-render-diagnostics"]).args(targets);
    // Cargo describes the running test's package in these, and some build scripts rerun if they change.
    let is_about_package =
        |name: &String| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_");
    for name in
        env::vars_os().filter_map(|(name, _)| name.into_string().ok()).filter(is_about_package)
    {
        cargo.env_remove(name);
    }
    let output = cargo.current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/..")).output();
    let output = output.expect("Cargo runs");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));

    serde_json::Deserializer::from_slice(&output.stdout)
        .into_iter::<Value>()
        .map(|message| message.expect("Cargo prints JSON"))
        .filter(|message| message["target"]["name"] == "ironbloom")
        .flat_map(|message| message["filenames"].as_array().cloned().unwrap_or_default())
        .filter_map(|name| name.as_str().map(PathBuf::from))
        .find(|path| path.extension() == Some(env::consts::DLL_EXTENSION.as_ref()))
        .expect("Cargo names the module's library")
}

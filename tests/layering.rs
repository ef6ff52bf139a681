//! The filters stay plain Rust, so that they can be tested, fuzzed and measured without a server.

use std::fs;
use std::path::{Path, PathBuf};

const OUTER_LAYERS: [&str; 4] = ["host", "commands", "config", "metrics"];

fn files_under(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| files_under(&entry.unwrap().path())).collect(),
        Err(_) => vec![path.into()],
    }
}

/// Looks at whole statements, so that `crate::{filter, host}` and `super::super::host` count too.
fn names_outer_layer(statement: &str) -> bool {
    let words: Vec<_> = statement.split(|c: char| !c.is_alphanumeric() && c != '_').collect();
    let has_path = words.contains(&"crate") || words.contains(&"super");
    words.contains(&"redis_module")
        || has_path && OUTER_LAYERS.iter().any(|layer| words.contains(layer))
}

#[test]
fn the_filters_name_nothing_from_the_layers_around_them() {
    let files = files_under(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src/filter"));
    assert!(files.len() > 1, "the sources were not found");
    for file in files {
        let source = fs::read_to_string(&file).unwrap();
        let code: Vec<_> = source.lines().filter_map(|line| line.split("//").next()).collect();
        for statement in code.join("\n").split(';') {
            assert!(!names_outer_layer(statement), "{}: {statement}", file.display());
        }
    }
}

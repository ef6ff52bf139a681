//! Imports run one way, and the filters stay plain Rust that needs no server.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use regex_lite::Regex;

/// Each may use only those after it.
const FOLDERS: [&str; 10] = [
    "module", "commands", "replay", "syntax", "trust", "memory", "node", "value", "filter", "host",
];

fn source(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("src").join(path)
}

/// Each file under `path`, with its code but not its comments.
fn code_under(path: &Path) -> Vec<(PathBuf, String)> {
    if let Ok(entries) = fs::read_dir(path) {
        return entries.flat_map(|entry| code_under(&entry.unwrap().path())).collect();
    }
    let text = fs::read_to_string(path).unwrap();
    let lines: Vec<_> = text.lines().filter_map(|line| line.split("//").next()).collect();
    vec![(path.into(), lines.join("\n"))]
}

/// The `modules` that `code` names from outside them. Whole statements count, so that
/// `crate::{filter, host}` and `super::super::host` do too.
fn modules_named<'a>(code: &str, modules: &[&'a str]) -> BTreeSet<&'a str> {
    let path = Regex::new(r"use (crate|super)::[^;]*|(crate|super)(::\w+)+").unwrap();
    let words = |text: &str| {
        text.split(|c: char| !c.is_alphanumeric() && c != '_').map(String::from).collect::<Vec<_>>()
    };
    let named: BTreeSet<_> = path.find_iter(code).flat_map(|found| words(found.as_str())).collect();
    modules.iter().copied().filter(|module| named.contains(*module)).collect()
}

#[test]
fn each_folder_uses_only_those_below_it() {
    let found = fs::read_dir(source("")).unwrap().map(|entry| entry.unwrap().file_name());
    let expected = FOLDERS.into_iter().chain(["lib.rs"]).map(Into::into);
    assert_eq!(found.collect::<BTreeSet<_>>(), expected.collect());
    for (level, folder) in FOLDERS.into_iter().enumerate() {
        // `host` has a file named `commands`, and can reach the folder only through `crate`.
        for (file, code) in code_under(&source(folder)) {
            let code = if folder == "host" { code.replace("super::", "") } else { code };
            assert_eq!(modules_named(&code, &FOLDERS[..level]), [].into(), "{}", file.display());
        }
    }
}

#[test]
fn no_layout_depends_on_another_but_for_the_bloom_filters_that_it_holds() {
    let layouts = ["bloom", "cuckoo", "paged", "range", "window"];
    let uses = ["bloom", "cuckoo", "paged", "range", "window.rs"].map(|path| {
        let code: String =
            code_under(&source("filter").join(path)).into_iter().map(|(_, code)| code).collect();
        let others =
            modules_named(&code, &layouts).into_iter().filter(|other| !path.starts_with(other));
        (path, others.collect::<Vec<_>>())
    });
    let used: BTreeMap<_, _> = uses.into_iter().filter(|(_, others)| !others.is_empty()).collect();
    assert_eq!(used, [("range", vec!["bloom"]), ("window.rs", vec!["bloom"])].into());
}

#[test]
fn only_host_touches_the_module_api_or_is_unsafe() {
    let forbidden = Regex::new(r"redis_module|\bunsafe\b").unwrap();
    for (file, code) in
        FOLDERS[..FOLDERS.len() - 1].iter().flat_map(|folder| code_under(&source(folder)))
    {
        assert!(!forbidden.is_match(&code), "{}", file.display());
    }
}

#[test]
fn filters_and_values_have_no_globals_no_threads_and_no_words_of_the_server() {
    let forbidden = Regex::new(
        r"crate::host|thread_local|std::thread|static mut|Atomic|Mutex|LazyLock|maxmemory|bf-|cf-|[BC]F\.",
    )
    .unwrap();
    for (file, code) in
        ["filter", "value"].into_iter().flat_map(|folder| code_under(&source(folder)))
    {
        assert_eq!(forbidden.find(&code).map(|found| found.as_str()), None, "{}", file.display());
    }
}

//! The manual stays true: its examples run, and it covers every command and setting.

use std::fs;
use std::path::{Path, PathBuf};

use testkit::{Server, Talk, skip, version};

fn pages() -> Vec<(PathBuf, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let files = [root.into(), root.join("docs")]
        .into_iter()
        .flat_map(|folder| fs::read_dir(folder).unwrap());
    let pages = files
        .map(|file| file.unwrap().path())
        .filter(|path| path.extension() == Some("md".as_ref()));
    pages.map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect()
}

fn page(name: &str) -> String {
    pages().into_iter().find(|(path, _)| path.ends_with(name)).unwrap().1
}

/// In a `redis` block, each `> COMMAND` is followed by its reply. `...` stands for any text, but
/// an error has to be expected as one. Each page starts with an empty database.
#[test]
fn the_examples_give_the_replies_shown() {
    if !version().at_least(8, 0) || version().is_valkey() {
        return skip("the examples are written for Redis 8");
    }
    let server = Server::start();
    let (mut con, mut examples) = (server.connect(), 0);
    for (path, text) in pages() {
        con.check("FLUSHALL", "OK");
        for block in text.split("```redis\n").skip(1).map(|rest| rest.split("```").next().unwrap())
        {
            let mut lines = block.lines().map(str::trim).filter(|line| !line.is_empty());
            while let Some(line) = lines.next() {
                let (reply, shown) =
                    (con.run(line.strip_prefix("> ").unwrap()), lines.next().unwrap());
                let pattern =
                    format!("(?s)^{}$", regex_lite::escape(shown).replace(r"\.\.\.", ".*"));
                let matches = regex_lite::Regex::new(&pattern).unwrap().is_match(&reply);
                assert!(
                    matches && reply.starts_with('-') == shown.starts_with('-'),
                    "{path:?}: `{line}` gave `{reply}`"
                );
                examples += 1;
            }
        }
    }
    assert!(examples > 40, "only {examples} examples were found");
}

#[test]
fn every_command_and_setting_is_documented() {
    if !version().at_least(7, 0) {
        return skip("needs COMMAND LIST");
    }
    let server = Server::start();
    let mut con = server.connect();
    let commands: Vec<String> = con.ask("COMMAND LIST FILTERBY MODULE bf");
    let settings: Vec<(String, String)> = con.ask("CONFIG GET bf* cf-*");
    assert!(commands.len() >= 40 && settings.len() >= 10);

    let (reference, sizing) = (page("commands.md"), page("sizing.md"));
    for name in commands {
        assert!(
            reference.contains(&format!("`{} ", name.to_uppercase())),
            "{name} is not documented"
        );
    }
    for (name, _) in settings {
        assert!(
            sizing.contains(&format!("`{}`", name.trim_start_matches("bf."))),
            "{name} is not documented"
        );
    }
}

#[test]
fn links_between_pages_lead_somewhere() {
    let link = regex_lite::Regex::new(r"\]\(([^)#:]+)[#)]").unwrap();
    for (path, text) in pages() {
        for target in link.captures_iter(&text) {
            assert!(path.with_file_name(&target[1]).exists(), "{path:?} links to {}", &target[1]);
        }
    }
}

//! The password that was given, or else the one in `.pgpass`.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use anyhow::{Context, Result, ensure};

use super::settings::{Host, SOCKET_DIRECTORIES, Settings};

const MISSING: &str = "it asks for a password: put one in the URL, PGPASSWORD or ~/.pgpass";

/// Reads the file anew, so that a keeper takes up a changed password.
pub fn password(settings: &Settings, host: &Host) -> Result<String> {
    if let Some(password) = &settings.password {
        return Ok(password.clone());
    }
    let path = settings.password_file.as_ref().filter(|path| path.exists()).context(MISSING)?;
    let is_private = path.metadata()?.permissions().mode() & 0o077 == 0;
    ensure!(is_private, "others have access to {path:?}, so it is not used: `chmod 600` it");
    let text = fs::read_to_string(path).with_context(|| format!("cannot read {path:?}"))?;
    let name = if SOCKET_DIRECTORIES.contains(&&*host.name) { "localhost" } else { &host.name };
    let wanted = [name, &host.port.to_string(), &settings.database, &settings.user];
    text.lines().find_map(|line| password_in(line, wanted)).context(MISSING)
}

/// A line is `host:port:database:user:password`, where `*` matches anything.
fn password_in(mut line: &str, wanted: [&str; 4]) -> Option<String> {
    for wanted in wanted {
        let (field, rest) = split_field(line);
        if field != wanted && !line.starts_with("*:") {
            return None;
        }
        line = rest?;
    }
    Some(split_field(line).0)
}

/// Returns the first field without its backslashes, and what follows its colon.
fn split_field(line: &str) -> (String, Option<&str>) {
    let (mut field, mut characters) = (String::new(), line.chars());
    while let Some(character) = characters.next() {
        match character {
            ':' => return (field, Some(characters.as_str())),
            '\\' => field.push(characters.next().unwrap_or('\\')),
            plain => field.push(plain),
        }
    }
    (field, None)
}

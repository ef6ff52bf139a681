//! `restore`: loads a backup under a temporary name, and renames it once it is whole.

use std::fs::File;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use clap::Args;

use super::save::Backup;
use crate::backup_file::Reader;
use crate::interrupt;
use crate::printable::Escaped;
use crate::progress::{Progress, say};
use crate::server::{Scratch, Server};

#[derive(Args)]
pub struct Restore {
    #[command(flatten)]
    backup: Backup,
    /// Replace the key if it exists
    #[arg(long)]
    replace: bool,
}

impl Restore {
    pub fn run(self, server: &mut Server) -> Result<()> {
        let parts = self.backup.parts();
        let taken = |key| format!("{} exists; pass --replace to replace it", Escaped(key));
        for (key, _) in parts.iter().filter(|_| !self.replace) {
            ensure!(!server.call::<bool>(key, redis::cmd("EXISTS").arg(key))?, taken(key));
        }
        let mut scratch = Scratch::new(server);
        let mut loaded = Vec::new();
        for (key, path) in &parts {
            let name = scratch.name_beside(key);
            load(&mut scratch, &name, path).with_context(|| format!("cannot restore {path:?}"))?;
            loaded.push((name, key));
        }
        for (name, key) in loaded {
            let rename = if self.replace { "RENAME" } else { "RENAMENX" };
            // A rename takes the temporary key's expiry along.
            let (_, renamed): ((), bool) = scratch.server.call_atomically(&[
                redis::cmd("PERSIST").arg(&name),
                redis::cmd(rename).arg(&name).arg(key),
            ])?;
            ensure!(renamed, taken(key));
        }
        say(format_args!("restored {}; it does not guard until it is rebuilt", self.backup.set));
        Ok(())
    }
}

fn load(scratch: &mut Scratch, name: &[u8], path: &Path) -> Result<()> {
    let file = File::open(path)?;
    let size = Some(file.metadata()?.len()).filter(|&size| size > 0);
    let mut progress = Progress::new("restoring", "bytes", size);
    let mut reader = Reader::new(file)?;
    let mut is_first = true;
    while let Some((cursor, bytes)) = reader.next_chunk()? {
        interrupt::check()?;
        let mut command = scratch.server.command(reader.family, "LOADCHUNK", name)?;
        command.arg(cursor).arg(&bytes);
        if std::mem::take(&mut is_first) {
            scratch.create(name, &command)?;
        } else {
            scratch.server.call::<()>(name, &command)?;
        }
        scratch.keep_alive()?;
        progress.advance(bytes.len() as u64);
    }
    // A filter that still lacks chunks answers with an error.
    let stats = scratch.server.stats_of_family(reader.family, name);
    stats.context("it does not hold a whole filter")?.context("it holds no filter")?;
    Ok(())
}

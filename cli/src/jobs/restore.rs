//! `restore`: loads a backup under a temporary name, and renames it once it is whole.

use std::fs::File;
use std::path::Path;

use anyhow::{Context as _, Result, ensure};

use super::Backup;
use super::backup_file::Reader;
use crate::Context;
use crate::client::{Scratch, Server, Stats};
use crate::report::Progress;
use crate::report::printable::Escaped;

pub struct Restore {
    pub backup: Backup,
    pub replace: bool,
}

impl Restore {
    pub fn run(self, server: &mut Server, context: &Context) -> Result<()> {
        let Self { backup, replace } = self;
        backup.check_file_count()?;
        if backup.set.shards.0.is_some() {
            backup.set.inspect(server)?;
        }
        let parts = backup.parts();
        let taken = |key| format!("{} exists; pass --replace to replace it", Escaped(key));
        for (key, _) in parts.iter().filter(|_| !replace) {
            ensure!(!server.call::<bool>(key, redis::cmd("EXISTS").arg(key))?, taken(key));
        }
        let mut scratch = Scratch::new(server);
        let mut loaded = Vec::new();
        for (key, path) in &parts {
            let name = scratch.name_beside(key);
            let stats = load(&mut scratch, &name, path, context)
                .with_context(|| format!("cannot restore {path:?}"))?;
            loaded.push((name, key, stats.window_idle));
        }
        // From the last, since the first few alone would pass for a set of fewer shards.
        for (name, key, window_idle) in loaded.into_iter().rev() {
            // A rename would take the temporary key's own expiry along.
            let expiry = match window_idle {
                Some(idle) => redis::cmd("EXPIRE").arg(&name).arg(idle.as_secs()).clone(),
                None => redis::cmd("PERSIST").arg(&name).clone(),
            };
            let mut rename = redis::cmd(if replace { "RENAME" } else { "RENAMENX" });
            let ((), renamed): ((), bool) =
                scratch.server.call_atomically(key, &expiry, rename.arg(&name).arg(key))?;
            ensure!(renamed, taken(key));
        }
        context
            .log
            .say(format_args!("restored {}; it does not guard until it is rebuilt", backup.set));
        Ok(())
    }
}

fn load(scratch: &mut Scratch, name: &[u8], path: &Path, context: &Context) -> Result<Stats> {
    let file = File::open(path)?;
    let size = Some(file.metadata()?.len()).filter(|&size| size > 0);
    let mut progress = Progress::new(&context.log, "restoring", "bytes", size);
    let mut reader = Reader::new(file)?;
    let mut is_first = true;
    while let Some((cursor, bytes)) = reader.next_chunk()? {
        context.cancel.check()?;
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
    let stats = scratch.server.stats_of_filters(&[(name, reader.family)])?.remove(0);
    stats.context("it does not hold a whole filter")?.context("it holds no filter")
}

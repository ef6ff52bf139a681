//! `save`: writes a filter's chunks to a file.

use std::ffi::OsString;
use std::fs::File;
use std::io::Seek;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{self, Path, PathBuf};

use anyhow::{Context as _, Result, ensure};
use tempfile::{NamedTempFile, TempPath};

use super::backup_file::Writer;
use crate::Context;
use crate::client::{Refusal, Scratch, Server, Stats};
use crate::report::Progress;
use crate::report::printable::Escaped;
use crate::shards::{Set, numbered};

/// A set, and where its backup is.
pub struct Backup {
    pub set: Set,
    pub file: PathBuf,
}

impl Backup {
    /// Each key with its file.
    pub fn parts(&self) -> Vec<(Vec<u8>, PathBuf)> {
        let names = self.set.shards.names(self.file.as_os_str().as_bytes(), '.');
        let paths = names.into_iter().map(|name| OsString::from_vec(name).into());
        self.set.keys.iter().cloned().zip(paths).collect()
    }

    /// Fails if there is a file for one more shard than the set has.
    pub fn check_file_count(&self) -> Result<()> {
        let Some(count) = self.set.shards.0 else { return Ok(()) };
        let beyond = numbered(self.file.as_os_str().as_bytes(), '.', count);
        let beyond = PathBuf::from(OsString::from_vec(beyond));
        ensure!(
            !beyond.exists(),
            "{beyond:?} exists, so that backup has more shards than --shards {count}"
        );
        Ok(())
    }
}

pub struct Save(pub Backup);

impl Save {
    pub fn run(self, server: &mut Server, context: &Context) -> Result<()> {
        let Self(backup) = self;
        let filters = backup.set.existing(server)?;
        backup.check_file_count()?;
        let mut written = Vec::new();
        for ((key, path), stats) in backup.parts().into_iter().zip(filters) {
            let file = write_beside(server, &key, &stats, &path, context)
                .with_context(|| format!("cannot save {} to {path:?}", Escaped(&key)))?;
            written.push((file, path));
        }
        // No earlier backup is replaced until every shard has been read.
        for (file, path) in written {
            publish(file, &path).with_context(|| format!("cannot write {path:?}"))?;
        }
        context.log.say(format_args!("saved {} to {:?}", backup.set, backup.file));
        Ok(())
    }
}

fn directory_of(path: &Path) -> Result<PathBuf> {
    Ok(path::absolute(path)?.parent().context("that is not a file")?.into())
}

/// Writes the backup under a temporary name, in the directory of `path`.
fn write_beside(
    server: &mut Server,
    key: &[u8],
    stats: &Stats,
    path: &Path,
    context: &Context,
) -> Result<TempPath> {
    ensure!(!path.exists() || path.is_file(), "that is not a regular file");
    let mut file = NamedTempFile::with_prefix_in(".ironbloom-", directory_of(path)?)?;
    let mut scratch = Scratch::new(server);
    match dump(&mut scratch, key, stats, file.as_file_mut(), context) {
        Err(error) if Refusal::of(&error) == Some(Refusal::ChangedDuringDump) => {
            context.log.say(format_args!("{} is busy, so a copy of it is saved", Escaped(key)));
            let copy = scratch.name_beside(key);
            scratch.create(&copy, redis::cmd("COPY").arg(key).arg(&copy))?;
            file.rewind()?;
            file.as_file().set_len(0)?;
            dump(&mut scratch, &copy, stats, file.as_file_mut(), context)?;
        }
        outcome => outcome?,
    }
    file.as_file().sync_all()?;
    Ok(file.into_temp_path())
}

fn dump(
    scratch: &mut Scratch,
    key: &[u8],
    stats: &Stats,
    file: &mut File,
    context: &Context,
) -> Result<()> {
    let mut progress = Progress::new(&context.log, "saving", "bytes", Some(stats.bytes));
    let mut writer = Writer::new(file, stats.family)?;
    let mut cursor = 0;
    loop {
        context.cancel.check()?;
        scratch.keep_alive()?;
        let mut command = scratch.server.command(stats.family, "SCANDUMP", key)?;
        let (next, bytes): (u64, Vec<u8>) = scratch.server.call(key, command.arg(cursor))?;
        if next == 0 {
            return Ok(writer.finish()?);
        }
        writer.write_chunk(next, &bytes)?;
        progress.advance(bytes.len() as u64);
        cursor = next;
    }
}

fn publish(file: TempPath, path: &Path) -> Result<()> {
    file.persist(path)?;
    // The new name survives a power cut only once its directory is on disk.
    Ok(File::open(directory_of(path)?)?.sync_all()?)
}

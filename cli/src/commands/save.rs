//! `save`: writes a filter's chunks to a file.

use std::ffi::OsString;
use std::fs::File;
use std::io::Seek;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Args;
use tempfile::{NamedTempFile, TempPath};

use crate::backup_file::Writer;
use crate::interrupt;
use crate::printable::Escaped;
use crate::progress::{Progress, say};
use crate::server::{Scratch, Server, Stats, says};
use crate::shards::Set;

/// A set, and where its backup is.
#[derive(Args)]
pub struct Backup {
    #[command(flatten)]
    pub set: Set,
    /// The backup; with --shards, FILE.0 to FILE.N-1
    pub file: PathBuf,
}

impl Backup {
    /// Each key with its file.
    pub fn parts(&self) -> Vec<(Vec<u8>, PathBuf)> {
        let names = self.set.shards.names(self.file.as_os_str().as_bytes(), '.');
        let paths = names.into_iter().map(|name| OsString::from_vec(name).into());
        self.set.keys().into_iter().zip(paths).collect()
    }
}

#[derive(Args)]
pub struct Save {
    #[command(flatten)]
    backup: Backup,
}

impl Save {
    pub fn run(self, server: &mut Server) -> Result<()> {
        let mut written = Vec::new();
        for (key, path) in self.backup.parts() {
            let file = write_beside(server, &key, &path)
                .with_context(|| format!("cannot save {} to {path:?}", Escaped(&key)))?;
            written.push((file, path));
        }
        // No earlier backup is replaced until every shard has been read.
        for (file, path) in written {
            publish(file, &path).with_context(|| format!("cannot write {path:?}"))?;
        }
        say(format_args!("saved {} to {:?}", self.backup.set, self.backup.file));
        Ok(())
    }
}

fn directory_of(path: &Path) -> Result<PathBuf> {
    Ok(path::absolute(path)?.parent().context("that is not a file")?.into())
}

/// Writes the backup under a temporary name, in the directory of `path`.
fn write_beside(server: &mut Server, key: &[u8], path: &Path) -> Result<TempPath> {
    ensure!(!path.exists() || path.is_file(), "that is not a regular file");
    let stats = server.existing(key)?;
    let mut file = NamedTempFile::with_prefix_in(".ironbloom-", directory_of(path)?)?;
    let mut scratch = Scratch::new(server);
    match dump(&mut scratch, key, &stats, file.as_file_mut()) {
        Err(error) if says(&error, "changed during the dump") => {
            say(format_args!("{} is busy, so a copy of it is saved", Escaped(key)));
            let copy = scratch.name_beside(key);
            scratch.create(&copy, redis::cmd("COPY").arg(key).arg(&copy))?;
            file.rewind()?;
            file.as_file().set_len(0)?;
            dump(&mut scratch, &copy, &stats, file.as_file_mut())?;
        }
        outcome => outcome?,
    }
    file.as_file().sync_all()?;
    Ok(file.into_temp_path())
}

fn dump(scratch: &mut Scratch, key: &[u8], stats: &Stats, file: &mut File) -> Result<()> {
    let mut progress = Progress::new("saving", "bytes", Some(stats.bytes));
    let mut writer = Writer::new(file, stats.family)?;
    let mut cursor = 0;
    loop {
        interrupt::check()?;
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

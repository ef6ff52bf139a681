//! Whether the files that the server loads hold every write that it ever acknowledged.
//!
//! Nothing inside a file can show that: the final save looks like any other, and can be loaded again
//! after a later crash. So a clean shutdown leaves a *marker* beside the files that identifies them,
//! and the next start removes it.

use std::ffi::{CStr, OsStr};
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use super::names;
use crate::host::{Load, Server};

/// The inode, size and time of last change of each file. No copy of a file has the same.
type Identity = String;

#[derive(Default)]
pub struct DataFiles {
    /// What the last shutdown left, until the start is over.
    marker: Option<String>,
    /// The RDB file as it was when it last held all the data.
    complete_rdb: Option<Identity>,
}

/// The server runs in its data directory.
fn marker_path() -> PathBuf {
    format!("{}.clean-shutdown", names::MODULE.get().to_string_lossy()).into()
}

fn path_from(server: Server, setting: &CStr) -> Option<PathBuf> {
    server.config(setting).map(|name| OsStr::from_bytes(&name).into())
}

/// The identity, and the size of each.
fn identify(paths: &[PathBuf]) -> Option<(Identity, Vec<u64>)> {
    let files = paths.iter().map(|path| fs::metadata(path).ok()).collect::<Option<Vec<_>>>()?;
    let describe = |file: &fs::Metadata| {
        format!("{}:{}:{}.{}", file.ino(), file.size(), file.ctime(), file.ctime_nsec())
    };
    let identity = files.iter().map(describe).collect::<Vec<_>>().join(",");
    Some((identity, files.iter().map(MetadataExt::size).collect()))
}

fn rdb_identity(server: Server) -> Option<Identity> {
    identify(&[path_from(server, c"dbfilename")?]).map(|(identity, _)| identity)
}

/// The files that make up the AOF. Nothing while the first is still being written.
fn aof_paths(server: Server) -> Option<Vec<PathBuf>> {
    // Redis 6.2 has one file, and gives `CONFIG GET` no name for a folder.
    let name = path_from(server, c"appendfilename")?;
    let Some(folder) = path_from(server, c"appenddirname") else { return Some(vec![name]) };
    if folder.join(format!("temp-{}.incr", name.display())).exists() {
        return None;
    }
    let manifest = fs::read_to_string(folder.join(format!("{}.manifest", name.display()))).ok()?;
    let current = manifest.lines().filter(|line| !line.contains(" type h"));
    current.map(|line| Some(folder.join(line.split(' ').nth(1)?))).collect()
}

impl DataFiles {
    /// Takes the marker away for good, so that it cannot speak for a later start.
    pub fn take_marker(&mut self) {
        let marker = fs::read_to_string(marker_path()).ok();
        let remove = || fs::remove_file(marker_path()).and_then(|()| File::open(".")?.sync_all());
        self.marker = marker.filter(|_| remove().is_ok());
    }

    fn marked(&self, name: &str) -> Option<&str> {
        self.marker.as_ref()?.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' '))
    }

    /// Whether the files that the server starts to load are those of its clean shutdown, and if so
    /// how many replicas it had then.
    pub fn check_at_start(&mut self, server: Server, load: Load) -> Option<u64> {
        let is_same = match load {
            Load::Rdb => self.marked("rdb")? == rdb_identity(server)?,
            Load::Aof => self.marked("aof")? == identify(&aof_paths(server)?)?.0,
            Load::Primary => false,
        };
        if is_same && load == Load::Rdb {
            self.note_saved(server);
        }
        self.marked("replicas")?.parse().ok().filter(|_| is_same)
    }

    pub fn note_saved(&mut self, server: Server) {
        self.complete_rdb = rdb_identity(server);
    }

    /// The identity of the RDB file, if it holds all the data.
    pub fn current_rdb(&self, server: Server) -> Option<&Identity> {
        let is_saved = || server.info(c"persistence").number("rdb_changes_since_last_save") == 0;
        self.complete_rdb
            .as_ref()
            .filter(|&saved| is_saved() && rdb_identity(server).as_ref() == Some(saved))
    }

    fn current_aof(server: Server) -> Option<Identity> {
        let report = server.info(c"persistence");
        let is_written = report.number("aof_enabled") == 1
            && report.text("aof_last_write_status") == Some("ok")
            && report.number("aof_buffer_length") == 0
            && report.number("aof_rewrite_scheduled") == 0;
        // Files that were put in place of the server's while it ran have other sizes. A server that
        // started without an AOF leaves its empty base file out of the total.
        let (identity, sizes) = identify(&aof_paths(server)?)?;
        let is_total =
            |sizes: &[u64]| sizes.iter().sum::<u64>() == report.number("aof_current_size");
        let lacks_base =
            report.number("aof_base_size") == 0 && sizes.get(1..).is_some_and(is_total);
        (is_written && (is_total(&sizes) || lacks_base)).then_some(identity)
    }

    /// Leaves the marker, or says why the next start will not trust the files.
    pub fn leave_marker(&self, server: Server, replicas: u64) -> Result<(), String> {
        let rdb = self.current_rdb(server).map(|identity| format!("rdb {identity}\n"));
        let aof = Self::current_aof(server).map(|identity| format!("aof {identity}\n"));
        let files: String = rdb.into_iter().chain(aof).collect();
        if files.is_empty() {
            return Err("no file is known to hold all the data".into());
        }
        // A marker that is lost or cut short vouches for nothing, so it needs no sync.
        fs::write(marker_path(), format!("{files}replicas {replicas}\n"))
            .map_err(|error| error.to_string())
    }
}

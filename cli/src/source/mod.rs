//! Where items come from: a file, standard input, a command or a database.

mod changes;
mod database;
mod encryption;
mod mysql;
mod options;
mod piece;
mod postgres;
mod shell;
mod spool;
mod task;
pub mod text;

use std::ffi::OsString;
use std::fmt;
use std::fs::File;
use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};

use self::database::{Database, Rows, Scan, database};
pub use self::options::{SourceOptions, parse_duration};
use self::piece::Packer;
pub use self::piece::Piece;
use self::spool::Spool;
pub use self::task::Task;
use self::task::Worker;
use self::text::Format;
use crate::progress::Progress;
use crate::shards::Shards;

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// The source must lack no committed row.
    Guard,
    Other,
}

enum Origin {
    File(PathBuf),
    Stdin,
    Command(OsString),
    Database(Box<dyn Database>, Scan),
    Spool(Spool, Skipped),
}

/// The values of a source that were not items.
#[derive(Clone, Copy)]
pub struct Skipped {
    count: u64,
    kind: &'static str,
}

impl fmt::Display for Skipped {
    /// The end of a summary line.
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.count {
            0 => Ok(()),
            count => write!(formatter, "; {} skipped: {count}", self.kind),
        }
    }
}

#[derive(Clone)]
pub struct Source {
    origin: Arc<Origin>,
    format: Format,
    shards: Shards,
    timeout: Duration,
}

impl Source {
    pub fn new(options: SourceOptions, shards: Shards, purpose: Purpose) -> Result<Self> {
        let SourceOptions {
            file,
            command,
            database: url,
            query,
            exact_spelling,
            timeout,
            column,
            format,
        } = options;
        let format = format.spec(column.as_deref())?;
        let origin = match (file, command, url.zip(query)) {
            (_, _, Some((url, query))) => {
                let needs_primary = purpose == Purpose::Guard;
                Origin::Database(
                    database(&url, None)?,
                    Scan { rows: Rows::query(&query), needs_primary, exact_spelling },
                )
            }
            (_, Some(line), _) => Origin::Command(line),
            (Some(path), ..) if path.as_os_str() != "-" => {
                format.suit_name(&path)?;
                Origin::File(path)
            }
            (None, ..) if io::stdin().is_terminal() => {
                bail!("name a source: a file, `-` for standard input, --command or --database")
            }
            _ => Origin::Stdin,
        };
        Ok(Self { origin: Arc::new(origin), format, shards, timeout })
    }

    /// Whether this is standard input or a pipe, which cannot be read again.
    pub fn is_stream(&self) -> bool {
        match &*self.origin {
            Origin::Stdin => true,
            Origin::File(path) => path.metadata().is_ok_and(|file| !file.is_file()),
            _ => false,
        }
    }

    pub fn is_database(&self) -> bool {
        matches!(*self.origin, Origin::Database(..))
    }

    pub fn is_command(&self) -> bool {
        matches!(*self.origin, Origin::Command(_))
    }

    pub fn read(&self) -> Task<Skipped> {
        let source = self.clone();
        Task::spawn(self.timeout, move |worker| source.pack(worker))
    }

    /// Reads and checks the whole source, and returns how many items each shard has. Afterwards
    /// it can be read again without running or querying anything.
    pub fn survey(&mut self) -> Result<Vec<u64>> {
        let is_lasting = matches!(*self.origin, Origin::File(_) | Origin::Spool(..));
        let mut spool = (!is_lasting || self.is_stream()).then(Spool::new).transpose()?;
        let mut counts = vec![0; self.shards.count()];
        let mut progress = Progress::new("reading the source", "items", None);
        let skipped = self.read().drive(|piece| {
            let count = piece.as_ref().map_or(0, Piece::count);
            progress.advance(count);
            let Some(piece) = piece else { return Ok(()) };
            counts[piece.shard] += count;
            spool.as_mut().map_or(Ok(()), |spool| spool.append(&piece))
        })?;
        if let Some(spool) = spool {
            self.origin = Arc::new(Origin::Spool(spool, skipped));
        }
        Ok(counts)
    }

    /// Waits for a database's open write transactions.
    pub fn wait_for_writers(&self) -> Task<()> {
        self.with_database(|database, worker| database.wait_for_writers(worker))
    }

    pub fn run_fence(&self, line: OsString) -> Task<()> {
        Task::spawn(self.timeout, move |worker| shell::run_fence(&line, worker))
    }

    fn with_database<T: Send + 'static>(
        &self,
        act: fn(&dyn Database, &Worker) -> Result<T>,
    ) -> Task<T> {
        let origin = Arc::clone(&self.origin);
        Task::spawn(self.timeout, move |worker| match &*origin {
            Origin::Database(database, _) => act(&**database, worker),
            _ => unreachable!("callers ask `is_database` first"),
        })
    }

    fn pack(&self, worker: &Worker) -> Result<Skipped> {
        let mut packer = Packer::new(worker, self.shards);
        let mut kind = self.format.skipped_kind();
        match &*self.origin {
            Origin::Spool(spool, skipped) => return spool.replay(worker).map(|()| *skipped),
            Origin::File(path) => {
                let file = File::open(path).with_context(|| format!("cannot open {path:?}"))?;
                self.format
                    .read(file, &mut packer)
                    .with_context(|| format!("cannot read {path:?}"))?;
            }
            Origin::Stdin => {
                self.format.read(io::stdin(), &mut packer).context("cannot read standard input")?;
            }
            Origin::Command(line) => shell::read_output(line, worker, |output| {
                self.format.read(output, &mut packer).context("cannot read the command's output")
            })?,
            Origin::Database(database, scan) => {
                kind = "NULLs";
                database.scan(scan, &mut packer).context("cannot query the database")?;
            }
        }
        Ok(Skipped { count: packer.finish()?, kind })
    }
}

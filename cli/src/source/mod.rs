//! Where items come from: a file, standard input, a command or a database.

pub mod changes;
pub mod database;
mod encryption;
mod mysql;
mod piece;
mod postgres;
mod shell;
mod spool;
mod task;
pub mod text;

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, Result};

use self::database::{Database, Scan};
use self::piece::Packer;
pub use self::piece::{Piece, Summary};
use self::spool::Spool;
pub use self::task::Task;
use self::task::Worker;
use self::text::Format;
use crate::Context;
use crate::cancel::Cancel;
use crate::report::Progress;
use crate::shards::Shards;

#[derive(Clone)]
pub enum Origin {
    File(PathBuf, Format),
    Stdin(Format),
    Command(OsString, Format),
    Database(Arc<dyn Database>, Scan),
    /// What another origin gave when it was surveyed.
    Spool(Arc<Spool>, Summary),
}

#[derive(Clone)]
pub struct Source {
    pub origin: Origin,
    pub shards: Shards,
    /// How long it, or a fence, may yield nothing.
    pub timeout: Duration,
}

impl Source {
    /// Whether this is standard input or a pipe, which cannot be read again.
    pub fn is_pipe(&self) -> bool {
        match &self.origin {
            Origin::Stdin(_) => true,
            Origin::File(path, _) => path.metadata().is_ok_and(|file| !file.is_file()),
            Origin::Command(..) | Origin::Database(..) | Origin::Spool(..) => false,
        }
    }

    pub fn is_database(&self) -> bool {
        matches!(self.origin, Origin::Database(..))
    }

    pub fn read(&self, cancel: &Cancel) -> Task<Summary> {
        let source = self.clone();
        Task::spawn(cancel, self.timeout, move |worker| source.pack(worker))
    }

    /// Reads and checks the whole source, showing each piece to `visit`. Returns a source that
    /// gives the same again without running or querying anything.
    pub fn survey(&self, context: &Context, mut visit: impl FnMut(&Piece)) -> Result<Self> {
        let is_lasting = matches!(self.origin, Origin::File(..)) && !self.is_pipe();
        let mut spool = if is_lasting { None } else { Some(Spool::new()?) };
        let mut progress = Progress::new(&context.log, "reading the source", "items", None);
        let mut reading = self.read(&context.cancel);
        while let Some(pieces) = reading.next_batch()? {
            progress.advance(pieces.iter().map(Piece::count).sum());
            for piece in &pieces {
                visit(piece);
                if let Some(spool) = &mut spool {
                    spool.append(piece)?;
                }
            }
        }
        let summary = reading.finish()?;
        let spooled = spool.map(|spool| Origin::Spool(Arc::new(spool), summary));
        Ok(Self { origin: spooled.unwrap_or_else(|| self.origin.clone()), ..*self })
    }

    /// Waits for the writes that are under way: by running `fence`, or by asking a database.
    pub fn wait_for_writers(&self, fence: Option<OsString>, cancel: &Cancel) -> Task<()> {
        let origin = self.origin.clone();
        Task::spawn(cancel, self.timeout, move |worker| match (fence, origin) {
            (Some(line), _) => shell::run_fence(&line, worker),
            (None, Origin::Database(database, _)) => database.wait_for_writers(worker),
            (None, _) => Ok(()),
        })
    }

    fn pack(&self, worker: &Worker) -> Result<Summary> {
        let mut packer = Packer::new(worker, self.shards);
        let skipped_kind = match &self.origin {
            Origin::Spool(spool, summary) => return spool.replay(worker).map(|()| summary.clone()),
            Origin::File(path, format) => {
                let file = File::open(path).with_context(|| format!("cannot open {path:?}"))?;
                format.read(file, &mut packer).with_context(|| format!("cannot read {path:?}"))?;
                format.skipped_kind()
            }
            Origin::Stdin(format) => {
                format.read(io::stdin(), &mut packer).context("cannot read standard input")?;
                format.skipped_kind()
            }
            Origin::Command(line, format) => {
                shell::read_output(line, worker, |output| {
                    format.read(output, &mut packer).context("cannot read the command's output")
                })?;
                format.skipped_kind()
            }
            Origin::Database(database, scan) => {
                database.scan(scan, &mut packer).context("cannot query the database")?;
                "NULLs"
            }
        };
        packer.finish(skipped_kind)
    }
}

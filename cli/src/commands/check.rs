//! `check`: looks up every item of a source.

use std::io::{self, BufWriter, Write};
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::Args;

use crate::printable::Escaped;
use crate::progress::{Progress, say};
use crate::server::{Pipeline, Server};
use crate::shards::Set;
use crate::source::{Piece, Purpose, Source, SourceOptions};

/// Apart from the status of an error, so that an audit can tell the two.
const SOME_ABSENT: u8 = 3;

#[derive(Args)]
pub struct Check {
    #[command(flatten)]
    set: Set,
    /// Print the items that may be present instead
    #[arg(long)]
    present: bool,
    /// Print each item's exact bytes and a NUL, instead of an escaped line
    #[arg(long)]
    print0: bool,
    #[command(flatten)]
    source: SourceOptions,
}

impl Check {
    pub fn run(self, server: &mut Server) -> Result<ExitCode> {
        let Self { set, present, print0, source } = self;
        let (source, keys) = (Source::new(source, set.shards, Purpose::Other)?, set.keys());
        let lookups = keys.iter().map(|key| {
            let family = server.existing(key)?.family;
            server.command(family, "BULKEXISTS", key)
        });
        let lookups = lookups.collect::<Result<Vec<_>>>()?;

        let mut report = Report { prints_present: present, print0, checked: 0, absent: 0 };
        let mut progress = Progress::new(format_args!("checking {set}"), "items", None);
        let mut pipeline = Pipeline::new(server);
        let skipped = source.read().drive(|piece| {
            progress.advance(piece.as_ref().map_or(0, Piece::count));
            let reply = match piece {
                Some(piece) => {
                    let shard = piece.shard;
                    pipeline.send(&keys[shard], &piece.complete(&lookups[shard]), piece)?
                }
                None => pipeline.receive()?,
            };
            reply.map_or(Ok(()), |reply| report.record(reply, &progress))
        })?;
        while let Some(reply) = pipeline.receive()? {
            report.record(reply, &progress)?;
        }
        drop(progress);

        let Report { checked, absent, .. } = report;
        say(format_args!("{absent} of {checked} items are absent from {set}{skipped}"));
        Ok(if absent > 0 && !present { SOME_ABSENT.into() } else { ExitCode::SUCCESS })
    }
}

struct Report {
    prints_present: bool,
    print0: bool,
    checked: u64,
    absent: u64,
}

impl Report {
    fn record(&mut self, (piece, answers): (Piece, String), progress: &Progress) -> Result<()> {
        ensure!(answers.len() as u64 == piece.count(), "the server did not answer for each item");
        self.checked += answers.len() as u64;
        self.absent += answers.bytes().filter(|&answer| answer == b'0').count() as u64;
        let wanted = if self.prints_present { '1' } else { '0' };
        if !answers.contains(wanted) {
            return Ok(());
        }
        let answered = piece.items().into_iter().zip(answers.chars());
        let items = answered.filter(|&(_, answer)| answer == wanted).map(|(item, _)| item);
        Ok(progress.make_way(|| self.print(items))?)
    }

    fn print<'a>(&self, items: impl Iterator<Item = &'a [u8]>) -> io::Result<()> {
        let mut output = BufWriter::new(io::stdout().lock());
        for item in items {
            if self.print0 {
                output.write_all(item)?;
                output.write_all(b"\0")?;
            } else {
                writeln!(output, "{}", Escaped(item))?;
            }
        }
        output.flush()
    }
}

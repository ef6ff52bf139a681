//! `check`: looks up every item of a source.

use std::io::{self, BufWriter, Write};

use anyhow::Result;

use crate::client::Server;
use crate::report::Progress;
use crate::report::printable::Escaped;
use crate::shards::Set;
use crate::source::{Piece, Source};
use crate::{Context, feed};

pub struct Check {
    pub set: Set,
    pub source: Source,
    /// Print the items that may be present, and not the absent ones.
    pub present: bool,
    pub print0: bool,
}

impl Check {
    /// Returns how many absent items it printed.
    pub fn run(self, server: &mut Server, context: &Context) -> Result<u64> {
        let set = &self.set;
        let family = set.existing(server)?[0].family;
        let mut progress =
            Progress::new(&context.log, format_args!("checking {set}"), "items", None);
        let (mut checked, mut printed) = (0, 0);
        let mut reading = self.source.read(&context.cancel);
        while let Some(pieces) = reading.next_batch()? {
            let count = pieces.iter().map(Piece::count).sum();
            checked += count;
            progress.advance(count);
            let answers = feed::look_up(server, family, &set.keys, &pieces)?;
            let items: Vec<_> =
                if self.present { answers.present().collect() } else { answers.absent().collect() };
            printed += items.len() as u64;
            if !items.is_empty() {
                progress.make_way(|| self.print(&items))?;
            }
        }
        let summary = reading.finish()?;
        drop(progress);

        let absent = if self.present { checked - printed } else { printed };
        context.log.say(format_args!("{absent} of {checked} items are absent from {set}{summary}"));
        Ok(if self.present { 0 } else { absent })
    }

    fn print(&self, items: &[&[u8]]) -> io::Result<()> {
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

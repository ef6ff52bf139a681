//! `rebuild`: size, begin, wait for open writes, scan, commit.

use std::ffi::OsString;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use clap::Args;

use super::generation::{Fed, Generation, Settings};
use crate::progress::{Progress, say, warn};
use crate::server::{Server, Stats, says};
use crate::shards::Set;
use crate::sizing::Shape;
use crate::source::{Purpose, Source, SourceOptions, parse_duration};

/// The second is sized by what the first one counted. Only a source that grows fast needs a third.
const MOST_PASSES: usize = 3;
const SHRUNK: &str = "if that is right, pass --force";

#[derive(Args)]
pub struct Rebuild {
    #[command(flatten)]
    set: Set,
    /// A Bash line that waits for the writes that are under way; it runs before the source is read
    #[arg(long, value_name = "LINE", conflicts_with = "database")]
    fence: Option<OsString>,
    /// Commit even if the source is empty, or under a quarter of what the filter holds
    #[arg(long)]
    force: bool,
    /// How soon another worker may take over if this one dies
    #[arg(long, value_name = "TIME", default_value = "1m", value_parser = parse_duration)]
    lease: Duration,
    #[command(flatten)]
    source: SourceOptions,
    #[command(flatten)]
    shape: Shape,
}

impl Rebuild {
    pub fn run(self, server: &mut Server) -> Result<()> {
        self.prepare()?.run(server)
    }

    pub fn prepare(self) -> Result<Rebuilder> {
        let Self { set, fence, force, lease, source, shape } = self;
        let source = Source::new(source, set.shards, Purpose::Guard)?;
        ensure!(
            fence.is_none() || !source.is_stream(),
            "a pipe is under way before --fence can run; give its command to --command"
        );
        if fence.is_none() && !source.is_database() {
            say("note: without --fence, the guard rejects rows that are newer than the source");
        }
        Ok(Rebuilder { set, source, shape, former_error_rate: None, fence, force, lease })
    }
}

pub struct Rebuilder {
    pub set: Set,
    pub source: Source,
    pub shape: Shape,
    /// The error rate for a key that has to be created again.
    pub former_error_rate: Option<f64>,
    fence: Option<OsString>,
    force: bool,
    lease: Duration,
}

impl Rebuilder {
    pub fn run(&self, server: &mut Server) -> Result<()> {
        self.rebuild(server).with_context(|| format!("cannot rebuild {}", self.set))
    }

    fn rebuild(&self, server: &mut Server) -> Result<()> {
        let keys = self.set.keys();
        let old = server.stats_of_each(&keys)?;
        let family = self.shape.family_of(&keys, &old)?;
        let error_rate = self.shape.error_rate.or(self.former_error_rate);
        let settings = Settings { family, error_rate, lease: self.lease };
        let held: Vec<_> = old.iter().map(|old| old.as_ref().map_or(0, |old| old.items)).collect();
        let mut source = self.source.clone();
        let counted = self.count(&mut source, &old)?;
        let mut total = counted.as_ref().map(|counts| counts.iter().sum());
        let mut expected = counted.unwrap_or_else(|| held.clone());

        for _ in 0..MOST_PASSES {
            let capacity = |(&items, old): (_, &Option<_>)| {
                self.shape.capacity_for(family, items, keys.len(), old.as_ref())
            };
            let capacities: Vec<_> = expected.iter().zip(&old).map(capacity).collect();
            // The server may have closed a connection that was idle during the count.
            server.disconnect();
            let mut generation = Generation::begin(server, &keys, &capacities, &settings)?;
            self.fence(&mut generation).context("cannot wait for open writes")?;
            let progress = Progress::new(format_args!("rebuilding {}", self.set), "items", total);
            let fed = match generation.feed(source.read(), progress) {
                // A filter that may not grow drops its rebuild, which ends the count too.
                Err(error) if says(&error, "may not grow") => {
                    drop(generation);
                    warn("the filter is full and may not grow; counting the source");
                    expected = source.clone().survey()?;
                    total = Some(expected.iter().sum());
                    continue;
                }
                fed => fed?,
            };
            if fed.fitted {
                self.commit(generation, &fed, held.iter().sum())?;
                let Fed { items, skipped, .. } = fed;
                say(format_args!(
                    "rebuilt {} from {items} items, and its guard is on{skipped}",
                    self.set
                ));
                return Ok(());
            }
            warn(format_args!(
                "{} items are more than expected; starting again with room",
                fed.items
            ));
            (expected, total) = (fed.needed, Some(fed.items));
        }
        bail!("the source grows faster than it is read; give a --capacity that holds it")
    }

    /// The items of each shard, where they are worth counting ahead of the scan.
    fn count(&self, source: &mut Source, old: &[Option<Stats>]) -> Result<Option<Vec<u64>>> {
        if !source.is_database() {
            // A fence may be what writes the file, and a command would have to run twice.
            let must_wait = self.fence.is_some() || source.is_command();
            return if must_wait { Ok(None) } else { source.survey().map(Some) };
        }
        // A filter that has been a guard knows the size of its table.
        let was_built = |old: &Stats| {
            old.items > 0 && !matches!(old.guard_reason.as_deref(), Some("never-built" | "cleared"))
        };
        if self.shape.capacity.is_some()
            || old.iter().all(|old| old.as_ref().is_some_and(was_built))
        {
            return Ok(None);
        }
        source.clone().survey().map(Some)
    }

    fn fence(&self, generation: &mut Generation) -> Result<()> {
        let task = match &self.fence {
            Some(line) => self.source.run_fence(line.clone()),
            None if self.source.is_database() => self.source.wait_for_writers(),
            None => return Ok(()),
        };
        generation.outlast(task, "waiting for open writes")
    }

    fn commit(&self, generation: Generation, fed: &Fed, held: u64) -> Result<()> {
        // The module counts the application's adds too, so it may not see that a source is empty.
        ensure!(self.force || fed.items > 0, "the source is empty; {SHRUNK}");
        // The module would judge each shard by itself, after others had been committed.
        let is_sharded = self.set.shards.count() > 1;
        let stored: u64 = fed.needed.iter().sum();
        ensure!(
            self.force || !is_sharded || stored >= held / 4,
            "the source has {stored} items, and the filters hold {held}; {SHRUNK}"
        );
        generation.commit(self.force || is_sharded).map_err(|error| {
            if says(&error, "the new generation holds") {
                anyhow::anyhow!(
                    "the source has {stored} items, and the filter holds {held}; {SHRUNK}"
                )
            } else {
                error
            }
        })
    }
}

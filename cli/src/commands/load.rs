//! `load`: adds items to the filter as it is.

use anyhow::{Context, Result};
use clap::Args;

use crate::printable::Escaped;
use crate::progress::{Progress, say, warn};
use crate::server::{Family, Pipeline, Server, says};
use crate::shards::Set;
use crate::sizing::Shape;
use crate::source::{Purpose, Source, SourceOptions};

/// `RESERVE` has no default of its own for a Bloom filter.
const DEFAULT_ERROR_RATE: f64 = 0.01;

#[derive(Args)]
pub struct Load {
    #[command(flatten)]
    set: Set,
    #[command(flatten)]
    source: SourceOptions,
    #[command(flatten)]
    shape: Shape,
}

impl Load {
    pub fn run(self, server: &mut Server) -> Result<()> {
        let Self { set, source, shape } = self;
        let (mut source, keys) = (Source::new(source, set.shards, Purpose::Other)?, set.keys());
        let filters = server.stats_of_each(&keys)?;
        let family = shape.family_of(&keys, &filters)?;
        if filters.iter().any(Option::is_some)
            && (shape.capacity.is_some() || shape.error_rate.is_some())
        {
            warn(format_args!(
                "{set} exists, and keeps its size and error rate; `rebuild` changes them"
            ));
        }
        // A first pass finds bad input while nothing has changed, and gives the size.
        let counts = source.survey()?;
        let total: u64 = counts.iter().sum();
        // The server may have closed a connection that was idle for so long.
        server.disconnect();
        for ((key, filter), &count) in keys.iter().zip(&filters).zip(&counts) {
            if filter.is_none() && total > 0 {
                let capacity = shape.capacity_for(family, count, keys.len(), None);
                reserve(server, family, key, capacity, shape.error_rate)
                    .with_context(|| format!("cannot create {}", Escaped(key)))?;
            }
        }

        let adds = keys.iter().map(|key| server.command(family, "BULKADD", key));
        let adds = adds.collect::<Result<Vec<_>>>()?;
        let mut progress = Progress::new(format_args!("loading {set}"), "items", Some(total));
        let mut pipeline = Pipeline::new(server);
        let (mut taken, mut new) = (0, 0);
        let mut record = |(count, added): (u64, u64)| {
            (taken, new) = (taken + count, new + added);
            progress.advance(count);
        };
        let mut sent = vec![0; keys.len()];
        let loaded = source.read().drive(|piece| {
            let Some(piece) = piece else { return Ok(()) };
            let shard = piece.shard;
            let capacity = shape.capacity_for(family, counts[shard], keys.len(), None);
            for piece in piece.split_if_cold(sent[shard], capacity) {
                let count = piece.count();
                sent[shard] += count;
                let reply = pipeline.send(&keys[shard], &piece.complete(&adds[shard]), count)?;
                reply.into_iter().for_each(&mut record);
            }
            Ok(())
        });
        let loaded = loaded.and_then(|skipped| {
            while let Some(reply) = pipeline.receive()? {
                record(reply);
            }
            Ok(skipped)
        });
        drop(progress);
        let skipped =
            loaded.with_context(|| format!("stopped after at least {taken} of {total} items"))?;
        say(format_args!("loaded {taken} items into {set}, {new} of them new{skipped}"));
        Ok(())
    }
}

fn reserve(
    server: &mut Server,
    family: Family,
    key: &[u8],
    capacity: u64,
    error_rate: Option<f64>,
) -> Result<()> {
    let mut command = server.command(family, "RESERVE", key)?;
    match family {
        Family::Bloom => command.arg(error_rate.unwrap_or(DEFAULT_ERROR_RATE)).arg(capacity),
        Family::Cuckoo => command.arg(capacity).arg(error_rate.map(|rate| ("ERROR", rate))),
    };
    match server.call(key, &command) {
        // The application got there first.
        Err(error) if says(&error, "item exists") => Ok(()),
        outcome => outcome,
    }
}

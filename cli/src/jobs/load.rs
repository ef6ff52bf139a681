//! `load`: adds items to the filter as it is.

use anyhow::{Context as _, Result};

use crate::Context;
use crate::client::Server;
use crate::feed::Feed;
use crate::guard::sizing;
use crate::report::Progress;
use crate::report::printable::Escaped;
use crate::shards::Set;
use crate::source::{Piece, Source, Summary};
use crate::spec::Shape;

pub struct Load {
    pub set: Set,
    pub source: Source,
    pub shape: Shape,
}

impl Load {
    pub fn run(self, server: &mut Server, context: &Context) -> Result<()> {
        let Self { set, source, shape } = self;
        let filters = set.inspect(server)?;
        let family = shape.family_of(&set, &filters)?;
        if filters.iter().any(Option::is_some)
            && (shape.capacity.is_some() || shape.error_rate.is_some())
        {
            context.log.warn(format_args!(
                "{set} exists, and keeps its size and error rate; `rebuild` changes them"
            ));
        }
        // A first pass finds bad input while nothing has changed, and gives the size.
        let mut counts = vec![0; set.keys.len()];
        let source = source.survey(context, |piece| counts[piece.shard] += piece.count())?;
        let total: u64 = counts.iter().sum();
        // No keeper will resize this filter, so it gets more room than a guard.
        let capacity =
            |&count: &u64| sizing::capacity(&shape, family, counts.len(), count, count / 2);
        let capacities = Vec::from_iter(counts.iter().map(capacity));
        // From the last, since the first few alone would pass for a set of fewer shards.
        for (shard, key) in set.keys.iter().enumerate().rev() {
            if filters[shard].is_none() && total > 0 {
                server
                    .reserve(family, key, capacities[shard], shape.error_rate)
                    .with_context(|| format!("cannot create {}", Escaped(key)))?;
            }
        }

        let mut feed = Feed::to_filters(server, family, &set.keys)?.start_gently(&capacities);
        let progress =
            Progress::new(&context.log, format_args!("loading {set}"), "items", Some(total));
        let summary = send(&source, &mut feed, server, progress, context);
        let (taken, new) = (feed.taken.iter().sum::<u64>(), feed.stored.iter().sum::<u64>());
        let summary =
            summary.with_context(|| format!("stopped after at least {taken} of {total} items"))?;
        context
            .log
            .say(format_args!("loaded {taken} items into {set}, {new} of them new{summary}"));
        Ok(())
    }
}

fn send(
    source: &Source,
    feed: &mut Feed,
    server: &mut Server,
    mut progress: Progress,
    context: &Context,
) -> Result<Summary> {
    let mut reading = source.read(&context.cancel);
    while let Some(pieces) = reading.next_batch()? {
        progress.advance(pieces.iter().map(Piece::count).sum());
        feed.add(server, pieces)?;
    }
    reading.finish()
}

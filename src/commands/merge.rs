//! `BF.MERGE`.

use super::{Error, Limits, Result, acknowledge, existing, usable};
use crate::filter::{Entry, Filter};
use crate::host::{Call, ReadKey};

/// The union is built aside, so that a refusal changes nothing.
pub fn merge(call: &mut Call) -> Result {
    let Some(union) = unite(call)? else { return acknowledge(call, false) };
    let mut key = call.keys.write(call.key, call.family)?;
    match key.entry() {
        Some(destination) => destination.replace_filter(union),
        None => _ = key.create(Entry::new(union), None),
    }
    drop(key);
    acknowledge(call, true)
}

/// The union, unless the destination equals it already.
fn unite(call: &Call) -> Result<Option<Filter>> {
    let destination = call.keys.read(call.key, call.family)?;
    let destination = usable(destination.entry())?;
    if destination.is_some_and(|entry| entry.rebuild().is_some()) {
        return Err(Error::MergeIntoRebuild);
    }
    let keys = call
        .args
        .iter()
        .map(|name| Ok(call.keys.read(name, call.family)?))
        .collect::<Result<Vec<ReadKey>>>()?;
    let mut sources =
        keys.iter().map(|key| Ok(existing(key.entry())?.filter())).collect::<Result<Vec<_>>>()?;
    let base = destination.map_or_else(|| sources.remove(0), Entry::filter);

    let mut limits = Limits::new(call.server);
    let (union, differs) =
        base.union(&sources, &mut |request| limits.grant(request)).map_err(Error::Filter)?;
    if destination.is_some() && !differs {
        union.discard();
        return Ok(None);
    }
    Ok(Some(union))
}

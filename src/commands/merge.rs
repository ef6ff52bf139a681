//! `BF.MERGE`.

use super::call::{Call, context_without_time, existing, usable};
use super::{Error, Result};
use crate::filter::{Filter, Layout, Resources};
use crate::memory::Limits;
use crate::replay::Change;
use crate::value::Entry;

/// The union is built aside, so that a refusal changes nothing.
pub fn merge<'a>(call: &mut Call<'a>) -> Result<Change<'a>> {
    let mut limits = Limits::new(call.sender, true);
    let union = unite(call, &mut limits)?;
    call.limits = limits;
    let Some(union) = union else { return call.acknowledge(Change::Nothing) };
    call.edit_key(|key| {
        match key.usable()? {
            Some((destination, limits)) => {
                // A rebuild would lack the merged items. This one could no longer have guarded.
                destination.abort_rebuild(limits);
                destination.replace_filter(union, limits);
            }
            None => key.create(Entry::new(union), None),
        }
        Ok(())
    })?;
    call.acknowledge(Change::Verbatim)
}

/// The union, unless the destination equals it already.
fn unite(call: &Call, resources: &mut dyn Resources) -> Result<Option<Filter>> {
    let destination = call.read()?;
    let destination = usable(destination.value())?;
    if destination.and_then(Entry::trusted_rebuild).is_some() && !call.sender.is_replayed() {
        return Err(Error::MergeIntoRebuild);
    }
    let keys = call.args.iter().map(|name| call.read_other(name)).collect::<Result<Vec<_>>>()?;
    let mut sources =
        keys.iter().map(|key| Ok(existing(key.value())?.filter())).collect::<Result<Vec<_>>>()?;
    let base = destination.map_or_else(|| sources.remove(0), Entry::filter);

    let replaced = destination.map_or(0, |entry| entry.filter().footprint().taken);
    let (union, differs) = base
        .union(&sources, context_without_time(), &mut resources.replacing(replaced))
        .map_err(Error::Filter)?;
    if destination.is_some() && !differs {
        union.discard(resources);
        return Ok(None);
    }
    Ok(Some(union))
}

//! Every command that asks about items.

use super::items::{Bits, Items};
use super::packed::Packed;
use super::{Result, time_for, usable};
use crate::filter::group::first;
use crate::host::Call;
use crate::metrics;

/// Which filters may answer "absent".
#[derive(Clone, Copy, PartialEq)]
enum Believe {
    /// Any; a missing key holds nothing.
    Any,
    /// Only one that is known to hold every item.
    Guard,
}

#[inline]
fn look_up(call: &Call, items: Items, believe: Believe, found: &mut Bits) -> Result {
    let key = call.keys.read(call.key, call.family)?;
    match usable(key.entry())?.filter(|entry| believe == Believe::Any || entry.guards()) {
        Some(entry) => {
            let now = time_for(entry, call.server);
            items.for_each_group(|group| {
                found.push(entry.filter().contains(group, now), group.len())
            });
        }
        None => {
            let unsure = believe == Believe::Guard;
            items.for_each_group(|group| {
                found.push(if unsure { first(group.len()) } else { 0 }, group.len())
            });
        }
    }
    record(found.len() as u64, found.ones());
    Ok(())
}

#[inline]
fn record(lookups: u64, found: u64) {
    metrics::LOOKUPS.add(lookups);
    metrics::DEFINITE_MISSES.add(lookups - found);
}

/// `BF.EXISTS` and `CF.EXISTS`.
pub fn exists(call: &mut Call) -> Result {
    let found = &mut Bits::default();
    look_up(call, Items::Args(call.args), Believe::Any, found)?;
    call.reply.boolean(found.get(0));
    Ok(())
}

/// `BF.MEXISTS` and `CF.MEXISTS`.
pub fn mexists(call: &mut Call) -> Result {
    let found = &mut Bits::default();
    look_up(call, Items::Args(call.args), Believe::Any, found)?;
    call.reply.array(found.len());
    found.iter().for_each(|found| call.reply.boolean(found));
    Ok(())
}

/// `BF.GUARD` and `CF.GUARD`.
pub fn guard(call: &mut Call) -> Result {
    let found = &mut Bits::default();
    look_up(call, Items::Args(call.args), Believe::Guard, found)?;
    call.reply.array(found.len());
    found.iter().for_each(|found| call.reply.integer(found.into()));
    Ok(())
}

/// `BF.BULKEXISTS` and `CF.BULKEXISTS`.
pub fn bulk_exists(call: &mut Call) -> Result {
    let found = &mut Bits::default();
    look_up(call, Items::Packed(Packed::parse(call.args)?, call.args), Believe::Any, found)?;
    call.reply.bulk(&found.digits());
    Ok(())
}

/// `CF.COUNT`.
pub fn count(call: &mut Call) -> Result {
    let key = call.keys.read(call.key, call.family)?;
    let copies =
        usable(key.entry())?.map_or(0, |entry| entry.filter().copies(call.args[0].as_ref(), 0));
    record(1, copies.min(1));
    call.reply.count(copies);
    Ok(())
}

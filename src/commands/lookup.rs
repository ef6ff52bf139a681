//! Every command that asks about items.

use super::Result;
use super::call::{Call, context_for, timeless, usable};
use super::items::{Bits, Items};
use crate::filter::Layout;
use crate::filter::group::first;
use crate::node::{metrics, trust};
use crate::replay::Change;
use crate::syntax::Bulk;

/// Which filters may answer "absent".
#[derive(Clone, Copy, PartialEq)]
enum Believe {
    /// Any; a missing key holds nothing.
    Any,
    /// Only one that is known to hold every item.
    Guard,
}

#[inline(always)]
fn look_up(call: &Call, items: Items, believe: Believe, found: &mut Bits) -> Result {
    let key = call.read()?;
    let entry = match believe {
        Believe::Any => usable(key.value())?,
        Believe::Guard => {
            usable(key.value())?.filter(|entry| entry.guards() && !trust::is_suspended())
        }
    };
    match entry {
        Some(entry) => {
            let context = context_for(entry, call.server);
            items.for_each_group(
                #[inline(always)]
                |group| found.push(entry.filter().contains(group, context), group.len()),
            );
        }
        None if believe == Believe::Guard => {
            items.for_each_group(|group| found.push(first(group.len()), group.len()));
            metrics::UNGUARDED_LOOKUPS.add(found.len() as u64);
        }
        None => items.for_each_group(|group| found.push(0, group.len())),
    }
    record(found.len() as u64, found.ones());
    Ok(())
}

#[inline(always)]
fn record(lookups: u64, found: u64) {
    metrics::LOOKUPS.add(lookups);
    metrics::DEFINITE_MISSES.add(lookups - found);
}

/// `BF.EXISTS` and `CF.EXISTS`.
#[inline(always)]
pub fn exists<'a>(call: &mut Call<'a>) -> Result<Change<'a>> {
    let found = &mut Bits::default();
    look_up(call, Items::One(&call.args[0]), Believe::Any, found)?;
    call.reply.boolean(found.ones() > 0);
    Ok(Change::Nothing)
}

/// `BF.MEXISTS` and `CF.MEXISTS`.
pub fn mexists<'a>(call: &mut Call<'a>) -> Result<Change<'a>> {
    let found = &mut Bits::default();
    look_up(call, Items::Args(call.args), Believe::Any, found)?;
    call.reply.array(found.len());
    found.iter().for_each(|found| call.reply.boolean(found));
    Ok(Change::Nothing)
}

/// `BF.GUARD` and `CF.GUARD`.
pub fn guard<'a>(call: &mut Call<'a>) -> Result<Change<'a>> {
    let found = &mut Bits::default();
    look_up(call, Items::Args(call.args), Believe::Guard, found)?;
    call.reply.array(found.len());
    found.iter().for_each(|found| call.reply.integer(found.into()));
    Ok(Change::Nothing)
}

/// `BF.BULKEXISTS` and `CF.BULKEXISTS`.
pub fn bulk_exists<'a>(call: &mut Call<'a>) -> Result<Change<'a>> {
    let found = &mut Bits::default();
    look_up(call, Items::ToLookUp(Bulk::parse(call.args)?.check()?), Believe::Any, found)?;
    call.reply.bulk(&found.digits());
    Ok(Change::Nothing)
}

/// `CF.COUNT`.
pub fn count<'a>(call: &mut Call<'a>) -> Result<Change<'a>> {
    let key = call.read()?;
    let item = call.args[0].as_ref();
    let copies = usable(key.value())?.map_or(0, |entry| entry.filter().copies(item, timeless()));
    record(1, copies.min(1));
    call.reply.count(copies);
    Ok(Change::Nothing)
}

//! Every command that asks about items.

use super::Result;
use super::call::{Call, context_for, context_without_time, usable};
use super::items::{Bits, Items};
use crate::filter::Layout;
use crate::host::Server;
use crate::node::metrics;
use crate::replay::Change;
use crate::syntax::Bulk;
use crate::trust;
use crate::value::Entry;

/// Looks the items up in the key's filter. A missing key holds nothing.
#[inline(always)]
fn look_up(call: &Call, items: Items, found: &mut Bits) -> Result {
    let key = call.read()?;
    match usable(key.value())? {
        Some(entry) => look_up_in(entry, items, call.server, found),
        None => items.for_each_group(|group| found.push(0, group.len())),
    }
    record(found.len() as u64, found.ones());
    Ok(())
}

#[inline(always)]
pub fn look_up_in(entry: &Entry, items: Items, server: Server, found: &mut Bits) {
    let context = context_for(entry, server);
    items.for_each_group(
        #[inline(always)]
        |group| found.push(entry.filter().contains(group, context), group.len()),
    );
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
    look_up(call, Items::One(&call.args[0]), found)?;
    call.reply.boolean(found.ones() > 0);
    Ok(Change::Nothing)
}

/// `BF.MEXISTS` and `CF.MEXISTS`.
pub fn mexists<'a>(call: &mut Call<'a>) -> Result<Change<'a>> {
    let found = &mut Bits::default();
    look_up(call, Items::Args(call.args), found)?;
    call.reply.array(found.len());
    found.iter().for_each(|found| call.reply.boolean(found));
    Ok(Change::Nothing)
}

/// `BF.GUARD` and `CF.GUARD`.
#[inline(always)]
pub fn guard<'a>(call: &mut Call<'a>) -> Result<Change<'a>> {
    let key = call.read()?;
    let (entry, lookups) = (usable(key.value())?, call.args.len() as u64);
    let guard = entry.and_then(Entry::guard);
    call.reply.array(call.args.len());
    if let Some(guard) = guard {
        guard.lookups.update(|count| count + lookups);
    }
    match entry.zip(guard) {
        Some((entry, guard)) if trust::verdict(&guard.claim, call.server).is_ok() => {
            let mut rejections = 0;
            Items::Args(call.args).for_each_group(
                #[inline(always)]
                |group| {
                    let found = entry.filter().contains(group, context_without_time());
                    (0..group.len())
                        .for_each(|item| call.reply.integer((found >> item & 1) as i64));
                    rejections += group.len() as u64 - u64::from(found.count_ones());
                },
            );
            guard.rejections.update(|count| count + rejections);
            record(lookups, lookups - rejections);
        }
        _ => {
            call.args.iter().for_each(|_| call.reply.integer(1));
            if let Some(guard) = guard {
                guard.unguarded.update(|count| count + lookups);
            }
            metrics::UNGUARDED_LOOKUPS.add(lookups);
            record(lookups, lookups);
        }
    }
    Ok(Change::Nothing)
}

/// `BF.BULKEXISTS` and `CF.BULKEXISTS`.
pub fn bulk_exists<'a>(call: &mut Call<'a>) -> Result<Change<'a>> {
    let found = &mut Bits::default();
    look_up(call, Items::ToLookUp(Bulk::parse(call.args)?.check()?), found)?;
    call.reply.bulk(&found.digits());
    Ok(Change::Nothing)
}

/// `CF.COUNT`.
pub fn count<'a>(call: &mut Call<'a>) -> Result<Change<'a>> {
    let key = call.read()?;
    let item = call.args[0].as_ref();
    let copies =
        usable(key.value())?.map_or(0, |entry| entry.filter().copies(item, context_without_time()));
    record(1, copies.min(1));
    call.reply.count(copies);
    Ok(Change::Nothing)
}

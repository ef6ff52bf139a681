//! Every command that describes a filter.

use std::ffi::{CStr, CString};

use super::call::{Call, context_for, existing, usable};
use super::{Error, Result};
use crate::filter::{Encoding, LayerSummary, Layout, Summary};
use crate::host::Reply;
use crate::node::trust;
use crate::replay::Change;
use crate::syntax::is_word;
use crate::value::{Entry, GuardState};

#[derive(Clone, Copy)]
enum Field {
    Count(u64),
    Rate(f64),
    Word(&'static str),
    Null,
}

impl Field {
    fn send(self, reply: Reply) {
        match self {
            Self::Count(count) => reply.count(count),
            Self::Rate(rate) => reply.double(rate),
            Self::Word(word) => reply.status(&CString::new(word).unwrap_or_default()),
            Self::Null => reply.null(),
        }
    }
}

fn send_map(reply: Reply, fields: &[(&CStr, Field)]) {
    reply.map(fields.len());
    for (name, field) in fields {
        reply.status(name);
        field.send(reply);
    }
}

#[inline]
fn describe<'a>(call: &Call, answer: impl FnOnce(&Entry, Summary) -> Result) -> Result<Change<'a>> {
    let key = call.read()?;
    let entry = existing(key.value())?;
    answer(entry, entry.filter().summary(context_for(entry, call.server).now))?;
    Ok(Change::Nothing)
}

/// `BF.CARD` and `CF.CARD`.
pub fn card<'a>(call: &mut Call<'a>) -> Result<Change<'a>> {
    let key = call.read()?;
    let count = |entry: &Entry| entry.filter().count(context_for(entry, call.server).now);
    call.reply.count(usable(key.value())?.map_or(0, count));
    Ok(Change::Nothing)
}

/// `BF.INFO`. Clients depend on exactly these five fields, so `ERROR` comes only on request.
pub fn bloom_info<'a>(call: &mut Call<'a>) -> Result<Change<'a>> {
    describe(call, |entry, summary| {
        let expansion =
            if summary.expansion == 0 { Field::Null } else { Field::Count(summary.expansion) };
        let fields = [
            (c"Capacity", Field::Count(summary.capacity)),
            (c"Size", Field::Count(entry.footprint().asked)),
            (c"Number of filters", Field::Count(summary.layers.len() as u64)),
            (c"Number of items inserted", Field::Count(summary.items)),
            (c"Expansion rate", expansion),
            (c"Error rate", summary.error.map_or(Field::Null, Field::Rate)),
        ];
        let Some(name) = call.args.first() else {
            send_map(call.reply, &fields[..5]);
            return Ok(());
        };
        let names = ["CAPACITY", "SIZE", "FILTERS", "ITEMS", "EXPANSION", "ERROR"];
        let index =
            names.iter().position(|known| is_word(name, known)).ok_or(Error::BadInfoField)?;
        if call.reply.is_resp3() {
            send_map(call.reply, &fields[index..=index]);
        } else {
            call.reply.array(1);
            fields[index].1.send(call.reply);
        }
        Ok(())
    })
}

/// `CF.INFO`.
pub fn cuckoo_info<'a>(call: &mut Call<'a>) -> Result<Change<'a>> {
    describe(call, |entry, summary| {
        let cuckoo = summary.cuckoo.unwrap_or_default();
        let fields = [
            (c"Size", entry.footprint().asked),
            (c"Number of buckets", cuckoo.buckets),
            (c"Number of filters", summary.layers.len() as u64),
            (c"Number of items inserted", summary.items),
            (c"Number of items deleted", cuckoo.deletes),
            (c"Bucket size", cuckoo.bucket_size.into()),
            (c"Expansion rate", summary.expansion),
            (c"Max iterations", cuckoo.max_iterations.into()),
        ];
        send_map(call.reply, &fields.map(|(name, count)| (name, Field::Count(count))));
        Ok(())
    })
}

fn seed_note(summary: &Summary) -> String {
    summary.seed.map_or_else(String::new, |seed| format!(" seed:{seed}"))
}

/// `BF.DEBUG`.
pub fn bloom_debug<'a>(call: &mut Call<'a>) -> Result<Change<'a>> {
    describe(call, |_, summary| {
        call.reply.array(1 + summary.layers.len());
        call.reply.bulk(format!("size:{}{}", summary.items, seed_note(&summary)).as_bytes());
        for &LayerSummary { bytes, capacity, items, bits_per_item, .. } in &summary.layers {
            let bits = bytes * 8;
            call.reply.bulk(format!("bytes:{bytes} bits:{bits} hashes:{bits_per_item} capacity:{capacity} size:{items}").as_bytes());
        }
        Ok(())
    })
}

/// `CF.DEBUG`.
pub fn cuckoo_debug<'a>(call: &mut Call<'a>) -> Result<Change<'a>> {
    describe(call, |_, summary| {
        let cuckoo = summary.cuckoo.unwrap_or_default();
        let text = format!(
            "bktsize:{} buckets:{} items:{} deletes:{} filters:{} max_iterations:{} expansion:{}{}",
            cuckoo.bucket_size,
            cuckoo.buckets,
            summary.items,
            cuckoo.deletes,
            summary.layers.len(),
            cuckoo.max_iterations,
            summary.expansion,
            seed_note(&summary),
        );
        call.reply.bulk(text.as_bytes());
        Ok(())
    })
}

/// `BF.STATS` and `CF.STATS`.
pub fn stats<'a>(call: &mut Call<'a>) -> Result<Change<'a>> {
    describe(call, |entry, summary| {
        let count = |count: Option<u64>| count.map_or(Field::Null, Field::Count);
        // What version 0.1 began has no time.
        let age = |since: u64| (since > 0).then(|| call.server.now().saturating_sub(since) / 1000);
        let (guard_reason, guard_age) = match (entry.guard(), trust::suspension()) {
            (GuardState::NeverBuilt, _) => (Some("never-built"), None),
            (GuardState::Off(reason), _) => (Some(reason.name()), None),
            (GuardState::On { .. }, Some(suspension)) => (Some(suspension.name()), None),
            (GuardState::On { since }, None) => (None, age(since)),
        };
        let encoding = match summary.encoding {
            Encoding::List => "list",
            Encoding::Layers => "layers",
            Encoding::Window => "window",
            Encoding::Tables => "tables",
            Encoding::Pages => "pages",
        };
        let (filter, rebuild) = (entry.filter(), entry.rebuild());
        let estimated_error = filter.estimated_error(context_for(entry, call.server).now);
        let fields = [
            (c"error_rate", summary.error.map_or(Field::Null, Field::Rate)),
            (c"estimated_error_rate", Field::Rate(estimated_error)),
            (c"items", Field::Count(summary.items)),
            (c"capacity", Field::Count(summary.capacity)),
            (c"bytes", Field::Count(entry.footprint().asked)),
            (c"layers", Field::Count(summary.layers.len() as u64)),
            (c"layout", Field::Word(if filter.is_imported() { "redisbloom" } else { "native" })),
            (c"window", count(summary.window)),
            (c"guard", Field::Word(if guard_reason.is_none() { "on" } else { "off" })),
            (c"rebuild", Field::Word(if rebuild.is_some() { "running" } else { "none" })),
            (c"rebuild_items", count(rebuild.map(|it| it.next.count(0)))),
            (c"encoding", Field::Word(encoding)),
            (c"guard_reason", guard_reason.map_or(Field::Null, Field::Word)),
            (c"guard_age", count(guard_age)),
            (c"rebuild_age", count(rebuild.and_then(|it| age(it.terms.began_at)))),
            (c"rebuild_idle", count(rebuild.and_then(|it| age(it.heard_at)))),
            (c"rebuild_lease", count(rebuild.map(|it| it.terms.lease_seconds.into()))),
        ];
        send_map(call.reply, &fields);
        Ok(())
    })
}

//! Every command that describes a filter.

use std::cell::Cell;
use std::ffi::{CStr, CString};

use super::call::{Call, context_for, existing, usable};
use super::{Error, Result, rebuild};
use crate::filter::{Encoding, LayerSummary, Layout, RangeSummary, Summary};
use crate::host::{Reply, Server};
use crate::replay::Change;
use crate::syntax::is_word;
use crate::trust;
use crate::value::{Entry, Guard, Reason};

#[derive(Clone, Copy)]
enum Field<'a> {
    Count(u64),
    Integer(i64),
    Rate(f64),
    Word(&'a str),
    Null,
}

impl Field<'_> {
    fn send(self, reply: Reply) {
        match self {
            Self::Count(count) => reply.count(count),
            Self::Integer(integer) => reply.integer(integer),
            Self::Rate(rate) => reply.double(rate),
            Self::Word(word) => reply.status(&CString::new(word).unwrap_or_default()),
            Self::Null => reply.null(),
        }
    }
}

fn count(count: Option<u64>) -> Field<'static> {
    count.map_or(Field::Null, Field::Count)
}

/// Seconds since a Unix time in milliseconds. What version 0.1 began has the time 0.
fn age(since: u64, server: Server) -> Option<u64> {
    (since > 0).then(|| server.now().saturating_sub(since) / 1000)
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
    answer(entry, entry.filter().summary_at(context_for(entry, call.server).now))?;
    Ok(Change::Nothing)
}

/// `BF.CARD` and `CF.CARD`.
pub fn card<'a>(call: &mut Call<'a>) -> Result<Change<'a>> {
    let key = call.read()?;
    let count = |entry: &Entry| entry.filter().count_at(context_for(entry, call.server).now);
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
        let range =
            summary.range.map_or_else(String::new, |RangeSummary { bounds, items, .. }| {
                format!(
                    " range_low:{} range_high:{} range_size:{items}",
                    bounds.low(),
                    bounds.high()
                )
            });
        call.reply.bulk(format!("size:{}{}{range}", summary.items, seed_note(&summary)).as_bytes());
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
        let (server, guard, proof) = (call.server, entry.guard(), entry.proof().ok());
        let verdict = match guard.map(|guard| trust::verdict(&guard.claim, server)) {
            None => Err(Reason::NeverBuilt),
            Some(Err(reason)) if reason != Reason::Lagging && server.flags().is_replica() => {
                Err(Reason::Replica)
            }
            Some(verdict) => verdict,
        };
        let (state, reason) = (trust::state_name(verdict), verdict.err());
        let rebuild_state = match entry.rebuild() {
            None => "none",
            Some(it) if rebuild::can_be_committed(it, server) => "running",
            Some(_) => "dead",
        };
        let counter =
            |of: fn(&Guard) -> &Cell<u64>| Field::Count(guard.map_or(0, |it| of(it).get()));
        let idle_seconds = entry.filter().as_window().map(|window| window.spec().idle_seconds);
        let integer = |integer: Option<i64>| integer.map_or(Field::Null, Field::Integer);
        let range = summary.range;
        let encoding = match summary.encoding {
            Encoding::List => "list",
            Encoding::Layers => "layers",
            Encoding::Window => "window",
            Encoding::Range => "range",
            Encoding::Tables => "tables",
            Encoding::Pages => "pages",
        };
        let (filter, rebuild) = (entry.filter(), entry.rebuild());
        let estimated_error = filter.estimated_error_at(context_for(entry, call.server).now);
        let fields = [
            (c"error_rate", summary.error.map_or(Field::Null, Field::Rate)),
            (c"estimated_error_rate", Field::Rate(estimated_error)),
            (c"items", Field::Count(summary.items)),
            (c"capacity", Field::Count(summary.capacity)),
            (c"bytes", Field::Count(entry.footprint().asked)),
            (c"layers", Field::Count(summary.layers.len() as u64)),
            (c"layout", Field::Word(if filter.is_imported() { "redisbloom" } else { "native" })),
            (c"window", count(summary.window)),
            (c"guard", Field::Word(state)),
            (c"rebuild", Field::Word(rebuild_state)),
            (c"rebuild_items", count(rebuild.map(|it| it.next.count()))),
            (c"encoding", Field::Word(encoding)),
            (c"guard_reason", reason.map(Reason::name).map_or(Field::Null, Field::Word)),
            (c"guard_age", count(proof.and_then(|it| age(it.committed_at, server)))),
            (c"rebuild_age", count(rebuild.and_then(|it| age(it.terms.began_at, server)))),
            (c"rebuild_idle", count(rebuild.and_then(|it| age(it.heard_at, server)))),
            (c"rebuild_lease", count(rebuild.map(|it| it.terms.worker_timeout_seconds.into()))),
            (c"guard_followed", count(proof.map(|it| it.feed.is_followed.into()))),
            (
                c"guard_source",
                proof.and_then(|it| it.feed.source.as_deref()).map_or(Field::Null, Field::Word),
            ),
            (c"guard_max_lag", count(proof.and_then(|it| it.max_lag))),
            (c"guard_as_of", count(proof.map(|it| it.as_of.on_clock(trust::now(server))))),
            (c"guard_lag", count(proof.map(|it| it.as_of.age(trust::now(server))))),
            (c"guard_missed", count(proof.map(|it| it.missed))),
            (c"guard_rows", count(guard.and_then(|it| it.rows))),
            (c"guard_lookups", counter(|it| &it.lookups)),
            (c"guard_rejections", counter(|it| &it.rejections)),
            (c"guard_unguarded", counter(|it| &it.unguarded)),
            (c"window_idle", count(idle_seconds.filter(|&it| it > 0).map(u64::from))),
            (c"range_low", integer(range.map(|range| range.bounds.low()))),
            (c"range_high", integer(range.map(|range| range.bounds.high()))),
            (c"range_items", count(range.map(|range| range.items))),
            (c"range_top", integer(range.and_then(|range| range.top))),
        ];
        send_map(call.reply, &fields);
        Ok(())
    })
}

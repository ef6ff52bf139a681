//! Every command that describes a filter.

use std::ffi::CStr;

use super::{Error, Result, existing, is_word, time_for, usable};
use crate::filter::{Entry, LayerSummary, Summary};
use crate::host::{Call, Reply};

#[derive(Clone, Copy)]
enum Field {
    Count(u64),
    Rate(f64),
    Word(&'static CStr),
    Null,
}

impl Field {
    fn send(self, reply: Reply) {
        match self {
            Self::Count(count) => reply.count(count),
            Self::Rate(rate) => reply.double(rate),
            Self::Word(word) => reply.status(word),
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

fn describe(call: &Call, answer: impl FnOnce(&Entry, Summary) -> Result) -> Result {
    let key = call.keys.read(call.key, call.family)?;
    let entry = existing(key.entry())?;
    answer(entry, entry.filter().summary(time_for(entry, call.server)))
}

/// `BF.CARD` and `CF.CARD`.
pub fn card(call: &mut Call) -> Result {
    let key = call.keys.read(call.key, call.family)?;
    call.reply.count(
        usable(key.entry())?.map_or(0, |entry| entry.filter().count(time_for(entry, call.server))),
    );
    Ok(())
}

/// `BF.INFO`. Clients depend on exactly these five fields, so `ERROR` comes only on request.
pub fn bloom_info(call: &mut Call) -> Result {
    describe(call, |entry, summary| {
        let expansion =
            if summary.expansion == 0 { Field::Null } else { Field::Count(summary.expansion) };
        let fields = [
            (c"Capacity", Field::Count(summary.capacity)),
            (c"Size", Field::Count(entry.bytes())),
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
pub fn cuckoo_info(call: &mut Call) -> Result {
    describe(call, |entry, summary| {
        let cuckoo = summary.cuckoo.unwrap_or_default();
        let fields = [
            (c"Size", entry.bytes()),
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
pub fn bloom_debug(call: &mut Call) -> Result {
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
pub fn cuckoo_debug(call: &mut Call) -> Result {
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
pub fn stats(call: &mut Call) -> Result {
    describe(call, |entry, summary| {
        let rebuilt = entry.rebuild().map(|rebuild| rebuild.next.count(0));
        let fields = [
            (c"error_rate", summary.error.map_or(Field::Null, Field::Rate)),
            (
                c"estimated_error_rate",
                Field::Rate(entry.filter().estimated_error(time_for(entry, call.server))),
            ),
            (c"items", Field::Count(summary.items)),
            (c"capacity", Field::Count(summary.capacity)),
            (c"bytes", Field::Count(entry.bytes())),
            (c"layers", Field::Count(summary.layers.len() as u64)),
            (
                c"layout",
                Field::Word(if entry.filter().is_imported() { c"redisbloom" } else { c"native" }),
            ),
            (c"window", summary.window.map_or(Field::Null, Field::Count)),
            (c"guard", Field::Word(if entry.guards() { c"on" } else { c"off" })),
            (c"rebuild", Field::Word(if rebuilt.is_some() { c"running" } else { c"none" })),
            (c"rebuild_items", rebuilt.map_or(Field::Null, Field::Count)),
        ];
        send_map(call.reply, &fields);
        Ok(())
    })
}

//! `SCANDUMP` and `LOADCHUNK`.

use super::call::{Call, OpenKey, existing};
use super::{Error, Result, imported_dumps};
use crate::filter::{self, Family, Resources};
use crate::node::loading::Incoming;
use crate::replay::Change;
use crate::syntax::number;
use crate::trust;
use crate::value::chunks::{self, Offer};

pub fn scan_dump<'a>(call: &mut Call<'a>) -> Result<Change<'a>> {
    let cursor = number(&call.args[0]);
    // RedisBloom looks at a cuckoo filter's cursor before the key, and at a Bloom filter's after.
    if cursor.is_none() && call.family == Family::Cuckoo {
        return Err(Error::BadScanCursor);
    }
    let key = call.read()?;
    let (entry, cursor) = (existing(key.value())?, cursor.ok_or(Error::BadScanCursor)?);
    let imported = entry.filter().is_imported().then(|| imported_dumps::Scan {
        key: call.key.as_ref(),
        client: call.server.client_id(),
        revision: entry.revision(),
    });
    if cursor != 0 && imported.as_ref().is_some_and(|scan| !scan.may_continue_at(cursor)) {
        return Err(Error::Filter(filter::Error::ChangedDuringDump));
    }
    let chunk = chunks::scan(entry, cursor, || call.server.now()).map_err(Error::Filter)?;
    if let (Some(scan), Some(chunk)) = (imported, &chunk) {
        scan.give_out(chunk.cursor);
    }
    call.reply.array(2);
    call.reply.count(chunk.as_ref().map_or(0, |chunk| chunk.cursor));
    match (chunk, call.family) {
        (Some(chunk), _) => call.reply.bulk(&chunk.bytes),
        (None, Family::Bloom) => call.reply.bulk(b""),
        (None, Family::Cuckoo) => call.reply.null(),
    }
    Ok(Change::Nothing)
}

pub fn load_chunk<'a>(call: &mut Call<'a>) -> Result<Change<'a>> {
    let cursor = match number::<i64>(&call.args[0]).ok_or(Error::BadLoadCursor)? {
        ..=0 => return Err(Error::NoSuchCursor),
        cursor => cursor as u64,
    };
    let offer = Offer::new(cursor, call.args[1].as_ref());
    let (family, incoming) = (call.family, Incoming { server: call.server, key: Some(call.key) });
    let changed = call.edit_key(|key| load(key, family, &offer, &incoming))?;
    call.acknowledge(Change::verbatim_if(changed))
}

/// A header starts the load, also in place of one that was left half done.
fn load(key: &mut OpenKey, family: Family, offer: &Offer, incoming: &Incoming) -> Result<bool> {
    let Some(existing) = key.handle.value() else {
        let entry = offer.begin(family, incoming, key.limits).map_err(Error::Load)?;
        let mut entry = entry.ok_or(Error::NotFound)?;
        trust::note_loaded(incoming.server, &mut entry);
        key.create(entry, None);
        return Ok(true);
    };
    if !existing.is_loading() {
        return Err(Error::Exists);
    }
    if !incoming.server.flags().is_replayed {
        offer.check_not_older(existing).map_err(Error::Load)?;
    }
    if !offer.is_header() {
        return offer.resume(existing).map_err(Error::Load);
    }
    let limits: &mut dyn Resources = key.limits;
    let entry = offer.begin(family, incoming, &mut limits.replacing(existing.footprint().taken));
    let mut entry = entry.map_err(Error::Load)?.ok_or(Error::NotFound)?;
    trust::note_loaded(incoming.server, &mut entry);
    existing.replace(entry, limits);
    Ok(true)
}

//! `SCANDUMP` and `LOADCHUNK`.

use super::{Error, Limits, Result, acknowledge, existing, number};
use crate::filter::Family;
use crate::filter::codec::chunks;
use crate::host::Call;

pub fn scan_dump(call: &mut Call) -> Result {
    let cursor = number(&call.args[0]);
    // RedisBloom looks at a cuckoo filter's cursor before the key, and at a Bloom filter's after.
    if cursor.is_none() && call.family == Family::Cuckoo {
        return Err(Error::BadScanCursor);
    }
    let key = call.keys.read(call.key, call.family)?;
    let chunk = chunks::scan(existing(key.entry())?, cursor.ok_or(Error::BadScanCursor)?)
        .map_err(Error::Filter)?;
    call.reply.array(2);
    call.reply.count(chunk.as_ref().map_or(0, |chunk| chunk.cursor));
    match (chunk, call.family) {
        (Some(chunk), _) => call.reply.bulk(&chunk.bytes),
        (None, Family::Bloom) => call.reply.bulk(b""),
        (None, Family::Cuckoo) => call.reply.null(),
    }
    Ok(())
}

pub fn load_chunk(call: &mut Call) -> Result {
    let cursor = number(&call.args[0]).filter(|&cursor| cursor > 0).ok_or(Error::BadLoadCursor)?;
    let data = call.args[1].as_ref();
    let mut key = call.keys.write(call.key, call.family)?;
    let changed = match key.entry() {
        Some(entry) if entry.is_loading() => {
            chunks::resume(entry, cursor, data).map_err(Error::Load)?
        }
        Some(_) => return Err(Error::Exists),
        None => {
            let mut limits = Limits::new(call.server);
            let entry =
                chunks::begin(call.family, cursor, data, &mut |request| limits.grant(request));
            key.create(entry.map_err(Error::Load)?.ok_or(Error::NotFound)?, None);
            true
        }
    };
    drop(key);
    acknowledge(call, changed)
}

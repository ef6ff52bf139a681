//! Every command that takes items away.

use super::items::{Bits, Items};
use super::{Error, Limits, Result, acknowledge, existing, usable};
use crate::host::{Call, Line, Word};

/// `CF.DEL`.
pub fn del(call: &mut Call) -> Result {
    let removed = &mut Bits::default();
    remove(call, true, removed)?;
    call.reply.boolean(removed.get(0));
    Ok(())
}

/// `CF.MDEL`.
pub fn mdel(call: &mut Call) -> Result {
    let removed = &mut Bits::default();
    remove(call, false, removed)?;
    call.reply.array(removed.len());
    removed.iter().for_each(|removed| call.reply.boolean(removed));
    Ok(())
}

/// A replayed `CF.DEL` may be RedisBloom's, and must then compact as it did, however long that
/// takes. So where we skip a compaction, we pass the delete on as `CF.MDEL`, which it never sends.
#[inline]
fn remove(call: &mut Call, redisbloom_has_command: bool, removed: &mut Bits) -> Result {
    let mut key = call.keys.write(call.key, call.family)?;
    let entry = usable(key.entry())?.ok_or(Error::NothingToDeleteFrom)?;
    let must_compact = &|| redisbloom_has_command && call.server.flags().must_obey;
    let mut skipped_compaction = false;
    Items::Args(call.args).for_each_group(|group| {
        let deleted = entry.delete(group, must_compact);
        removed.push(deleted.removed, group.len());
        skipped_compaction |= deleted.skipped_compaction;
    });
    drop(key);
    if skipped_compaction {
        call.publish([Line::Restated(c"CF.MDEL", vec![Word::Args(call.args)])]);
    } else if removed.ones() > 0 {
        call.publish([Line::Verbatim]);
    }
    Ok(())
}

/// `CF.COMPACT`.
pub fn compact(call: &mut Call) -> Result {
    let changed = usable(call.keys.write(call.key, call.family)?.entry())?
        .ok_or(Error::NothingToCompact)?
        .compact();
    acknowledge(call, changed)
}

/// `BF.CLEAR` and `CF.CLEAR`.
pub fn clear(call: &mut Call) -> Result {
    let mut limits = Limits::new(call.server);
    let cleared = existing(call.keys.write(call.key, call.family)?.entry())?
        .clear(&mut |request| limits.grant(request));
    acknowledge(call, cleared.map_err(Error::Create)?)
}

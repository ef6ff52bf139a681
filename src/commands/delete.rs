//! Every command that takes items away.

use super::call::{Call, timeless};
use super::items::{Bits, Items};
use super::{Error, Result};
use crate::filter::Compaction;
use crate::replay::{self, Change, Step};
use crate::syntax::is_word;

/// `CF.DEL`.
#[inline(always)]
pub fn del<'a>(call: &mut Call<'a>) -> Result<Change<'a>> {
    let (item, says_no_compact) = match call.args {
        [item] => (item, false),
        [item, word] if is_word(word, "NOCOMPACT") => (item, true),
        _ => return Err(Error::ARITY),
    };
    let reply = call.reply;
    let mut key = call.write()?;
    let (entry, limits) = key.usable()?.ok_or(Error::NothingToDeleteFrom)?;
    let is_replayed = || entry.filter().is_imported() && limits.must_obey();
    let compaction = replay::compaction_for_del(says_no_compact, is_replayed);
    let deleted = entry.delete(&[item.as_ref()], compaction, timeless(), limits);
    reply.boolean(deleted.removed != 0);
    if deleted.skipped_compaction {
        return Ok(Change::restated(|| [Step::DeletedWithoutCompaction(item)]));
    }
    Ok(Change::verbatim_if(deleted.removed != 0))
}

/// `CF.MDEL`. RedisBloom has no such command, so it compacts by the same rule everywhere.
pub fn mdel<'a>(call: &mut Call<'a>) -> Result<Change<'a>> {
    let (items, reply, removed) = (Items::Args(call.args), call.reply, &mut Bits::default());
    let mut key = call.write()?;
    let (entry, limits) = key.usable()?.ok_or(Error::NothingToDeleteFrom)?;
    items.for_each_group(|group| {
        removed.push(
            entry.delete(group, Compaction::OnlyQuick, timeless(), limits).removed,
            group.len(),
        );
    });
    reply.array(removed.len());
    removed.iter().for_each(|removed| reply.boolean(removed));
    Ok(Change::verbatim_if(removed.ones() > 0))
}

/// `CF.COMPACT`.
pub fn compact<'a>(call: &mut Call<'a>) -> Result<Change<'a>> {
    let changed = call.write()?.usable()?.map(|(entry, limits)| entry.compact(limits));
    call.acknowledge(Change::verbatim_if(changed.ok_or(Error::NothingToCompact)?))
}

/// `BF.CLEAR` and `CF.CLEAR`.
pub fn clear<'a>(call: &mut Call<'a>) -> Result<Change<'a>> {
    let mut key = call.write()?;
    let (entry, limits) = key.existing()?;
    let was_trusted = entry.claims_trust();
    let changed = entry.clear(limits).map_err(Error::Create)?;
    drop(key);
    if was_trusted {
        call.log("the guard and any rebuild have ended (cleared)");
    }
    call.acknowledge(Change::verbatim_if(changed))
}

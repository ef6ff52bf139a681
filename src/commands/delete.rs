//! Every command that takes items away.

use super::call::{Call, context_without_time};
use super::items::{Bits, Items};
use super::lookup::look_up_in;
use super::{Error, Result};
use crate::filter::group::first;
use crate::replay::{self, Change, Step};
use crate::syntax::is_word;
use crate::value::Reason;

/// `CF.DEL`.
#[inline(always)]
pub fn del<'a>(call: &mut Call<'a>) -> Result<Change<'a>> {
    let (item, says_no_compact) = match call.args {
        [item] => (item, false),
        [item, word] if is_word(word, "NOCOMPACT") => (item, true),
        _ => return Err(Error::ARITY),
    };
    let outcome = &mut Outcome::default();
    delete(call, Items::One(item), says_no_compact, outcome)?;
    call.reply.boolean(outcome.found.ones() > 0);
    if outcome.skipped_compaction {
        return Ok(Change::restated(|| [Step::DeletedWithoutCompaction(item)]));
    }
    Ok(Change::verbatim_if(outcome.changed))
}

/// `CF.MDEL`. RedisBloom has no such command, so it never has to compact as that did.
pub fn mdel<'a>(call: &mut Call<'a>) -> Result<Change<'a>> {
    let outcome = &mut Outcome::default();
    delete(call, Items::Args(call.args), true, outcome)?;
    call.reply.array(outcome.found.len());
    outcome.found.iter().for_each(|found| call.reply.boolean(found));
    Ok(Change::verbatim_if(outcome.changed))
}

#[derive(Default)]
struct Outcome {
    found: Bits,
    changed: bool,
    skipped_compaction: bool,
}

/// Deleting an item that is not held can remove another with the same fingerprint, which a guard
/// would then reject. So a guard with a lease leaves deletes to its next rebuild, and one without
/// ends at the first delete that finds nothing.
#[inline(always)]
fn delete(call: &mut Call, items: Items, says_no_compact: bool, outcome: &mut Outcome) -> Result {
    let sender = call.sender;
    let ended_guard = call.edit_key(
        #[inline(always)]
        |key| {
            let (entry, limits) = key.usable()?.ok_or(Error::NothingToDeleteFrom)?;
            let context = context_without_time();
            if entry.proof().is_ok_and(|proof| proof.max_lag.is_some()) {
                if !sender.is_replayed() {
                    look_up_in(entry, items, sender.server, &mut outcome.found);
                    return Ok(false);
                }
                // A primary passes a delete on only once its own lease has ended.
                entry.end_guard(Reason::Replica);
            }
            let is_replayed = || entry.filter().is_imported() && sender.is_replayed();
            let compaction = replay::compaction_for_del(says_no_compact, is_replayed);
            let (mut has_stray, mut resized) = (false, false);
            items.for_each_group(
                #[inline(always)]
                |group| {
                    let deleted = entry.delete(group, compaction, context, limits);
                    outcome.found.push(deleted.removed, group.len());
                    outcome.changed |= deleted.removed != 0;
                    outcome.skipped_compaction |= deleted.skipped_compaction;
                    resized |= deleted.resized;
                    has_stray |= deleted.removed != first(group.len());
                },
            );
            let ended_guard = has_stray && entry.end_guard(Reason::StrayDelete);
            key.may_have_shrunk = resized;
            Ok(ended_guard)
        },
    )?;
    if ended_guard {
        call.log("the guard is off (stray-delete): a delete found nothing to remove");
    }
    Ok(())
}

/// `CF.COMPACT`.
pub fn compact<'a>(call: &mut Call<'a>) -> Result<Change<'a>> {
    let changed = call.edit_key(|key| {
        let (entry, limits) = key.usable()?.ok_or(Error::NothingToCompact)?;
        Ok(entry.compact(limits))
    })?;
    call.acknowledge(Change::verbatim_if(changed))
}

/// `BF.CLEAR` and `CF.CLEAR`.
pub fn clear<'a>(call: &mut Call<'a>) -> Result<Change<'a>> {
    let (was_trusted, changed) = call.edit_key(|key| {
        let (entry, limits) = key.existing()?;
        let was_trusted = entry.proof().is_ok() || entry.trusted_rebuild().is_some();
        Ok((was_trusted, entry.clear(limits).map_err(Error::Create)?))
    })?;
    if was_trusted {
        call.log("the guard and any rebuild have ended (cleared)");
    }
    call.acknowledge(Change::verbatim_if(changed))
}

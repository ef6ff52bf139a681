//! Every command that takes items away.

use super::call::{Call, timeless};
use super::items::{Bits, Items};
use super::{Error, Result};
use crate::filter::Layout;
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
    let mut key = call.write()?;
    let (entry, limits) = key.usable()?.ok_or(Error::NothingToDeleteFrom)?;
    if entry.proof().is_ok_and(|proof| proof.max_lag.is_some()) {
        if !limits.must_obey() {
            items.for_each_group(|group| {
                outcome.found.push(entry.filter().contains(group, timeless()), group.len());
            });
            return Ok(());
        }
        // A primary passes a delete on only once its own lease has ended.
        entry.end_guard(Reason::Replica);
    }
    let is_replayed = || entry.filter().is_imported() && limits.must_obey();
    let compaction = replay::compaction_for_del(says_no_compact, is_replayed);
    let (mut has_stray, mut resized) = (false, false);
    items.for_each_group(
        #[inline(always)]
        |group| {
            let deleted = entry.delete(group, compaction, timeless(), limits);
            outcome.found.push(deleted.removed, group.len());
            outcome.changed |= deleted.removed != 0;
            outcome.skipped_compaction |= deleted.skipped_compaction;
            resized |= deleted.resized;
            has_stray |= deleted.removed != first(group.len());
        },
    );
    let ended_guard = has_stray && entry.end_guard(Reason::StrayDelete);
    key.resizes_only_by_asking = !resized;
    drop(key);
    if ended_guard {
        call.log("the guard is off (stray-delete): a delete found nothing to remove");
    }
    Ok(())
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
    let was_trusted = entry.proof().is_ok() || entry.trusted_rebuild().is_some();
    let changed = entry.clear(limits).map_err(Error::Create)?;
    drop(key);
    if was_trusted {
        call.log("the guard and any rebuild have ended (cleared)");
    }
    call.acknowledge(Change::verbatim_if(changed))
}

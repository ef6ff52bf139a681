//! `REBUILD`, which fills a new generation beside the live one, and `DISTRUST`.

use super::call::{Call, Writing, timeless};
use super::create::build;
use super::items::Items;
use super::{Error, Result, cause_of, window};
use crate::filter::Layout;
use crate::host::Arg;
use crate::node::{Limits, metrics, trust};
use crate::replay::{Change, Dialect, NextGeneration, Step};
use crate::syntax::{self, Bulk, Form, Options, is_word, number};
use crate::value::{Entry, Lineage, Reason, Rebuild};

/// A new generation with less than one part in this many of the old one's items is taken for the
/// result of a failed export.
const LEAST_PART: u64 = 4;

/// `BF.REBUILD` and `CF.REBUILD`.
pub fn rebuild<'a>(call: &mut Call<'a>) -> Result<Change<'a>> {
    let (action, args) = call.args.split_first().ok_or(Error::ARITY)?;
    match args {
        _ if is_word(action, "BEGIN") => begin(call, args),
        [token, items @ ..] if is_word(action, "ADD") && !items.is_empty() => {
            feed(call, token, Items::Args(items))
        }
        [token, bulk @ ..] if is_word(action, "BULKADD") => {
            feed(call, token, Items::ToAdd(Bulk::parse(bulk)?.check()?))
        }
        [token, options @ ..] if is_word(action, "COMMIT") => commit(call, token, options),
        [] | [_] if is_word(action, "ABORT") => abort(call, args.first()),
        [] if is_word(action, "DISTRUST") => distrust(call),
        _ => Err(Error::RebuildSyntax),
    }
}

/// The entry, if it has a rebuild, and that is the one that any `token` names.
fn rebuilding<'k, 'a>(
    key: &'k mut Writing<'_, 'a>,
    token: Option<&Arg>,
) -> Result<(&'k mut Entry, &'k mut Limits<'a>)> {
    let (entry, limits) = key.usable()?.ok_or(Error::NoRebuild)?;
    let current = entry.rebuild().ok_or(Error::NoRebuild)?.terms.token;
    let is_named = token.is_none_or(|token| number(token) == Some(current));
    if is_named { Ok((entry, limits)) } else { Err(Error::StaleToken) }
}

fn begin<'a>(call: &mut Call<'a>, args: &[Arg]) -> Result<Change<'a>> {
    let (family, server, now) = (call.family, call.server, call.server.now());
    let (options, _) = syntax::parse(Form::Begin(family), args)?;
    window::check_unit(&options, &mut call.limits)?;
    let dialect = Dialect::of(&options, call.limits.must_obey());
    let mut key = call.write()?;
    let running = key.usable()?.and_then(|(entry, _)| entry.rebuild());
    let takes_over = running.is_some();
    if dialect == Dialect::Client {
        check_may_begin(running, now)?;
    }

    let start = |entry: &mut Entry, limits: &mut Limits| {
        let next = NextGeneration::new(entry.filter(), &options, dialect, now)
            .ok_or(Error::RebuildWindow)?;
        trust::with_epoch(|epoch| entry.begin_rebuild(next.spec, next.terms, epoch, limits))
            .map_err(Error::Create)?;
        entry.rebuild_mut().into_iter().for_each(|rebuild| rebuild.heard_at = now);
        Ok::<_, Error>(next)
    };
    let (created, next) = match key.usable()? {
        Some((entry, limits)) => (None, start(entry, limits)?),
        None => {
            // The live filter of a new key only has to take the adds that come meanwhile.
            let small = Options { error: options.error, sizing: options.sizing, ..Options::NONE };
            let (creation, mut entry) = build(family, &small, server, key.limits)?;
            let next = start(&mut entry, key.limits)?;
            key.create(entry, None);
            (Some(creation), next)
        }
    };
    drop(key);
    call.log(if takes_over { "a rebuild took over from a silent one" } else { "a rebuild began" });
    call.reply.bulk(next.terms.token.to_string().as_bytes());
    // A rebuild from version 0.1 is passed on in its own dialect, whose rules it follows.
    let began =
        if next.terms.lineage == Lineage::Current { Step::Began(next) } else { Step::Verbatim };
    Ok(Change::restated(|| created.map(Step::Created).into_iter().chain([began])))
}

fn check_may_begin(running: Option<&Rebuild>, now: u64) -> Result {
    if let Some(left) = trust::promotion_grace() {
        return Err(Error::JustPromoted { seconds: left.as_millis().div_ceil(1000) as u64 });
    }
    let lease_end = running.map_or(0, |it| it.heard_at + u64::from(it.terms.lease_seconds) * 1000);
    if now < lease_end {
        Err(Error::RebuildRunning { seconds: (lease_end - now).div_ceil(1000) })
    } else {
        Ok(())
    }
}

fn feed<'a>(call: &mut Call<'a>, token: &Arg, items: Items) -> Result<Change<'a>> {
    let now = call.server.now();
    let mut key = call.write()?;
    let (entry, limits) = rebuilding(&mut key, Some(token))?;
    entry.rebuild_mut().into_iter().for_each(|rebuild| rebuild.heard_at = now);
    let (mut new, mut changed, mut refusal) = (0, false, None);
    items.for_each_group(|group| {
        let added = entry.feed_rebuild(group, 0, timeless(), limits);
        new += u64::from(added.new.count_ones());
        changed |= added.changed;
        refusal = refusal.or(added.refusal);
        metrics::ADDS.add(group.len() as u64);
        metrics::GROWTHS.add(added.growths);
        metrics::REFUSALS.add(added.refused.count_ones());
    });
    drop(key);
    if let Some(cause) = refusal {
        call.log(&format!(
            "the rebuild was dropped, because it refused an item: {}",
            cause_of(cause)
        ));
        call.fail(Error::RebuildAdd(cause));
        return Ok(Change::restated(|| [Step::Aborted]));
    }
    call.reply.count(new);
    Ok(Change::verbatim_if(changed))
}

fn commit<'a>(call: &mut Call<'a>, token: &Arg, args: &[Arg]) -> Result<Change<'a>> {
    let (options, _) = syntax::parse(Form::Commit(call.family), args)?;
    window::check_unit(&options, &mut call.limits)?;
    let now = call.server.now();
    let mut key = call.write()?;
    let (entry, limits) = rebuilding(&mut key, Some(token))?;
    let Rebuild { next, terms, items_before, .. } = entry.rebuild().ok_or(Error::NoRebuild)?;
    let (items, items_before, token) = (next.count(0), *items_before, terms.token);
    let is_too_small = items == 0 || items.saturating_mul(LEAST_PART) < items_before;
    if is_too_small && !options.force && !limits.must_obey() {
        return Err(Error::RebuildTooSmall { items, items_before });
    }
    // Version 0.1 logged no time, and 0 stands for that.
    let at = options.at.unwrap_or(if limits.must_obey() { 0 } else { now });
    trust::with_epoch(|epoch| entry.commit_rebuild(at, epoch, limits));
    let state = if entry.guards() { "on" } else { "off" };
    drop(key);
    call.log(&format!("a rebuild of {items} items was committed, and the guard is {state}"));
    call.acknowledge(Change::restated(|| [Step::Committed { token, at }]))
}

fn abort<'a>(call: &mut Call<'a>, token: Option<&Arg>) -> Result<Change<'a>> {
    rebuilding(&mut call.write()?, token).map(|(entry, limits)| entry.abort_rebuild(limits))?;
    call.log("the rebuild was aborted");
    call.acknowledge(Change::Verbatim)
}

fn distrust<'a>(call: &mut Call<'a>) -> Result<Change<'a>> {
    let mut key = call.write()?;
    let changed =
        key.usable()?.is_some_and(|(entry, limits)| entry.distrust(Reason::Distrusted, limits));
    // This is how users give a key of format 1 its new type, on replicas too.
    let has_new_type = key.key.has_new_type;
    drop(key);
    if changed {
        call.log("the guard and any rebuild have ended (distrusted)");
    }
    call.acknowledge(Change::verbatim_if(changed || has_new_type))
}

/// `BF.DISTRUST`, which ends every guard and rebuild of both families.
pub fn distrust_all<'a>(call: &mut Call<'a>) -> Result<Change<'a>> {
    let reason = match call.args.first() {
        None => Reason::Distrusted,
        Some(word) => {
            let mut reasons = Reason::ALL.into_iter().filter(|&reason| reason != Reason::Copied);
            reasons.find(|reason| is_word(word, reason.name())).ok_or(Error::UnknownReason)?
        }
    };
    call.acknowledge(Change::verbatim_if(trust::end_all_as_told(call.server, reason)))
}
